"""Computes a case again from the inputs and weights in its file, and compares the results."""

import math
from pathlib import Path

from safetensors import SafetensorError
from torch import Tensor

from reference.case import Case, Options, Tensors
from reference.files import load

# Of |difference| / (1 + |stored|), as in tests/reference/reference_file.cc.
TOLERANCE = 1e-4
# The tests skip these too: a version number, and a wrong V-trace advantage from TorchRL 0.12.
IGNORED = {"sb3_contrib", "out/advantage_unsplit"}


class Mismatch(Exception):
    """The file cannot be compared with the case."""


def require_same_options(options: Options, stored: Options) -> None:
    for key in sorted((options.keys() | stored.keys()) - IGNORED):
        now, then = options.get(key, "absent"), stored.get(key, "absent")
        if now != then:
            raise Mismatch(f"the option {key} is {now}, but {then} in the file")


def require_same_layout(tensors: Tensors, stored: Tensors) -> None:
    def layout(tensor: Tensor | None) -> str:
        return "absent" if tensor is None else f"{tensor.dtype} {list(tensor.shape)}"

    for key in sorted((tensors.keys() | stored.keys()) - IGNORED):
        now, then = layout(tensors.get(key)), layout(stored.get(key))
        if now != then:
            raise Mismatch(f"{key} is {now}, but {then} in the file")


def difference(actual: Tensor, stored: Tensor) -> float:
    actual, stored = actual.detach().double(), stored.double()
    return float(((actual - stored).abs() / (1 + stored.abs())).nan_to_num(math.inf).max())


def largest_difference(case: Case, path: Path) -> tuple[float, str]:
    """Returns it with the name of its tensor, or with no name if nothing differs."""
    try:
        options, stored = load(path)
    except FileNotFoundError:
        raise Mismatch(f"{path} is missing") from None
    except (OSError, SafetensorError, ValueError) as error:
        raise Mismatch(f"{path} is unreadable: {error}") from None
    given = {key: stored.pop(key) for key in list(stored) if key.startswith(("in/", "param/"))}
    require_same_layout(case.given, given)
    require_same_options(case.options, options)
    for key, tensor in case.given.items():
        tensor.detach().copy_(given[key])
    results = case.compute()
    require_same_layout(results, stored)
    largest, key = max((difference(tensor, stored[key]), key) for key, tensor in results.items())
    return largest, key if largest else ""
