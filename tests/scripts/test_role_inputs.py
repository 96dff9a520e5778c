"""network.<role>.inputs, and the project in examples/swing_up that uses it."""

import json
import re
import subprocess

import onnxruntime
import pytest
from safetensors.numpy import load_file

from outside_projects import ROOT
from sample_runs import CHECKPOINT, POLICY, SWING_UP, policy_bytes, seed
from task_runs import task

BOTH = "Dict(sensors=Box(-1, 1, (2,)), truth=Box(-1, 1, (5,)))"


def two_inputs(loss, action="Box(-1, 1, (1,))"):
    return [*task(loss=loss, observation=BOTH, action=action), "network.actor.inputs=[sensors]"]


def input_widths(file):
    """Of the first layers, which have 16 outputs."""
    weights = load_file(file).items()
    return {w.shape[1] for name, w in weights if name.endswith(".0.weight") and len(w) == 16}


@pytest.mark.parametrize(
    ("loss", "action", "critic_width"),
    [
        ("clip_ppo", "Box(-1, 1, (1,))", 7),
        ("sac", "Box(-1, 1, (1,))", 8),
        ("td3", "Box(-1, 1, (1,))", 8),
        ("discrete_sac", "Discrete(2)", 7),
    ],
)
def test_the_critic_reads_what_the_export_does_not_need(
    wick, train, tmp_path, loss, action, critic_width
):
    folder = train(*two_inputs(loss, action), "env.normalize_observations=true")
    assert input_widths(folder / CHECKPOINT) == {2, critic_width}
    assert not [name for name in load_file(folder / POLICY) if "truth" in name]
    wick("export", folder, "--out", tmp_path / "policy.onnx")
    inputs = onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_inputs()
    assert [each.name for each in inputs] == ["observation.sensors"]


def test_networks_with_other_inputs_do_not_share_a_memory(train):
    folder = train(*two_inputs("clip_ppo"), "network.recurrent.size=8")
    widths = {
        w.shape[1]
        for name, w in load_file(folder / CHECKPOINT).items()
        if name.endswith("weight_ih")
    }
    assert widths == {2, 7}
    assert load_file(folder / POLICY)["network.recurrent.weight_ih"].shape[1] == 2


def test_each_spelling_of_an_input_gives_the_same_run(train):
    spellings = ["sensors", "observation.sensors", "observation/sensors"]
    runs = [train(*two_inputs("clip_ppo"), f"network.actor.inputs=[{name}]") for name in spellings]
    assert len(set(map(policy_bytes, runs))) == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("network.actor.inputs=[sensor]", 'Did you mean "sensors"'),
        ("network.actor.inputs=[]", "at least one"),
        ("network.actor.inputs=sensors", "expected a list"),
        ("network.actor={input: [sensors]}", "inputs"),
        ("network.shared_trunk=true", "cannot apply to a shared trunk"),
    ],
)
def test_mistakes_are_named(swing_up, change, words):
    assert words in swing_up("check", SWING_UP, change, status=2).stderr


def test_the_swing_up_learns_and_runs_from_c(swing_up, tmp_path):
    swing_up("train", SWING_UP, "--seeds", f"{seed(1)}-{seed(3)}", "--out", tmp_path / "set")
    seeds = json.loads((tmp_path / "set/summary.json").read_text())["seeds"]
    best = max(seeds, key=lambda entry: entry["eval_return_mean"])
    assert best["eval_return_mean"] > 60  # Random pushes score 5.
    swing_up("export", tmp_path / f"set/seed_{best['seed']}", "--out", tmp_path / "policy.h")
    source, robot = ROOT / "examples/swing_up/robot.c", tmp_path / "robot"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{tmp_path}"]
    subprocess.run(["clang", *flags, source, "-o", robot, "-lm"], check=True)
    upright = re.fullmatch(r"upright (\S+)\n", subprocess.check_output([robot], text=True))
    assert float(upright[1]) > 0.3
