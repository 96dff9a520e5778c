"""Compares TQC, CrossQ and DroQ with SBX (JAX), at the sizes of W2 and W5."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from harness import CONFIGS, options, report, wick
from harness.peers import jax_python, run_peer, script_command
from harness.process import Measurement, run_child

WARM_UP = 100  # The random steps of both workloads.
# What each method changes in the workload's config.
SETTINGS = {
    "tqc": ["loss.name=tqc"],
    "crossq": ["loss={name: crossq, alpha_init: 0.5}", "optimizer.beta1=0.5"],
    "droq": [
        "network.qvalue={dropout: 0.01, norm: layer}",
        "loss.policy_delay=20",
        "loss.target_dropout=true",
        "trainer.updates_per_frame=20",
    ],
}
HEADER = ("Method", "Sizes", "Wick, steps/s", "SBX, steps/s", "Wick / SBX", "Target")


@dataclass(frozen=True)
class Case:
    method: str
    workload: str
    width: int
    batch_size: int
    steps: int  # After the warm-up.
    target: float


CASES = {
    f"{method}-{workload}": Case(
        method, workload, width, batch_size, steps // (12 if method == "droq" else 1), target
    )
    for method in SETTINGS
    for workload, width, batch_size, steps, target in (
        ("w2", 64, 100, 3000, 1.5),
        ("w5", 256, 256, 480, 1.0),
    )
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="default: all")
    options.add_repeats(parser, default=3)


def train_wick(build: Path, case: Case, seed: int) -> Measurement:
    settings = [*SETTINGS[case.method], f"total_frames={WARM_UP + case.steps}", "eval.episodes=0"]
    result = wick.train(build, CONFIGS / f"{case.workload}.yaml", seed, settings=settings)
    return replace(result, steps=case.steps)


def run(build: Path, arguments: argparse.Namespace) -> int:
    python = jax_python("sbx")
    report.progress("SBX: preparing its environment")
    run_child([*python, "-c", "import sbx"], threads=1)
    rows, met = [], True
    for name in arguments.cases:
        case, own, theirs = CASES[name], [], []
        for seed in range(1, arguments.repeats + 1):
            own.append(train_wick(build, case, seed))
            theirs.append(run_peer(script_command(python, "sbx_peer", name, seed)))
        rates = [report.median_rate(own), report.median_rate(theirs)]
        ratio = rates[0] / rates[1]
        met = met and ratio >= case.target
        report.progress(f"{name}: {ratio:.2f}")
        numbers = [report.number(rate, 1) for rate in rates]
        rows.append(
            [case.method, case.workload.upper(), *numbers, f"{ratio:.2f}", str(case.target)]
        )
    print(report.table(HEADER, rows, text_columns=2))
    print(f"\n{report.conditions(arguments.repeats)}")
    print("Both are on one core. SBX's time leaves out compiling, and Wick's has its recording.")
    return 0 if met else 1
