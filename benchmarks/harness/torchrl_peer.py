"""Trains one workload with eager TorchRL, and prints the result as one line of JSON.

As in the Stable-Baselines3 peer, W1's observations are not normalised.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from functools import partial

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, TensorDictModule
from tensordict.nn import TensorDictSequential as Chain
from torch import nn
from torchrl import modules, objectives
from torchrl.collectors import Collector
from torchrl.data import Bounded, Composite, LazyTensorStorage, ReplayBuffer, Unbounded
from torchrl.envs import EnvBase, ExplorationType, GymEnv, SerialEnv, set_exploration_type

EVALUATION_EPISODES = 20

# The policy, and what learns from one collected batch given the number of steps so far.
Agent = tuple[nn.Module, Callable[[TensorDictBase, int], None]]


class TensorPendulum(EnvBase):
    """Pendulum-v1 for a whole batch, on the default device."""

    def __init__(self, size: int) -> None:
        super().__init__(batch_size=[size], device=torch.get_default_device())
        self.observation_spec = Composite(observation=Unbounded((size, 3)), shape=[size])
        self.action_spec = Bounded(-2.0, 2.0, (size, 1))
        self.reward_spec = Unbounded((size, 1))
        self.angle, self.spin, self.age = torch.zeros(3, size, 1)

    def _observe(self) -> TensorDictBase:
        observation = torch.cat([self.angle.cos(), self.angle.sin(), self.spin], 1)
        return TensorDict({"observation": observation}, self.batch_size)

    def _reset(self, given: TensorDictBase | None) -> TensorDictBase:
        chosen = torch.ones_like(self.age, dtype=torch.bool)
        if given is not None:
            chosen = given.get("_reset", chosen)
        self.angle = torch.where(chosen, (2 * torch.rand_like(self.age) - 1) * math.pi, self.angle)
        self.spin = torch.where(chosen, 2 * torch.rand_like(self.age) - 1, self.spin)
        self.age = self.age.masked_fill(chosen, 0)
        return self._observe()

    def _step(self, given: TensorDictBase) -> TensorDictBase:
        torque = given["action"].clamp(-2, 2)
        tilt = (self.angle + math.pi) % (2 * math.pi) - math.pi
        cost = tilt**2 + 0.1 * self.spin**2 + 0.001 * torque**2
        self.spin = (self.spin + 0.05 * (15 * tilt.sin() + 3 * torque)).clamp(-8, 8)
        self.angle = tilt + 0.05 * self.spin
        self.age = self.age + 1
        done = self.age >= 200
        ends = {"reward": -cost, "done": done, "terminated": torch.zeros_like(done)}
        return self._observe().update(ends)

    def _set_seed(self, seed: int | None) -> None:
        """It draws from PyTorch's global generator."""


def mlp(inputs: int, hidden: list[int], outputs: int, tanh: bool = False) -> nn.Module:
    activation = nn.Tanh if tanh else nn.ReLU
    return modules.MLP(inputs, outputs, num_cells=hidden, activation_class=activation)


def actor(net: nn.Module, keys: list[str], distribution: type, **options: object) -> nn.Module:
    module = TensorDictModule(net, ["observation"], keys)
    return modules.ProbabilisticActor(module, keys, distribution_class=distribution, **options)


def updater(
    loss: nn.Module, lr: float, max_norm: float | None = None
) -> Callable[[TensorDictBase], None]:
    optimizer = torch.optim.Adam(loss.parameters(), lr)

    def update(batch: TensorDictBase) -> None:
        terms = [value for key, value in loss(batch).items() if key.startswith("loss")]
        optimizer.zero_grad()
        torch.stack(terms).sum().backward()
        if max_norm is not None:
            nn.utils.clip_grad_norm_(loss.parameters(), max_norm)
        optimizer.step()

    return update


def ppo(env: EnvBase, pendulum: bool, epochs: int, minibatch_size: int) -> Agent:
    make_loss = partial(
        objectives.ClipPPOLoss, critic_coeff=0.5, loss_critic_type="l2", normalize_advantage=True
    )
    if pendulum:
        scale = AddStateIndependentNormalScale(1, init_value=math.log(4))
        net = nn.Sequential(mlp(3, [64, 64], 1), scale)
        policy = actor(net, ["loc", "scale"], modules.IndependentNormal, return_log_prob=True)
        critic = modules.ValueOperator(mlp(3, [64, 64], 1), ["observation"])
        update = updater(make_loss(policy, critic, entropy_bonus=False), 1e-3)
    else:
        net = mlp(4, [64, 64], 2, tanh=True)
        policy = actor(net, ["logits"], torch.distributions.Categorical, return_log_prob=True)
        critic = modules.ValueOperator(mlp(4, [64, 64], 1, tanh=True), ["observation"])
        update = updater(make_loss(policy, critic, entropy_coeff=0.01, clip_value=0.2), 2.5e-4, 0.5)
    gamma = 0.9 if pendulum else 0.99
    gae = objectives.value.GAE(gamma=gamma, lmbda=0.95, value_network=critic)

    def learn(batch: TensorDictBase, steps: int) -> None:
        with torch.no_grad():
            frames = gae(batch).reshape(-1)
        for _ in range(epochs):
            for rows in torch.randperm(len(frames), device=frames.device).split(minibatch_size):
                update(frames[rows])

    return policy, learn


def replay_learner(
    loss: nn.Module, lr: float, batch_size: int, warm_up: int, move_targets: Callable[[], None]
) -> Callable[[TensorDictBase, int], None]:
    loss.make_value_estimator(gamma=0.99)
    storage = LazyTensorStorage(10_000, device=torch.get_default_device())
    replay = ReplayBuffer(storage=storage, batch_size=batch_size)
    update = updater(loss, lr)

    def learn(batch: TensorDictBase, steps: int) -> None:
        replay.extend(batch.select("observation", "action", "next"))
        if steps > warm_up:
            update(replay.sample())
            move_targets()

    return learn


def sac(env: EnvBase, width: int, batch_size: int) -> Agent:
    net = nn.Sequential(mlp(3, [width, width], 2), NormalParamExtractor())
    bounds = {"low": -2.0, "high": 2.0}
    policy = actor(
        net, ["loc", "scale"], modules.TanhNormal, distribution_kwargs=bounds, spec=env.action_spec
    )
    critic = modules.ValueOperator(mlp(4, [width, width], 1), ["observation", "action"])
    loss = objectives.SACLoss(policy, critic, alpha_init=0.5, loss_function="l2")
    targets = objectives.SoftUpdate(loss, tau=0.005)
    return policy, replay_learner(loss, 1e-3, batch_size, 100, targets.step)


def dqn(env: EnvBase) -> Agent:
    values = modules.QValueActor(mlp(4, [120, 84], 2), spec=env.action_spec)
    policy = Chain(values, modules.EGreedyModule(env.action_spec, eps_init=0.05, eps_end=0.05))
    loss = objectives.DQNLoss(values, action_space="categorical", delay_value=True)
    targets = objectives.HardUpdate(loss, value_network_update_interval=50)
    return policy, replay_learner(loss, 2.5e-4, 128, 1000, targets.step)


# Task, number of environments, steps in a batch, random steps, total steps, algorithm.
WORKLOADS: dict[str, tuple[str, int, int, int, int, Callable[[EnvBase], Agent]]] = {
    "w1": (
        "Pendulum-v1",
        4,
        4096,
        0,
        307_200,
        partial(ppo, pendulum=True, epochs=2, minibatch_size=256),
    ),
    "w2": ("Pendulum-v1", 1, 1, 100, 10_000, partial(sac, width=64, batch_size=100)),
    "w3": (
        "CartPole-v1",
        4,
        512,
        0,
        499_712,
        partial(ppo, pendulum=False, epochs=4, minibatch_size=128),
    ),
    "w4": ("CartPole-v1", 1, 10, 1000, 100_000, dqn),
    "w5": ("Pendulum-v1", 1, 1, 100, 2_000, partial(sac, width=256, batch_size=256)),
    "tensor_ppo": (
        "tensors",
        4096,
        65_536,
        0,
        6_553_600,
        partial(ppo, pendulum=True, epochs=4, minibatch_size=8192),
    ),
}


def evaluate(env: EnvBase, policy: nn.Module) -> float:
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        episodes = [env.rollout(1000, policy) for _ in range(EVALUATION_EPISODES)]
    return sum(float(episode["next", "reward"].sum()) for episode in episodes) / len(episodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, help="time only this many, after the warm-up")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    task, envs, batch_steps, warm_up, total_steps, make_agent = WORKLOADS[arguments.workload]
    full = arguments.steps is None

    torch.set_num_threads(1)
    torch.manual_seed(arguments.seed)
    device = torch.device(arguments.device)
    make_env = partial(GymEnv, task, categorical_action_encoding=True, device=device)
    # As a lasting setting, the default device would slow every call of PyTorch.
    with device:
        if task == "tensors":
            env = TensorPendulum(envs)
        else:
            env = make_env() if envs == 1 else SerialEnv(envs, make_env)
        policy, learn = make_agent(env)
    env.set_seed(arguments.seed)
    collector = Collector(env, policy, frames_per_batch=batch_steps, init_random_frames=warm_up)

    # Random steps cost no updates, so they would inflate the rate of a shortened run.
    untimed = 0 if full else warm_up
    if device.type != "cpu":
        untimed += batch_steps  # The first update loads the device's libraries.
    steps, start = 0, time.perf_counter()
    for batch in collector:
        steps += batch_steps
        learn(batch, steps)
        if steps <= untimed:
            torch.get_device_module(device).synchronize()
            start = time.perf_counter()
        if steps >= (total_steps if full else untimed + arguments.steps):
            break
    torch.get_device_module(device).synchronize()
    seconds = time.perf_counter() - start

    final_return = None
    if full and task != "tensors":
        env = make_env()
        env.set_seed(arguments.seed + 10_000)
        final_return = evaluate(env, policy)
    print(json.dumps({"steps": steps - untimed, "seconds": seconds, "final_return": final_return}))


if __name__ == "__main__":
    main()
