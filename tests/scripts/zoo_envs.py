"""PettingZoo environments for the tests, whose returns can be worked out by hand."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv, register

SEEN = spaces.Box(-9, 9, (1,))


class Relay(ParallelEnv):
    """Three steps pay 1 each to those who ran. The first runner leaves after one, and a referee
    joins for the last."""

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["runner_0", "referee", "runner_1"]

    def __init__(self, fault=None):
        self.fault = fault

    def observation_space(self, agent):
        return spaces.Discrete(3, start=1) if agent == "referee" else SEEN

    def action_space(self, agent):
        return spaces.Box(0, 1, (2,)) if agent == "referee" else spaces.Discrete(2)

    def see(self, agents):
        size = 2 if self.fault == "shape" and self.time == 2 else 1
        return {a: 2 if a == "referee" else np.full(size, self.time, np.float32) for a in agents}

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["runner_0", "runner_1"]
        return self.see(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(agent).contains(actions[agent]) for agent in actions)
        self.time += 1
        ran, self.agents = self.agents, [["runner_1"], ["runner_1", "referee"], []][self.time - 1]
        left = {agent: agent not in self.agents for agent in ran}
        infos = {"runner_1": {"time": self.time}}
        seen = self.see({*ran, *self.agents})
        rewards = {"stranger": {"runner0": 1}, "number": 1}.get(self.fault, dict.fromkeys(ran, 1))
        return seen, rewards, left, dict.fromkeys(ran, False), infos


class Nim(AECEnv):
    """Two take one or two of four sticks, and the last one wins. The first wins by taking one."""

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["player_0", "player_1"]

    def observation_space(self, agent):
        return spaces.Discrete(5)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return self.sticks

    def reset(self, seed=None, options=None):
        self.sticks, self.agents = 4, list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {"action_mask": np.ones(2, np.int8)} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        assert action < self.sticks
        self.sticks -= action + 1
        self.agent_selection = next(agent for agent in self.agents if agent != mover)
        for agent in self.agents:
            self.infos[agent] = {"action_mask": np.int8([self.sticks > 0, self.sticks > 1])}
            self.rewards[agent] = (self.sticks == 0) * (1 if agent == mover else -1)
            self.terminations[agent] = self.sticks == 0
        return None


class Lottery(ParallelEnv):
    """One of four players wins by chance. With `camera`, a group that sees an image watches."""

    metadata: ClassVar = {}

    def __init__(self, camera=False):
        self.possible_agents = [f"player_{i}" for i in range(4)] + ["camera"] * camera

    def observation_space(self, agent):
        return spaces.Box(0, 255, (36, 36), np.uint8) if agent == "camera" else SEEN

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return {agent: self.observation_space(agent).low for agent in self.agents}, {}

    def step(self, actions):
        ended, self.agents = dict.fromkeys(self.agents, True), []
        return {}, {f"player_{self.rng.integers(4)}": 1}, ended, {}, {}


class Race(ParallelEnv):
    """One succeeds and leaves after a step, and the other fails after two. A step pays the run's
    progress."""

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["player_0", "opponent_0"]
    wick_progress = 0.0

    def observation_space(self, agent):
        return SEEN

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, SEEN.low), {}

    def step(self, actions):
        ran, self.agents = self.agents, self.agents[1:]
        infos = {agent: {"is_success": agent == "player_0"} for agent in ran}
        rewards = {ran[0]: self.wick_progress}
        return dict.fromkeys(ran, SEEN.low), rewards, {ran[0]: True}, {}, infos


register("aec", "tests/nim_v0", Nim)
