"""Checks that awkward sizes never make the fast path the slower one, and shows memory growth."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from harness import CONFIGS, options, report, wick
from harness.process import Measurement

WORKLOADS = {"PPO": "w3", "SAC": "w2"}
MEMORY_WORKLOADS = ("w1", "w4")
NO_EVALUATION = "eval.episodes=0"


@dataclass(frozen=True)
class Case:
    algorithm: str
    title: str
    settings: tuple[str, ...]


def ppo(title: str, frames: int, *settings: str) -> Case:
    return Case("PPO", title, (f"total_frames={frames}", *settings))


def sac(title: str, frames: int, *settings: str) -> Case:
    return Case("SAC", title, (f"total_frames={frames}", *settings))


# Each takes about half a second on the slow path. With many environments the updates are few, so
# that stepping them is most of the work.
CASES = (
    *(ppo(f"width {w}", 8192, f"network.hidden=[{w},{w}]") for w in (63, 65, 100)),
    ppo("widths 400-300", 3072, "network.hidden=[400,300]"),
    ppo("batch 1", 128, "trainer.minibatch_size=1", "trainer.steps=16"),
    ppo("batch 7", 896, "trainer.minibatch_size=7", "trainer.steps=112"),
    ppo("batch 4096", 16_384, "trainer.minibatch_size=4096", "trainer.steps=1024"),
    ppo("1 environment", 4096, "env.num_envs=1"),
    ppo("7 environments", 8960, "env.num_envs=7"),
    ppo(
        "4096 environments",
        131_072,
        "env.num_envs=4096",
        "trainer.steps=16",
        "trainer.epochs=1",
        "trainer.minibatch_size=4096",
    ),
    *(sac(f"width {w}", 350, f"network.hidden=[{w},{w}]") for w in (63, 65, 100)),
    sac("widths 400-300", 180, "network.hidden=[400,300]"),
    sac("batch 1", 400, "trainer.batch_size=1"),
    sac("batch 7", 400, "trainer.batch_size=7"),
    sac("batch 4096", 130, "trainer.batch_size=4096"),
    sac("1 environment", 350, "env.num_envs=1"),
    sac("7 environments", 350, "env.num_envs=7"),
    sac("4096 environments", 409_600, "env.num_envs=4096", f"trainer.updates_per_frame={1 / 4096}"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_repeats(parser, default=3)


def rates(build: Path, case: Case, repeats: int) -> tuple[float, float]:
    """Median frames a second with the fast path, and without it."""
    config = CONFIGS / f"{WORKLOADS[case.algorithm]}.yaml"
    runs: dict[str, list[Measurement]] = {"true": [], "false": []}
    for seed in range(1, repeats + 1):
        for fast_path, results in runs.items():
            settings = (*case.settings, NO_EVALUATION, f"fast_path={fast_path}")
            results.append(wick.train(build, config, seed, settings=settings))
    return report.median_rate(runs["true"]), report.median_rate(runs["false"])


def memory_row(build: Path, workload: str) -> list[str]:
    config = CONFIGS / f"{workload}.yaml"
    short = wick.train(build, config, 1, settings=[NO_EVALUATION])
    long = wick.train(
        build, config, 1, settings=[NO_EVALUATION, f"total_frames={10 * short.steps}"]
    )
    return [
        workload.upper(),
        report.number(short.steps),
        report.number(short.peak_bytes / 2**20, 1),
        report.number(long.peak_bytes / 2**20, 1),
        f"{long.peak_bytes / short.peak_bytes:.3f}",
    ]


def run(build: Path, arguments: argparse.Namespace) -> int:
    rows, slower = [], []
    for case in CASES:
        fast, slow = rates(build, case, arguments.repeats)
        ratio = f"{fast / slow:.2f}"
        report.progress(f"{case.algorithm}, {case.title}: {ratio}")
        rows.append([case.algorithm, case.title, report.number(fast), report.number(slow), ratio])
        if fast < slow:
            slower.append(f"{case.algorithm} with {case.title}")
    memory = [memory_row(build, workload) for workload in MEMORY_WORKLOADS]

    header = ("Algorithm", "Case", "Frames/s", "Without fast path", "Ratio")
    print(report.table(header, rows, text_columns=2), end="\n\n")
    header = ("Workload", "Frames", "Peak MiB", "At 10x the frames", "Ratio")
    print(report.table(header, memory, text_columns=1))
    print(f"\n{report.conditions(arguments.repeats)}")
    if slower:
        print(f"Slower on the fast path: {', '.join(slower)}.")
    return 1 if slower else 0
