"""QR-DQN, from sb3-contrib, because TorchRL lacks it."""

from importlib.metadata import version

import torch
from sb3_contrib.common.utils import quantile_huber_loss
from torch import Tensor

from reference.batches import GAMMA, flatten, steps
from reference.case import Case, Tensors, case
from reference.networks import mlp
from reference.sizes import Sizes
from reference.weights import gradients, module_weights, randomize, values


def pick(quantiles: Tensor, action: Tensor) -> Tensor:
    """[batch, quantiles] of [batch, quantiles, actions]."""
    return quantiles.take_along_dim(action.view(-1, 1, 1), 2).squeeze(2)


@case("quantile_dqn")
def quantile_dqn(sizes: Sizes) -> Case:
    shape = (sizes.quantiles, sizes.choices)
    online = mlp("value", sizes, sizes.quantiles * sizes.choices, "relu")
    target = mlp("target_value", sizes, sizes.quantiles * sizes.choices, "relu")
    weights = module_weights(online, target)
    randomize(weights)
    batch = steps(sizes, sizes.batch).exclude(("next", "truncated"), ("next", "done"))
    batch["action"] = torch.randint(sizes.choices, (sizes.batch,))
    after = batch["next"]
    # Wide observations make the best action vary, and reach both parts of the Huber loss.
    batch["observation"].mul_(5)
    after["observation"].mul_(5)

    def compute() -> Tensors:
        # As in sb3_contrib.QRDQN.train.
        with torch.no_grad():
            following = target(after["observation"]).unflatten(1, shape)
            best = pick(following, following.mean(1).argmax(1))
            goals = after["reward"] + (1 - after["terminated"].float()) * GAMMA * best
        current = pick(online(batch["observation"]).unflatten(1, shape), batch["action"])
        loss = quantile_huber_loss(current, goals, sum_over_quantiles=True)
        loss.backward()
        errors = [
            quantile_huber_loss(row[None], goal[None], sum_over_quantiles=True)
            for row, goal in zip(current, goals, strict=True)
        ]
        return {"out/loss": loss, "out/td_error": torch.stack(errors)} | gradients(weights)

    options = {
        "class": "QuantileDQNLoss",
        "sb3_contrib": version("sb3_contrib"),
        "activation": "relu",
        "gamma": GAMMA,
        "action_space": "categorical",
        "quantiles": sizes.quantiles,
        "delay_value": True,
    }
    return Case(options, flatten("in", batch) | values(weights), compute)
