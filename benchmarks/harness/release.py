"""Builds the wick program of the first release in the cache folder."""

from pathlib import Path

from harness import ROOT, cache_folder, report
from harness.process import run_child

COMMIT = "2001d07"


def program() -> Path:
    """Builds it from this checkout's history, unless the cache has it."""
    folder = cache_folder() / f"wick-{COMMIT}"
    complete = folder / ".complete"
    if not complete.exists():
        report.progress(f"Building the first release in {folder}, which takes minutes")
        folder.mkdir(parents=True, exist_ok=True)
        archive = folder / "source.tar"
        run_child(["git", "-C", str(ROOT), "archive", f"--output={archive}", COMMIT], 1)
        run_child(["tar", "-x", "-f", str(archive), "-C", str(folder)], 1)
        archive.unlink()
        run_child(["env", "WICK_PRESET=release", str(folder / "run"), "build", "wick_program"], 1)
        complete.touch()
    return folder / "build" / "release" / "wick"
