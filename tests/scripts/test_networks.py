"""Norms, dropout, residual networks and the options of PPO and PQN, from configs."""

import re

import pytest
from safetensors.numpy import load_file

from sample_runs import CONFIGS, POLICY, SEED, policy_bytes, rows, summary

PPO = "env: {name: CartPole-v1, num_envs: 4}\nloss: {name: clip_ppo}\n"
PQN = "env: {name: CartPole-v1, num_envs: 16}\nloss: {name: pqn}\n"
CATCH = "env: {name: Catch-v0, num_envs: 4}\nloss: {name: clip_ppo}\n"
SAC = """env: {name: Pendulum-v1, num_envs: 4}
loss: {name: sac}
trainer: {warmup_frames: 128, batch_size: 24, updates_per_frame: 0.1}
"""
ON_POLICY = "trainer={steps: 16, minibatch_size: 32}"
ENCODER = "network.encoders.observation"


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "config.yaml").write_text(text)
        return tmp_path / "config.yaml"

    return write


VARIANTS = {
    "layer_norm_mish": (PPO, [ON_POLICY, "network={norm: layer, activation: mish}"]),
    "batch_norm_dropout": (SAC, ["network={norm: batch, dropout: 0.1}"]),
    "batch_renorm": (SAC, ["network.qvalue.norm=batch_renorm"]),
    "simba": (SAC, ["network={name: simba, width: 9, dropout: 0.1}", "optimizer.name=radam"]),
    "impala": (CATCH, [ON_POLICY, f"{ENCODER}={{name: impala, channels: [3, 5], features: 9}}"]),
    "pooled_conv": (
        CATCH,
        [
            ON_POLICY,
            "network.norm=batch",
            f"{ENCODER}={{channels: [5], kernels: [3], strides: [1], padding: [1], pooling: [2]}}",
        ],
    ),
    "steered_ppo": (
        PPO,
        [
            ON_POLICY,
            "trainer.target_kl=0.002",
            "trainer.desired_kl=0.001",
            "loss.normalize_value=true",
            "optimizer.critic.lr=3e-3",
        ],
    ),
    "critic_memory": (PPO, [ON_POLICY, "network.critic.recurrent.size=5"]),
    "recurrent_sac": (SAC, ["network.recurrent.size=5", "trainer.burn_in=2", "replay.n_step=3"]),
    "pqn": (PQN, [ON_POLICY, "exploration.epsilon=0.3"]),
}


@pytest.mark.parametrize(("text", "overrides"), VARIANTS.values(), ids=VARIANTS)
def test_it_resumes_exactly_and_its_policy_loads(wick, config, tmp_path, text, overrides):
    start = ["train", config(text), *overrides, "eval.episodes=3", "log.every_frames=256"]
    whole, halves = tmp_path / "whole", tmp_path / "halves"
    wick(*start, "total_frames=1024", "--out", whole)
    wick(*start, "total_frames=512", "--out", halves)
    halfway = policy_bytes(halves)
    assert "inexact" not in wick("resume", halves, "total_frames=1024").stdout
    assert halfway != policy_bytes(halves) == policy_bytes(whole)
    printed = float(wick("eval", whole).stdout.split()[1])
    assert printed == pytest.approx(summary(whole)["eval_return_mean"], abs=0.051)


def test_the_critic_may_have_a_rate_of_its_own(wick, config, tmp_path):
    rates = "optimizer={lr: 1e-4, critic: {lr: 1e-2}}"
    wick("train", config(PPO), "total_frames=512", rates, "--out", tmp_path / "run")
    last = rows(tmp_path / "run")[-1]
    assert (float(last["lr/actor"]), float(last["lr/critic"])) == (1e-4, 1e-2)


def test_the_network_wide_norm_reaches_an_encoder(wick, config, tmp_path):
    encoder = f"{ENCODER}={{channels: [5], kernels: [3], strides: [1], features: 7}}"
    short = ["total_frames=64", "network.norm=layer", encoder]
    wick("train", config(CATCH), *short, "--out", tmp_path / "run")
    weights = load_file(tmp_path / "run" / POLICY)
    assert weights["network.encoder_observation.1.weight"].shape == (5,)
    assert weights["network.encoder_observation.5.weight"].shape == (7,)


def test_a_role_overrides_the_shared_memory_key_by_key(wick, config, tmp_path):
    memory = "network={recurrent: {name: lstm, size: 4}, actor: {recurrent: {size: 6}}}"
    wick("train", config(PPO), "total_frames=64", memory, "--out", tmp_path / "run")
    assert load_file(tmp_path / "run" / POLICY)["network.recurrent.weight_hh"].shape == (4 * 6, 6)


def test_a_recurrent_loss_learns_offline_from_steps_that_have_no_states(wick, config, tmp_path):
    wick("train", config(SAC), "total_frames=256", "--out", tmp_path / "data")
    offline = ["loss.name=iql", "network.recurrent.size=4", f"replay.from={tmp_path / 'data'}"]
    offline += ["trainer={offline: true, burn_in: 2}", "total_frames=20"]
    wick("train", config(SAC), *offline, "--out", tmp_path / "run")
    assert summary(tmp_path / "run")["updates"] > 0


MISTAKES = {
    "two_rates": (
        ["trainer.desired_kl=0.01", "optimizer.lr={start: 1e-3, end: 0}"],
        ["trainer.desired_kl", "Give optimizer.lr one number"],
    ),
    "no_divergence": (["loss.name=a2c", "trainer.target_kl=0.01"], ["target_kl", "use clip_ppo"]),
    "memory_of_the_trunk": (
        ["network={shared_trunk: true, recurrent: {}, actor: {recurrent: {name: none}}}"],
        ["network.actor.recurrent.name", "shared trunk"],
    ),
    "noisy_simba": (
        ["loss.name=dqn", "network={name: simba, noisy_sigma: 0.5}"],
        ["network.noisy_sigma", "mlp"],
    ),
}


@pytest.mark.parametrize(("overrides", "parts"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused(wick, config, overrides, parts):
    message = wick("check", config(PPO), *overrides, status=2).stderr
    for part in parts:
        assert part in message


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("network={hidden: [], norm: layer}", "network.norm"),
        ("network={hidden: [], dropout: 0.1}", "network.dropout"),
        ("network={shared_trunk: true, norm: layer, critic: {norm: batch}}", "network.critic.norm"),
        ("network={hidden: [], activation: mish}", "network.activation"),
        ("trainer={epochs: 1, desired_kl: 0.01}", "trainer.desired_kl"),
    ],
)
def test_an_option_without_effect_says_so(wick, config, override, key):
    notes = wick("check", config(PPO), override).stderr
    assert re.search(rf"{key}\b.*has no effect", notes)


@pytest.mark.parametrize("setting", ["dropout=0.1", "norm=batch"])
def test_ppo_warns_of_an_actor_that_has_two_modes(wick, config, setting):
    assert "network.actor has dropout" in wick("check", config(PPO), f"network.{setting}").stderr
    assert not wick("check", config(PPO), f"network.critic.{setting}").stderr


def test_a_batch_of_broken_sequences_says_its_size(wick, config):
    notes = wick("check", config(SAC), "network.recurrent={}", "trainer.sequence_length=10").stderr
    assert "trainer.batch_size becomes 20" in notes


def test_a_recipe_with_burn_in_runs_without_its_memory(wick, tmp_path):
    recipe, plain = CONFIGS / "sac_pendulum_novel.yaml", "network.recurrent.name=none"
    notes = wick("train", recipe, plain, "total_frames=1100", "--out", tmp_path).stdout
    assert "trainer.burn_in has no effect" in notes
    assert summary(tmp_path)["updates"] > 0


def test_pqn_learns_cartpole(wick, config, tmp_path):
    settings = [SEED, "total_frames=150_000", ON_POLICY, "optimizer.lr={start: 5e-4, end: 0}"]
    wick("train", config(PQN), *settings, "--out", tmp_path / "run")
    assert summary(tmp_path / "run")["eval_return_mean"] > 100  # A random policy scores about 22.


def test_memory_learns_cartpole_without_velocities(train):
    folder = train(CONFIGS / "ppo_cartpole_novel.yaml", SEED, "total_frames=80_000")
    assert summary(folder)["eval_return_mean"] > 100  # Without memory it scores about 40.
