"""Small runs that tests share, and readers of the folders that they write."""

import csv
import json
import os
from pathlib import Path

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
SWING_UP = CONFIGS.parent / "swing_up/swing_up.yaml"
CHECKPOINT, POLICY = "checkpoint.safetensors", "policy.safetensors"
REPLAY = "checkpoint.replay.*.safetensors"

AGENTS = {  # Every recipe here has a schedule for its learning rate.
    "ppo": [
        CONFIGS / "ppo_cartpole.yaml",
        "env.normalize_observations=true",
        "env.normalize_rewards=true",
        "loss.entropy_coeff={start: 0.01, end: 0}",
    ],
    "dqn": [
        CONFIGS / "dqn_cartpole.yaml",
        "trainer.warmup_frames=256",
        "replay={capacity: 3000, n_step: 3, prioritized: true, beta: {start: 0.4, end: 1}}",
    ],
    "sac": [CONFIGS / "sac_pendulum.yaml", "trainer.warmup_frames=256", "replay.capacity=1500"],
}
# Runs of about a second, which is long enough to interrupt. Both replay buffers wrap around.
LONG_FRAMES = {"ppo": 65_536, "dqn": 16_384, "sac": 3_072}


def seed(n=1):
    """n + WICK_TEST_SEED. A test that trains to a threshold takes its seed from here, and has
    "learns" in its name so that `./run test-seeds` finds it."""
    return n + int(os.environ.get("WICK_TEST_SEED") or 0)


SEED = f"seed={seed()}"


def long_run(agent):
    frames = LONG_FRAMES[agent]
    return [
        *AGENTS[agent],
        f"total_frames={frames}",
        f"checkpoint.every_frames={frames // 64}",
        f"log.every_frames={frames // 256}",
        "eval.episodes=2",
    ]


def short_run(agent):
    return [*AGENTS[agent], "total_frames=1024", "log.every_frames=256", "eval.episodes=5"]


def logged_frames(folder):
    """How far the log of a run has got, even while it is being written."""
    try:
        lines = (folder / "metrics.csv").read_text().split("\n")[1:-1]
    except FileNotFoundError:
        return 0
    return int(lines[-1].partition(",")[0]) if lines else 0


def rows(folder):
    """The log, without the one column that depends on the clock."""
    with (folder / "metrics.csv").open() as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


def column(folder, name):
    return [float(row[name]) for row in rows(folder) if row[name]]


def files(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def policy_bytes(folder):
    return (folder / POLICY).read_bytes()


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def sources_for(recipe, trained):
    """Overrides that give a recipe short runs in place of the files that it names."""
    text = recipe.read_text()
    steps = "dqn" if "CartPole" in text else "sac"
    needs = {"replay: {from:": "replay.from", "teacher:": "loss.teacher", "init:": "init.from"}
    return [
        "init.from=null" if key == "init.from" else f"{key}={trained(*short_run(steps))}"
        for sign, key in needs.items()
        if f" {sign}" in text or f"\n{sign}" in text
    ]
