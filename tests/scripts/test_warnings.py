"""The signs of a run that is going wrong."""

import re

import pytest

from sample_runs import CONFIGS, SEED
from task_runs import built_in, task

LONGER = ["total_frames=4000", "network.hidden=[32]"]
CASES = {
    "very different scales": (
        [
            *task(observation="Box(-np.array([0.01, 50]), np.array([0.01, 50]))", pays="seen[0]"),
            "total_frames=320",
        ],
        "env.normalize_observations",
    ),
    "at their bounds": (
        [*built_in("Pendulum-v1"), *LONGER, "policy.initial_std=1000"],
        "policy.initial_std",
    ),
    "entropy has collapsed": (
        [*built_in("CartPole-v1"), *LONGER, "loss.entropy_coeff=0", "optimizer.lr=1"],
        "loss.entropy_coeff",
    ),
    "temperature has run away": (
        [*built_in("Pendulum-v1", "sac"), *LONGER, "loss.target_entropy=5", "optimizer.lr=3e-3"],
        "loss.target_entropy",
    ),
    "Q-values have run away": (
        [*built_in("CartPole-v1", "dqn"), *LONGER, "loss.delay_value=false", "optimizer.lr=10"],
        "optimizer.lr",
    ),
    "never varied": ([*built_in("MountainCar-v0"), *LONGER], "loss.entropy_coeff"),
}


def warnings(output):
    return re.findall(r"^warning: (.*)", output, re.MULTILINE)


@pytest.mark.parametrize("words", CASES)
def test_a_run_that_learns_badly_is_told_once_what_to_change(wick, tmp_path, words):
    arguments, key = CASES[words]
    output = wick("train", *arguments, SEED, "--out", tmp_path).stdout
    output += wick("resume", tmp_path, "total_frames=4400").stdout
    (line,) = (line for line in warnings(output) if words in line)
    assert key in line


@pytest.mark.parametrize("change", ["env.normalize_observations=true", "log.warnings=false"])
def test_following_the_advice_or_turning_it_off_ends_it(wick, tmp_path, change):
    arguments, _ = CASES["very different scales"]
    assert not warnings(wick("train", *arguments, change, "--out", tmp_path).stdout)


def test_a_set_shows_its_seeds_warnings(wick, tmp_path):
    output = wick("train", *CASES["never varied"][0], "--seeds", "3", "--out", tmp_path).stdout
    assert "seed 3 warning: the return has never varied" in output


@pytest.mark.parametrize("recipe", ["ppo_cartpole", "ppo_recall", "dqn_catch", "sac_pendulum"])
def test_a_recipe_learns_without_one(wick, tmp_path, recipe):
    output = wick(
        "train", CONFIGS / f"{recipe}.yaml", SEED, "eval.episodes=0", "--out", tmp_path
    ).stdout
    assert not warnings(output)


def test_a_policy_that_grows_sure_of_a_solved_task_gets_none(wick, tmp_path):
    output = wick(
        "train", CONFIGS / "ppo_minigrid.yaml", "--seeds", "2,5", "--out", tmp_path
    ).stdout
    assert "collapsed" not in output
