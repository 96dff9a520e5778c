"""Wick's built-in tasks, as Gymnasium's environments."""

import json
import math
import os
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from wick_bridge.spaces import MASK, Json

from wick import _native
from wick._arrays import Array, Arrays, as_rows, converted, row_of
from wick._configs import as_yaml

FOR_SEVERAL_AGENTS = ("TwoStep-v0", "Spread-v0", "TicTacToe-v0", "ConnectFour-v0")


def space_of(spec: Json) -> Any:
    if spec["kind"] == "categorical":
        return spaces.Discrete(spec["counts"][0], start=spec.get("starts", [0])[0])
    if spec["kind"] == "multi_categorical":
        return spaces.MultiDiscrete(spec["counts"], start=spec.get("starts"))
    dtype = np.dtype(spec["dtype"])

    def side(name: str, open_bound: float) -> Array:
        bounds = spec.get(name, [None] * math.prod(spec["shape"]))
        closed = [open_bound if bound is None else bound for bound in bounds]
        return np.array(closed, dtype).reshape(spec["shape"])

    low, high = (0, 255) if dtype == np.uint8 else (-math.inf, math.inf)
    return spaces.Box(side("low", low), side("high", high), dtype=spec["dtype"])


class VectorTask(VectorEnv):  # type: ignore[misc]
    """A batch of a built-in task, which steps in C++. A mask is in the info."""

    def __init__(
        self,
        name: str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        os.environ.setdefault("WICK_GYM_PYTHON", sys.executable)  # It has MuJoCo's models.
        if options.pop("render_mode", None):
            raise ValueError("Wick's tasks do not draw in Python. Film a run with wick.rollout.")
        self.num_envs, self.mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.mode}
        self.config = as_yaml({"env": {"name": name, "num_envs": num_envs, **options}})
        self.tasks = _native.Tasks(self.config, int(self.np_random.integers(2**63)))
        specs = json.loads(self.tasks.specs())
        self.action_spec = specs["action"]
        seen = {spec["key"]: space_of(spec) for spec in specs["observation"] if spec["key"] != MASK}
        self.keys = {key.removeprefix("observation."): key for key in seen}
        self.single_observation_space = self.nested(seen, spaces.Dict)
        self.single_action_space = space_of(self.action_spec)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.latest: Arrays = {}
        self.ended = np.zeros(num_envs, bool)

    def nested(self, leaves: Json, kind: Any = dict) -> Any:
        named = {name: leaves[key] for name, key in self.keys.items()}
        return named["observation"] if list(named) == ["observation"] else kind(named)

    def shown(self) -> tuple[Any, Json]:
        infos = {}
        if MASK in self.latest:
            infos = {MASK: self.latest[MASK].astype(np.int8), f"_{MASK}": np.ones_like(self.ended)}
        return self.nested({key: rows.copy() for key, rows in self.latest.items()}), infos

    def start(self, which: Array) -> None:
        for key, rows in self.tasks.reset(which).items():
            self.latest.setdefault(key, rows)[which] = rows[which]

    def made_legal(self, choices: Array) -> Array:
        """Gymnasium lets any action of the space be taken, whatever the mask says."""
        if MASK not in self.latest or not self.action_space.contains(choices):
            return choices
        legal = self.latest[MASK]
        return np.where(legal[np.arange(self.num_envs), choices], choices, legal.argmax(axis=1))

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Any, Json]:
        super().reset(seed=seed)
        which = np.asarray((options or {}).get("reset_mask", np.ones_like(self.ended)), bool)
        if not which.all() and (seed is not None or not self.latest):
            raise ValueError("The first reset, and any with a seed, must be of every environment.")
        if seed is not None:
            self.tasks = _native.Tasks(self.config, seed)
        self.start(which)
        self.ended &= ~which
        return self.shown()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Json]:
        if not self.latest or (self.mode == AutoresetMode.DISABLED and self.ended.any()):
            raise gym.error.ResetNeeded("An environment has no episode under way. Reset it first.")
        given = converted(actions, self.action_spec["dtype"], "actions")
        chosen = as_rows(given, self.action_spec["shape"], self.num_envs, "actions")
        # The whole batch must step, so those that are to reset take a step that is thrown away.
        restarts = self.ended
        if restarts.any():
            self.start(restarts)
        result = self.tasks.step(self.made_legal(chosen))
        self.latest = {key: result[key] for key in self.latest}
        rewards = np.where(restarts, 0.0, result["reward"].ravel()).astype(np.float64)
        terminated = result["terminated"].ravel() & ~restarts
        truncated = result["truncated"].ravel() & ~restarts
        self.ended, finals = terminated | truncated, {}
        if self.mode == AutoresetMode.SAME_STEP and self.ended.any():
            restarts, self.ended = self.ended, np.zeros_like(self.ended)
            finals = {"final_obs": np.full(self.num_envs, None), "_final_obs": restarts}
            last = self.shown()[0]
            for row in np.flatnonzero(restarts):
                finals["final_obs"][row] = row_of(last, int(row))
        if restarts.any():
            self.start(restarts)
        observations, infos = self.shown()
        return observations, rewards, terminated, truncated, infos | finals


class Task(gym.Env):  # type: ignore[misc]
    """One environment of a built-in task."""

    def __init__(self, name: str, **options: Any) -> None:
        self.batch = VectorTask(name, 1, AutoresetMode.DISABLED, **options)
        self.observation_space = self.batch.single_observation_space
        self.action_space = self.batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Any, Json]:
        super().reset(seed=seed)
        observations, infos = self.batch.reset(seed=seed)
        return row_of(observations, 0), row_of(infos, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Json]:
        observations, rewards, terminated, truncated, infos = self.batch.step([action])
        ends = bool(terminated[0]), bool(truncated[0])
        return row_of(observations, 0), float(rewards[0]), *ends, row_of(infos, 0)


def make(name: str, **options: Any) -> Any:
    """A built-in task, such as "Pendulum-v1", as a Gymnasium environment.

    The options are its keys under env, such as max_episode_steps.
    """
    return Task(name, **options)


def make_vec(name: str, num_envs: int = 1, **options: Any) -> Any:
    """The same as a vector environment. It also takes any `autoreset_mode`."""
    return VectorTask(name, num_envs, **options)


def register() -> None:
    """Gives gymnasium.make and make_vec the ids wick/<name>."""
    for name in _native.task_names():
        if name not in FOR_SEVERAL_AGENTS:
            gym.register(
                f"wick/{name}",
                f"{__name__}:Task",
                vector_entry_point=f"{__name__}:VectorTask",
                kwargs={"name": name},
            )
