"""One Gymnasium environment in a worker: its specs, and its steps as bytes."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wick_bridge.reports import InfoLog
from wick_bridge.spaces import (
    MASK,
    Actions,
    Choices,
    Json,
    Refusal,
    array_of,
    check_names_differ,
    codec,
    flat_mask,
    is_numeric,
    key_names,
    leaves,
)

with suppress(Exception):  # The worker reports it.
    import gymnasium as gym

OUTCOME = struct.Struct("=f???")  # The reward, and whether it terminated, was truncated or is void.
LARGEST_FLOAT32 = 3.4e38


def mask_method(env: Any) -> Any:
    """The `action_masks` of sb3-contrib's convention, on the environment or any of its wrappers."""
    while "action_masks" not in dir(env) and isinstance(env, gym.Wrapper):
        env = env.env
    found = getattr(env, "action_masks", None)
    return found if found is None or callable(found) else lambda: env.action_masks


def reset_env(env: Any, **arguments: Any) -> tuple[Any, Json]:
    result = env.reset(**arguments)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Refusal(f"reset must return (observation, info), found {result!r:.80}")
    return result[0], result[1]


def one_flag(value: Any) -> bool:
    return bool(value[0] if isinstance(value, list | tuple) and len(value) == 1 else value)


def one_reward(value: Any) -> Any:
    if not isinstance(value, float | int):
        value = array_of(value, (), "the reward", exact=False).item()
    if abs(value) > LARGEST_FLOAT32:
        raise Refusal(f"the reward is {value}, which is not finite in float32.")
    return value


def without_bounds(specs: Any) -> Any:
    def unbounded(entry: Json) -> Json:
        return {key: value for key, value in entry.items() if key not in ("low", "high")}

    return json.loads(json.dumps(specs), object_hook=unbounded)


def innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def reads_progress(env: Any) -> bool:
    return hasattr(innermost(env), "wick_progress")


class Slot:
    """One environment. It is reset at once, because only then does it show if it has a mask."""

    def __init__(self, env: Any, limit: int, exact: bool) -> None:
        self.env, self.limit, self.exact = env, limit, exact
        self.actions = Actions(env.action_space, exact)
        self.action_spec = self.actions.spec()
        self.mask_size = sum(self.actions.counts)
        found = dict(leaves(env.observation_space))
        self.observes_mask = self.mask_size > 0 and any(p[:1] == (MASK,) for p in found)
        if self.observes_mask:
            found = {path: leaf for path, leaf in found.items() if path[0] != MASK}
        check_names_differ(found, "observation")
        can_leave_out = exact and any(map(is_numeric, found.values()))
        self.left_out = {
            p: leaf for p, leaf in found.items() if can_leave_out and not is_numeric(leaf)
        }
        self.leaves = {
            path: codec(leaf, "observation", path, exact)
            for path, leaf in found.items()
            if path not in self.left_out
        }
        self.has_mask = self.observes_mask
        self.ask_mask: Any = None  # The method, if the mask comes from nowhere else.
        self.first: bytes | None = None
        self.running = False
        self.seed, self.moved, self.log = 0, dict[str, float](), InfoLog()

    def start(self, seed: int) -> None:
        self.seed = seed
        observation, info = reset_env(self.env, seed=seed)
        self.has_mask |= self.mask_size > 0 and MASK in info
        if self.exact and self.mask_size > 0 and not self.has_mask:
            self.ask_mask = mask_method(self.env)
            self.has_mask = self.ask_mask is not None
        self.first = b"".join(self.encode(observation, info))

    def inexact(self) -> Iterator[str]:
        """What the environment says, and Wick's specs will not."""
        everything = [*self.leaves.values(), *self.actions.leaves]
        if any(isinstance(leaf, Choices) and leaf.shift.any() for leaf in everything):
            yield "its choices are counted from 0, also by a saved or exported policy."
        if any(box.whole and not box.exact for box in self.actions.boxes):
            yield "a saved or exported policy does not round its actions."
        if self.mask_size > 0 and not self.has_mask and mask_method(self.env):
            yield "its action_masks() is not obeyed."

    def spec(self) -> Json:
        entries = []
        for path, leaf in self.leaves.items():
            alone = path == ("observation",) and len(self.leaves) == 1
            key = ["observation", *key_names(() if alone else path)]
            entries.append({"key": key, **leaf.spec()})
        if self.has_mask:
            entries.append({"key": [MASK], "type": "mask", "shape": [self.mask_size]})
        left_out = [
            {
                "key": ["observation", *key_names(path)],
                "space": type(space).__name__,
                "is_text": space.dtype is not None and space.dtype.kind == "U",
            }
            for path, space in self.left_out.items()
        ]
        return {
            "observation": entries,
            "action": self.action_spec,
            "limit": self.limit,
            "left_out": left_out,
            "inexact": list(self.inexact()),
            "reads_progress": reads_progress(self.env),
            "steps_per_second": float((self.env.metadata or {}).get("render_fps") or 30),
        }

    def layout(self) -> Any:
        spec = self.spec()
        return without_bounds([spec["observation"], spec["action"]])

    def encode(
        self, observation: Any, info: Json, terminated: bool = False, truncated: bool = False
    ) -> list[bytes]:
        """The bytes of each leaf."""
        data, last = [], terminated or truncated
        for path, leaf in self.leaves.items():
            value = observation
            try:
                for level in path:
                    value = value[level]
            except (LookupError, TypeError):
                raise Refusal(f"{leaf.name} is in the space, and was not returned.") from None
            data.append(leaf.encode(value))
        if self.ask_mask:
            data.append(self.mask({} if terminated else {MASK: self.ask_mask()}, last))
        elif self.has_mask:
            data.append(self.mask(observation if self.observes_mask else info, last))
        elif self.mask_size and MASK in info:
            raise Refusal(f"info has an {MASK} that the first reset lacked. Return one there too.")
        return data

    def mask(self, source: Json, last: bool) -> bytes:
        given = source.get(MASK)
        mask = None if given is None else flat_mask(given, self.actions.space)
        # Nothing acts on an episode's last observation, but losses still run the policy on it.
        if last and (mask is None or not mask.any()):
            return b"\1" * self.mask_size
        if mask is None:
            raise Refusal(f"{MASK} is missing. Return one from every reset and step.")
        if mask.size != self.mask_size:
            raise Refusal(
                f"{MASK} has {mask.size} flags, and {self.actions.space} needs {self.mask_size}."
            )
        if not mask.any():
            raise Refusal(
                f"{MASK} leaves no legal action. End the episode, or allow one that waits."
            )
        return bytes(mask.tobytes())

    def reset(self) -> bytes:
        first, self.first = self.first, None
        self.running = True
        if first is not None:
            return first
        observation, info = reset_env(self.env)
        return b"".join(self.encode(observation, info))

    def step(self, action: bytes) -> bytes:
        if not self.running:
            raise Refusal("it has no episode under way. Reset it first.")
        result = self.env.step(self.actions.decode(action))
        try:
            observation, reward, terminated, truncated, info = result
        except (TypeError, ValueError):
            raise Refusal(
                "step must return (observation, reward, terminated, truncated, info), "
                f"found {result!r:.80}"
            ) from None
        terminated, truncated = one_flag(terminated), one_flag(truncated)
        self.running = not (terminated or truncated)
        self.log.add(info, not self.running)
        outcome = OUTCOME.pack(one_reward(reward), terminated, truncated, False)
        return b"".join([*self.encode(observation, info, terminated, truncated), outcome])
