"""Tests ./run and tools/environments.sh with fake package managers and a loopback server."""

import hashlib
import http.server
import platform
import shutil
import subprocess
import threading
from functools import partial
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BASIC_TOOLS = "awk basename bash cat chmod cp cut dirname flock grep mkdir mv nproc rm touch uname"
MANAGERS = ["micromamba", "mamba", "conda"]
RELEASE = "micromamba-linux-64"

# Logs its name and arguments, then "installs" the fake build tools.
MANAGER = r"""#!/usr/bin/env bash
(IFS=$'\t' && echo "${0##*/}$IFS$*") >>"$HOME/calls"
echo "manager chatter"
[[ ${0##*/} == micromamba || $CONDA_ALWAYS_YES$MAMBA_ALWAYS_YES == truetrue ]] || exit 3
while (($#)) && [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2/bin"
if [[ -e $HOME/fail ]]; then touch "$2/leftover" && exit 1; fi
cp "$HOME"/packages/* "$2/bin"
"""
CMAKE = r"""#!/usr/bin/env bash
echo "cmake chatter"
if [[ $1 == --build ]]; then cp "$HOME/wick" "$2/wick"; fi
"""
NINJA = "#!/usr/bin/env bash\necho 'ninja: no work to do.'\n"
WICK = "#!/usr/bin/env bash\nprintf '[%s]' \"$@\"\n"

fetches = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"),
    reason="micromamba is fetched only for Linux on x86-64",
)


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Machine:
    """A home folder with a checkout, a cache and a PATH of its own."""

    def __init__(self, home, releases, url):
        self.home, self.releases, self.url = home, releases, url
        self.bin, self.cache, self.checkout = home / "bin", home / "cache", home / "checkout"
        self.file = self.checkout / "environment.yml"
        self.bin.mkdir(parents=True)
        (self.checkout / "tools").mkdir(parents=True)
        for name in ["run", "environment.yml", "tools/environments.sh"]:
            shutil.copy(ROOT / name, self.checkout / name)
        for name in [*BASIC_TOOLS.split(), "sha256sum", "shasum"]:
            self.link(name)
        write_program(home / "packages/cmake", CMAKE)
        write_program(home / "packages/ninja", NINJA)
        write_program(home / "wick", WICK)

    def link(self, name):
        if path := shutil.which(name):
            (self.bin / name).symlink_to(path)
        return path is not None

    def install(self, manager):
        write_program(self.bin / manager, MANAGER)

    def publish(self):
        (self.releases / RELEASE).write_text(MANAGER)
        checksum = hashlib.sha256(MANAGER.encode()).hexdigest()
        (self.releases / f"{RELEASE}.sha256").write_text(f"{checksum}  {RELEASE}\n")

    def execute(self, *command):
        variables = {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "WICK_CACHE": str(self.cache),
            "WICK_MICROMAMBA_URL": self.url,
        }
        return subprocess.run(
            command,
            env=variables,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    def run(self, *arguments):
        return self.execute(self.checkout / "run", *arguments)

    def environment(self):
        """Calls the shell function as ./run does, and returns the folder that it prints."""
        script = 'set -euo pipefail; source "$1"; environment "$2"'
        library = self.checkout / "tools/environments.sh"
        result = self.execute(self.bin / "bash", "-c", script, "bash", library, self.file)
        assert result.returncode == 0, result.stderr
        (line,) = result.stdout.splitlines()
        return Path(line)

    def calls(self):
        log = self.home / "calls"
        return [line.split("\t") for line in log.read_text().splitlines()] if log.exists() else []

    def cached(self):
        return [*self.cache.glob("bin/*"), *self.cache.glob("envs/*")]


@pytest.fixture
def machine(tmp_path):
    releases = tmp_path / "releases"
    releases.mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=releases)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            # Every test runs with spaces in the paths of the checkout, the cache and the tools.
            url = f"http://127.0.0.1:{server.server_port}"
            yield Machine(tmp_path / "my home", releases, url)
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(params=["curl", "wget"])
def bare_machine(request, machine):
    """Has a way to download, but no package manager."""
    if not machine.link(request.param):
        pytest.skip(f"{request.param} is not installed")
    machine.publish()
    return machine


def assert_refused(machine, reason):
    result = machine.run("list")
    assert result.returncode != 0
    assert reason in result.stderr
    assert result.stdout == ""
    assert machine.cached() == []
    assert machine.calls() == []


@fetches
def test_fetches_micromamba_when_no_manager_is_installed(bare_machine):
    result = bare_machine.run("list")
    assert (result.returncode, result.stdout) == (0, "[list]"), result.stderr
    assert bare_machine.url in result.stderr
    assert [path.name for path in bare_machine.cache.glob("bin/*")] == ["micromamba"]
    assert [call[:2] for call in bare_machine.calls()] == [["micromamba", "create"]]


@fetches
def test_fetches_micromamba_only_once(bare_machine):
    bare_machine.environment()
    (bare_machine.releases / RELEASE).unlink()
    bare_machine.file.write_text("dependencies: [zlib]\n")
    bare_machine.environment()
    assert len(bare_machine.calls()) == 2


@fetches
@pytest.mark.parametrize("checksum", ["0" * 64, ""], ids=["wrong", "empty"])
def test_refuses_a_wrong_checksum(bare_machine, checksum):
    (bare_machine.releases / f"{RELEASE}.sha256").write_text(checksum)
    assert_refused(bare_machine, "does not have its published checksum")


@fetches
@pytest.mark.parametrize("missing", [RELEASE, f"{RELEASE}.sha256"])
def test_refuses_a_missing_download_and_recovers(bare_machine, missing):
    (bare_machine.releases / missing).unlink()
    assert_refused(bare_machine, "could not fetch")
    bare_machine.publish()
    assert bare_machine.run("list").stdout == "[list]"


@fetches
def test_says_when_it_has_no_way_to_download(machine):
    assert_refused(machine, "needs curl or wget")


@pytest.mark.parametrize("manager", MANAGERS)
def test_uses_the_best_installed_manager(machine, manager):
    for name in MANAGERS[MANAGERS.index(manager) :]:
        machine.install(name)
    prefix = machine.environment()
    if manager == "micromamba":
        action = ["create", "--quiet", "--yes", "--root-prefix", str(machine.cache / "mamba")]
    else:
        action = ["env", "create", "--quiet"]
    target = ["--prefix", str(prefix), "--file", str(machine.file)]
    assert machine.calls() == [[manager, *action, *target]]
    assert machine.cached() == [prefix]


@pytest.mark.parametrize("manager", MANAGERS)
def test_retries_a_failed_install_from_scratch(machine, manager):
    machine.install(manager)
    (machine.home / "fail").touch()
    result = machine.run("list")
    assert result.returncode != 0
    assert "could not install" in result.stderr
    assert result.stdout == ""
    (machine.home / "fail").unlink()
    assert not (machine.environment() / "leftover").exists()
    assert len(machine.calls()) == 2


def test_reuses_a_finished_environment_silently(machine):
    machine.install("conda")
    assert machine.run("list").returncode == 0
    result = machine.run("list")
    assert (result.returncode, result.stdout, result.stderr) == (0, "[list]", "")
    assert len(machine.calls()) == 1


def test_changed_dependencies_get_a_new_folder(machine):
    machine.install("micromamba")
    old = machine.environment()
    machine.file.write_text(machine.file.read_text() + "  - zlib\n")
    new = machine.environment()
    assert new != old
    assert (old / ".complete").exists()
    assert (new / ".complete").exists()


def test_a_changed_comment_keeps_the_folder(machine):
    machine.install("micromamba")
    old = machine.environment()
    machine.file.write_text("# A comment.\n" + machine.file.read_text())
    assert machine.environment() == old
    assert len(machine.calls()) == 1


def test_only_the_program_writes_to_stdout(machine):
    machine.install("micromamba")
    result = machine.run("train", "my config.yaml", "")
    assert (result.returncode, result.stdout) == (0, "[train][my config.yaml][]"), result.stderr
    for message in ["run: installing environment.yml", "manager chatter", "cmake chatter"]:
        assert message in result.stderr


@pytest.mark.parametrize("arguments", [[], ["help"]])
def test_help_installs_nothing(machine, arguments):
    machine.install("micromamba")
    result = machine.run(*arguments)
    assert result.returncode == 0
    assert result.stdout.startswith("usage: ./run")
    assert not machine.cache.exists()
