"""Each release's configs are still accepted, and its runs go on as they would have.

tools/freeze_release.py makes the folders of tests/released. Never edit or regenerate one.
"""

import hashlib
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors import safe_open
from safetensors.numpy import load_file

from sample_runs import CHECKPOINT, CONFIGS

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/released"


def each(name, paths):
    return pytest.mark.parametrize(name, sorted(paths), ids=lambda x: str(x.relative_to(RELEASED)))


def changed_configs():
    """One of each released config, less those that test_command_line and test_docs check."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    current = {
        b for page in pages for b in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    }
    current |= {recipe.read_text() for recipe in CONFIGS.glob("*.yaml")}
    paths = [*RELEASED.glob("*/examples/configs/*.yaml"), *RELEASED.glob("*/docs/*.yaml")]
    released = {path.read_text(): path for path in sorted(paths, reverse=True)}
    return [path for text, path in released.items() if text not in current]


@each("release", RELEASED.glob("[0-9]*"))
def test_files_are_as_released(release):
    """A replacement across the whole tree would otherwise mend what it breaks for users."""
    sums = release / "SHA256SUMS"
    found = {
        str(path.relative_to(release)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in release.rglob("*")
        if path.is_file() and path != sums
    }
    assert found == {path: digest for digest, path in map(str.split, sums.read_text().splitlines())}


@each("config", changed_configs())
def test_config_is_accepted(wick, config):
    steps = RELEASED / config.relative_to(RELEASED).parts[0] / "runs/sac"
    needs_steps = yaml.safe_load(config.read_text()).get("replay", {}).get("from")
    wick("check", config, *([f"replay.from={steps}"] if needs_steps else []))


@each("run", RELEASED.glob("*/runs/*"))
def test_run_resumes_to_the_weights_of_its_release(wick, tmp_path, run):
    """Moments are saved by position, so weights in another order would load, and then stray."""
    continued = run.parents[1] / f"continued/{run.name}.safetensors"
    with safe_open(continued, "numpy") as file:
        frames = yaml.safe_load(file.metadata()["wick.config"])["total_frames"]
    folder = shutil.copytree(run, tmp_path / run.name)
    wick("resume", folder, f"total_frames={frames}")

    saved, expected, found = map(load_file, (run / CHECKPOINT, continued, folder / CHECKPOINT))
    assert expected["learner.updates"] >= saved["learner.updates"] + 4
    assert set(expected) <= set(found)
    for name, values in expected.items():
        if not name.startswith(("learner.", "policy.")):
            continue
        if values.dtype.kind == "f":
            # An update moves a weight by about 0.01.
            np.testing.assert_allclose(found[name], values, rtol=1e-3, atol=1e-4, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, err_msg=name)
