"""Trains one workload with Stable-Baselines3, and prints the result as one line of JSON.

Where it cannot match a workload: its DQN always uses the Huber loss, its PPO clips values without
taking the larger of the two losses, and it computes a gradient norm even when nothing is clipped.
W8 is sb3-contrib's RecurrentPPO, whose sequences are a minibatch cut at episodes' ends and padded,
and whose critic does not train the shared LSTM.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from harness import pixel_tasks  # noqa: F401 (registers the tasks)

EVALUATION_EPISODES = 20
W6_TO_W8_SETTINGS = {
    "n_steps": 128,
    "n_epochs": 4,
    "learning_rate": 2.5e-4,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "vf_coef": 0.5,
    "max_grad_norm": 0.5,
    "device": "cpu",
}


def ppo_pendulum(env: VecEnv) -> BaseAlgorithm:
    return PPO(
        "MlpPolicy",
        env,
        n_steps=1024,
        n_epochs=2,
        batch_size=256,
        learning_rate=1e-3,
        gamma=0.9,
        gae_lambda=0.95,
        clip_range=0.2,
        ent_coef=0.0,
        vf_coef=0.5,
        max_grad_norm=math.inf,
        policy_kwargs={
            "net_arch": {"pi": [64, 64], "vf": [64, 64]},
            "activation_fn": torch.nn.ReLU,
            "log_std_init": math.log(4),
        },
        device="cpu",
    )


def ppo_cartpole(env: VecEnv) -> BaseAlgorithm:
    return PPO(
        "MlpPolicy",
        env,
        n_steps=128,
        n_epochs=4,
        batch_size=128,
        learning_rate=2.5e-4,
        gamma=0.99,
        gae_lambda=0.95,
        clip_range=0.2,
        clip_range_vf=0.2,
        ent_coef=0.01,
        vf_coef=0.5,
        max_grad_norm=0.5,
        policy_kwargs={
            "net_arch": {"pi": [64, 64], "vf": [64, 64]},
            "activation_fn": torch.nn.Tanh,
        },
        device="cpu",
    )


class SmallCNN(BaseFeaturesExtractor):  # type: ignore[misc]
    def __init__(self, observation_space: Any) -> None:
        super().__init__(observation_space, features_dim=128)
        channels, height, width = observation_space.shape
        self.layers = torch.nn.Sequential(
            torch.nn.Conv2d(channels, 16, kernel_size=3),
            torch.nn.ReLU(),
            torch.nn.Flatten(),
            torch.nn.Linear(16 * (height - 2) * (width - 2), self.features_dim),
            torch.nn.ReLU(),
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def ppo_pixels(env: VecEnv, trunk: type, batch_size: int) -> BaseAlgorithm:
    return PPO(
        "CnnPolicy",
        env,
        batch_size=batch_size,
        policy_kwargs={"features_extractor_class": trunk, "net_arch": []},
        **W6_TO_W8_SETTINGS,
    )


def ppo_lstm(env: VecEnv) -> BaseAlgorithm:
    return RecurrentPPO(
        "MlpLstmPolicy",
        env,
        batch_size=512,
        policy_kwargs={
            "lstm_hidden_size": 128,
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": {"pi": [64], "vf": [64]},
            "activation_fn": torch.nn.Tanh,
        },
        **W6_TO_W8_SETTINGS,
    )


def ppo_halfcheetah(env: VecEnv) -> BaseAlgorithm:
    """The settings of examples/configs/ppo_halfcheetah.yaml."""
    return PPO(
        "MlpPolicy",
        VecNormalize(env, gamma=0.98),
        n_steps=250,
        n_epochs=10,
        batch_size=80,
        learning_rate=lambda remaining: 3e-4 * remaining,
        gamma=0.98,
        gae_lambda=0.95,
        clip_range=0.2,
        ent_coef=0.0,
        vf_coef=0.5,
        max_grad_norm=0.5,
        policy_kwargs={
            "net_arch": {"pi": [64, 64], "vf": [64, 64]},
            "activation_fn": torch.nn.Tanh,
            "log_std_init": math.log(0.4),
        },
        device="cpu",
    )


def sac_pendulum(env: VecEnv, width: int, batch_size: int) -> BaseAlgorithm:
    return SAC(
        "MlpPolicy",
        env,
        learning_starts=100,
        train_freq=1,
        gradient_steps=1,
        batch_size=batch_size,
        buffer_size=10_000,
        learning_rate=1e-3,
        gamma=0.99,
        tau=0.005,
        ent_coef="auto_0.5",
        policy_kwargs={"net_arch": [width, width], "activation_fn": torch.nn.ReLU},
        device="cpu",
    )


def dqn_cartpole(env: VecEnv) -> BaseAlgorithm:
    return DQN(
        "MlpPolicy",
        env,
        learning_starts=1000,
        train_freq=10,
        gradient_steps=1,
        batch_size=128,
        buffer_size=10_000,
        learning_rate=2.5e-4,
        gamma=0.99,
        tau=1.0,
        target_update_interval=500,
        exploration_initial_eps=0.05,
        exploration_final_eps=0.05,
        max_grad_norm=math.inf,
        policy_kwargs={"net_arch": [120, 84], "activation_fn": torch.nn.ReLU},
        device="cpu",
    )


# Task, number of environments, total steps, algorithm.
WORKLOADS: dict[str, tuple[str, int, int, Callable[[VecEnv], BaseAlgorithm]]] = {
    "w1": ("Pendulum-v1", 4, 307_200, ppo_pendulum),
    "w2": ("Pendulum-v1", 1, 10_000, partial(sac_pendulum, width=64, batch_size=100)),
    "w3": ("CartPole-v1", 4, 499_712, ppo_cartpole),
    "w4": ("CartPole-v1", 1, 100_000, dqn_cartpole),
    "w5": ("Pendulum-v1", 1, 2_000, partial(sac_pendulum, width=256, batch_size=256)),
    "w6": ("Pixels10", 64, 98_304, partial(ppo_pixels, trunk=SmallCNN, batch_size=1024)),
    "w7": ("Pixels84", 8, 2_048, partial(ppo_pixels, trunk=NatureCNN, batch_size=256)),
    "w8": ("CartPole-v1", 16, 196_608, ppo_lstm),
    "halfcheetah": ("HalfCheetah-v5", 8, 1_000_000, ppo_halfcheetah),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, help="time only this many, after the warm-up")
    arguments = parser.parse_args()
    task, envs, total_steps, make_model = WORKLOADS[arguments.workload]
    full = arguments.steps is None

    torch.set_num_threads(1)
    torch.manual_seed(arguments.seed)
    model = make_model(make_vec_env(task, n_envs=envs))
    model.set_random_seed(arguments.seed)

    # Random steps cost no updates, so they would inflate the rate of a shortened run.
    warm_up = 0 if full else getattr(model, "learning_starts", 0)
    if warm_up:
        model.learn(warm_up)
    steps_before = model.num_timesteps
    start = time.perf_counter()
    model.learn(total_steps if full else arguments.steps, reset_num_timesteps=not warm_up)
    seconds = time.perf_counter() - start

    final_return = None
    if full:
        env = make_vec_env(task, seed=arguments.seed + 10_000)
        if trained := model.get_vec_normalize_env():
            env = VecNormalize(env, training=False, norm_reward=False)
            env.obs_rms = trained.obs_rms
        returns, _ = evaluate_policy(model, env, EVALUATION_EPISODES, deterministic=True)
        final_return = float(returns)
    steps = model.num_timesteps - steps_before
    print(json.dumps({"steps": steps, "seconds": seconds, "final_return": final_return}))


if __name__ == "__main__":
    main()
