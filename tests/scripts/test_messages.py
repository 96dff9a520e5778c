"""Notes on options that do nothing, and messages that say what is wrong and what to do."""

import shutil
import subprocess
from pathlib import Path

import pytest
from safetensors.numpy import load_file, save_file

from sample_runs import CONFIGS, POLICY
from task_runs import built_in, notes

PPO, DQN = built_in("CartPole-v1"), built_in("CartPole-v1", "dqn")
SAC, SOFT = built_in("Pendulum-v1", "sac"), built_in("CartPole-v1", "discrete_sac")
NO_TARGET, FIXED = "loss.delay_value=false", "loss.fixed_alpha=true"
# A run, an option that does nothing in it, and the change that gives the option its effect.
IDLE = [
    (PPO, "trainer.sequence_length=8", "network.recurrent.name=gru"),
    (PPO, "collector.max_lag=3", "collector.workers=1"),
    (PPO, "loss.separate_losses=true", "network.shared_trunk=true"),
    ([*PPO, "optimizer.name=sgd"], "optimizer.dampening=0.5", "optimizer.momentum=0.9"),
    ([*DQN, NO_TARGET], "loss.target.period=5", "loss.delay_value=true"),
    (DQN, "loss.normalize_weights=true", "replay.prioritized=true"),
    ([*SAC, FIXED], "loss.target_entropy=-2", "loss.fixed_alpha=false"),
    ([*SAC, "loss.delay_qvalue=false"], "loss.target.tau=0.5", "loss.delay_qvalue=true"),
    ([*SOFT, FIXED], "loss.target_entropy_weight=0.5", "loss.fixed_alpha=false"),
]


@pytest.mark.parametrize(("run", "option", "cure"), IDLE, ids=[row[1] for row in IDLE])
def test_an_option_that_does_nothing_is_noted(wick, run, option, cure):
    result = wick("check", *run, option)
    (note,) = notes(result.stderr)
    assert note.startswith(f"{option.partition('=')[0]} has no effect ")
    assert not notes(result.stdout)
    assert not notes(wick("check", *run, option, cure).stderr)


def test_train_prints_its_notes_with_its_progress(wick, tmp_path):
    output = wick("train", *PPO, "collector.max_lag=3", "device=auto", "--out", tmp_path).stdout
    idle, device = notes(output)
    assert idle.startswith("collector.max_lag has no effect")
    assert device.startswith("device auto chose c")
    assert "AVX3" not in output


@pytest.mark.parametrize("run", [[*DQN, NO_TARGET], [*SOFT, FIXED]], ids=["no_target", "fixed"])
def test_defaults_that_wick_wrote_are_not_noted(wick, tmp_path, run):
    (tmp_path / "resolved.yaml").write_text(wick("check", *run).stdout)
    assert not notes(wick("check", tmp_path / "resolved.yaml").stderr)


@pytest.mark.parametrize(
    ("run", "option", "taker"),
    [
        (PPO, "replay.n_step=3", "dqn"),
        (DQN, "env.normalize_rewards=true", "clip_ppo"),
        (SAC, "loss.policy_noise=0.1", "td3"),
        (DQN, "estimator.lambda=0.9", "a2c"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_key_of_another_loss_names_that_loss(wick, run, option, taker):
    message = wick("check", *run, option, status=2).stderr
    assert option.partition("=")[0] in message
    assert taker in message.partition("It is an option of")[2]
    assert "nearest" not in message


def test_only_a_near_key_is_suggested(wick):
    message = wick("check", *PPO, "env.normalise_rewards=true", status=2).stderr
    assert "normalize_rewards" in message
    message = wick("check", *DQN, "env.normalize_actions=true", status=2).stderr
    assert "nearest" not in message
    assert "section's name" not in message


def test_a_missing_weight_lists_those_found(wick, train, tmp_path):
    weights = load_file(train(*DQN) / POLICY)
    path = tmp_path / "renamed.safetensors"
    save_file({key.replace("network", "layers"): value for key, value in weights.items()}, path)
    assert "layers.0.weight" in wick("check", *DQN, f"init.from={path}", status=2).stderr


def test_a_policy_from_init_from_is_not_called_untrained(wick, train, tmp_path):
    arguments = ["train", *DQN, "total_frames=10"]
    assert "untrained" in wick(*arguments, "--out", tmp_path / "new").stdout
    output = wick(*arguments, f"init.from={train(*DQN)}", "--out", tmp_path / "old").stdout
    assert "untrained" not in output
    assert "started from" in output


@pytest.mark.parametrize("command", ["check", "eval", "list"])
def test_output_that_cannot_be_written_is_a_failure(build, train, command):
    arguments = {"check": PPO, "eval": [train(*DQN), "--episodes", "1"], "list": []}[command]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [build / "wick", command, *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 1
    assert "standard output" in result.stderr


def test_export_needs_no_config(wick, train, tmp_path):
    shutil.copy(train(*DQN) / POLICY, tmp_path)
    wick("export", tmp_path, "--out", tmp_path / "policy.onnx")
    assert (tmp_path / "policy.onnx").exists()


@pytest.mark.parametrize(
    ("run", "options"),
    [
        (DQN, ["trainer.batch_size=1e15"]),
        (DQN, ["replay.capacity=1e15", "total_frames=1e15"]),
        (PPO, ["trainer.steps=1e15", "total_frames=1e15"]),
        (PPO, ["network.hidden=[1000000, 1000000]"]),
    ],
    ids=["batch", "replay", "steps", "weights"],
)
def test_what_no_machine_holds_is_refused(wick, run, options):
    message = wick("check", *run, *options, status=2).stderr
    assert "GiB of memory" in message
    assert options[0].partition("=")[0] in message


@pytest.mark.parametrize(
    ("options", "status", "part"),
    [
        (["replay.capacity=2e8", "total_frames=2e8"], 2, "GiB is available"),
        (
            ["fast_path=false", "network.hidden=[100000]", "trainer.batch_size=100000"],
            1,
            "Out of memory",
        ),
    ],
    ids=["known_ahead", "activations"],
)
def test_a_limit_on_address_space_is_reported(build, tmp_path, options, status, part):
    """Under 8 GiB. The steps take more than 9 GB, and one layer's activations 40 GB."""
    limited = ["sh", "-c", 'ulimit -v 8388608 && exec "$@"', "sh", build / "wick"]
    if subprocess.run([*limited, "list"], capture_output=True).returncode != 0:
        pytest.skip("This build cannot start under the limit, as with a sanitizer.")
    command = [*limited, "train", *DQN, *options, "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    assert part in result.stderr
    assert "DefaultCPUAllocator" not in result.stderr


@pytest.mark.parametrize(
    ("option", "words"),
    [("optimizer.actor.name=adamw", "Set its lr too"), ("hooks.rnd=null", "Write false")],
)
def test_an_option_that_may_surprise_is_noted(wick, option, words):
    result = wick("check", CONFIGS / "sac_pendulum.yaml", "optimizer.lr=0.01", option)
    assert words in result.stdout + result.stderr
