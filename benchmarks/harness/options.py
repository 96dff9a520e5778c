"""Converters for command-line values."""

import argparse
import re


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, got {text!r}")
    return int(text)


def add_repeats(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--repeats", type=positive, default=default, help=f"runs of each (default: {default})"
    )


def seeds(text: str) -> list[int]:
    """Expands a list such as 1-3,7 to [1, 2, 3, 7]."""
    result: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise argparse.ArgumentTypeError(f"expected seeds such as 1-5 or 1,4,9, got {text!r}")
        result.update(span)
    return sorted(result)


def setting(text: str) -> str:
    if not re.match(r"[^=-][^=]*=", text):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return text
