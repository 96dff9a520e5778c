"""A run's files, read and saved again in Python."""

import pytest
import torch
import yaml
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from sample_runs import CHECKPOINT, CONFIGS, POLICY, REPLAY, only, policy_bytes, short_run

CARTPOLE = CONFIGS / "ppo_cartpole.yaml"
FROZEN = ["total_frames=256", "optimizer={name: adam, lr: 0}", "eval.episodes=0"]


def save_again(path, keep, change=lambda tensor: tensor):
    with safe_open(path, "pt") as file:
        metadata = {key: value for key, value in file.metadata().items() if keep(key)}
    tensors = {name: change(tensor.clone()) for name, tensor in load_file(path).items()}
    save_file(tensors, path, metadata or None)


def all_but_the_checksum(key):
    return key != "wick.crc32c"


def test_stale_checksum_is_explained_and_the_advice_works(wick, copy_of):
    folder = copy_of("ppo")
    save_again(folder / POLICY, lambda _: True)
    message = wick("eval", folder, status=2).stderr
    assert "changed since Wick wrote it" in message
    assert 'except "wick.crc32c"' in message
    assert "damaged" not in message
    save_again(folder / POLICY, all_but_the_checksum)
    wick("eval", folder)


def test_lost_metadata_is_explained_and_the_advice_works(wick, copy_of):
    folder = copy_of("ppo")
    score = wick("eval", folder).stdout
    save_again(folder / POLICY, lambda _: False)
    assert wick("eval", folder).stdout == score
    message = wick("export", folder, "--out", folder / "policy.h", status=2).stderr
    assert "metadata" in message
    assert "init.from" in message
    wick("check", *short_run("ppo"), f"init.from={folder}")


@pytest.mark.parametrize("keep", [all_but_the_checksum, lambda _: False])
def test_replay_without_a_checksum_is_read(wick, copy_of, tmp_path, keep):
    def train_from(name):
        wick("train", *short_run("dqn"), f"replay.from={folder}", "--out", tmp_path / name)
        return policy_bytes(tmp_path / name)

    folder = copy_of("dqn")
    expected = train_from("before")
    save_again(only(folder, REPLAY), keep)
    assert train_from("after") == expected
    save_again(folder / CHECKPOINT, all_but_the_checksum)
    wick("resume", folder, "total_frames=2048")


def weights_of_one_half(path, dtype):
    shapes = {"0": (64, 4), "2": (64, 64), "4": (2, 64)}
    tensors = {f"{n}.weight": torch.full(shape, 0.5) for n, shape in shapes.items()}
    tensors |= {f"{n}.bias": torch.full(shape[:1], 0.5) for n, shape in shapes.items()}
    save_file({name: tensor.to(dtype) for name, tensor in tensors.items()}, path)
    return path


@pytest.mark.parametrize(
    "dtype",
    [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz],
    ids=str,
)
def test_eight_bit_weights_load(wick, tmp_path, dtype):
    source = weights_of_one_half(tmp_path / "weights.safetensors", dtype)
    wick("train", CARTPOLE, *FROZEN, f"init.from={source}", "--out", tmp_path / "run")
    assert all((tensor == 0.5).all() for tensor in load_file(tmp_path / "run" / POLICY).values())


def test_type_that_wick_does_not_read_is_not_called_damage(wick, tmp_path):
    source = weights_of_one_half(tmp_path / "weights.safetensors", torch.complex64)
    message = wick("check", CARTPOLE, f"init.from={source}", status=2).stderr
    assert "C64" in message
    assert "damaged" not in message


@pytest.mark.parametrize("lr", [1e-5, 2.5e-7, 1e20, 0.25])
def test_pyyaml_reads_saved_numbers_as_numbers(wick, lr):
    resolved = yaml.safe_load(wick("check", CARTPOLE, f"optimizer.lr={lr}").stdout)
    assert resolved["optimizer"]["lr"] == lr
