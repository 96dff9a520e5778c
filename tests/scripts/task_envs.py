"""Gymnasium tasks of ten steps, whose spaces and values are given as Python expressions."""

import json
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def value_of(expression, **names):
    return eval(expression, {"np": np, **vars(spaces), **names})


def leaves(value):
    """The numbers of a nested value, a list for each leaf."""
    if isinstance(value, dict | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]
    return [np.ravel(value).tolist()]


class Task(gym.Env):
    """Shows `shows`, or else samples, and pays `pays`. Each step is a line of the file `log`."""

    def __init__(
        self, observation="Box(-1, 1, (1,))", action="Discrete(2)", shows="", pays="1.0", log=""
    ):
        self.observation_space, self.action_space = value_of(observation), value_of(action)
        self.shows, self.pays, self.log = shows, pays, log
        self.age = 0

    def draw(self):
        if self.shows:
            return value_of(self.shows, rng=self.np_random, t=self.steps, age=self.age)
        return self.observation_space.sample()

    def pay(self, action):
        assert self.action_space.contains(action), f"{action!r} is outside {self.action_space}"
        return value_of(self.pays, action=action, seen=self.seen)

    def info(self):
        return {}

    def ended(self):
        return self.steps == 10

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.steps = 0
        self.seen = self.draw()
        return self.seen, self.info()

    def step(self, action):
        if self.log:
            entry = {"pid": os.getpid(), "seen": leaves(self.seen), "action": leaves(action)}
            with Path(self.log).open("a") as file:
                file.write(json.dumps(entry) + "\n")
        reward = self.pay(action)
        self.steps += 1
        self.age += 1
        self.seen = self.draw()
        return self.seen, reward, self.ended(), False, self.info()


class Aim(Task):
    """Each element of the action should follow the observation, as a share of its range.

    The best return is 10, and staying in the middle gives 10 · (1 - 0.6) = 4.
    """

    def __init__(self, low, high):
        super().__init__()
        self.action_space = spaces.Box(np.float32(low), np.float32(high))

    def draw(self):
        return np.float32([1 if self.np_random.random() < 0.5 else -1])

    def pay(self, action):
        low, high = np.float64(self.action_space.low), np.float64(self.action_space.high)
        standard = (2 * np.float64(action) - low - high) / (high - low)
        return 1 - np.abs(standard - 0.6 * self.seen[0]).mean()


class Guarded(Task):
    """Draws a number k of 0 to 2 at each step, offers `mask`, and insists on `legal`."""

    def __init__(self, mask, legal, **others):
        super().__init__(**others)
        self.mask, self.legal = mask, legal

    def draw(self):
        self.k = int(self.np_random.integers(3))
        return super().draw()

    def current_mask(self):
        return value_of(self.mask, k=self.k, only=lambda i, n: np.int8(np.arange(n) == i))

    def info(self):
        return {"action_mask": self.current_mask()}

    def pay(self, action):
        assert value_of(self.legal, k=self.k, action=action), f"{action} is illegal at {self.k}"
        return super().pay(action)


class Silent(Guarded):
    def info(self):
        return {}


class Asked(Silent):
    def action_masks(self):
        return self.current_mask()


class Asking(gym.Wrapper):
    def action_masks(self):
        return self.unwrapped.current_mask()


class Jealous(Task):
    """A simulator whose state lives in its module, so that only the latest copy works."""

    latest = None

    def __init__(self, **others):
        super().__init__(**others)
        Jealous.latest = self

    def pay(self, action):
        return float(Jealous.latest is self)


class Endless(Task):
    def ended(self):
        return False


class Steered(Task):
    """Pays what the file `wage` says. No episode ends while the file `stall` exists, and one that
    has gone on for 500 steps makes the file `stalled`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)

    def pay(self, action):
        return float((self.folder / "wage").read_text())

    def ended(self):
        if self.steps == 500:
            (self.folder / "stalled").touch()
        return self.steps >= 10 and not (self.folder / "stall").exists()


for kind in [Task, Aim, Guarded, Asked, Jealous, Endless, Steered]:
    gym.register(f"{kind.__name__}-v0", kind, disable_env_checker=True)
gym.register("Wrapped-v0", lambda **kwargs: Asking(Silent(**kwargs)), disable_env_checker=True)
