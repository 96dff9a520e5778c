"""The sweep command."""

import csv
import json
import shutil
import signal

import pytest
import yaml

from processes import finish, wait_until
from sample_runs import CONFIGS, policy_bytes, summary
from task_runs import DATA, built_in, notes

TINY = [*built_in("Pendulum-v1"), "eval.episodes=1"]
# A rate of 0 learns nothing. It comes fourth, so that three others are there to judge it by.
CARTPOLE = [
    CONFIGS / "ppo_cartpole.yaml",
    "total_frames=40_000",
    "eval.episodes=2",
    "optimizer.lr=[1e-3,9e-4,8e-4,0,1.1e-3]",
    "--seeds",
    "1-2",
]


def table(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def unbroken(wick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    wick("sweep", *CARTPOLE, "--jobs", 1, "--out", folder)
    return folder


def test_a_grid_is_ranked_and_its_best_config_repeats(wick, tmp_path):
    folder = tmp_path / "sweep"
    axes = ["network.hidden=[[4],[4,4]]", "loss.name=[a2c,clip_ppo]", "network.critic.hidden=[3,3]"]
    output = wick("sweep", *TINY, *axes, "--seeds", "1-2", "--keep-all", "--out", folder).stdout
    assert any("network.critic.hidden takes a list" in note for note in notes(output))
    rows = table(folder)
    settings = {(row["network.hidden"], row["loss.name"]) for row in rows}
    assert settings == {(h, loss) for h in ("[4]", "[4,4]") for loss in ("a2c", "clip_ppo")}
    returns = [float(row["return"]) for row in rows]
    assert returns == sorted(returns, reverse=True)
    best = folder / rows[0]["setting"]
    scores = [summary(best / f"seed_{n}")["eval_return_mean"] for n in (1, 2)]
    assert returns[0] == pytest.approx(sum(scores) / 2)
    assert rows[0]["setting"] in (folder / "curve.svg").read_text()

    wick("train", folder / "best.yaml", "seed=2", "--out", tmp_path / "again")
    assert policy_bytes(tmp_path / "again") == policy_bytes(best / "seed_2")
    assert "interquartile mean" in wick("eval", best).stdout
    assert "is a sweep" in wick("eval", folder, status=2).stderr


def test_a_random_search_keeps_to_its_ranges(wick, tmp_path):
    axes = ["optimizer.lr=log:1e-5..1e-1", "trainer.epochs=1..3", "estimator.gamma=0.99..0.999"]
    wick("sweep", *TINY, *axes, "--random", 4, "--out", tmp_path)
    assert len(table(tmp_path)) == 4
    for setting in json.loads((tmp_path / "sweep.json").read_text())["settings"]:
        config = yaml.safe_load(setting["config"])
        assert 1e-5 <= config["optimizer"]["lr"] <= 1e-1
        assert config["trainer"]["epochs"] in (1, 2, 3)
        assert 0.99 <= config["estimator"]["gamma"] <= 0.999


def test_what_never_learns_is_stopped(unbroken):
    (idle,) = (row for row in table(unbroken) if row["optimizer.lr"] == "0")
    assert idle["status"].startswith("stopped at")
    assert not (unbroken / idle["setting"] / "seed_2").exists()
    assert table(unbroken)[0]["status"] == "finished"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=lambda number: number.name)
def test_the_table_depends_neither_on_stops_nor_on_jobs(wick, start, unbroken, tmp_path, number):
    folder = tmp_path / "sweep"
    process = start("sweep", *CARTPOLE, "--jobs", 3, "--out", folder)
    wait_until(process, (folder / "setting_4/seed_1/metrics.csv").exists)
    process.send_signal(number)
    finish(process, -number if number == signal.SIGKILL else 0)
    assert not (folder / "results.csv").exists()
    assert "began with" in wick("resume", folder, "total_frames=5", status=2).stderr
    wick("resume", folder)
    assert table(folder) == table(unbroken)


def test_trials_at_different_stages_are_not_compared(wick, tmp_path):
    rule = "env.max_episode_steps={stages: [5, 10], above: 0}"
    output = wick("sweep", *TINY, rule, "optimizer.lr=[1e-3]", "--out", tmp_path).stdout
    assert any("no trial is stopped early" in note for note in notes(output))
    assert not json.loads((tmp_path / "sweep.json").read_text())["stops_early"]


def test_a_sweep_of_version_1_resumes(wick, tmp_path):
    folder = shutil.copytree(DATA / "version1/sweep", tmp_path / "sweep")
    wick("resume", folder)
    assert {(row["loss.name"], row["status"]) for row in table(folder)} == {
        ("a2c", "finished"),
        ("clip_ppo", "finished"),
    }


def test_a_setting_that_fails_is_ranked_last(wick, tmp_path):
    axes = ["optimizer={name: sgd}", "optimizer.lr=[1e30,1e-3]"]
    assert "failed: " in wick("sweep", *TINY, *axes, "--out", tmp_path).stdout
    assert [row["status"] for row in table(tmp_path)] == ["finished", "failed"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["optimizer.rate=[1,2]"], 'argument "optimizer.rate=[1,2]": unknown key'),
        (["estimator.gamma=[0.9,1.5]"], "at most 1"),
        (["estimator.gamma=0.9..1.001", "--random", 2], "at most 1"),
        (["estimator.gamma=0.9..0.5", "--random", 2], "from a lower number"),
        (["optimizer.lr=1e-4...1e-2", "--random", 2], "two numbers"),
        (["optimizer.lr=[1e-3,", "1e-2]"], "in quotes"),
        (["optimizer.lr=log:0..1", "--random", 2], "above 0"),
        (["optimizer.lr=0.1..0.2"], "add --random"),
        (["optimizer.lr=[0.1,1e-1]"], "each once"),
        (["optimizer.lr=[]"], "one value or more"),
        (["optimizer.lr=[1,2]", "optimizer.lr=3"], "would undo"),
        (["seed=[1,2]"], "--seeds"),
        (["network.hidden=[4,4]"], "Nothing is swept"),
        (["optimizer.lr=[1,2]", "eval.episodes=0"], "final evaluation"),
        (["optimizer.lr=[1,2]", "--random", 0], "--random"),
    ],
)
def test_mistakes_are_found_before_any_work(wick, tmp_path, arguments, words):
    assert words in wick("sweep", *TINY, *arguments, "--out", tmp_path / "s", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_change_inside_a_swept_key_is_refused(wick, tmp_path):
    keys = ["network.recurrent=[{name: gru},{name: lstm}]", "network.recurrent.size=8"]
    result = wick("sweep", CONFIGS / "ppo_cartpole.yaml", *keys, "--out", tmp_path / "s", status=2)
    assert "would be undone" in result.stderr
