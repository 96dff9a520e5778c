"""Trajectories and films of a saved policy."""

import json
import os
import subprocess

import gymnasium
import numpy as np
import pytest
from safetensors.numpy import load_file

from sample_runs import POLICY, files
from task_runs import built_in, dial, printed_return, task


def decoded(path):
    """The film's frames [count, rows, columns, 3], and its length in seconds."""
    probe = ["ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", path]
    facts = json.loads(subprocess.check_output(probe))
    raw = ["-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, *raw])
    shape = (-1, facts["streams"][0]["height"], facts["streams"][0]["width"], 3)
    return np.frombuffer(pixels, np.uint8).reshape(shape).astype(int), float(
        facts["format"]["duration"]
    )


def test_trajectories_replay_in_gymnasium(wick, train, tmp_path):
    folder = train(*built_in("Pendulum-v1"), "env.normalize_rewards=true", "policy.initial_std=3")
    arguments = [folder, "env.max_episode_steps=7", "--episodes", 3, "--explore", "--out"]
    output = wick("rollout", *arguments, tmp_path / "steps.npz").stdout
    steps = dict(np.load(tmp_path / "steps.npz"))
    wick("rollout", *arguments, tmp_path / "steps.safetensors")
    np.testing.assert_equal(load_file(tmp_path / "steps.safetensors"), steps)

    assert steps["episode"].tolist() == [0] * 7 + [1] * 7 + [2] * 7
    assert steps["truncated"].tolist() == ([False] * 6 + [True]) * 3
    assert steps["terminated"].dtype == bool
    assert not steps["terminated"].any()
    assert np.abs(steps["action"]).max() == 2
    assert printed_return(output) == pytest.approx(steps["reward"].sum() / 3, abs=0.051)
    env = gymnasium.make("Pendulum-v1").unwrapped
    for i, (cosine, sine, spin) in enumerate(steps["observation"]):
        env.state = np.array([np.arctan2(sine, cosine), spin])
        observation, reward, *_ = env.step(steps["action"][i])
        np.testing.assert_allclose(steps["next_observation"][i], observation, atol=1e-5)
        assert steps["reward"][i] == pytest.approx(reward, abs=1e-4)


def test_named_observations_and_cut_episodes(wick, train, tmp_path):
    folder = train(*built_in("Recall-v0"))
    wick(
        "rollout", folder, "eval.max_episode_steps=3", "--episodes", 2, "--out", tmp_path / "a.NPZ"
    )
    steps = np.load(tmp_path / "a.NPZ")
    assert steps["truncated"].tolist() == [False, False, True] * 2
    assert steps["next_cue"].tolist() == [3] * 6
    np.testing.assert_allclose(steps["clock"][:, 0], [0, 1 / 6, 2 / 6] * 2)
    assert steps["action_mask"].shape == (6, 4)


@pytest.mark.parametrize("ending", ["gif", "mp4"])
def test_a_film_has_each_state_the_right_way_up(wick, train, tmp_path, ending):
    wick("rollout", train(*dial()), "--episodes", 2, "--out", tmp_path / f"a film.{ending}")
    frames, seconds = decoded(tmp_path / f"a film.{ending}")
    assert seconds == pytest.approx(1.2, abs=0.05)
    assert frames[:, 10, 10, 0] == pytest.approx([0, 40, 80, 120, 160, 200] * 2, abs=6)
    assert frames[:, -20, 10].max() < 6
    assert [path.name for path in tmp_path.iterdir()] == [f"a film.{ending}"]


TASKS = ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"]
TASKS += ["Catch-v0", "Recall-v0", "BitFlip-v0", "Hopper-v5", "gym:Pendulum-v1", "gym:Hopper-v5"]
TASKS += ["TensorCartPole-v1", "TensorPendulum-v1"]


@pytest.mark.parametrize("name", TASKS)
def test_each_kind_of_task_draws_something_that_moves(wick, train, tmp_path, monkeypatch, name):
    if "Hopper" in name and "which this build lacks" in wick("list").stdout:
        pytest.skip("Wick was built without MuJoCo")
    monkeypatch.delenv("DISPLAY", raising=False)
    folder = train(*built_in(name))
    wick("rollout", folder, "env.max_episode_steps=9", "--explore", "--out", tmp_path / "film.mp4")
    frames, _ = decoded(tmp_path / "film.mp4")
    assert frames[0].std() > 5
    assert np.abs(frames[-1] - frames[0]).max() > 20


def test_bad_requests_write_nothing(wick, train, tmp_path, monkeypatch):
    folder = train(*built_in("Pendulum-v1"))
    before = files(folder)
    cases = {
        ".npz, .safetensors, .gif or .mp4": [folder, "--out", tmp_path / "a.avi"],
        "there is no folder": [folder, "--out", tmp_path / "absent/a.gif"],
        "holds a policy": [folder, "--out", folder / POLICY],
        "--episodes": [folder, "--episodes", 0, "--out", tmp_path / "a.npz"],
        'unknown key "env.mass"': [folder, "env.mass=2", "--out", tmp_path / "a.gif"],
        "render_mode": [train(*task()), "--out", tmp_path / "a.gif"],
    }
    for words, arguments in cases.items():
        assert words in wick("rollout", *arguments, status=2).stderr
    monkeypatch.setitem(os.environ, "WICK_FFMPEG", str(tmp_path / "absent"))
    assert "needs ffmpeg" in wick("rollout", folder, "--out", tmp_path / "a.gif", status=2).stderr
    assert not list(tmp_path.iterdir())
    assert files(folder) == before
