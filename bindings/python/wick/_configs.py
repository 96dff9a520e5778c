"""Recipes, dicts and keyword arguments, as the text that Wick's reader of configs takes."""

import json
import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]
Config = StrPath | Mapping[str, Any]


def recipes() -> dict[str, Path]:
    """The tuned configs that come with Wick: the file of each, by name."""
    folder = Path(__file__).parent / "share" / "wick" / "configs"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def as_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def existing(path: StrPath) -> Path:
    if not as_path(path).exists():
        raise FileNotFoundError(f"There is no run or file {os.fspath(path)!r}.")
    return as_path(path)


def plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A config holds numbers, text, lists and dicts, and not {value!r:.80}.")


def as_yaml(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, default=plain, ensure_ascii=False, indent=indent)


def source_of(config: Config) -> tuple[Path, str | None]:
    """The file of a config; or for a dict, a name and its text."""
    if isinstance(config, Mapping):
        return Path("run"), as_yaml(config, indent=1)
    if not isinstance(config, str | os.PathLike):
        raise TypeError(f"A config is a recipe's name, a path or a dict, found {config!r:.80}.")
    if as_path(config).is_file():
        return as_path(config), None
    name = os.fspath(config).removesuffix(".yaml")
    if name in recipes():
        return recipes()[name], None
    guess = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, recipes(), 1))
    raise FileNotFoundError(
        f"{os.fspath(config)!r} is neither a file nor one of wick.recipes().{guess}"
    )


def overrides_of(changes: Mapping[str, Any]) -> list[str]:
    """A dict for a section changes only the keys that it names."""
    overrides = []
    for key, value in changes.items():
        # An empty self_play turns it on.
        if isinstance(value, Mapping) and "." not in key and (value or key != "self_play"):
            overrides += [f"{key}.{inner}={as_yaml(each)}" for inner, each in value.items()]
        else:
            overrides.append(f"{key}={as_yaml(value)}")
    return overrides
