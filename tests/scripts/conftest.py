import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    """The build folder under test."""
    default = Path(__file__).resolve().parents[2] / "build" / "release"
    return Path(os.environ.get("WICK_BUILD", default)).resolve()


@pytest.fixture(scope="session")
def wick(build, tmp_path_factory):
    """Runs the program, by default in a scratch folder, and asserts on its exit status."""
    scratch = tmp_path_factory.mktemp("cwd")

    def run(*arguments, status=0, cwd=scratch, timeout=600):
        result = subprocess.run(
            [build / "wick", *map(str, arguments)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
