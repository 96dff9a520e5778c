"""The manual's configs, excerpts, links and list of keys agree with the program and the code.

tests/docs.cmake compiles and runs the plain C++ blocks.
"""

import difflib
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from sample_runs import CONFIGS, sources_for

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES += sorted(ROOT.glob("examples/*/README.md"))
KEYS_PAGE = ROOT / "docs/reference/config-keys.md"
FENCE = re.compile(r"^ *```(\S*) *([^\n]*)\n(.*?)^ *```$", re.S | re.M)
SCHEDULE = {"start", "end", "frames", "curve"}


def name(page):
    return str(page.relative_to(ROOT))


def blocks():
    """The page, language, path and text of each block. Only an excerpt has a path."""
    return [(page, *block) for page in PAGES for block in FENCE.findall(page.read_text())]


def prose(page):
    return FENCE.sub("", page.read_text())


def first_stray_line(excerpt, source):
    """The first line of the excerpt that the source does not have after the lines before it."""
    rest = map(str.strip, source.splitlines())
    lines = filter(None, map(str.strip, excerpt.splitlines()))
    return next((line for line in lines if line not in rest), None)


def anchors(text):
    """As GitHub makes them from headings: a repeated one gets -1, -2 and so on."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.*?) *$", text, re.M):
        words = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading)
        anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def keys_of(section, prefix=""):
    """A schedule counts as one key, and so does env.kwargs, whose keys are the task's."""
    for key, value in section.items():
        if isinstance(value, dict) and not set(value) <= SCHEDULE and key != "kwargs":
            yield from keys_of(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def key_pattern(listed):
    """<role> is one word, <key> may be nested, and optimizer.<group> takes any key of optimizer."""
    pattern = re.escape(listed).replace("<role>", r"\w+").replace("<key>", r"[\w.]+")
    pattern = re.sub(r"^optimizer\\\.", lambda found: found[0] + r"(\w+\.)?", pattern)
    # A role or an encoder also takes the keys of its kind of network.
    return re.sub(r"^network\\\.(?=\w+$)", lambda found: found[0] + r"([\w.]+\.)?", pattern)


def test_yaml_blocks_are_valid_configs(wick, tmp_path):
    configs = [text for _, language, path, text in blocks() if language == "yaml" and not path]
    assert configs
    for text in configs:
        print(text)  # A failure then shows which block it was.
        (tmp_path / "block.yaml").write_text(text)
        wick("check", tmp_path / "block.yaml")


def test_excerpts_are_in_their_files():
    excerpts = [(page, path, text) for page, _, path, text in blocks() if path]
    assert excerpts
    problems = []
    for page, path, text in excerpts:
        if not (ROOT / path).is_file():
            problems.append(f"{name(page)} quotes {path}, which is not a file")
        elif line := first_stray_line(text, (ROOT / path).read_text()):
            problems.append(f"{name(page)} quotes {path}, which lacks this line there: {line}")
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("excerpt", "stray"),
    [("a\n\n    c\n", None), ("c\na\n", "a"), ("b\nb\n", "b"), ("a\nb c\n", "b c")],
)
def test_an_excerpt_may_skip_lines_but_not_change_or_move_them(excerpt, stray):
    assert first_stray_line(excerpt, "  a\nb\nc\n") == stray


def test_anchors_are_those_of_github():
    text = "# 1. From C++\n## `td3_bc`: [a](b.md), c\n## Memory\n### Memory\n#include <a>\n"
    assert list(anchors(text)) == ["1-from-c", "td3_bc-a-c", "memory", "memory-1"]


def test_links_lead_to_files_and_headings():
    problems = []
    for page in PAGES:
        text = re.sub(r"`[^`\n]*`", "", prose(page))
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists():
                problems.append(f"{name(page)} links to {link}: there is no such file")
            elif anchor and target.suffix == ".md" and anchor not in anchors(prose(target)):
                problems.append(f"{name(page)} links to {link}: there is no such heading")
    assert not problems, "\n".join(problems)


def test_page_of_keys_is_what_the_program_lists(wick):
    page, listed = KEYS_PAGE.read_text(), wick("list", "--markdown").stdout
    if page != listed:
        changes = difflib.unified_diff(page.splitlines(), listed.splitlines(), n=0, lineterm="")
        advice = f"{name(KEYS_PAGE)} is out of date. Regenerate it with ./run docs."
        pytest.fail("\n".join([advice, *changes]), pytrace=False)


def test_page_of_keys_has_every_key_of_the_recipes(wick, trained):
    patterns = list(map(key_pattern, re.findall(r"^\| `([^`]+)` \|", KEYS_PAGE.read_text(), re.M)))
    used = {}
    for recipe in sorted(CONFIGS.glob("*.yaml")):
        written = yaml.safe_load(recipe.read_text())
        if written["env"]["name"].startswith(("gym:", "pettingzoo:")):
            continue
        resolved = yaml.safe_load(wick("check", recipe, *sources_for(recipe, trained)).stdout)
        used |= dict.fromkeys(keys_of(resolved), recipe.name)
    assert "optimizer.lr" in used
    missing = [
        f"{key}, of {recipe}"
        for key, recipe in used.items()
        if not any(re.fullmatch(pattern, key) for pattern in patterns)
    ]
    assert not missing, "No field table describes these keys:\n" + "\n".join(missing)
