"""Steps of scripted policies, and short runs of the methods that came after SAC and IQL."""

import gymnasium as gym
import numpy as np

from task_runs import HERE


def balance(observation):
    return int(observation @ [0.1, 0.5, 10, 2] > 0)


def swing(observation):
    """Pumps energy in, and then holds the pendulum up."""
    cos, sin, speed = observation
    if cos > 0.85:
        return np.clip([-12 * sin - 2.5 * speed], -2, 2)
    energy = speed**2 / 30 + cos - 1
    return np.clip([-8 * energy * np.sign(speed + 1e-3)], -2, 2)


def record(name, episodes):
    """The fixed arrays, for CartPole-v1 or Pendulum-v1."""
    env, act = gym.make(name), balance if name == "CartPole-v1" else swing
    rows = []
    for episode in range(episodes):
        (observation, _), done = env.reset(seed=episode), False
        while not done:
            action = act(observation)
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append((observation, action, reward, terminated, truncated, after))
            observation, done = after, terminated or truncated
    names = ["observation", "action", "reward", "terminated", "truncated", "next_observation"]
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


PACE = "trainer={warmup_frames: 32, batch_size: 16}"
STORED = "trainer={batch_size: 16}"
PENDULUM, CARTPOLE = "env.name=Pendulum-v1", "env.name=CartPole-v1"
SWINGS, BALANCES = "replay.from=swings.npz", "replay.from=balances.npz"
DROQ = ["loss.policy_delay=3", "loss.target_dropout=true", "network.qvalue.dropout=0.05"]
# They run in the folder of the fixture `sources`.
METHODS = {
    "tqc": ["loss.name=tqc", PENDULUM, PACE],
    "crossq": ["loss.name=crossq", PENDULUM, PACE, "network.warmup_steps=60"],
    "redq": ["loss.name=redq", PENDULUM, PACE],
    "droq": ["loss.name=sac", PENDULUM, PACE, *DROQ],
    "cql": ["loss.name=cql", PENDULUM, STORED, SWINGS],
    "discrete_cql": ["loss.name=discrete_cql", CARTPOLE, STORED, BALANCES],
    "discrete_iql": ["loss.name=discrete_iql", CARTPOLE, STORED, BALANCES],
    "awac": ["loss.name=awac", PENDULUM, PACE, SWINGS, "replay.share=0.25"],
    "bc": ["loss.name=bc", STORED, SWINGS],
    "recurrent bc": ["loss.name=bc", CARTPOLE, STORED, BALANCES, "network.recurrent.size=8"],
    "dagger": ["loss.name=dagger", PENDULUM, STORED, "loss.teacher=teacher", "loss.beta=0.5"],
    "gail": ["loss.name=gail", PENDULUM, "trainer.steps=16", SWINGS],
    "rnd": ["loss.name=sac", PENDULUM, PACE, "hooks.rnd={}"],
    "hindsight": [
        "loss.name=dqn",
        "env.name=BitFlip-v0",
        PACE,
        "replay.sampler.name=hindsight",
        "exploration.epsilon=0.5",
    ],
}


def method(name, frames):
    return [HERE / "task.yaml", *METHODS[name], f"total_frames={frames}", "log.every_frames=32"]
