"""Tasks of Gymnasium's goal convention."""

import gymnasium as gym
import numpy as np


class Bits(gym.Env):
    """As BitFlip-v0. `style` says how its compute_reward is written."""

    def __init__(self, bits=10, style="batched"):
        row = gym.spaces.MultiBinary(bits)
        names = ["observation", "achieved_goal", "desired_goal"]
        self.observation_space = gym.spaces.Dict(dict.fromkeys(names, row))
        self.action_space = gym.spaces.Discrete(bits)
        self.bits, self.style = bits, style
        if style == "absent":
            self.compute_reward = None

    def observe(self):
        row = self.row.copy()
        return {"observation": row, "achieved_goal": row, "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.goal = self.np_random.integers(2, size=(2, self.bits), dtype=np.int8)
        return self.observe(), {}

    def step(self, action):
        self.row[action] ^= 1
        done = bool((self.row == self.goal).all())
        return self.observe(), done - 1.0, done, False, {"solved": done}

    def compute_reward(self, achieved, desired, info):
        if self.style == "single":
            return float(np.array_equal(achieved, desired)) - 1
        if self.style == "info":
            return info["contact"]
        return (achieved == desired).all(-1) - (2.0 if self.style == "other" else 1.0)

    def compute_terminated(self, achieved, desired, info):
        return (achieved == desired).all(-1)


gym.register("Bits-v0", Bits, max_episode_steps=10)
