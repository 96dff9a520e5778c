"""Compares the peak memory of training with that of reading its replay buffer back."""

import argparse
import tempfile
from pathlib import Path

from harness import ROOT, options, report
from harness.process import run_child

TARGET = 1.15
HEADER = ("Buffer", "Steps", "Train, MB", "Resume, MB", "replay.from, MB", "Highest ratio")
# The recipe, its changes, and how many times fewer steps it stores than --steps.
BUFFERS = {
    "CartPole": ("dqn_cartpole", [], 1),
    "CartPole, priorities": ("dqn_cartpole", ["replay.prioritized=true"], 1),
    "Catch, frames": ("dqn_catch", [], 10),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--steps", type=options.positive, default=10_000_000, help="to store (default: 10000000)"
    )


def peak_megabytes(build: Path, *words: object) -> float:
    return run_child([str(build / "wick"), *map(str, words)], threads=1)[1] / 1e6


def measure(build: Path, recipe: str, changes: list[str], steps: int) -> list[float]:
    """Each run goes on for a few updates after its buffer is full."""
    train = ["train", ROOT / f"examples/configs/{recipe}.yaml", *changes, "env.num_envs=16"]
    train += ["trainer.steps=16", f"replay.capacity={steps + 512}", "eval.episodes=0"]
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
        first, second = Path(scratch) / "first", Path(scratch) / "second"
        fill = [f"total_frames={steps + 512}", f"trainer.warmup_frames={steps}"]
        reuse = [f"replay.from={first}", "total_frames=512", "trainer.warmup_frames=0"]
        return [
            peak_megabytes(build, *train, *fill, "--out", first),
            peak_megabytes(build, "resume", first, f"total_frames={steps + 1024}"),
            peak_megabytes(build, *train, *reuse, "--out", second),
        ]


def run(build: Path, arguments: argparse.Namespace) -> int:
    rows, met = [], True
    for name, (recipe, changes, fewer) in BUFFERS.items():
        report.progress(name)
        steps = max(arguments.steps // fewer // 16, 1) * 16
        peaks = measure(build, recipe, changes, steps)
        ratio = max(peaks[1:]) / peaks[0]
        met = met and ratio <= TARGET
        rows.append([name, *map(report.number, [steps, *peaks]), f"{ratio:.2f}"])
    print(report.table(HEADER, rows, text_columns=1))
    print(f"\nThe target ratio of {TARGET} is {'met' if met else 'missed'}.")
    return 0 if met else 1
