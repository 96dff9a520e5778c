"""TensorBoard's events, curve.svg and `wick plot`, read back by other programs."""

import csv
import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

CARTPOLE = Path(__file__).resolve().parents[2] / "examples/configs/ppo_cartpole.yaml"
SHORT = ["total_frames=1024", "eval.episodes=2", "optimizer.lr=1e-3"]
MARKUP = '</text><script>alert("&amp;")</script>]]>'


class Plot:
    """An SVG, with its pixels turned back into data by way of its ticks."""

    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()

    def find(self, name):
        return self.root.findall(f".//*[@class='{name}']")

    def texts(self, name):
        return [element.text for element in self.find(name)]

    def value(self, axis, pixel):
        ticks = self.find(f"{axis}-tick")
        values = [float(tick.text.replace("k", "e3")) for tick in ticks]
        line = np.polyfit([float(tick.get(axis)) for tick in ticks], values, 1)
        return np.polyval(line, float(pixel))

    def points(self, shape):
        if shape.get("points"):
            pixels = [pair.split(",") for pair in shape.get("points").split()]
        else:
            pixels = [(shape.get("cx"), shape.get("cy"))]
        return np.array([(self.value("x", x), self.value("y", y)) for x, y in pixels])

    def shapes(self, tag):
        return self.root.findall(f".//*[@class='series']/{{*}}{tag}")


def assert_drawn_at(points, expected):
    """To a thousandth of the largest value on each axis, which is under a pixel."""
    scale = np.abs(expected).max(axis=0)
    np.testing.assert_allclose(points / scale, np.array(expected) / scale, atol=1e-3)


def make_run(folder, points, metric="episode_return", **config):
    folder.mkdir(parents=True)
    with (folder / "metrics.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("frames", metric), *points])
    if config:
        base = {"env": {"name": "Maze"}, "loss": {"name": "a2c"}}
        (folder / "config.yaml").write_text(yaml.safe_dump(base | config))
    return folder


def logged(folder):
    """{name: [(frames, value), ...]} from the CSV."""
    with (folder / "metrics.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    columns = {
        name: [(int(row["frames"]), float(row[name])) for row in rows if row[name]]
        for name in rows[0]
    }
    return {name: points for name, points in columns.items() if points}


def assert_events_match_log(events, folder):
    events.Reload()
    expected = logged(folder)
    assert set(events.Tags()["scalars"]) == set(expected)
    for name, points in expected.items():
        found = [(event.step, event.value) for event in events.Scalars(name)]
        np.testing.assert_allclose(found, points, rtol=1e-6, err_msg=name)


@pytest.fixture
def plot(wick, tmp_path):
    def draw(*arguments):
        wick("plot", *arguments, "--out", tmp_path / "plot.svg")
        return Plot(tmp_path / "plot.svg")

    return draw


@pytest.fixture(scope="module")
def run(wick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "a<b>&c"
    wick("train", CARTPOLE, *SHORT, "eval.every_frames=512", "--out", folder)
    return folder


def test_tensorboard_reads_back_every_scalar(run):
    assert {"episode_return", "eval_return", "loss_objective"} <= set(logged(run))
    assert_events_match_log(EventAccumulator(str(run)), run)


def test_resuming_leaves_no_stale_or_repeated_step(wick, run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    wick("resume", folder, "total_frames=4096")
    watching = EventAccumulator(str(folder)).Reload()
    server = plugin_event_accumulator.EventAccumulator(str(folder)).Reload()
    assert watching.Scalars("frames")[-1].step == 4096

    # As if it had been killed with the log far ahead of the checkpoint.
    shutil.copy(run / "checkpoint.safetensors", folder)
    wick("resume", folder, "total_frames=2048")
    steps = list(range(256, 2049, 256))
    assert_events_match_log(watching, folder)
    assert_events_match_log(EventAccumulator(str(folder)), folder)
    assert [event.step for event in server.Reload().Tensors("frames")] == steps
    files = sorted(folder.glob("*tfevents*"))
    stored = [event for path in files for event in LegacyEventFileLoader(str(path)).Load()]
    assert [event.step for event in stored if event.HasField("summary")] == steps


def test_curve_shows_training_and_evaluation(run):
    curve, log = Plot(run / "curve.svg"), logged(run)
    assert curve.texts("title") == ["a<b>&c"]
    assert curve.texts("label") == ["episode_return", "eval_return"]
    (line,) = curve.shapes("polyline")
    dots = [curve.points(dot) for dot in curve.shapes("circle")]
    expected = log["episode_return"] + log["eval_return"]
    assert_drawn_at(np.concatenate([curve.points(line), *dots]), expected)


def test_summary_names_the_best_evaluation(run):
    summary = json.loads((run / "summary.json").read_text())
    scores = dict(logged(run)["eval_return"])
    assert summary["ended_early"] is False
    assert summary["best_return"] == pytest.approx(max(scores.values()))
    assert summary["best_return"] == pytest.approx(scores[summary["best_frames"]])


def test_curve_says_when_no_episode_has_finished(wick, tmp_path):
    wick("train", CARTPOLE, "total_frames=16", "eval.episodes=0", "--out", tmp_path)
    assert Plot(tmp_path / "curve.svg").texts("empty") == ["No episode has finished yet."]


def test_plot_draws_the_median_and_range_of_seeds(plot, tmp_path):
    seeds = tmp_path / "seeds"
    first = make_run(seeds / "1", [(100, 0), (200, ""), (300, 20), (400, 50)], seed=1)
    make_run(seeds / "2", [(100, 4), (200, 2), (300, 3)], seed=2, threads=4)
    make_run(seeds / "3", [(100, 90), (200, 100), (400, 0)], seed=3, log={"every_frames": 5})
    drawn = plot(seeds, first)  # A run that is named twice counts once.
    assert drawn.texts("title") == ["Maze"]
    assert drawn.texts("label") == ["a2c"]
    assert drawn.texts("note") == [
        "median of 3 seeds; band: lowest to highest; dashed: fewer seeds"
    ]

    solid, dashed = drawn.shapes("polyline")
    assert_drawn_at(drawn.points(solid), [(100, 4), (200, 10), (300, 20)])
    assert_drawn_at(drawn.points(dashed), [(300, 20), (400, 25)])
    assert dashed.get("stroke-dasharray")
    assert not solid.get("stroke-dasharray")
    highs = [(100, 90), (200, 100), (300, 50), (400, 50)]
    lows = [(400, 0), (300, 3), (200, 2), (100, 0)]
    assert_drawn_at(drawn.points(*drawn.find("band")), highs + lows)


@pytest.mark.parametrize(
    ("configs", "labels"),
    [
        ([{"lr": 1, "net": [8, 8]}, {"lr": 2, "net": [4]}], ["lr=1, net=[8,8]", "lr=2, net=[4]"]),
        ([{"seed": 1}, {"lr": 2}], ["no lr", "lr=2"]),
        (
            [{"lr": 1}, {"lr": 2}, {"loss": {"name": "dqn", "a": 1, "b": 2}, "lr": 1}],
            ["a2c, lr=1", "a2c, lr=2", "dqn"],
        ),
        ([{}, {}], ["0", "1"]),
    ],
)
def test_groups_get_their_own_labels_and_colours(plot, tmp_path, configs, labels):
    runs = [
        make_run(tmp_path / str(index) / "run", [(1, 0), (2, index)], **config)
        for index, config in enumerate(configs)
    ]
    drawn = plot(*runs)
    assert drawn.texts("label") == labels
    assert len({line.get("stroke") for line in drawn.shapes("polyline")}) == len(labels)


def test_spellings_of_one_number_share_a_group(plot, tmp_path):
    for name, lr in [("old", "1e-05"), ("new", "1.0e-05"), ("other", "2.0e-05")]:
        (make_run(tmp_path / "runs" / name, [(1, 0)]) / "config.yaml").write_text(f"lr: {lr}\n")
    drawn = plot(tmp_path / "runs")
    assert drawn.texts("label") == ["lr=1e-05", "lr=2e-05"]
    assert drawn.texts("note")[0].startswith("median of 2 seeds")


def test_a_large_sweep_is_labelled(plot, tmp_path):
    shared = {f"key{n}": n for n in range(40)}
    grid = [(a, b) for a in range(20) for b in range(20)]
    for a, b in grid:
        make_run(tmp_path / f"runs/{a:02}_{b:02}", [(1, 0)], a=a, b=b, shared=shared)
    expected = [f"{n}. a={a}, b={b}" for n, (a, b) in enumerate(grid, 1)]
    assert plot(tmp_path / "runs").texts("label") == expected


def test_text_stays_text(plot, tmp_path):
    metric = 'env/a,"<b>"'
    run = make_run(tmp_path / "run", [(1, 1)], metric, loss={"name": MARKUP})
    drawn = plot(run, "--metric", metric, "--title", MARKUP + os.fsdecode(b"\x01\xff") + "é")
    assert drawn.texts("title") == [MARKUP + "é"]
    assert drawn.texts("label") == [MARKUP]
    assert drawn.texts("y-label") == [metric]
    assert not drawn.root.findall(".//{*}script")


def test_bad_input_is_refused(wick, tmp_path):
    run, out = make_run(tmp_path / "run", [(1, 1)]), tmp_path / "plot.svg"
    (tmp_path / "empty").mkdir()
    (make_run(tmp_path / "other", []) / "metrics.csv").write_text("a,b\n1,2\n")
    for arguments, message in [
        ([tmp_path / "absent", "--out", out], "no folder"),
        ([tmp_path / "empty", "--out", out], "metrics.csv"),
        ([tmp_path / "other", "--out", out], '"frames"'),
        ([run, "--metric", "reward", "--out", out], "episode_return, frames"),
        ([run, "--out", tmp_path / "plot.png"], ".svg"),
        ([run, "--out", tmp_path / "absent/plot.svg"], "no folder"),
    ]:
        assert message in wick("plot", *arguments, status=2).stderr
    assert not list(tmp_path.glob("plot.*"))


def test_patience_waits_for_the_end_of_the_warm_up(wick, tmp_path):
    recipe = Path(__file__).resolve().parents[2] / "examples/configs/dqn_cartpole.yaml"
    overrides = ["total_frames=2000", "trainer.warmup_frames=1000", "optimizer.lr=0"]
    overrides += ["env.normalize_observations=false", "eval.every_frames=200", "eval.patience=2"]
    wick("train", recipe, *overrides, "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["frames"] == 1400
