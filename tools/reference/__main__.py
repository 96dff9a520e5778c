"""Records or checks the cases of the Reference tests, one .safetensors file each.

The numbers come from TorchRL, Gymnasium and sb3-contrib. Without CASE, records the cases
that have no file yet. It never overwrites a file: delete one to record it again.
"""

import argparse
import sys
import textwrap
from pathlib import Path

import torch

from reference import cases  # noqa: F401 (importing them fills CASES)
from reference.case import CASES, draw
from reference.check import TOLERANCE, Mismatch, largest_difference
from reference.files import path_of, save
from reference.sizes import COMMITTED_SEED


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run reference",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="CASE", help="default: every case")
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing; compute each case again from its file's inputs and weights, "
        "and print the largest difference",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=COMMITTED_SEED,
        metavar="N",
        help="draw other numbers and sizes; needs --out (default: %(default)s)",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the folder (default: tests/data/reference)"
    )
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in CASES]:
        known = textwrap.fill(" ".join(sorted(CASES)), 100, break_on_hyphens=False)
        parser.error(f"unknown case {', '.join(unknown)}. The cases are:\n{known}")
    if args.seed != COMMITTED_SEED and args.out is None:
        parser.error(f"--seed needs --out, because the committed cases use seed {COMMITTED_SEED}.")
    return args


def record(names: list[str], seed: int, folder: Path | None) -> None:
    """Records the named cases, or every case that has no file."""
    for name in names:
        if (path := path_of(name, folder)).exists():
            sys.exit(f"{path} exists. Delete it to record it again, or choose a folder with --out.")
    missing = [name for name in sorted(set(names) or CASES) if not path_of(name, folder).exists()]
    for name in missing:
        case, path = draw(name, seed), path_of(name, folder)
        save(path, case.options, case.given | case.compute())
        print(f"wrote {path}")
    if not names:
        print(f"{len(missing)} written, {len(CASES) - len(missing)} left as they were.")


def check(names: list[str], seed: int, folder: Path | None) -> None:
    """Checks the named cases, or every case."""
    names = sorted(set(names) or CASES)
    width = max(map(len, names))
    failed = []
    for name in names:
        try:
            difference, key = largest_difference(draw(name, seed), path_of(name, folder))
            agrees, finding = difference <= TOLERANCE, f"{difference:.1e}  {key}"
        except Mismatch as error:
            agrees, finding = False, str(error)
        print(f"{name:{width}}  {'ok    ' if agrees else 'FAILED'}  {finding}".rstrip())
        if not agrees:
            failed.append(name)
    print(f"{len(names) - len(failed)} of {len(names)} agree within {TOLERANCE:.0e}.", flush=True)
    if failed:
        sys.exit(f"failed: {' '.join(failed)}")


def main() -> None:
    args = parse_arguments()
    torch.set_num_threads(1)
    try:
        (check if args.check else record)(args.names, args.seed, args.out)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
