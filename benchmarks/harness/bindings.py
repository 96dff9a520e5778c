"""Compares wick.train on Gymnasium's tasks with Stable-Baselines3, and C with C++."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import CONFIGS, ROOT, options, report, wick
from harness.peers import PEERS, run_peer
from harness.process import Measurement, run_child

CASES = ("w3", "w2", "c")
HEADER = ("Run", "Against", "Steps/s", "Range", "Theirs", "Range", "Ratio", "Target")


@dataclass(frozen=True)
class Case:
    title: str
    against: str
    own: Callable[[int], Measurement]  # By seed.
    theirs: Callable[[int], Measurement]
    target: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="default: all")
    options.add_repeats(parser, default=5)


def from_python(build: Path, workload: str, seed: int) -> Measurement:
    path = f"PYTHONPATH={ROOT / 'benchmarks'}:{build / 'python'}"
    module = [sys.executable, "-P", "-m", "harness.python_wick"]
    return run_peer(["env", path, *module, workload, "--seed", str(seed)])


def embedded(program: Path, _seed: int) -> Measurement:
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as folder:
        _, peak_bytes = run_child([str(program), str(CONFIGS / "w3.yaml"), folder], threads=1)
        return wick.from_summary(json.loads(Path(folder, "summary.json").read_text()), peak_bytes)


def case_of(build: Path, name: str) -> Case:
    if name == "c":
        in_c = partial(embedded, build / "benchmarks" / "wick_embedded_loop_c")
        in_cpp = partial(embedded, build / "benchmarks" / "wick_embedded_loop")
        return Case("W3 embedded, from C", "C++", in_c, in_cpp, 0.9)
    peer = PEERS["sb3"]
    own, theirs = partial(from_python, build, name), partial(peer.train, name, full=False)
    return Case(f"{name.upper()} from Python", peer.title, own, theirs, 8)


def run(build: Path, arguments: argparse.Namespace) -> int:
    rows, met = [], True
    for case in (case_of(build, name) for name in arguments.cases):
        own, theirs = [], []
        for seed in range(1, arguments.repeats + 1):
            own.append(case.own(seed))
            theirs.append(case.theirs(seed))
        ratio = report.median_rate(own) / report.median_rate(theirs)
        met = met and ratio >= case.target
        report.progress(f"{case.title}: {ratio:.2f}")
        rates = [
            text
            for results in (own, theirs)
            for text in (report.number(report.median_rate(results)), report.rate_range(results))
        ]
        rows.append([case.title, case.against, *rates, f"{ratio:.2f}", str(case.target)])
    print(report.table(HEADER, rows, text_columns=2))
    print(f"\n{report.conditions(arguments.repeats)} Each has one process and one thread.")
    return 0 if met else 1
