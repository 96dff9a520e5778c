"""Trains with the wick program."""

import json
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.process import Measurement, run_child


def train(
    build: Path, config: Path, seed: int, threads: int = 1, settings: Sequence[str] = ()
) -> Measurement:
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
        out = Path(scratch) / "run"
        command = [str(build / "wick"), "train", str(config), *settings, f"seed={seed}"]
        if threads != 1:  # Wick has a pool of its own, which the thread variables do not size.
            command.append(f"threads={threads}")
        _, peak_bytes = run_child([*command, "--out", str(out)], threads)
        summary = json.loads((out / "summary.json").read_text())
    return from_summary(summary, peak_bytes)


def from_summary(summary: dict[str, Any], peak_bytes: int) -> Measurement:
    final_return = summary.get("eval_return_mean")
    return Measurement(
        steps=summary["frames"],
        seconds=summary["train_seconds"],
        final_return=math.nan if final_return is None else final_return,
        peak_bytes=peak_bytes,
    )
