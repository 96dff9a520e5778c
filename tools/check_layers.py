"""Checks that each folder of the library includes only from those listed before it."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "kernels",
    "core",
    "graph",
    "envs",
    "modules",
    "optim",
    "objectives",
    "replay",
    "collectors",
    "distributed",
    "report",
    "trainers",
    "export",
    "config",
    "cli",
    "bindings",
]
NOT_LIBRARY = {"benchmarks", "build", "examples", "tests"}
LIBTORCH = {"torch", "ATen", "c10", "caffe2"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def includes(file: Path, root: Path) -> Iterator[tuple[int, Path]]:
    """Each include's line and header, which is named as it would be between angle brackets."""
    for number, line in enumerate(file.read_text(errors="replace").split("\n"), start=1):
        if not (found := INCLUDE.match(line)):
            continue
        header, beside = Path(os.path.normpath(found[2])), (file.parent / found[2]).resolve()
        if found[1] == '"' and beside.is_file() and beside.is_relative_to(root):
            header = "wick" / beside.relative_to(root)
        yield number, header


def broken_rule(layer: str, header: Path) -> str | None:
    library, *rest = header.parts
    if library in LIBTORCH and layer == "kernels":
        return "kernels/ must build without LibTorch"
    if library == "yaml-cpp" and layer != "config":
        return "only config/ may know YAML"
    if library != "wick" or not rest:
        return None
    if rest == ["wick.h"]:
        return "it brings in every folder"
    if rest[0] in LAYERS[LAYERS.index(layer) + 1 :]:
        return f"{rest[0]}/ comes after {layer}/"
    return None


def violations(root: Path) -> Iterator[str]:
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        if folder.name not in LAYERS:
            is_library = folder.name not in NOT_LIBRARY and any(folder.glob("*.cc"))
            if is_library:
                yield f"{folder.name}: add this folder to LAYERS in check_layers.py"
            continue
        for file in sorted([*folder.rglob("*.h"), *folder.rglob("*.cc")]):
            for line, header in includes(file, root):
                if reason := broken_rule(folder.name, header):
                    where = file.relative_to(root)
                    yield f"{where}:{line}: cannot include {header}: {reason}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[1]
    parser.add_argument(
        "library", nargs="?", type=Path, default=default, help="default: the checkout"
    )
    root = parser.parse_args().library.resolve()
    if not root.is_dir():
        parser.error(f"there is no folder {root}")
    found = list(violations(root))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
