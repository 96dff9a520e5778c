"""libwick_c.so, from programs that the system's gcc and gfortran compile."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from outside_projects import ROOT, run
from sample_runs import summary
from test_mpi import Launcher, has_mpi

MODULE = ROOT / "bindings/fortran/wick.f90"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
C99 = ["-std=c99", *STRICT]
FORTRAN = ["-std=f2018", *STRICT, "-Wno-compare-reals", "-ffpe-trap=invalid,zero,overflow", MODULE]


@pytest.fixture
def compiled(build, tmp_path):
    """Builds a program on the C library. One that is sanitized needs its own compiler's runtime."""
    sanitizers = re.search(
        "^WICK_SANITIZE:STRING=(.*)", (build / "CMakeCache.txt").read_text(), re.M
    )

    def make(compiler, *arguments):
        program = shutil.which(compiler, path=os.defpath)
        if sanitizers[1] and compiler == "gcc":
            program, arguments = "clang", [*arguments, f"-fsanitize={sanitizers[1]}"]
        elif sanitizers[1] or not program:
            pytest.skip(f"this needs {compiler}, and a library without sanitizers")
        else:
            arguments = [*arguments, f"-B{Path(program).parent}"]  # Its own linker, too.
        linked = [f"-I{build}/links", f"-L{build}", f"-Wl,-rpath,{build}", "-lwick_c", "-lm"]
        run(program, *arguments, *linked, "-o", "program", cwd=tmp_path)
        return tmp_path / "program"

    return make


def final_returns(output):
    return [float(found) for found in re.findall(r"final return +(\S+)", output)]


def test_the_library_exports_just_what_the_header_declares(build):
    declared = set(re.findall(r"\b(wick_\w+)\(", (ROOT / "bindings/c/c.h").read_text()))
    listing = run("nm", "--dynamic", "--defined-only", build / "libwick_c.so")
    assert {line.split()[-1] for line in listing.splitlines()} == declared


def test_the_fortran_module_has_the_headers_constants():
    def constants(path):
        return dict(re.findall(r"\b(WICK_[A-Z_]+) = (\d+)", path.read_text()))

    assert constants(MODULE) == constants(ROOT / "bindings/c/c.h") != {}


def test_misuse_from_c_gives_a_status_and_a_message(compiled, tmp_path):
    run(compiled("gcc", *C99, "-fsanitize=address", ROOT / "tests/c/misuse.c"), cwd=tmp_path)


def test_misuse_from_fortran_sets_stat_or_stops(compiled, tmp_path):
    program = compiled(
        "gfortran", *FORTRAN, "-fcheck=all,no-array-temps", ROOT / "tests/c/misuse.f90"
    )
    result = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.startswith("Wick 0."), result.stderr
    assert "ERROR STOP wick_agent_save: a loaded policy only acts" in result.stderr


def test_the_c_example_learns(compiled, tmp_path):
    output = run(compiled("gcc", *C99, ROOT / "examples/c/carts.c"), cwd=tmp_path)
    # A goal is 2/3 away on average, so standing still scores -13.3, and the best is about -1.4.
    assert final_returns(output)[0] > -5


# Half power holds a room at 10 degrees, and scores about -7.5. The best is about -0.2.
def test_the_fortran_example_learns(compiled, tmp_path):
    output = run(compiled("gfortran", *FORTRAN, ROOT / "examples/fortran/rooms.F90"), cwd=tmp_path)
    assert final_returns(output)[0] > -3


def test_the_fortran_example_learns_on_the_hosts_ranks(compiled, build, tmp_path):
    if not has_mpi(build):
        pytest.skip("built without MPI")
    mpi = Path(shutil.which("mpirun")).parents[1]
    program = compiled(
        *("gfortran", *FORTRAN, "-DWITH_MPI", ROOT / "examples/fortran/rooms.F90"),
        *(f"-I{mpi}/include", f"-L{mpi}/lib", f"-Wl,-rpath,{mpi}/lib", "-lmpi_mpifh"),
    )
    returns = final_returns(Launcher(build, tmp_path).run("mpirun", "-n", 2, program))
    assert len(returns) == 2
    assert min(returns) > -3
    assert summary(tmp_path / "runs/rooms")["ranks"] == 2
