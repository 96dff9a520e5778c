"""Several ranks under mpirun, on this machine's shared memory and loopback alone."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from demonstrations import METHODS, method
from processes import wait_until
from sample_runs import CHECKPOINT, CONFIGS, SEED, only, policy_bytes, rows, summary

ROOT = Path(__file__).resolve().parents[2]
LOCALLY, CANNOT_ISOLATE = [sys.executable, ROOT / "tools/local_mpi.py"], 77

COMMON = ["env.normalize_observations=true", "eval.episodes=2"]
ON_POLICY = [*COMMON, "env.normalize_rewards=true", "trainer.epochs=2"]
OFF_POLICY = [*COMMON, "trainer.warmup_frames=256", "trainer.batch_size=32", "replay.capacity=600"]
CARTPOLE = CONFIGS / "ppo_cartpole.yaml"
AGENTS = {
    "ppo": [CARTPOLE, *ON_POLICY],
    "sac": [CONFIGS / "sac_pendulum.yaml", *OFF_POLICY],
}
SHORT = "total_frames=2048"
LONG_FRAMES = {"ppo": 131_072, "sac": 6_144}  # Long enough to interrupt.


def has_mpi(build):
    return "#define WICK_HAS_MPI 1" in (build / "include/wick/version.h").read_text()


class Launcher:
    def __init__(self, build, folder):
        self.build, self.folder = build, folder

    @contextlib.contextmanager
    def started(self, *command):
        with subprocess.Popen(
            list(map(str, [*LOCALLY, *command])),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as job:
            try:
                yield job
            finally:
                job.terminate()  # Unlike SIGKILL, this lets mpirun end its ranks.

    def run(self, *command, status=0):
        with self.started(*command) as job:
            output = job.communicate(timeout=300)[0]
        if job.returncode == CANNOT_ISOLATE:
            pytest.skip(output)
        assert job.returncode == status, output
        return output

    def __call__(self, ranks, *arguments, program="wick", status=0):
        return self.run("mpirun", "-n", ranks, self.build / program, *arguments, status=status)


@pytest.fixture(scope="module")
def mpi(build, tmp_path_factory):
    if not has_mpi(build):
        pytest.skip("Wick was built without MPI.")
    launcher = Launcher(build, tmp_path_factory.mktemp("cwd"))
    launcher.run("mpirun", "--version")
    return launcher


@pytest.fixture(scope="module")
def finished(mpi, tmp_path_factory):
    """The folder of a finished two-rank run, made once for each list of arguments. Only read it."""
    folders = {}

    def get(*arguments):
        if arguments not in folders:
            folders[arguments] = tmp_path_factory.mktemp("finished")
            mpi(2, "train", *arguments, "--out", folders[arguments])
        return folders[arguments]

    return get


@pytest.fixture
def short_run(finished, tmp_path):
    return shutil.copytree(finished(*AGENTS["ppo"], SHORT), tmp_path / "run")


def all_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rank_file(folder, rank):
    return only(folder, f"ranks/*/rank{rank}.safetensors" if rank else CHECKPOINT)


def state(folder, rank, pattern=r"^(?!seconds$)"):
    """The bytes of a rank's tensors whose names match."""
    saved = load_file(rank_file(folder, rank))
    found = {name: value.tobytes() for name, value in saved.items() if re.search(pattern, name)}
    assert found, list(saved)
    return found


def replay(folder, rank):
    main = rank_file(folder, rank)
    return load_file(only(main.parent, f"{main.stem}.replay.*.safetensors"))


def assert_ranks_agree(folder, ranks=2):
    learnt = r"^(policy|learner)\.(?!.*\brng\b)"
    for rank in range(1, ranks):
        assert state(folder, rank, learnt) == state(folder, 0, learnt)
        collector = r"^collector\.(worker0\.)?"
        for own in (collector + r"current\.observation", collector + "rng", r"loss\.rng"):
            assert state(folder, rank, own) != state(folder, 0, own)


def test_two_ranks_update_as_one_process_does(mpi):
    lines = mpi(2, program="tests/two_rank_update").splitlines()
    assert len(lines) == 2 * 2 * 3 * 3  # Ranks, losses, gears and ways to step.
    assert [line for line in lines if not float(line.partition(",")[0]) <= 1e-5] == []


def test_ranks_with_workers_agree_on_weights(finished):
    assert_ranks_agree(finished(CONFIGS / "impala_cartpole.yaml", SHORT, "eval.episodes=0"))


def test_a_plot_keeps_different_numbers_of_ranks_apart(wick, short_run, tmp_path):
    wick("train", *AGENTS["ppo"], SHORT, "--out", tmp_path / "alone")
    wick("plot", short_run, tmp_path / "alone", "--out", tmp_path / "both.svg")
    assert (summary(short_run)["ranks"], summary(tmp_path / "alone")["ranks"]) == (2, 1)
    assert "ranks=2" in (tmp_path / "both.svg").read_text()


def test_ppo_ranks_agree_on_weights_and_statistics(finished):
    folder = finished(*AGENTS["ppo"], SHORT)
    assert_ranks_agree(folder)
    rewards = r"transform\d+\.(count|mean|squares)$"
    assert state(folder, 1, rewards) == state(folder, 0, rewards)
    counts = state(folder, 1, r"(transform\d+|normalizer\.stats)\.count$")
    assert set(counts.values()) == {np.int64(2048).tobytes()}
    # Four batches of 2 ranks * 8 environments * 32 steps, each with two epochs of one minibatch.
    assert summary(folder).items() >= {"frames": 2048, "updates": 8}.items()


def test_ranks_agree_on_the_kl_coefficient(finished, tmp_path):
    config = tmp_path / "kl.yaml"
    config.write_text("env: {name: CartPole-v1, num_envs: 2}\nloss: {name: klpen_ppo, dtarg: 1e-4}")
    folder = finished(config, *ON_POLICY, "trainer.minibatch_size=32", SHORT)
    assert_ranks_agree(folder)
    assert load_file(rank_file(folder, 1))["learner.loss.beta"] != 1


def test_sac_ranks_agree_and_have_their_own_replay(finished):
    folder = finished(*AGENTS["sac"], SHORT)
    assert_ranks_agree(folder)
    assert summary(folder).items() >= {"frames": 2048, "updates": (2048 - 256) // 2}.items()
    first, second = replay(folder, 0), replay(folder, 1)
    assert first["written"] == second["written"] == 1024
    assert not np.array_equal(first["steps.action"], second["steps.action"])


def test_the_unchanged_recipe_learns_cartpole_on_four_ranks(mpi, tmp_path):
    mpi(4, "train", CARTPOLE, SEED, "--out", tmp_path)
    assert summary(tmp_path)["eval_return_mean"] > 400
    assert_ranks_agree(tmp_path, ranks=4)


def test_a_custom_loss_learns_with_no_change(mpi, tmp_path):
    config, folder = tmp_path / "custom.yaml", tmp_path / "run"
    config.write_text(
        "{total_frames: 2048, env: {name: Signs, num_envs: 4}, loss: {name: imitation},\n"
        " trainer: {steps: 16}, estimator: {gamma: 0.5}, optimizer: {lr: 1e-2}}"
    )
    mpi(2, "train", config, SEED, "--out", folder, program="tests/extended_wick")
    assert_ranks_agree(folder)
    assert summary(folder)["eval_return_mean"] >= 9  # Ten steps are worth 10, and guessing gets 5.


def test_only_rank_0_logs(mpi):
    output = mpi(2, "train", *AGENTS["ppo"], SHORT)
    for line in ("2 ranks, into runs/ppo_cartpole\n", "100%", "final return", "saved "):
        assert output.count(line) == 1, output
    (folder,) = (mpi.folder / "runs").iterdir()
    assert [row["frames"] for row in rows(folder)] == ["512", "1024", "1536", "2048"]
    assert len(list(folder.glob("events.*"))) == 1


def process_of_rank(job, rank):
    for children in Path(f"/proc/{job.pid}/task").glob("*/children"):
        for pid in children.read_text().split():
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            if b"OMPI_COMM_WORLD_RANK=%d" % rank in variables:
                return int(pid)
    raise AssertionError(f"mpirun has no child of rank {rank}.")


def signal_rank(mpi, arguments, folder, rank, number):
    """Signals one rank once the job has made a checkpoint. Returns its status and output."""

    def saved():
        return (folder / CHECKPOINT).exists() and (folder / CHECKPOINT).stat().st_mtime_ns

    before = saved()
    with mpi.started("mpirun", "-n", 2, mpi.build / "wick", *arguments) as job:
        wait_until(job, lambda: saved() != before)
        os.kill(process_of_rank(job, rank), number)
        output = job.communicate(timeout=15)[0]
    assert not (folder / "summary.json").exists(), "The run ended too soon."
    return job.returncode, output


def long_run(agent):
    frames = LONG_FRAMES[agent]
    return [*AGENTS[agent], f"total_frames={frames}", f"checkpoint.every_frames={frames // 16}"]


@pytest.mark.parametrize("agent", AGENTS)
def test_killing_a_rank_ends_the_job_and_resume_reaches_the_same_bytes(
    mpi, finished, tmp_path, agent
):
    start, resume = ["train", *long_run(agent), "--out", tmp_path], ["resume", tmp_path]
    for arguments, rank in ((start, 1), (resume, 0)):
        status, output = signal_rank(mpi, arguments, tmp_path, rank, signal.SIGKILL)
        assert status != 0, output

    output = mpi(2, *resume)
    assert re.search(r"resumed at frame [1-9]", output)
    assert "inexact" not in output
    unbroken = finished(*long_run(agent))
    assert policy_bytes(tmp_path) == policy_bytes(unbroken)
    assert rows(tmp_path) == rows(unbroken)
    for rank in (0, 1):
        assert state(tmp_path, rank) == state(unbroken, rank)
        if agent == "sac":
            np.testing.assert_equal(replay(tmp_path, rank), replay(unbroken, rank))


def test_a_stop_signal_to_one_rank_saves_them_all(mpi, finished, tmp_path):
    start = ["train", *long_run("ppo"), "--out", tmp_path]
    status, output = signal_rank(mpi, start, tmp_path, 1, signal.SIGTERM)
    assert status == 0, output
    assert output.count("mpirun -n 2 wick resume") == 1
    mpi(2, "resume", tmp_path)
    assert policy_bytes(tmp_path) == policy_bytes(finished(*long_run("ppo")))


def test_a_missing_or_foreign_rank_file_is_refused(mpi, finished, short_run):
    def refusal():
        before = all_files(short_run)
        output = mpi(2, "resume", short_run, "total_frames=4096", status=2)
        assert all_files(short_run) == before
        return output

    path = rank_file(short_run, 1)
    shutil.copy(rank_file(finished(*AGENTS["ppo"], SHORT, "seed=2"), 1), path)
    assert "checksums differ" in refusal()
    path.unlink()
    assert "rank1.safetensors, which is missing" in refusal()


@pytest.mark.parametrize("ranks", [1, 3])
def test_another_number_of_ranks_is_refused(mpi, short_run, ranks):
    before = all_files(short_run)
    output = mpi(ranks, "resume", short_run, status=2)
    assert f"made by 2 ranks, and this job has {ranks}" in output
    assert all_files(short_run) == before


def test_a_run_of_one_process_is_not_resumed_by_two(mpi, wick, tmp_path):
    wick("train", *AGENTS["ppo"], SHORT, "--out", tmp_path)
    assert "made by 1 rank, and this job has 2" in mpi(2, "resume", tmp_path, status=2)


def test_a_mistake_in_the_config_is_printed_once(mpi, tmp_path):
    output = mpi(2, "train", CARTPOLE, "optimizer.lrr=1", "--out", tmp_path / "run", status=2)
    assert output.count('Did you mean "lr"') == 1, output
    assert not (tmp_path / "run").exists()


def test_a_set_of_seeds_is_refused(mpi, tmp_path):
    output = mpi(2, "train", CARTPOLE, "--seeds", "1-2", "--out", tmp_path / "set", status=2)
    assert "without mpirun" in output
    assert not (tmp_path / "set").exists()


def test_ranks_that_mpi_does_not_confirm_are_refused(build, tmp_path):
    command = ["env", "OMPI_COMM_WORLD_SIZE=2", build / "wick", "train", CARTPOLE, "--out", "run"]
    output = Launcher(build, tmp_path).run(*command, status=2)
    assert ("MPI sees 1" if has_mpi(build) else "built without MPI") in output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("way", "sums", "message"),
    [
        ("owns_mpi", 4, ""),
        ("keeps_its_ranks", 4, ""),
        ("leaves_mpi_to_wick", 2, "cannot start twice"),
        ("has_errors_returned", 0, "MPI_Allreduce failed"),
        ("finalizes_early", 0, "finalised while its ranks were in use"),
    ],
)
def test_host_program_runs_twice_or_is_told_why_not(mpi, way, sums, message):
    output = mpi(2, way, program="tests/mpi_host")
    assert re.findall(r"sum \d", output) == ["sum 2"] * sums
    assert message in output


@pytest.mark.parametrize("name", METHODS)
def test_each_later_method_keeps_two_ranks_alike(mpi, sources, tmp_path, name):
    run = [re.sub(r"(from|teacher)=", rf"\1={sources}/", str(word)) for word in method(name, 160)]
    mpi(2, "train", *run, "--out", tmp_path)
    learnt = r"^(policy|learner|hooks)\.(?!.*\brng\b)"
    assert state(tmp_path, 1, learnt) == state(tmp_path, 0, learnt)
    assert summary(tmp_path)["updates"] > 0
