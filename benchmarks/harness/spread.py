"""Compares MAPPO on mpe2's simple_spread_v4 with a random and two scripted policies."""

import argparse
import json
from pathlib import Path

from harness import ROOT, options, report, wick
from harness.process import run_child

EPISODES, TARGET = 1000, 0.9
HEADER = ("Script", "Random", "Scripted", "MAPPO", "Share of the way")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_repeats(parser, default=1)


def run(build: Path, arguments: argparse.Namespace) -> int:
    script = Path(__file__).with_name("spread_baselines.py")
    command = [str(ROOT / "tools" / "tasks-python.sh"), "-P", str(script), str(EPISODES)]
    baselines = json.loads(run_child(command, threads=1)[0].splitlines()[-1])
    recipe = ROOT / "examples" / "configs" / "mappo_mpe_spread.yaml"
    runs = [
        wick.train(build, recipe, seed, settings=[f"eval.episodes={EPISODES}"])
        for seed in range(1, arguments.repeats + 1)
    ]
    learnt, random = report.median([each.final_return for each in runs]), baselines.pop("random")
    shares = {name: (learnt - random) / (value - random) for name, value in baselines.items()}
    rows = [
        [name, *(report.number(x, 2) for x in (random, baselines[name], learnt, share))]
        for name, share in shares.items()
    ]
    print(report.table(HEADER, rows, text_columns=1))
    seconds = report.median([each.seconds for each in runs])
    print(f"\nMeans of {EPISODES} episodes. Seeds: {len(runs)}, which train in {seconds:.0f} s.")
    return 0 if min(shares.values()) >= TARGET else 1
