"""Short runs on the tasks of task_envs.py, and readers of what they leave."""

import json
import re
import sys
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file

from sample_runs import POLICY, REPLAY, only

HERE = Path(__file__).resolve().parent
DATA = HERE.parent / "data"
ON_POLICY = ["clip_ppo", "ppo", "klpen_ppo", "a2c", "reinforce"]


def built_in(env, loss="clip_ppo"):
    """The config and the overrides for 64 frames."""
    pace = ["trainer.steps=32"]
    if loss not in ON_POLICY:
        pace = ["trainer={warmup_frames: 48, batch_size: 16}", "replay.capacity=4096"]
    return [HERE / "task.yaml", f"env.name={env}", f"loss.name={loss}", *pace]


def task(name="Task", loss="clip_ppo", **kwargs):
    return [
        *built_in(f"gym:{name}-v0", loss),
        f"env.import={HERE / 'task_envs.py'}",
        f"env.python={sys.executable}",
        "env.processes=1",
        f"env.kwargs={json.dumps(kwargs, default=str)}",
    ]


def dial(*overrides):
    """PPO for 200 frames of practice_envs.Dial, with a row of the log for each batch of 20."""
    return [
        *built_in("gym:Dial-v0"),
        f"env.import={HERE / 'practice_envs.py'}",
        f"env.python={sys.executable}",
        "env.processes=1",
        "total_frames=200",
        "trainer.steps=20",
        "log.every_frames=20",
        "eval.episodes=2",
        *overrides,
    ]


def logged_steps(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def replay_column(folder, key):
    return load_file(only(folder, REPLAY))[f"steps.{key}"]


def policy_metadata(folder):
    with safe_open(folder / POLICY, "numpy") as file:
        return file.metadata()


def notes(output):
    return re.findall(r"^note: (.*)", output, re.MULTILINE)


def printed_return(output):
    return float(re.search(r"return (\S+) ±", output.replace(",", ""))[1])
