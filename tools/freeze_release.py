"""Makes tests/released/VERSION: a release's programs and configs, and runs that it saved."""

import argparse
import hashlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Layers of one shape, so that only their values tell them apart. The activation is smooth, and
# Adam's eps is large, so that another processor's rounding stays small.
RUN = """\
total_frames: 32
network: {hidden: [4, 4], activation: tanh}
optimizer: {lr: 0.01, eps: 1e-4}
eval: {episodes: 0}
log: {every_frames: 16}
"""
CONTINUED_FRAMES = 48
ON_POLICY = ["trainer={steps: 4, epochs: 2}"]
OFF_POLICY = [
    "trainer={warmup_frames: 16, updates_per_frame: 0.5, batch_size: 8}",
    "replay.capacity=40",
]
DISCRETE, CONTINUOUS = (
    "env={name: CartPole-v1, num_envs: 2}",
    "env={name: Pendulum-v1, num_envs: 2}",
)
LOSSES = {
    "clip_ppo": [*ON_POLICY, CONTINUOUS],
    "klpen_ppo": [*ON_POLICY, CONTINUOUS],
    "ppo": [*ON_POLICY, DISCRETE, "network.shared_trunk=true"],
    "a2c": [*ON_POLICY, DISCRETE],
    "reinforce": [*ON_POLICY, DISCRETE],
    "dqn": [*OFF_POLICY, DISCRETE, "loss.target.period=5", "network.dueling=true"],
    "distributional_dqn": [*OFF_POLICY, DISCRETE, "loss.target.period=5", "loss.atoms=5"],
    "quantile_dqn": [*OFF_POLICY, DISCRETE, "loss.target.period=5", "loss.quantiles=4"],
    "discrete_sac": [*OFF_POLICY, DISCRETE],
    "sac": [*OFF_POLICY, CONTINUOUS],
    "td3": [*OFF_POLICY, CONTINUOUS],
    "ddpg": [*OFF_POLICY, CONTINUOUS],
    "td3_bc": [*OFF_POLICY, CONTINUOUS],
    "iql": [*OFF_POLICY, CONTINUOUS],
}


def output(*command: str | Path) -> bytes:
    return subprocess.check_output(command)


def sources(commit: str) -> Iterator[tuple[str, bytes]]:
    """The examples, and the manual's blocks, each under its path in the release's folder."""
    git = ("git", "-C", str(ROOT))
    for path in output(*git, "ls-tree", "-r", "--name-only", commit).decode().splitlines():
        if re.fullmatch(r"examples/(.*\.(cc|h|yaml)|.+/CMakeLists\.txt)", path):
            yield path, output(*git, "cat-file", "blob", f"{commit}:{path}")
        elif re.fullmatch(r"README\.md|docs/.+\.md", path):
            page = output(*git, "cat-file", "blob", f"{commit}:{path}")
            stem = path.removesuffix(".md").replace("docs/README", "index").removeprefix("docs/")
            for language, suffix in (b"cpp", "cc"), (b"yaml", "yaml"):
                blocks = re.findall(rb"```%b\n(.*?)```" % language, page, re.S)
                for number, block in enumerate(blocks, start=1):
                    yield f"docs/{re.sub('[/-]', '_', stem)}_{number}.{suffix}", block


def runs(program: Path) -> Iterator[tuple[str, bytes]]:
    """For each loss, a run's folder, and the checkpoint that the program goes on to from it."""
    listing = output(program, "list").decode().partition("(loss.name)\n")[2].partition("\n\n")[0]
    losses = re.findall(r"^  (\S+)", listing, re.M)
    if not losses or not set(losses) <= set(LOSSES):
        raise SystemExit(f"LOSSES needs an entry for each loss of the program, which has {losses}")
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "run.yaml")
        config.write_text(RUN)
        for loss in losses:
            folder = Path(scratch, loss)
            output(program, "train", config, f"loss.name={loss}", *LOSSES[loss], "--out", folder)
            for file in folder.iterdir():
                if file.suffix in {".safetensors", ".yaml", ".csv", ".json"}:
                    yield f"runs/{loss}/{file.name}", file.read_bytes()
            output(program, "resume", folder, f"total_frames={CONTINUED_FRAMES}")
            yield f"continued/{loss}.safetensors", (folder / "checkpoint.safetensors").read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the release's commit or tag")
    parser.add_argument("version", help="the folder's name, such as 0.1")
    parser.add_argument(
        "--program",
        type=Path,
        default=ROOT / "build/release/wick",
        help="wick, built from that commit (default: build/release/wick)",
    )
    arguments = parser.parse_args()
    if not re.fullmatch(r"\d+(\.\d+)+", arguments.version):
        parser.error(f"the version must be like 0.1, found {arguments.version}")
    folder = ROOT / "tests/released" / arguments.version
    if folder.exists():
        parser.error(f"{folder} exists, and a release's folder never changes")
    if not shutil.which(program := arguments.program.absolute()):
        parser.error(f"there is no program {program}")
    version = output(program, "--version").decode().strip()
    if not f"{version}.".startswith(f"{arguments.version}."):
        parser.error(f"{program} has version {version}. Give the release's own with --program")

    try:
        files = dict(sorted([*sources(arguments.commit), *runs(program)]))
    except subprocess.CalledProcessError as error:
        raise SystemExit(error) from None
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {path}\n" for path, data in files.items())
    for path, data in (files | {"SHA256SUMS": sums.encode()}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


if __name__ == "__main__":
    main()
