"""WICK_INSTRUCTION_SET chooses the kernels of the program."""

import re

import pytest

from sample_runs import short_run


@pytest.fixture
def refusal(wick, monkeypatch):
    monkeypatch.setenv("WICK_INSTRUCTION_SET", "abacus")
    return wick("list", status=2).stderr


@pytest.fixture
def present(refusal):
    """The machine's sets, widest first."""
    return re.search(r"It has (.+)\.$", refusal)[1].split(", ")


def chosen(wick, folder):
    output = wick("train", *short_run("ppo"), "--out", folder).stdout
    return re.search(r"gear 3 \(plan, .*", output)[0]


def test_a_set_that_the_machine_lacks_is_bad_input(refusal, present):
    assert "WICK_INSTRUCTION_SET" in refusal
    assert '"abacus"' in refusal
    assert "AVX3" not in present


def test_each_set_can_be_chosen_in_any_letter_case(wick, present, monkeypatch, tmp_path):
    for name in present:
        monkeypatch.setenv("WICK_INSTRUCTION_SET", name.lower())
        assert name in chosen(wick, tmp_path / name)


def test_an_empty_value_means_the_widest(wick, present, monkeypatch, tmp_path):
    monkeypatch.setenv("WICK_INSTRUCTION_SET", "")
    assert present[0] in chosen(wick, tmp_path)
