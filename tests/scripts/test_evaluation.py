"""How a run is scored: where, for how long, and what a signal or a kill leaves."""

import signal
import sys

import pytest

from processes import finish, wait_until
from sample_runs import CHECKPOINT, summary
from task_runs import built_in, logged_steps, printed_return, task

PERIODIC = ["eval.every_frames=32", "eval.periodic_episodes=2", "log.every_frames=32"]


@pytest.mark.parametrize(
    "layout",
    [
        [],
        PERIODIC,
        ["env.num_envs=2", "env.processes=2"],
        ["env.num_envs=2", "collector.workers=2", "total_frames=128"],
    ],
    ids=["alone", "periodic", "processes", "workers"],
)
def test_a_simulator_that_had_a_process_to_itself_keeps_one(wick, train, layout):
    folder = train(*task("Jealous"), "eval.episodes=12", *layout)
    assert summary(folder)["eval_return_mean"] == 10
    assert printed_return(wick("eval", folder).stdout) == 10


def test_periodic_evaluations_share_one_python(wick, tmp_path):
    log = tmp_path / "steps"
    overrides = [*PERIODIC, "total_frames=128", "eval.episodes=2"]
    wick("train", *task(log=log), *overrides, "--out", tmp_path / "run")
    assert len({step["pid"] for step in logged_steps(log)}) == 2


def test_an_endless_episode_is_scored_as_it_stands(wick, tmp_path):
    overrides = ["env.num_envs=2", "eval.episodes=2", "eval.max_episode_steps=37"]
    output = wick("train", *task("Endless"), *overrides, "--out", tmp_path).stdout
    assert "2 did not end" in output
    assert summary(tmp_path)["eval_return_mean"] == 37
    assert printed_return(wick("eval", tmp_path, "eval.max_episode_steps=5").stdout) == 5
    limited = wick("eval", tmp_path, "env.max_episode_steps=20").stdout
    assert limited == "return 20.0 ± 0.0 over 2 episodes\n"


def test_a_limit_on_evaluation_still_scores_every_episode(train):
    """The pendulum never ends by itself, and one environment has to play all five."""
    folder = train(*built_in("Pendulum-v1"), "eval.episodes=5", "eval.max_episode_steps=50")
    assert summary(folder)["eval_episodes"] == 5


def test_a_limit_that_is_just_reached_cuts_nothing(wick, tmp_path):
    overrides = ["eval.episodes=3", "eval.max_episode_steps=10"]
    output = wick("train", *task(), *overrides, "--out", tmp_path).stdout
    assert "final return 10.0 ± 0.0 over 3 episodes\n" in output


def test_cliff_walking_finishes(wick, tmp_path):
    """It has no time limit, and each step costs 1 or 100."""
    arguments = [*built_in("gym:CliffWalking-v1"), f"env.python={sys.executable}"]
    output = wick("train", *arguments, "eval.episodes=100", "--out", tmp_path, timeout=120).stdout
    assert "env.max_episode_steps" in output
    assert -1_000_000 <= summary(tmp_path)["eval_return_mean"] <= -10_000


@pytest.mark.parametrize(
    ("number", "periodic"),
    [(signal.SIGTERM, False), (signal.SIGINT, True)],
    ids=["last", "periodic"],
)
def test_a_signal_stops_an_evaluation_and_resume_repeats_it(
    wick, start, tmp_path, number, periodic
):
    run = tmp_path / "run"
    (tmp_path / "wage").write_text("2")
    (tmp_path / "stall").touch()
    overrides = ["eval.episodes=1", "env.max_episode_steps=1e9", *(PERIODIC if periodic else [])]
    process = start("train", *task("Steered", folder=tmp_path), *overrides, "--out", run)
    wait_until(process, (tmp_path / "stalled").exists, pause=0.02)
    process.send_signal(number)
    assert "resume" in finish(process, 0)
    assert (run / CHECKPOINT).exists()
    assert not (run / "summary.json").exists()

    (tmp_path / "stall").unlink()
    wick("resume", run)
    assert summary(run)["eval_return_mean"] == 20
    if periodic:  # All scores are equal, so the first is the best.
        assert summary(run)["best_frames"] == 32


def test_the_best_policy_survives_a_kill(wick, start, tmp_path):
    run, wage = tmp_path / "run", tmp_path / "wage"
    best = run / "best_policy.safetensors"
    wage.write_text("1")
    arguments = [*task("Steered", folder=tmp_path), *PERIODIC, "eval.episodes=1"]
    wick("train", *arguments, "checkpoint.every_frames=1e9", "--out", run)
    checkpoint, first = (run / CHECKPOINT).read_bytes(), best.read_bytes()

    wage.write_text("5")
    process = start("resume", run, "total_frames=1e8")
    wait_until(process, lambda: best.read_bytes() != first, pause=0.02)
    process.kill()
    process.wait()
    assert (run / CHECKPOINT).read_bytes() == checkpoint
    kept = best.read_bytes()

    wage.write_text("3")  # Better than all that the checkpoint knows of.
    wick("resume", run, "total_frames=160")
    assert best.read_bytes() == kept
    assert summary(run)["best_return"] == 50


def test_eval_takes_a_seed(wick, train):
    folder = train(*built_in("Pendulum-v1"), "eval.episodes=3")
    own, same, other = (wick("eval", folder, *x).stdout for x in ([], ["seed=1"], ["seed=2"]))
    assert own == same != other
    assert (
        "An evaluation can change seed" in wick("eval", folder, "optimizer.lr=1", status=2).stderr
    )
