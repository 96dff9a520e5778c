"""Copies the arrays of a .npz file, a CSV file or a Minari data set into a .safetensors file.

wick::DataSet has this text compiled in, and checks what the arrays mean. The arguments are the
kind, the source and the target. If the source is refused, the target gets the reason instead, and
the status is 3. It holds only a few megabytes at a time, and unpickles nothing.

The metadata has "unread", the arrays that are not numbers, with the reason for each; and "action",
Minari's space. The array "#line" has the line of each row of a CSV file.
"""

from __future__ import annotations

import csv
import json
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

with suppress(ImportError):  # `main` reports it.
    import numpy as np

REFUSED = 3
PIECE_BYTES = 4 << 20
# The widest come first in the file, so that all are aligned.
FILE_TYPES = {"int64": "I64", "float64": "F64", "float32": "F32", "uint8": "U8", "bool": "BOOL"}
ACTION_PROBABILITY = re.compile(r"actions?[ _](log[ _]?)?prob(s|ability)?")
FLAGS = {"true": 1.0, "false": 0.0}


class Refusal(Exception):
    """What is wrong with the source."""


@dataclass
class Array:
    file: IO[bytes]
    dtype: str
    shape: list[int]


class Arrays(ExitStack):
    """Named arrays that grow by rows, on disk."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[str, Array] = {}
        self.unread: dict[str, str] = {}
        self.spaces: dict[str, Any] = {}

    def append(self, name: str, rows: Any) -> None:
        if rows.dtype.kind not in "fiub" or rows.ndim == 0:
            self.unread[name] = "holds no rows of numbers"
            return
        if name not in self.arrays:
            dtype = rows.dtype.name if rows.dtype.name in ("uint8", "bool") else "int64"
            if rows.dtype.kind == "f":  # An episode's number may be as large as a date.
                dtype = "float64" if name.lower() == "episode" else "float32"
            file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self.arrays[name] = Array(file, dtype, [0, *rows.shape[1:]])
        array = self.arrays[name]
        if list(rows.shape[1:]) != array.shape[1:]:
            raise Refusal(f'"{name}" changes its shape at row {array.shape[0]}.')
        with np.errstate(over="ignore"):
            array.file.write(rows.astype(array.dtype).tobytes())
        array.shape[0] += len(rows)

    def save(self, path: Path) -> None:
        notes = {"unread": json.dumps(self.unread), "spaces": json.dumps(self.spaces)}
        header: dict[str, Any] = {"__metadata__": notes}
        ordered = sorted(self.arrays.items(), key=lambda x: list(FILE_TYPES).index(x[1].dtype))
        end = 0
        for name, array in ordered:
            offsets = [end, end := end + array.file.tell()]
            dtype = FILE_TYPES[array.dtype]
            header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as target:
            target.write(len(text).to_bytes(8, "little") + text)
            for _, array in ordered:
                array.file.seek(0)
                shutil.copyfileobj(array.file, target)
                array.file.close()


def read_npy(name: str, member: IO[bytes], arrays: Arrays) -> None:
    npy = np.lib.format
    is_first_version = npy.read_magic(member) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, by_columns, dtype = read_header(member)
    if dtype.hasobject:
        arrays.unread[name] = (
            "holds Python objects, and Wick unpickles nothing. Save plain arrays of numbers, "
            "one for each key of a dictionary"
        )
    elif by_columns or not shape or 0 in shape:
        member.seek(0)
        arrays.append(name, npy.read_array(member, allow_pickle=False))
    else:
        row_bytes = dtype.itemsize * int(np.prod(shape[1:]))
        while piece := member.read(max(PIECE_BYTES // row_bytes, 1) * row_bytes):
            arrays.append(name, np.frombuffer(piece, dtype).reshape(-1, *shape[1:]))


def read_npz(path: Path, arrays: Arrays) -> None:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    read_npy(name.removesuffix(".npy"), member, arrays)


def column_of(title: str) -> tuple[str, int | None]:
    """The array that a column belongs to, and its place there if the title has a number."""
    title = re.sub(r"^next[ ./-]", "next_", title.strip().lower().lstrip("# "))
    if part := re.fullmatch(r"((?:next_)?(?:obs|observations?)|actions?)[ _](?!mask)(.+)", title):
        place = re.fullmatch(r"[\[(]?(\d+)[\])]?", part[2])
        return part[1], int(place[1]) if place else None
    numbered = re.fullmatch(r"(.*?[^\W\d_])[ _.\[(-]*(\d+)[\])]?", title)
    return (numbered[1], int(numbered[2])) if numbered else (title, None)


def find_header(file: IO[str]) -> tuple[Any, list[str]]:
    """A reader that has got past the first row with a column for the action, and that row."""
    found = []
    for delimiter in ",;\t|":
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            for row in islice(reader, 100):
                names = [column_of(title)[0] for title in row if title.strip()]
                if {"action", "actions"} & set(names) and len(set(names)) > 1:
                    found.append((len(names), -reader.line_num, delimiter, row))
    if not found:
        raise Refusal(
            "it has no header with a column for the action. Name the columns observation_0, "
            "observation_1 and so on, and action."
        )
    _, line, delimiter, header = max(found)
    file.seek(0)
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    while reader.line_num < -line:
        next(reader)
    return reader, header


def group_columns(header: list[str]) -> dict[str, list[int]]:
    """The columns of each array, by their numbers or else as they stand."""
    titles = [title.strip().lower() for title in header]
    groups: dict[str, list[int]] = {}
    for column, title in enumerate(titles):
        if not title:
            continue
        if titles.index(title) != column:
            raise Refusal(f'it has two columns named "{title}". Rename one.')
        name, place = column_of(title)
        # No probability is part of an action, nor is any other column beside a whole "action".
        is_apart = (place is None and name in titles) or ACTION_PROBABILITY.fullmatch(title)
        groups.setdefault(title if is_apart else name, []).append(column)
    for name, columns in groups.items():
        places = [place for c in columns if (place := column_of(titles[c])[1]) is not None]
        if len(places) == len(columns) and len(set(places)) == len(places):
            columns[:] = [column for _, column in sorted(zip(places, columns, strict=True))]
            if gaps := set(range(min(places), min(places) + len(places))) - set(places):
                raise Refusal(f'the columns of "{name}" skip the number {min(gaps)}.')
    align_next_columns(groups, titles)
    return groups


def align_next_columns(groups: dict[str, list[int]], titles: list[str]) -> None:
    """Puts named columns of the next observation in the order of the observation's."""

    def part(column: int) -> str:
        return re.sub(r"^.*?obs(ervations?)?", "", titles[column])

    for name, columns in groups.items():
        later = {part(column): column for column in groups.get(f"next_{name}", [])}
        if len(later) == len(columns) and set(later) == set(map(part, columns)):
            groups[f"next_{name}"] = [later[part(column)] for column in columns]


class Numbers:
    """Reads cells whose decimal mark is a point, or else a comma."""

    def __init__(self) -> None:
        self.marks: set[str] = set()

    def read(self, cell: str) -> float:
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        number = FLAGS[text] if text in FLAGS else float(text.replace(",", "."))
        self.marks.update(mark for mark in ".," if mark in text)
        if len(self.marks) > 1:
            raise Refusal(
                f'its numbers have both points and commas, as in "{cell}", so one of those may '
                "separate thousands. Save it without such separators."
            )
        return number


def numbered_rows(reader: Any, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    for row in reader:
        if any(cell.strip() for cell in row[len(header) :]):
            raise Refusal(f"line {reader.line_num} has more cells than the header's {len(header)}.")
        if row != header and any(cell.strip() for cell in row):
            yield reader.line_num, row + [""] * (len(header) - len(row))


def read_csv(path: Path, arrays: Arrays) -> None:
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    with path.open(encoding=encoding, errors="replace", newline="") as file:
        reader, header = find_header(file)
        groups, numbers = group_columns(header), Numbers()
        rows = numbered_rows(reader, header)
        while piece := list(islice(rows, 10_000)):
            arrays.append("#line", np.array([line for line, _ in piece]))
            for name, columns in groups.items():
                if name not in arrays.unread:
                    read_cells(name, {c: header[c] for c in columns}, piece, numbers, arrays)


def read_cells(
    name: str,
    titles: dict[int, str],
    rows: Iterable[tuple[int, list[str]]],
    numbers: Numbers,
    arrays: Arrays,
) -> None:
    values = []
    for line, row in rows:
        for column, title in titles.items():
            try:
                values.append(numbers.read(row[column]))
            except ValueError:
                cell = f'"{row[column]}"' if row[column].strip() else "nothing"
                arrays.unread[name] = f'needs a number under "{title}" on line {line}, found {cell}'
                return
    arrays.append(name, np.array(values).reshape(-1, len(titles)))


def leaves_of(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(f"{name}.{key}", inner)
    else:
        yield name, np.asarray(value)


def stated_spaces(name: str, space: Any) -> Iterator[tuple[str, Any]]:
    """What a Gymnasium space says that its arrays do not, under the names of `leaves_of`."""
    kind = type(space).__name__
    if kind in ("Dict", "Tuple"):
        for key, inner in space.items() if kind == "Dict" else enumerate(space):
            yield from stated_spaces(f"{name}.{key}", inner)
    elif kind == "Discrete":
        yield name, {"choices": int(space.n), "start": int(space.start)}
    elif kind == "MultiDiscrete":
        yield name, {"counts": space.nvec.ravel().tolist(), "starts": space.start.ravel().tolist()}
    elif kind == "Box" and name == "action" and space.is_bounded():
        yield name, {"low": space.low.ravel().tolist(), "high": space.high.ravel().tolist()}
    elif kind == "Box" and name != "action" and space.dtype == np.uint8:
        yield name, {"bytes": True}


def read_minari(path: Path, arrays: Arrays) -> None:
    import minari

    data = minari.MinariDataset(path)
    arrays.spaces.update(stated_spaces("action", data.action_space))
    arrays.spaces.update(stated_spaces("observation", data.observation_space))
    for number, episode in enumerate(data.iterate_episodes()):
        for name, rows in leaves_of("observation", episode.observations):
            arrays.append(name, rows[:-1])
            arrays.append(f"next_{name}", rows[1:])
        parts = [rows for _, rows in leaves_of("action", episode.actions)]
        arrays.append("action", np.hstack([rows.reshape(len(rows), -1) for rows in parts]))
        arrays.append("reward", np.asarray(episode.rewards, float))
        arrays.append("terminated", episode.terminations)
        arrays.append("truncated", episode.truncations)
        arrays.append("episode", np.full(len(episode.rewards), number))


def main() -> int:
    kind, source, target = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    try:
        __import__("numpy")
        with Arrays() as arrays:
            {"npz": read_npz, "csv": read_csv, "minari": read_minari}[kind](source, arrays)
            arrays.save(target)
        return 0
    except Refusal as error:
        reason = str(error)
    except ImportError as error:
        package = "minari[hdf5]" if error.name in ("minari", "h5py") else error.name or error
        reason = (
            f"reading it needs the package {package}. Install that for {sys.executable}, or set "
            "WICK_GYM_PYTHON to a Python that has it."
        )
    except Exception as error:
        reason = f"it cannot be read as {kind}: {error or type(error).__name__}."
    target.write_text(reason, encoding="utf-8", errors="replace")
    return REFUSED


if __name__ == "__main__":
    sys.exit(main())
