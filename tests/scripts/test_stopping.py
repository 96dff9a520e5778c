"""A run whose terminal or pipe goes away."""

import signal

import pytest
from safetensors.numpy import load_file

from processes import finish, freeze, wait_for_frame
from sample_runs import CHECKPOINT, CONFIGS, logged_frames

ENDLESS = ["train", CONFIGS / "ppo_cartpole.yaml", "total_frames=1e9", "log.every_frames=256"]
RUNS = pytest.mark.parametrize(("seeds", "run"), [([], "."), (["--seeds", "1"], "seed_1")])


def hangups(handler):
    return lambda: signal.signal(signal.SIGHUP, handler)


def assert_saved(folder):
    assert load_file(folder / CHECKPOINT)["collector.frames"] == logged_frames(folder)


@RUNS
def test_interrupt_that_also_ends_the_pipe_saves(start, tmp_path, seeds, run):
    process = start(*ENDLESS, *seeds, "--out", tmp_path / "run")
    wait_for_frame(process, tmp_path / "run" / run, 1)
    freeze(process)
    process.stdout.close()
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert process.wait(timeout=60) == 0
    assert_saved(tmp_path / "run" / run)


@RUNS
def test_hangups_save_however_many_come(start, tmp_path, seeds, run):
    folder = tmp_path / "run"
    process = start(*ENDLESS, *seeds, "--out", folder, preexec_fn=hangups(signal.SIG_DFL))
    wait_for_frame(process, folder / run, 1)
    for _ in range(1000):
        process.send_signal(signal.SIGHUP)
    assert "stopped" in finish(process, 0)
    assert_saved(folder / run)


def test_hangup_under_nohup_is_ignored(start, tmp_path):
    folder = tmp_path / "run"
    process = start(*ENDLESS, "--out", folder, preexec_fn=hangups(signal.SIG_IGN))
    wait_for_frame(process, folder, 1)
    process.send_signal(signal.SIGHUP)
    wait_for_frame(process, folder, logged_frames(folder) + 4096)
    process.terminate()
    assert "UCX" not in finish(process, 0)
