"""onnxruntime and a C compiler read what `wick export` writes, and act as Wick does."""

import functools
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from export_readers import (
    STRICT,
    c_outputs,
    call_header,
    compile_header,
    loaded_outputs,
    onnx_outputs,
    onnx_session,
    run,
)
from sample_runs import SEED
from written_policies import WRITTEN, write_policy

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
ROWS = 1000

NORMALIZE, ACROBOT = "env.normalize_observations=true", "env.name=Acrobot-v1"
ON_POLICY = ["total_frames=2048", "network.actor.output_gain=1"]
OFF_POLICY = ["total_frames=400", "trainer.warmup_frames=300"]
RUNS = {
    "categorical": ["ppo_cartpole", *ON_POLICY],
    "categorical_trunk": ["ppo_acrobot", *ON_POLICY, "network.shared_trunk=true"],
    "normal": ["ppo_pendulum", *ON_POLICY],
    "tanh_normal_gelu": [
        "ppo_pendulum",
        *ON_POLICY,
        "policy.distribution=tanh_normal",
        "network.activation=gelu",
    ],
    "sac_silu": ["sac_pendulum", *OFF_POLICY, NORMALIZE, "network.activation=silu"],
    "deterministic_elu": ["td3_pendulum", *OFF_POLICY, "network.activation=elu"],
    "q_linear": ["dqn_cartpole", *OFF_POLICY, "network.hidden=[]"],
    "q_dueling": ["dqn_cartpole", *OFF_POLICY, ACROBOT, "network.dueling=true"],
    "distributional": ["c51_cartpole", *OFF_POLICY],
    "quantile": ["qrdqn_cartpole", *OFF_POLICY, ACROBOT],
    "noisy_dueling_distributional": ["rainbow_cartpole", *OFF_POLICY, ACROBOT],
    "stacked_normalized": ["ppo_pendulum", *ON_POLICY, "env.frame_stack=3"],
    "normal_lstm": ["ppo_pendulum", *ON_POLICY, "network.recurrent.name=lstm"],
    "recall_gru": ["ppo_recall", SEED],
    "recall_q_lstm": ["dqn_recall", "total_frames=1280"],
    # Its first updates would give one action the lead on every image.
    "conv_q": ["dqn_catch", *OFF_POLICY, "optimizer.lr=1e-5"],
    "layer_norm_mish": [
        "ppo_pendulum",
        *ON_POLICY,
        "network.norm=layer",
        "network.activation=mish",
    ],
    "batch_norm_dropout": [
        "td3_pendulum",
        *OFF_POLICY,
        "network.norm=batch",
        "network.dropout=0.1",
    ],
    "batch_renorm": ["sac_pendulum", *OFF_POLICY, "network.norm=batch_renorm"],
    "simba": ["ppo_pendulum", *ON_POLICY, "network={name: simba, width: 13, blocks: 2}"],
    "recurrent_sac": ["sac_pendulum_novel", *OFF_POLICY],
}


@pytest.fixture(scope="module")
def policy_file(wick, tmp_path_factory):
    """Returns the file of a policy in RUNS or WRITTEN, made once."""

    @functools.cache
    def make(name):
        path = tmp_path_factory.mktemp(name) / "policy.safetensors"
        if name in WRITTEN:
            write_policy(path, *WRITTEN[name])
        else:
            config, *overrides = RUNS[name]
            recipe = CONFIGS / f"{config}.yaml"
            wick("train", recipe, *overrides, "eval.episodes=0", "--out", path.parent)
        return path

    return make


def specs_of(policy):
    with safe_open(policy, "numpy") as file:
        return json.loads(file.metadata()["wick.specs"])


def state_size(policy):
    """0 for a policy with no memory. An LSTM, which has four gates, keeps two vectors."""
    for name, weight in load_file(policy).items():
        if name.endswith("weight_hh"):
            gates, size = weight.shape
            return 2 * size if gates == 4 * size else size
    return 0


def is_image(dtype, shape):
    return dtype == "uint8" and len(shape) > 1


def random_values(spec, rows, rng):
    """Some numbers lie far enough out for a normaliser to clip them. Images are mostly dark."""
    shape = (rows, *spec["shape"])
    if spec["kind"] == "one_hot":
        return np.eye(shape[1])[rng.integers(0, shape[1], rows)]
    if "counts" in spec:
        return rng.integers(0, spec["counts"], shape)
    if spec["dtype"].startswith("float"):
        return rng.normal(size=shape) * rng.uniform(0, 3, shape)
    if is_image(spec["dtype"], spec["shape"]):
        return rng.integers(0, 256, shape) * (rng.random(shape) < 0.05)
    return rng.integers(0, 2, shape)


def random_inputs(policy, rows):
    """In the order of the specs, and then any state. A mask leaves each choice an option."""
    specs, rng, inputs = specs_of(policy), np.random.default_rng(1), {}
    for spec in specs["observation"]:
        values = random_values(spec, rows, rng)
        if spec["key"] == "action_mask":
            counts = specs["action"]["counts"]
            for end, count in zip(np.cumsum(counts), counts, strict=True):
                values[np.arange(rows), rng.integers(end - count, end, rows)] = 1
        inputs[spec["key"]] = values.astype(spec["dtype"])
    if size := state_size(policy):
        inputs["recurrent_state"] = rng.uniform(-1, 1, (rows, size)).astype(np.float32)
    return inputs


def nudged(values):
    """Four copies in a row, each moved a little unless the values are discrete."""
    nudge = np.random.default_rng(2).normal(0, 0.01, (2, *values.shape))
    copies, nudge = np.concatenate([values] * 4), np.concatenate([*nudge, *-nudge])
    if is_image(values.dtype, values.shape[1:]):
        return (copies + 100 * nudge).round().clip(0, 255).astype(np.uint8)
    return (copies + nudge).astype(values.dtype) if values.dtype.kind == "f" else copies


def take(arrays, rows):
    return {key: values[rows] for key, values in arrays.items()}


@pytest.fixture(scope="module")
def examples(build, policy_file, tmp_path_factory):
    """Returns inputs for a policy, and Wick's outputs for them: the action, then any state."""
    folder = tmp_path_factory.mktemp("actions")

    def act(policy, inputs):
        return loaded_outputs(build, policy, folder, inputs)

    def far_from_ties(policy, inputs):
        """Rounding may break a near-tie either way, so only choices that survive a nudge count."""
        actions = act(policy, {key: nudged(values) for key, values in inputs.items()})["action"]
        actions = actions.reshape(4, len(actions) // 4, -1)
        return (actions == actions[0]).all(axis=(0, 2))

    @functools.cache
    def make(name):
        policy = policy_file(name)
        inputs = random_inputs(policy, 2 * ROWS)
        outputs = act(policy, inputs)
        is_discrete = outputs["action"].dtype == np.int64
        kept = np.flatnonzero(far_from_ties(policy, inputs)) if is_discrete else np.arange(ROWS)
        kept = kept[:ROWS]
        _, counts = np.unique(outputs["action"][kept], axis=0, return_counts=True)
        assert len(kept) == ROWS
        assert counts.max() < 0.98 * ROWS, "A policy with one answer proves nothing."
        return take(inputs, kept), take(outputs, kept)

    return make


readers = pytest.mark.parametrize("reader", [onnx_outputs, c_outputs], ids=["onnx", "c"])


@readers
@pytest.mark.parametrize("name", [*RUNS, *WRITTEN])
def test_reader_gives_wicks_outputs(wick, policy_file, examples, tmp_path, name, reader):
    inputs, expected = examples(name)
    outputs = reader(wick, policy_file(name), tmp_path, inputs, expected)
    for key, values in expected.items():
        np.testing.assert_allclose(
            outputs[key], values, rtol=0, atol=1e-5, equal_nan=False, err_msg=key, strict=True
        )


OWN = ["residual", "actor", "memory", "functions", "views", "indices", "constant", "conv_frames"]


@pytest.fixture(scope="module")
def own_exports(build, tmp_path_factory):
    """A folder with the exports of tests/export/own_policies.h, and examples of each acting."""
    folder = tmp_path_factory.mktemp("own")
    test = [build / "tests/wick_tests", "--gtest_filter=Export.WritesAUsersOwnPolicies"]
    run("env", f"WICK_EXPORTS={folder}", *test, cwd=folder)
    assert {path.stem for path in folder.iterdir()} == set(OWN)
    return folder


def copy_export(_command, policy, _option, out):
    """Stands in for `wick export`, where the files lie beside the policy's already."""
    shutil.copy(policy.with_suffix(out.suffix), out)


def own_example(policy, folder):
    """The inputs and the outputs of an export, each in its order."""
    session, arrays = onnx_session(copy_export, policy, folder), load_file(policy)
    sides = [session.get_inputs(), session.get_outputs()]
    inputs, outputs = [{port.name: arrays[port.name].copy() for port in side} for side in sides]
    assert len(inputs) + len(outputs) == len(arrays)
    return inputs, outputs


@readers
@pytest.mark.parametrize("name", OWN)
def test_reader_gives_the_outputs_of_a_users_policy(own_exports, tmp_path, name, reader):
    policy = own_exports / f"{name}.safetensors"
    inputs, expected = own_example(policy, tmp_path)
    assert name == "constant" or len(np.unique(expected["action"], axis=0)) > 2
    outputs = reader(copy_export, policy, tmp_path, inputs, expected)
    for key, values in expected.items():
        np.testing.assert_allclose(
            outputs[key], values, rtol=0, atol=1e-5, equal_nan=False, err_msg=key, strict=True
        )


@readers
def test_an_index_out_of_range_gives_zeros_and_puts_nothing(own_exports, tmp_path, reader):
    policy = own_exports / "indices.safetensors"
    inputs, like = own_example(policy, tmp_path)
    inputs["choices"][:] = [-1, 2**40]
    x, zeros = inputs["observation"], functools.partial(np.zeros, dtype=np.float32)
    parts = [zeros((200, 12)), x[:, :, [4, 0, 1, 1]], x, zeros((200, 13))]
    expected = np.hstack([part.reshape(200, -1) for part in parts])
    outputs = reader(copy_export, policy, tmp_path, inputs, like)
    np.testing.assert_array_equal(outputs["action"], expected)


EXTREMES = [0, 1e30, -1e30, np.inf, -np.inf, np.nan]


@readers
@pytest.mark.parametrize("name", ["masked", "masked_one_hot", "masked_multi_discrete"])
def test_masked_action_never_wins(wick, policy_file, tmp_path, name, reader):
    """Each action is the only legal one in turn, and then none is, whatever the scores."""
    counts = specs_of(policy_file(name))["action"]["counts"]
    only = np.array(list(itertools.product(*[range(-1, count) for count in counts])))
    indices = np.tile(only, (len(EXTREMES), 1))
    mask = np.hstack([indices[:, [i]] == np.arange(count) for i, count in enumerate(counts)])
    inputs = random_inputs(policy_file(name), len(mask)) | {"action_mask": mask}
    inputs["observation"][:, 0] = np.repeat(EXTREMES, len(only))
    expected = mask.astype(np.int64) if name == "masked_one_hot" else indices.squeeze()
    outputs = reader(wick, policy_file(name), tmp_path, inputs, {"action": expected})
    np.testing.assert_array_equal(outputs["action"], expected)


@pytest.mark.parametrize("name", ["masked", "masked_multi_discrete", "recall_gru", "recall_q_lstm"])
def test_random_masks_are_obeyed(wick, policy_file, tmp_path, name):
    policy, rows = policy_file(name), 10 * ROWS
    inputs, counts = random_inputs(policy, rows), specs_of(policy)["action"]["counts"]
    (actions,) = onnx_session(wick, policy, tmp_path).run(["action"], inputs)
    actions = actions.reshape(rows, len(counts))
    assert ((actions >= 0) & (actions < counts)).all()
    places = actions + np.cumsum(counts) - counts
    assert np.take_along_axis(inputs["action_mask"], places, axis=1).all()


def recall_score(session, size, remembers):
    """Plays Recall-v0: a cue of 0 to 2 is shown once, and must be named six steps later."""
    cues, hidden, wait = np.arange(ROWS) % 3, np.full(ROWS, 3), 3
    state = np.zeros((ROWS, size), np.float32)
    for time in range(7):
        legal = (np.arange(4) == wait) != (time == 6)
        step = {
            "cue": cues if time == 0 else hidden,
            "clock": np.full((ROWS, 1), time / 6, np.float32),
            "action_mask": np.tile(legal, (ROWS, 1)),
            "recurrent_state": state,
        }
        actions, next_state = session.run(["action", "next.recurrent_state"], step)
        assert legal[actions].all()
        if remembers:
            state = next_state
    return np.mean(actions == cues)


def test_onnx_policy_recalls_what_it_learns_only_if_its_state_is_carried(
    wick, policy_file, tmp_path
):
    policy = policy_file("recall_gru")
    session, size = onnx_session(wick, policy, tmp_path), state_size(policy)
    assert recall_score(session, size, remembers=True) > 0.9
    assert recall_score(session, size, remembers=False) < 0.4


@pytest.mark.parametrize("name", ["gru", "lstm"])
def test_header_updates_a_state_in_place(wick, policy_file, examples, tmp_path, name):
    inputs, expected = examples(name)
    state, actions = inputs["recurrent_state"].copy(), np.zeros_like(expected["action"])
    call_header(wick, policy_file(name), tmp_path, [inputs["observation"], state, actions, state])
    np.testing.assert_allclose(actions, expected["action"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(state, expected["next.recurrent_state"], rtol=0, atol=1e-5)


IMAGE_ENCODERS = {
    "padded_pooled_layer_norm": "{name: conv, channels: [5, 3], kernels: [3, 2], strides: [1, 1], "
    "padding: [1, 0], pooling: [2, 1], features: 9, norm: layer}",
    "batch_norm": "{name: conv, channels: [5], kernels: [3], strides: [2], features: 9, "
    "norm: batch}",
    "impala": "{name: impala, channels: [3, 5], features: 9}",
}


@readers
@pytest.mark.parametrize("encoder", IMAGE_ENCODERS.values(), ids=IMAGE_ENCODERS)
def test_reader_gives_an_image_encoders_features(build, wick, train, tmp_path, encoder, reader):
    """The state of a recurrent layer shows the features as numbers, which a choice would not."""
    network = f"network={{recurrent: {{size: 7}}, encoders: {{observation: {encoder}}}}}"
    folder = train(CONFIGS / "dqn_catch.yaml", *OFF_POLICY, "eval.episodes=0", network)
    policy, key = folder / "policy.safetensors", "next.recurrent_state"
    inputs = random_inputs(policy, 50)
    inputs["recurrent_state"] *= 0
    expected = loaded_outputs(build, policy, tmp_path, inputs)
    assert expected[key].std(axis=0).max() > 1e-3
    outputs = reader(wick, policy, tmp_path, inputs, expected)
    np.testing.assert_allclose(outputs[key], expected[key], rtol=0, atol=1e-5)


def test_header_has_no_state_and_calls_only_mathematics(wick, policy_file, tmp_path):
    compile_header(wick, policy_file("noisy_dueling_distributional"), tmp_path, 2)
    lines = (tmp_path / "policy.h").read_text().splitlines()
    assert [line for line in lines if line.startswith("#include")] == ["#include <math.h>"]
    symbols = [line.split()[-2:] for line in run("nm", "actor.o", cwd=tmp_path).splitlines()]
    assert {kind for kind, _ in symbols} <= set("TtrU")  # Code and constants; nothing writable.
    assert {name for kind, name in symbols if kind == "U" and name[0] != "_"} <= {
        "expf",
        "memcpy",  # The compiler's own forms of some loops.
        "memset",
    }


TWO_POLICIES = """
#include "left.h"
#include "left.h"
#include "right.h"
#include <stdio.h>

int main(void) {
  const float cart[LEFT_OBSERVATION_SIZE] = {0}, pendulum[ARM_OBSERVATION_SIZE] = {0};
  int choice;
  float torque[ARM_ACTION_SIZE];
  left_act(cart, &choice);
  arm_act(pendulum, torque);
  printf("%d %d %d %d", LEFT_OBSERVATION_SIZE, LEFT_ACTION_COUNT, ARM_OBSERVATION_SIZE,
         ARM_ACTION_SIZE);
  return !(choice >= 0 && choice < LEFT_ACTION_COUNT && fabsf(torque[0]) <= 2);
}
"""


@pytest.mark.parametrize("language", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]], ids=str)
def test_two_headers_share_a_file(wick, policy_file, tmp_path, language):
    wick("export", policy_file("distributional").parent, "--out", tmp_path / "left.h")
    wick("export", policy_file("normal").parent, "--out", tmp_path / "right.h", "--prefix", "arm")
    (tmp_path / "main.c").write_text(TWO_POLICIES)
    run(*language, *STRICT, "main.c", "-lm", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main", cwd=tmp_path) == "4 2 3 1"


@pytest.mark.parametrize(
    ("arguments", "part"),
    [(["--out", "policy.h", "--prefix", "x */"], "identifier"), (["--out", "policy.txt"], ".onnx")],
    ids=["prefix", "extension"],
)
def test_bad_argument_writes_nothing(wick, policy_file, tmp_path, arguments, part):
    assert part in wick("export", policy_file("masked"), *arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
