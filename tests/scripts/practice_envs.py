"""Gymnasium tasks that report what they were made with, and what they know of the run."""

import gymnasium as gym
import numpy as np


class Dial(gym.Env):
    """Pays `level` a step. It succeeds on its last step if it is one of the short episodes."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    wick_progress = 0.0

    def __init__(self, level=1.0, lengths=(5,), width=1, window=None, render_mode=None):
        self.window = window or {"start": 0, "end": 1}
        self.level, self.lengths, self.render_mode = level, lengths, render_mode
        self.observation_space = gym.spaces.Box(-100, 100, (width,))
        self.action_space = gym.spaces.Box(-1, 1, (1,))

    def observe(self):
        return np.full(self.observation_space.shape, self.steps, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.progress = 0, self.wick_progress
        self.length = self.np_random.choice(self.lengths)
        return self.observe(), {"is_success": False}

    def step(self, action):
        assert self.window["end"] > self.window["start"]
        self.steps += 1
        ended = self.steps == self.length
        info = {
            "is_success": bool(ended and self.length == min(self.lengths)),
            "level": self.level,
            "level_is_int": isinstance(self.level, int),
            "progress": self.progress,
            "force": abs(action[0]),
            "parts": {"steps": np.int64(self.steps)},
            "name": "no number",
            "broken": float("nan"),
        }
        return self.observe(), self.level, ended, False, info

    def render(self):
        """Red grows with the steps, in the top half."""
        picture = np.zeros((7, 9, 3), np.uint8)
        picture[:3, :, 0] = 40 * self.steps
        return picture


gym.register("Dial-v0", Dial)
