"""Checks Wick on this machine's GPU, and writes a report. It needs only PyTorch 2.11."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

HERE = Path(__file__).resolve().parent
WICK = HERE / "bin/wick"
PARTS = ["tests", "trainings", "benchmark"]

# What each one shows, its recipe, its frames, and any other settings.
TRAININGS = [
    ("tensor environments", "ppo_tensor_pendulum", 1_310_720, []),
    ("on-policy", "ppo_cartpole", 20_480, []),
    ("workers on the device", "impala_cartpole", 32_000, []),
    ("workers on the CPU", "impala_cartpole", 64_000, ["collector.device=cpu"]),
    ("priorities, n-step and noise", "rainbow_cartpole", 4_000, []),
    ("continuous, off-policy", "sac_pendulum", 3_000, []),
    ("replay on the host", "td3_pendulum", 3_000, ["replay.device=cpu"]),
    ("dropout", "droq_pendulum", 1_200, []),
    ("batch statistics", "crossq_pendulum", 2_000, []),
    ("images", "dqn_catch", 4_000, []),
    ("recurrent, on-policy", "ppo_recall", 8_192, []),
    ("recurrent, off-policy", "dqn_recall", 4_000, []),
    ("goals", "her_bitflip", 4_000, []),
    ("novelty", "rnd_mountaincar", 8_192, []),
]
# Each workload, and how many of its frames Wick and TorchRL take.
WORKLOADS = [("tensor_ppo", 2_621_440, 655_360), ("w5", 2_000, 200)]


@dataclass
class Section:
    title: str
    lines: list[str]
    passed: bool = True


def table(*rows: list[str]) -> list[str]:
    header, *body = ["| " + " | ".join(row) + " |" for row in rows]
    return [header, "|---" * len(rows[0]) + "|", *body]


class Checker:
    def __init__(self, device: str, out: Path, repeats: int) -> None:
        self.device, self.out, self.repeats = device, out, repeats
        torch_folder = Path(torch.__file__).parent
        folders = [HERE / "lib", torch_folder / "lib", torch_folder.parent / "nvidia/cu13/lib"]
        inherited = filter(None, [os.environ.get("LD_LIBRARY_PATH")])
        self.libraries = os.pathsep.join([*map(str, folders), *inherited])

    def call(self, log: str, *command: object, **variables: str) -> str | None:
        """What the command printed, which is also added to its log. None if it failed."""
        done = subprocess.run(
            list(map(str, command)),
            env={**os.environ, "LD_LIBRARY_PATH": self.libraries, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        with (self.out / "logs" / f"{log}.txt").open("a") as file:
            file.write(done.stdout)
        return done.stdout if done.returncode == 0 else None

    def tests(self) -> Section:
        """Each suite that uses a second device, in a process of its own."""
        second = "sim" if self.device == "cpu" else self.device
        suites = (HERE / "device_suites.txt").read_text().split()

        def passes(suite: str) -> bool:
            command = [HERE / "bin/wick_tests", f"--gtest_filter={suite}.*"]
            return self.call(suite, *command, WICK_TEST_DEVICE=second) is not None

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(passes, suites))
        failed = [suite for suite, passed in zip(suites, results, strict=True) if not passed]
        lines = [f"{len(suites) - len(failed)} of {len(suites)} suites pass on {second}."]
        return Section("Tests", lines + [f"- {suite} failed." for suite in failed], not failed)

    def train(self, name: str, recipe: str, *settings: str) -> str | None:
        config, run = HERE / "configs" / f"{recipe}.yaml", self.out / "runs" / name
        return self.call(name, WICK, "train", config, *settings, "--out", run)

    def trainings(self) -> Section:
        """Each is trained, resumed, and then played on the CPU. They run side by side."""

        def row(index: int) -> list[str]:
            shows, recipe, frames, settings = TRAININGS[index]
            name = f"{index}_{recipe}"
            run = self.out / "runs" / name
            limit = f"total_frames={frames}"
            said = self.train(name, recipe, f"device={self.device}", limit, *settings)
            if (
                said is None
                or self.call(name, WICK, "resume", run, f"total_frames={frames + 64}") is None
                or self.call(name, WICK, "eval", run, "--episodes", 2) is None
            ):
                return [shows, recipe, "failed", ""]
            gears = [line for line in said.splitlines() if line.startswith(("gear ", "acting:"))]
            score = json.loads((run / "summary.json").read_text())["eval_return_mean"]
            return [shows, recipe, f"{score:.1f}", "; ".join(gears)]

        with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as pool:
            rows = list(pool.map(row, range(len(TRAININGS))))
        lines = ["These are too short to reach their recipes' returns.", ""]
        lines += table(["Kind", "Recipe", "Return", "How it ran"], *rows)
        return Section("Trainings", lines, all(row[2] != "failed" for row in rows))

    def wick_rate(self, name: str, workload: str, frames: int, *settings: str) -> float | None:
        """Frames a second, after the log's second row that has updates."""
        limits = [f"total_frames={frames}", f"log.every_frames={frames // 10}", "eval.episodes=0"]
        if self.train(name, workload, *limits, *settings) is None:
            return None
        with (self.out / "runs" / name / "metrics.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if int(row["updates"]) > 0]
        frames_taken, seconds = (
            float(rows[-1][k]) - float(rows[1][k]) for k in ("frames", "seconds")
        )
        return frames_taken / seconds

    def torchrl_rate(self, name: str, workload: str, frames: int) -> float | None:
        # The bundle's packages come last, so that a NumPy that suits this Python is preferred.
        start = (
            f"import sys; sys.path += [{str(HERE)!r}, {str(HERE / 'site')!r}]; "
            "import torchrl_peer; torchrl_peer.main()"
        )
        arguments = [workload, "--steps", frames, "--device", self.device]
        said = self.call(name, sys.executable, "-c", start, *arguments)
        if said is None:
            return None
        result = json.loads(next(line for line in said.splitlines() if line.startswith('{"steps"')))
        return float(result["steps"] / result["seconds"])

    def benchmark(self) -> Section:
        device, repeats = f"device={self.device}", self.repeats
        variants = {"Wick": [device], "Wick without plans": [device, "compile=false"]}
        if self.device != "cpu":
            variants["Wick on one core"] = ["device=cpu"]
        rows, passed = [], True
        for workload, frames, peer_frames in WORKLOADS:
            rates: dict[str, list[float | None]] = {who: [] for who in ["TorchRL", *variants]}
            for repeat in range(repeats):
                name = f"{workload}_{repeat}"
                rates["TorchRL"].append(self.torchrl_rate(f"{name}_peer", workload, peer_frames))
                for i, (who, settings) in enumerate(variants.items()):
                    rates[who].append(self.wick_rate(f"{name}_{i}", workload, frames, *settings))
            peer = statistics.median([rate or float("nan") for rate in rates["TorchRL"]])
            for who, tried in rates.items():
                found = [rate for rate in tried if rate is not None]
                if len(found) < repeats:
                    rows.append([workload, who, "failed", "", ""])
                    passed = False
                    continue
                median, spread = statistics.median(found), f"{min(found):,.0f} to {max(found):,.0f}"
                rows.append([workload, who, f"{median:,.0f}", spread, f"{median / peer:.1f}"])
        header = ["Workload", "Library", "Frames a second", "Range", "Over TorchRL"]
        lines = [f"Medians of {repeats}, without the start of each run.", "", *table(header, *rows)]
        return Section("Benchmark", lines, passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda (the default), cuda:N or cpu")
    parser.add_argument("--out", type=Path, default=Path("wick-report"), help="a new folder")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3, help="of each timing (default: 3)")
    arguments = parser.parse_args()
    if not torch.__version__.startswith("2.11.") or not (torch.version.cuda or "").startswith(
        "13."
    ):
        parser.error(f"this needs PyPI's PyTorch 2.11, for CUDA 13, not {torch.__version__}")
    if arguments.device != "cpu" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU. To check the rest, give --device cpu")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists. Name a new folder with --out")
    (arguments.out / "logs").mkdir(parents=True)

    checker = Checker(arguments.device, arguments.out.resolve(), arguments.repeats)
    name = "the CPU" if arguments.device == "cpu" else torch.cuda.get_device_name(arguments.device)
    report = [f"# Wick on {name}", "", f"PyTorch {torch.__version__}, {os.cpu_count()} cores."]
    print("\n".join(report), flush=True)
    runs = [checker.tests, checker.trainings, checker.benchmark]
    passed = True
    for part, run in zip(PARTS, runs, strict=True):
        if part not in arguments.only:
            continue
        start = time.monotonic()
        section = run()
        passed = passed and section.passed
        lines = ["", f"## {section.title} ({time.monotonic() - start:.0f} s)", "", *section.lines]
        print("\n".join(lines), flush=True)
        report += lines
        (arguments.out / "report.md").write_text("\n".join(report) + "\n")
    verdict = "All passed" if passed else "Some failed"
    print(f"\n{verdict}. The report and logs are in {arguments.out}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
