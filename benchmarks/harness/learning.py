"""Checks that each recipe reaches its target return, as a median over seeds."""

import argparse
import math
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, options, report, wick
from harness.process import BenchError, Measurement

CONFIGS = ROOT / "examples" / "configs"
TARGETS = ROOT / "benchmarks" / "targets.toml"
HEADER = ("Recipe", "Frames", "Target", "Median return", "Worst seed", "Median seconds")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipes",
        nargs="*",
        metavar="RECIPE",
        help="a name in examples/configs (default: all in benchmarks/targets.toml)",
    )
    parser.add_argument("--seeds", type=options.seeds, default="1-5", help="default: 1-5")
    parser.add_argument(
        "--jobs", type=options.positive, default=2, help="runs at once (default: 2)"
    )
    parser.add_argument(
        "--set",
        type=options.setting,
        nargs="+",
        action="extend",
        default=[],
        dest="settings",
        metavar="KEY=VALUE",
        help="passed on to wick train",
    )


def train_seeds(build: Path, recipe: str, arguments: argparse.Namespace) -> list[Measurement]:
    def train(seed: int) -> Measurement:
        result = wick.train(build, CONFIGS / f"{recipe}.yaml", seed, settings=arguments.settings)
        report.progress(f"{recipe} seed {seed}: return {result.final_return:.1f}")
        return result

    with ThreadPoolExecutor(arguments.jobs) as pool:
        return list(pool.map(train, arguments.seeds))


def run(build: Path, arguments: argparse.Namespace) -> int:
    targets: dict[str, float] = tomllib.loads(TARGETS.read_text())
    recipes = arguments.recipes or list(targets)
    for recipe in recipes:
        if not (CONFIGS / f"{recipe}.yaml").is_file():
            raise BenchError(f"there is no {recipe}.yaml in {CONFIGS}")

    rows, missed = [], []
    for recipe in recipes:
        results = train_seeds(build, recipe, arguments)
        returns = [result.final_return for result in results]
        median = report.median(returns)
        worst, worst_seed = min(
            zip(returns, arguments.seeds, strict=True),
            key=lambda pair: -math.inf if math.isnan(pair[0]) else pair[0],
        )
        if recipe in targets and (math.isnan(median) or median < targets[recipe]):
            missed.append(recipe)
        rows.append(
            [
                recipe,
                report.number(report.median([result.steps for result in results])),
                f"{targets[recipe]:g}" if recipe in targets else "-",
                report.number(median, 1),
                f"{report.number(worst, 1)} (seed {worst_seed})",
                report.number(report.median([result.seconds for result in results]), 2),
            ]
        )

    print(report.table(HEADER, rows, text_columns=1))
    seeds = ", ".join(map(str, arguments.seeds))
    print(f"\nCPU: {report.cpu_model()}. Seeds: {seeds}. Runs at once: {arguments.jobs}.")
    if missed:
        print(f"Below target: {', '.join(missed)}.")
    return 1 if missed else 0
