"""Collection on worker threads, from configs."""

import json
from pathlib import Path

import pytest
import yaml

from sample_runs import SEED

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
IMPALA = CONFIGS / "impala_cartpole.yaml"
BATCH = 16 * 20
DQN = [
    CONFIGS / "dqn_cartpole.yaml",
    "env.num_envs=4",
    "collector={workers: 2, max_lag: 2}",
    "trainer.warmup_frames=256",
]
AGENTS = pytest.mark.parametrize("agent", [[IMPALA], DQN], ids=["impala", "dqn"])
SHORT = [f"total_frames={10 * BATCH}", "eval.episodes=2"]


@pytest.fixture
def train(wick, tmp_path_factory):
    def run(*arguments):
        folder = tmp_path_factory.mktemp("run")
        wick("train", *arguments, "--out", folder)
        return folder

    return run


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def policy_bytes(folder):
    return (folder / "policy.safetensors").read_bytes()


def test_impala_learns_cartpole(train):
    assert summary(train(IMPALA, SEED))["eval_return_mean"] > 400  # Random play scores about 22.


@AGENTS
def test_a_run_repeats_to_the_same_bytes(train, agent):
    first = policy_bytes(train(*agent, *SHORT))
    assert policy_bytes(train(*agent, *SHORT)) == first
    # Checkpoints and evaluations let the workers catch up, which must change nothing.
    pauses = [f"checkpoint.every_frames={2 * BATCH}", f"eval.every_frames={3 * BATCH}"]
    assert policy_bytes(train(*agent, *SHORT, *pauses)) == first
    for change in ["seed=2", "collector.max_lag=0"]:
        assert policy_bytes(train(*agent, *SHORT, change)) != first, change


def test_dqn_keeps_its_pace_and_its_policy_can_be_scored(wick, train):
    folder = train(*DQN, *SHORT)
    assert summary(folder)["frames"] == 3200
    assert summary(folder)["updates"] == (3200 - 256) / 4
    wick("eval", folder)


def test_each_worker_has_its_own_drifting_noise(train):
    recipe = [CONFIGS / "ddpg_pendulum.yaml", "env.num_envs=4", "collector.workers=2"]
    folder = train(*recipe, "total_frames=256", "trainer.warmup_frames=64", "eval.episodes=1")
    assert summary(folder)["updates"] == 256 - 64


def test_a_run_ends_on_a_whole_batch(wick, train):
    folder = train(IMPALA, f"total_frames={BATCH + 1}", "eval.episodes=2")
    assert summary(folder)["frames"] == 2 * BATCH
    wick("resume", folder)
    assert summary(folder)["frames"] == 2 * BATCH


@AGENTS
def test_a_resumed_run_goes_on_and_says_that_it_is_inexact(wick, train, agent):
    folder = train(*agent, *SHORT)
    result = wick("resume", folder, f"total_frames={12 * BATCH}")
    assert "inexact" in result.stdout + result.stderr
    assert summary(folder)["frames"] == 12 * BATCH


@pytest.mark.parametrize("change", ["collector.workers=4", "collector.max_lag=1"])
def test_a_resume_cannot_change_the_collector(wick, train, change):
    folder = train(IMPALA, *SHORT)
    assert change.split("=")[0] in wick("resume", folder, change, status=2).stderr


def test_defaults(wick):
    def collector(*overrides):
        text = wick("check", CONFIGS / "ppo_cartpole.yaml", *overrides).stdout
        return yaml.safe_load(text)["collector"]

    assert collector()["workers"] == 0
    assert collector("collector.workers=2") == {"workers": 2, "max_lag": 1}


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("collector.workers=3", ["collector.workers", "divide env.num_envs", "16"]),
        ("collector.workers=32", ["collector.workers", "divide env.num_envs"]),
        ("collector.workers=-1", ["collector.workers", "at least 0"]),
        ("collector.workers=1.5", ["collector.workers", "whole number"]),
        ("collector.max_lag=-1", ["collector.max_lag", "at least 0"]),
        ("collector.max_lag=1001", ["collector.max_lag", "at most"]),
        ("collector.worker=2", ["unknown key", '"workers"']),
        ("eval.fresh_envs=false", ["eval.fresh_envs", "workers"]),
    ],
)
def test_a_bad_config_names_its_key(wick, override, words):
    message = wick("check", IMPALA, override, status=2).stderr
    for word in words:
        assert word in message
