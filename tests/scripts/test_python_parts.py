"""wick.load, wick.Agent and the built-in tasks, from Python."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from safetensors.numpy import load_file

from python_package import wick
from sample_runs import policy_bytes, seed
from test_python_training import PPO, SHORT, Countdown, in_a_scratch_folder  # noqa: F401

TASKS = [name for name in gym.registry if name.startswith("wick/")]


class Foreign:
    """An array of another library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OneStep(gym.Env):
    """It pays 2, less the square of the action."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        return np.float32([0.5]), {}

    def step(self, action):
        return np.float32([0.5]), 2 - action[0] ** 2, True, False, {}


def test_a_policy_has_its_files_numbers():
    trained = wick.train("ppo_cartpole", network={"hidden": []}, **SHORT)
    weights, policy = load_file(trained.path / "policy.safetensors"), wick.load(trained)
    seen = np.random.default_rng(1).normal(size=(5, 4))
    odds = np.exp(seen @ weights["network.0.weight"].T + weights["network.0.bias"])
    probs = odds / odds.sum(1, keepdims=True)

    assert (policy.act(Foreign(seen)) == probs.argmax(1)).all()
    assert gym.spaces.Discrete(2).contains(policy.act(list(seen[0])))
    found = policy.distribution(seen, action=[1] * 5)
    assert found["probs"] == pytest.approx(probs, abs=1e-5)
    assert found["log_prob"] == pytest.approx(np.log(probs[:, 1]), abs=1e-5)
    assert found["entropy"] == pytest.approx(-(probs * np.log(probs)).sum(1), abs=1e-5)
    drawn = policy.act(np.tile(seen[0], (10_000, 1)), explore=True)
    assert drawn.mean() == pytest.approx(probs[0, 1], abs=0.03)
    assert policy.metrics["frames"][-1] == 1024
    for wrong, words in [(seen[:, :3], "shape"), ([math.nan] * 4, "finite"), ({"a": 1}, "reads")]:
        with pytest.raises(ValueError, match=words):
            policy.act(wrong)


def test_a_critic_learns_the_value_of_each_action():
    config = {"loss": {"name": "td3"}, "network": {"hidden": [32, 32]}, "optimizer": {"lr": 3e-3}}
    policy = wick.load(wick.train(config, OneStep, seed=seed(), total_frames=2000))
    assert policy.value([[0.5]] * 2, [[0], [0.8]]) == pytest.approx([2, 1.36], abs=0.15)
    with pytest.raises(ValueError, match="give one"):
        policy.value([0.5])
    with pytest.raises(TypeError, match="deterministic"):
        policy.distribution([0.5])


def test_a_policy_learns_values_of_named_observations_and_takes_masks_and_parts():
    config = PPO | {"estimator": {"gamma": 0.5}, "optimizer": {"lr": 3e-3}}
    policy = wick.load(wick.train(config, Countdown, seed=seed(), total_frames=12_000))
    seen = {"left": [[1], [2]], "odd": [1, 0]}
    assert policy.value(seen) == pytest.approx([1, 2.5], abs=0.3)
    assert policy.act(seen, [[0, 1], [1, 0]])["gear"].tolist() == [1, 0]
    action = policy.act({"left": [1], "odd": 1}, [0, 1], explore=True)
    assert Countdown.action_space.contains(action)
    turned = dict(reversed(action.items()))
    found = [
        policy.distribution({"left": [1], "odd": 1}, [0, 1], action=a) for a in (action, turned)
    ]
    assert found[0]["log_prob"] == found[1]["log_prob"]
    for wrong, words in [({"left": [1], "odd": 2}, "outside"), ({"odd": 1}, "'left', 'odd'")]:
        with pytest.raises(ValueError, match=words):
            policy.act(wrong, [1, 1])
    with pytest.raises(ValueError, match="mask="):
        policy.act(seen)


def test_a_recurrent_policy_acts_as_in_a_rollout():
    trained = wick.train(PPO, "Pendulum-v1", network={"recurrent": {"name": "lstm"}}, **SHORT)
    steps, policy = wick.rollout(trained, episodes=2), wick.load(trained)
    for start in (0, 200):
        actions = [policy.act(seen) for seen in steps["observation"][start : start + 20]]
        assert np.array(actions) == pytest.approx(steps["action"][start : start + 20], abs=1e-5)
        assert all(rows.any() for rows in policy.state.values())
        policy.reset([True])


def play(agent, envs, steps):
    ids, (seen, infos) = range(envs.num_envs), envs.reset(seed=1)
    for _ in range(steps):
        actions = agent.act(ids, seen, infos.get("action_mask"))
        seen, rewards, terminated, truncated, infos = envs.step(actions)
        agent.observe(ids, rewards, terminated, truncated, seen)
        if (ended := terminated | truncated).any():
            seen, started = envs.reset(options={"reset_mask": ended})
            for key in infos.keys() & started.keys() & {"action_mask"}:
                infos[key][ended] = started[key][ended]


def test_an_agent_learns_in_a_loop():
    envs = wick.make_vec("CartPole-v1", 8, autoreset_mode="Disabled")
    spaces = envs.single_observation_space, envs.single_action_space
    agent = wick.Agent("ppo_cartpole", *spaces, "run", seed=seed(), total_frames=30_000)
    play(agent, envs, 4000)
    assert agent.frozen
    assert wick.evaluate("run", episodes=20).return_mean > 80  # A random policy scores about 22.


@pytest.mark.parametrize("learning", ["on_request", "background"])
def test_an_agent_takes_masks_and_parts_and_resumes(tmp_path, learning):
    envs = gym.vector.SyncVectorEnv([Countdown] * 4, autoreset_mode=AutoresetMode.DISABLED)
    given = PPO, Countdown.observation_space, Countdown.action_space, "run"
    agent = wick.Agent(*given, masked=True, learning=learning)
    play(agent, envs, 40)
    agent.learn()
    agent.save()
    assert 3 <= agent.latest["episode_return"] <= 6
    with pytest.raises(ValueError, match="action_mask is missing"):
        agent.act([0], {"left": [[1]], "odd": [1]})
    with pytest.raises(ValueError, match="one value for each"):
        agent.observe([0, 1], [1, 2, 3])
    frames, saved = agent.frames, policy_bytes(tmp_path / "run")
    del agent
    again = wick.Agent(*given, masked=True)
    again.resume()
    again.save()
    assert (again.frames, policy_bytes(tmp_path / "run")) == (frames, saved)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric|unconventional)")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TASKS)
def test_the_built_in_tasks_pass_gymnasiums_checks(name):
    check_env(gym.make(name).unwrapped)
    envs = gym.make_vec(name, 3)
    assert envs.observation_space.contains(envs.reset(seed=1)[0])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_task_ends_and_resets_as_gymnasiums_does(mode):
    def trace(envs):
        envs.reset(seed=1)
        for _ in range(9):
            seen, rewards, terminated, truncated, infos = envs.step(np.ones(2, np.int64))
            is_fresh = np.abs(seen).max() <= 0.05
            yield is_fresh, rewards.tolist(), truncated.tolist(), "final_obs" in infos
            if mode == AutoresetMode.DISABLED and truncated.any():
                envs.reset(options={"reset_mask": terminated | truncated})

    makers = [lambda: gym.make("CartPole-v1", max_episode_steps=3)] * 2
    own = wick.make_vec("CartPole-v1", 2, autoreset_mode=mode, max_episode_steps=3)
    assert list(trace(own)) == list(trace(gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)))
