"""Trains with the wick program."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.process import Measurement, run_child


def train(
    build: Path, config: Path, seed: int, threads: int = 1, settings: Sequence[str] = ()
) -> Measurement:
    return train_with(build / "wick", config, seed, threads, settings)


def train_with(
    program: Path, config: Path, seed: int, threads: int, settings: Sequence[str]
) -> Measurement:
    """`program` is any that has Wick's command line."""
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
        out = Path(scratch) / "run"
        command = [str(program), "train", str(config), *settings, f"seed={seed}"]
        if threads != 1:  # Wick has a pool of its own, which the thread variables do not size.
            command.append(f"threads={threads}")
        output, peak_bytes = run_child([*command, "--out", str(out)], threads)
        summary = json.loads((out / "summary.json").read_text())
    gear = next((line for line in output.splitlines() if line.startswith("gear ")), "")
    return replace(from_summary(summary, peak_bytes), gear=gear)


def from_summary(summary: dict[str, Any], peak_bytes: int) -> Measurement:
    final_return = summary.get("eval_return_mean")
    return Measurement(
        steps=summary["frames"],
        seconds=summary["train_seconds"],
        final_return=math.nan if final_return is None else final_return,
        peak_bytes=peak_bytes,
    )
