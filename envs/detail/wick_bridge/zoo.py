"""One PettingZoo environment in a worker, parallel or turn-based.

A row has the layout of MultiAgentSpec::joint. Wick itself blanks the agents that were not observed,
checks the actions, and works out the step's reward.
"""

from __future__ import annotations

import importlib
import pkgutil
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from types import SimpleNamespace
from typing import Any

from wick_bridge.reports import InfoLog
from wick_bridge.slot import (
    OUTCOME,
    Slot,
    one_flag,
    one_reward,
    reads_progress,
    reset_env,
    without_bounds,
)
from wick_bridge.spaces import MASK, Json, Numbers, Refusal, key_names

with suppress(Exception):  # The worker reports it.
    import numpy as np
    from gymnasium import spaces


def find(name: str) -> Any:
    """The module of this dotted name, or that attribute of one. PettingZoo's own need no prefix."""
    for whole in (name, f"pettingzoo.{name}"):
        try:
            return importlib.import_module(whole)
        except ModuleNotFoundError as error:
            if not f"{whole}.".startswith(f"{error.name}."):
                raise
    parent, _, last = name.rpartition(".")
    if not parent:
        raise ModuleNotFoundError(f"No module named {name!r}")
    module = find(parent)
    if not hasattr(module, last):
        inside = [each.name for each in pkgutil.iter_modules(getattr(module, "__path__", []))]
        guess = "".join(f" Did you mean {near}?" for near in get_close_matches(last, inside, 1))
        raise Refusal(f"{parent} has no {last}.{guess}")
    return getattr(module, last)


def maker(name: str) -> Any:
    """What makes the environment of a registered id, of a module, or of a class or function."""
    zoo = importlib.import_module("pettingzoo")
    if "/" in name:
        with suppress(ModuleNotFoundError):  # A package registers its ids as it is imported.
            importlib.import_module(name.partition("/")[0])
    ids = {name, re.sub(r"_(v\d+)$", r"-\1", name)}
    if ids & getattr(zoo, "parallel_registry", {}).keys():
        return partial(zoo.make, "parallel", name)
    if "/" in name or ids & getattr(zoo, "aec_registry", {}).keys():
        return partial(zoo.make, "aec", name)
    found = find(name)
    for make in (getattr(found, "parallel_env", None), getattr(found, "env", None), found):
        if callable(make):
            return make
    raise Refusal(f"{name} has no parallel_env() or env(). Add the name of your class or function.")


def make_zoo_env(name: str, kwargs: Json) -> Any:
    env = maker(name)(**kwargs)
    if not hasattr(env, "possible_agents"):
        raise Refusal("it has no possible_agents. List every agent that can ever take part.")
    return env


@contextmanager
def blaming(agent: Any) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"agent {agent}: {refusal}") from None


def group_agents(env: Any) -> dict[str, list[Any]]:
    """Agents whose names differ only in a number at the end are a group, if their spaces agree."""
    by_stem: dict[str, list[Any]] = {}
    for agent in env.possible_agents:
        stem = re.sub(r"[\W_]*\d+$", "", key_names((agent,))[0]) or "agents"
        if stem == "opponent":  # Self-play has a key of that name.
            stem = "opponents"
        by_stem.setdefault(stem, []).append(agent)
    groups: dict[str, list[Any]] = {}
    for stem, agents in by_stem.items():
        both = [(env.observation_space(agent), env.action_space(agent)) for agent in agents]
        if both.count(both[0]) == len(both):
            groups[stem] = agents
        else:
            groups.update({key_names((agent,))[0]: [agent] for agent in agents})
    return groups


class Group:
    """Its agents, and a Slot that only encodes and decodes for them."""

    def __init__(self, env: Any, name: str, agents: list[Any]) -> None:
        self.name, self.agents = name, agents
        one = SimpleNamespace(
            observation_space=env.observation_space(agents[0]),
            action_space=env.action_space(agents[0]),
            unwrapped=None,
            metadata={},
        )
        with blaming(agents[0]):
            self.codec = Slot(one, 0, exact=True)
        self.action_size = sum(leaf.size for leaf in self.codec.actions.leaves)

    def spec(self) -> Json:
        return self.codec.spec() | {"name": self.name, "agents": key_names(tuple(self.agents))}

    def blank(self) -> list[bytes]:
        sizes = [
            leaf.size * (leaf.dtype.itemsize if isinstance(leaf, Numbers) else 8)
            for leaf in self.codec.leaves.values()
        ]
        return [bytes(size) for size in sizes + [self.codec.mask_size] * self.codec.has_mask]


@dataclass
class Results:
    """Of one step, by agent."""

    observations: dict[Any, Any]
    infos: dict[Any, Any]
    acting: list[Any]
    rewards: dict[Any, Any] = field(default_factory=dict)
    terminations: dict[Any, Any] = field(default_factory=dict)
    truncations: dict[Any, Any] = field(default_factory=dict)

    def has_left(self, agent: Any) -> bool:
        return one_flag(self.terminations.get(agent)) or one_flag(self.truncations.get(agent))


class ZooSlot:
    """As a Slot, for several agents."""

    def __init__(self, env: Any, limit: int, teams: list[int]) -> None:
        self.env, self.limit = env, limit
        self.takes_turns = hasattr(env, "agent_iter")
        self.groups = [Group(env, name, agents) for name, agents in group_agents(env).items()]
        everyone = list(env.possible_agents)
        if teams and len(teams) != len(everyone):
            raise Refusal(f"env.teams has {len(teams)} numbers. Give one for each of {everyone}.")
        in_order = [agent for group in self.groups for agent in group.agents]
        self.teams = [teams[everyone.index(agent)] for agent in in_order] if teams else []
        self.state: Numbers | None = None
        self.first: bytes | None = None
        self.acting: list[Any] = []
        self.steps = 0
        self.seed, self.moved, self.log = 0, dict[str, float](), InfoLog()

    def start(self, seed: int) -> None:
        self.seed = seed
        results = self.begin(seed=seed)
        has_masks = any(MASK in (info or {}) for info in results.infos.values())
        for group in self.groups:
            present = [agent for agent in group.agents if agent in results.observations]
            own = any(MASK in (results.infos.get(agent) or {}) for agent in present)
            group.codec.has_mask |= group.codec.mask_size > 0 and (own if present else has_masks)
        space = getattr(self.env, "state_space", None)
        if isinstance(space, spaces.Box) and len(space.shape) == 1:
            with suppress(NotImplementedError):
                self.env.state()
                self.state = Numbers(space, "the state", exact=True)
        self.first = self.encode(results, last=False)

    def spec(self) -> Json:
        return {
            "groups": [group.spec() for group in self.groups],
            "state": self.state and self.state.spec(),
            "teams": self.teams,
            "limit": self.limit,
            "left_out": [],
            "inexact": [],
            "reads_progress": reads_progress(self.env),
            "steps_per_second": float(getattr(self.env, "metadata", {}).get("render_fps") or 30),
        }

    def layout(self) -> Any:
        spec = self.spec()
        return without_bounds([spec["groups"], spec["state"]])

    def begin(self, **arguments: Any) -> Results:
        self.steps = 0
        if self.takes_turns:
            self.env.reset(**arguments)
            return self.next_turn(Results({}, {}, []))
        observations, infos = reset_env(self.env, **arguments)
        return Results(observations, infos, list(self.env.agents))

    def watch(self, results: Results, agent: Any) -> None:
        results.observations[agent] = self.env.observe(agent)
        results.infos[agent] = self.env.infos.get(agent)

    def next_turn(self, results: Results) -> Results:
        """Lets those that are done take their empty steps, and finds whose turn it is."""
        env = self.env
        while env.agents:
            for agent in env.agents:
                is_done = one_flag(env.terminations[agent]) or one_flag(env.truncations[agent])
                if is_done and not results.has_left(agent):
                    results.terminations[agent] = env.terminations[agent]
                    results.truncations[agent] = env.truncations[agent]
                    self.watch(results, agent)
            if not results.has_left(env.agent_selection):
                results.acting = [env.agent_selection]
                self.watch(results, env.agent_selection)
                break
            env.step(None)
        return results

    def play(self, actions: dict[Any, Any]) -> Results:
        if self.takes_turns:
            self.env.step(actions[self.acting[0]])
            return self.next_turn(Results({}, {}, [], dict(self.env.rewards)))
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        if not all(isinstance(each, Mapping) for each in (rewards, terminations, truncations)):
            raise Refusal("step() must return rewards and both kinds of ending as dicts, by agent.")
        results = Results(observations, infos, [], rewards, terminations, truncations)
        results.acting = [agent for agent in self.env.agents if not results.has_left(agent)]
        return results

    def encode_agent(self, group: Group, agent: Any, results: Results, last: bool) -> list[bytes]:
        acts, observed = agent in results.acting, agent in results.observations
        terminated = one_flag(results.terminations.get(agent))
        truncated = one_flag(results.truncations.get(agent))
        if acts and not observed:
            raise Refusal("it is among the agents, and has no observation. Return one.")
        if observed:
            info = results.infos.get(agent) or {}
            leaves = group.codec.encode(results.observations[agent], info, last or not acts)
        else:
            leaves = group.blank()
        reward = struct.pack("=f", one_reward(results.rewards.get(agent, 0)))
        flags = [bytes([flag]) for flag in (acts, observed, terminated, truncated)]
        return [*leaves, *flags[:2], reward, *flags[2:]]

    def encode(self, results: Results, last: bool) -> bytes:
        known = self.env.possible_agents
        if strangers := [each for each in (*results.acting, *results.rewards) if each not in known]:
            raise Refusal(f"agent {strangers[0]} is not among the possible_agents, {known}.")
        self.acting, data = results.acting, list[bytes]()
        for group in self.groups:
            rows = []
            for agent in group.agents:
                with blaming(agent):
                    rows.append(self.encode_agent(group, agent, results, last))
            data += [leaf for column in zip(*rows, strict=True) for leaf in column]
        if self.state:
            data.append(self.state.encode(self.env.state()))
        return b"".join(data)

    def reset(self) -> bytes:
        first, self.first = self.first, None
        return first if first is not None else self.encode(self.begin(), last=False)

    def decode(self, joint: bytes) -> dict[Any, Any]:
        numbers, actions = np.frombuffer(joint, np.float32), {}
        for group in self.groups:
            for agent in group.agents:
                own, numbers = numbers[: group.action_size], numbers[group.action_size :]
                if agent in self.acting:
                    space = group.codec.actions
                    actions[agent] = space.decode(own.astype(space.dtype).tobytes())
        return actions

    def step(self, joint: bytes) -> bytes:
        if not self.acting:
            raise Refusal("it has no episode under way. Reset it first.")
        results = self.play(self.decode(joint))
        self.steps += 1
        is_over = not results.acting
        is_cut = (
            any(map(one_flag, results.truncations.values()))
            if is_over
            else self.steps == self.limit
        )
        if is_cut and self.takes_turns:
            for waiting in set(self.env.agents) - results.observations.keys():
                self.watch(results, waiting)
        left = [agent for agent in self.env.possible_agents if results.has_left(agent)]
        self.log.add(results.infos, is_over or is_cut, left)
        outcome = OUTCOME.pack(0, is_over and not is_cut, is_cut, False)
        return self.encode(results, is_over or is_cut) + outcome
