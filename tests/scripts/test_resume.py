"""Saved state, as a user meets it: resume, eval, init.from, replay.from and damaged files."""

import contextlib
import csv
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
CHECKPOINT, POLICY = "checkpoint.safetensors", "policy.safetensors"
REPLAY = "checkpoint.replay.*.safetensors"

AGENTS = {  # Every recipe here has a schedule for its learning rate.
    "ppo": [
        CONFIGS / "ppo_cartpole.yaml",
        "env.normalize_observations=true",
        "env.normalize_rewards=true",
        "loss.entropy_coeff={start: 0.01, end: 0}",
    ],
    "dqn": [
        CONFIGS / "dqn_cartpole.yaml",
        "trainer.warmup_frames=256",
        "replay={capacity: 3000, n_step: 3, prioritized: true, beta: {start: 0.4, end: 1}}",
    ],
    "sac": [CONFIGS / "sac_pendulum.yaml", "trainer.warmup_frames=256", "replay.capacity=1500"],
}
# Runs of about a second, which is long enough to interrupt. Both replay buffers wrap around.
LONG_FRAMES = {"ppo": 65_536, "dqn": 16_384, "sac": 3_072}


def long_run(agent):
    frames = LONG_FRAMES[agent]
    return [
        *AGENTS[agent],
        f"total_frames={frames}",
        f"checkpoint.every_frames={frames // 64}",
        f"log.every_frames={frames // 256}",
        "eval.episodes=2",
    ]


def short_run(agent):
    return [*AGENTS[agent], "total_frames=1024", "log.every_frames=256", "eval.episodes=5"]


@pytest.fixture(scope="module")
def trained(wick, tmp_path_factory):
    """The folder of a finished run, made once for each list of arguments. Only read it."""
    folders = {}

    def get(*arguments):
        if arguments not in folders:
            folder = tmp_path_factory.mktemp("finished")
            wick("train", *arguments, "--out", folder)
            folders[arguments] = folder
        return folders[arguments]

    return get


@pytest.fixture
def copy_of(trained, tmp_path):
    """A copy of a short, finished run."""

    def copy(agent, *overrides):
        return shutil.copytree(trained(*short_run(agent), *overrides), tmp_path / agent)

    return copy


@pytest.fixture
def start(build, tmp_path):
    """Starts the program without waiting for it. Whatever still runs at the end is killed."""
    with contextlib.ExitStack() as stack:

        def spawn(*arguments, **options):
            process = subprocess.Popen(
                [build / "wick", *map(str, arguments)],
                cwd=tmp_path,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                **options,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield spawn


def finish(process, status):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == status, output
    return output


def wait_until(process, condition, pause=0.001):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, f"The run ended too soon:\n{process.communicate()[0]}"
        assert time.monotonic() < deadline, "The run makes no progress."
        time.sleep(pause)


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    assert process.returncode is None, "The run ended too soon."
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), "The run ended too soon."


def logged_frames(folder):
    """How far the log of a run has got, even while it is being written."""
    try:
        lines = (folder / "metrics.csv").read_text().split("\n")[1:-1]
    except FileNotFoundError:
        return 0
    return int(lines[-1].partition(",")[0]) if lines else 0


def wait_for_frame(process, folder, frame):
    wait_until(process, lambda: logged_frames(folder) >= frame)


def kill_in_mid_save(process, folder, pattern):
    """Freezes the run whenever the file shows, and kills it once the file is still there."""

    def caught():
        if not any(folder.glob(pattern)):
            return False
        freeze(process)
        if any(folder.glob(pattern)):
            return True
        process.send_signal(signal.SIGCONT)
        return False

    wait_until(process, (folder / CHECKPOINT).exists)
    wait_until(process, caught, pause=0)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert any(folder.glob(pattern))


def rows(folder):
    """The log, without the one column that depends on the clock."""
    with (folder / "metrics.csv").open() as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


def files(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def policy_bytes(folder):
    return (folder / POLICY).read_bytes()


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


@pytest.mark.parametrize("agent", AGENTS)
def test_killed_run_resumes_to_the_same_bytes(wick, start, trained, tmp_path, agent):
    folder, chance = tmp_path / "run", random.Random(agent)
    process = start("train", *long_run(agent), "--out", folder)
    if agent != "ppo":
        kill_in_mid_save(process, folder, f"{REPLAY}.tmp")
        process = start("resume", folder)
    kill_in_mid_save(process, folder, f"{CHECKPOINT}.tmp")

    for _ in range(3):
        reached = logged_frames(folder)
        target = reached + chance.uniform(0.05, 0.2) * (LONG_FRAMES[agent] - reached)
        process = start("resume", folder)
        wait_for_frame(process, folder, target)
        time.sleep(chance.uniform(0, 0.01))
        process.kill()
        finish(process, -signal.SIGKILL)

    output = wick("resume", folder).stdout
    assert re.search(r"resumed at frame [1-9]", output)
    assert "inexact" not in output
    unbroken = trained(*long_run(agent))
    assert policy_bytes(folder) == policy_bytes(unbroken)
    assert rows(folder) == rows(unbroken)
    assert summary(folder)["eval_return_mean"] == summary(unbroken)["eval_return_mean"]
    assert not list(folder.glob("*.tmp"))
    assert len(list(folder.glob(REPLAY))) == (0 if agent == "ppo" else 1)


def test_run_killed_before_its_first_checkpoint_starts_again(wick, start, trained, tmp_path):
    folder = tmp_path / "run"
    process = start("train", *long_run("ppo"), "checkpoint.every_frames=1e9", "--out", folder)
    wait_for_frame(process, folder, 1)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert "no checkpoint yet" in wick("resume", folder).stdout
    unbroken = trained(*long_run("ppo"))
    assert policy_bytes(folder) == policy_bytes(unbroken)
    assert rows(folder) == rows(unbroken)


@pytest.mark.parametrize(
    ("agent", "stop"), [("ppo", "SIGINT"), ("dqn", "SIGTERM"), ("sac", "SIGINT")]
)
def test_stop_signal_saves_and_exits_cleanly(wick, start, trained, tmp_path, agent, stop):
    folder = tmp_path / "run"
    process = start("train", *long_run(agent), "checkpoint.every_frames=1e9", "--out", folder)
    wait_for_frame(process, folder, LONG_FRAMES[agent] // 5)
    process.send_signal(signal.Signals[stop])
    assert "wick resume" in finish(process, 0)
    reached = logged_frames(folder)
    assert reached < LONG_FRAMES[agent]
    assert not (folder / "summary.json").exists()

    assert f"resumed at frame {reached}\n" in wick("resume", folder).stdout
    unbroken = trained(*long_run(agent))
    assert policy_bytes(folder) == policy_bytes(unbroken)
    expected = sorted({reached, *(int(row["frames"]) for row in rows(unbroken))})
    assert [int(row["frames"]) for row in rows(folder)] == expected


def test_raising_total_frames_keeps_the_horizon_of_a_schedule(wick, copy_of):
    folder = copy_of("ppo", "optimizer.lr={start: 1e-3, end: 2e-4}")
    before = rows(folder)
    wick("resume", folder, "total_frames=2048")
    assert rows(folder)[:4] == before
    # A row shows the rate at the start of its batch.
    rates = [float(row["lr"]) for row in rows(folder)]
    assert rates == pytest.approx([1e-3, 8e-4, 6e-4, 4e-4, 2e-4, 2e-4, 2e-4, 2e-4])
    assert summary(folder)["frames"] == 2048


@pytest.mark.parametrize(
    ("agent", "change"),
    [
        ("ppo", "seed=2"),
        ("ppo", "network.hidden=[32]"),
        ("ppo", "env.name=Acrobot-v1"),
        ("ppo", "env.num_envs=4"),
        ("ppo", "total_frames=512"),
        ("ppo", "device=cdua"),
        ("dqn", "replay.capacity=4000"),
        ("dqn", "loss.gamma=0.5"),
    ],
)
def test_change_that_does_not_fit_is_refused(wick, copy_of, agent, change):
    folder = copy_of(agent)
    before = files(folder)
    assert change.partition("=")[0] in wick("resume", folder, change, status=2).stderr
    assert files(folder) == before


@pytest.mark.parametrize("command", ["resume", "eval"])
def test_folder_without_a_run_is_refused(wick, tmp_path, command):
    assert "config.yaml" in wick(command, tmp_path, status=2).stderr
    assert not files(tmp_path)


def test_two_processes_cannot_write_one_folder(wick, start, trained, tmp_path):
    folder = tmp_path / "run"
    first = start("train", *long_run("ppo"), "--out", folder)
    wait_until(first, (folder / CHECKPOINT).exists)
    freeze(first)
    before = files(folder)
    assert "Another process" in wick("resume", folder, status=2).stderr
    assert str(folder) in wick("train", *long_run("ppo"), "--out", folder, status=2).stderr
    assert files(folder) == before
    first.send_signal(signal.SIGCONT)
    finish(first, 0)
    assert policy_bytes(folder) == policy_bytes(trained(*long_run("ppo")))


@pytest.mark.parametrize(
    ("overrides", "blamed"),
    [([], "checkpoint.replay."), (["replay.capacity=200"], CHECKPOINT)],
    ids=["in_the_part", "after_the_part"],
)
def test_full_disk_leaves_the_last_checkpoint_whole(
    wick, start, copy_of, tmp_path, overrides, blamed
):
    folder = copy_of("dqn", *overrides)
    unbroken = shutil.copytree(folder, tmp_path / "unbroken")
    before = files(folder, "*.safetensors*")
    limit = len(before[CHECKPOINT]) // 2

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    output = finish(start("resume", folder, "total_frames=2048", preexec_fn=fill_disk), 1)
    assert f"Could not write {folder / blamed}" in output
    assert files(folder, "*.safetensors*") == before

    for run in (folder, unbroken):
        wick("resume", run, "total_frames=2048")
    assert policy_bytes(folder) == policy_bytes(unbroken)
    assert rows(folder) == rows(unbroken)


def crc32c(data):
    table = list(range(256))
    for _ in range(8):
        table = [(entry >> 1) ^ (0x82F63B78 * (entry & 1)) for entry in table]
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def with_checksum(data):
    """The checksum is of the whole file, taken with its own eight digits as zeros."""
    head, label, rest = data.partition(b'"wick.crc32c":"')
    digits = b"%08x" % crc32c(head + label + b"00000000" + rest[8:])
    return head + label + digits + rest[8:]


def cut(data):
    return data[:-100]


def flip_a_bit(data):
    return data[:-100] + bytes([data[-100] ^ 1]) + data[-99:]


def make_newer(data):
    assert with_checksum(data) == data
    return with_checksum(data.replace(b'"wick.version":"1"', b'"wick.version":"9"', 1))


@pytest.mark.parametrize(
    ("command", "pattern"), [("resume", CHECKPOINT), ("resume", REPLAY), ("eval", POLICY)]
)
@pytest.mark.parametrize(
    ("damage", "reason"),
    [(cut, "cut short"), (flip_a_bit, "checksum"), (make_newer, "format version 9")],
    ids=["cut", "bit_flip", "newer"],
)
def test_bad_file_is_named_and_nothing_changes(wick, copy_of, command, pattern, damage, reason):
    folder = copy_of("dqn")
    path = only(folder, pattern)
    path.write_bytes(damage(path.read_bytes()))
    before = files(folder)
    message = wick(command, folder, status=2).stderr
    assert path.name in message
    assert reason in message
    assert files(folder) == before


def test_missing_or_foreign_replay_part_is_refused(wick, copy_of, trained):
    folder = copy_of("dqn")
    part = only(folder, REPLAY)
    shutil.copy(only(trained(*short_run("dqn"), "replay.capacity=200"), REPLAY), part)
    assert "checksums differ" in wick("resume", folder, status=2).stderr
    part.unlink()
    assert part.name in wick("resume", folder, status=2).stderr


def test_checkpoint_without_replay_fills_it_anew(wick, copy_of, trained):
    folder = copy_of("dqn", "checkpoint.replay=false")
    assert policy_bytes(folder) == policy_bytes(trained(*short_run("dqn")))
    before = summary(folder)["updates"]
    assert "no replay buffer" in wick("resume", folder, "total_frames=2048").stdout
    assert summary(folder)["updates"] == before + (1024 - 256) // 4  # After a second warm-up.
    assert not list(folder.glob(REPLAY))


def score(wick, *arguments):
    output = wick("eval", *arguments).stdout.replace(",", "")
    found = re.fullmatch(r"return (\S+) ± (\S+) over (\d+) episodes?\n", output)
    assert found, output
    return [float(number) for number in found.groups()]


@pytest.mark.parametrize("agent", AGENTS)
def test_eval_repeats_the_final_score(wick, trained, agent):
    folder = trained(*short_run(agent))
    before = files(folder)
    final = [summary(folder)[f"eval_{key}"] for key in ("return_mean", "return_std", "episodes")]
    assert score(wick, folder) == pytest.approx(final, abs=0.051)
    assert files(folder) == before


def test_eval_options(wick, trained):
    folder = trained(*short_run("ppo"))
    assert score(wick, folder, "--episodes", 13, "--device", "cpu")[2] == 13
    assert "--episodes" in wick("eval", folder, "--episodes", 0, status=2).stderr
    assert '"cdua"' in wick("eval", folder, "--device", "cdua", status=2).stderr


@pytest.mark.parametrize("name", ["", POLICY], ids=["folder", "file"])
def test_init_from_starts_with_the_saved_weights(wick, trained, tmp_path, name):
    source = trained(*short_run("sac"))
    overrides = ["seed=2", "total_frames=300", "optimizer={lr: 0}", f"init.from={source / name}"]
    wick("train", *short_run("sac"), *overrides, "--out", tmp_path)
    assert summary(tmp_path)["updates"] > 0
    np.testing.assert_equal(load_file(tmp_path / POLICY), load_file(source / POLICY))


def test_init_from_another_shape_or_no_file_is_refused(wick, trained, tmp_path):
    folder = tmp_path / "run"
    for source in (trained(*short_run("ppo")), tmp_path / "absent"):
        arguments = [*short_run("ppo"), "network.hidden=[32, 32]", f"init.from={source}"]
        message = wick("train", *arguments, "--out", folder, status=2).stderr
        assert "init.from" in message
        assert str(source) in message
        assert not folder.exists()


def offline_run(loss, source):
    recipe = CONFIGS / f"{loss}_pendulum.yaml"
    pace = "trainer={offline: true, updates_per_frame: 1, batch_size: 32}"
    return [recipe, pace, f"replay.from={source}", "total_frames=450", "eval.episodes=1"]


def stored_observations(folder):
    part = load_file(only(folder, REPLAY))
    return {name: tensor for name, tensor in part.items() if "observation" in name}


@pytest.mark.parametrize("loss", ["td3_bc", "iql"])
def test_offline_run_collects_nothing(wick, trained, tmp_path, loss):
    source = trained(*short_run("sac"))
    before = files(source)
    wick("train", *offline_run(loss, source), "replay.capacity=1500", "--out", tmp_path)
    assert summary(tmp_path)["updates"] == 450
    assert {row["episodes"] for row in rows(tmp_path)} == {"0"}  # One would end at frame 200.
    assert stored_observations(source)
    np.testing.assert_equal(stored_observations(tmp_path), stored_observations(source))
    assert files(source) == before


@pytest.mark.parametrize(
    ("agent", "reason"), [("dqn", "does not fit this environment"), ("ppo", "no replay buffer")]
)
def test_wrong_source_of_replay_is_refused(wick, trained, tmp_path, agent, reason):
    arguments = offline_run("td3_bc", trained(*short_run(agent)))
    message = wick("train", *arguments, "--out", tmp_path / "run", status=2).stderr
    assert "replay.from" in message
    assert reason in message
    assert not (tmp_path / "run").exists()
