"""Runs one training run as a child process, and holds what was measured."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class BenchError(Exception):
    """A failure that is reported without a traceback."""


@dataclass(frozen=True)
class Measurement:
    """One training run. `seconds` leaves out start-up and the final evaluation."""

    steps: int
    seconds: float
    final_return: float  # NaN where there is none.
    peak_bytes: int
    gear: str = ""  # The line in which the wick program names its gear.

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds


def run_child(command: Sequence[str], threads: int) -> tuple[str, int]:
    """Returns the command's standard output and its peak resident memory in bytes.

    Linux counts this process's size at the fork towards the child's peak, so the harness itself
    must never import a large library.
    """
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    # Files rather than pipes, which would fill up while wait4 blocks.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            err.seek(0)
            messages = err.read()[-4000:].decode(errors="replace").rstrip()
            raise BenchError(
                f"{shlex.join(command)} ended with status {child.returncode}\n{messages}"
            )
        out.seek(0)
        return out.read().decode(errors="replace"), usage.ru_maxrss * 1024
