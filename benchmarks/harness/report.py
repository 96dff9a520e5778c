"""Writes results to standard output as Markdown, and progress to standard error."""

import math
import platform
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.process import Measurement


def progress(message: str) -> None:
    sys.stderr.write(f"{message}\n")


def cpu_field(name: str) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith(name):
            return line.partition(":")[2].strip()
    return ""


def cpu_model() -> str:
    return cpu_field("model name") or platform.machine()


def conditions(repeats: int) -> str:
    return f"CPU: {cpu_model()}. Medians over interleaved runs, {repeats} of each."


def median(values: Sequence[float]) -> float:
    """NaN if any value is, since NaN has no place in an ordering."""
    return math.nan if any(map(math.isnan, values)) else statistics.median(values)


def median_rate(runs: Sequence[Measurement]) -> float:
    return median([run.steps_per_second for run in runs])


def rate_range(runs: Sequence[Measurement]) -> str:
    rates = [run.steps_per_second for run in runs]
    return f"{number(min(rates))} to {number(max(rates))}"


def number(value: float, decimals: int = 0) -> str:
    return "-" if math.isnan(value) else f"{value:,.{decimals}f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """The first `text_columns` columns are aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (w - 1) + ("-" if i < text_columns else ":") for i, w in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i])
            for i, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
