"""The sample-efficient, offline and imitating methods, from configs."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from demonstrations import METHODS, method
from sample_runs import CONFIGS, POLICY, SEED, SWING_UP, column, policy_bytes, rows, summary
from task_runs import HERE, built_in, notes


@pytest.mark.parametrize("name", METHODS)
def test_it_runs_on_kernels_and_resumes_exactly(wick, sources, tmp_path, name):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    output = wick("train", *method(name, 160), "--out", whole, cwd=sources).stdout
    assert "every operator has a kernel" in output
    assert "acting:" not in output
    wick("train", *method(name, 96), "--out", parts, cwd=sources)
    wick("resume", parts, "total_frames=160")
    assert policy_bytes(parts) == policy_bytes(whole)
    assert rows(parts) == rows(whole)


@pytest.mark.parametrize("name", ["bc", "cql", "awac", "dagger", "gail"])
def test_a_set_of_seeds_finishes(wick, sources, tmp_path, name):
    output = wick("train", *method(name, 64), "--seeds", "1", "--out", tmp_path, cwd=sources).stdout
    assert "seed 1 finished" in output


@pytest.mark.parametrize("name", ["bc", "awac"])
def test_it_resumes_without_its_data(wick, sources, tmp_path, name):
    shutil.copy(sources / "swings.npz", tmp_path)
    wick("train", *method(name, 96), "--out", "run", cwd=tmp_path)
    (tmp_path / "swings.npz").unlink()
    wick("resume", tmp_path / "run", "total_frames=160")
    assert summary(tmp_path / "run")["frames"] == 160


def test_gail_resumes_once_its_data_have_moved(wick, sources, tmp_path):
    shutil.copy(sources / "swings.npz", tmp_path)
    wick("train", *method("gail", 96), "--out", "run", cwd=tmp_path)
    moved = (tmp_path / "swings.npz").rename(tmp_path / "moved.npz")
    wick("resume", tmp_path / "run", "total_frames=160", f"replay.from={moved}")


def test_mixed_in_steps_count_in_the_statistics(wick, sources, tmp_path):
    wick(
        "train",
        *method("awac", 8),
        "env.normalize_observations=true",
        "--out",
        tmp_path,
        cwd=sources,
    )
    speeds = np.load(sources / "swings.npz")["observation"][:, 2]
    scale = load_file(tmp_path / POLICY)["network.normalizer.scale"]
    assert scale[2] == pytest.approx(speeds.std(), rel=0.05)


def test_a_clone_of_a_recurrent_run_has_a_memory_of_its_own(train):
    source = train(*built_in("Recall-v0", "dqn"), "network.recurrent.size=8")
    run = [HERE / "task.yaml", "env.name=Recall-v0", "loss.name=bc", f"replay.from={source}"]
    assert summary(train(*run, "network.recurrent.size=4"))["updates"] == 64


def test_a_crossq_policy_loads_and_exports(wick, sources, tmp_path):
    wick("train", *method("crossq", 96), "--out", tmp_path / "run", cwd=sources)
    assert "return" in wick("eval", tmp_path / "run", "--episodes", 1).stdout
    wick("export", tmp_path / "run", "--out", tmp_path / "policy.h")


def test_a_clone_learns_and_ppo_starts_from_it(train, sources):
    data = f"replay.from={sources / 'balances.npz'}"
    clone = train(CONFIGS / "bc_cartpole.yaml", SEED, data, "eval.episodes=10")
    assert summary(clone)["eval_return_mean"] > 400
    held = column(clone, "holdout/loss_bc")
    assert held[-1] < held[0] / 2
    ppo = train(
        CONFIGS / "ppo_cartpole.yaml", f"init.from={clone}", "optimizer.lr=0", "total_frames=256"
    )
    assert summary(ppo)["eval_return_mean"] > 400


def test_held_back_steps_show_overfitting(train, tmp_path):
    rng = np.random.default_rng(1)
    np.savez(
        tmp_path / "noise.npz",
        observation=rng.normal(size=(200, 8)),
        action=rng.integers(2, size=200),
    )
    run = ["loss.name=bc", f"replay.from={tmp_path / 'noise.npz'}", "total_frames=1000"]
    folder = train(HERE / "task.yaml", *run, "network.hidden=[64]", "optimizer.lr=0.01")
    assert column(folder, "loss_bc")[-1] < 0.1
    assert column(folder, "holdout/loss_bc")[-1] > np.log(2)


def test_a_recurrent_clone_learns_to_remember(train, tmp_path):
    cue, time = np.random.default_rng(1).integers(3, size=(100, 1)), np.arange(7)
    last = np.broadcast_to(time == 6, (100, 7))
    arrays = {
        "cue": np.where(time == 0, cue, 3),
        "clock": np.broadcast_to(time / 6, (100, 7)),
        "action": np.where(last, cue, 3),
        "terminated": last,
    }
    np.savez(tmp_path / "recall.npz", **{name: array.ravel() for name, array in arrays.items()})
    run = [HERE / "task.yaml", SEED, "loss.name=bc", "env.name=Recall-v0", "eval.episodes=100"]
    run += [f"replay.from={tmp_path / 'recall.npz'}", "total_frames=1500", "optimizer.lr=3e-3"]
    assert summary(train(*run, "network.recurrent.size=32"))["eval_return_mean"] > 0.95
    assert summary(train(*run))["eval_return_mean"] < 0.6


def test_gail_learns_to_pass_for_the_expert(train, sources):
    data = f"replay.from={sources / 'balances.npz'}"
    folder = train(CONFIGS / "gail_cartpole.yaml", SEED, data, "eval.episodes=10")
    assert summary(folder)["eval_return_mean"] > 300
    assert 0.4 < column(folder, "discriminator/accuracy")[-1] < 0.9


def test_a_student_learns_from_a_teacher_that_sees_more(swing_up, tmp_path):
    task = [SWING_UP, SEED, "env.noise=0.02", "env.variation=0.1"]
    swing_up("train", *task, "network.actor.inputs=[truth]", "--out", tmp_path / "teacher")
    (tmp_path / "student.yaml").write_text(
        f"""
total_frames: 40_000
env: {{name: SwingUp, num_envs: 16, noise: 0.02, variation: 0.1}}
network: {{actor: {{inputs: [sensors]}}}}
loss: {{name: dagger, teacher: {tmp_path / "teacher"}, loss_function: smooth_l1}}
trainer: {{updates_per_frame: 0.2}}
optimizer: {{lr: {{start: 3e-3, end: 0}}}}
"""
    )
    swing_up("train", tmp_path / "student.yaml", SEED, "--out", tmp_path / "student")
    teacher, student = (summary(tmp_path / x)["eval_return_mean"] for x in ("teacher", "student"))
    assert student > 0.8 * teacher > 50


def test_ppo_learns_mountain_car_with_novelty(train):
    folder = train(CONFIGS / "rnd_mountaincar.yaml", SEED)
    assert max(column(folder, "episode_return")) > -190
    assert column(folder, "episode_return")[0] == -200  # The log has no bonus.


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("tqc", "loss.quantiles=2", "must be below quantiles"),
        ("redq", "loss.sub_sample_len=11", "only 10 Q-networks"),
        ("bc", "trainer.offline=false", "dagger"),
        ("bc", "eval.episodes=3", "needs an environment"),
        ("bc", "replay.prioritized=true", "replay.prioritized"),
        ("recurrent bc", "loss.loss_function=l2", "must be nll"),
        ("cql", "replay.share=0.5", "no steps of its own"),
        ("tqc", "replay.share=0.5", "replay.from"),
        ("gail", "replay.from=null", "needs demonstrations"),
        ("dagger", "loss.teacher=null", "loss.teacher"),
        ("dagger", "env.hide_velocity=true", "the teacher reads"),
        ("dagger", "env.name=MountainCarContinuous-v0", "the teacher's action"),
        ("dagger", "replay.prioritized=true", "TD error"),
        ("dagger", "trainer.warmup_frames=10", "no teacher's labels"),
        ("bc", "hooks.rnd={}", "reads no reward"),
        ("awac", "replay.share=0.01", "none of a batch's 16"),
        ("cql", "env.action.choices=3", "without an environment"),
        ("rnd", "hooks.rnd.inputs=[speed]", "no observation"),
    ],
)
def test_a_mistake_is_named_before_the_run(wick, sources, tmp_path, name, change, words):
    out = tmp_path / "run"
    result = wick("train", *method(name, 64), change, "--out", out, cwd=sources, status=2)
    assert words in result.stderr
    assert not out.exists()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("droq", "network.qvalue.dropout=0", "target_dropout"),
        ("crossq", "network.qvalue.name=mlp", "no batch norm"),
        ("gail", "env.normalize_rewards=true", "task_reward_coeff"),
    ],
)
def test_an_idle_option_is_noted(wick, sources, tmp_path, name, change, words):
    output = wick("train", *method(name, 64), change, "--out", tmp_path, cwd=sources).stdout
    assert any(words in note for note in notes(output))
