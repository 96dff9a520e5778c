"""The libraries that Wick is measured against. To add one, give it an entry in PEERS."""

import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.process import Measurement, run_child


class Peer(Protocol):
    @property
    def title(self) -> str: ...

    def supports(self, workload: str) -> bool: ...

    def shortens(self, workload: str) -> bool:
        """Whether a run without `full` covers only part of the workload."""

    def train(self, workload: str, seed: int, threads: int, full: bool) -> Measurement: ...


@dataclass(frozen=True)
class PythonPeer:
    """A script run as `SCRIPT WORKLOAD --seed N --threads N [--steps N]`.

    Its last line of output is a JSON object with steps, seconds and final_return. With --steps it
    times only that many steps, after any random warm-up, and final_return is null.
    """

    title: str
    script: Path
    short_steps: dict[str, int]

    def supports(self, workload: str) -> bool:
        return workload in self.short_steps

    def shortens(self, workload: str) -> bool:
        return True

    def train(self, workload: str, seed: int, threads: int, full: bool) -> Measurement:
        # -P keeps the harness's modules from shadowing those that the peer imports.
        command = [sys.executable, "-P", str(self.script), workload]
        command += ["--seed", str(seed), "--threads", str(threads)]
        if not full:
            command += ["--steps", str(self.short_steps[workload])]
        output, peak_bytes = run_child(command, threads)
        result = json.loads(output.splitlines()[-1])
        return Measurement(
            steps=result["steps"],
            seconds=result["seconds"],
            final_return=math.nan if result["final_return"] is None else result["final_return"],
            peak_bytes=peak_bytes,
        )


PEERS: dict[str, Peer] = {
    "sb3": PythonPeer(
        title="Stable-Baselines3",
        script=Path(__file__).with_name("sb3_peer.py"),
        # Whole iterations, about five seconds of each workload.
        short_steps={"w1": 6 * 4096, "w2": 800, "w3": 36 * 512, "w4": 10_000, "w5": 220},
    ),
}
