"""What a case is, and the list of all cases."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import torch

from reference.sizes import Sizes

Options = dict[str, Any]
Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Case:
    # Every option that affects the numbers.
    options: Options
    # The file's in/ and param/ tensors. They share memory with what `compute` reads.
    given: Tensors
    # Returns the file's out/ and grad/ tensors. It is called once.
    compute: Callable[[], Tensors]


Maker = Callable[..., Case]
CASES: dict[str, Callable[[Sizes], Case]] = {}


def case(name: str, **options: Any) -> Callable[[Maker], Maker]:
    """Registers `function(sizes, **options)` as the case `name`. Stack it for variants.

    An option that the name mentions in braces lists several values, and each makes a case:
    `@case("dqn_{encoding}", encoding=("categorical", "one_hot"))` makes two.
    """
    varied = [key for key in options if f"{{{key}}}" in name]

    def register(function: Maker) -> Maker:
        for values in product(*(options[key] for key in varied)):
            chosen = options | dict(zip(varied, values, strict=True))
            full_name = name.format_map(chosen)
            if full_name in CASES:
                raise ValueError(f"Two cases are named {full_name}.")
            CASES[full_name] = partial(function, **chosen)
        return function

    return register


def draw(name: str, seed: int) -> Case:
    # One stream for each case, so that adding a case changes no other.
    torch.manual_seed(zlib.crc32(f"{seed}/{name}".encode()))
    return CASES[name](Sizes.for_seed(seed))
