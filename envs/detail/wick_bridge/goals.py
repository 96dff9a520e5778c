"""Asks an environment of Gymnasium's goal convention what other goals would have paid."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from wick_bridge.spaces import Refusal

with suppress(Exception):  # The worker reports it.
    import numpy as np


def find_method(env: Any, name: str) -> Any:
    """The outermost one, among the environment and its wrappers, or None."""
    while name not in dir(env) and env is not env.unwrapped:
        env = env.env
    return getattr(env, name, None)


def for_each_pair(method: Any, achieved: Any, desired: Any) -> Any:
    """The convention lets a method take a batch, but many are written for one pair."""
    count = len(achieved)
    # With as many pairs as a goal has elements, a result for each element would pass for a batch's.
    if count not in achieved.shape[1:]:
        with suppress(Exception):
            together = np.asarray(method(achieved, desired, np.array([{}] * count)))
            if together.size == count:
                return together.reshape(count)
    try:
        return np.array([method(*pair, {}) for pair in zip(achieved, desired, strict=True)]).ravel()
    except KeyError as error:
        raise Refusal(
            f"{method.__name__} reads {error} from info, which Wick does not store. "
            "Put what it needs in the goals."
        ) from None


def judge(env: Any, payload: bytes) -> bytes:
    """The payload has the achieved and then the desired goals, as float32."""
    reward = find_method(env, "compute_reward")
    if reward is None:
        raise Refusal(
            "hindsight needs the method compute_reward(achieved_goal, desired_goal, info). Add it."
        )
    space = env.observation_space["achieved_goal"]
    achieved, desired = (
        np.frombuffer(payload, np.float32).astype(space.dtype).reshape(2, -1, *space.shape)
    )
    outcomes = np.zeros((len(achieved), 2), np.float32)
    outcomes[:, 0] = for_each_pair(reward, achieved, desired)
    if terminated := find_method(env, "compute_terminated"):
        outcomes[:, 1] = for_each_pair(terminated, achieved, desired)
    return bytes(outcomes.tobytes())
