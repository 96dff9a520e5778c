"""Batches of Gymnasium's values as Wick's rows, and back. The bridge says what the spaces mean."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from wick_bridge.slot import Slot
from wick_bridge.spaces import MASK, Actions, Json, Numbers, Refusal, assemble, flat_mask

from wick._arrays import Array, Arrays, as_numpy, as_rows, converted, row_of


def actions_in(actions: Actions, rows: Array) -> Any:
    """Wick's actions as a batch of the space's."""
    rows, values = rows.reshape(len(rows), sum(leaf.size for leaf in actions.leaves)), []
    for leaf in actions.leaves:
        own, rows = rows[:, : leaf.size], rows[:, leaf.size :]
        if isinstance(leaf, Numbers):
            own = np.clip(np.rint(own) if leaf.whole else own, leaf.low, leaf.high)
        values.append(own.astype(leaf.space.dtype).reshape(len(own), *leaf.space.shape))
    return assemble(actions.space, iter(values))


class Batches:
    def __init__(self, observation_space: Any, action_space: Any, has_mask: bool) -> None:
        spaces = SimpleNamespace(
            observation_space=observation_space,
            action_space=action_space,
            unwrapped=None,
            metadata={},
        )
        self.slot = Slot(spaces, 0, exact=True)
        self.slot.has_mask |= has_mask and self.slot.mask_size > 0
        self.spec: Json = self.slot.spec()

    def inputs(self, observations: Any, masks: Any, are_last: Array) -> Arrays:
        """In the order of the spec. Nothing acts on a row that is an episode's last."""
        inputs = {}
        for (path, leaf), entry in zip(
            self.slot.leaves.items(), self.spec["observation"], strict=False
        ):
            value = observations
            try:
                for level in path:
                    value = value[level]
            except (LookupError, TypeError):
                raise Refusal(
                    f"{leaf.name} is missing. Give a batch for each of its entries."
                ) from None
            if isinstance(leaf, Numbers):
                dtype, shape = leaf.dtype, entry["shape"]
            else:
                dtype, shape = np.dtype(np.int64), [] if leaf.single else [leaf.size]
            array = converted(value, dtype, leaf.name)
            inputs[".".join(entry["key"])] = as_rows(array, shape, len(are_last), leaf.name)
        if self.slot.has_mask:
            given = observations[MASK] if self.slot.observes_mask else masks
            inputs[MASK] = self.masks(given, are_last)
        return inputs

    def masks(self, given: Any, are_last: Array) -> Array:
        shape = (len(are_last), self.slot.mask_size)
        if are_last.all() and given is None:
            return np.ones(shape, bool)
        if given is None:
            raise Refusal(f"{MASK} is missing. Give one with every observation.")
        if getattr(given, "shape", None) == shape:
            legal = as_numpy(given).astype(bool)
        else:
            space = self.slot.actions.space
            rows = [flat_mask(row_of(given, row), space) for row in range(shape[0])]
            legal = as_rows(np.array(rows), [shape[1]], shape[0], MASK)
        is_empty = ~legal.any(axis=1)
        if (is_empty & ~are_last).any():
            raise Refusal(f"{MASK} leaves no legal action. Allow one that waits.")
        legal[is_empty] = True
        return legal
