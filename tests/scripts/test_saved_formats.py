"""Runs saved in released file formats stay usable. Never regenerate their fixtures."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from export_readers import loaded_outputs
from task_runs import printed_return

FIXTURES = Path(__file__).resolve().parents[1] / "data"
# What the first release prints for 12 episodes. Its only file of version 2 is a replay part that
# holds images.
RETURNS = {
    "version1/ppo": -1183.6,
    "version1/dqn": 9.2,
    "version1/ppo_pendulum": -1294.0,
    "version1/sac_pendulum": -1462.3,
    "version1/ppo_two_ranks": -1151.6,
    "version2/recurrent_pixels": -0.5,
}

every_run = pytest.mark.parametrize("name", RETURNS)
runs_of_one_rank = pytest.mark.parametrize("name", [x for x in RETURNS if "ranks" not in x])


@pytest.fixture
def folder(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def logged(folder, column):
    with (folder / "metrics.csv").open() as file:
        return [int(row[column]) for row in csv.DictReader(file)]


@every_run
def test_fixture_has_its_version(name):
    paths = list((FIXTURES / name).glob("*.safetensors"))
    assert {"checkpoint", "policy"} <= {path.stem for path in paths}
    for path in paths:
        with safe_open(path, "numpy") as file:
            newer = name.startswith("version2") and ".replay." in path.name
            assert file.metadata()["wick.version"] == ("2" if newer else "1"), path


@every_run
def test_eval_gives_the_score_of_the_first_release(wick, folder, name):
    output = wick("eval", folder, "--episodes", 12).stdout
    assert re.fullmatch(r"return -?[\d,.]+ ± [\d,.]+ over 12 episodes\n", output)
    # A swinging pendulum magnifies another processor's rounding.
    assert printed_return(output) == pytest.approx(RETURNS[name], rel=0.005)


def test_a_policy_with_padding_has_version_3_and_acts_as_pytorch_did(build, tmp_path):
    policy = FIXTURES / "version3/padded_conv/policy.safetensors"
    with safe_open(policy, "numpy") as file:
        assert file.metadata()["wick.version"] == "3"
    example = load_file(policy.with_name("example.safetensors"))
    inputs = {key: example[key] for key in ("observation", "recurrent_state")}
    state = loaded_outputs(build, policy, tmp_path, inputs)["next.recurrent_state"]
    np.testing.assert_allclose(state, example["next.recurrent_state"], rtol=0, atol=1e-5)


@runs_of_one_rank
def test_resume_goes_on_from_the_saved_frame(wick, folder):
    frames, updates = logged(folder, "frames"), logged(folder, "updates")
    saved = frames[-1]
    output = wick("resume", folder, f"total_frames={2 * saved}").stdout
    assert f"resumed at frame {saved}\n" in output
    assert re.search(r"inexact from here: it was saved on .*Wick 0\.1\.0, and is now on", output)
    now = logged(folder, "frames")
    assert now[: len(frames)] == frames
    assert now == sorted(set(now))
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["frames"] == now[-1] == 2 * saved
    assert summary["updates"] > updates[-1]


@runs_of_one_rank
def test_resume_without_a_change_gives_the_saved_policy(wick, folder, name):
    (folder / "policy.safetensors").unlink()  # So it can only come from the checkpoint.
    wick("resume", folder)
    np.testing.assert_equal(
        load_file(folder / "policy.safetensors"), load_file(FIXTURES / name / "policy.safetensors")
    )
    assert logged(folder, "frames") == logged(FIXTURES / name, "frames")
