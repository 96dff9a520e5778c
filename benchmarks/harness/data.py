"""Compares the peak memory of loading a data set with that of a run whose buffer is as full."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, options, report
from harness.memory import peak_megabytes
from harness.process import run_child

TARGET = 1.3
RECIPE = ROOT / "examples/configs/dqn_cartpole.yaml"
HEADER = ("Source", "File, MB", "Seconds", "Peak, MB", "This / collected")
# In a process of its own, which keeps this one small. The steps are as CartPole's, in float64.
WRITE = """
import sys, numpy as np
from safetensors.numpy import save_file
folder, steps = sys.argv[1], int(sys.argv[2])
rng = np.random.default_rng(0)
arrays = {
    "observation": rng.normal(size=(steps, 4)).round(4),
    "action": rng.integers(2, size=steps),
    "reward": np.ones(steps),
    "terminated": rng.random(steps) < 0.01,
}
np.savez(f"{folder}/steps.npz", **arrays)
save_file(arrays, f"{folder}/steps.safetensors")
header = "observation_0,observation_1,observation_2,observation_3,action,reward,terminated"
np.savetxt(f"{folder}/steps.csv", np.column_stack([*arrays.values()]), "%g", ",", header=header)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--steps", type=options.positive, default=10_000_000, help="to load (default: 10000000)"
    )


def run(build: Path, arguments: argparse.Namespace) -> int:
    steps = arguments.steps
    train = ["train", RECIPE, f"replay.capacity={steps + 512}", "eval.episodes=0"]
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
        folder = Path(scratch)
        run_child([sys.executable, "-c", WRITE, scratch, str(steps)], threads=1)
        fill = [f"total_frames={steps + 512}", f"trainer.warmup_frames={steps}", "env.num_envs=16"]
        collected = peak_megabytes(build, *train, *fill, "--out", folder / "collected")
        rows = [["Collected", "", "", report.number(collected), "1.00"]]
        met = True
        for ending in ("npz", "safetensors", "csv"):
            file = folder / f"steps.{ending}"
            load = [f"replay.from={file}", "total_frames=512", "trainer.offline=true"]
            start = time.perf_counter()
            peak = peak_megabytes(build, *train, *load, "--out", folder / ending)
            numbers = [file.stat().st_size / 1e6, time.perf_counter() - start, peak]
            rows.append([f".{ending}", *map(report.number, numbers), f"{peak / collected:.2f}"])
            met = met and peak <= TARGET * collected
    print(report.table(HEADER, rows, text_columns=1))
    print(f"\nThe target ratio of {TARGET} is {'met' if met else 'missed'}.")
    return 0 if met else 1
