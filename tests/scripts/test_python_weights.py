"""Weights pass both ways between Wick and PyTorch."""

from pathlib import Path

import gymnasium
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from sample_runs import SEED

CARTPOLE = Path(__file__).resolve().parents[2] / "examples/configs/ppo_cartpole.yaml"
FROZEN = ["total_frames=256", "optimizer={name: adam, lr: 0}", "eval.episodes=0"]


def cartpole_network(width=64):
    return nn.Sequential(
        nn.Linear(4, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 2)
    )


@torch.no_grad()
def play(network, seed):
    with gymnasium.make("CartPole-v1") as env:
        observation, _ = env.reset(seed=seed)
        total, done = 0.0, False
        while not done:
            action = network(torch.as_tensor(observation)).argmax().item()
            observation, reward, terminated, truncated, _ = env.step(action)
            total, done = total + reward, terminated or truncated
    return total


def test_what_wick_learns_plays_well_in_pytorch(wick, tmp_path):
    wick("train", CARTPOLE, SEED, "eval.episodes=0", "--out", tmp_path)
    model = nn.ModuleDict({"network": cartpole_network()})
    model.load_state_dict(load_file(tmp_path / "policy.safetensors"), strict=True)
    returns = [play(model["network"], seed) for seed in range(5)]
    assert sum(returns) / len(returns) > 400  # A random policy scores about 22.


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_pytorch_state_dict_loads_through_init_from(wick, tmp_path, dtype):
    torch.manual_seed(0)
    source, folder = tmp_path / "weights.safetensors", tmp_path / "run"
    saved = cartpole_network().to(dtype).state_dict()
    save_file(saved, source)
    wick("train", CARTPOLE, *FROZEN, f"init.from={source}", "--out", folder)
    expected = {f"network.{name}": tensor.float() for name, tensor in saved.items()}
    torch.testing.assert_close(load_file(folder / "policy.safetensors"), expected, rtol=0, atol=0)


def test_state_dict_of_another_shape_is_refused(wick, tmp_path):
    source, folder = tmp_path / "weights.safetensors", tmp_path / "run"
    save_file(cartpole_network(width=32).state_dict(), source)
    result = wick("train", CARTPOLE, *FROZEN, f"init.from={source}", "--out", folder, status=2)
    for part in ("init.from", "[32]", "[64]"):
        assert part in result.stderr
    assert not folder.exists()
