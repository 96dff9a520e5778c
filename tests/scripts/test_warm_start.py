"""init.from across losses and normalisation, with critics, and from Stable-Baselines3."""

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file

from sample_runs import CHECKPOINT, POLICY
from task_runs import built_in, notes

FROZEN = ["optimizer={lr: 0}", "seed=2"]
FIRST_Q = "learner.loss.qvalue0."
RELU, NORMALIZED = "network.activation=relu", "env.normalize_observations=true"


@pytest.fixture
def steps_of(wick, tmp_path):
    def play(folder):
        wick(
            "rollout", folder, "seed=5", "env.max_episode_steps=8", "--out", tmp_path / "steps.npz"
        )
        return dict(np.load(tmp_path / "steps.npz"))

    return play


def mlp(tensors, prefix, x, activation):
    """The layers under the prefix, after any normaliser among them."""
    own = {
        name.removeprefix(prefix).removeprefix("head."): t
        for name, t in tensors.items()
        if name.startswith(prefix)
    }
    if "normalizer.mean" in own:
        width = len(own["normalizer.mean"])
        x = np.hstack(
            [(x[:, :width] - own["normalizer.mean"]) / own["normalizer.scale"], x[:, width:]]
        )
    layers = sorted(name.removesuffix(".weight") for name in own if name.endswith(".weight"))
    for layer in layers:
        x = x @ own[f"{layer}.weight"].T + own[f"{layer}.bias"]
        x = x if layer == layers[-1] else activation(x)
    return x


def relu(x):
    return np.maximum(x, 0)


@pytest.mark.parametrize(
    ("env", "saved", "own"),
    [
        ("Pendulum-v1", ["td3"], ["sac"]),
        ("Pendulum-v1", ["sac", NORMALIZED], ["ddpg"]),
        ("Pendulum-v1", ["sac"], ["clip_ppo", "policy.distribution=tanh_normal", NORMALIZED]),
        ("Pendulum-v1", ["clip_ppo", "network.shared_trunk=true"], ["a2c"]),
        (
            "Pendulum-v1",
            ["clip_ppo", "network.recurrent.size=4", NORMALIZED],
            ["a2c", "network.recurrent.size=4"],
        ),
        ("CartPole-v1", ["dqn"], ["clip_ppo", NORMALIZED]),
        ("CartPole-v1", ["clip_ppo", NORMALIZED], ["dqn"]),
    ],
    ids=str,
)
def test_the_new_policy_acts_as_the_saved_one(train, steps_of, env, saved, own):
    # With this many environments a normaliser sees enough that it has nothing to clip.
    pace = ["optimizer.lr=1e-2", "env.num_envs=16", "total_frames=1024"]
    source = train(*built_in(env, saved[0]), RELU, *saved[1:], *pace)
    target = train(*built_in(env, own[0]), RELU, *own[1:], *FROZEN, f"init.from={source}")
    np.testing.assert_allclose(steps_of(target)["action"], steps_of(source)["action"], atol=2e-3)


@pytest.mark.parametrize("own", [[], [NORMALIZED]], ids=["raw", "normalised"])
def test_q_critics_and_their_targets_cross_from_td3_to_sac(train, own):
    source = train(*built_in("Pendulum-v1", "td3"))
    target = train(
        *built_in("Pendulum-v1", "sac"), *own, *FROZEN, f"init={{from: {source}, critics: true}}"
    )
    inputs = np.random.default_rng(0).uniform(-1, 1, (5, 4))
    saved, loaded = load_file(source / CHECKPOINT), load_file(target / CHECKPOINT)
    expected = mlp(saved, FIRST_Q, inputs, relu)
    np.testing.assert_allclose(mlp(loaded, FIRST_Q, inputs, relu), expected, atol=1e-3)
    np.testing.assert_allclose(
        mlp(loaded, "learner.loss.target_qvalue0.", inputs, relu), expected, atol=1e-3
    )


def test_a_critic_of_normalised_values_keeps_its_values(train):
    source = train(*built_in("Pendulum-v1"), "loss.normalize_value=true")
    target = train(
        *built_in("Pendulum-v1", "a2c"), *FROZEN, f"init={{from: {source}, critics: true}}"
    )
    saved, loaded = load_file(source / CHECKPOINT), load_file(target / CHECKPOINT)
    critic, inputs = "learner.loss.critic.", np.eye(3)
    deviation, mean = np.sqrt(saved[critic + "norm.variance"]), saved[critic + "norm.mean"]
    expected = mean + deviation * mlp(saved, critic + "network.", inputs, np.tanh)
    np.testing.assert_allclose(
        mlp(loaded, critic + "network.", inputs, np.tanh), expected, rtol=1e-4
    )


def test_sac_takes_its_temperature_with_its_critics(train):
    source = train(*built_in("Pendulum-v1", "sac"), "loss.alpha_init=0.1")
    target = train(
        *built_in("Pendulum-v1", "sac"), *FROZEN, f"init={{from: {source}, critics: true}}"
    )
    alphas = [load_file(run / CHECKPOINT)["learner.loss.log_alpha"] for run in (source, target)]
    assert alphas[0] == alphas[1] < -2


def test_what_does_not_fit_is_named(wick, train):
    ppo = train(*built_in("Pendulum-v1"))
    sac, start = built_in("Pendulum-v1", "sac"), f"init.from={ppo}"
    cases = {
        "network.activation": [*sac, start],
        "network.hidden": [*sac, "network={activation: tanh, hidden: [8]}", start],
        "no critic like": [*sac, "network.activation=tanh", start, "init.critics=true"],
        "folder of a run": [
            *built_in("Pendulum-v1"),
            f"init={{from: {ppo / POLICY}, critics: true}}",
        ],
        "another action": [*built_in("MountainCarContinuous-v0", "sac"), start],
        "share layers": [
            *built_in("Pendulum-v1"),
            "network.shared_trunk=true",
            start,
            "init.critics=true",
        ],
        "safetensors.torch.save_file": [*sac, "init.from=model.zip"],
    }
    own_memories = ["network.actor.recurrent.size=4", "network.critic.recurrent.size=4"]
    apart = f"init={{from: {train(*built_in('Pendulum-v1'), *own_memories)}, critics: true}}"
    cases["network.recurrent"] = [*built_in("Pendulum-v1"), "network.recurrent.size=4", apart]
    for words, arguments in cases.items():
        assert words in wick("check", *arguments, status=2).stderr
    assert "only roughly" in wick("check", *sac, "network.activation=tanh", start).stderr


@pytest.mark.parametrize(
    ("algorithm", "env", "loss"),
    [
        (sb3.PPO, "Pendulum-v1", "clip_ppo"),
        (sb3.A2C, "CartPole-v1", "a2c"),
        (sb3.DQN, "CartPole-v1", "dqn"),
        (sb3.SAC, "Pendulum-v1", "sac"),
        (sb3.TD3, "Pendulum-v1", "td3"),
    ],
)
def test_weights_of_stable_baselines3_act_and_value_as_there(
    wick, steps_of, tmp_path, algorithm, env, loss
):
    model = algorithm("MlpPolicy", env, policy_kwargs={"net_arch": [8, 8]}, seed=0, device="cpu")
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.normal_(0, 0.4)
    source, folder = tmp_path / "weights.safetensors", tmp_path / "run"
    save_file(model.policy.state_dict(), source)
    start = ["network.hidden=[8, 8]", *FROZEN, f"init={{from: {source}, critics: true}}"]
    output = wick("train", *built_in(env, loss), *start, "--out", folder).stdout
    assert not [note for note in notes(output) if "init.from" in note]

    steps, loaded = steps_of(folder), load_file(folder / CHECKPOINT)
    seen = steps["observation"]
    np.testing.assert_allclose(
        steps["action"], model.predict(seen, deterministic=True)[0], atol=1e-5
    )
    if loss == "clip_ppo":  # Wick's deviation is in standard units: here, of 2.
        np.testing.assert_allclose(
            2 * np.exp(loaded["policy.log_std"]), model.policy.log_std.detach().exp(), rtol=1e-5
        )
        values = model.policy.predict_values(torch.tensor(seen)).detach()
        np.testing.assert_allclose(
            mlp(loaded, "learner.loss.critic.network.", seen, np.tanh), values, atol=1e-5
        )
    if loss in ("sac", "td3"):
        action = steps["action"] / 2
        values = model.critic(torch.tensor(seen), torch.tensor(action))[0].detach()
        np.testing.assert_allclose(
            mlp(loaded, FIRST_Q, np.hstack([seen, action]), relu), values, atol=1e-5
        )
