"""The bridge's worker, for environments that are objects in this interpreter."""

import copy
import warnings
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from wick_bridge.slot import Slot
from wick_bridge.spaces import Json, Refusal
from wick_bridge.worker import Worker, arguments, seed_globals, slot_of
from wick_bridge.zoo import ZooSlot

REUSED = "the function gave the same environment twice. Have it make a new one at each call."


class MadeVector(Exception):
    """A function gave a vector environment, where the run was set up for single ones."""

    def __init__(self, env: Any) -> None:
        self.env = env


def is_instance(env: Any) -> bool:
    return hasattr(env, "step") and not isinstance(env, type)


def name_of(env: Any) -> str:
    """For the run's config and its messages."""
    if not is_instance(env):
        return str(getattr(env, "__name__", "env")).strip("<>")
    return str(getattr(getattr(env, "spec", None), "id", type(env.unwrapped).__name__))


@dataclass
class Host:
    """What the workers of one command share."""

    error: BaseException | None = None
    has_seeded: bool = False
    users: dict[int, Worker] = field(default_factory=dict)  # By the id of an environment.


class ReportingWorker(Worker):
    """It hands over each exception itself, so that it arrives with its type and its traceback."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host = host

    def prepare(self) -> None:
        # Only once, or each evaluation would rewind the numbers that training draws.
        if not self.host.has_seeded:
            seed_globals(self.settings["seeds"][0])
        self.host.has_seeded = True

    def report(self, error: BaseException) -> bytes:
        error.add_note(f"{self.where()}.")
        self.host.error = error
        return super().report(error)


class HostedWorker(ReportingWorker):
    """Makes each environment by calling a function, or by copying one."""

    def __init__(self, source: Any, host: Host) -> None:
        super().__init__(host)
        self.source = source

    def step(self, actions: bytes) -> bytes:
        if self.host.users[id(self.slots[0].env.unwrapped)] is not self:
            raise Refusal(f"{REUSED} If there can be only one, set eval.fresh_envs to false.")
        return super().step(actions)

    def new_env(self, kwargs: Json) -> Any:
        if not is_instance(self.source):
            return self.source(**kwargs)
        if kwargs.pop("render_mode", None) not in (None, getattr(self.source, "render_mode", None)):
            raise Refusal('to be filmed, it must be made with render_mode="rgb_array".')
        if kwargs:
            raise Refusal("env.kwargs needs a function to call. Give one as env=.")
        if isinstance(self.source.unwrapped, gym.utils.EzPickle):
            warnings.warn(
                "Copies of this environment are made anew from its arguments, so they lack any "
                "later change. To be sure, give env= a function that makes one.",
                stacklevel=1,
            )
        try:
            return copy.deepcopy(self.source)
        except TypeError as error:
            raise TypeError(
                f"Wick needs copies of the environment, and {error}. "
                "Give env= a function that makes one."
            ) from None

    def make_slot(self, moved: Json) -> Slot | ZooSlot:
        kwargs, limit = arguments(self.settings, moved)
        env = self.new_env(kwargs)
        if isinstance(env, gym.vector.VectorEnv):
            raise MadeVector(env)
        if not isinstance(env, gym.Env) and not hasattr(env, "possible_agents"):
            raise TypeError(f"Expected a Gymnasium or PettingZoo environment, found {env!r:.80}.")
        if not moved and any(slot.env.unwrapped is env.unwrapped for slot in self.slots):
            raise Refusal(REUSED)
        self.host.users[id(env.unwrapped)] = self
        if hasattr(env, "possible_agents"):
            return ZooSlot(env, limit or 0, self.settings["teams"])
        if self.settings["teams"]:
            raise Refusal("env.teams is for several agents. Remove it.")
        own = getattr(env.spec, "max_episode_steps", None) or 0
        if limit is not None and own and not 0 < limit <= own:
            raise Refusal(
                f"env.max_episode_steps is {limit}, and the environment ends its "
                f"episodes at {own}. Make it with the limit that you want."
            )
        if limit and limit != own:
            env = gym.wrappers.TimeLimit(env, limit)
        return slot_of(env, limit or own, self.settings["exact"])
