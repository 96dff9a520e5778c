"""Scaling and shifting an action's bounds changes nothing that is learnt."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from sample_runs import POLICY, SEED, rows, seed, summary
from task_runs import ON_POLICY, logged_steps, notes, task

AGENTS = {
    "clip_ppo": [],
    "clip_ppo tanh_normal": ["policy.distribution=tanh_normal", "policy.initial_std=0.3"],
    **{name: [] for name in ["ppo", "klpen_ppo", "a2c", "reinforce", "sac", "td3", "ddpg"]},
    "td3_bc": ["loss.alpha=50"],
    "iql": ["loss.temperature=10"],
}
OFFLINE = ["td3_bc", "iql"]
STANDARD = {"low": [-1] * 3, "high": [1] * 3}


def random_bounds(name):
    """A tiny, a middling and a huge range, each up to 100 widths from 0."""
    rng = np.random.default_rng([seed(), list(AGENTS).index(name)])
    radius = 10 ** rng.uniform([-4, -3, 3], [-3, 3, 4])
    centre = 2 * radius * rng.uniform(-100, 100, 3)
    return {"low": (centre - radius).tolist(), "high": (centre + radius).tolist()}


@pytest.fixture
def aim(train):
    """Trains an agent on Aim. An offline one gets random steps within the same bounds."""

    def run(name, bounds, *overrides):
        loss = name.split()[0]
        gamma = "estimator.gamma=0.1" if loss in ON_POLICY else "loss.gamma=0.1"
        arguments = [*task("Aim", loss, **bounds), SEED, gamma, *AGENTS[name]]
        if loss in OFFLINE:
            random = ["total_frames=1000", "trainer.warmup_frames=999"]
            source = train(*task("Aim", "td3", **bounds), SEED, *random)
            arguments += ["trainer={offline: true, batch_size: 64}", f"replay.from={source}"]
        return train(*arguments, *overrides)

    return run


@pytest.mark.parametrize("name", AGENTS)
def test_first_updates_do_not_depend_on_the_bounds(aim, name):
    # Without a large eps, Adam takes a whole step on a gradient that is only rounding.
    optimizer = "optimizer={name: adam, lr: 0.01, eps: 1e-2}"
    frames = f"total_frames={16 if name in OFFLINE else 64}"
    expected, found = (
        load_file(aim(name, bounds, optimizer, frames) / POLICY)
        for bounds in (STANDARD, random_bounds(name))
    )
    weights = [key for key in expected if key.startswith("network.") or key == "log_std"]
    assert weights
    for key in weights:
        np.testing.assert_allclose(found[key], expected[key], rtol=0, atol=3e-4, err_msg=key)


@pytest.mark.parametrize("name", AGENTS)
def test_each_loss_learns_within_any_bounds(aim, name):
    if name.split()[0] in ON_POLICY:
        pace = ["total_frames=4096", "env.num_envs=8", "trainer={steps: 8, epochs: 1}"]
        # Clipped, a wide normal does best with its mean far beyond the bound.
        pace += ["env.clip_actions=false"]
    else:
        pace = [f"total_frames={1000 if name in OFFLINE else 1500}", "trainer.batch_size=64"]
    if name in ["sac", "td3", "ddpg"]:
        pace += ["trainer.warmup_frames=500"]
    if name == "sac":
        pace += ["loss.alpha_init=0.02"]
    network = "network={hidden: [32], activation: tanh}"
    common = [network, "optimizer.lr={start: 0.01, end: 0}", "eval.episodes=5"]
    folder = aim(name, random_bounds(name), *pace, *common)
    assert summary(folder)["eval_return_mean"] > 7  # Of 10. Staying in the middle gives 4.


@pytest.mark.parametrize(
    ("action", "initial_std", "deviations"),
    [
        ("Box(np.float32([1000, -300]), np.float32([3000, 100]))", 20, [20, 20]),
        ("Dict(a=Box(1000, 3000, (1,)), b=Box(-300, 100, (1,)), c=Discrete(2))", 20, [20, 20]),
        ("Box(np.float32([1000, -300]), np.float32([3000, 100]))", "null", [718, 144]),
    ],
    ids=["written", "written_for_parts", "unset"],
)
def test_a_written_initial_std_is_in_the_environments_units(
    wick, tmp_path, action, initial_std, deviations
):
    """Unset, it is half of the range, and a unit normal clipped to ±1 has a deviation of 0.718."""
    log = tmp_path / "steps"
    overrides = [f"policy.initial_std={initial_std}", "optimizer.lr=0", "total_frames=1024"]
    wick("train", *task(action=action, log=log), *overrides, "--out", tmp_path / "run")
    actions = np.array([np.concatenate(step["action"])[:2] for step in logged_steps(log)])
    np.testing.assert_allclose(actions.std(axis=0), deviations, rtol=0.15)
    np.testing.assert_allclose(actions.mean(axis=0), [2000, -100], rtol=0.25)


def test_a_written_target_entropy_is_in_the_environments_units(aim):
    """Stretching a density by r adds log r to its entropy."""
    wide = {"low": [0, 10, -5], "high": [2000, 10.5, 5]}

    def alpha(bounds, target):
        folder = aim(
            "sac", bounds, f"loss.target_entropy={target}", "optimizer={name: sgd, lr: 0.01}"
        )
        return float(rows(folder)[-1]["alpha"])

    expected = alpha(STANDARD, -2)
    assert expected < 0.9
    assert alpha(wide, -2 + np.log(1000 * 0.25 * 5)) == pytest.approx(expected, rel=1e-3)


def test_an_entropy_above_the_uniform_one_is_noted(wick):
    """The most on ±0.05 is log 0.1 = -2.30."""
    arguments = ["check", *task(loss="sac", action="Box(-0.05, 0.05, (1,))")]
    (note,) = notes(wick(*arguments, "loss.target_entropy=-1").stderr)
    assert "out of reach" in note
    assert "-2.30" in note
    assert not notes(wick(*arguments, "loss.target_entropy=-3").stderr)
