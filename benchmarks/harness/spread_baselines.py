"""Prints the mean returns of a random and two scripted policies on simple_spread_v4, as JSON."""

import json
import sys
from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np
from mpe2 import simple_spread_v4

PUSH = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
Seen = list[Any]  # Each agent's observation: velocity, position, and then the landmarks from there.


def offset(own: Any, landmark: int) -> Any:
    return own[4 + 2 * landmark : 6 + 2 * landmark]


def push_towards(own: Any, landmark: int) -> int:
    """The push after which it would coast to a stop nearest to the landmark."""
    stops = 0.1 * own[:2] + 0.4 * (0.75 * own[:2] + 0.5 * PUSH)
    return int(np.linalg.norm(offset(own, landmark) - stops, axis=1).argmin())


def by_number(seen: Seen) -> list[int]:
    return [push_towards(own, agent) for agent, own in enumerate(seen)]


def by_distance(seen: Seen) -> list[int]:
    def total(landmarks: tuple[int, ...]) -> float:
        return sum(
            float(np.linalg.norm(offset(*pair))) for pair in zip(seen, landmarks, strict=True)
        )

    nearest = min(permutations(range(len(seen))), key=total)
    return [push_towards(*pair) for pair in zip(seen, nearest, strict=True)]


def mean_return(policy: Callable[[Seen], list[int]], episodes: int) -> float:
    env, total = simple_spread_v4.parallel_env(), 0.0
    for seed in range(episodes):
        seen, _ = env.reset(seed=seed)
        while env.agents:
            actions = policy([seen[agent] for agent in env.agents])
            seen, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
            total += float(np.mean(list(rewards.values())))
    return total / episodes


def main() -> None:
    rng = np.random.default_rng(0)
    policies: dict[str, Callable[[Seen], list[int]]] = {
        "random": lambda seen: rng.integers(len(PUSH), size=len(seen)).tolist(),
        "agent i to landmark i": by_number,
        "the shortest assignment": by_distance,
    }
    print(
        json.dumps({name: mean_return(each, int(sys.argv[1])) for name, each in policies.items()})
    )


if __name__ == "__main__":
    main()
