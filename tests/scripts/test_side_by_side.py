"""Several processes that want one folder."""

import fcntl
import os

import pytest

from processes import finish, wait_for_frame
from sample_runs import POLICY, files, long_run, short_run


def test_runs_that_start_together_get_a_folder_each(start, tmp_path):
    for process in [start("train", *short_run("ppo")) for _ in range(4)]:
        finish(process, 0)
    names = sorted(path.parent.name for path in tmp_path.glob(f"runs/*/{POLICY}"))
    assert names == ["ppo_cartpole", "ppo_cartpole_2", "ppo_cartpole_3", "ppo_cartpole_4"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [(".lock", os.O_RDWR | os.O_CREAT), (".", os.O_RDONLY)],
    ids=["another_host", "first_release"],
)
def test_either_lock_keeps_a_run_out(wick, copy_of, name, flags):
    folder = copy_of("ppo")
    holder = os.open(folder / name, flags)
    fcntl.flock(holder, fcntl.LOCK_EX)
    before = files(folder)
    assert "Another process" in wick("resume", folder, status=2).stderr
    assert files(folder) == before
    os.close(holder)
    wick("resume", folder)
    assert not (folder / ".lock").exists()


def test_run_holds_a_lock_that_a_kill_releases(wick, start, tmp_path):
    folder = tmp_path / "run"
    process = start("train", *long_run("ppo"), "--out", folder)
    wait_for_frame(process, folder, 1)
    with (folder / ".lock").open("r+") as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    process.kill()
    process.wait()
    wick("resume", folder)


def test_folder_with_only_an_old_lock_is_unused(wick, tmp_path):
    (tmp_path / ".lock").touch()
    wick("train", *short_run("ppo"), "--out", tmp_path)
