"""What an environment returns is read as it is, normalised by element, or refused."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from sample_runs import CONFIGS, POLICY, SEED, summary
from task_runs import HERE, logged_steps, notes, policy_metadata, replay_column, task

TASKS_PYTHON = f"env.python={HERE.parents[1] / 'tools/tasks-python.sh'}"
NORMALIZE = "env.normalize_observations=true"


@pytest.mark.parametrize(
    ("space", "value", "part"),
    [
        ("Box(0, 1, (3, 8, 8))", "np.zeros((8, 8, 3))", "(8, 8, 3)"),
        ("Box(0, 1, (2, 3))", "np.zeros(6)", "(6,)"),
        ("Box(0, 255, (2,), np.uint8)", "np.array([1, 300])", "300"),
        ("Box(0, 255, (2,), np.uint8)", "[-1, 0]", "-1"),
        ("Box(0, 255, (2,), np.uint8)", "np.array([np.nan, 0])", "nan"),
        ("Box(0, 255, (2,), np.uint8)", "np.array([0.5, 0])", "0.5"),
        ("Discrete(3)", "1.5", "1.5"),
        ("Box(0, 1, (2,))", "np.array([1j, 0])", "real numbers"),
    ],
)
def test_a_value_that_would_be_changed_is_refused(wick, tmp_path, space, value, part):
    shows = f"{{'eye': {value} if t == 3 else {space}.sample()}}"
    arguments = task(observation=f"Dict(eye={space})", shows=shows)
    message = wick("train", *arguments, "--out", tmp_path, status=1).stderr
    assert "observation['eye']" in message
    assert part in message


def test_values_that_survive_a_cast_are_taken(train):
    observation = "Dict(a=Box(0, 255, (2,), np.uint8), b=Box(0, 9, (2,)), c=Discrete(3))"
    shows = "{'a': [255.0, 0.0], 'b': np.array([[1], [2]]), 'c': np.array([2.0])}"
    folder = train(*task(loss="dqn", observation=observation, shows=shows))
    for key, expected in {"a": [255, 0], "b": [1, 2], "c": 2}.items():
        assert replay_column(folder, f"observation.{key}").tolist() == 64 * [expected]


@pytest.mark.parametrize("reward", ["[0.25]", "(np.float16(0.25),)", "np.array([[0.25]])"])
def test_a_reward_may_be_a_list_of_one(train, reward):
    assert summary(train(*task(pays=reward), "eval.episodes=1"))["eval_return_mean"] == 2.5


def test_two_rewards_are_refused(wick, tmp_path):
    assert "the reward" in wick("train", *task(pays="[1, 2]"), "--out", tmp_path, status=1).stderr


def test_text_is_ignored_with_a_note(wick, tmp_path):
    arguments = task(observation="Dict(x=Box(0, 1, (2,)), about=Dict(label=Text(5)))")
    (note,) = notes(wick("train", *arguments, "--out", tmp_path).stdout)
    assert "observation/about/label" in note
    assert "ignored" in note
    assert "return 10.0" in wick("eval", tmp_path, "--episodes", 1).stdout
    wick("resume", tmp_path, "total_frames=128")


def test_another_unreadable_leaf_must_be_ignored_by_name(wick, tmp_path):
    arguments = task(observation="Dict(x=Box(0, 1, (2,)), queue=Sequence(Discrete(3)))")
    message = wick("check", *arguments, status=2).stderr
    assert "observation/queue" in message
    assert "{name: ignore}" in message
    ignore = "network.encoders={observation/queue: {name: ignore}}"
    assert not notes(wick("train", *arguments, ignore, "--out", tmp_path).stdout)


@pytest.mark.parametrize(
    ("space", "loss"),
    [
        ("Box(*[np.float32([[3e4], [1e6], [0]]) * [k, 2 * k] + k for k in (1, 2)])", "clip_ppo"),
        ("Box(*[np.arange(12).reshape(2, 3, 2) * 50 + k for k in (0, 9)], dtype=np.int32)", "dqn"),
        ("Box(*[np.arange(5) * 50 + k for k in (0, 9)], dtype=np.uint8)", "clip_ppo"),
        ("Box(*[np.arange(6).reshape(2, 3) * 9 + k for k in (0, 9)], dtype=np.uint8)", "dqn"),
    ],
    ids=["matrix", "cube_of_integers", "bytes", "grid_of_bytes"],
)
def test_each_element_has_its_own_statistics(wick, tmp_path, space, loss):
    log, run = tmp_path / "steps", tmp_path / "run"
    wick("train", *task(loss=loss, observation=space, log=log), NORMALIZE, "--out", run)
    seen = np.array([step["seen"][0] for step in logged_steps(log)])
    mean = load_file(run / POLICY)["network.normalizer.mean"]
    assert mean.shape == seen.shape[1:]
    assert (np.abs(mean - seen.mean(axis=0)) < 0.5 * seen.std(axis=0)).all()


def test_ppo_learns_from_one_bit_of_a_normalised_byte(train):
    arguments = task(
        observation="Box(0, 255, (4,), np.uint8)",
        shows="np.uint8([*rng.integers(100, 256, 3), 200 + rng.integers(2)])",
        pays="float(action == seen[3] % 2)",
    )
    pace = ["total_frames=2048", "optimizer.lr=0.01", "estimator.gamma=0.1", "eval.episodes=10"]
    assert summary(train(*arguments, SEED, NORMALIZE, *pace))["eval_return_mean"] > 8.5


@pytest.mark.parametrize(
    ("space", "convolved"),
    [
        ("Box(0, 2, (6, 7), np.uint8)", False),
        ("Box(0, 255, (7, 7, 3), np.uint8)", False),
        ("Box(0, 255, (36, 36, 3), np.uint8)", True),
    ],
)
def test_only_a_grid_that_fits_the_convolutions_gets_them(train, space, convolved):
    architecture = policy_metadata(train(*task(observation=space)))["wick.architecture"]
    assert ('"conv"' in architecture) == convolved


def test_minigrid_needs_no_wrapper(wick, tmp_path):
    short = ["total_frames=128", "env.num_envs=2", "trainer.steps=64", "eval.episodes=1"]
    result = wick("train", CONFIGS / "ppo_minigrid.yaml", TASKS_PYTHON, *short, "--out", tmp_path)
    assert any("observation/mission" in note for note in notes(result.stdout))
    assert summary(tmp_path)["updates"] > 0


def test_an_observation_that_overflows_adam_stops_the_run(wick, tmp_path):
    """The loss stays finite, but the square of a gradient near 1e30 does not."""
    arguments = task(loss="dqn", shows="np.float32([1e30 if age == 5 else rng.random()])")
    overrides = ["loss.loss_function=smooth_l1", "total_frames=256"]
    message = wick("train", *arguments, *overrides, "--out", tmp_path, status=1).stderr
    assert "moments are not finite" in message
    assert not (tmp_path / POLICY).exists()
