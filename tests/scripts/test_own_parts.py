"""examples/own_parts, built outside the checkout: a loss, a sampler, a layer, a hook and a loop."""

import csv
import json
import re
import signal
import subprocess

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file

from outside_projects import ROOT, build_project, run, unpack_archive
from sample_runs import SEED

SOURCE = ROOT / "examples/own_parts"


@pytest.fixture(scope="module")
def programs(build, tmp_path_factory):
    prefix = unpack_archive(build, tmp_path_factory)
    return build_project("own_parts", prefix, tmp_path_factory) / "build"


@pytest.fixture(scope="module")
def gated_run(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    run(programs / "own_parts", "train", SOURCE / "gated_ppo.yaml", SEED, "--out", folder)
    return folder


def final_return(folder):
    return json.loads((folder / "summary.json").read_text())["eval_return_mean"]


def log_of(folder):
    with (folder / "metrics.csv").open() as file:
        return [{**row, "seconds": ""} for row in csv.DictReader(file)]


def policy_bytes(folder):
    return (folder / "policy.safetensors").read_bytes()


def test_the_parts_are_short_and_public():
    assert len((SOURCE / "lcb_sac.h").read_text().splitlines()) < 60
    assert len((SOURCE / "recent_sampler.h").read_text().splitlines()) < 30
    for file in [*SOURCE.glob("*.h"), *SOURCE.glob("*.cc")]:
        assert "detail" not in file.read_text(), file


def test_the_loss_learns_with_the_sampler(programs, tmp_path):
    command = [programs / "own_parts", "train", SOURCE / "lcb_sac.yaml", SEED, "--out", tmp_path]
    assert "gear 3" in run(*command)
    assert final_return(tmp_path) > -500  # A random policy scores about -1200.


def test_the_layer_learns_with_the_hook(gated_run):
    assert final_return(gated_run) > 100  # A random policy scores about 22.
    assert len({row["lr"] for row in log_of(gated_run)}) > 3


def test_the_layer_loads_from_its_file_alone_and_exports(programs, gated_run, wick, tmp_path):
    policy, model = gated_run / "policy.safetensors", tmp_path / "gated.onnx"
    run(programs / "own_parts", "export", policy, "--out", model)
    weights = load_file(policy)
    x = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)

    def linear(name, inputs):
        return inputs @ weights[f"network.{name}.weight"].T + weights[f"network.{name}.bias"]

    logits = linear("output", np.tanh(linear("value", x)) / (1 + np.exp(-2 * linear("gate", x))))
    is_clear = np.abs(logits[:, 0] - logits[:, 1]) > 1e-3
    (actions,) = onnxruntime.InferenceSession(model).run(["action"], {"observation": x})
    assert np.array_equal(actions[is_clear], logits.argmax(1)[is_clear])
    assert "register_layer" in wick("export", policy, "--out", model, status=2).stderr


@pytest.mark.parametrize(("recipe", "frames"), [("gated_ppo", 8192), ("lcb_sac", 1100)])
def test_the_parts_resume_to_the_same_bytes(programs, tmp_path, recipe, frames):
    program, whole, broken = programs / "own_parts", tmp_path / "whole", tmp_path / "broken"
    train = [program, "train", SOURCE / f"{recipe}.yaml", "eval.episodes=0"]
    if recipe == "lcb_sac":
        train.append("loss.pessimism.frames=2000")
    run(*train, f"total_frames={2 * frames}", "--out", whole)
    run(*train, f"total_frames={frames}", "--out", broken)
    run(program, "resume", broken, f"total_frames={2 * frames}")
    assert policy_bytes(broken) == policy_bytes(whole)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("lcb_sac", "loss.num_qvalue_nets = 2"),
        ("recent", "replay.sampler.window = 1000"),
        ("gated", "network.sharpness = 1"),
        ("adaptive_lr", "hooks.adaptive_lr.factor = 1.2"),
    ],
)
def test_list_describes_each_part(programs, name, key):
    assert key in run(programs / "own_parts", "list", name)


def test_the_loop_learns(programs, tmp_path):
    output = run(programs / "dyna", tmp_path / "run", SEED)
    assert float(re.search(r"final return (\S+)", output)[1]) > -500


def test_the_loop_logs_and_resumes_exactly_after_a_signal(programs, tmp_path):
    options = ["total_frames=2500", "eval.episodes=0"]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    run(programs / "dyna", whole, *options)
    with subprocess.Popen([programs / "dyna", broken, *options], stdout=subprocess.PIPE) as process:
        assert b"gear" in process.stdout.readline()  # It has made its first update.
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert not (broken / "summary.json").exists()
    assert "resumed at frame" in run(programs / "dyna", broken, *options)

    assert policy_bytes(broken) == policy_bytes(whole)
    last = log_of(broken)[-1]
    assert last == log_of(whole)[-1]
    assert all(float(last[name]) > 0 for name in ("model/loss_reward", "imagined_steps"))
