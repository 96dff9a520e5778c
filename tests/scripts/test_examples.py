"""Each example program trains an agent that does its task."""

import csv
import json
import re
import subprocess
from pathlib import Path

import pytest

from sample_runs import SEED, seed

LEAST_FINAL_RETURN = {
    "ppo_cartpole": 400,  # A random policy scores about 22, and the most is 500.
    "dqn_cartpole": 200,
    "c51_cartpole": 200,
    "sac_pendulum": -400,  # A random policy scores about -1200.
    "simulator_loop": 1.3,  # Random drones score about -0.2, and ones that head for the pad 1.65.
}


@pytest.mark.parametrize(("name", "least"), LEAST_FINAL_RETURN.items())
def test_example_learns(build, tmp_path, name, least):
    command = [build / f"tests/example_{name}", str(seed())]
    output = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8", timeout=600)
    score = re.search(r"^final return (\S+)", output, re.MULTILINE)
    assert score, output
    assert float(score[1]) >= least, output


def run_rnd_ppo(build, *arguments):
    subprocess.run([build / "examples/rnd_ppo", *arguments], check=True, timeout=600)


RND_RECIPE = Path(__file__).resolve().parents[2] / "examples/rnd_ppo.yaml"


def test_rnd_ppo_learns_to_reach_the_goal(build, tmp_path):
    run_rnd_ppo(build, "train", RND_RECIPE, SEED, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["eval_return_mean"] > -160  # Never reaching it scores -200.
    with (tmp_path / "metrics.csv").open() as file:
        *_, last = csv.DictReader(file)
    assert float(last["lr/ppo"]) < float(last["lr/predictor"]) == 3e-4
    assert all(float(last[name]) > 0 for name in ("bonus", "error_scale", "loss_predictor"))


def test_rnd_ppo_resumes_to_the_same_bytes(build, tmp_path):
    train = ["train", RND_RECIPE, "optimizer.lr=1e-3", "eval.episodes=0"]
    run_rnd_ppo(build, *train, "total_frames=8192", "--out", tmp_path / "unbroken")
    run_rnd_ppo(build, *train, "total_frames=4096", "--out", tmp_path / "resumed")
    run_rnd_ppo(build, "resume", tmp_path / "resumed", "total_frames=8192")
    unbroken, resumed = (tmp_path / run / "policy.safetensors" for run in ("unbroken", "resumed"))
    assert resumed.read_bytes() == unbroken.read_bytes()
