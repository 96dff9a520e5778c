"""The libraries that Wick is measured against. To add one, give it an entry in PEERS."""

import json
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness import ROOT, report, rltools
from harness.process import Measurement, run_child


class Peer(Protocol):
    @property
    def title(self) -> str: ...

    def supports(self, workload: str) -> bool: ...

    def shortens(self, workload: str) -> bool:
        """Whether a run without `full` covers only part of the workload."""

    def prepare(self, workload: str) -> None:
        """Does what must come before any timing. Raises BenchError if the peer cannot run."""

    def train(self, workload: str, seed: int, full: bool) -> Measurement:
        """Trains on one thread."""


def run_peer(command: Sequence[str]) -> Measurement:
    """The command's last line of output is a JSON object with steps, seconds and final_return."""
    output, peak_bytes = run_child(command, threads=1)
    result = json.loads(output.splitlines()[-1])
    return Measurement(
        steps=result["steps"],
        seconds=result["seconds"],
        final_return=math.nan if result["final_return"] is None else result["final_return"],
        peak_bytes=peak_bytes,
    )


class RLtoolsPeer:
    title = "RLtools"

    def supports(self, workload: str) -> bool:
        return workload in rltools.WORKLOADS

    def shortens(self, workload: str) -> bool:
        return False

    def prepare(self, workload: str) -> None:
        rltools.program(workload)

    def train(self, workload: str, seed: int, full: bool) -> Measurement:
        return run_peer([str(rltools.program(workload)), str(seed)])


class RejaxPeer:
    title = "Rejax"
    python = ROOT / "benchmarks" / "peers" / "rejax-python.sh"
    script = Path(__file__).with_name("rejax_peer.py")

    def supports(self, workload: str) -> bool:
        return workload in ("w1", "w2", "w3", "w5")

    def shortens(self, workload: str) -> bool:
        return False

    def prepare(self, workload: str) -> None:
        report.progress(f"{workload} Rejax: preparing its environment")
        run_child([str(self.python), "-c", "import rejax"], threads=1)

    def train(self, workload: str, seed: int, full: bool) -> Measurement:
        # XLA sizes its thread pool by the cores that it may run on.
        pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), str(self.python)]
        return run_peer([*pinned, "-P", str(self.script), workload, "--seed", str(seed)])


@dataclass(frozen=True)
class PythonPeer:
    """A script run as `SCRIPT WORKLOAD --seed N [--steps N]`.

    With --steps it times only that many steps, after any random warm-up, and final_return is null.
    """

    title: str
    script: Path
    short_steps: dict[str, int]

    def supports(self, workload: str) -> bool:
        return workload in self.short_steps

    def shortens(self, workload: str) -> bool:
        return True

    def prepare(self, workload: str) -> None:
        pass

    def train(self, workload: str, seed: int, full: bool) -> Measurement:
        # -P keeps the harness's modules from shadowing those that the peer imports.
        command = [sys.executable, "-P", str(self.script), workload, "--seed", str(seed)]
        if not full:
            command += ["--steps", str(self.short_steps[workload])]
        return run_peer(command)


# Shortened runs are whole iterations, about five seconds of each workload.
PEERS: dict[str, Peer] = {
    "rltools": RLtoolsPeer(),
    "rejax": RejaxPeer(),
    "sb3": PythonPeer(
        title="Stable-Baselines3",
        script=Path(__file__).with_name("sb3_peer.py"),
        short_steps={
            "w1": 6 * 4096,
            "w2": 800,
            "w3": 36 * 512,
            "w4": 10_000,
            "w5": 220,
            "halfcheetah": 5 * 2000,
        },
    ),
    "torchrl": PythonPeer(
        title="TorchRL",
        script=Path(__file__).with_name("torchrl_peer.py"),
        short_steps={"w1": 3 * 4096, "w2": 430, "w3": 18 * 512, "w4": 4_600, "w5": 175},
    ),
}
