"""Builds a project of examples/, copied elsewhere, against the unpacked archive."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def unpack_archive(build, tmp_path_factory):
    """The archive, unpacked and then moved."""
    if re.search("^WICK_SANITIZE:STRING=.", (build / "CMakeCache.txt").read_text(), re.M):
        pytest.skip("a sanitized library is not for other projects")
    folder = tmp_path_factory.mktemp("archive")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", folder / "packed")
    (archive,) = (folder / "packed").glob("wick-*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(folder / "unpacked", filter="data")
    shutil.rmtree(folder / "packed")
    (top,) = (folder / "unpacked").iterdir()
    return top.rename(folder / "some where")


def build_project(name, prefix, tmp_path_factory):
    source = shutil.copytree(ROOT / "examples" / name, tmp_path_factory.mktemp("own") / "p")
    # The system's compiler, if it has one: that is not the one that built Wick.
    compiler = shutil.which("g++", path=os.defpath) or "clang++"
    dependencies = Path(shutil.which("cmake")).parents[1]
    run(
        *("cmake", "-S", source, "-B", source / "build", "-G", "Ninja"),
        f"-DCMAKE_CXX_COMPILER={compiler}",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DEigen3_ROOT={dependencies}",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )
    run("cmake", "--build", source / "build", "--parallel", "2")
    return source
