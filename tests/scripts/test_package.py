"""Builds examples/custom_project, copied elsewhere, against the unpacked archive."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from sample_runs import SEED

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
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


@pytest.fixture(scope="module")
def project(prefix, tmp_path_factory):
    source = shutil.copytree(ROOT / "examples/custom_project", tmp_path_factory.mktemp("own") / "p")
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


def test_the_installed_program_trains(prefix, tmp_path):
    recipe = prefix / "share/wick/configs/ppo_cartpole.yaml"
    run(prefix / "bin/wick", "train", recipe, "total_frames=2000", "--out", tmp_path / "run")
    assert (tmp_path / "run/policy.safetensors").exists()


def test_nothing_leads_back_to_the_checkout(prefix, project, build):
    files = [*prefix.rglob("*.cmake"), project / "build/build.ninja"]
    assert len(files) > 3
    for file in files:
        assert f"{ROOT}/" not in file.read_text()
        assert str(build) not in file.read_text(), file
    assert str(build) not in run("ldd", prefix / "bin/wick")


def test_wick_imposes_no_flags(project):
    for entry in json.loads((project / "build/compile_commands.json").read_text()):
        imposed = re.findall(r" (-W\S+|-f\S+|-m\S+|-include\b|-D(?!NDEBUG)\S+)", entry["command"])
        assert not imposed


def test_the_project_passes_its_own_checks(project):
    run(project / "build/custom_test")


def test_the_project_learns(project):
    run(project / "build/custom", "train", "munchausen.yaml", SEED, "--out", "run", cwd=project)
    summary = json.loads((project / "run/summary.json").read_text())
    assert summary["eval_return_mean"] > 38  # Random play scores 2, and a PD controller 44.
