"""Compares a sweep of 200 trials with the same runs started directly, and kills and resumes it."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from harness import ROOT, report
from harness.process import BenchError

RECIPE = [str(ROOT / "examples/configs/ppo_cartpole.yaml"), "total_frames=30000", "eval.episodes=5"]
AXES = {
    "loss.entropy_coeff": ["0", "0.01"],
    "estimator.lambda": ["0.5", "0.8", "0.9", "0.95", "1"],
    "optimizer.lr": ["1e-3", "1e-6", "3e-3", "1e-5", "3e-4", "0.1", "1e-4", "1e-2", "3e-5", "1"],
}
SEEDS = ["1", "2"]
KILLS = 3


def add_arguments(_: argparse.ArgumentParser) -> None:
    """It has none."""


def call(command: list[str], seconds: float | None = None) -> None:
    """After `seconds`, the program gets SIGKILL."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    if result.returncode != 0:
        raise BenchError(f"{' '.join(command)} failed: {result.stderr}")


def directly(program: str, folder: Path) -> None:
    """On as many cores as a sweep takes."""
    commands = []
    for number, (seed, *values) in enumerate(product(SEEDS, *AXES.values())):
        changes = [f"{key}={value}" for key, value in zip(AXES, values, strict=True)]
        out = str(folder / str(number))
        commands.append([program, "train", *RECIPE, *changes, f"seed={seed}", "--out", out])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(call, commands))


def sweep_command(program: str, folder: Path) -> list[str]:
    axes = [f"{key}=[{','.join(values)}]" for key, values in AXES.items()]
    return [program, "sweep", *RECIPE, *axes, "--seeds", ",".join(SEEDS), "--out", str(folder)]


def killed_and_resumed(program: str, folder: Path, seconds: float) -> None:
    resume = [program, "resume", str(folder)]
    for command in [sweep_command(program, folder)] + [resume] * (KILLS - 1):
        try:
            call(command, seconds)
        except subprocess.TimeoutExpired:
            continue
        raise BenchError("the sweep ended before it could be killed")
    call(resume)


def run(build: Path, _: argparse.Namespace) -> int:
    program = str(build / "wick")
    seconds: dict[str, float] = {}
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
        folder = Path(scratch)
        ways: dict[str, Callable[[], None]] = {
            "The trials, started directly": lambda: directly(program, folder / "direct"),
            "Sweep, with --keep-all": lambda: call(
                [*sweep_command(program, folder / "all"), "--keep-all"]
            ),
            "Sweep": lambda: call(sweep_command(program, folder / "whole")),
            f"Sweep, killed {KILLS} times": lambda: killed_and_resumed(
                program, folder / "killed", seconds["Sweep"] / (KILLS + 2)
            ),
        }
        for title, work in ways.items():
            start = time.perf_counter()
            work()
            seconds[title] = time.perf_counter() - start
            report.progress(f"{title}: {seconds[title]:.1f} s")
        every, whole, killed = (
            (folder / name / "results.csv").read_text() for name in ("all", "whole", "killed")
        )

    direct, kept = list(seconds.values())[:2]
    rows = [[title, f"{taken:.1f}", f"{taken / direct:.2f}"] for title, taken in seconds.items()]
    print(report.table(("Way", "Seconds", "This / direct"), rows, text_columns=1))
    print(f"\nThe killed sweep's table is {'the same' if killed == whole else 'DIFFERENT'}.")
    stopped = {line.split(",")[1] for line in whole.splitlines() if ",stopped at " in line}
    ranking = [line.split(",")[1] for line in every.splitlines()[1:]]
    leaders = ranking[: len(ranking) // 5]
    print(
        f"{len(stopped)} of {len(ranking)} settings were stopped early. Of the {len(leaders)} that "
        f"do best when trained to the end, {len(stopped.intersection(leaders))} were among them."
    )
    return 0 if killed == whole and kept < 1.1 * direct else 1
