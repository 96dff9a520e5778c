"""The sizes of batches and networks."""

import random
from dataclasses import dataclass
from typing import Self

COMMITTED_SEED = 1


@dataclass(frozen=True)
class Sizes:
    batch: int = 32
    observation: int = 4
    hidden: tuple[int, ...] = (16, 16)
    choices: int = 3  # Discrete actions.
    action: int = 2  # Continuous action dimensions.
    atoms: int = 11
    envs: int = 4
    time: int = 24
    transitions: int = 300
    quantiles: int = 7

    @classmethod
    def for_seed(cls, seed: int) -> Self:
        """Round sizes for the committed cases. Other seeds draw odd ones, which fill no vector."""
        if seed == COMMITTED_SEED:
            return cls()
        rng = random.Random(seed)

        def odd(low: int, high: int) -> int:
            return rng.randrange(low, high + 1, 2)

        return cls(
            batch=odd(35, 45),
            observation=odd(5, 7),
            hidden=(odd(17, 21), odd(11, 15)),
            choices=5,
            action=3,
            atoms=odd(13, 17),
            envs=odd(5, 7),
            time=odd(27, 37),
            transitions=odd(301, 311),
            quantiles=odd(9, 13),
        )
