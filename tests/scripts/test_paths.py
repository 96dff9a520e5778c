"""Paths as people type them."""

import shlex
import shutil
import signal

import pytest
import yaml

from processes import finish, wait_for_frame
from sample_runs import CHECKPOINT, CONFIGS, POLICY, long_run, policy_bytes, short_run

FROZEN = [*short_run("ppo"), "optimizer.lr=0", "total_frames=256"]
NAMES = ["run #2", "#2", "&b run", "!b run", "run ", "run: 2", "[old] run", "- run", "|", "'a' #b"]


@pytest.mark.parametrize("name", NAMES)
def test_path_in_an_override_keeps_its_whole_text(wick, trained, tmp_path, name):
    shutil.copytree(trained(*short_run("ppo")), tmp_path / name)
    resolved = wick("check", *FROZEN, f"init.from={name}", cwd=tmp_path).stdout
    assert yaml.safe_load(resolved)["init"]["from"] == str(tmp_path / name)


def test_quotes_and_null_are_still_yaml(wick, trained, tmp_path):
    shutil.copytree(trained(*short_run("ppo")), tmp_path / "run #2")
    for text, expected in [('"run #2"', str(tmp_path / "run #2")), ("null", None), ("", None)]:
        resolved = wick("check", *FROZEN, f"init.from={text}", cwd=tmp_path).stdout
        assert yaml.safe_load(resolved)["init"]["from"] == expected


@pytest.mark.parametrize("name", ["CartPole-v1 #2", "&b CartPole-v1", "!b CartPole-v1"])
def test_other_text_is_not_cut_either(wick, name):
    message = wick("check", CONFIGS / "ppo_cartpole.yaml", f"env.name={name}", status=2).stderr
    assert f'"{name}"' in message


def test_tilde_in_out_is_the_home_folder(wick, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    wick("train", *FROZEN, "--out=~/x", cwd=tmp_path)
    assert (tmp_path / "home/x" / POLICY).exists()
    assert not (tmp_path / "~").exists()


def test_tilde_in_a_config_is_the_home_folder(wick, trained, tmp_path, monkeypatch):
    source = shutil.copytree(trained(*short_run("ppo")), tmp_path / "home/x")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    wick("train", *FROZEN, "init.from=~/x", "--out", tmp_path / "short")
    wick("train", *FROZEN, f"init.from={source}", "--out", tmp_path / "long")
    assert policy_bytes(tmp_path / "short") == policy_bytes(tmp_path / "long")


@pytest.mark.parametrize(("seeds", "run"), [([], "."), (["--seeds", "1"], "seed_1")])
def test_advice_to_resume_can_be_pasted(start, tmp_path, seeds, run):
    folder = tmp_path / "Ann's run #2"
    process = start("train", *long_run("ppo"), "total_frames=1e9", *seeds, "--out", folder)
    wait_for_frame(process, folder / run, 1)
    process.send_signal(signal.SIGINT)
    advice = finish(process, 0).partition("To go on: ")[2].splitlines()[0]
    assert shlex.split(advice, comments=True) == ["wick", "resume", str(folder)]
    assert (folder / run / CHECKPOINT).exists()
