"""Gymnasium's spaces as Wick's specs, and their values as bytes, for the worker."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

with suppress(Exception):  # The worker reports it.
    import numpy as np
    from gymnasium import spaces

MASK = "action_mask"

Json = dict[str, Any]
Levels = tuple[Any, ...]


class Refusal(ValueError):
    """A problem that needs no traceback."""


def array_of(value: Any, shape: tuple[int, ...], name: str, exact: bool) -> Any:
    """Numbers in the layout of a space. Dimensions of 1 make no difference to that."""
    if value is None:
        raise Refusal(f"{name} is None.")
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            array = np.asarray(array.tolist(), np.float64)
    except (TypeError, ValueError):
        raise Refusal(f"{name} is not an array of real numbers: {value!r:.80}") from None
    if array.shape == shape:
        return array
    size = int(np.prod(shape))
    if array.size != size:
        raise Refusal(f"{name} has the shape {array.shape}, and its space has {size} elements.")
    found, wanted = ([n for n in sizes if n != 1] for sizes in (array.shape, shape))
    in_order = min(len(found), len(wanted)) <= 1  # One is flat, so reshaping moves nothing.
    if found != wanted and (exact or not in_order):
        raise Refusal(
            f"{name} has the shape {array.shape}, and its space has {shape}. Make them agree"
            + (", or have it reshaped with edition: 1." if in_order else ".")
        )
    return array


def as_integers(array: Any, dtype: Any, name: str, exact: bool) -> Any:
    """Refuses what a cast would wrap round or, if `exact`, cut short."""
    if array.dtype == dtype:
        return array
    with np.errstate(invalid="ignore"):
        cast = array.astype(dtype)
    wrapped = cast != (np.trunc(array) if array.dtype.kind == "f" else array)
    changed = cast != array if exact and not wrapped.any() else wrapped
    if changed.any():
        raise Refusal(
            f"{name} holds {array[changed].flat[0]}, which is no {np.dtype(dtype).name}. "
            "Fix the values, or give the space another type."
            + ("" if wrapped.any() else " With edition: 1, fractions are dropped.")
        )
    return cast


def inward(bound: Any, towards: float) -> Any:
    """The nearest float32 that is not outside."""
    with np.errstate(over="ignore"):
        near = bound.astype(np.float32)
    outside = np.isfinite(near) & (near < bound if towards > 0 else near > bound)
    return np.where(outside, np.nextafter(near, np.float32(towards)), near)


def bounds(values: Any) -> list[float | None]:
    """A single bound stands for all, and None for infinity."""
    with np.errstate(over="ignore"):
        flat = np.ravel(values).astype(np.float32)
    if (flat == flat[:1]).all():
        flat = flat[:1]
    return [float(bound) if np.isfinite(bound) else None for bound in flat]


class Numbers:
    """A Box, or a MultiBinary that is observed."""

    def __init__(self, space: Any, name: str, exact: bool) -> None:
        self.space, self.name, self.exact = space, name, exact
        self.size = int(np.prod(space.shape))
        self.whole = space.dtype.kind != "f"
        self.dtype = np.dtype(np.uint8 if space.dtype == np.uint8 else np.float32)
        self.low = np.broadcast_to(getattr(space, "low", 0), space.shape).ravel()
        self.high = np.broadcast_to(getattr(space, "high", 1), space.shape).ravel()

    def spec(self) -> Json:
        shape = [int(size) for size in self.space.shape] or [1]
        limits = {"low": bounds(self.low), "high": bounds(self.high)}
        return {"type": self.dtype.name, "shape": shape, **limits}

    def action_bounds(self) -> tuple[Any, Any]:
        """In float32, such that every number between them is one that the space contains."""
        if not self.exact or self.space.dtype != np.float64:
            return self.low, self.high
        low, high = inward(self.low, np.inf), inward(self.high, -np.inf)
        locked = self.low == self.high
        with np.errstate(invalid="ignore", over="ignore"):
            too_narrow = ~locked & (high - low < 100 * np.abs(np.spacing(low)))
        if too_narrow.any():
            raise Refusal(
                f"{self.name} is {self.space}, and float32 has too few numbers in that range. "
                "Measure the action from the middle of it."
            )
        return np.where(locked, self.low, low), np.where(locked, self.low, high)

    def encode(self, value: Any) -> bytes:
        array = array_of(value, self.space.shape, self.name, self.exact)
        if self.dtype == np.uint8:
            return bytes(as_integers(array, np.uint8, self.name, self.exact).tobytes())
        return bytes(array.astype(np.float32, copy=False).tobytes())

    def decode(self, numbers: Any) -> Any:
        if self.whole:
            numbers = np.clip(np.rint(numbers), self.low, self.high)
        elif self.space.dtype == np.float64:
            # What is outside only by float32's rounding goes onto the bound.
            inside = np.clip(numbers, self.low, self.high)
            numbers = np.where(inside.astype(np.float32) == numbers, inside, numbers)
        return numbers.astype(self.space.dtype).reshape(self.space.shape)


class Choices:
    """A Discrete or a MultiDiscrete, or a MultiBinary action."""

    def __init__(self, space: Any, name: str, exact: bool) -> None:
        self.space, self.name, self.exact = space, name, exact
        self.single = isinstance(space, spaces.Discrete)
        counts = space.n if self.single else getattr(space, "nvec", 2)
        self.counts: list[int] = np.broadcast_to(counts, space.shape).ravel().tolist()
        start = np.broadcast_to(getattr(space, "start", 0), space.shape).ravel().astype(np.int64)
        self.shift = 0 * start if exact else start  # From Wick's values to the space's.
        self.starts: list[int] = (start - self.shift).tolist()
        self.size = len(self.counts)

    def spec(self) -> Json:
        kind = "choice" if self.single else "choices"
        return {"type": kind, "counts": self.counts, "starts": self.starts}

    def check(self, choices: Any) -> None:
        for choice, start, count in zip(choices.tolist(), self.starts, self.counts, strict=True):
            if not 0 <= choice - start < count:
                raise Refusal(f"{self.name} is {choices + self.shift}, outside {self.space}.")

    def encode(self, value: Any) -> bytes:
        array = array_of(value, self.space.shape, self.name, self.exact)
        choices = as_integers(array, np.int64, self.name, self.exact).ravel() - self.shift
        self.check(choices)
        return bytes(choices.tobytes())

    def decode(self, choices: Any) -> Any:
        choices = choices.astype(np.int64, copy=False)
        self.check(choices)
        values = (choices + self.shift).astype(self.space.dtype)
        return values[0] if self.single else values.reshape(self.space.shape)


def parts(space: Any) -> Json | dict[int, Any] | None:
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def leaves(space: Any, path: Levels = ()) -> Iterator[tuple[Levels, Any]]:
    if (children := parts(space)) is None:
        yield path, space
        return
    for level, child in children.items():
        yield from leaves(child, (*path, level))


def is_numeric(space: Any) -> bool:
    return isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    )


def codec(space: Any, role: str, path: Levels, exact: bool) -> Numbers | Choices:
    name = f"the {role}" + "".join(f"[{level!r}]" for level in path)
    if not is_numeric(space):
        raise Refusal(
            f"{name} is a {type(space).__name__} space. Wick takes Box, Discrete, MultiDiscrete, "
            "MultiBinary, and Dicts and Tuples of them: convert it with a wrapper."
        )
    observed_bits = isinstance(space, spaces.MultiBinary) and role == "observation"
    kind = Numbers if isinstance(space, spaces.Box) or observed_bits else Choices
    return kind(space, name, exact)


def key_names(path: Levels) -> tuple[str, ...]:
    """In Wick's keys, a dot separates levels."""
    return tuple(str(level).replace(".", "_") for level in path)


def check_names_differ(paths: Iterable[Levels], role: str) -> None:
    seen: dict[tuple[str, ...], Levels] = {}
    for path in (whole[: end + 1] for whole in paths for end in range(len(whole))):
        names = key_names(path)
        if (other := seen.setdefault(names, path)) != path:
            raise Refusal(
                f"the {role}'s keys {other[-1]!r} and {path[-1]!r} would both be named "
                f"{names[-1]!r}: rename one with a wrapper."
            )


def assemble(space: Any, values: Iterator[Any]) -> Any:
    """Nests the values of a space's leaves as the space is nested."""
    if (children := parts(space)) is None:
        return next(values)
    nested = {level: assemble(child, values) for level, child in children.items()}
    return nested if isinstance(space, spaces.Dict) else tuple(nested.values())


def box_spec(boxes: list[Numbers]) -> Json:
    """Continuous actions, end to end."""
    sides = zip(*(box.action_bounds() for box in boxes), strict=True)
    low, high = (np.concatenate(side) for side in sides)
    whole = [box.whole and box.exact for box in boxes for _ in range(box.size)]
    limits = {"low": bounds(low), "high": bounds(high), "whole": whole}
    return {"type": "float32", "shape": [low.size], **limits}


class Actions:
    """An action space as one vector: its leaves, end to end."""

    def __init__(self, space: Any, exact: bool) -> None:
        self.space = space
        found = dict(leaves(space))
        if not found:
            raise Refusal(f"the action space {space} is empty.")
        self.mixed = len({isinstance(leaf, spaces.Box) for leaf in found.values()}) > 1
        self.paths = list(found)
        self.leaves = [codec(found[path], "action", path, exact or self.mixed) for path in found]
        self.boxes = [leaf for leaf in self.leaves if isinstance(leaf, Numbers)]
        self.choices = [leaf for leaf in self.leaves if isinstance(leaf, Choices)]
        self.counts = [count for leaf in self.choices for count in leaf.counts]
        self.dtype = np.float32 if self.boxes else np.int64

    def spec(self) -> Json:
        if self.mixed:
            check_names_differ(self.paths, "action")
            specs = [box_spec([x]) if isinstance(x, Numbers) else x.spec() for x in self.leaves]
            named = zip(self.paths, specs, strict=True)
            return {"parts": [{"key": key_names(path), **spec} for path, spec in named]}
        if self.boxes:
            return box_spec(self.boxes)
        if len(self.choices) == 1:
            return self.choices[0].spec()
        starts = [start for leaf in self.choices for start in leaf.starts]
        return {"type": "choices", "counts": self.counts, "starts": starts}

    def decode(self, data: bytes) -> Any:
        row, values = np.frombuffer(data, self.dtype), []
        for leaf in self.leaves:
            values.append(leaf.decode(row[: leaf.size]))
            row = row[leaf.size :]
        return assemble(self.space, iter(values))


def binary_mask(mask: Any) -> Any:
    """In Gymnasium's mask of a MultiBinary, 0 or 1 forces that value, and 2 allows either."""
    if mask.dtype == bool:
        raise Refusal(
            f"{MASK} has one bool for each bit of a MultiBinary, which could mean two things. Give "
            "0, 1 or 2 for each as Gymnasium does, or two flags: whether it may be 0, and be 1."
        )
    return np.stack([mask != 1, mask != 0], axis=-1).ravel()


def flat_mask(mask: Any, space: Any) -> Any:
    """Gymnasium nests the masks of several choices. They are joined in the order of the space."""
    children = parts(space)
    if isinstance(space, spaces.Box):
        return np.zeros(0, bool)
    if mask is None and space is not None:
        return np.ones(sum(Actions(space, exact=True).counts), bool)
    if isinstance(mask, dict):
        boxes = {key for key, part in (children or {}).items() if isinstance(part, spaces.Box)}
        if children is None or mask.keys() | boxes != children.keys():
            raise Refusal(f"{MASK} has the keys {list(mask)}, and the action space is {space}.")
        return np.concatenate([flat_mask(mask.get(key), part) for key, part in children.items()])
    if isinstance(space, spaces.MultiBinary) and np.size(mask) == np.prod(space.shape):
        return binary_mask(np.ravel(mask))
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        inner = list(children.values()) if children else []
        inner = inner if len(inner) == len(mask) else [None] * len(mask)
        return np.concatenate([flat_mask(*pair) for pair in zip(mask, inner, strict=True)])
    return np.ravel(mask) != 0
