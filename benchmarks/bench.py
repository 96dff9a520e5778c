"""Measures Wick. Started by ./run bench, which builds it first and supplies --build."""

import argparse
import os
import sys
from pathlib import Path

from harness import (
    bindings,
    bridge,
    cliffs,
    data,
    learning,
    memory,
    mujoco,
    plans,
    programs,
    ranks,
    sbx,
    speed,
    spread,
    sweep,
)
from harness.process import BenchError

MODES = {
    "bindings": bindings,
    "bridge": bridge,
    "speed": speed,
    "cliffs": cliffs,
    "plans": plans,
    "programs": programs,
    "learning": learning,
    "memory": memory,
    "mujoco": mujoco,
    "ranks": ranks,
    "sbx": sbx,
    "data": data,
    "spread": spread,
    "sweep": sweep,
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run bench", description="Measures Wick. The default mode is speed."
    )
    modes = parser.add_subparsers(required=True, metavar="MODE")
    for name, mode in MODES.items():
        subparser = modes.add_parser(name, help=mode.__doc__, description=mode.__doc__)
        mode.add_arguments(subparser)
        subparser.set_defaults(run=mode.run)
    modes.add_parser("micro", help="Times single operations; takes Google Benchmark's options.")
    return parser


def main() -> int:
    launcher = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    launcher.add_argument("--build", type=Path, required=True)
    known, words = launcher.parse_known_args()
    build = known.build.resolve()
    if not words or words[0] not in (*MODES, "micro", "-h", "--help"):
        words.insert(0, "speed")
    try:
        if words[0] == "micro":
            program = build / "benchmarks" / "wick_benchmarks"
            os.execv(program, [program, *words[1:]])
        arguments = make_parser().parse_args(words)
        return int(arguments.run(build, arguments))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
