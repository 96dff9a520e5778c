"""Prints a header with its plain comments marked up for Doxygen.

Each line stays on its own number, because Doxygen finds the bodies of functions by those.
"""

import html
import itertools
import re
import sys
from pathlib import Path

# Not for lint, and not Doxygen's own commands, such as @name.
COMMENT = re.compile(r" *///?(?! *(NOLINT|@))( |$)")
TRAILING = re.compile(r"(?<=[;,}]) +// (?!namespace|NOLINT)(.*)")


def marked_up(text: str) -> str:
    escaped = re.sub(r"[\\@#%]", r"\\\g<0>", html.escape(text, quote=False))
    return re.sub(r"`([^`]+)`", r"<tt>\1</tt>", escaped.replace('"', "&quot;"))


def is_equation(text: str) -> bool:
    """Or code: a line that is indented by two."""
    return text.startswith("  ")


def documentation(block: list[str], is_about_file: bool) -> list[str]:
    plain = "\n".join(re.sub(r"^ *///? ?", "", line) for line in block)
    texts = marked_up(plain).split("\n")
    lines: list[str] = []
    for keeps_lines, group in itertools.groupby(texts, is_equation):
        run = list(group)
        if keeps_lines:
            run = [text[2:] for text in run]
            run[0] = "<pre>" + run[0]
            run[-1] += "</pre>"
        lines += run
    for number in range(1, len(block)):
        if "///" in block[0] and "///" not in block[number]:  # The shapes, under the description.
            lines[number] = f"<br><tt>{lines[number]}</tt>"
    if is_about_file:
        lines[0] = "@file\\ilinebr " + lines[0]
    return [f"/// {line}" for line in lines]


def trailing(comment: re.Match[str]) -> str:
    """Not as ///<, which Doxygen would join with the next member's description."""
    text = marked_up(comment[1]).replace("*/", "*&zwj;/").replace("/*", "/&zwj;*")
    return f" /**< @brief {text} */"


def filtered(header: str) -> str:
    lines: list[str] = []
    in_namespace = False
    for is_comment, group in itertools.groupby(
        header.split("\n"), lambda line: bool(COMMENT.match(line))
    ):
        block = list(group)
        if is_comment:
            lines += documentation(block, is_about_file=not in_namespace)
            continue
        in_namespace |= any(line.startswith("namespace") for line in block)
        lines += [TRAILING.sub(trailing, line) for line in block]
    return "\n".join(lines)


if __name__ == "__main__":
    sys.stdout.buffer.write(filtered(Path(sys.argv[1]).read_text(encoding="utf-8")).encode())
