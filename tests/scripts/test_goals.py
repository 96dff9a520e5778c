"""Hindsight replay, from configs."""

import sys

import pytest

from sample_runs import CONFIGS, SEED, column, policy_bytes, summary
from task_runs import HERE

RECIPE = [CONFIGS / "her_bitflip.yaml", SEED]


def gym_bits(style, frames=2400):
    env = f"name: 'gym:Bits-v0', import: {HERE / 'goal_envs.py'}, python: {sys.executable}"
    env += f", kwargs: {{style: {style}}}, num_envs: 16, processes: 1"
    return [*RECIPE, f"env={{{env}}}", f"total_frames={frames}"]


def test_dqn_learns_to_flip_bits_only_with_hindsight(train):
    run = [*RECIPE, "env.bits=15", "total_frames=100_000"]
    # The best mean is about -6.5, and never matching gives -15.
    assert summary(train(*run))["eval_return_mean"] > -9
    assert summary(train(*run, "replay.sampler=null"))["eval_return_mean"] < -13


def test_failures_count_under_another_time_limit(train):
    # One flip cannot succeed unless the rows differ in one bit of 12, which is 0.3% of them.
    run = ["env.bits=12", "env.max_episode_steps=1", "total_frames=2000"]
    assert column(train(CONFIGS / "her_bitflip.yaml", *run), "env/is_success")[-1] < 0.1


def test_it_learns_in_gymnasium(train):
    assert summary(train(*gym_bits("batched", 40_000)))["eval_return_mean"] > -6


def test_compute_reward_need_not_take_a_batch(train):
    assert policy_bytes(train(*gym_bits("single"))) == policy_bytes(train(*gym_bits("batched")))


def test_workers_leave_it_an_environment_to_ask(train):
    run = [*gym_bits("batched"), "collector.workers=1", "eval.every_frames=800", "eval.episodes=2"]
    assert summary(train(*run))["updates"] == 40


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (gym_bits("absent"), "compute_reward(achieved_goal, desired_goal, info)"),
        (gym_bits("info"), "'contact' from info"),
        ([*RECIPE, "env={name: CartPole-v1}"], "achieved_goal and desired_goal"),
        ([*RECIPE, "replay.n_step=3"], "n_step"),
        ([*RECIPE, "env.frame_stack=2"], "frame_stack"),
        ([*RECIPE, "network.recurrent.size=8"], "recurrent"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(wick, tmp_path, arguments, words):
    assert words in wick("train", *arguments, "--out", tmp_path / "run", status=2).stderr
    assert not (tmp_path / "run").exists()


def test_a_reward_that_disagrees_with_the_steps_is_pointed_out(wick, tmp_path):
    result = wick("train", *gym_bits("other"), "--out", tmp_path)
    assert "make the two agree" in result.stdout + result.stderr
