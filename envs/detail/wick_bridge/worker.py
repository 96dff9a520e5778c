"""Runs some Gymnasium or PettingZoo environments for wick::GymEnvs.

Messages cross the socket on descriptor 3: a uint64 size, a byte for the kind, then the payload.

    Request  Payload                        Reply
    MAKE     JSON settings                  JSON specs; any earlier environments are closed
    RESET    a byte for each environment    the observations of those whose byte is set
    STEP     an action for each             for each, its observation, reward and three end flags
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
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from wick_bridge.goals import judge
from wick_bridge.reports import InfoLog, Totals, draw_without_display, picture
from wick_bridge.slot import Slot, innermost, reads_progress
from wick_bridge.spaces import Json, Refusal
from wick_bridge.zoo import ZooSlot, make_zoo_env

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
HANDLERS = {
    MAKE: "make",
    RESET: "reset",
    STEP: "step",
    PROGRESS: "set_progress",
    TOTALS: "take_totals",
    EPISODE: "take_episode",
    DRAW: "draw",
    JUDGE: "judge",
}


def arguments(settings: Json, moved: Json) -> tuple[Json, int | None]:
    """The kwargs and the time limit. `moved` has the present values of a curriculum."""
    kwargs, limit = json.loads(settings["kwargs"]), settings["max_episode_steps"]
    for key, value in moved.items():
        if key == "max_episode_steps":
            limit = round(value)
        else:
            name = key.removeprefix("kwargs.")
            kwargs[name] = round(value) if isinstance(kwargs.get(name), int) else value
    return kwargs, limit


def make_env(settings: Json, moved: Json) -> tuple[Any, int]:
    """Returns an environment and its time limit, which is 0 if there is none."""
    (kwargs, limit), atari = arguments(settings, moved), settings["atari"]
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


def slot_of(env: Any, limit: int, exact: bool) -> Slot:
    try:
        return Slot(env, limit, exact)
    except BaseException:
        env.close()
        raise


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
        loaded = sys.modules.get(file.stem)
        if loaded and Path(getattr(loaded, "__file__", None) or "").resolve() != file:
            raise Refusal(f"Python already has a module named {file.stem}. Rename {file.name}.")
        sys.path.insert(0, str(file.parent))
        module = file.stem
    if module:
        importlib.import_module(module)
    if settings["id"].startswith("MinAtar/"):
        register_minatar()


def seed_globals(seed: int) -> None:
    """For environments that draw from these, instead of their own np_random."""
    random.seed(seed)
    np.random.seed(seed)


def resumed_seed(seed: int, fraction: float) -> int:
    return random.Random(f"{seed}/{fraction}").getrandbits(31)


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
        self.slots: list[Slot | ZooSlot] = []
        self.id, self.first = "", 0
        self.settings: Json = {}
        self.progress: Json = {}
        self.at, self.stage = 0, "make"  # What to blame.

    def prepare(self) -> None:
        import_modules(self.settings)
        seed_globals(self.settings["seeds"][0])

    def make_slot(self, moved: Json) -> Slot | ZooSlot:
        settings = self.settings
        if not settings["pettingzoo"]:
            return slot_of(*make_env(settings, moved), settings["exact"])
        kwargs, limit = arguments(settings, moved)
        return ZooSlot(make_zoo_env(settings["id"], kwargs), limit or 0, settings["teams"])

    def close(self) -> None:
        while self.slots:
            self.slots.pop(0).env.close()

    def make(self, payload: bytes) -> bytes:
        if self.slots:
            self.close()
            gc.collect()  # For a simulator that lets go only as it is deleted.
        settings = self.settings = json.loads(payload)
        self.progress = {"fraction": 0.0, "settings": {}, "evaluation": False}
        self.id, self.first, seeds = settings["id"], settings["first"], settings["seeds"]
        self.prepare()
        for index, seed in enumerate(seeds):
            self.at, self.stage = index, "make"
            self.slots.append(self.make_slot({}))
            self.stage = "reset"
            self.slots[-1].start(seed)
        return json.dumps([slot.spec() for slot in self.slots]).encode()

    def make_anew(self, index: int) -> None:
        self.stage, old, moved = "make", self.slots[index], self.progress["settings"]
        layout = old.layout()
        old.env.close()
        new = self.slots[index] = self.make_slot(moved)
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
            rows.append(self.begin_episode(self.slots[index]))
        return b"".join(rows)

    def begin_episode(self, slot: Slot | ZooSlot) -> bytes:
        """A slot has its first episode ready. It begins again if the run's progress changes it."""
        if reads_progress(slot.env):
            innermost(slot.env).wick_progress = self.progress["fraction"]
        if slot.first is not None:
            if at := self.progress.get("resumed_at"):
                slot.start(resumed_seed(slot.seed, at))
            elif reads_progress(slot.env):
                slot.start(slot.seed)
        slot.log.begin_episode(self.progress["evaluation"])
        return slot.reset()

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

    def logs(self) -> list[InfoLog]:
        return [slot.log for slot in self.slots]

    def take_totals(self, _: bytes) -> bytes:
        totals: Totals = {}
        for log in self.logs():
            for name, (total, count) in log.totals.items():
                earlier = totals.get(name, [0, 0])
                totals[name] = [earlier[0] + total, earlier[1] + count]
            log.totals.clear()
        return json.dumps(totals).encode()

    def take_episode(self, index: bytes) -> bytes:
        return json.dumps(self.logs()[int(index)].take_episode()).encode()

    def draw(self, _: bytes) -> bytes:
        self.at, self.stage = 0, "render"
        return picture(self.slots[0].env)

    def judge(self, goals: bytes) -> bytes:
        self.at, self.stage = 0, "compute_reward"
        return judge(self.slots[0].env, goals)

    def answer(self, kind: bytes, payload: bytes) -> tuple[bytes, bytes]:
        try:
            return OK, getattr(self, HANDLERS[kind])(payload)
        except BaseException as error:
            return FAILURE if self.stage in ("reset", "step") else BAD_INPUT, self.report(error)

    def where(self) -> str:
        return f"Environment {self.first + self.at} ({self.id}) failed in {self.stage}"

    def report(self, error: BaseException) -> bytes:
        return f"{self.where()}: {explain(error).rstrip()}".encode(errors="replace")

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
    warnings.filterwarnings("ignore", "Your system is avx2 capable")  # pygame, in every worker.
    outlast_stop_signals()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        Chatter(2, "w", closefd=False), errors="backslashreplace", write_through=True
    )
    worker = Worker()
    with socket.socket(fileno=3) as channel, suppress(ConnectionError):
        channel.set_inheritable(False)
        worker.serve(channel)
    worker.close()
