"""What a run and an evaluation return."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wick import _native

Columns = dict[str, NDArray[np.float64]]


def read_metrics(folder: Path) -> Columns:
    rows = _native.read_metrics(folder / "metrics.csv")
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, math.nan) for row in rows]) for name in names}


@dataclass(frozen=True)
class Score:
    """The episodes of an evaluation. `logged` has the means of the numbers in `info`."""

    return_mean: float
    return_std: float
    length_mean: float
    episodes_cut: int
    logged: dict[str, float]
    returns: list[float] = field(repr=False)


@dataclass(frozen=True)
class Run:
    """A run that has finished or stopped. It can stand wherever its folder's path can.

    `score` is that of the final evaluation, and is None if the run stopped or had none.
    `best_return` is the best of the evaluations during the run.
    """

    path: Path
    frames: int
    updates: int
    train_seconds: float
    stopped: bool
    best_return: float | None
    score: Score | None

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def metrics(self) -> Columns:
        """Each column of the log, with NaN where a row has no value."""
        return read_metrics(self.path)
