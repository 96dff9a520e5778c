"""wick.train and the other commands, from Python."""

import os
import re
import signal
import sys
import threading
import traceback

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import zoo_envs
from outside_projects import ROOT, run
from python_package import BUILD, wick
from sample_runs import CONFIGS, policy_bytes, seed

SHORT = {"total_frames": 1024, "eval": {"episodes": 4}, "progress": False}
PPO = {"loss": {"name": "clip_ppo"}, "env": {"num_envs": 4}, "trainer": {"steps": 16}}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Countdown(gym.Env):
    """An episode has two or three steps, and pays the steps that were left: 3 or 6 in all."""

    observation_space = gym.spaces.Dict(left=gym.spaces.Box(0, 3, (1,)), odd=gym.spaces.Discrete(2))
    action_space = gym.spaces.Dict(gear=gym.spaces.Discrete(2), push=gym.spaces.Box(0, 1, (2,)))

    def __init__(self, fails_at=None):
        self.steps, self.fails_at = 0, fails_at

    def show(self):
        seen = {"left": np.float32([self.left]), "odd": self.left % 2}
        return seen, {"action_mask": np.int8([1 - self.left % 2, self.left % 2]), "seven": 7}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.left = int(self.np_random.integers(2, 4))
        return self.show()

    def step(self, action):
        assert self.action_space.contains(action)
        assert self.left > 0
        assert action["gear"] == self.left % 2
        self.steps += 1
        if self.steps == self.fails_at:
            raise ZeroDivisionError("the simulator broke")
        self.left -= 1
        seen, info = self.show()
        return seen, self.left + 1, self.left == 0, False, info


def cartpole():
    return gym.make("CartPole-v1")


def test_every_way_in_gives_the_programs_bytes(tmp_path):
    changes = ["total_frames=1024", "eval.episodes=4", "env.name=gym:CartPole-v1"]
    run(BUILD / "wick", "train", CONFIGS / "ppo_cartpole.yaml", *changes, "--out", "program")
    for config, env in [
        ("ppo_cartpole", "gym:CartPole-v1"),
        (CONFIGS / "ppo_cartpole.yaml", cartpole),
        ("ppo_cartpole.yaml", cartpole()),
    ]:
        trained = wick.train(config, env, **SHORT)
        assert policy_bytes(trained.path) == policy_bytes(tmp_path / "program")
    assert trained.path == tmp_path / "runs/ppo_cartpole_3"


def test_ppo_learns_in_a_native_vector_environment(capsys):
    env = gym.make_vec("CartPole-v1", 8, vectorization_mode="vector_entry_point")
    trained = wick.train(
        "ppo_cartpole", env, seed=seed(), total_frames=30_000, eval={"episodes": 16}
    )
    assert trained.score.return_mean > 80  # A random policy scores about 22.
    assert "100%  30,000 frames" in capsys.readouterr().out


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_episodes_are_whole_under_every_kind_of_reset(mode):
    def vector():
        return gym.vector.SyncVectorEnv([Countdown] * 4, autoreset_mode=mode)

    trained = wick.train(PPO, vector if mode else Countdown, **SHORT)
    log = trained.metrics
    ended = ~np.isnan(log["episode_return"])
    assert log["episode_return"][ended] == pytest.approx(3 * log["episode_length"][ended] - 3)
    assert np.nanmin(log["episode_length"]) >= 2
    assert set(trained.score.returns) <= {3, 6}
    assert trained.score.logged == {"seven": 7}


def test_a_truncated_episode_keeps_its_last_observation_in_a_vector_environment():
    trained = wick.train(PPO, "gym:CartPole-v1", **SHORT)
    for mode in AutoresetMode:
        env = gym.vector.SyncVectorEnv(
            [lambda: gym.make("CartPole-v1", max_episode_steps=3)] * 2, autoreset_mode=mode
        )
        steps = wick.rollout(trained, env, episodes=2, **{"env.max_episode_steps": None})
        assert steps["truncated"].ravel().tolist() == [0, 0, 1] * 2
        now, after = steps["observation"], steps["next_observation"]
        assert after[:, 0] == pytest.approx(now[:, 0] + 0.02 * now[:, 1], abs=1e-6)


@pytest.mark.parametrize(("env", "returned"), [(zoo_envs.Relay, 3), (zoo_envs.Nim(), 0)])
def test_pettingzoo_environments_train(env, returned):
    assert wick.train(PPO, env, **SHORT).score.return_mean == returned


def test_a_callback_stops_the_run_which_resumes_to_the_same_bytes():
    whole = wick.train("ppo_cartpole", **SHORT)
    half = wick.train("ppo_cartpole", callback=lambda row: row["frames"] >= 512, **SHORT)
    assert (half.stopped, half.frames, half.score) == (True, 512, None)
    with pytest.raises(ValueError, match="Remove env="):
        wick.resume(half, cartpole)
    assert policy_bytes(wick.resume(half, callback=len).path) == policy_bytes(whole.path)


def test_exceptions_arrive_with_their_tracebacks_and_lose_no_frames():
    with pytest.raises(ZeroDivisionError, match=r"Environment 0 .* failed in step") as caught:
        wick.train(PPO, lambda: Countdown(fails_at=40), "run", **SHORT)
    assert traceback.extract_tb(caught.tb)[-1].name == "step"

    def callback(row):
        assert row["frames"] == 192  # Two batches of 64 were saved.
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        wick.resume("run", Countdown, callback=callback)
    assert traceback.extract_tb(caught.tb)[-1].name == "callback"
    with pytest.raises(wick.ConfigError, match="Give it again"):
        wick.resume("run")
    assert wick.resume("run", Countdown).frames == 1024


def test_another_thread_runs_meanwhile_and_its_ctrl_c_saves(tmp_path):
    def interrupt():
        while not (tmp_path / "run/metrics.csv").exists():
            pass
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt, match=r"wick.resume\('run'\)"):
        wick.train("ppo_cartpole", out="run", total_frames=1e12)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (tmp_path / "run/checkpoint.safetensors").exists()


def test_evaluations_do_not_rewind_numpys_generator():
    drawn = []

    def draws():
        return gym.wrappers.TransformReward(
            cartpole(), lambda _: drawn.append(np.random.rand()) or 1
        )

    wick.train(PPO, draws, **SHORT | {"eval": {"episodes": 1, "every_frames": 256}})
    assert len(set(drawn)) == len(drawn) > 1024


def test_one_object_serves_only_one_environment_at_a_time():
    only, alone = Countdown(), {"env.num_envs": 1}
    assert wick.train(PPO, lambda: only, **SHORT, **alone).score
    for changes in ({}, alone | {"eval.every_frames": 64}):
        with pytest.raises(ValueError, match="same environment twice"):
            wick.train(PPO, lambda: only, **SHORT, **changes)


def test_evaluate_rollout_and_export(tmp_path):
    trained = wick.train(PPO, cartpole, **SHORT)
    assert wick.evaluate(trained, cartpole) == trained.score
    steps = wick.rollout(trained, "CartPole-v1", episodes=3)
    assert (steps["terminated"] | steps["truncated"]).sum() == 3
    assert (wick.load(trained).act(steps["observation"]) == steps["action"]).all()
    wick.rollout(trained, "CartPole-v1", "steps.npz", episodes=3)
    assert (np.load("steps.npz")["action"] == steps["action"]).all()
    assert "pole_act" in wick.export(trained, "pole.h").read_text()


@pytest.mark.parametrize(
    ("arguments", "changes", "error", "words"),
    [
        (["ppo_cartpol"], {}, FileNotFoundError, "Did you mean 'ppo_cartpole'"),
        ([3], {}, TypeError, "a path or a dict"),
        (["ppo_cartpole"], {"optimizer": {"lrr": 1}}, wick.ConfigError, "optimizer.lr"),
        (["ppo_cartpole"], {"seed": print}, TypeError, "A config holds"),
        (["ppo_cartpole", 3], {}, TypeError, "env= takes"),
        (["ppo_cartpole", dict], {}, TypeError, "Gymnasium or PettingZoo"),
        (["ppo_cartpole", cartpole], {"env.max_episode_steps": 900}, ValueError, "at 500"),
        (["ppo_cartpole", None, ROOT / "docs"], {}, wick.ConfigError, "docs"),
    ],
)
def test_mistakes_raise_fitting_types(arguments, changes, error, words):
    with pytest.raises(error, match=words):
        wick.train(*arguments, **changes)


@pytest.mark.parametrize("page", ["python.md", "stable-baselines3.md"])
def test_the_manuals_python_runs(page):
    text = (ROOT / "docs/how-to" / page).read_text()
    names = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)), names)
    assert names["run"].frames > 0


def test_the_optuna_example_prunes():
    said = run(sys.executable, ROOT / "examples/python/optuna_search.py", 6)
    assert re.search("best return .*; [1-4] pruned", said)
