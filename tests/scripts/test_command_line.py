"""The `wick` program, as a user meets it."""

import contextlib
import csv
import itertools
import json
import os
import pty
import re
import subprocess
import termios
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from sample_runs import SEED, sources_for

ROOT = Path(__file__).resolve().parents[2]
CARTPOLE = ROOT / "examples/configs/ppo_cartpole.yaml"
WORKLOADS = ROOT.glob("benchmarks/configs/w[!67].yaml")  # Those two need a program of their own.
RECIPES = sorted([*ROOT.glob("examples/configs/*.yaml"), *WORKLOADS])
MINIMAL = "env: {name: CartPole-v1}\nloss: {name: clip_ppo}\n"
SHORT = ["total_frames=1024", "eval.episodes=2"]


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture(scope="module")
def train(wick, tmp_path_factory):
    """A short run of the CartPole recipe. Returns its folder."""

    def run(*overrides):
        folder = tmp_path_factory.mktemp("run")
        wick("train", CARTPOLE, *SHORT, *overrides, "--out", folder)
        return folder

    return run


@pytest.fixture(scope="module")
def baseline(train):
    return train()


def policy_bytes(folder):
    return (folder / "policy.safetensors").read_bytes()


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def leaves(tree, prefix=""):
    """{dotted key: value}. PyYAML reads 1e-08 as text, so numbers are converted here."""
    found = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            found |= leaves(value, f"{prefix}{key}.")
        elif isinstance(value, str) and re.fullmatch(r"[\d.]+e[-+]?\d+", value):
            found[prefix + key] = float(value)
        else:
            found[prefix + key] = value
    return found


def resolved(wick, *arguments):
    return leaves(yaml.safe_load(wick("check", *arguments).stdout))


def test_help_and_version(wick):
    assert {"train", "resume", "eval", "check", "list"} <= set(wick("--help").stdout.split())
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", wick("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ([], "train"),
        (["trian"], "trian"),
        (["check", "absent.yaml"], "absent.yaml"),
        (["check", CARTPOLE, "seed"], "key=value"),
        (["check", CARTPOLE, "estimator.gama=0.9"], 'argument "estimator.gama=0.9"'),
    ],
)
def test_bad_arguments(wick, arguments, part):
    assert part in wick(*arguments, status=2).stderr


BAD_LINES = {  # What follows MINIMAL: the text, the line to blame, and parts of the message.
    "duplicate": ("optimizer:\n  lr: 0.1\n  eps: 1\n  lr: 0.001", 6, ['"lr"', "config.yaml:4"]),
    "negative": ("trainer: {steps: -1}", 3, ["trainer.steps", "-1"]),
    "fraction": ("trainer:\n  minibatch_size: 2.5", 4, ["minibatch_size", "whole", "2.5"]),
    "trailing_text": ("optimizer: {lr: 1e-3x}", 3, ["optimizer.lr", "1e-3x"]),
    "no_value": ("optimizer:\n  lr:", 4, ["optimizer.lr", "no value"]),
    "misspelt": ("estimator:\n  gama: 0.9", 4, ["estimator.gama", 'mean "gamma"']),
    "wrong_section": ("gamma: 0.9", 3, ['mean "estimator.gamma"']),
    "misspelt_name": ("optimizer: {name: rmsprp}", 3, ['mean "rmsprop"']),
    "out_of_range": ("estimator: {gamma: 1.01}", 3, ["estimator.gamma", "at most 1"]),
    "not_a_number": ("estimator: {gamma: nan}", 3, ["estimator.gamma", "nan"]),
    "not_a_list": ("network: {hidden: 64}", 3, ["network.hidden", "list"]),
    "not_a_flag": ("fast_path: maybe", 3, ["true or false"]),
    "huge_network": ("network: {hidden: [1e7, 1e7]}", 3, ["network.hidden", "GiB"]),
    "huge_batch": ("total_frames: 1e14\ntrainer: {steps: 1e13}", 4, ["trainer.steps", "GiB"]),
}


@pytest.mark.parametrize(("text", "line", "parts"), BAD_LINES.values(), ids=BAD_LINES)
def test_bad_key_is_refused_before_training(wick, config, tmp_path, text, line, parts):
    path = config(f"{MINIMAL}{text}\n")
    message = wick("train", path, status=2, cwd=tmp_path).stderr
    for part in [f"{path}:{line}:", *parts]:
        assert part in message
    assert list(tmp_path.iterdir()) == [path]


def test_too_many_environments(wick):
    message = wick("check", CARTPOLE, "env.num_envs=1e13", status=2).stderr
    assert "env.num_envs" in message
    assert "GiB" in message


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12)
)
OVERSIZED = {
    "1 MiB": "#" * 2**20,
    "32 levels": "a: " + "[" * 32 + "]" * 32,
    "100,000 nodes": ALIAS_BOMB,
    "alias": "a: &a [*a]",
}


@pytest.mark.parametrize("limit", OVERSIZED)
def test_oversized_config_is_refused_at_once(wick, config, limit):
    assert limit in wick("check", config(MINIMAL + OVERSIZED[limit]), status=2, timeout=20).stderr


def test_config_of_exactly_one_mebibyte(wick, config):
    wick("check", config(MINIMAL.ljust(2**20, "#")))


def test_spellings_of_counts(wick, config):
    text = "total_frames: 1e5\nlog: {every_frames: 100_000}\ntrainer: {minibatch_size: 010}\n"
    values = resolved(wick, config(MINIMAL + text))
    assert values["total_frames"] == values["log.every_frames"] == 100_000
    assert values["trainer.minibatch_size"] == 10


def test_byte_order_mark_crlf_anchors_and_merge_keys(wick, config):
    text = """\ufeffseed: &seed 7
small: &small {hidden: [8], activation: relu}
eval: {episodes: *seed}
network:
  actor: *small
  critic:
    activation: elu
    <<: *small
"""
    values = resolved(wick, config((text + MINIMAL).replace("\n", "\r\n")))
    assert values["seed"] == values["eval.episodes"] == 7
    assert values["network.actor.hidden"] == values["network.critic.hidden"] == [8]
    assert values["network.actor.activation"] == "relu"
    assert values["network.critic.activation"] == "elu"


EVERY_OPTION = {
    "common": """
seed: 3
device: cpu
threads: 2
fast_path: false
total_frames: 4321
env: {name: Pendulum-v1, num_envs: 5, max_episode_steps: 77, clip_actions: false,
      clip_rewards: 6.5, normalize_observations: true, normalize_rewards: true}
loss: {name: clip_ppo, clip_epsilon: 0.11, entropy_bonus: true, entropy_coeff: 0.12,
       samples_mc_entropy: 6, critic_coeff: 0.13, loss_critic_type: l1, clip_value: 0.14,
       normalize_advantage: true, separate_losses: true, reduction: sum}
network: {hidden: [9, 10], activation: elu, init: uniform, shared_trunk: true,
          actor: {hidden: [11], activation: silu, init: orthogonal, output_gain: 0.15},
          critic: {hidden: [12], activation: gelu, init: orthogonal, output_gain: 0.16}}
policy: {distribution: tanh_normal, initial_std: 0.17}
estimator: {name: gae, gamma: 0.18, lambda: 0.19, average_gae: true}
trainer: {steps: 13, epochs: 7, minibatch_size: 14}
optimizer: {name: adamw, lr: {start: 0.21, end: 0.22, frames: 15, curve: cosine}, beta1: 0.23,
            beta2: 0.24, eps: 0.25, amsgrad: true, weight_decay: 0.26, max_grad_norm: 0.27}
eval: {episodes: 16}
log: {every_frames: 17}
""",
    "klpen_vtrace_rmsprop": """
env: {name: Acrobot-v1}
loss: {name: klpen_ppo, dtarg: 0.11, beta: 0.12, increment: 1.3, decrement: 0.14,
       entropy_coeff: {start: 0.31, end: 0.32, frames: 33, curve: exponential}}
estimator: {name: vtrace, gamma: 0.15, rho_thresh: 0.16, c_thresh: 0.17}
optimizer: {name: rmsprop, lr: 0.18, alpha: 0.19, eps: 0.21, momentum: 0.22, centered: true}
""",
    "a2c_td_lambda_sgd": """
env: {name: MountainCar-v0}
loss: {name: a2c, entropy_bonus: false}
estimator: {name: td_lambda, gamma: 0.11, lambda: 0.12}
optimizer: {name: sgd, momentum: 0.13, dampening: 0.14, weight_decay: 0.15}
""",
}


@pytest.mark.parametrize("text", EVERY_OPTION.values(), ids=EVERY_OPTION)
def test_every_option_reaches_its_own_field(wick, config, text):
    given, values = leaves(yaml.safe_load(text)), resolved(wick, config(text))
    assert {key: values.get(key) for key in given} == given


@pytest.mark.parametrize(
    "override",
    [
        "seed=2",
        "env.max_episode_steps=9",
        "env.normalize_rewards=true",
        "loss.clip_epsilon=0.01",
        "loss.entropy_coeff={start: 0, end: 0.5}",
        "loss.loss_critic_type=smooth_l1",
        "network.critic.activation=relu",
        "estimator.gamma=0.5",
        "estimator.lambda=0.5",
        "trainer.minibatch_size=100",
        "optimizer.beta2=0.9",
        "optimizer.lr.curve=cosine",
        "optimizer.max_grad_norm=null",
    ],
)
def test_option_changes_the_weights(train, baseline, override):
    before = load_file(baseline / "policy.safetensors")
    after = load_file(train(override) / "policy.safetensors")
    assert any(not np.array_equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_recipe_passes_check_which_is_a_fixed_point(wick, config, trained, recipe):
    once = wick("check", recipe, *sources_for(recipe, trained)).stdout
    assert wick("check", config(once)).stdout == once


def test_summary(baseline):
    values = summary(baseline)
    assert (values["frames"], values["updates"]) == (1024, 80)  # 4 batches, 20 epochs.
    assert values["frames_per_second"] == pytest.approx(1024 / values["train_seconds"])
    assert 8 <= values["eval_return_mean"] <= 500
    assert values["eval_return_std"] >= 0


def test_metrics_are_rectangular_when_the_first_rows_have_no_episode(train):
    folder = train("trainer.steps=2", "log.every_frames=16")
    header, *rows = csv.reader((folder / "metrics.csv").read_text().splitlines())
    assert len(set(header)) == len(header)
    assert {len(row) for row in rows} == {len(header)}
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert [int(frames) for frames in columns["frames"]] == list(range(16, 1025, 16))
    assert columns["episode_return"][0] == ""
    assert any(columns["episode_return"])


def test_policy_has_pytorch_names(baseline):
    weights = load_file(baseline / "policy.safetensors")
    assert {name: tensor.shape for name, tensor in weights.items()} == {
        "network.0.weight": (64, 4),
        "network.0.bias": (64,),
        "network.2.weight": (64, 64),
        "network.2.bias": (64,),
        "network.4.weight": (2, 64),
        "network.4.bias": (2,),
    }
    assert all(tensor.dtype == np.float32 for tensor in weights.values())


def test_same_seed_and_saved_config_give_the_same_bytes(wick, baseline, tmp_path):
    wick("train", baseline / "config.yaml", "--out", tmp_path)
    assert policy_bytes(tmp_path) == policy_bytes(baseline)


def test_a_run_is_never_overwritten(wick, tmp_path):
    wick("train", CARTPOLE, *SHORT, cwd=tmp_path)
    first = tmp_path / "runs/ppo_cartpole"
    files = {path: path.read_bytes() for path in first.iterdir()}
    assert str(first) in wick("train", CARTPOLE, *SHORT, "seed=2", "--out", first, status=2).stderr
    wick("train", CARTPOLE, *SHORT, "seed=2", cwd=tmp_path)
    assert {path: path.read_bytes() for path in first.iterdir()} == files
    assert policy_bytes(tmp_path / "runs/ppo_cartpole_2") != policy_bytes(first)


def test_divergence_names_the_value_and_the_step(wick, tmp_path):
    overrides = ["optimizer={name: sgd, lr: 1e20}", "loss.loss_critic_type=l2"]
    message = wick("train", CARTPOLE, *SHORT, *overrides, "--out", tmp_path, status=1).stderr
    assert re.search(r'"loss_\w+" is -?(nan|inf) at update \d+', message)
    assert not (tmp_path / "policy.safetensors").exists()


def test_divergence_in_the_last_update_saves_no_policy(wick, tmp_path):
    overrides = ["total_frames=256", "trainer.epochs=1", "optimizer={name: sgd, lr: 1e38}"]
    overrides += ["loss.reduction=sum", "network.actor.output_gain=10", "eval.episodes=0"]
    wick("train", CARTPOLE, *overrides, "--out", tmp_path, status=1)
    assert not (tmp_path / "policy.safetensors").exists()


def test_plain_lines_without_a_terminal(build, tmp_path):
    # As bytes, because text mode would turn a carriage return into a newline.
    output = subprocess.check_output([build / "wick", "train", CARTPOLE, *SHORT], cwd=tmp_path)
    assert b"\r" not in output
    assert b"\x1b" not in output
    assert re.search(rb"^100% +1,024 frames", output, re.MULTILINE)


def test_bar_on_a_terminal(build, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command, output = [build / "wick", "train", CARTPOLE, *SHORT], b""
    with subprocess.Popen(command, stdout=theirs, cwd=tmp_path) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    assert process.returncode == 0
    bars = [line for line in re.split(r"[\r\n]", output.decode()) if re.match(r"\[=*>? *\]", line)]
    assert len(bars) > 1
    assert "100%" in bars[-1]
    assert max(map(len, bars)) <= 80


def listed(wick):
    """The lines of `wick list`: environments, losses, networks, estimators and optimizers."""
    return [section.splitlines()[1:] for section in wick("list").stdout.split("\n\n")[:5]]


def off_policy_task(line):
    """An environment that fits a listed loss, or None if it is on-policy or for teams."""
    if line.split()[0] in ("pqn", "vdn", "qmix"):
        return None
    kind = re.search(r"; (discrete|bounded continuous) actions$", line)
    return kind and ("CartPole-v1" if kind[1] == "discrete" else "Pendulum-v1")


def test_every_listed_name_trains(wick, train):
    tasks, losses, networks, estimators, optimizers = listed(wick)
    assert [line.split()[0] for line in networks] == ["mlp", "simba", "renorm_mlp"]
    tasks = tasks[:5]  # The others have files of tests to themselves.
    apart = ("bc", "dagger", "gail", "ippo", "mappo")  # So do these losses.
    losses = [line for line in losses if line.split()[0] not in apart]
    names = [
        [f"env.name={line.split()[0]}" for line in tasks],
        [f"loss={{name: {line.split()[0]}}}" for line in losses if line.endswith("any action")],
        [f"estimator={{name: {line.split()[0]}}}" for line in estimators],
        [f"optimizer={{name: {line.split()[0]}}}" for line in optimizers],
    ]
    assert all(len(kind) >= 4 for kind in names)
    for overrides in itertools.zip_longest(*names):
        folder = train("trainer.epochs=1", *filter(None, overrides))
        assert summary(folder)["updates"] == 4, overrides
        weights = load_file(folder / "policy.safetensors")
        assert all(np.isfinite(tensor).all() for tensor in weights.values()), overrides
        assert weights["network.4.bias"].any(), overrides  # It starts at zero.


def test_every_listed_off_policy_loss_trains(wick, config, tmp_path):
    tasks = {line.split()[0]: task for line in listed(wick)[1] if (task := off_policy_task(line))}
    assert len(tasks) >= 9
    for loss, task in tasks.items():
        path, folder = config(f"env: {{name: {task}}}\nloss: {{name: {loss}}}\n"), tmp_path / loss
        wick("train", path, *SHORT, "trainer.offline=false", "--out", folder)
        assert summary(folder)["updates"] == 24, loss  # One a frame, after 1,000 of warm-up.
        weights = load_file(folder / "policy.safetensors")
        assert all(np.isfinite(tensor).all() for tensor in weights.values()), loss


def test_ppo_learns_cartpole(train):
    folder = train(SEED, "total_frames=30_000", "optimizer.lr.frames=100_000", "eval.episodes=20")
    assert summary(folder)["eval_return_mean"] > 80  # A random policy scores about 22.
