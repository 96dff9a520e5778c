"""Measures compiled plans against the first release, one thread and the built-in parts."""

import argparse
import functools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from harness import CONFIGS, ROOT, options, release, report, wick
from harness.process import Measurement, run_child

RECIPES = ROOT / "examples" / "configs"
PLAN = "gear 3 (plan"
HEADER = ("Row", "Against", "Gear", "Steps/s", "Range", "Baseline", "Ratio", "Target", "Result")


class Program(Enum):
    CURRENT = "wick"
    PLAIN_PARTS = "plain parts"
    RELEASE = "first release"


@dataclass(frozen=True)
class Run:
    config: Path
    settings: tuple[str, ...] = ()
    program: Program = Program.CURRENT
    threads: int = 1
    offline: bool = False  # Whether it learns from Pendulum steps that an earlier run stored.

    def __str__(self) -> str:
        threads = [f"threads={self.threads}"] if self.threads > 1 else []
        return " ".join([f"{self.program.value}:", self.config.stem, *self.settings, *threads])


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    run: Run
    against: str
    baseline: Run
    target: float  # The least ratio of the two speeds.
    needs_plan: bool = True


def workload(name: str) -> Run:
    return Run(CONFIGS / f"{name}.yaml")


def release_row(name: str, target: float) -> Row:
    run = workload(name)
    baseline = replace(run, program=Program.RELEASE)
    return Row("release", name, run, "first release", baseline, target, needs_plan=False)


def threads_row(name: str, target: float) -> Row:
    one = workload(name)
    two = replace(one, threads=2)
    return Row("threads", f"{name}-threads", two, "one thread", one, target, needs_plan=False)


def plain_row(loss: str, name: str) -> Row:
    """The plain losses default to their workload's settings."""
    built_in = workload(name)
    settings = (f"loss={{name: plain_{loss}}}", "compile=true")
    plain = Run(built_in.config, settings, Program.PLAIN_PARTS)
    return Row("plain", f"plain-{loss}", plain, f"built-in loss, {name.upper()}", built_in, 0.9)


def variant_row(name: str, setting: str, program: Program = Program.CURRENT) -> Row:
    w1 = workload("w1")
    return Row("variants", name, Run(w1.config, (setting,), program), "W1", w1, 0.75)


def recipe_row(name: str, recipe: str, *settings: str, offline: bool = False) -> Row:
    run = Run(RECIPES / f"{recipe}.yaml", settings, offline=offline)
    return Row("recipes", name, run, "first release", replace(run, program=Program.RELEASE), 1.5)


# Recipes are cut to about two seconds of the first release.
ROWS = (
    release_row("w1", 1.1),
    release_row("w2", 1.0),
    release_row("w3", 1.1),
    release_row("w4", 1.0),
    release_row("w5", 1.0),
    threads_row("w1", 1.5),
    threads_row("w5", 1.8),
    plain_row("ppo", "w1"),
    plain_row("dqn", "w4"),
    plain_row("sac", "w2"),
    variant_row("frame-stack", "env.frame_stack=2"),
    variant_row("tanh-normal", "policy.distribution=tanh_normal"),
    variant_row("silu", "network.activation=silu"),
    variant_row("layer-norm", "network.norm=layer"),
    variant_row("named", "env.name=NamedPendulum", Program.PLAIN_PARTS),
    recipe_row(
        "rainbow",
        "rainbow_cartpole",
        "total_frames=24000",
        # The recipe's section without `priority`, which the first release does not have.
        "replay={capacity: 150000, n_step: 5, prioritized: true, alpha: 0.5,"
        " beta: {start: 0.4, end: 1}}",
    ),
    recipe_row("qrdqn", "qrdqn_cartpole", "total_frames=36000"),
    recipe_row("iql", "iql_pendulum", "total_frames=2000", offline=True),
    recipe_row("discrete-sac", "discrete_sac_cartpole", "total_frames=48000"),
)
GROUPS = list(dict.fromkeys(row.group for row in ROWS))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = [row.name for row in ROWS]
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=[*GROUPS, *names],
        default=GROUPS,
        metavar="ROW",
        help=f"groups ({', '.join(GROUPS)}) or single rows ({', '.join(names)}); default: all",
    )
    options.add_repeats(parser, default=5)
    parser.add_argument(
        "--release",
        type=Path,
        metavar="PROGRAM",
        help=f"the first release's wick program (default: built once from commit {release.COMMIT})",
    )


def store_random_steps(program: Path, parent: Path) -> Path:
    """Returns a new run folder in `parent` for replay.from, in that program's own format."""
    folder = tempfile.mkdtemp(dir=parent)
    settings = ["total_frames=20000", "trainer.warmup_frames=20000", "eval.episodes=0"]
    recipe = RECIPES / "sac_pendulum.yaml"
    run_child([str(program), "train", str(recipe), *settings, "--out", folder], threads=1)
    return Path(folder)


def measure(
    runs: Sequence[Run], locate: Callable[[Program], Path], repeats: int
) -> dict[Run, list[Measurement]]:
    """Runs of one config follow each other, so that drift affects both sides of a ratio alike."""
    programs = {run: locate(run.program) for run in sorted(runs, key=lambda run: run.config)}
    results: dict[Run, list[Measurement]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
        stored_steps = functools.cache(lambda program: store_random_steps(program, Path(scratch)))
        for seed in range(1, repeats + 1):
            for run, program in programs.items():
                settings = [*run.settings, "eval.episodes=0"]
                if run.offline:
                    settings.append(f"replay.from={stored_steps(program)}")
                result = wick.train_with(program, run.config, seed, run.threads, settings)
                results[run].append(result)
                report.progress(f"{run}: {result.steps_per_second:,.0f} steps/s")
    return results


def verdict(row: Row, results: Sequence[Measurement], ratio: float) -> str:
    if row.needs_plan and not all(result.gear.startswith(PLAN) for result in results):
        return "not compiled"
    return "ok" if ratio >= row.target else "too slow"


def cells(row: Row, results: dict[Run, list[Measurement]]) -> list[str]:
    own = results[row.run]
    rate, baseline = report.median_rate(own), report.median_rate(results[row.baseline])
    return [
        row.name,
        row.against,
        own[0].gear.removeprefix("gear ").partition(":")[0],
        report.number(rate),
        report.rate_range(own),
        report.number(baseline),
        f"{rate / baseline:.2f}",
        f"{row.target:.2f}",
        verdict(row, own, rate / baseline),
    ]


def run(build: Path, arguments: argparse.Namespace) -> int:
    def locate(program: Program) -> Path:
        if program is Program.RELEASE:
            return Path(arguments.release or release.program()).absolute()
        return build / ("wick" if program is Program.CURRENT else "benchmarks/wick_plain_parts")

    rows = [row for row in ROWS if row.group in arguments.rows or row.name in arguments.rows]
    runs = [each for row in rows for each in (row.baseline, row.run)]
    results = measure(runs, locate, arguments.repeats)

    table = [cells(row, results) for row in rows]
    print(report.table(HEADER, table, text_columns=3))
    print(f"\n{report.conditions(arguments.repeats)}")
    failed = [f"{line[0]} ({line[-1]})" for line in table if line[-1] != "ok"]
    if failed:
        print(f"Failed: {', '.join(failed)}.")
    return 1 if failed else 0
