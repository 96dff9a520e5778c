"""The MuJoCo tasks, against Gymnasium on the same MuJoCo and through the program."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
PYTHON = os.environ.get("WICK_GYM_PYTHON") or str(ROOT / "tools/tasks-python.sh")
TASKS = ["Hopper-v5", "HalfCheetah-v5", "Walker2d-v5"]
HOPPER = ROOT / "examples/configs/ppo_hopper.yaml"
SHORT = ["trainer.steps=50", "trainer.epochs=1", "optimizer.lr=3e-4", "eval.episodes=1"]

# Four runs of 1,000 steps, which carry on through terminations. The last two start where random
# actions never lead: too high for Walker2d, and too fast for Hopper.
GYMNASIUM_ROLLOUT = """
import collections, sys
import gymnasium, numpy as np

env = gymnasium.make(sys.argv[1])
task = env.unwrapped
env.action_space.seed(0)
names = ["action", "observation", "reward", "terminated", "truncated", "qpos"]
starts, runs = [], []
for seed, (lift, push) in enumerate([(0, 0), (0, 0), (1, 0), (0.3, 120)]):
    env.reset(seed=seed)
    qpos, qvel = task.data.qpos.copy(), task.data.qvel.copy()
    qpos[1] += lift
    qvel[0] += push
    task.set_state(qpos, qvel)
    starts.append((qpos, qvel))
    run = collections.defaultdict(list)
    for _ in range(1000):
        action = env.action_space.sample()
        values = (action, *env.step(action)[:4], task.data.qpos.copy())
        for name, value in zip(names, values):
            run[name].append(value)
    runs.append(run)
np.savez(
    sys.argv[2],
    start_qpos=[qpos for qpos, _ in starts],
    start_qvel=[qvel for _, qvel in starts],
    reset=[env.reset()[0] for _ in range(1000)],
    model=task.fullpath,
    **{name: np.stack([run[name] for run in runs], axis=1) for name in runs[0]},
)
"""


@pytest.fixture(scope="module")
def has_mujoco(wick):
    return "needs MuJoCo" not in wick("list").stdout


@pytest.fixture
def mujoco(has_mujoco, monkeypatch):
    if not has_mujoco:
        pytest.skip("Wick was built without MuJoCo")
    monkeypatch.setenv("WICK_GYM_PYTHON", PYTHON)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    @functools.cache
    def rollout(task):
        folder = tmp_path_factory.mktemp("gymnasium")
        subprocess.run([PYTHON, "-c", GYMNASIUM_ROLLOUT, task, "out.npz"], cwd=folder, check=True)
        with np.load(folder / "out.npz") as arrays:
            return dict(arrays)

    return rollout


@pytest.fixture(scope="module")
def ours(build, theirs, tmp_path_factory):
    @functools.cache
    def rollout(task, threads=1):
        folder, peer = tmp_path_factory.mktemp("wick"), theirs(task)
        inputs = {"qpos": peer["start_qpos"], "qvel": peer["start_qvel"], "action": peer["action"]}
        save_file(inputs, folder / "in")
        command = [build / "tests/mujoco_rollout", task, str(threads), "in", "out"]
        subprocess.run(command, cwd=folder, check=True)
        return load_file(folder / "out")

    return rollout


def test_build_without_mujoco_says_so(wick, has_mujoco):
    if has_mujoco:
        pytest.skip("Wick was built with MuJoCo")
    assert "built without" in wick("check", HOPPER, status=2).stderr


@pytest.mark.usefixtures("mujoco")
class TestAgainstGymnasium:
    @pytest.mark.parametrize("task", TASKS)
    def test_every_step_matches(self, ours, theirs, task):
        actual, expected = ours(task), theirs(task)
        flat = {
            name: actual[name].reshape(expected[name].shape) for name in actual.keys() & expected
        }
        np.testing.assert_array_equal(flat["qpos"], expected["qpos"])
        np.testing.assert_array_equal(flat["observation"], expected["observation"].astype("f4"))
        # Gymnasium works out the control cost in float32.
        np.testing.assert_allclose(flat["reward"], expected["reward"], rtol=1e-6, atol=1e-6)
        np.testing.assert_array_equal(flat["terminated"], expected["terminated"])
        if task == "HalfCheetah-v5":
            np.testing.assert_array_equal(flat["truncated"], expected["truncated"])
        else:
            assert 0 < expected["terminated"].mean() < 1

    @pytest.mark.parametrize("task", TASKS)
    def test_resets_have_the_same_distribution(self, ours, theirs, task):
        expected = theirs(task)["reset"]
        actual = ours(task)["reset"].reshape(expected.shape)
        for a, b in zip(np.sort(actual.T), np.sort(expected.T), strict=True):
            # Kolmogorov-Smirnov: like samples of 1,000 are this far apart once in 100,000 times.
            both = np.concatenate([a, b])
            assert np.abs(np.searchsorted(a, both) - np.searchsorted(b, both)).max() < 110

    @pytest.mark.parametrize("task", TASKS)
    def test_threads_change_nothing(self, ours, task):
        np.testing.assert_equal(ours(task, threads=2), ours(task))


@pytest.mark.usefixtures("mujoco")
class TestProgram:
    @pytest.mark.parametrize("task", ["hopper", "halfcheetah", "walker2d"])
    def test_resumes_in_mid_episode_to_the_same_bytes(self, wick, tmp_path, task):
        recipe = [ROOT / f"examples/configs/ppo_{task}.yaml", *SHORT]
        wick("train", *recipe, "total_frames=1600", "--out", tmp_path / "whole")
        wick("train", *recipe, "total_frames=800", "--out", tmp_path / "parts")
        assert "inexact" not in wick("resume", tmp_path / "parts", "total_frames=1600").stdout
        whole, parts = (tmp_path / run / "policy.safetensors" for run in ("whole", "parts"))
        assert parts.read_bytes() == whole.read_bytes()
        assert "env/x_velocity" in (tmp_path / "whole/metrics.csv").read_text()

    def test_resolved_config_names_no_path(self, wick):
        env = yaml.safe_load(wick("check", HOPPER).stdout)["env"]
        assert (env["model"], env["python"], env["max_episode_steps"]) == (None, None, 1000)

    def test_own_model_and_list_need_no_python(self, wick, theirs, tmp_path, monkeypatch):
        model = shutil.copy(str(theirs("Hopper-v5")["model"]), tmp_path / "mine.xml")
        monkeypatch.setenv("WICK_GYM_PYTHON", str(tmp_path / "absent"))
        assert all(task in wick("list").stdout for task in TASKS)
        resolved = yaml.safe_load(wick("check", HOPPER, f"env.model={model}").stdout)
        assert resolved["env"]["model"] == str(model)

    def test_missing_python_is_named(self, wick, tmp_path):
        message = wick("check", HOPPER, f"env.python={tmp_path / 'absent'}", status=2).stderr
        assert str(tmp_path / "absent") in message
        assert "env.model" in message

    @pytest.mark.parametrize(
        ("text", "parts"),
        [
            (None, ["env.model", "no file", "model.xml"]),
            ("<mujoco><worldbody><bdy/></worldbody></mujoco>", ["env.model", "model.xml", "bdy"]),
            ('<mujoco><actuator><motor joint="knee"/></actuator></mujoco>', ["env.model", "knee"]),
            ("<mujoco/>", ["x, height and pitch"]),
        ],
        ids=["absent", "bad_element", "bad_name", "no_robot"],
    )
    def test_bad_model_is_refused_and_leaves_nothing(self, wick, tmp_path, text, parts):
        if text:
            (tmp_path / "model.xml").write_text(text)
        before = list(tmp_path.iterdir())
        message = wick("train", HOPPER, "env.model=model.xml", status=2, cwd=tmp_path).stderr
        assert all(part in message for part in parts), message
        assert list(tmp_path.iterdir()) == before


SERVO = """<mujoco>
  <extension><plugin plugin="mujoco.pid"><instance name="servo">
    <config key="kp" value="15"/><config key="ki" value="5"/><config key="slewmax" value="3"/>
  </instance></plugin></extension>
  <worldbody>
    <geom type="plane" size="20 20 0.1"/>
    <body pos="0 0 0.5">
      <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>
      <geom size="0.1"/>
      <body>
        <joint name="hip" axis="0 1 0" damping="1" armature="0.1"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.35" size="0.04"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <plugin joint="hip" plugin="mujoco.pid" instance="servo" ctrlrange="-0.7 0.7" actdim="2"/>
  </actuator>
</mujoco>"""


@pytest.mark.usefixtures("mujoco")
class TestPlugins:
    def test_servo_with_a_memory_resumes_to_the_same_bytes(self, wick, tmp_path):
        model = tmp_path / "servo.xml"
        model.write_text(SERVO)
        recipe = [ROOT / "examples/configs/ppo_halfcheetah.yaml", *SHORT, f"env.model={model}"]
        wick("train", *recipe, "total_frames=1600", "--out", tmp_path / "whole")
        wick("train", *recipe, "total_frames=800", "--out", tmp_path / "parts")
        wick("resume", tmp_path / "parts", "total_frames=1600")
        whole, parts = (tmp_path / run / "policy.safetensors" for run in ("whole", "parts"))
        assert parts.read_bytes() == whole.read_bytes()

    def test_missing_plugin_is_named_with_those_there_are(self, wick, tmp_path):
        model = tmp_path / "servo.xml"
        model.write_text(SERVO.replace("mujoco.pid", "acme.servo"))
        message = wick("check", HOPPER, f"env.model={model}", status=2).stderr
        assert all(part in message for part in ["acme.servo", "mujoco.pid", "mj_loadPluginLibrary"])
