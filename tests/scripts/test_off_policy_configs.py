"""Configs of the losses that learn from replay."""

import csv
import functools
import json
import operator
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from sample_runs import SEED

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
DQN, C51, RAINBOW = (CONFIGS / f"{name}_cartpole.yaml" for name in ("dqn", "c51", "rainbow"))
SAC, TD3 = (CONFIGS / f"{name}_pendulum.yaml" for name in ("sac", "td3"))
SHORT = ["total_frames=400", "trainer.warmup_frames=200", "eval.episodes=0"]


MISFITS = {
    "dqn_on_pendulum": ([DQN, "env.name=Pendulum-v1"], ["loss.name", "discrete"]),
    "sac_on_cartpole": ([SAC, "env.name=CartPole-v1"], ["loss.name", "continuous"]),
    "v_min_at_v_max": ([C51, "loss.v_min=100"], ["loss.v_min", "below v_max"]),
    "v_min_over_v_max": ([C51, "loss.v_min=101"], ["loss.v_min", "below v_max"]),
    "huge_capacity": ([DQN, "replay.capacity=1e13"], ["replay.capacity", "GiB"]),
    "offline_without_steps": ([SAC, "trainer.offline=true"], ["trainer.offline", "replay.from"]),
}


@pytest.mark.parametrize(("arguments", "parts"), MISFITS.values(), ids=MISFITS)
def test_misfit_is_refused_before_training(wick, tmp_path, arguments, parts):
    message = wick("train", *arguments, status=2, cwd=tmp_path).stderr
    for part in parts:
        assert part in message
    assert not list(tmp_path.iterdir())


OPTIONS = {
    RAINBOW: {
        "replay.alpha": 0.11,
        "replay.beta": 0.12,
        "replay.eps": 0.13,
        "replay.n_step": 2,
        "replay.capacity": 140,
        "loss.v_min": -1.5,
        "loss.v_max": 16.5,
        "network.noisy_sigma": 0.17,
        "exploration.epsilon": 0.58,
    },
    SAC: {
        "loss.target.tau": 0.22,
        "loss.target.period": 3,
        "loss.target_entropy": -3.3,
        "loss.alpha_init": 0.24,
        "loss.gamma": 0.25,
        "loss.num_qvalue_nets": 4,
        "trainer.batch_size": 26,
        "trainer.updates_per_frame": 0.27,
    },
    TD3: {
        "loss.policy_delay": 5,
        "loss.policy_noise": 0.31,
        "loss.noise_clip": 0.032,
        "exploration.sigma": 0.33,
    },
}


@pytest.mark.parametrize("recipe", OPTIONS, ids=lambda path: path.stem)
def test_every_option_reaches_its_own_field(wick, recipe):
    given = OPTIONS[recipe]
    tree = yaml.safe_load(wick("check", recipe, *(f"{k}={v}" for k, v in given.items())).stdout)
    assert {key: functools.reduce(operator.getitem, key.split("."), tree) for key in given} == given


@pytest.mark.parametrize(
    ("recipe", "key"),
    [pytest.param(recipe, key, id=key) for recipe, given in OPTIONS.items() for key in given],
)
def test_option_changes_the_weights(train, recipe, key):
    changed = train(recipe, *SHORT, f"{key}={OPTIONS[recipe][key]}")
    before = load_file(train(recipe, *SHORT) / "policy.safetensors")
    after = load_file(changed / "policy.safetensors")
    assert any(not np.array_equal(before[name], after[name]) for name in before)


def test_each_group_can_have_its_own_learning_rate(train):
    optimizer = "optimizer={lr: 0.001, actor: {lr: 0.002}, log_alpha: {name: sgd, lr: 0.003}}"
    with (train(SAC, *SHORT, optimizer) / "metrics.csv").open() as file:
        *_, last = csv.DictReader(file)
    rates = {name: float(value) for name, value in last.items() if name.startswith("lr")}
    assert rates == {"lr/qvalue": 0.001, "lr/actor": 0.002, "lr/log_alpha": 0.003}


def final_return(folder):
    return json.loads((folder / "summary.json").read_text())["eval_return_mean"]


def test_dqn_learns_cartpole(train):
    folder = train(DQN, SEED, "total_frames=20_000", "eval.episodes=20")
    assert final_return(folder) > 80  # A random policy scores about 22.


def test_sac_learns_pendulum(train):
    pace = ["total_frames=16_000", "env.num_envs=16", "trainer.updates_per_frame=0.25"]
    haste = ["replay.n_step=3", "loss.target.tau=0.02", "optimizer.lr=2e-3"]
    folder = train(SAC, SEED, *pace, *haste, "eval.episodes=32")
    assert final_return(folder) > -500  # A random policy scores about -1,200.
