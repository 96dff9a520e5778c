"""gym:<id> environments, through the program."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

import gym_envs

ROOT = Path(__file__).resolve().parents[2]
ALGORITHMS = {
    "clip_ppo": {"trainer": {"steps": 10, "epochs": 1}},
    "dqn": {"trainer": {"warmup_frames": 40, "batch_size": 4}, "replay": {"capacity": 100}},
}


class Task:
    """A config for one of gym_envs.py, and what its environments have recorded."""

    def __init__(self, folder):
        self.folder, self.config, self.out = folder, folder / "task.yaml", folder / "run"

    def write(self, name, loss="clip_ppo", **kwargs):
        if name != "Masked":
            kwargs["folder"] = str(self.folder)
        env = {"name": f"gym:{name}-v0", "kwargs": kwargs, "python": sys.executable}
        config = {
            "total_frames": 60,
            "env": env | {"import": gym_envs.__file__},
            "loss": {"name": loss},
            "eval": {"episodes": 0},
        }
        self.config.write_text(yaml.safe_dump(config | ALGORITHMS[loss]))
        return ["train", self.config, "--out", self.out]

    def recorded(self, key):
        files = self.folder.glob("*.jsonl")
        entries = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        return [entry[key] for entry in entries if key in entry]

    def workers(self):
        return [int(file.stem) for file in self.folder.glob("*.jsonl")]

    def assert_nothing_left(self):
        pids = self.workers() + self.recorded("child")
        assert pids
        wait_until(lambda: not any(map(is_running, pids)))


@pytest.fixture
def task(tmp_path):
    return Task(tmp_path)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def started(build, *arguments):
    command = [build / "wick", *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0) as process:
        try:
            yield process
        finally:
            process.kill()


def replay(folder):
    (path,) = folder.glob("checkpoint.replay.*.safetensors")
    saved = load_file(path)
    steps = {k.removeprefix("steps."): v for k, v in saved.items() if k.startswith("steps.")}
    for key in steps:
        if f"frames.keys.{key}" in saved:  # The step holds ids, and there is one chunk of images.
            steps[key] = saved[f"frames.{saved[f'frames.keys.{key}']}.0"][steps[key]]
    return steps


def test_steps_match_gymnasium(wick, task):
    wick(*task.write("SeedTellingCartPole", "dqn"), "total_frames=100", "trainer.warmup_frames=96")
    steps, (seed,) = replay(task.out), task.recorded("seed")
    env = gym.make("CartPole-v1", max_episode_steps=15)
    observation, _ = env.reset(seed=seed)
    for t, action in enumerate(steps["action"]):
        np.testing.assert_array_equal(steps["observation"][t], observation)
        observation, *outcome, _ = env.step(action)
        np.testing.assert_array_equal(steps["next.observation"][t], observation)
        assert [steps[f"next.{k}"][t, 0] for k in ["reward", "terminated", "truncated"]] == outcome
        if any(outcome[1:]):
            observation, _ = env.reset()
    assert steps["next.truncated"].any()


def test_results_do_not_depend_on_the_workers(wick, task):
    task.write("SeedTellingCartPole", "dqn")
    for workers in [1, 2]:
        out = task.folder / str(workers)
        wick("train", task.config, "env.num_envs=3", f"env.processes={workers}", "--out", out)
    np.testing.assert_equal(replay(task.folder / "1"), replay(task.folder / "2"))
    assert len(task.workers()) == 3
    assert len(set(task.recorded("seed"))) == 3


@pytest.mark.parametrize(("limit", "key", "period"), [(3, "truncated", 3), (0, "terminated", 5)])
def test_the_time_limit_can_be_replaced(wick, task, limit, key, period):
    wick(*task.write("Sampler", "dqn", max_episode_steps=2), f"env.max_episode_steps={limit}")
    steps = replay(task.out)
    for flags in [steps[f"next.{key}"], steps["next.done"]]:
        assert np.flatnonzero(flags).tolist() == list(range(period - 1, 60, period))


OBSERVATIONS = {
    "box": lambda x: {"": x.astype(np.float32)},
    "whole": lambda x: {"": x.astype(np.float32)},
    "image": lambda x: {"": x},
    "discrete": lambda x: {"": x},
    "multi": lambda x: {"": x},
    "binary": lambda x: {"": x.astype(np.float32)},
    "tuple": lambda x: {".0": x[0], ".1": x[1]},
    "dotted": lambda x: {".left_arm.joint_0": x["left.arm"]["joint.0"]},
    "dict": lambda x: {
        ".arm.angle": x["arm"]["angle"],
        ".arm.grip": x["arm"]["grip"],
        ".reward": x["reward"].reshape(1),
    },
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_observation_spaces(wick, task, name):
    wick(*task.write("Sampler", "dqn", observation=name))
    steps, space = replay(task.out), gym_envs.make_space(name)
    space.seed(task.recorded("seed")[0])
    for t in range(5):
        for suffix, expected in OBSERVATIONS[name](space.sample()).items():
            np.testing.assert_array_equal(steps[f"observation{suffix}"][t], expected, strict=True)


def test_the_first_edition_counts_observed_choices_from_zero(wick, task):
    wick(*task.write("Sampler", "dqn", observation="multi"), "edition=1")
    space = gym_envs.make_space("multi")
    space.seed(task.recorded("seed")[0])
    expected = [space.sample() - [5, -2] for _ in range(5)]
    np.testing.assert_array_equal(replay(task.out)["observation"][:5], expected)


@pytest.mark.parametrize(
    "name", ["box", "matrix", "whole", "multi", "binary", "tuple", "boxes", "dict"]
)
def test_action_spaces(wick, task, name):
    wick(*task.write("Sampler", action=name))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"observation": "text"}, "the observation is a Text space"),
        ({"observation": "colliding"}, "'a.b' and 'a_b' would both be named 'a_b'"),
        ({"action": "text"}, "the action is a Text space"),
    ],
)
def test_other_spaces_are_refused(wick, task, kwargs, message):
    assert message in wick(*task.write("Sampler", **kwargs), status=2).stderr


@pytest.mark.parametrize("source", ["observation", "info"])
@pytest.mark.parametrize(("loss", "counts"), [("dqn", [4]), ("clip_ppo", [2, 3])])
def test_only_legal_actions_are_taken(wick, task, source, loss, counts):
    wick(*task.write("Masked", loss, source=source, counts=counts), "eval.episodes=1")


def test_a_mask_in_a_dict_follows_the_order_of_the_space(wick, task):
    wick(*task.write("Masked", source="dict", counts=[3, 2]), "eval.episodes=1")


def test_spellings_of_kwargs_resolve_alike(wick, task):
    task.write("Sampler")
    spellings = ["[FALSE, 1_000, 1e-3, None]", "[false, 1000, 0.001, null]"]
    assert len({wick("check", task.config, f"env.kwargs.x={x}").stdout for x in spellings}) == 1


def test_a_run_that_imports_a_file_can_be_scored_from_elsewhere(wick, task):
    arguments = [*task.write("Masked", source="info", counts=[4]), "env.import=gym_envs.py"]
    wick(*arguments, cwd=Path(__file__).parent)
    assert "return 5.0" in wick("eval", task.out, "--episodes", 1).stdout


def test_kwargs_keep_their_types_through_the_resolved_config(wick, task):
    task.write("Sampler")
    given = "[1, -1_000, 1.0, 1e-3, '1', 'true', true, ~, 'null', '', a b, -.inf, {k: [\"é\"]}, {}]"
    values = [1, -1000, 1.0, 1e-3, "1", "true", True, None, "null", "", "a b", -np.inf]
    resolved = wick("check", task.config, f"env.kwargs.x={given}").stdout
    task.config.write_text(resolved)
    assert wick("check", task.config).stdout == resolved
    assert task.recorded("extra") == 2 * [repr({"x": [*values, {"k": ["é"]}, {}]})]


def test_imports_a_module_from_the_current_folder(wick, task):
    task.write("Sampler")
    wick("check", task.config, "env.import=gym_envs", cwd=Path(__file__).parent)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("env.name=gym:Nowhere-v0", "name that module in env.import"),
        ("env.name='gym:'", "expected an id"),
        ("env.import=no_such_package", "No module named 'no_such_package'"),
        ("env.import=nowhere.py", "there is no file"),
        ("env.python=./no-such-python", "Could not start ./no-such-python"),
        ("env.python=false", "exited with status 1"),
        ("env.kwargs=3", "expected a mapping"),
        ("env.atari.terminal_on_life_loss=true", "one life"),
    ],
)
def test_bad_input(wick, task, override, message):
    assert message in wick(*task.write("Sampler"), override, status=2).stderr


def test_a_python_without_gymnasium(wick, task):
    python = task.folder / "bare-python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    errors = wick(*task.write("Sampler"), f"env.python={python}", status=2).stderr
    assert "No module named 'gymnasium'" in errors
    assert "env.python" in errors


@pytest.mark.parametrize(("stage", "status"), [("make", 2), ("reset", 1), ("step", 1)])
def test_an_exception_shows_its_traceback(wick, task, stage, status):
    arguments = task.write("Troubled", trouble="raise", stage=stage, child=True)
    errors = wick(*arguments, status=status).stderr
    assert f"Environment 0 (Troubled-v0) failed in {stage}: ZeroDivisionError: no fuel" in errors
    assert 'gym_envs.py", line' in errors
    task.assert_nothing_left()


def test_an_observation_of_the_wrong_shape(wick, task):
    assert "has the shape (2,)" in wick(*task.write("Troubled", trouble="shape"), status=1).stderr


@pytest.mark.parametrize("child", [False, True], ids=["alone", "child_holds_the_socket"])
def test_a_dead_worker(wick, task, child):
    arguments = task.write("Troubled", trouble="die", child=child)
    errors = wick(*arguments, status=1, timeout=60).stderr
    assert "worker for environment 0 was ended by signal 9" in errors
    task.assert_nothing_left()


def test_a_stuck_worker_does_not_hide_a_dead_one(build, task):
    arguments = task.write("Troubled", trouble="hang")
    with started(build, *arguments, "env.num_envs=2", "env.processes=2") as process:
        wait_until(lambda: len(task.recorded("hanging")) == 2)
        os.kill(max(task.workers()), signal.SIGKILL)
        assert process.wait(60) == 1
    task.assert_nothing_left()


def test_a_finished_run_closes_everything_and_keeps_prints_apart(wick, task):
    arguments = task.write("Troubled", trouble="print", child=True)
    result = wick(*arguments, "env.num_envs=2", "eval.episodes=1")
    assert "chatter" in result.stderr
    assert "chatter" not in result.stdout
    assert len(task.recorded("closed")) == 3
    task.assert_nothing_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_to_every_process_saves_the_run(build, wick, task, number):
    with started(build, *task.write("Sampler"), "total_frames=1e9") as process:
        wait_until(lambda: task.recorded("seed"))
        for pid in [*task.workers(), process.pid]:
            os.kill(pid, number)
        assert process.wait(60) == 0
    task.assert_nothing_left()
    assert (task.out / "checkpoint.safetensors").exists()


def test_a_resumed_run_says_that_it_is_inexact(wick, task):
    wick(*task.write("Sampler"))
    result = wick("resume", task.out, "total_frames=120")
    assert "inexact" in result.stdout + result.stderr


def test_a_resumed_run_does_not_meet_its_first_episodes_again(wick, task):
    wick(*task.write("Sampler"))
    first = set(task.recorded("seed"))
    wick("resume", task.out, "total_frames=120")
    assert len(set(task.recorded("seed")) - first) == len(first)


def test_a_file_named_like_a_loaded_module_is_refused(wick, task):
    (task.folder / "signal.py").touch()
    run = [*task.write("Sampler"), f"env.import={task.folder / 'signal.py'}"]
    assert "Rename signal.py" in wick(*run, status=2).stderr


def test_stuck_workers_die_with_a_killed_run(build, task):
    with started(build, *task.write("Troubled", trouble="hang", child=True)):
        wait_until(lambda: task.recorded("hanging"))
    task.assert_nothing_left()


def test_atari_preprocessing(wick, task):
    task.write("Sampler", "dqn")
    env = {
        "name": "gym:ALE/Pong-v5",
        "python": str(ROOT / "tools/tasks-python.sh"),
        "atari": {"screen_size": 42},
        "max_episode_steps": 20,
    }
    wick("train", task.config, f"env={json.dumps(env)}", "--out", task.out)
    steps = replay(task.out)
    assert (steps["observation"].shape, steps["observation"].dtype) == ((60, 42, 42), np.uint8)
    assert np.flatnonzero(steps["next.truncated"]).tolist() == [19, 39, 59]


def test_minatar_needs_no_import_and_follows_the_seed(wick, task):
    task.write("Sampler", "dqn")
    env = {"name": "gym:MinAtar/Asterix-v1", "python": str(ROOT / "tools/tasks-python.sh")}

    def screens(processes):
        out = task.folder / f"run{processes}"
        settings = json.dumps(env | {"num_envs": 2, "processes": processes})
        result = wick("train", task.config, f"env={settings}", "eval.episodes=1", "--out", out)
        assert "WARNING" not in result.stderr
        return replay(out)["observation"]

    first = screens(processes=1)
    assert first.shape == (60, 10, 10, 4)
    np.testing.assert_array_equal(screens(processes=2), first)
