"""A user's values, as arrays that fit Wick's specs."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays = dict[str, Array]


def as_numpy(value: Any) -> Array:
    """Another library's array crosses through DLPack."""
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value, device="cpu")
    return np.asarray(value)


def converted(value: Any, dtype: Any, name: str) -> Array:
    """It refuses what a cast to whole numbers would change."""
    array = as_numpy(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of numbers, found {value!r:.80}.")
    with np.errstate(invalid="ignore"):
        cast = array.astype(dtype, order="C", copy=False)
    if cast is not array and cast.dtype.kind in "iu" and (cast != array).any():
        raise ValueError(f"{name} holds {array[cast != array].flat[0]}, which is no {cast.dtype}.")
    return cast


def as_rows(array: Array, shape: list[int], count: int, name: str) -> Array:
    """Dimensions of 1 within a row make no difference."""
    found, wanted = ([n for n in sizes if n != 1] for sizes in (array.shape[1:], shape))
    if array.shape[:1] != (count,) or (count > 0 and found != wanted):
        raise ValueError(f"{name} must have the shape {(count, *shape)}, found {array.shape}.")
    return array.reshape(count, *shape)


def row_of(batch: Any, row: int) -> Any:
    """One environment's part of arrays that are nested in dicts and tuples."""
    if isinstance(batch, Mapping):
        return {key: row_of(each, row) for key, each in batch.items() if not key.startswith("_")}
    return tuple(row_of(each, row) for each in batch) if isinstance(batch, tuple) else batch[row]
