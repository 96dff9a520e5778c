"""Trains W9 with eager TorchRL, and prints the result as one line of JSON.

The spread task is written for a whole batch in tensors, so that no Python runs for one environment.
"""

import argparse
import json
import time

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl import objectives
from torchrl.collectors import Collector
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from harness.torchrl_peer import actor, evaluate, mlp, updater

AGENTS, ENVS, STEPS, TOTAL_STEPS = 3, 128, 128, 983_040
OBSERVED = 4 * AGENTS + 2
LEARNT_FROM = ("observation", "action", "action_log_prob", "advantage", "value_target")
PUSH = torch.tensor([[0.0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
OTHERS = ~torch.eye(AGENTS, dtype=torch.bool)


class TensorSpread(EnvBase):
    """Wick's Spread-v0."""

    def __init__(self, size: int) -> None:
        super().__init__(batch_size=[size])
        observation = Unbounded((size, AGENTS, OBSERVED))
        self.observation_spec = Composite(observation=observation, shape=[size])
        self.action_spec = Categorical(len(PUSH), (size, AGENTS))
        self.reward_spec = Unbounded((size, 1))
        self.position, self.velocity, self.landmark = torch.zeros(3, size, AGENTS, 2)
        self.age = torch.zeros(size, 1)

    def _observe(self) -> TensorDictBase:
        own = self.position[:, :, None]
        landmarks = (self.landmark[:, None] - own).flatten(2)
        others = (self.position[:, None] - own)[:, OTHERS].view(len(own), AGENTS, -1)
        observation = torch.cat([self.velocity, self.position, landmarks, others], -1)
        return TensorDict({"observation": observation}, self.batch_size)

    def _reset(self, given: TensorDictBase | None) -> TensorDictBase:
        """All episodes have one length, so they always start together."""
        self.position, self.landmark = 2 * torch.rand(2, *self.position.shape) - 1
        self.velocity, self.age = torch.zeros_like(self.velocity), torch.zeros_like(self.age)
        return self._observe()

    def _step(self, given: TensorDictBase) -> TensorDictBase:
        self.velocity = 0.75 * self.velocity + 0.5 * PUSH[given["action"]]
        self.position = self.position + 0.1 * self.velocity
        self.age = self.age + 1
        distances = torch.cdist(self.landmark, self.position).amin(-1).sum(-1)
        overlaps = (torch.cdist(self.position, self.position)[:, OTHERS] < 0.3).sum(-1) / 2
        done = self.age >= 25
        ends = {"done": done, "terminated": torch.zeros_like(done)}
        return self._observe().update(ends | {"reward": -(distances + overlaps)[:, None]})

    def _set_seed(self, seed: int | None) -> None:
        """It draws from PyTorch's global generator."""


class CentralCritic(nn.Module):
    """As Wick's: an agent's observation, and then everyone's."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp((AGENTS + 1) * OBSERVED, [128, 128], 1, tanh=True)

    def forward(self, observation: Tensor) -> Tensor:
        state = observation.flatten(-2).unsqueeze(-2).expand(*observation.shape[:-1], -1)
        return self.layers(torch.cat([observation, state], -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["w9"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, help="time only this many")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(arguments.seed)

    net = mlp(OBSERVED, [128, 128], len(PUSH), tanh=True)
    policy = actor(net, ["logits"], torch.distributions.Categorical, return_log_prob=True)
    critic = TensorDictModule(CentralCritic(), ["observation"], ["state_value"])
    # With these two options it is the MAPPOLoss of later versions.
    per_agent = {"normalize_advantage": True, "normalize_advantage_exclude_dims": (-2,)}
    loss = objectives.ClipPPOLoss(
        policy, critic, critic_coeff=0.5, loss_critic_type="l2", **per_agent
    )
    update = updater(loss, 2e-3, 0.5)
    gae = objectives.value.GAE(gamma=0.99, lmbda=0.95, value_network=critic)
    outcomes = {key: f"agent_{key}" for key in ("reward", "done", "terminated")}
    gae.set_keys(**outcomes)

    collector = Collector(TensorSpread(ENVS), policy, frames_per_batch=ENVS * STEPS)
    steps, start = 0, time.perf_counter()
    for batch in collector:
        for key, own in outcomes.items():
            batch["next", own] = batch["next", key].unsqueeze(-2).expand(-1, -1, AGENTS, -1)
        with torch.no_grad():
            frames = gae(batch).reshape(-1).select(*LEARNT_FROM)
        for _ in range(4):
            for rows in torch.randperm(len(frames)).chunk(4):
                update(frames[rows])
        steps += ENVS * STEPS
        if steps >= (arguments.steps or TOTAL_STEPS):
            break
    seconds = time.perf_counter() - start
    final_return = None if arguments.steps else evaluate(TensorSpread(1), policy)
    print(json.dumps({"steps": steps, "seconds": seconds, "final_return": final_return}))


if __name__ == "__main__":
    main()
