"""Numbers of an environment that move during a run."""

import json
import signal

import pytest

from processes import finish, wait_for_frame
from sample_runs import SWING_UP, column, policy_bytes, summary
from task_runs import built_in, dial, notes


def test_a_schedule_reaches_gymnasium_and_evaluations_have_its_end(train):
    folder = train(*dial("env.kwargs.level={start: 0.0, end: 10.0, frames: 100}"))
    levels = [0, 2, 4, 6, 8, 10, 10, 10, 10, 10]
    assert column(folder, "curriculum/kwargs.level") == levels
    # Of a batch's four episodes, the first began before it, at the end of the one before.
    played = [(earlier + 3 * now) / 4 for earlier, now in zip([0, *levels], levels, strict=False)]
    assert column(folder, "env/level") == pytest.approx(played)
    assert column(folder, "env/progress")[:3] == pytest.approx([0, 0.075, 0.175])
    assert summary(folder)["eval_return_mean"] == 50
    logged = summary(folder)["eval_logged"]
    assert (logged["progress"], logged["level_is_int"]) == (1, 0)


def test_a_rule_advances_once_for_each_threshold_and_survives_a_resume(wick, tmp_path):
    rule = "env.kwargs.level={stages: [1, 2, 3, 4], metric: level, below: 2.5, episodes: 4}"
    output = wick("train", *dial(rule), "total_frames=60", "--out", tmp_path).stdout
    assert "env.kwargs.level is now 2, stage 2 of 4: level reached 1" in output
    wick("resume", tmp_path, "total_frames=200")
    # The row after a change has an episode of the stage before, so it is not judged.
    assert column(tmp_path, "curriculum/kwargs.level") == [1, 2, 2, 3, 3, 3, 3, 3, 3, 3]
    assert set(column(tmp_path, "env/level_is_int")) == {1}


def test_the_time_limit_takes_a_schedule(train):
    limit = "env.max_episode_steps={start: 2, end: 4, frames: 100}"
    for arguments in (dial(limit), dial(limit, "collector.workers=1")):
        lengths = column(train(*arguments), "episode_length")
        assert (lengths[0], lengths[-1]) == (2, 4)
    native = train(*built_in("Pendulum-v1"), limit, "total_frames=320")
    assert [column(native, "episode_length")[i] for i in (0, -1)] == [2, 4]


def test_a_metric_that_is_never_logged_is_reported_once(wick, tmp_path):
    rule = "env.kwargs.level={stages: [1, 2], metric: sucess, above: 0.5}"
    output = wick("train", *dial(rule), "--out", tmp_path).stdout
    assert output.count("has not been logged") == 1
    assert "env/is_success" in output


def test_a_keyword_that_only_looks_like_a_schedule_still_works(wick, tmp_path):
    output = wick("train", *dial("env.kwargs.window={start: 2, end: 5}"), "--out", tmp_path).stdout
    assert any("edition 1" in note for note in notes(output))


def test_a_near_miss_of_a_rule_goes_to_python_with_a_note(wick):
    result = wick("check", *dial("env.kwargs.window={start: 2, end: 5, frame: 9}"))
    assert "goes to Python as a mapping" in result.stderr


def test_a_limit_among_the_keywords_moves_in_a_saved_config_too(wick, train):
    first = train(*dial("env.kwargs.max_episode_steps={start: 2, end: 4, frames: 100}"))
    lengths = column(train(first / "config.yaml"), "episode_length")
    assert (lengths[0], lengths[-1]) == (2, 4)
    fixed = train(*dial("env.kwargs.max_episode_steps=2"))
    result = json.loads(wick("eval", fixed, "env.kwargs.max_episode_steps=3", "--json").stdout)
    assert result["length_mean"] == 3


def test_a_curriculum_that_ends_short_says_so(wick, tmp_path):
    output = wick(
        "train", *dial("env.kwargs.level={stages: [1, 2], above: 80}"), "--out", tmp_path
    ).stdout
    assert "warning: env.kwargs.level got only to 1, and evaluations use 2" in output


def test_a_curriculum_cannot_change_a_shape(wick):
    message = wick("check", *dial("env.kwargs.width={stages: [1, 2], above: 0}"), status=2).stderr
    assert "cannot change the shape" in message


def test_a_run_that_is_stopped_between_rows_resumes_to_the_same_bytes(swing_up, start, tmp_path):
    arguments = [
        SWING_UP,
        "total_frames=200_000",
        "log.every_frames=20_000",
        "env.variation={stages: [0, 0.1, 0.2, 0.3], metric: upright, above: 0}",
        "eval.episodes=0",
    ]
    swing_up("train", *arguments, "--out", tmp_path / "unbroken")
    folder = tmp_path / "stopped"
    process = start("train", *arguments, "--out", folder, program="examples/swing_up/swing_up")
    wait_for_frame(process, folder, 20_000)
    process.send_signal(signal.SIGINT)
    assert "stopped at frame" in finish(process, 0)
    assert "inexact" not in swing_up("resume", folder).stdout
    assert column(folder, "curriculum/variation")[-1] == 0.3
    assert policy_bytes(folder) == policy_bytes(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("env.noise={start: -1, end: 1}", "env.noise.start: must be at least 0"),
        ("env.noise={start: 1}", "needs both ends"),
        ("env.noise.frame=5", 'unknown key "env.noise.frame"'),
        ("env.variation.stages=[0, 1]", "below 1"),
        ("env.variation={stages: [0, 0.5]}", "either above or below"),
        ("env.variation={stages: [0, 0.5], abve: 3}", "env.variation.abve: unknown key"),
        ("env.variation.metric=episode_retrun", 'Did you mean "episode_return"'),
        ("env.variation.metric=eval_return", "Set eval.every_frames"),
        ("env.max_episode_steps={stages: [1.5, 2], above: 0}", "expected whole numbers"),
        ("env.num_envs={start: 1, end: 2}", "expected a whole number"),
    ],
)
def test_mistakes_are_named(swing_up, change, words):
    assert words in swing_up("check", SWING_UP, change, status=2).stderr


def test_eval_takes_one_number_in_place_of_a_curriculum(wick, train):
    folder = train(*dial("env.kwargs.level={start: 0.0, end: 10.0, frames: 100}"))
    result = json.loads(wick("eval", folder, "env.kwargs.level=3", "--json").stdout)
    assert result["returns"] == [15, 15]
