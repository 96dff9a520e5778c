"""Records sb3-contrib's QR-DQN loss and gradients in tests/data/peers.

The file has the layout of those in tests/data/reference. Needs torch, safetensors and sb3-contrib.
"""

import itertools
import json
from importlib.metadata import version
from pathlib import Path

import torch
from safetensors.torch import save_file
from sb3_contrib.common.utils import quantile_huber_loss

OUTPUT = Path(__file__).resolve().parents[1] / "tests/data/peers/quantile_dqn.safetensors"
BATCH, FEATURES, HIDDEN, ACTIONS, QUANTILES = 32, 4, 16, 3, 7
GAMMA = 0.97


def make_layers() -> torch.nn.ModuleList:
    sizes = [FEATURES, HIDDEN, HIDDEN, QUANTILES * ACTIONS]
    return torch.nn.ModuleList(torch.nn.Linear(a, b) for a, b in itertools.pairwise(sizes))


def quantiles_of(layers: torch.nn.ModuleList, observation: torch.Tensor) -> torch.Tensor:
    """[batch, quantiles, actions]"""
    x = observation
    for i, layer in enumerate(layers):
        x = layer(x.relu() if i else x)
    return x.view(-1, QUANTILES, ACTIONS)


def pick(quantiles: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    return quantiles.gather(2, action.view(-1, 1, 1).expand(-1, QUANTILES, 1)).squeeze(2)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    online, target = make_layers(), make_layers()
    # Wide observations make the best action vary, and reach both parts of the Huber loss.
    observation, next_observation = (5 * torch.randn(BATCH, FEATURES) for _ in range(2))
    action = torch.randint(ACTIONS, (BATCH,))
    reward = torch.randn(BATCH, 1)
    terminated = torch.rand(BATCH, 1) < 0.25

    # As in sb3_contrib.QRDQN.train.
    with torch.no_grad():
        after = quantiles_of(target, next_observation)
        best = pick(after, after.mean(dim=1).argmax(dim=1))
        targets = reward + (1 - terminated.float()) * GAMMA * best
    current = pick(quantiles_of(online, observation), action)
    loss = quantile_huber_loss(current, targets, sum_over_quantiles=True)
    loss.backward()
    each = [
        quantile_huber_loss(row[None], goal[None], sum_over_quantiles=True)
        for row, goal in zip(current, targets, strict=True)
    ]

    tensors = {
        "in/observation": observation,
        "in/action": action,
        "in/next/observation": next_observation,
        "in/next/reward": reward,
        "in/next/terminated": terminated,
        "out/loss": loss,
        "out/td_error": torch.stack(each),
    }
    for name, parameter in online.named_parameters():
        assert parameter.grad is not None
        tensors[f"param/value/{name}"] = parameter
        tensors[f"grad/value/{name}"] = parameter.grad
    for name, parameter in target.named_parameters():
        tensors[f"param/target_value/{name}"] = parameter
    options = {
        "class": "QuantileDQNLoss",
        "sb3_contrib": version("sb3_contrib"),
        "activation": "relu",
        "gamma": GAMMA,
        "action_space": "categorical",
        "quantiles": QUANTILES,
        "delay_value": True,
    }
    OUTPUT.parent.mkdir(parents=True, exist_ok=True)
    save_file(
        {name: tensor.detach().contiguous() for name, tensor in tensors.items()},
        OUTPUT,
        metadata={"options": json.dumps(options)},
    )


if __name__ == "__main__":
    main()
