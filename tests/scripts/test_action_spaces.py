"""Environments, replay files, loaded policies and exports all have an action's own values."""

import subprocess

import numpy as np
import pytest

from export_readers import c_outputs, loaded_outputs, onnx_outputs
from sample_runs import POLICY, SEED, summary
from task_runs import DATA, logged_steps, notes, policy_metadata, replay_column, task

WHOLE = "Box(np.int16([-3, 100]), np.int16([4, 900]), dtype=np.int16)"
LOCKED = "Box(np.float32([16, 0.3, -1]), np.float32([28, 0.3, 1]))"
NARROW = "Box(np.array([-0.1, 0.7, 0.1]), np.array([0.1, 0.9, 0.1]), dtype=np.float64)"
NESTED = (
    "Tuple([Box(0, 9, (2,), np.uint8), Dict(keys=MultiBinary(2), turn=Box(-9, -7, (2, 2))),"
    " MultiDiscrete([2, 3], start=[7, -4])])"
)
INTEGER, REAL = np.int64, np.float32
CHOICES, NUMBERS = {"action": INTEGER}, {"action": REAL}
# The loss, the action space, and the outputs of an export.
CASES = {
    "start": ("clip_ppo", "Discrete(3, start=-1)", CHOICES),
    "start_q": ("dqn", "Discrete(4, start=10)", CHOICES),
    "start_distributional": ("distributional_dqn", "Discrete(4, start=-7)", CHOICES),
    "start_soft": ("discrete_sac", "Discrete(3, start=1)", CHOICES),
    "starts": ("a2c", "MultiDiscrete([2, 3], start=[5, -2])", CHOICES),
    "whole": ("clip_ppo", WHOLE, NUMBERS),
    "whole_squashed": ("sac", WHOLE, NUMBERS),
    "whole_deterministic": ("td3", WHOLE, NUMBERS),
    "locked": ("klpen_ppo", LOCKED, NUMBERS),
    "locked_squashed": ("sac", LOCKED, NUMBERS),
    "float64": ("clip_ppo", NARROW, NUMBERS),
    "float64_deterministic": ("ddpg", NARROW, NUMBERS),
    "half_open": ("clip_ppo", "Box(50, np.inf, (2,))", NUMBERS),
    "mixed": (
        "klpen_ppo",
        "Dict(gear=Discrete(3, start=-1), pedal=Box(16, 28, (1,)))",
        {"action.gear": INTEGER, "action.pedal": REAL},
    ),
    "mixed_nested": (
        "reinforce",
        NESTED,
        {"action.0": REAL, "action.1.keys": INTEGER, "action.1.turn": REAL, "action.2": INTEGER},
    ),
}


def assert_everything_acts(wick, build, policy, folder, inputs, outputs):
    """A loaded policy gives the parts of an action end to end, and an export gives each apart."""
    for reader in (onnx_outputs, c_outputs):
        for key, values in reader(wick, policy, folder, inputs, outputs).items():
            np.testing.assert_allclose(values, outputs[key], rtol=1e-5, atol=1e-5, err_msg=key)
    joined = np.column_stack(list(outputs.values()))
    loaded = loaded_outputs(build, policy, folder, inputs)["action"]
    np.testing.assert_allclose(loaded.reshape(joined.shape), joined, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_policy_gives_what_the_environment_got(wick, build, tmp_path, name):
    """The task itself refuses any action that is outside its space."""
    loss, action, types = CASES[name]
    log, run = tmp_path / "steps", tmp_path / "run"
    arguments = task(loss=loss, observation="Box(-9, 9, (4,))", action=action, log=log)
    gain = [] if loss.endswith("dqn") else ["network.actor={init: orthogonal, output_gain: 1}"]
    wick("train", *arguments, *gain, "eval.episodes=3", "--out", run)
    steps = logged_steps(log)
    trained, scored = steps[:64], steps[64:94]
    assert len({str(step["action"]) for step in scored}) > 1, "One answer proves little."

    outputs = {}
    for i, (key, dtype) in enumerate(types.items()):
        values = np.array([step["action"][i] for step in scored], dtype)
        outputs[key] = values[:, 0] if dtype == INTEGER and values.shape[1] == 1 else values
    inputs = {"observation": np.float32([step["seen"][0] for step in scored])}
    assert_everything_acts(wick, build, run / POLICY, tmp_path, inputs, outputs)

    if list(run.glob("checkpoint.replay.*")):
        taken = [step["action"][0] for step in trained]
        stored = replay_column(run, "action").reshape(64, -1)
        # A step keeps the number that the policy drew, before any rounding.
        np.testing.assert_allclose(stored.round() if action == WHOLE else stored, taken, rtol=1e-6)


def test_a_saved_policy_takes_observed_choices_as_they_are(wick, build, tmp_path):
    log, run = tmp_path / "steps", tmp_path / "run"
    observation = "Dict(floor=Discrete(4, start=-2), keys=MultiDiscrete([2, 3], start=[5, -9]))"
    arguments = task(loss="td3", observation=observation, action="Box(-1, 1, (2,))", log=log)
    wick("train", *arguments, "eval.episodes=3", "--out", run)
    scored = logged_steps(log)[64:94]
    inputs = {
        "observation.floor": np.array([step["seen"][0][0] for step in scored]),
        "observation.keys": np.array([step["seen"][1] for step in scored]),
    }
    outputs = {"action": np.float32([step["action"][0] for step in scored])}
    assert_everything_acts(wick, build, run / POLICY, tmp_path, inputs, outputs)
    assert policy_metadata(run)["wick.version"] == "2"


def test_a_saved_policy_of_version_2(wick, build, tmp_path):
    """Never regenerate it. For an observation x, its one layer scores the gears -1, 0 and 1 with
    -x, 0.5 and x. The count, a whole 0 to 10, is 5 + 5x, and the heat, 16 to 28, is 22 + 3x."""
    folder = DATA / "version2/mixed_action"
    assert policy_metadata(folder)["wick.version"] == "2"
    inputs = {"observation": np.float32([[-3], [-0.75], [0.125], [0.75], [3]])}
    outputs = {
        "action.count": np.float32([[0], [1], [6], [9], [10]]),
        "action.gear": np.array([-1, -1, 0, 1, 1]),
        "action.heat": np.float32([[16], [19.75], [22.375], [24.25], [28]]),
    }
    assert_everything_acts(wick, build, folder / POLICY, tmp_path, inputs, outputs)


@pytest.mark.parametrize(
    ("loss", "action", "version"),
    [
        ("clip_ppo", "Box(-1, 1, (2,))", "1"),
        ("sac", "Box(16, 28, (2,))", "1"),
        ("clip_ppo", "Box(16, 28, (2,))", "2"),
        ("dqn", "Discrete(2, start=1)", "2"),
    ],
)
def test_a_policy_file_has_the_oldest_version_that_can_hold_it(train, loss, action, version):
    assert policy_metadata(train(*task(loss=loss, action=action)))["wick.version"] == version


def test_ppo_learns_both_parts_of_a_mixed_action(train):
    """Half of the reward is for each part. Learning only one of them gives 7.5 at most."""
    arguments = task(
        action="Dict(gear=Discrete(2, start=3), pedal=Box(100, 140, (1,)))",
        shows="np.float32([rng.choice([-1, 1])])",
        pays="(action['gear'] == 3 + (seen[0] > 0)) / 2"
        " + (1 - abs(action['pedal'][0] - 120 - 20 * seen[0]) / 20) / 2",
    )
    pace = ["total_frames=2048", "optimizer.lr={start: 0.01, end: 0}", "estimator.gamma=0.1"]
    assert summary(train(*arguments, SEED, *pace, "eval.episodes=5"))["eval_return_mean"] > 8.5


@pytest.mark.parametrize(("loss", "advice"), [("dqn", "which losses fit"), ("sac", "clip_ppo")])
def test_an_off_policy_loss_refuses_a_mixed_action(wick, loss, advice):
    arguments = task(loss=loss, action="Dict(gear=Discrete(2), pedal=Box(-1, 1, (1,)))")
    message = wick("check", *arguments, status=2).stderr
    assert "gear" in message
    assert advice in message


def test_vast_bounds_are_no_bounds(wick, tmp_path):
    action = "Box(-np.finfo(np.float32).max, np.finfo(np.float32).max, (2,))"
    assert "no real limit" in wick("check", *task(loss="sac", action=action), status=2).stderr
    log = tmp_path / "steps"
    output = wick("train", *task(action=action, log=log), "--out", tmp_path / "run").stdout
    assert any("vast bounds" in note for note in notes(output))
    assert np.abs([step["action"] for step in logged_steps(log)]).max() < 10


def test_a_range_too_narrow_for_float32_is_refused(wick):
    arguments = task(action="Box(1e9, 1e9 + 1, (1,), np.float64)")
    assert "float32 has too few numbers" in wick("check", *arguments, status=2).stderr


def test_a_header_refuses_choices_that_an_int_cannot_hold(wick, train, tmp_path):
    folder = train(*task(loss="dqn", action="Discrete(3, start=3_000_000_000)"))
    assert "int" in wick("export", folder, "--out", tmp_path / "policy.h", status=2).stderr


def test_replay_from_other_bounds_does_not_pass_in_silence(build, train):
    source = train(*task(loss="sac", action="Box(16, 28, (2,))"))
    arguments = [*task(loss="sac", action="Box(-3, -1, (2,))"), f"replay.from={source}"]
    result = subprocess.run([build / "wick", "check", *arguments], capture_output=True, text=True)
    assert "replay.from" in result.stderr
