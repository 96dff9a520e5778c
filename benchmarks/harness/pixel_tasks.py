"""The tasks of benchmarks/pixel_tasks.cc, for the peers. Importing it registers their ids."""

import functools
from typing import Any

import gymnasium as gym
import numpy as np

CHANNELS, FRAMES, ACTIONS, EPISODE_STEPS = 4, 16, 6, 200
REWARD = 0.1


@functools.cache
def frames(side: int) -> Any:
    """[FRAMES, CHANNELS, side, side] bytes from 1 to 255, each a hash of its index."""
    hashes = np.arange(FRAMES * CHANNELS * side * side, dtype=np.uint32) * np.uint32(0x9E3779B1)
    hashes = (hashes ^ (hashes >> 16)) * np.uint32(0x85EBCA6B)
    return (1 + (hashes >> 16) % 255).astype(np.uint8).reshape(FRAMES, CHANNELS, side, side)


class Pixels(gym.Env):  # type: ignore[misc]
    """Shows one of a few frames of noise, at random. Each frame has one action that pays."""

    def __init__(self, side: int) -> None:
        self.frames = frames(side)
        self.observation_space = gym.spaces.Box(0, 255, self.frames.shape[1:], np.uint8)
        self.action_space = gym.spaces.Discrete(ACTIONS)
        self.frame = self.steps = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        return self.show_frame(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = REWARD if action == self.frame % ACTIONS else 0.0
        self.steps += 1
        return self.show_frame(), reward, self.steps == EPISODE_STEPS, False, {}

    def show_frame(self) -> Any:
        self.frame = self.np_random.integers(FRAMES)
        return self.frames[self.frame].copy()


gym.register("Pixels10", Pixels, kwargs={"side": 10})
gym.register("Pixels84", Pixels, kwargs={"side": 84})
