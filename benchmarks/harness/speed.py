"""Compares training speed with other libraries on fixed workloads."""

import argparse
from collections import defaultdict
from pathlib import Path

from harness import CONFIGS, options, report, wick
from harness.peers import PEERS, Peer
from harness.process import BenchError, Measurement, run_child

WICK = "Wick"
# The matrix products that each workload needs for one step, at two operations a multiply-add.
MFLOP_PER_STEP = {
    "w1": 0.1203,
    "w2": 13.92,
    "w3": 0.2273,
    "w4": 1.108,
    "w5": 545.3,
    "w6": 4.095,
    "w7": 216.8,
    "w8": 2.172,
    "w9": 3.100,
}
PIXEL_WORKLOADS = ("w6", "w7")  # Their tasks are in a program of their own.
HEADER = (
    "Workload",
    "Library",
    "Threads",
    "Steps timed",
    "Steps/s",
    "Range",
    "Share of peak",
    "Wick / peer",
    "Speed-up",
    "Peak MiB",
    "Final return",
)

Runs = dict[tuple[str, int], list[Measurement]]  # By library and number of threads.
Peaks = dict[int, list[float]]  # GFLOP/s, by number of threads.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    workloads = list(MFLOP_PER_STEP)
    parser.add_argument(
        "--workloads", nargs="+", choices=workloads, default=workloads, help="default: all"
    )
    options.add_repeats(parser, default=5)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=list(PEERS),
        default=list(PEERS),
        help="default: all; name none to run only Wick",
    )
    parser.add_argument(
        "--threads",
        type=options.positive,
        nargs="+",
        default=[1],
        help="Wick runs with each count, and always with 1; peers only with 1 (default: 1)",
    )
    parser.add_argument(
        "--full", action="store_true", help="run slow peers to the end, and show their returns"
    )


def ready_peers(workload: str, names: list[str], notes: list[str]) -> list[Peer]:
    """The peers that can run the workload. Adds a note for each that should but cannot."""
    ready = []
    for peer in (PEERS[name] for name in dict.fromkeys(names) if PEERS[name].supports(workload)):
        try:
            peer.prepare(workload)
            ready.append(peer)
        except (BenchError, OSError) as error:
            notes.append(f"{peer.title} is left out of {workload.upper()}: it could not be built.")
            report.progress(f"{error}\n{notes[-1]}")
    return ready


def measure_peak(build: Path, threads: int) -> float:
    output, _ = run_child([str(build / "benchmarks" / "wick_peak"), str(threads)], threads)
    return float(output)


def measure(
    build: Path, workload: str, peers: list[Peer], arguments: argparse.Namespace
) -> tuple[Runs, Peaks]:
    """The peak and the libraries take turns, so that drift affects all alike."""
    runs: Runs = defaultdict(list)
    peaks: Peaks = defaultdict(list)
    program = build / ("benchmarks/wick_pixel_tasks" if workload in PIXEL_WORKLOADS else "wick")
    config = CONFIGS / f"{workload}.yaml"

    def record(library: str, threads: int, result: Measurement) -> None:
        runs[library, threads].append(result)
        name = library if threads == 1 else f"{library} on {threads} threads"
        report.progress(f"{workload} {name}: {result.steps_per_second:,.0f} steps/s")

    for seed in range(1, arguments.repeats + 1):
        for threads in sorted({1, *arguments.threads}):
            peaks[threads].append(measure_peak(build, threads))
            record(WICK, threads, wick.train_with(program, config, seed, threads, ()))
        for peer in peers:
            shortened = peer.shortens(workload) and not arguments.full
            title = f"{peer.title} (shortened)" if shortened else peer.title
            record(title, 1, peer.train(workload, seed, arguments.full))
    return runs, peaks


def library_rows(workload: str, runs: Runs, peaks: Peaks) -> list[list[str]]:
    wick_rate = report.median_rate(runs[WICK, 1])
    rows = []
    for (library, threads), results in runs.items():
        rate = report.median_rate(results)
        gflops = rate * MFLOP_PER_STEP[workload] / 1000
        rows.append(
            [
                workload.upper(),
                library,
                str(threads),
                report.number(results[0].steps),
                report.number(rate),
                report.rate_range(results),
                f"{gflops / report.median(peaks[threads]):.1%}",
                "" if library == WICK else f"{wick_rate / rate:,.2f}",
                "" if threads == 1 else f"{rate / wick_rate:.2f}",
                report.number(report.median([r.peak_bytes / 2**20 for r in results])),
                report.number(report.median([r.final_return for r in results]), 1),
            ]
        )
    return rows


def peak_rows(workload: str, peaks: Peaks) -> list[list[str]]:
    return [
        [
            workload.upper(),
            str(threads),
            report.number(report.median(values), 1),
            "" if threads == 1 else f"{report.median(values) / report.median(peaks[1]):.2f}",
        ]
        for threads, values in peaks.items()
    ]


def run(build: Path, arguments: argparse.Namespace) -> int:
    notes: list[str] = []
    peers = {name: ready_peers(name, arguments.peers, notes) for name in arguments.workloads}
    results = {name: measure(build, name, ready, arguments) for name, ready in peers.items()}

    rows = [row for name, result in results.items() for row in library_rows(name, *result)]
    print(report.table(HEADER, rows, text_columns=2), end="\n\n")
    peaks = [row for name, (_, values) in results.items() for row in peak_rows(name, values)]
    print(report.table(("During", "Threads", "Peak GFLOP/s", "Speed-up"), peaks, text_columns=1))
    print(f"\n{report.conditions(arguments.repeats)}")
    print("A share is of the peak on as many threads. Wick / peer is on one thread.")
    if any(row[1].endswith("(shortened)") for row in rows):
        print("A shortened run times the first steps after any random warm-up; --full runs all.")
    for note in notes:
        print(note)
    return 0
