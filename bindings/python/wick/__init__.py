"""Reinforcement learning in C++ on LibTorch, from Python.

run = wick.train("ppo_cartpole", env=lambda: gymnasium.make("CartPole-v1"))
action = wick.load(run).act(observation)
"""

from wick import _libtorch, _native, _tasks  # noqa: F401 (the first must come first)
from wick._agent import Agent
from wick._configs import recipes
from wick._native import ConfigError
from wick._policy import Policy, load
from wick._results import Run, Score
from wick._runs import evaluate, export, resume, rollout, train
from wick._tasks import make, make_vec

__version__: str = _native.version
__all__ = [
    "Agent",
    "ConfigError",
    "Policy",
    "Run",
    "Score",
    "evaluate",
    "export",
    "load",
    "make",
    "make_vec",
    "recipes",
    "resume",
    "rollout",
    "train",
]

_tasks.register()
