"""Compiles the RLtools programs in benchmarks/peers into the cache folder."""

import hashlib
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

from harness import ROOT, cache_folder, report
from harness.process import BenchError, run_child

SOURCES = ROOT / "benchmarks" / "peers"
# Source, width, batch, steps.
WORKLOADS = {
    "w1": ("rltools_ppo.cc", 64, 256, 307_200),
    "w2": ("rltools_sac.cc", 64, 100, 10_000),
    "w5": ("rltools_sac.cc", 256, 256, 2_000),
}
FLAGS = (
    "-std=c++17",
    "-O3",
    "-march=native",
    "-ffast-math",
    "-DNDEBUG",
    "-DRL_TOOLS_BACKEND_ENABLE_MKL",
    "-DRL_TOOLS_DISABLE_UNALIGNED_MEMORY_ALLOCATIONS",
)
# The compiler of Wick's environment finds these in that environment.
LIBRARIES = ("-Wl,--no-as-needed", "-lmkl_intel_lp64", "-lmkl_sequential", "-lmkl_core")


def include_folder(package: str, header: str) -> Path:
    """The folder from which `#include <header>` finds that header of an installed package."""
    try:
        files = metadata.files(package) or []
    except metadata.PackageNotFoundError:
        raise BenchError(f"{package} is not installed") from None
    for file in files:
        if file.match(f"include/{header}"):
            return Path(file.locate()).resolve().parents[header.count("/")]
    raise BenchError(f"{package} has no {header}")


def program(workload: str) -> Path:
    """Compiles the workload's program unless the cache has it."""
    name, width, batch, steps = WORKLOADS[workload]
    compiler = shutil.which("clang++")
    if compiler is None:
        raise BenchError("clang++ is not on PATH")
    flags = [*FLAGS, f"-DPEER_WIDTH={width}", f"-DPEER_BATCH={batch}", f"-DPEER_STEPS={steps}"]
    for package, header in (("rltools", "rl_tools/rl_tools.h"), ("mkl-include", "mkl.h")):
        flags += ["-isystem", str(include_folder(package, header))]

    # The paths in the flags change with the packages' versions, and -march=native with the CPU.
    texts = [(SOURCES / file).read_text() for file in (name, "rltools_common.h")]
    key = "\0".join(
        [*texts, compiler, *flags, *LIBRARIES, report.cpu_model(), report.cpu_field("flags")]
    )
    path = cache_folder() / f"rltools-{workload}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    if not path.exists():
        report.progress(f"{workload} RLtools: compiling")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            output = Path(scratch) / path.name
            run_child([compiler, *flags, str(SOURCES / name), "-o", str(output), *LIBRARIES], 1)
            output.replace(path)
    return path
