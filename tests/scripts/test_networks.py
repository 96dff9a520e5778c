"""Norms, dropout, residual networks and the options of PPO and PQN, from configs."""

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


def test_an_adaptive_rate_with_a_schedule_is_refused(wick, config):
    both = ["trainer.desired_kl=0.01", "optimizer.lr={start: 1e-3, end: 0}"]
    message = wick("check", config(PPO), *both, status=2).stderr
    assert "trainer.desired_kl" in message
    assert "Give optimizer.lr one number" in message


def test_pqn_learns_cartpole(wick, config, tmp_path):
    settings = [SEED, "total_frames=150_000", ON_POLICY, "optimizer.lr={start: 5e-4, end: 0}"]
    wick("train", config(PQN), *settings, "--out", tmp_path / "run")
    assert summary(tmp_path / "run")["eval_return_mean"] > 100  # A random policy scores about 22.


def test_memory_learns_cartpole_without_velocities(train):
    folder = train(CONFIGS / "ppo_cartpole_novel.yaml", SEED, "total_frames=80_000")
    assert summary(folder)["eval_return_mean"] > 100  # Without memory it scores about 40.
