"""Compares training speed with other libraries on fixed workloads."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, options, report, wick
from harness.peers import PEERS
from harness.process import BenchError, Measurement

CONFIGS = ROOT / "benchmarks" / "configs"
WICK = "Wick"
HEADER = (
    "Workload",
    "Library",
    "Steps timed",
    "Steps/s",
    "Range",
    "Wick / peer",
    "Peak MiB",
    "Final return",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    workloads = sorted(config.stem for config in CONFIGS.glob("*.yaml"))
    parser.add_argument(
        "--workloads", nargs="+", choices=workloads, default=workloads, help="default: all"
    )
    parser.add_argument(
        "--repeats", type=options.positive, default=5, help="runs of each (default: 5)"
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=list(PEERS),
        default=list(PEERS),
        help="default: all; name none to run only Wick",
    )
    parser.add_argument(
        "--threads", type=options.positive, default=1, help="for each run (default: 1)"
    )
    parser.add_argument(
        "--full", action="store_true", help="run slow peers to the end, and show their returns"
    )


def median_rate(runs: Sequence[Measurement]) -> float:
    return report.median([run.steps_per_second for run in runs])


def measure(build: Path, workload: str, arguments: argparse.Namespace) -> list[list[str]]:
    """Returns the workload's rows. Libraries take turns, so that drift affects all alike."""
    peers = [PEERS[name] for name in arguments.peers if PEERS[name].supports(workload)]
    runs: dict[str, list[Measurement]] = defaultdict(list)

    def record(library: str, result: Measurement) -> None:
        runs[library].append(result)
        report.progress(f"{workload} {library}: {result.steps_per_second:,.0f} steps/s")

    for seed in range(1, arguments.repeats + 1):
        record(WICK, wick.train(build, CONFIGS / f"{workload}.yaml", seed, arguments.threads))
        for peer in peers:
            shortened = peer.shortens(workload) and not arguments.full
            record(
                f"{peer.title} (shortened)" if shortened else peer.title,
                peer.train(workload, seed, arguments.threads, arguments.full),
            )

    return [
        [
            workload.upper(),
            library,
            report.number(results[0].steps),
            report.number(median_rate(results)),
            f"{min(r.steps_per_second for r in results):,.0f}"
            f" to {max(r.steps_per_second for r in results):,.0f}",
            "" if library == WICK else f"{median_rate(runs[WICK]) / median_rate(results):,.2f}",
            report.number(report.median([r.peak_bytes / 2**20 for r in results])),
            report.number(report.median([r.final_return for r in results]), 1),
        ]
        for library, results in runs.items()
    ]


def run(build: Path, arguments: argparse.Namespace) -> int:
    if not arguments.workloads:
        raise BenchError(f"there are no workloads in {CONFIGS}")
    rows = [row for workload in arguments.workloads for row in measure(build, workload, arguments)]
    print(report.table(HEADER, rows, text_columns=2))
    print(f"\nCPU: {report.cpu_model()}. Threads: {arguments.threads}.")
    print(f"Medians over interleaved runs, {arguments.repeats} of each.")
    if any(row[1].endswith("(shortened)") for row in rows):
        print("A shortened run times the first steps after any random warm-up; --full runs all.")
    return 0
