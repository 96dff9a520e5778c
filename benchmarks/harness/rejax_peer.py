"""Trains one workload with Rejax, and prints the result as one line of JSON.

Where it cannot match a workload: its PPO always clips values, it clips a gradient's elements
instead of its norm, its SAC warms up with the untrained policy instead of uniform actions, its
replay samples without replacement, and it is scored on sampled actions. Its DQN is left out, since
that has fixed widths and cannot take several steps of one environment between updates.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from rejax import PPO, SAC
from rejax.evaluate import evaluate

EVALUATION_EPISODES = 20
Workload = tuple[Any, Any]  # An algorithm, and the state that it starts from.


def filled(network: Any, name: str, value: float) -> Any:
    """A Flax training state whose parameter `name` is `value` throughout."""

    def fill(path: Any, leaf: Any) -> Any:
        return jax.numpy.full_like(leaf, value) if path[-1].key == name else leaf

    return network.replace(params=jax.tree.map_with_path(fill, network.params))


def ppo_pendulum(key: Any) -> Workload:
    ppo = PPO.create(
        env="Pendulum-v1",
        total_timesteps=307_200,
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": "relu"},
        normalize_observations=True,
        num_envs=4,
        num_steps=1024,
        num_epochs=2,
        num_minibatches=16,
        learning_rate=1e-3,
        gamma=0.9,
        gae_lambda=0.95,
        clip_eps=0.2,
        ent_coef=0.0,
        vf_coef=1.0,  # Its value loss is already halved.
    )
    state = ppo.init_state(key)
    return ppo, state.replace(actor_ts=filled(state.actor_ts, "action_log_std", math.log(4)))


def ppo_cartpole(key: Any) -> Workload:
    ppo = PPO.create(
        env="CartPole-v1",
        total_timesteps=499_712,
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": "tanh"},
        num_envs=4,
        num_steps=128,
        num_epochs=4,
        num_minibatches=4,
        learning_rate=2.5e-4,
        gamma=0.99,
        gae_lambda=0.95,
        clip_eps=0.2,
        ent_coef=0.01,
        vf_coef=1.0,
        max_grad_norm=0.5,
    )
    return ppo, ppo.init_state(key)


def sac_pendulum(key: Any, width: int, batch_size: int, steps: int) -> Workload:
    sac = SAC.create(
        env="Pendulum-v1",
        total_timesteps=steps,
        hidden_layer_sizes=(width, width),
        agent_kwargs={"activation": "relu"},
        num_envs=1,
        fill_buffer=100,
        batch_size=batch_size,
        buffer_size=10_000,
        learning_rate=1e-3,
        gamma=0.99,
        polyak=0.995,
    )
    state = sac.init_state(key)
    return sac, state.replace(alpha_ts=filled(state.alpha_ts, "log_alpha", math.log(0.5)))


WORKLOADS: dict[str, Callable[[Any], Workload]] = {
    "w1": ppo_pendulum,
    "w2": partial(sac_pendulum, width=64, batch_size=100, steps=10_000),
    "w3": ppo_cartpole,
    "w5": partial(sac_pendulum, width=256, batch_size=256, steps=2_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    train_key, evaluation_key = jax.random.split(jax.random.PRNGKey(arguments.seed))
    algorithm, state = WORKLOADS[arguments.workload](train_key)
    algorithm = algorithm.replace(
        eval_freq=algorithm.total_timesteps,
        eval_callback=lambda *_: None,
        skip_initial_evaluation=True,
    )

    train = jax.jit(lambda first: algorithm.train(train_state=first)[0]).lower(state).compile()
    jax.block_until_ready(state)
    start = time.perf_counter()
    state = jax.block_until_ready(train(state))
    seconds = time.perf_counter() - start

    act = algorithm.make_act(state)
    _, returns = evaluate(
        act, evaluation_key, algorithm.env, algorithm.env_params, EVALUATION_EPISODES
    )
    steps, final_return = int(state.global_step), float(returns.mean())
    print(json.dumps({"steps": steps, "seconds": seconds, "final_return": final_return}))


if __name__ == "__main__":
    main()
