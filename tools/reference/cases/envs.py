"""Single steps of Gymnasium's classic control tasks."""

from math import pi

import gymnasium
import numpy as np
import torch
from torch import Tensor

from reference.case import Case, Tensors, case
from reference.sizes import Sizes

Box = list[tuple[float, float]]

# Each environment's states come, in equal shares, from these boxes: the ordinary region
# first, then the neighbourhoods of its limits. Half the states of the symmetric environments
# (all but the cars) are then negated.
CAR: list[Box] = [
    [(-1.2, 0.45), (-0.07, 0.07)],
    [(-1.2, -1.15), (-0.07, 0.01)],  # The left wall.
    [(0.40, 0.60), (-0.02, 0.07)],  # The goal and the right wall.
    [(-1.1, 0.2), (0.068, 0.07)],  # The speed limits.
    [(-1.1, 0.2), (-0.07, -0.068)],
]
STATE_BOXES: dict[str, list[Box]] = {
    "CartPole-v1": [
        [(-2.3, 2.3), (-2, 2), (-0.2, 0.2), (-2, 2)],
        [(2.36, 2.4), (-1, 3), (-0.1, 0.1), (-1, 1)],
        [(-1, 1), (-1, 1), (0.18, 0.209), (-1, 3)],
    ],
    "Pendulum-v1": [
        [(-pi, pi), (-8, 8)],
        [(pi - 0.2, pi + 0.2), (-4, 4)],
        [(-6 * pi, 6 * pi), (7.3, 8)],  # The stored angle is never wrapped.
    ],
    "Acrobot-v1": [
        [(-1.5, 1.5), (-2.5, 2.5), (-3, 3), (-5, 5)],
        [(1.5, pi), (-1.5, 1.5), (-1, 4), (-3, 3)],
        [(-1.5, 1.5), (2.6, pi), (-2, 2), (0, 8)],
        [(-pi, pi), (-pi, pi), (-4 * pi, 4 * pi), (-9 * pi, 9 * pi)],
    ],
    "MountainCar-v0": CAR,
    "MountainCarContinuous-v0": CAR,
}


def random_states(boxes: list[Box], count: int) -> Tensor:
    bounds = torch.tensor(boxes, dtype=torch.float64)[torch.arange(count) % len(boxes)]
    low, high = bounds.unbind(-1)
    states = low + (high - low) * torch.rand_like(low)
    if boxes is not CAR:
        states *= torch.randint(2, (count, 1)) * 2 - 1
    return states


def random_actions(space: gymnasium.Space, count: int) -> Tensor:
    if isinstance(space, gymnasium.spaces.Discrete):
        return torch.randint(int(space.n), (count,))
    # A fifth of the actions lie outside the bounds.
    return (torch.rand(count, 1) * 2 - 1) * 1.25 * float(space.high[0])


def step_from(env: gymnasium.Env, state: Tensor, action: Tensor) -> Tensors:
    env.reset(seed=0)
    env.state = state.numpy().copy()
    observation, reward, terminated, _, _ = env.step(action.numpy() if action.ndim else int(action))
    return {
        "out/next/state": torch.tensor(np.array(env.state, np.float64)),
        "out/next/observation": torch.tensor(observation),
        "out/next/reward": torch.tensor([float(reward)]),
        "out/next/terminated": torch.tensor([bool(terminated)]),
    }


@case("env_{env_id}", env_id=STATE_BOXES.keys())
def transitions(sizes: Sizes, env_id: str) -> Case:
    """Independent steps, each from a state written into a freshly reset environment."""
    env = gymnasium.make(env_id).unwrapped
    states = random_states(STATE_BOXES[env_id], sizes.transitions)
    actions = random_actions(env.action_space, sizes.transitions)

    def compute() -> Tensors:
        rows = [step_from(env, *pair) for pair in zip(states, actions, strict=True)]
        return {key: torch.stack([row[key] for row in rows]) for key in rows[0]}

    options = {"env": env_id, "max_episode_steps": gymnasium.spec(env_id).max_episode_steps}
    return Case(options, {"in/state": states, "in/action": actions}, compute)
