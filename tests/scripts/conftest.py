import contextlib
import functools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from demonstrations import record
from sample_runs import short_run

LEAKS = Path(__file__).with_name("leaks.supp")
os.environ.setdefault("LSAN_OPTIONS", f'suppressions="{LEAKS}":print_suppressions=0')


@pytest.fixture(scope="session")
def build():
    """The build folder under test."""
    default = Path(__file__).resolve().parents[2] / "build" / "release"
    return Path(os.environ.get("WICK_BUILD", default)).resolve()


@pytest.fixture(scope="session")
def wick(build, tmp_path_factory):
    """Runs the program, by default in a scratch folder, and asserts on its exit status."""
    scratch = tmp_path_factory.mktemp("cwd")

    def run(*arguments, status=0, cwd=scratch, timeout=600, program="wick"):
        result = subprocess.run(
            [*os.environ.get("WICK_EMULATOR", "").split(), build / program, *map(str, arguments)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def swing_up(wick):
    """The same for the program of examples/swing_up."""
    return functools.partial(wick, program="examples/swing_up/swing_up")


@pytest.fixture(scope="session")
def trained(wick, tmp_path_factory):
    """The folder of a finished run, made once for each list of arguments. Only read it."""
    folders = {}

    def get(*arguments):
        if arguments not in folders:
            folder = tmp_path_factory.mktemp("finished")
            wick("train", *arguments, "--out", folder)
            folders[arguments] = folder
        return folders[arguments]

    return get


@pytest.fixture
def copy_of(trained, tmp_path):
    """A copy of a short, finished run."""

    def copy(agent, *overrides):
        return shutil.copytree(trained(*short_run(agent), *overrides), tmp_path / agent)

    return copy


@pytest.fixture
def start(build, tmp_path):
    """Starts the program without waiting for it. Whatever still runs at the end is killed."""
    with contextlib.ExitStack() as stack:

        def spawn(*arguments, program="wick", **options):
            process = subprocess.Popen(
                [build / program, *map(str, arguments)],
                cwd=tmp_path,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                **options,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield spawn


@pytest.fixture(scope="module")
def train(wick, tmp_path_factory):
    """Returns the folder of a run, made once for each list of arguments."""

    @functools.cache
    def run(*arguments):
        folder = tmp_path_factory.mktemp("run")
        wick("train", *arguments, "--out", folder)
        return folder

    return run


@pytest.fixture(scope="session")
def sources(wick, tmp_path_factory):
    """A folder with swings.npz and balances.npz, and the run `teacher` for Pendulum."""
    folder = tmp_path_factory.mktemp("sources")
    np.savez(folder / "swings.npz", **record("Pendulum-v1", 30))
    np.savez(folder / "balances.npz", **record("CartPole-v1", 6))
    wick("train", *short_run("sac"), "--out", folder / "teacher")
    return folder
