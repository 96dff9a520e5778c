"""The bridge's worker, for environments that are objects in this interpreter."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from wick_bridge.slot import Slot
from wick_bridge.spaces import Json, Refusal
from wick_bridge.worker import Worker, arguments, slot_of
from wick_bridge.zoo import ZooSlot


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


class ReportingWorker(Worker):
    """It hands over each exception itself, so that it arrives with its type and its traceback."""

    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        super().__init__()
        self.on_error = on_error

    def prepare(self) -> None:
        pass

    def report(self, error: BaseException) -> bytes:
        error.add_note(f"{self.where()}.")
        self.on_error(error)
        return super().report(error)


class HostedWorker(ReportingWorker):
    """Makes each environment by calling a function, or by copying one."""

    def __init__(self, source: Any, on_error: Callable[[BaseException], None]) -> None:
        super().__init__(on_error)
        self.source = source

    def new_env(self, kwargs: Json) -> Any:
        if not is_instance(self.source):
            return self.source(**kwargs)
        if kwargs.pop("render_mode", None) not in (None, getattr(self.source, "render_mode", None)):
            raise Refusal('to be filmed, it must be made with render_mode="rgb_array".')
        if kwargs:
            raise Refusal("env.kwargs needs a function to call. Give one as env=.")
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
        if hasattr(env, "possible_agents"):
            return ZooSlot(env, limit or 0, self.settings["teams"])
        if not isinstance(env, gym.Env):
            raise TypeError(f"Expected a Gymnasium or PettingZoo environment, found {env!r:.80}.")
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
