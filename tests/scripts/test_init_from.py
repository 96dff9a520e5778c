"""Starting a run from saved weights, with init.from."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from sample_runs import CONFIGS, POLICY, short_run, summary


@pytest.mark.parametrize("name", ["", POLICY], ids=["folder", "file"])
def test_init_from_starts_with_the_saved_weights(wick, trained, tmp_path, name):
    source = trained(*short_run("sac"))
    overrides = ["seed=2", "total_frames=300", "optimizer={lr: 0}", f"init.from={source / name}"]
    wick("train", *short_run("sac"), *overrides, "--out", tmp_path)
    assert summary(tmp_path)["updates"] > 0
    np.testing.assert_equal(load_file(tmp_path / POLICY), load_file(source / POLICY))


def test_init_from_another_shape_or_no_file_is_refused(wick, trained, tmp_path):
    folder = tmp_path / "run"
    for source in (trained(*short_run("ppo")), tmp_path / "absent"):
        arguments = [*short_run("ppo"), "network.hidden=[32, 32]", f"init.from={source}"]
        message = wick("train", *arguments, "--out", folder, status=2).stderr
        assert "init.from" in message
        assert str(source) in message
        assert not folder.exists()


def test_init_from_another_padding_is_refused(wick, trained):
    key = "network.encoders.observation"
    run = [CONFIGS / "dqn_catch.yaml", f"{key}.strides=[4]", "total_frames=64"]
    padded = [f"{key}.padding=[1]", f"init.from={trained(*run)}"]
    assert "padding" in wick("check", *run, *padded, status=2).stderr
