"""Each example program trains an agent that does its task."""

import re
import subprocess

import pytest

LEAST_FINAL_RETURN = {
    "ppo_cartpole": 400,  # A random policy scores about 22, and the most is 500.
    "dqn_cartpole": 200,
    "c51_cartpole": 200,
    "sac_pendulum": -400,  # A random policy scores about -1200.
}


@pytest.mark.parametrize(("name", "least"), LEAST_FINAL_RETURN.items())
def test_example_learns(build, tmp_path, name, least):
    program = build / "examples" / name
    output = subprocess.check_output([program], cwd=tmp_path, encoding="utf-8", timeout=600)
    score = re.search(r"^final return (\S+)", output, re.MULTILINE)
    assert score, output
    assert float(score[1]) >= least, output
