"""metrics.csv, after a spreadsheet has saved it."""

import csv
import io
import shutil

import pytest

from sample_runs import files, rows, short_run


def written(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(table)
    return text.getvalue()


def each_number(table, change):
    return [table[0], *([cell and change(cell) for cell in row] for row in table[1:])]


def with_commas(table):
    return each_number(table, lambda cell: cell.replace(".", ",").upper())


def with_thousands(table):
    return each_number(table, lambda cell: f"{int(cell):,}" if cell.isdigit() else cell)


FORMS = {
    "excel": lambda t: "\ufeff" + written(t, lineterminator="\r\n"),
    "old_mac": lambda t: written(t, lineterminator="\r"),
    "semicolons": lambda t: written(with_commas(t), delimiter=";"),
    "quoted_decimal_commas": lambda t: written(with_commas(t)),
    "thousands": lambda t: written(with_thousands(t)),
    "tabs": lambda t: written(t, delimiter="\t"),
    "all_quoted": lambda t: written(t, quoting=csv.QUOTE_ALL),
    "empty_rows": lambda t: written([[], *t[:2], [""] * len(t[0]), [], *t[2:], []]),
    "empty_column": lambda t: written([[*row, ""] for row in t]),
    "title": lambda t: written([["Run 2, 1024 frames", ""], [], *t]),
    "capitals": lambda t: written([[name.upper() for name in t[0]], *t[1:]]),
    "words": lambda t: written([[name.replace("_", " ").title() for name in t[0]], *t[1:]]),
    "no_final_newline": lambda t: written(t)[:-1],
}


def resave(folder, form):
    log = folder / "metrics.csv"
    log.write_bytes(form(list(csv.reader(log.read_text().splitlines()))).encode())


@pytest.fixture(scope="module")
def resumed(wick, trained, tmp_path_factory):
    folder = shutil.copytree(trained(*short_run("ppo")), tmp_path_factory.mktemp("clean") / "run")
    wick("resume", folder, "total_frames=2048")
    return rows(folder)


@pytest.mark.parametrize("form", FORMS)
def test_log_plots_and_resumes_as_the_clean_one(wick, copy_of, resumed, tmp_path, form):
    def plots():
        for metric in ("episode_return", "loss_objective"):
            wick("plot", folder, "--metric", metric, "--out", tmp_path / "plot.svg")
            yield (tmp_path / "plot.svg").read_text()

    folder = copy_of("ppo")
    clean = list(plots())
    resave(folder, FORMS[form])
    assert list(plots()) == clean
    wick("resume", folder, "total_frames=2048")
    assert rows(folder) == resumed


def test_added_column_of_text_stays_text(wick, copy_of, resumed):
    folder = copy_of("ppo")
    notes = ["Notes", 'good, "so far"', "two\nlines; 1.5", "1,5", ""]

    def annotated(table):
        pairs = zip(notes, with_commas(table), strict=True)
        return written([[note, *row] for note, row in pairs], delimiter=";")

    resave(folder, annotated)
    wick("resume", folder, "total_frames=2048")
    log = rows(folder)
    assert [row.pop("Notes") for row in log] == [*notes[1:], "", "", "", ""]
    assert log == resumed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"frames;episode_return\n256;1,250\n", ':2: "1,250" under episode_return may be'),
        (b"frames,episode_return\n256,22,5\n", ":2: the row has 3 cells"),
        (b"frames,episode_return\n256,22-May\n", "is not a number"),
        (b"frames,episode_return\n512,9\n256,8\n", ":3: this row has fewer frames"),
        (b'frames,episode_return\n256,"9\n512,8\n', ":2: a quote is never closed"),
        (b"frames,lr,lr\n256,1,2\n", 'two columns are named "lr"'),
        (b"256,9\n512,8\n", "no header"),
        ("frames,episode_return\n256,9\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubtful_log_is_refused_and_nothing_changes(wick, copy_of, tmp_path, content, cause):
    folder = copy_of("ppo")
    (folder / "metrics.csv").write_bytes(content)
    before = files(folder)
    assert cause in wick("plot", folder, "--out", tmp_path / "plot.svg", status=2).stderr
    assert cause in wick("resume", folder, "total_frames=2048", status=2).stderr
    assert files(folder) == before
