"""Runs of the first release keep their behaviour, and serve new runs as sources."""

import shutil

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from sample_runs import CONFIGS, POLICY, summary
from task_runs import DATA, built_in, notes, policy_metadata, replay_column, task
from test_mpi import mpi  # noqa: F401

OLD = DATA / "version1"
FROZEN = ["network.hidden=[8]", "optimizer.lr=0"]


def edition(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())["edition"]


def test_a_new_run_records_the_latest_edition(wick, train):
    folder = train(*built_in("Pendulum-v1"))
    assert edition(folder) == 2
    assert "edition" in wick("check", *built_in("Pendulum-v1"), "edition=3", status=2).stderr


@pytest.mark.parametrize("name", ["ppo_pendulum", "sac_pendulum"])
def test_an_old_run_keeps_its_edition(wick, tmp_path, name):
    folder = shutil.copytree(OLD / name, tmp_path / name)
    assert "edition" in wick("resume", folder, "total_frames=320", "edition=2", status=2).stderr
    for frames in (320, 384):  # The second time, from the config that the first one wrote.
        wick("resume", folder, f"total_frames={frames}")
        assert edition(folder) == 1
        assert policy_metadata(folder)["wick.version"] == "1"


def test_an_old_run_of_two_ranks_resumes(mpi, tmp_path):  # noqa: F811
    folder = shutil.copytree(OLD / "ppo_two_ranks", tmp_path / "run")
    assert "resumed at frame 256\n" in mpi(2, "resume", folder, "total_frames=512")
    assert [summary(folder)[key] for key in ("frames", "updates", "ranks")] == [512, 16, 2]
    assert edition(folder) == 1


@pytest.mark.parametrize(
    ("name", "loss", "overrides", "expected"),
    [
        ("ppo_pendulum", "clip_ppo", [], 1),  # Its network gives torques of ±2, not ±1.
        ("ppo_two_ranks", "clip_ppo", ["env.normalize_observations=true"], 1),
        ("sac_pendulum", "sac", [], 2),
    ],
)
def test_init_from_an_old_run(wick, tmp_path, name, loss, overrides, expected):
    arguments = [*built_in("Pendulum-v1", loss), *FROZEN, *overrides, f"init.from={OLD / name}"]
    output = wick("train", *arguments, "--out", tmp_path).stdout
    assert edition(tmp_path) == expected
    assert any("edition 1" in note for note in notes(output)) == (expected == 1)
    saved, own = load_file(OLD / name / POLICY), load_file(tmp_path / POLICY)
    for key in (key for key in saved if key.endswith(("weight", "bias", "log_std"))):
        np.testing.assert_array_equal(own[key], saved[key], err_msg=key)


def test_a_named_edition_never_falls_back(wick):
    arguments = [*built_in("Pendulum-v1"), *FROZEN, f"init.from={OLD / 'ppo_pendulum'}"]
    message = wick("check", *arguments, "edition=2", status=2).stderr
    assert "init.from" in message
    assert "edition" in message.replace('"edition=2"', "")


@pytest.mark.parametrize("loss", ["td3_bc", "iql"])
def test_replay_from_an_old_run(train, loss):
    source = OLD / "sac_pendulum"
    offline = ["trainer={offline: true, batch_size: 16}", f"replay.from={source}"]
    folder = train(*built_in("Pendulum-v1", loss), *offline)
    assert edition(folder) == 2
    assert summary(folder)["updates"] == 64


@pytest.mark.parametrize("start", [1, -1])
def test_old_steps_that_count_choices_from_zero_keep_the_first_edition(
    wick, train, tmp_path, start
):
    """Saved as 0 and 1, since a mask forbids the last. From -1, those are values of the space."""
    arguments = task(
        "Guarded",
        "dqn",
        action=f"Discrete(3, start={start})",
        mask="np.int8([1, 1, 0])",
        legal="True",
    )
    source = train(*arguments, "edition=1")
    assert set(replay_column(source, "action")) == {0, 1}
    output = wick("train", *arguments, f"replay.from={source}", "--out", tmp_path).stdout
    assert edition(tmp_path) == 1
    assert any("replay.from" in note for note in notes(output))


def test_priorities_are_absolute_from_the_second_edition(wick):
    arguments = ["check", *built_in("CartPole-v1", "dqn"), "replay.prioritized=true"]
    for override, expected in [
        ("edition=1", "reported"),
        ("edition=2", "absolute"),
        ("replay.priority=reported", "reported"),
    ]:
        assert yaml.safe_load(wick(*arguments, override).stdout)["replay"]["priority"] == expected


def test_absolute_priorities_are_the_roots_of_squared_ones(train):
    """|δ| to the power of 1 is δ² to the power of 0.5, so the same steps are drawn."""

    def weights(priority, alpha):
        replay = f"replay={{prioritized: true, priority: {priority}, alpha: {alpha}, eps: 1e-12}}"
        arguments = [*built_in("CartPole-v1", "dqn"), replay, "replay.capacity=64"]
        return load_file(train(*arguments, "optimizer.lr=0.03") / POLICY)["network.0.weight"]

    absolute = weights("absolute", 1)
    np.testing.assert_allclose(absolute, weights("reported", 0.5), atol=1e-4)
    assert np.abs(absolute - weights("reported", 1)).max() > 1e-3


def test_recipes_with_priorities_use_the_papers():
    replays = [yaml.safe_load(path.read_text()).get("replay", {}) for path in CONFIGS.iterdir()]
    assert {each.get("priority") for each in replays if each.get("prioritized")} == {"absolute"}
