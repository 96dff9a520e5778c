"""Builds examples/custom_project, copied elsewhere, against the unpacked archive."""

import json
import re
import shutil

import pytest

from outside_projects import ROOT, build_project, run, unpack_archive
from sample_runs import SEED


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    return unpack_archive(build, tmp_path_factory)


@pytest.fixture(scope="module")
def project(prefix, tmp_path_factory):
    return build_project("custom_project", prefix, tmp_path_factory)


def test_the_installed_program_trains_a_recipe_by_name(prefix, tmp_path, monkeypatch):
    monkeypatch.delenv("WICK_RECIPES", raising=False)
    run(
        prefix / "bin/wick", "train", "ppo_cartpole", "total_frames=2000", "--out", tmp_path / "run"
    )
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


def test_the_swing_up_builds_outside_and_draws(prefix, tmp_path_factory):
    source = build_project("swing_up", prefix, tmp_path_factory)
    run(
        source / "build/swing_up",
        "train",
        "swing_up.yaml",
        "total_frames=2048",
        "--out",
        "run",
        cwd=source,
    )
    run(source / "build/swing_up", "rollout", "run", "--out", "film.gif", cwd=source)
    assert (source / "film.gif").read_bytes().startswith(b"GIF89a")


def test_the_project_learns(project):
    run(project / "build/custom", "train", "munchausen.yaml", SEED, "--out", "run", cwd=project)
    summary = json.loads((project / "run/summary.json").read_text())
    assert summary["eval_return_mean"] > 38  # Random play scores 2, and a PD controller 44.


def test_a_project_in_c_needs_no_other_package(prefix, tmp_path):
    source = shutil.copytree(ROOT / "examples/c", tmp_path / "carts")
    run(
        "cmake",
        "-S",
        source,
        "-B",
        source / "build",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", source / "build")
    assert "final return" in run(source / "build/carts", cwd=source)
    assert (prefix / "include/wick/wick.f90").exists()
