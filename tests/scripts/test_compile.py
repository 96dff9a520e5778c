"""The key `compile`, and what a run says about its plans."""

import re

import pytest
import yaml

from sample_runs import CONFIGS, policy_bytes, rows, short_run, summary
from task_runs import notes
from test_extending import IMITATION, PLAIN_Q, STACK, program  # noqa: F401

PPO = short_run("ppo")
ON_KERNELS = (3, "plan", "every operator has a kernel")


def gear(output):
    """The number, name and reason on the one line that tells of the gear."""
    ((number, name, reason),) = re.findall(r"^gear (\d) \(([^,)]+).*?\): (.*)$", output, re.M)
    return int(number), name, reason


def recorded(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())["compile"]


@pytest.mark.parametrize(
    ("text", "value"),
    [("auto", "auto"), ("AUTO", "auto"), ("true", True), ("tRue", True), ("False", False)],
)
def test_the_values_may_be_in_any_letter_case(wick, text, value):
    assert yaml.safe_load(wick("check", *PPO, f"compile={text}").stdout)["compile"] == value


@pytest.mark.parametrize("text", ["maybe", "2", "[true]"])
def test_a_bad_value_names_the_three(wick, text):
    message = wick("check", *PPO, f"compile={text}", status=2).stderr
    assert "compile: expected auto, true or false" in message


def test_compiling_without_the_fast_path_gets_a_note(wick):
    def notes_with(*overrides):
        return notes(wick("check", *PPO, *overrides).stderr)

    (note,) = notes_with("compile=true", "fast_path=false")
    assert re.match(r"compile has no effect .*fast_path", note)
    assert not notes_with("compile=true")
    assert not notes_with("compile=false", "fast_path=false")


@pytest.mark.parametrize(
    ("overrides", "value", "expected"),
    [
        ([], "auto", ON_KERNELS),
        (["compile=true"], True, ON_KERNELS),
        (["compile=false"], False, (2, "fused layers", "compile is off")),
        (["compile=true", "fast_path=false"], True, (1, "reference", "the fast path is off")),
        (["env.frame_stack=2", "network.activation=silu"], "auto", ON_KERNELS),
    ],
    ids=["auto", "true", "false", "no_fast_path", "stacked_silu"],
)
def test_a_run_records_the_key_and_names_its_gear(wick, tmp_path, overrides, value, expected):
    assert gear(wick("train", *PPO, *overrides, "--out", tmp_path).stdout) == expected
    assert recorded(tmp_path) == value


def test_operators_without_a_kernel_are_named(wick, tmp_path):
    brief = ["total_frames=256", "trainer.warmup_frames=128", "eval.episodes=0", "compile=true"]
    run = [CONFIGS / "dqn_cartpole.yaml", *brief, "network={name: torch_stack, dropout: 0.1}"]
    output = wick("train", *run, "--out", tmp_path, program="tests/extended_wick").stdout
    assert gear(output) == (3, "plan", "no kernel for aten::bernoulli_")


def test_a_resume_may_change_it_and_is_then_inexact(wick, copy_of):
    folder = copy_of("ppo")
    output = wick("resume", folder, "total_frames=1536", "compile=false").stdout
    assert re.search(r"inexact from here: .* is now on .*an uncompiled loss", output)
    assert gear(output)[0] == 2
    assert recorded(folder) is False
    assert gear(wick("resume", folder, "total_frames=2048", "compile=auto").stdout) == ON_KERNELS
    assert summary(folder)["frames"] == 2048


@pytest.mark.parametrize(
    ("setup", "part"),
    [
        (IMITATION, "Imitation"),
        (PLAIN_Q, "PlainQ"),
        (
            ["loss.name=clip_ppo", "trainer.steps=16", "network.actor.name=torch_stack"],
            "Sequential",
        ),
    ],
    ids=["on_policy", "off_policy", "network"],
)
def test_a_users_part_is_compiled_only_when_asked(program, setup, part):  # noqa: F811
    arguments = ["train", "base.yaml", *setup, "total_frames=256"]
    number, _, reason = gear(program(*arguments, "--out", "unasked"))
    assert number == 2
    assert re.search(rf"{part}\w* is not built in\..*compile: true", reason)
    assert gear(program(*arguments, "compile=true", "--out", "asked")) == ON_KERNELS


@pytest.mark.parametrize(
    "setup",
    [
        [*IMITATION, "loss.temperature={start: 2, end: 1, frames: 1024}"],
        [*PLAIN_Q, STACK, "network.dropout=0.25", "replay.prioritized=true"],
    ],
    ids=["imitation", "plain_q_stack"],
)
def test_a_compiled_users_loss_resumes_to_the_same_bytes(program, setup):  # noqa: F811
    """The resumed run records and checks on other calls than the unbroken one."""
    unbroken = program.train(*setup, "compile=true", name="unbroken")
    run = program.train(*setup, "compile=true", "total_frames=512")
    output = program("resume", run, "total_frames=1024")
    assert "resumed at frame 512" in output
    assert "inexact" not in output
    assert gear(output)[0] == 3
    assert policy_bytes(run) == policy_bytes(unbroken)
    assert rows(run) == rows(unbroken)


@pytest.mark.parametrize(("network", "exports"), [("torch_stack", True), ("sorting_stack", False)])
def test_a_run_says_at_the_start_what_cannot_be_exported(program, network, exports):  # noqa: F811
    setup = ["loss.name=clip_ppo", "trainer.steps=16", f"network.actor.name={network}"]
    output = program("train", "base.yaml", *setup, "total_frames=256", "--out", "run")
    note = re.search(r"Cannot export the policy: it uses aten::sort.*Training goes on", output)
    assert (note is None) == exports
    assert "saved" in output
