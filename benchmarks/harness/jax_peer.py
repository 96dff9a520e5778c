"""Trains W6, W7 or W8 with PPO in Flax and Optax, and prints the result as one line of JSON.

Where it does not match a workload: it treats CartPole's time limit as an end, and it is scored on
sampled actions. Its images are channels-last, as XLA's convolutions are.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import gymnax
import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState

from harness import pixel_tasks

STEPS, EPOCHS = 128, 4
GAMMA, LAMBDA, CLIP_EPSILON, ENTROPY_COEFF, CRITIC_COEFF = 0.99, 0.95, 0.2, 0.01, 0.5
LEARNING_RATE, MAX_GRAD_NORM = 2.5e-4, 0.5
LONGEST_EPISODE = 500
HIDDEN_INIT = nn.initializers.orthogonal(math.sqrt(2))


class Pixels:
    """pixel_tasks.Pixels as gymnax would have it: a step that ends an episode also resets."""

    def __init__(self, side: int) -> None:
        self.frames = jnp.asarray(pixel_tasks.frames(side).transpose(0, 2, 3, 1))
        self.num_actions = pixel_tasks.ACTIONS

    def reset(self, key: Any) -> tuple[Any, Any]:
        frame = jax.random.randint(key, (), 0, pixel_tasks.FRAMES)
        return self.frames[frame], (frame, jnp.int32(0))

    def step(self, key: Any, state: Any, action: Any) -> tuple[Any, ...]:
        frame, steps = state
        reward = pixel_tasks.REWARD * (action == frame % pixel_tasks.ACTIONS)
        steps = (steps + 1) % pixel_tasks.EPISODE_STEPS
        observation, (frame, _) = self.reset(key)
        return observation, (frame, steps), reward, steps == 0, {}


def heads(features: Any, actions: int, hidden: tuple[int, ...]) -> tuple[Any, Any]:
    """Logits and values."""

    def head(x: Any, outputs: int, gain: float) -> Any:
        for width in hidden:
            x = nn.tanh(nn.Dense(width, kernel_init=HIDDEN_INIT)(x))
        return nn.Dense(outputs, kernel_init=nn.initializers.orthogonal(gain))(x)

    return head(features, actions, 0.01), head(features, 1, 1.0)[..., 0]


# A network maps memory [B], and observations and episode starts [T, B], to the memory after them,
# and logits and values [T, B].
class ConvNetwork(nn.Module):  # type: ignore[misc]
    actions: int
    convolutions: tuple[tuple[int, int, int], ...]  # Filters, their side, and the stride.
    features: int

    @nn.nowrap  # type: ignore[untyped-decorator]
    def first_memory(self, envs: int) -> Any:
        return ()

    @nn.compact  # type: ignore[untyped-decorator]
    def __call__(self, memory: Any, observations: Any, starts: Any) -> tuple[Any, Any, Any]:
        x = observations.reshape(-1, *observations.shape[2:]) / 255
        for filters, side, stride in self.convolutions:
            x = nn.relu(nn.Conv(filters, (side, side), stride, "VALID", kernel_init=HIDDEN_INIT)(x))
        x = nn.relu(nn.Dense(self.features, kernel_init=HIDDEN_INIT)(x.reshape(len(x), -1)))
        return memory, *heads(x.reshape(*starts.shape, -1), self.actions, hidden=())


class LSTMNetwork(nn.Module):  # type: ignore[misc]
    actions: int
    size: int

    @nn.nowrap  # type: ignore[untyped-decorator]
    def first_memory(self, envs: int) -> Any:
        return jnp.zeros((envs, self.size)), jnp.zeros((envs, self.size))

    @nn.compact  # type: ignore[untyped-decorator]
    def __call__(self, memory: Any, observations: Any, starts: Any) -> tuple[Any, Any, Any]:
        weight = self.param("recurrent", nn.initializers.orthogonal(), (self.size, 4 * self.size))

        def step(memory: Any, inputs: Any) -> tuple[Any, Any]:
            projected, start = inputs
            h, c = (jnp.where(start[:, None], 0, part) for part in memory)
            i, f, g, o = jnp.split(projected + h @ weight, 4, axis=-1)
            c = nn.sigmoid(f) * c + nn.sigmoid(i) * nn.tanh(g)
            h = nn.sigmoid(o) * nn.tanh(c)
            return (h, c), h

        memory, x = jax.lax.scan(step, memory, (nn.Dense(4 * self.size)(observations), starts))
        return memory, *heads(x, self.actions, hidden=(64,))


@dataclass(frozen=True)
class Workload:
    make_task: Callable[[], Any]
    make_network: Callable[[int], Any]
    envs: int
    minibatch_size: int
    total_steps: int
    sequence_length: int = 1


WORKLOADS = {
    "w6": Workload(
        partial(Pixels, 10),
        partial(ConvNetwork, convolutions=((16, 3, 1),), features=128),
        envs=64,
        minibatch_size=1024,
        total_steps=98_304,
    ),
    "w7": Workload(
        partial(Pixels, 84),
        partial(ConvNetwork, convolutions=((32, 8, 4), (64, 4, 2), (64, 3, 1)), features=512),
        envs=8,
        minibatch_size=256,
        total_steps=2_048,
    ),
    "w8": Workload(
        lambda: gymnax.make("CartPole-v1")[0],
        partial(LSTMNetwork, size=128),
        envs=16,
        minibatch_size=512,
        total_steps=196_608,
        sequence_length=32,
    ),
}


class Collector(NamedTuple):
    key: Any
    env_state: Any
    memory: Any
    observation: Any
    start: Any


def log_prob_of(action: Any, log_probs: Any) -> Any:
    return jnp.take_along_axis(log_probs, action[..., None], axis=-1)[..., 0]


def gae(steps: dict[str, Any], last_value: Any) -> Any:
    def back(later: Any, step: Any) -> tuple[Any, Any]:
        (advantage, next_value), (reward, done, value) = later, step
        discount = GAMMA * ~done
        advantage = reward + discount * (next_value + LAMBDA * advantage) - value
        return (advantage, value), advantage

    inputs = steps["reward"], steps["done"], steps["value"]
    return jax.lax.scan(back, (jnp.zeros_like(last_value), last_value), inputs, reverse=True)[1]


@jax.jit  # type: ignore[untyped-decorator]
def stack(steps: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *steps)


class PPO:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.task = workload.make_task()
        self.network = workload.make_network(self.task.num_actions)
        self.act = jax.jit(self._act)
        self.estimate = jax.jit(self._estimate)
        self.update = jax.jit(self._update, donate_argnums=0)
        # XLA's convolutions on a CPU are several times slower inside a scan.
        scans = isinstance(self.network, LSTMNetwork)
        self.collect = jax.jit(self._collect_in_scan) if scans else self._collect_in_python

    def new_collector(self, key: Any) -> Collector:
        envs = self.workload.envs
        keys = jax.random.split(key, envs + 1)
        observation, env_state = jax.vmap(self.task.reset)(keys[1:])
        memory = self.network.first_memory(envs)
        return Collector(keys[0], env_state, memory, observation, jnp.ones(envs, bool))

    def new_learner(self, key: Any, at: Collector) -> Any:
        params = jax.jit(self.network.init)(key, at.memory, at.observation[None], at.start[None])
        optimizer = optax.chain(optax.clip_by_global_norm(MAX_GRAD_NORM), optax.adam(LEARNING_RATE))
        learner = TrainState.create(apply_fn=self.network.apply, params=params, tx=optimizer)
        return learner.replace(step=jnp.int32(0))

    def _forward(self, params: Any, at: Collector) -> tuple[Any, Any, Any]:
        inputs = at.memory, at.observation[None], at.start[None]
        memory, logits, value = self.network.apply(params, *inputs)
        return memory, logits[0], value[0]

    def _act(self, params: Any, at: Collector) -> tuple[Collector, dict[str, Any]]:
        keys = jax.random.split(at.key, self.workload.envs + 2)
        memory, logits, value = self._forward(params, at)
        action = jax.random.categorical(keys[1], logits)
        outcome = jax.vmap(self.task.step)(keys[2:], at.env_state, action)
        observation, env_state, reward, done, _ = outcome
        return Collector(keys[0], env_state, memory, observation, done), {
            "memory": at.memory,
            "observation": at.observation,
            "start": at.start,
            "action": action,
            "log_prob": log_prob_of(action, nn.log_softmax(logits)),
            "value": value,
            "reward": reward,
            "done": done,
        }

    def _collect_in_scan(self, params: Any, collector: Collector) -> Any:
        return jax.lax.scan(lambda at, _: self._act(params, at), collector, length=STEPS)

    def _collect_in_python(self, params: Any, collector: Collector) -> Any:
        steps = []
        for _ in range(STEPS):
            collector, step = self.act(params, collector)
            steps.append(step)
        return collector, stack(steps)

    def _estimate(self, params: Any, at: Collector, steps: dict[str, Any]) -> tuple[Any, ...]:
        """The batch as [sequence length, sequences], and the indices of each minibatch."""
        length = self.workload.sequence_length
        count = STEPS * self.workload.envs // length

        def as_sequences(x: Any) -> Any:
            parts = x.reshape(STEPS // length, length, *x.shape[1:])
            return parts.swapaxes(0, 1).reshape(length, count, *x.shape[2:])

        advantage = gae(steps, last_value=self._forward(params, at)[2])
        batch = jax.tree.map(as_sequences, steps | {"advantage": advantage})
        batch["memory"] = jax.tree.map(lambda x: x[:1], batch["memory"])
        keys = jax.random.split(at.key, EPOCHS + 1)
        order = jnp.stack([jax.random.permutation(key, count) for key in keys[1:]])
        minibatches = list(order.reshape(-1, self.workload.minibatch_size // length))
        return at._replace(key=keys[0]), batch, minibatches

    def _loss(self, params: Any, batch: dict[str, Any]) -> Any:
        memory = jax.tree.map(lambda x: x[0], batch["memory"])
        _, logits, value = self.network.apply(params, memory, batch["observation"], batch["start"])
        log_probs = nn.log_softmax(logits)
        ratio = jnp.exp(log_prob_of(batch["action"], log_probs) - batch["log_prob"])
        clipped = ratio.clip(1 - CLIP_EPSILON, 1 + CLIP_EPSILON)
        raw = batch["advantage"]
        advantage = (raw - raw.mean()) / (raw.std() + 1e-8)
        objective = jnp.minimum(ratio * advantage, clipped * advantage)
        error = value - (batch["value"] + raw)
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        return (CRITIC_COEFF * error**2 - objective - ENTROPY_COEFF * entropy).mean()

    def _update(self, learner: Any, batch: dict[str, Any], indices: Any) -> Any:
        minibatch = jax.tree.map(lambda x: x[:, indices], batch)
        return learner.apply_gradients(grads=jax.grad(self._loss)(learner.params, minibatch))

    def iterate(self, learner: Any, collector: Collector, updates: int | None = None) -> Any:
        """Collects a batch and learns from it, with only the first `updates` if that is given."""
        collector, steps = self.collect(learner.params, collector)
        collector, batch, minibatches = self.estimate(learner.params, collector, steps)
        for indices in minibatches[:updates]:
            learner = self.update(learner, batch, indices)
        return learner, collector

    def evaluate(self, params: Any, key: Any) -> float:
        """The mean return of one episode in each environment."""
        collector, returns, running = self.new_collector(key), jnp.zeros(()), jnp.ones((), bool)
        for _ in range(LONGEST_EPISODE):
            collector, step = self.act(params, collector)
            returns += running * step["reward"]
            running &= ~step["done"]
        return float(returns.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, help="time only this many")
    arguments = parser.parse_args()
    workload = WORKLOADS[arguments.workload]
    batch_steps = STEPS * workload.envs
    batches = math.ceil((arguments.steps or workload.total_steps) / batch_steps)

    ppo = PPO(workload)
    env_key, network_key, evaluation_key = jax.random.split(jax.random.key(arguments.seed), 3)
    collector = ppo.new_collector(env_key)
    learner = ppo.new_learner(network_key, collector)
    # Compiles everything. An update consumes its learner, so it gets a copy.
    jax.block_until_ready(ppo.iterate(jax.tree.map(jnp.copy, learner), collector, updates=1))

    start = time.perf_counter()
    for _ in range(batches):
        learner, collector = ppo.iterate(learner, collector)
    jax.block_until_ready(learner)
    seconds = time.perf_counter() - start

    final_return = None if arguments.steps else ppo.evaluate(learner.params, evaluation_key)
    steps = batches * batch_steps
    print(json.dumps({"steps": steps, "seconds": seconds, "final_return": final_return}))


if __name__ == "__main__":
    main()
