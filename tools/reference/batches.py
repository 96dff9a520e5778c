"""Random batches of steps."""

import torch
from tensordict import TensorDict
from torchrl.modules import ProbabilisticActor

from reference.case import Tensors
from reference.networks import DISTRIBUTIONS
from reference.sizes import Sizes

GAMMA = 0.97


def flatten(prefix: str, data: TensorDict) -> Tensors:
    """The tensors of `data` under their names in a file. They are not copied."""
    return {f"{prefix}/{key}": value for key, value in data.flatten_keys("/").items()}


def steps(sizes: Sizes, *shape: int) -> TensorDict:
    """Steps without actions. A tenth each are terminated and truncated, and one is both."""
    count = torch.Size(shape).numel()
    rank, share = torch.randperm(count).view(*shape, 1), max(4, count // 10)
    terminated, truncated = rank < share, (rank >= share - 1) & (rank < 2 * share - 1)
    after = {
        "observation": torch.randn(*shape, sizes.observation),
        "reward": 1.5 * torch.randn(*shape, 1),
        "terminated": terminated,
        "truncated": truncated,
        "done": terminated | truncated,
    }
    return TensorDict({"observation": torch.randn(*shape, sizes.observation), "next": after}, shape)


def rollout(sizes: Sizes) -> TensorDict:
    """[envs, time] steps without actions, each of which continues the one before."""
    batch = steps(sizes, sizes.envs, sizes.time)
    after = batch["next"]
    # Row 0 is one unbroken episode; rows 1 and 2 end theirs on the first and on the last step.
    after["terminated"][0] = after["truncated"][0] = False
    for row, flag, other in ((1, "terminated", "truncated"), (2, "truncated", "terminated")):
        after[flag][row, [0, -1]] = True
        after[other][row, [0, -1]] = False
    after["done"] = after["terminated"] | after["truncated"]
    batch["observation"][:, 1:] = torch.where(
        after["done"][:, :-1], batch["observation"][:, 1:], after["observation"][:, :-1]
    )
    return batch


def act_as_older_policy(
    actor: ProbabilisticActor, distribution: str, batch: TensorDict
) -> TensorDict:
    """Fills in actions from a perturbed copy of the actor, and returns that copy's parameters."""
    with torch.no_grad():
        current = actor.module[0](batch.select("observation"))
    if distribution == "normal":
        loc, scale = current["loc"], current["scale"]
        old = {
            "loc": loc + 0.3 * scale * torch.randn_like(loc),
            "scale": scale * (0.1 * torch.randn_like(loc)).exp(),
        }
    else:
        old = {"logits": current["logits"] + 0.6 * torch.randn_like(current["logits"])}
    behaviour = DISTRIBUTIONS[distribution](**old)
    batch["action"] = behaviour.sample()
    batch["action_log_prob"] = behaviour.log_prob(batch["action"])
    return TensorDict(old, batch.shape)
