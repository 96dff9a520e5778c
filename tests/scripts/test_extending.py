"""A program with losses, environments and networks of its own: tests/tools/extended_wick.cc."""

import csv
import json
import os
import re
import subprocess

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from sample_runs import SEED

POLICY, BEST = "policy.safetensors", "best_policy.safetensors"
BASE = """
total_frames: 1024
env: {name: Signs, num_envs: 4}
optimizer: {lr: 1e-2}
log: {every_frames: 128}
eval: {episodes: 10}
"""
IMITATION = ["loss.name=imitation", "trainer.steps=16", "estimator.gamma=0.5"]
PLAIN_Q = [
    "loss.name=plain_q",
    "trainer={steps: 4, warmup_frames: 128, updates_per_frame: 0.25, batch_size: 32}",
    "replay.capacity=600",
    "exploration.epsilon=0.3",
]
LOSSES = pytest.mark.parametrize("loss", [IMITATION, PLAIN_Q], ids=["on_policy", "off_policy"])
CORRIDOR, STACK = "env.name=Corridor", "network.name=torch_stack"
PERIODIC = ["eval.every_frames=128", "eval.periodic_episodes=10"]


class Program:
    def __init__(self, path, folder):
        self.path, self.folder = path, folder
        (folder / "base.yaml").write_text(BASE)

    def __call__(self, *arguments, status=0, **variables):
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout if status == 0 else result.stderr

    def resolve(self, *overrides):
        return yaml.safe_load(self("check", "base.yaml", *overrides))

    def train(self, *overrides, name="run"):
        self("train", "base.yaml", *overrides, "--out", name)
        return self.folder / name

    def score(self, *arguments):
        return float(re.match(r"return (\S+) ", self("eval", *arguments))[1])


@pytest.fixture
def program(build, tmp_path):
    return Program(build / "tests/extended_wick", tmp_path)


def summary(run):
    return json.loads((run / "summary.json").read_text())


def rows(run):
    """The log, without the one column that depends on the clock."""
    with (run / "metrics.csv").open() as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


def column(run, name):
    return [float(row[name]) for row in rows(run) if row[name]]


def weights(run, prefix):
    saved = load_file(run / "checkpoint.safetensors")
    prefix = f"learner.loss.{prefix}."
    found = {k.removeprefix(prefix): v for k, v in saved.items() if k.startswith(prefix)}
    assert found, list(saved)
    return found


def test_list_adds_to_the_built_in_names(program, wick):
    listed = program("list")
    names = wick("list").stdout.partition("`wick list NAME`")[0]
    assert set(names.splitlines()) < set(listed.splitlines())
    environments, losses, networks = listed.split("\n\n")[:3]
    assert re.search(r"Corridor +walk to the right-hand end\n +Signs ", environments)
    assert re.search(r"imitation +advantage-weighted imitation\n +plain_q ", losses)
    assert "torch_stack" in networks


@pytest.mark.parametrize(
    ("kind", "name"), [("loss", "dqn"), ("environment", "Corridor"), ("network", "mlp")]
)
def test_a_name_cannot_be_registered_twice(program, kind, name):
    message = program("list", status=1, EXTENDED_WICK_DUPLICATE=kind)
    assert f'The {kind} "{name}" is already registered' in message


def test_check_fills_in_the_options(program):
    config = program.resolve(*IMITATION, CORRIDOR, STACK, "env.length=6", "network.width=8")
    assert config["loss"] == {"name": "imitation", "temperature": 1, "budget": None}
    assert config["trainer"]["epochs"] == 2
    assert config["env"].items() >= {"length": 6, "step_cost": 0.125, "exclusive": False}.items()
    assert config["network"] == {"name": "torch_stack", "width": 8, "dropout": 0}

    config = program.resolve(*PLAIN_Q, "loss.target.tau=0.25")
    assert config["loss"]["target"] == {"tau": 0.25, "period": 10}
    assert config["env"].items() >= {"prize": 1, "max_episode_steps": 10}.items()


@pytest.mark.parametrize(
    ("setup", "mistake", "advice"),
    [
        (IMITATION, "loss.temperature=0", "above 0"),
        (IMITATION, "loss.temperatur=1", 'Did you mean "temperature"'),
        (IMITATION, "loss.name=imitatoin", 'Did you mean "imitation"'),
        (IMITATION, "loss.discount=0.5", "unknown key"),
        (IMITATION, "optimizer.critic.lr=-1", "at least 0"),
        (PLAIN_Q, "loss.target.period=0", "above 0"),
        (PLAIN_Q, "replay.n_step=3", "TDLoss"),
        (PLAIN_Q, "env.prize=much", "expected a number"),
        ([*PLAIN_Q, CORRIDOR], "env.length=1", "at least 2"),
        ([*PLAIN_Q, CORRIDOR], "env.step_cots=1", 'Did you mean "step_cost"'),
        ([*PLAIN_Q, STACK], "network.value.dropout=1", "below 1"),
        ([*PLAIN_Q, STACK], "network.widt=8", 'Did you mean "width"'),
        ([*PLAIN_Q, STACK], "network.hidden=[8]", "unknown key"),
        (PLAIN_Q, "network.value.name=torch_stak", 'Did you mean "torch_stack"'),
        (PLAIN_Q, "eval.patience=2", "eval.every_frames"),
        (PLAIN_Q, "eval.target_return=2", "eval.every_frames"),
    ],
)
def test_a_mistake_is_named(program, setup, mistake, advice):
    message = program("check", "base.yaml", *setup, mistake, status=2)
    assert mistake.partition("=")[0] in message
    assert advice in message


@LOSSES
@pytest.mark.parametrize("network", ["mlp", "torch_stack"])
def test_a_custom_loss_learns_and_eval_agrees(program, loss, network):
    run = program.train(*loss, SEED, f"network.name={network}", "env.prize=2")
    final = summary(run)["eval_return_mean"]
    assert final >= 18  # Ten steps are worth 20, and guessing gets half.
    assert program.score(run) == pytest.approx(final, abs=0.051)


def test_options_reach_the_environment(program):
    far = ["env.length=9", "env.step_cost=0.5", "env.max_episode_steps=3"]
    run = program.train(*IMITATION, CORRIDOR, *far)
    assert set(column(run, "episode_return")) == {-1.5}
    assert program.score(run) == -1.5


def test_the_log_has_terms_schedules_groups_and_hooks(program):
    cooling = "loss.temperature={start: 2, end: 1}"
    run = program.train(*IMITATION, cooling, "optimizer.critic.lr=0.003")
    frames = np.arange(128, 1025, 128)
    assert column(run, "steps_seen") == list(2 * frames)  # Two epochs.
    # A row shows the schedule at the start of its last batch, of 64 frames.
    assert column(run, "temperature") == pytest.approx(2 - (frames - 64) / 1024, abs=1e-6)
    assert set(column(run, "lr/actor")) == {0.01}
    assert set(column(run, "lr/critic")) == {0.003}
    for name in ("loss_actor", "loss_critic", "mean_weight"):
        assert len(column(run, name)) == len(frames)


def test_a_hook_ends_the_run(program):
    result = summary(program.train(*IMITATION, "loss.budget=768"))
    assert (result["frames"], result["ended_early"]) == (384, True)


@pytest.mark.parametrize("network", ["mlp", "torch_stack"])
def test_the_target_follows_its_rule(program, network):
    setup = [*PLAIN_Q, f"network.name={network}"]
    eager = program.train(*setup, "loss.target.period=1", name="eager")
    np.testing.assert_equal(weights(eager, "target_value"), weights(eager, "value"))

    untrained = weights(program.train(*setup, "optimizer.lr=0", name="untrained"), "value")
    late = program.train(*setup, "loss.target.period=1e6", name="late")
    np.testing.assert_equal(weights(late, "target_value"), untrained)
    assert not np.array_equal(weights(late, "value")["0.weight"], untrained["0.weight"])


@pytest.mark.parametrize(
    "setup",
    [
        [*IMITATION, CORRIDOR, "loss.temperature={start: 2, end: 1, frames: 1024}"],
        [*IMITATION, STACK, "network.dropout=0.25", *PERIODIC],
        [*PLAIN_Q, "replay.prioritized=true"],
        [*PLAIN_Q, CORRIDOR, STACK, "network.dropout=0.25", "env.normalize_observations=true"],
    ],
    ids=["imitation", "imitation_stack", "plain_q", "plain_q_stack"],
)
def test_a_resumed_run_ends_with_the_same_bytes(program, setup):
    unbroken = program.train(*setup, name="unbroken")
    run = program.train(*setup, "total_frames=512")
    output = program("resume", run, "total_frames=1024")
    assert "resumed at frame 512" in output
    assert "inexact" not in output
    assert (run / POLICY).read_bytes() == (unbroken / POLICY).read_bytes()
    assert rows(run) == rows(unbroken)


def test_a_resumed_run_keeps_its_options(program):
    run = program.train(*PLAIN_Q, "total_frames=256")
    for change in ("loss.discount=0.25", "env.prize=3"):
        assert change.partition("=")[0] in program("resume", run, change, status=2)


def test_each_role_can_have_its_own_kind_of_network(program):
    run = program.train(*IMITATION, "network={hidden: [5], critic: {name: torch_stack, width: 7}}")
    assert weights(run, "actor.network")["2.weight"].shape == (2, 5)
    assert weights(run, "critic.network")["3.weight"].shape == (1, 7)
    program("export", run, "--out", "policy.h")  # The policy has only built-in parts.


def test_a_users_network_exports_from_the_runs_config(program, tmp_path):
    run = program.train(*IMITATION, "network.actor.name=torch_stack", "total_frames=128")
    program("export", run, "--out", "policy.h")
    assert "policy_act" in (tmp_path / "policy.h").read_text()


@LOSSES
def test_periodic_evaluation_does_not_change_training(program, loss):
    plain = program.train(*loss, name="plain")
    watched = program.train(*loss, "eval.every_frames=256", name="watched")
    assert [row["frames"] for row in rows(watched) if row["eval_return"]] == [
        str(frames) for frames in (256, 512, 768, 1024)
    ]
    assert (watched / POLICY).read_bytes() == (plain / POLICY).read_bytes()
    assert "eval.every_frames" in program("eval", plain, "--best", status=2)


@LOSSES
def test_a_run_learns_up_to_its_target_and_ends(program, loss):
    run = program.train(*loss, SEED, *PERIODIC, "eval.target_return=10", "total_frames=8192")
    *before, last = column(run, "eval_return")
    assert last == 10
    assert all(score < 10 for score in before)
    assert summary(run)["frames"] == 128 * (len(before) + 1)
    assert summary(run)["ended_early"]


def test_patience_runs_out_and_is_remembered(program):
    stuck = [*IMITATION, *PERIODIC, "optimizer.lr=0", "eval.patience=3"]
    run = program.train(*stuck, "total_frames=256")
    assert not summary(run)["ended_early"]
    program("resume", run, "total_frames=1024")
    assert summary(run).items() >= {"frames": 512, "best_frames": 128, "ended_early": True}.items()


def test_the_best_policy_that_it_learns_is_kept_and_scored(program):
    setup = [*IMITATION, STACK, SEED]
    run = program.train(*setup, *PERIODIC)
    scores, result = column(run, "eval_return"), summary(run)
    assert result["best_return"] == pytest.approx(max(scores))
    assert result["best_frames"] == 128 * (scores.index(max(scores)) + 1) < 1024

    cut_short = program.train(*setup, f"total_frames={result['best_frames']}", name="cut_short")
    assert (run / BEST).read_bytes() == (cut_short / POLICY).read_bytes()
    (run / POLICY).unlink()
    assert program.score(run, "--best") == pytest.approx(max(scores), abs=0.051)


def test_evaluation_can_share_a_simulator_that_exists_once(program):
    single = [*IMITATION, *PERIODIC, CORRIDOR, "env.exclusive=true", "env.num_envs=1"]
    assert "only one corridor" in program("train", "base.yaml", *single, status=1)
    run = program.train(*single, "eval.fresh_envs=false")
    assert len(column(run, "eval_return")) == 8
    assert summary(run)["eval_episodes"] == 10
