"""The reports of ./run bench, on stand-ins for the programs that it times."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[2] / "benchmarks" / "bench.py"
PLAN = "gear 3 (plan, AVX2): compiled"
FUSED = "gear 2 (fused layers, AVX2): not compiled"


def stand_in(path, rate, gear):
    """A program that reports this speed and gear, and adds its arguments to calls.txt."""
    summary = json.dumps({"frames": rate, "train_seconds": 1})
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f"""#!/bin/sh
echo "{path.name} $*" >>calls.txt
for out; do :; done
mkdir -p "$out"
echo '{summary}' >"$out/summary.json"
echo '{gear}'
"""
    )
    path.chmod(0o755)


def bench(folder, *arguments):
    command = [sys.executable, "-B", BENCH, "--build", folder, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


def plans(folder, *arguments):
    return bench(folder, "plans", *arguments)


def cells(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


@pytest.mark.parametrize(
    ("rate", "gear", "ratio", "verdict", "status"),
    [
        (950, PLAN, "0.95", "ok", 0),
        (850, PLAN, "0.85", "too slow", 1),
        (950, FUSED, "0.95", "not compiled", 1),
        (950, "", "0.95", "not compiled", 1),
    ],
)
def test_a_row_needs_its_target_and_a_plan(tmp_path, rate, gear, ratio, verdict, status):
    stand_in(tmp_path / "wick", 1000, PLAN)
    stand_in(tmp_path / "benchmarks" / "wick_plain_parts", rate, gear)
    result = plans(tmp_path, "--rows", "plain-ppo", "--repeats", "1")
    assert result.returncode == status, result.stderr
    assert cells(result.stdout.splitlines()[2])[-3:] == [ratio, "0.90", verdict]


def test_programs_take_turns_and_rows_share_a_run(tmp_path):
    stand_in(tmp_path / "wick", 1000, PLAN)
    stand_in(tmp_path / "old", 500, FUSED)
    result = plans(tmp_path, "--rows", "w1", "silu", "--repeats", "2", "--release", "old")
    assert result.returncode == 0, result.stderr
    calls = (tmp_path / "calls.txt").read_text().splitlines()
    turns = [(call.split()[0], "activation=silu" in call) for call in calls]
    assert turns == 2 * [("old", False), ("wick", False), ("wick", True)]


def test_a_missing_release_is_named(tmp_path):
    result = plans(tmp_path, "--rows", "w1", "--release", "absent")
    assert result.returncode == 2
    assert str(tmp_path / "absent") in result.stderr


@pytest.mark.parametrize(
    ("workload", "program", "rate", "share"),
    [
        ("w6", "benchmarks/wick_pixel_tasks", 10_000, "81.9%"),
        ("w7", "benchmarks/wick_pixel_tasks", 100, "43.4%"),
        ("w8", "wick", 10_000, "43.4%"),
    ],
)
def test_a_workload_has_its_program_and_share_of_the_peak(tmp_path, workload, program, rate, share):
    stand_in(tmp_path / program, rate, PLAN)
    peak = tmp_path / "benchmarks" / "wick_peak"
    peak.parent.mkdir(exist_ok=True)
    peak.write_text("#!/bin/sh\necho $((50 * $1))\n")
    peak.chmod(0o755)
    result = bench(tmp_path, "--workloads", workload, "--peers", "--threads", "2", "--repeats", "1")
    assert result.returncode == 0, result.stderr
    header, _, one, two = map(cells, result.stdout.splitlines()[:4])
    assert one[header.index("Share of peak")] == share
    assert two[header.index("Speed-up")] == "1.00"
    assert f"{workload}.yaml" in (tmp_path / "calls.txt").read_text()
