"""Imports the Python package of the build under test. It has its own LibTorch: import no torch."""

import os
import re
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("WICK_BUILD", Path(__file__).resolve().parents[2] / "build/release"))
if re.search("^WICK_SANITIZE:STRING=.", (BUILD / "CMakeCache.txt").read_text(), re.M):
    pytest.skip("Python cannot load a sanitized library", allow_module_level=True)
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")

import wick  # noqa: E402

__all__ = ["wick"]
