"""A saved policy, on NumPy arrays."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from wick_bridge.spaces import MASK, Actions, Json, flat_mask, key_names

from wick import _native
from wick._arrays import Array, Arrays, as_numpy, as_rows, converted, row_of
from wick._batches import actions_in
from wick._configs import StrPath, existing
from wick._results import Columns, read_metrics


def by_key(value: Any, prefix: str = "") -> Json:
    """The leaves of nested dicts and tuples, under dotted keys."""
    if not isinstance(value, Mapping | tuple):
        return {prefix: value}
    leaves: Json = {}
    for level, child in value.items() if isinstance(value, Mapping) else enumerate(value):
        leaves |= by_key(child, ".".join(filter(None, [prefix, *key_names((level,))])))
    return leaves


def check_possible(rows: Array, spec: Json) -> None:
    if not np.isfinite(rows).all():
        raise ValueError(f"{spec['key']} is not finite.")
    if spec["kind"] in ("categorical", "multi_categorical"):
        places = rows - spec.get("starts", 0)
        if ((places < 0) | (places >= spec["counts"])).any():
            raise ValueError(f"{spec['key']} holds a choice that is outside its space.")


class Policy:
    """A trained policy. Its methods take one observation, or a batch with one more dimension.

    An observation is as the environment gives it: an array, or dicts and tuples of arrays. Those
    may be NumPy's, or any that DLPack can hand over. Results are NumPy's.

    Attributes:
        state: What a recurrent policy remembers, with a row for each observation. It is empty
            until the first `act`, and you may save and restore it.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        best: bool = False,
        agent: str = "",
        action_space: Any = None,
        device: str = "cpu",
        seed: int = 0,
    ) -> None:
        self._path = existing(path).absolute()
        self._native = _native.Policy(self._path, best, agent, device, seed)
        self._specs = json.loads(self._native.specs())
        self._actions = None if action_space is None else Actions(action_space, exact=True)
        size = math.prod(self._specs["action"]["shape"])
        if self._actions and sum(leaf.size for leaf in self._actions.leaves) != size:
            raise ValueError(f"The policy's action has {size} numbers, unlike {action_space}.")
        self.state: Arrays = {}

    def act(self, observation: Any, mask: Any = None, *, explore: bool = False) -> Any:
        """The best action that it knows, or with `explore` one drawn from its distribution.

        `mask` marks the legal choices, if the observation has no "action_mask" of its own. An
        action with both discrete and continuous parts comes as a dict.
        """
        inputs, is_one = self._inputs(observation, mask, needs_mask=True)
        rows, self.state = self._native.act(inputs, explore)
        actions = self._structured(rows)
        return row_of(actions, 0) if is_one else actions

    def reset(self, ended: Any = None) -> None:
        """Clears the `state` as episodes end: of every row, or where `ended` is true."""
        if ended is None:
            self.state = {}
        self.state = {key: rows.copy() for key, rows in self.state.items()}
        for rows in self.state.values():
            rows[as_rows(np.atleast_1d(as_numpy(ended)), [], len(rows), "ended") != 0] = 0

    def distribution(self, observation: Any, mask: Any = None, *, action: Any = None) -> Arrays:
        """Its parameters, such as "logits" and "probs", or "loc" and "scale".

        It also has the "entropy" where that has a closed form, and the "log_prob" of an `action`.
        It leaves the `state` as it is. A deterministic policy raises a TypeError.
        """
        inputs, is_one = self._inputs(observation, mask, action, needs_mask=True)
        found = self._native.distribution(inputs)
        return {key: rows[0] for key, rows in found.items()} if is_one else found

    def value(self, observation: Any, action: Any = None) -> Any:
        """What the critic in the run's checkpoint expects: V(s), or with an `action` Q(s, a).

        A Q-value policy gives the value of each choice. Several critics are averaged. It leaves
        the `state` as it is.
        """
        inputs, is_one = self._inputs(observation, None, action, needs_mask=False)
        values = self._native.value(inputs)
        return values[0] if is_one else values

    @property
    def metrics(self) -> Columns:
        """Each column of its run's log, with NaN where a row has no value."""
        return read_metrics(self._path if self._path.is_dir() else self._path.parent)

    def _observed(self, observation: Any) -> list[tuple[Json, Array]]:
        """Those that only a critic reads may be missing."""
        specs = [spec for spec in self._specs["observation"] if spec["key"] != MASK]
        is_lone = len(specs) == 1 and not isinstance(observation, Mapping)
        given = by_key(observation) | by_key(observation, "observation")
        if is_lone and specs[0]["key"] not in given:
            given[specs[0]["key"]] = observation
        found = [
            (spec, converted(given[spec["key"]], spec["dtype"], spec["key"]))
            for spec in specs
            if spec["key"] in given
        ]
        read = {spec["key"] for spec in specs} & set(self._specs["reads"])
        if not found or read - given.keys():
            names = [spec["key"].removeprefix("observation.") for spec in specs]
            raise ValueError(f"The policy reads a dict of {names}, found {observation!r:.80}.")
        return found

    def _inputs(
        self, observation: Any, mask: Any, action: Any = None, *, needs_mask: bool
    ) -> tuple[Arrays, bool]:
        """The step as a batch, and whether it is of one observation."""
        observed = self._observed(observation)
        first_spec, first = observed[0]
        is_one = first.ndim <= len(first_spec["shape"])
        count = 1 if is_one else len(first)
        inputs = {
            spec["key"]: as_rows(rows[None] if is_one else rows, spec["shape"], count, spec["key"])
            for spec, rows in observed
        }
        for spec, _ in observed:
            check_possible(inputs[spec["key"]], spec)
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(MASK)
        if mask is not None:
            inputs[MASK] = self._mask(mask, count, is_one)
        elif needs_mask and any(spec["key"] == MASK for spec in self._specs["observation"]):
            raise ValueError('This policy learnt with a mask. Give mask=info["action_mask"].')
        if action is not None:
            spec = self._specs["action"]
            numbers = converted(self._joined(action, count), spec["dtype"], "action")
            shape = spec["shape"] and [math.prod(spec["shape"])]
            inputs["action"] = as_rows(numbers, shape, count, "action")
        return inputs | self._memory(count), is_one

    def _joined(self, value: Any, count: int) -> Array:
        """The leaves of a mask or an action, end to end in the order of the action's parts."""
        leaves = {name: leaf for name, leaf in by_key(value).items() if leaf is not None}
        names = list(leaves)
        if isinstance(value, Mapping) and len(leaves) > 1:
            order = [part["name"] for part in self._specs["action"].get("parts", [])]
            if self._actions:
                order = [".".join(key_names(path)) for path in self._actions.paths]
            if not leaves.keys() <= set(order):
                raise ValueError(f"The policy does not know {names}. Give load() action_space=.")
            names.sort(key=order.index)
        return np.hstack([as_numpy(leaves[name]).reshape(count, -1) for name in names])

    def _mask(self, mask: Any, count: int, is_one: bool) -> Array:
        action = self._specs["action"]
        flags = sum(sum(part.get("counts", [])) for part in action.get("parts", [action]))
        if self._actions:
            rows = [mask] if is_one else [row_of(mask, row) for row in range(count)]
            mask = np.array([flat_mask(row, self._actions.space) for row in rows])
        legal = as_rows(self._joined(mask, count) != 0, [flags], count, "mask")
        if not legal.any(axis=1).all():
            raise ValueError("The mask leaves no legal action.")
        return legal

    def _memory(self, count: int) -> Arrays:
        memory = {"is_init": np.zeros((count, 1), bool)}
        for spec in self._specs["state"]:
            rows = self.state.get(spec["key"], np.zeros((count, *spec["shape"]), spec["dtype"]))
            if len(rows) != count:
                raise ValueError(
                    f"The policy remembers {len(rows)} episodes, and this batch has {count}. "
                    "Call reset() first."
                )
            memory[spec["key"]] = converted(rows, spec["dtype"], spec["key"])
        return memory

    def _structured(self, rows: Array) -> Any:
        if self._actions:
            return actions_in(self._actions, rows)
        spec = self._specs["action"]
        rows, parts = rows.reshape(len(rows), math.prod(spec["shape"])), {}
        for part in spec.get("parts", [spec]):
            size = math.prod(part["shape"])
            own, rows = rows[:, :size], rows[:, size:]
            if "low" in part:
                low = [-math.inf if bound is None else bound for bound in part["low"]]
                high = [math.inf if bound is None else bound for bound in part["high"]]
                own = np.clip(np.where(part.get("whole", False), np.rint(own), own), low, high)
            parts[part.get("name")] = own.astype(part["dtype"]).reshape(len(own), *part["shape"])
        return parts.get(None, parts)


def load(
    path: StrPath,
    *,
    best: bool = False,
    agent: str = "",
    action_space: Any = None,
    device: str = "cpu",
    seed: int = 0,
) -> Policy:
    """The policy of a run's folder, or of a policy file.

    Args:
        best: Take the best policy of the evaluations during the run, instead of the last.
        agent: Of several agents, the group or the agent whose policy to take.
        action_space: Gymnasium's space, for actions that are shaped and nested as it is.
        seed: For `act` with `explore`.
    """
    return Policy(path, best=best, agent=agent, action_space=action_space, device=device, seed=seed)
