"""The parts of ./run bench."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = ROOT / "benchmarks" / "configs"


def cache_folder() -> Path:
    """Where the programs that Wick is measured against are built."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wick"
    return Path(os.environ.get("WICK_CACHE") or default) / "peers"
