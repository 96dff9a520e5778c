"""The `wick` command of the wheel. It stands outside the package, whose import takes seconds."""

import os
import sys
from importlib import metadata, util
from pathlib import Path


def folder_of(package: str) -> Path:
    spec = util.find_spec(package)
    assert spec
    assert spec.origin
    return Path(spec.origin).parent


def built_for() -> str:
    """The version of torch, such as "2.11". Empty if the package links a LibTorch of its own."""
    return (folder_of("wick") / "torch-version.txt").read_text().strip()


def check_torch() -> None:
    """LibTorch's C++ interface changes with each minor version."""
    try:
        found = metadata.version("torch")
    except metadata.PackageNotFoundError:
        found = ""
    needed = built_for()
    if ".".join(found.split(".")[:2]) != needed:
        raise ImportError(
            f"This Wick was built for torch {needed}, and {sys.executable} has "
            f"{f'torch {found}' if found else 'none'}. Run: pip install 'torch=={needed}.*'"
        )


def main() -> None:
    try:
        check_torch()
    except ImportError as error:
        sys.exit(f"wick: {error}")
    libraries = [str(folder_of("torch") / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    os.environ.setdefault("WICK_GYM_PYTHON", sys.executable)
    program = str(folder_of("wick") / "bin" / "wick")
    os.execv(program, [program, *sys.argv[1:]])
