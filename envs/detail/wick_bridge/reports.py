"""What a Gymnasium environment shows beside its observations: numbers in `info`, and pictures."""

from __future__ import annotations

import math
import os
import struct
from collections import deque
from collections.abc import Container
from contextlib import suppress
from typing import Any

from wick_bridge.spaces import Refusal

with suppress(Exception):  # The worker reports it.
    import numpy as np

MOST_NAMES = 100
Totals = dict[str, list[float]]  # The sum and the count.


def add_numbers(
    totals: Totals, info: dict[Any, Any], last: bool, left: Container[Any] = (), prefix: str = ""
) -> None:
    """`is_success` counts only on an episode's last step, as in Stable-Baselines3, or on that of
    an agent that has `left`."""
    for key, value in info.items():
        if isinstance(value, (float, int, np.floating, np.integer, np.bool_)):
            number = float(value) if not isinstance(value, int) or abs(value) < 1e300 else math.inf
            if not abs(number) < 1e300 or (key == "is_success" and not last):
                continue
            name = f"{prefix}{key}"
            if total := totals.get(name):
                total[0] += number
                total[1] += 1
            elif len(totals) < MOST_NAMES:
                totals[name] = [number, 1]
        elif isinstance(value, dict) and not prefix:
            add_numbers(totals, value, last or key in left, prefix=f"{key}/")


def means(totals: Totals) -> dict[str, float]:
    return {name: total / count for name, (total, count) in totals.items()}


class InfoLog:
    """One environment's numbers: in all, and during an evaluation also episode by episode."""

    def __init__(self) -> None:
        self.totals: Totals = {}
        self.episode: Totals | None = None
        self.ended: deque[dict[str, float]] = deque()

    def begin_episode(self, evaluation: bool) -> None:
        self.episode = {} if evaluation else None
        if not evaluation:
            self.ended.clear()

    def add(self, info: Any, last: bool, left: Container[Any] = ()) -> None:
        if info and isinstance(info, dict):
            add_numbers(self.totals, info, last, left)
            if self.episode is not None:
                add_numbers(self.episode, info, last, left)
        if last and self.episode is not None:
            self.ended.append(means(self.episode))

    def take_episode(self) -> dict[str, float]:
        return self.ended.popleft() if self.ended else means(self.episode or {})


def draw_without_display() -> None:
    """Call it before the environment is imported."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("MUJOCO_GL", "egl")


def picture(env: Any) -> bytes:
    """Its rows and columns, and then its pixels."""
    drawn = env.render()
    pixels = np.asarray(drawn)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise Refusal(
            'render() must return an image [rows, columns, 3] under render_mode="rgb_array", '
            f"found {drawn!r:.60}."
        )
    if pixels.dtype.kind in "fb" and pixels.max() <= 1:
        pixels = pixels * 255
    colours = pixels[..., :3].clip(0, 255).astype(np.uint8)
    return struct.pack("=qq", *pixels.shape[:2]) + bytes(colours.tobytes())
