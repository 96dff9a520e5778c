"""Compares wick train on W1 with a hand-written loop over the public API."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from harness import CONFIGS, options, report, wick
from harness.process import Measurement, run_child

BASELINE = "wick train"
HEADER = ("Program", "Steps/s", "Range", f"Ratio to {BASELINE}", "Final return")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_repeats(parser, default=5)


def run_loop(build: Path) -> Measurement:
    output, peak_bytes = run_child([str(build / "benchmarks" / "wick_w1_loop")], threads=1)
    return wick.from_summary(json.loads(output.splitlines()[-1]), peak_bytes)


def run(build: Path, arguments: argparse.Namespace) -> int:
    runs: dict[str, list[Measurement]] = defaultdict(list)

    def record(program: str, result: Measurement) -> None:
        runs[program].append(result)
        report.progress(f"{program}: {result.steps_per_second:,.0f} steps/s")

    for _ in range(arguments.repeats):
        record(BASELINE, wick.train(build, CONFIGS / "w1.yaml", seed=1))  # The loop takes no seed.
        record("Own loop", run_loop(build))

    rows = [
        [
            program,
            report.number(report.median_rate(results)),
            report.rate_range(results),
            f"{report.median_rate(results) / report.median_rate(runs[BASELINE]):.2f}",
            report.number(report.median([r.final_return for r in results]), 1),
        ]
        for program, results in runs.items()
    ]
    print(report.table(HEADER, rows, text_columns=1))
    print(f"\n{report.conditions(arguments.repeats)}")
    return 0
