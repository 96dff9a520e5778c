"""The wheel in a new virtual environment, with no compiler. ./run test-wheel runs this."""

import os
import subprocess
from pathlib import Path

import pytest

WHEEL = Path(os.environ["WICK_WHEEL"])


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a command with only the virtual environment's programs."""
    home = tmp_path_factory.mktemp("home")
    subprocess.run(["python3", "-m", "venv", home / "venv"], check=True)
    subprocess.run([home / "venv/bin/pip", "install", "--quiet", WHEEL], check=True)

    def run(*command, status=0, **variables):
        result = subprocess.run(
            command,
            cwd=home,
            env={"PATH": str(home / "venv/bin"), **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    run.home = home
    return run


def test_the_command_and_the_function_give_the_same_bytes(shell):
    assert "final return" in shell("wick", "train", "ppo_cartpole", "--out", "command")
    shell("python", "-c", "import wick; wick.train('ppo_cartpole', out='function')")
    first, second = (shell.home / name / "policy.safetensors" for name in ("command", "function"))
    assert first.read_bytes() == second.read_bytes()


def test_the_command_starts_seeds_and_gymnasium(shell):
    shell(
        "wick",
        "train",
        "ppo_cartpole",
        "env.name=gym:CartPole-v1",
        "total_frames=512",
        "--seeds",
        "1-2",
    )
    shell("wick", "export", "runs/ppo_cartpole/seed_2", "--out", "policy.onnx")
    shell("wick", "rollout", "runs/ppo_cartpole/seed_2", "--out", "steps.npz")


@pytest.mark.parametrize("modules", ["wick, torch", "numpy, torch, wick"])
def test_it_works_beside_torch(shell, modules):
    script = f"""import {modules}
threads = torch.get_num_threads()
for compiles in (True, False):
    run = wick.train("sac_pendulum", total_frames=1100, compile=compiles)
assert torch.get_num_threads() == threads
assert torch.from_dlpack(wick.load(run).act(torch.zeros(5, 3))).shape == (5, 1)
x = torch.ones(2, requires_grad=True)
(x * x).sum().backward()
assert x.grad.tolist() == [2, 2]
try:
    wick.train("sac_pendulum", device="nonsense")
except wick.ConfigError as error:
    print(error)
wick.export(run, "policy.onnx")
"""
    assert "nonsense" in shell("python", "-c", script)


def test_nothing_comes_from_the_machine_that_built_it(shell):
    script = "import wick; print(open('/proc/self/maps').read())"
    assert ".cache/wick" not in shell("python", "-c", script)


def test_another_torch_gives_a_clear_error(shell, tmp_path):
    (tmp_path / "torch-2.9.1.dist-info").mkdir()
    (tmp_path / "torch-2.9.1.dist-info/METADATA").write_text("Name: torch\nVersion: 2.9.1\n")
    for command in (["python", "-c", "import wick"], ["wick", "--version"]):
        said = shell(*command, status=1, PYTHONPATH=str(tmp_path))
        assert "has torch 2.9.1. Run: pip install 'torch==2.11.*'" in said
