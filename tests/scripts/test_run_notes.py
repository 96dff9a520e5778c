"""A run says so, or refuses, when it would quietly do less than was asked."""

import csv
from pathlib import Path

import pytest

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
SMALL = ["network.hidden=[8]", "trainer.batch_size=8", "eval.episodes=0"]
SAC = [CONFIGS / "sac_pendulum.yaml", *SMALL, "trainer.warmup_frames=50"]


@pytest.fixture(scope="module")
def source(wick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "run"
    wick("train", *SAC, "total_frames=200", "--out", folder)
    return folder


def offline(source):
    return [CONFIGS / "iql_pendulum.yaml", *SMALL, f"replay.from={source}", "total_frames=4"]


def test_going_past_a_schedule_that_ends_at_zero(wick, source, tmp_path):
    note = "nothing is learnt"
    assert note not in wick("train", *offline(source), "--out", tmp_path).stdout
    assert note in wick("resume", tmp_path, "total_frames=8").stdout


def test_ending_inside_the_warm_up(wick, tmp_path):
    assert "untrained" in wick("train", *SAC, "total_frames=20", "--out", tmp_path).stdout


def test_a_short_last_batch_makes_a_run_inexact_for_good(wick, tmp_path):
    wick("train", *SAC, "trainer.steps=16", "total_frames=100", "--out", tmp_path)
    assert "cut short" in wick("resume", tmp_path, "total_frames=112").stdout
    assert "inexact since frame 100" in wick("resume", tmp_path, "total_frames=128").stdout


def test_offline_resume_without_replay_draws_new_batches(wick, source, tmp_path):
    settings = ["optimizer.lr=0", "checkpoint.replay=false", "log.every_frames=1"]
    wick("train", *offline(source), *settings, "--out", tmp_path)
    wick("resume", tmp_path, "total_frames=8")
    with (tmp_path / "metrics.csv").open() as file:
        assert len({row["loss_qvalue"] for row in csv.DictReader(file)}) == 8


@pytest.mark.parametrize(
    ("setting", "reason"),
    [("replay.capacity=100", "would drop some"), ("env.clip_rewards=1", "would not apply")],
)
def test_loaded_steps_are_used_whole_and_as_they_are(wick, source, setting, reason):
    assert reason in wick("check", *offline(source), setting, status=2).stderr


def test_init_from_refuses_another_activation(wick, source):
    result = wick("check", *SAC, f"init.from={source}", "network.activation=tanh", status=2)
    assert '"relu"' in result.stderr
    assert '"tanh"' in result.stderr


def test_a_finished_run_without_its_checkpoint_is_not_overwritten(wick, tmp_path):
    wick("train", *SAC, "total_frames=60", "--out", tmp_path)
    policy = (tmp_path / "policy.safetensors").read_bytes()
    (tmp_path / "checkpoint.safetensors").unlink()
    assert "would overwrite" in wick("resume", tmp_path, status=2).stderr
    assert (tmp_path / "policy.safetensors").read_bytes() == policy
