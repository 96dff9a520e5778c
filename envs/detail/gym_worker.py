"""Runs some Gymnasium environments for wick::GymEnvs, which has this text compiled in.

Messages cross the socket on descriptor 3: a uint64 size, a byte for the kind, then the payload.

    Request  Payload                        Reply
    MAKE     JSON settings                  JSON specs; any earlier environments are closed
    RESET    a byte for each environment    the observations of those whose byte is set
    STEP     an action for each             for each, its observation, reward and two end flags
    PROGRESS JSON, for the next episodes    nothing
    TOTALS   nothing                        JSON sums and counts of the numbers in `info`
    EPISODE  an environment's index         JSON means of those, in one episode of an evaluation
    DRAW     nothing                        a picture of the first environment
    JUDGE    achieved, then desired goals   for each pair, a reward and whether it terminates

An observation is its leaves' bytes, in the order of the specs. A reply of any kind but OK is the
text of an error, and is the last. The worker leaves when the socket closes.
"""

from __future__ import annotations

import gc
import importlib
import io
import json
import logging
import os
import random
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from wick_goals import judge
from wick_reports import InfoLog, Totals, draw_without_display, picture
from wick_spaces import (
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

missing: Exception | None = None
try:
    import gymnasium as gym
    import numpy as np
except Exception as error:
    missing = error

MAKE, RESET, STEP = b"M", b"R", b"S"
PROGRESS, TOTALS, EPISODE, DRAW, JUDGE = b"P", b"T", b"E", b"D", b"J"
OK, BAD_INPUT, FAILURE = b"O", b"I", b"F"
HEADER = struct.Struct("=Qc")
OUTCOME = struct.Struct("=f??")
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


def make_env(settings: Json, moved: Json) -> tuple[Any, int]:
    """Returns an environment and its time limit, which is 0 if there is none.

    `moved` has the present values of a curriculum.
    """
    kwargs, atari = json.loads(settings["kwargs"]), settings["atari"]
    limit = settings["max_episode_steps"]
    for key, value in moved.items():
        if key == "max_episode_steps":
            limit = round(value)
        else:
            name = key.removeprefix("kwargs.")
            kwargs[name] = round(value) if isinstance(kwargs.get(name), int) else value
    if limit is None:
        limit = kwargs.get("max_episode_steps")
    if limit is not None:
        # An Atari limit goes outside the preprocessing, so that it counts the agent's steps.
        kwargs["max_episode_steps"] = limit if limit > 0 and not atari else sys.maxsize
    if atari and atari["frame_skip"] > 1:
        kwargs.setdefault("frameskip", 1)
    env = gym.make(settings["id"], **kwargs)
    if atari:
        env = gym.wrappers.AtariPreprocessing(env, **atari)
        if limit and limit > 0:
            env = gym.wrappers.TimeLimit(env, limit)
    if limit is None:
        limit = getattr(env.spec, "max_episode_steps", None)
    return env, max(int(limit or 0), 0)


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
        self.reads_progress = hasattr(env.unwrapped, "wick_progress")

    def start(self, seed: int) -> None:
        self.seed = seed
        observation, info = reset_env(self.env, seed=seed)
        self.has_mask |= self.mask_size > 0 and MASK in info
        if self.exact and self.mask_size > 0 and not self.has_mask:
            self.ask_mask = mask_method(self.env)
            self.has_mask = self.ask_mask is not None
        self.first = self.encode(observation, info)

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
            "reads_progress": self.reads_progress,
            "steps_per_second": float((self.env.metadata or {}).get("render_fps") or 30),
        }

    def layout(self) -> Any:
        """Its specs without their bounds."""

        def unbounded(entry: Json) -> Json:
            return {key: value for key, value in entry.items() if key not in ("low", "high")}

        spec = self.spec()
        return json.loads(json.dumps([spec["observation"], spec["action"]]), object_hook=unbounded)

    def encode(
        self, observation: Any, info: Json, terminated: bool = False, truncated: bool = False
    ) -> bytes:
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
        return b"".join(data)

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

    def reset(self, progress: Json) -> bytes:
        if self.reads_progress:
            self.env.unwrapped.wick_progress = progress["fraction"]
            if self.first is not None:
                self.start(self.seed)
        self.log.begin_episode(progress["evaluation"])
        first, self.first = self.first, None
        self.running = True
        if first is not None:
            return first
        observation, info = reset_env(self.env)
        return self.encode(observation, info)

    def step(self, action: bytes) -> bytes:
        if not self.running:
            raise Refusal("it has no episode under way. Reset it first.")
        result = self.env.step(self.actions.decode(action))
        observation, reward, terminated, truncated, info = result
        terminated, truncated = one_flag(terminated), one_flag(truncated)
        self.running = not (terminated or truncated)
        self.log.add(info, not self.running)
        outcome = OUTCOME.pack(one_reward(reward), terminated, truncated)
        return self.encode(observation, info, terminated, truncated) + outcome


def register_minatar() -> None:
    """MinAtar leaves that to an entry point, which Gymnasium has not read since 1.0."""
    if any(name.startswith("MinAtar/") for name in gym.registry):
        return
    # Without its plotting packages it warns, twice in each worker, that it cannot draw.
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        importlib.import_module("minatar.gym").register_envs()
    finally:
        logging.disable(disabled)


def import_modules(settings: Json) -> None:
    if missing:
        raise missing
    if json.loads(settings["kwargs"]).get("render_mode") == "rgb_array":
        draw_without_display()
    if settings["atari"] or settings["id"].startswith("ALE/") or "NoFrameskip-" in settings["id"]:
        importlib.import_module("ale_py")
    if settings["id"].startswith(("MiniGrid-", "BabyAI-")) and not settings["module"]:
        importlib.import_module("minigrid")
    module = settings["module"]
    if module.endswith(".py"):
        file = Path(module).resolve()
        if not file.is_file():
            raise Refusal(f"there is no file {file} to import.")
        sys.path.insert(0, str(file.parent))
        module = file.stem
    if module:
        importlib.import_module(module)
    if settings["id"].startswith("MinAtar/"):
        register_minatar()


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    summary = f"{type(error).__name__}: {error}"
    kinds = {kind.__name__ for kind in type(error).__mro__}  # Gymnasium itself may be missing.
    if "UnregisteredEnv" in kinds:
        return f"{summary}\nIf a module registers this id, name that module in env.import."
    if "unexpected keyword argument 'render_mode'" in summary:
        return f"{summary}\nTo be filmed, it must take render_mode, and render() an image."
    if "name 'sns' is not defined" in summary:
        return f"MinAtar needs seaborn and Matplotlib to draw. Install them for {sys.executable}."
    if kinds & {"ModuleNotFoundError", "DependencyNotInstalled"}:
        summary += (
            f"\nInstall the package for {sys.executable}, or name another Python in env.python."
            f" A module of your own is looked for in {Path.cwd()}, unless env.import is its file."
        )
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    if frames is None:
        return summary
    return "".join([summary, "\n", *traceback.format_exception(type(error), error, frames)])


class Worker:
    def __init__(self) -> None:
        self.envs: list[Any] = []
        self.slots: list[Slot] = []
        self.id, self.first = "", 0
        self.settings: Json = {}
        self.progress: Json = {}
        self.at, self.stage = 0, "make"  # What to blame.

    def close(self) -> None:
        self.slots.clear()
        while self.envs:
            self.envs.pop(0).close()

    def make(self, payload: bytes) -> bytes:
        if self.envs:
            self.close()
            gc.collect()  # For a simulator that lets go only as it is deleted.
        settings = self.settings = json.loads(payload)
        self.progress = {"fraction": 0.0, "settings": {}, "evaluation": False}
        self.id, self.first, seeds = settings["id"], settings["first"], settings["seeds"]
        import_modules(settings)
        # For environments that draw from these, instead of their own np_random.
        random.seed(seeds[0])
        np.random.seed(seeds[0])
        for index, seed in enumerate(seeds):
            self.at, self.stage = index, "make"
            env, limit = make_env(settings, {})
            self.envs.append(env)
            self.slots.append(Slot(env, limit, settings["exact"]))
            self.stage = "reset"
            self.slots[-1].start(seed)
        return json.dumps([slot.spec() for slot in self.slots]).encode()

    def make_anew(self, index: int) -> None:
        self.stage, old, moved = "make", self.slots[index], self.progress["settings"]
        layout = old.layout()
        old.env.close()
        self.envs[index], limit = make_env(self.settings, moved)
        new = self.slots[index] = Slot(self.envs[index], limit, old.exact)
        new.moved, new.log = moved, old.log
        new.start(random.Random(old.seed).getrandbits(31))
        if new.layout() != layout:
            raise Refusal(f"a curriculum cannot change the shape of a space, and {moved} does.")

    def reset(self, wanted: bytes) -> bytes:
        rows = []
        for index in range(len(self.slots)):
            if not wanted[index]:
                continue
            self.at = index
            if self.slots[index].moved != self.progress["settings"]:
                self.make_anew(index)
            self.stage = "reset"
            rows.append(self.slots[index].reset(self.progress))
        return b"".join(rows)

    def step(self, actions: bytes) -> bytes:
        self.stage, rows = "step", []
        width = len(actions) // len(self.slots)
        for index, slot in enumerate(self.slots):
            self.at = index
            rows.append(slot.step(actions[index * width : (index + 1) * width]))
        return b"".join(rows)

    def set_progress(self, payload: bytes) -> bytes:
        self.progress = json.loads(payload)
        return b""

    def take_totals(self, _: bytes) -> bytes:
        totals: Totals = {}
        for slot in self.slots:
            for name, (total, count) in slot.log.totals.items():
                earlier = totals.get(name, [0, 0])
                totals[name] = [earlier[0] + total, earlier[1] + count]
            slot.log.totals.clear()
        return json.dumps(totals).encode()

    def take_episode(self, index: bytes) -> bytes:
        return json.dumps(self.slots[int(index)].log.take_episode()).encode()

    def draw(self, _: bytes) -> bytes:
        self.at, self.stage = 0, "render"
        return picture(self.envs[0])

    def judge(self, goals: bytes) -> bytes:
        self.at, self.stage = 0, "compute_reward"
        return judge(self.envs[0], goals)

    def answer(self, kind: bytes, payload: bytes) -> tuple[bytes, bytes]:
        try:
            return OK, self.HANDLERS[kind](self, payload)
        except BaseException as error:
            where = f"Environment {self.first + self.at} ({self.id}) failed in {self.stage}"
            text = f"{where}: {explain(error).rstrip()}".encode(errors="replace")
            return FAILURE if self.stage in ("reset", "step") else BAD_INPUT, text

    HANDLERS: ClassVar[dict[bytes, Callable[[Worker, bytes], bytes]]] = {
        MAKE: make,
        RESET: reset,
        STEP: step,
        PROGRESS: set_progress,
        TOTALS: take_totals,
        EPISODE: take_episode,
        DRAW: draw,
        JUDGE: judge,
    }

    def serve(self, channel: socket.socket) -> None:
        with channel.makefile("rb") as requests:
            while len(header := requests.read(HEADER.size)) == HEADER.size:
                size, request = HEADER.unpack(header)
                kind, reply = self.answer(request, requests.read(size))
                channel.sendall(HEADER.pack(len(reply), kind) + reply)
                if kind != OK:
                    return


def outlast_stop_signals() -> None:
    """A scheduler signals every process of a job, and Wick still has to finish its batch."""

    def handle_with(handler: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, handler)

    # Not SIG_IGN, which the programs that an environment starts would inherit.
    handle_with(lambda *_: None)
    os.register_at_fork(after_in_child=lambda: handle_with(signal.SIG_DFL))


class Chatter(io.FileIO):
    """What an environment prints. Nobody may be reading any more, as after Ctrl-C on a pipe."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def main() -> None:
    outlast_stop_signals()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        Chatter(2, "w", closefd=False), errors="backslashreplace", write_through=True
    )
    worker = Worker()
    with socket.socket(fileno=3) as channel, suppress(ConnectionError):
        channel.set_inheritable(False)
        worker.serve(channel)
    worker.close()


if __name__ == "__main__":
    main()
