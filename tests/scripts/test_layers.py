"""tools/check_layers.py, on scratch trees."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "tools/check_layers.py"


@pytest.fixture
def check(tmp_path):
    """Writes a library of these files, and returns the lines that the check prints about it."""

    def run(sources, status):
        for name, text in sources.items():
            path = tmp_path / "wick" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        command = [sys.executable, CHECK, tmp_path / "wick"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr.splitlines()

    return run


def test_includes_in_order_pass(check):
    sources = {
        "tests/a.cc": "#include <wick/wick.h>",
        "kernels/dense.cc": "#include <hwy/highway.h>\n#include <wick/kernels/dense.h>",
        "core/key.h": "#include <torch/types.h>\n// #include <wick/cli/main.h>",
        "trainers/detail/ranks.cc": "#include <wick/distributed/mpi.h>\n#include <wick/version.h>",
        "config/config.cc": "#include <yaml-cpp/yaml.h>\n#include <wick/export/export.h>",
    }
    assert check(sources, 0) == []


@pytest.mark.parametrize(
    ("file", "line", "reason"),
    [
        ("core/a.h", "#include <wick/envs/env.h>", "envs/ comes after core/"),
        ("replay/detail/a.cc", "#include <wick/cli/detail/b.h>", "cli/ comes after replay/"),
        ("core/a.cc", '  #  include "wick/envs/env.h"', "envs/ comes after core/"),
        ("core/detail/a.cc", '#include "../../envs/env.h"', "envs/ comes after core/"),
        ("optim/a.cc", "#include <wick/wick.h>", "every folder"),
        ("kernels/a.cc", "#include <torch/types.h>", "LibTorch"),
        ("kernels/a.h", "#include <c10/util/Exception.h>", "LibTorch"),
        ("kernels/a.h", "#include <ATen/Parallel.h>", "LibTorch"),
        ("trainers/a.cc", "#include <yaml-cpp/yaml.h>", "YAML"),
    ],
)
def test_violation_is_named_with_its_line(check, file, line, reason):
    (message,) = check({"envs/env.h": "", file: f"#include <string>\n{line}\n"}, 1)
    assert message.startswith(f"{file}:2: ")
    assert reason in message


def test_unknown_folder_is_an_error_and_the_rest_is_still_checked(check):
    messages = check({"agents/a.cc": "", "core/a.h": "#include <wick/optim/optimizer.h>"}, 1)
    assert [message.partition(":")[0] for message in messages] == ["agents", "core/a.h"]


def test_absent_library_does_not_pass(check):
    assert "no folder" in check({}, 2)[-1]
