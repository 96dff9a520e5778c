"""The bridge's worker, for one of Gymnasium's vector environments."""

import json
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from wick_bridge.reports import InfoLog
from wick_bridge.spaces import MASK, Json, Refusal
from wick_bridge.worker import resumed_seed

from wick._arrays import Array
from wick._batches import Batches, actions_in
from wick._hosted import Host, ReportingWorker


def as_bytes(columns: list[Array]) -> Array:
    """The columns side by side, with a row of bytes for each environment."""
    return np.hstack([np.ascontiguousarray(c).reshape(len(c), -1).view(np.uint8) for c in columns])


def info_of(infos: Json, row: int) -> Json:
    """Beside each key, one with an underscore marks the environments that have it."""
    return {
        key: info_of(values, row) if isinstance(values, dict) else values[row]
        for key, values in infos.items()
        if isinstance(values, dict | np.ndarray)
        and not str(key).startswith("_")
        and (f"_{key}" not in infos or infos[f"_{key}"][row])
    }


def batch_of_one(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: batch_of_one(each) for key, each in value.items()}
    return tuple(map(batch_of_one, value)) if isinstance(value, tuple) else np.asarray(value)[None]


class VectorWorker(ReportingWorker):
    """Wick resets each environment as its episode ends. One that resets only in its next step is
    shown as having a discarded episode of that one step.

    With `may_spare`, Wick may ask for fewer environments than there are. The others copy actions.
    """

    def __init__(self, env: Any, may_spare: bool, host: Host) -> None:
        super().__init__(host)
        self.env, self.may_spare = env, may_spare
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.info_logs = [InfoLog() for _ in range(env.num_envs)]
        self.nobody = np.zeros(env.num_envs, bool)
        self.at_start = self.resets_next = self.nobody

    def where(self) -> str:
        return f"The vector environment ({self.id}) failed in {self.stage}"

    def logs(self) -> list[InfoLog]:
        return self.info_logs

    def make(self, payload: bytes) -> bytes:
        env, settings = self.env, json.loads(payload)
        self.settings = settings
        self.prepare()
        self.id, self.count, self.stage = settings["id"], len(settings["seeds"]), "make"
        self.progress = {"evaluation": False}
        if settings["max_episode_steps"] or json.loads(settings["kwargs"]):
            raise Refusal("it is already made, so remove env.max_episode_steps and env.kwargs.")
        self.stage = "reset"
        observations, infos = env.reset(seed=settings["seeds"][0])
        ask = getattr(env.unwrapped, "call", None)
        self.asks_masks = bool(
            ask and MASK not in infos and ask("has_wrapper_attr", "action_masks")[0]
        )
        if self.asks_masks and self.mode == AutoresetMode.SAME_STEP:
            raise Refusal("action_masks() is lost in a reset in the same step. Use another mode.")
        self.batches = Batches(
            env.single_observation_space, env.single_action_space, MASK in infos or self.asks_masks
        )
        has_enough = self.may_spare and self.count < env.num_envs and not self.batches.slot.has_mask
        if self.count != env.num_envs and not has_enough:
            raise Refusal(
                f"it has {env.num_envs} environments, and this needs {self.count} at a time. "
                "Give env= a function that makes a single one."
            )
        self.begin(observations, infos)
        return json.dumps([self.batches.spec]).encode()

    def encode(self, observations: Any, infos: Json, are_last: Array) -> Array:
        masks = infos.get(MASK)
        if self.asks_masks:
            masks = list(self.env.unwrapped.call("action_masks"))
        return as_bytes(list(self.batches.inputs(observations, masks, are_last).values()))

    def begin(self, observations: Any, infos: Json) -> None:
        self.rows = self.encode(observations, infos, self.nobody)
        self.at_start, self.resets_next = ~self.nobody, self.nobody

    def reset_some(self, which: Array) -> None:
        if self.mode != AutoresetMode.DISABLED:
            raise Refusal("only with AutoresetMode.DISABLED can some episodes be cut short.")
        observations, infos = self.env.reset(options={"reset_mask": which.copy()})
        self.rows[which] = self.encode(observations, infos, ~which)[which]
        self.at_start = self.at_start | which

    def reset(self, wanted: bytes) -> bytes:
        self.stage, which = "reset", self.nobody.copy()
        if (at := self.progress.pop("resumed_at", 0)) and self.at_start.all():
            self.begin(*self.env.reset(seed=resumed_seed(self.settings["seeds"][0], at)))
        which[: self.count] = np.frombuffer(wanted, bool)
        under_way = which & ~self.at_start & ~self.resets_next
        if under_way.any() and which[: self.count].all():
            self.begin(*self.env.reset())
        elif under_way.any():
            self.reset_some(under_way)
        for row in np.flatnonzero(which):
            self.info_logs[row].begin_episode(self.progress["evaluation"])
        return bytes(self.rows[which].tobytes())

    def step(self, actions: bytes) -> bytes:
        self.stage, codec = "step", self.batches.slot.actions
        given = np.frombuffer(actions, codec.dtype).reshape(self.count, -1)
        everyones = np.resize(given, (self.env.num_envs, given.shape[1]))
        observations, rewards, *flags, infos = self.env.step(actions_in(codec, everyones))
        terminated, truncated = (np.asarray(flag, bool) for flag in flags)
        done, void = terminated | truncated, self.resets_next
        resets_now = done if self.mode == AutoresetMode.SAME_STEP else self.nobody

        self.rows = self.encode(observations, infos, done & ~resets_now)
        shown = self.rows.copy()
        for row in np.flatnonzero(resets_now):
            last, info = infos["final_obs"][row], info_of(infos.get("final_info", {}), int(row))
            masks = {MASK: [info[MASK]]} if MASK in info else {}
            shown[row] = self.encode(batch_of_one(last), masks, done[[row]])[0]
        for row in np.flatnonzero(~void if infos else done):
            own = infos.get("final_info", {}) if resets_now[row] else infos
            self.info_logs[row].add(info_of(own, int(row)), bool(done[row]))

        self.at_start = void | resets_now
        self.resets_next = done if self.mode == AutoresetMode.NEXT_STEP else self.nobody
        if self.mode == AutoresetMode.DISABLED and done[self.count :].any():
            self.reset_some(done & (np.arange(len(done)) >= self.count))
        columns = [shown, np.asarray(rewards, np.float32), terminated, truncated, void]
        return bytes(as_bytes(columns)[: self.count].tobytes())

    def draw(self, _: bytes) -> bytes:
        raise Refusal("it cannot be filmed. Give env= a function that makes a single one.")

    def judge(self, goals: bytes) -> bytes:
        raise Refusal("it cannot judge goals. Give env= a function that makes a single one.")
