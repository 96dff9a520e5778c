"""The eval command, on finished runs."""

import json
import re

import numpy as np
import pytest

from sample_runs import AGENTS, column, files, short_run, summary
from task_runs import built_in, dial, task


def score(wick, *arguments):
    output = wick("eval", *arguments).stdout.replace(",", "")
    found = re.fullmatch(r"return (\S+) ± (\S+) over (\d+) episodes?\n", output)
    assert found, output
    return [float(number) for number in found.groups()]


@pytest.mark.parametrize("agent", AGENTS)
def test_eval_repeats_the_final_score(wick, trained, agent):
    folder = trained(*short_run(agent))
    before = files(folder)
    final = [summary(folder)[f"eval_{key}"] for key in ("return_mean", "return_std", "episodes")]
    assert score(wick, folder) == pytest.approx(final, abs=0.051)
    assert files(folder) == before


def test_eval_options(wick, trained):
    folder = trained(*short_run("ppo"))
    assert score(wick, folder, "--episodes", 13, "--device", "cpu")[2] == 13
    assert "--episodes" in wick("eval", folder, "--episodes", 0, status=2).stderr
    assert '"cdua"' in wick("eval", folder, "--device", "cdua", status=2).stderr


def result(wick, *arguments):
    return json.loads(wick("eval", *arguments, "--json").stdout)


def test_numbers_in_info_reach_logs_and_evaluations(wick, train):
    folder = train(*dial("eval.every_frames=100"))
    assert set(column(folder, "env/is_success")) == {1}  # On the last step, not a fifth of them.
    assert set(column(folder, "env/parts/steps")) == {3}
    assert column(folder, "eval/is_success") == [1, 1]
    names = {"is_success", "level", "level_is_int", "progress", "force", "parts/steps"}
    assert set(summary(folder)["eval_logged"]) == names
    assert "\n  is_success 1\n" in wick("eval", folder).stdout


def test_a_success_rate_is_of_the_scored_episodes_alone(wick, train):
    changes = ["env.kwargs.lengths=[1, 40]", "env.num_envs=4", "--episodes", 12]
    scored = result(wick, train(*dial("eval.every_frames=100")), *changes)
    assert scored["logged"]["is_success"] == pytest.approx(scored["returns"].count(1) / 12)
    assert scored["return_mean"] == pytest.approx(np.mean(scored["returns"]))


def test_explore_acts_as_training_ended(wick, train):
    # The second action pays 1, so ε = 0.5 leaves three steps in four as the greedy policy has them.
    folder = train(
        *task(loss="dqn", observation="Discrete(1)", pays="action"),
        "exploration.epsilon={start: 1, end: 0.5, frames: 10}",
    )
    greedy = result(wick, folder, "--episodes", 5)
    assert greedy["return_std"] == 0
    exploring = result(wick, folder, "--episodes", 200, "--explore")
    assert abs(exploring["return_mean"] - greedy["return_mean"]) == pytest.approx(2.5, abs=0.5)
    assert result(wick, folder, "exploration.epsilon=0", "--episodes", 5, "--explore") == greedy


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("env.max_episode_step=5", "max_episode_steps"),
        ("env.hide_velocity=true", "The policy was made for"),
        ("env.max_episode_steps=-1", "must be at least 0"),
        ("env.normalize_observations=true", "cannot change for a saved policy"),
        ("network.hidden=[8]", "cannot change for a saved policy"),
        ("exploration.epsilon=0", "only with --explore"),
    ],
)
def test_changes_that_cannot_apply_are_refused(wick, train, change, words):
    assert words in wick("eval", train(*built_in("Pendulum-v1")), change, status=2).stderr


def test_a_set_of_seeds_has_an_interquartile_mean(wick, tmp_path):
    arguments = [*built_in("Pendulum-v1"), "eval.episodes=2", "--seeds", "1-5", "--out", tmp_path]
    assert "interquartile mean" in wick("train", *arguments).stdout
    scored = result(wick, tmp_path)
    returns = sorted(each["return_mean"] for each in scored["seeds"])
    assert scored["return_iqm"] == pytest.approx(np.mean(returns[1:4]))
    assert returns[0] <= scored["return_iqm_low"] < scored["return_iqm_high"] <= returns[4]
    for key in ("return_iqm", "return_iqm_low", "return_iqm_high"):
        assert summary(tmp_path)[f"eval_{key}"] == pytest.approx(scored[key])
