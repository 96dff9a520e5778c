"""The libraries that Wick is measured against. To add one, give it an entry in PEERS."""

import json
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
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


def script_command(python: Sequence[str], module: str, workload: str, seed: int) -> list[str]:
    # As part of the package, so that the harness's modules shadow none that the peer imports.
    module_command = [*python, "-P", "-m", f"harness.{module}", workload, "--seed", str(seed)]
    return ["env", f"PYTHONPATH={ROOT / 'benchmarks'}", *module_command]


def jax_python(library: str = "rejax") -> list[str]:
    # XLA sizes its thread pool by the cores that it may run on.
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    return [*pinned, str(ROOT / "benchmarks" / "peers" / f"{library}-python.sh")]


def install_jax(workload: str, title: str) -> None:
    report.progress(f"{workload} {title}: preparing its environment")
    run_child([*jax_python(), "-c", "import rejax"], threads=1)


class RejaxPeer:
    title = "Rejax"

    def supports(self, workload: str) -> bool:
        return workload in ("w1", "w2", "w3", "w5")

    def shortens(self, workload: str) -> bool:
        return False

    def prepare(self, workload: str) -> None:
        install_jax(workload, self.title)

    def train(self, workload: str, seed: int, full: bool) -> Measurement:
        return run_peer(script_command(jax_python(), "rejax_peer", workload, seed))


@dataclass(frozen=True)
class PythonPeer:
    """A module of the harness, run as `MODULE WORKLOAD --seed N [--steps N]`.

    With --steps it times only that many steps, after any random warm-up, and final_return is null.
    """

    title: str
    module: str
    short_steps: dict[str, int]
    needs_jax: bool = False

    def supports(self, workload: str) -> bool:
        return workload in self.short_steps

    def shortens(self, workload: str) -> bool:
        return True

    def prepare(self, workload: str) -> None:
        if self.needs_jax:
            install_jax(workload, self.title)

    def train(self, workload: str, seed: int, full: bool) -> Measurement:
        python = jax_python() if self.needs_jax else [sys.executable]
        command = script_command(python, self.module, workload, seed)
        if not full:
            command += ["--steps", str(self.short_steps[workload])]
        return run_peer(command)


# Shortened runs are whole iterations, about five seconds of each workload and at least one.
PEERS: dict[str, Peer] = {
    "rltools": RLtoolsPeer(),
    "rejax": RejaxPeer(),
    "jax": PythonPeer(
        title="JAX",
        module="jax_peer",
        short_steps={"w6": 6 * 8192, "w7": 1024, "w8": 48 * 2048},
        needs_jax=True,
    ),
    "sb3": PythonPeer(
        title="Stable-Baselines3",
        module="sb3_peer",
        short_steps={
            "w1": 6 * 4096,
            "w2": 800,
            "w3": 36 * 512,
            "w4": 10_000,
            "w5": 220,
            "w6": 3 * 8192,
            "w7": 1024,
            "w8": 3 * 2048,
            "halfcheetah": 5 * 2000,
        },
    ),
    "torchrl": PythonPeer(
        title="TorchRL",
        module="torchrl_peer",
        short_steps={"w1": 3 * 4096, "w2": 430, "w3": 18 * 512, "w4": 4_600, "w5": 175},
    ),
    "torchrl-mappo": PythonPeer(
        title="TorchRL", module="torchrl_mappo_peer", short_steps={"w9": 4 * 16_384}
    ),
}
