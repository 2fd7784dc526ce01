"""The manual's measured figures are those of benchmarks/results/."""

import copy
import re

import pytest

from benchmarks import figures, outputs

RESULTS = figures.load()
PAGES = figures.pages(RESULTS)
MANUAL = [path for path in PAGES if path.parent.name != "agents"]
# What looks like a measurement: two decimals or more, a ratio, millions, an interval, or a rate.
MEASURED = re.compile(r"\d+\.\d{2,}|[\d.]+(?:×|M\b| times as fast| (?:steps|games) a second)|± ?[\d.]+")
# Versions, tolerances and targets.
NOT_MEASURED = {"3.10", "3.11", "3.12", "3.14", "3.15", "1.24", "1.27", "0.0008", "0.005", "0.01"}


def typed_by_hand(text):
    prose = re.sub(r"```.*?```|`.*?`", "", figures.MARKED.sub("", text), flags=re.DOTALL)
    return set(MEASURED.findall(prose)) - NOT_MEASURED


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_each_page_shows_the_stored_results(path):
    assert path.read_text(encoding="utf-8") == PAGES[path], "run `make figures`"


def test_a_new_result_reaches_every_page_that_shows_it():
    results = copy.deepcopy(RESULTS)
    results["cards"]["exploitability"]["pairing-hidden"]["ppo"] = 0.123
    changed = {path.name: text for path, text in figures.pages(results).items() if text != PAGES[path]}
    assert set(changed) == {"README.md", "exact.md", "pairing-hidden.md"}
    assert all("0.123" in text for text in changed.values())


def test_every_figure_and_card_has_one_place():
    marked = [mark[2] for path in MANUAL for mark in figures.MARKED.finditer(PAGES[path]) if path.name != "README.md"]
    headlines = {mark[2] for mark in figures.MARKED.finditer(PAGES[figures.ROOT / "README.md"])}
    assert len(marked) == len(set(marked))
    assert {*marked, *headlines} == set(figures.figures(RESULTS))
    assert set(figures.ROOT.glob("agents/*.md")) <= set(PAGES)


@pytest.mark.parametrize("path", MANUAL, ids=lambda path: path.name)
def test_no_figure_is_typed_by_hand(path):
    assert not typed_by_hand(PAGES[path]), "see benchmarks/figures.py; if it is no measurement, add it to NOT_MEASURED"


@pytest.mark.parametrize("text", ["wins 1.676 pairs", "is 2.4× as fast", "makes 7.7M", "504 steps a second", "3 ± 1"])
def test_a_typed_figure_is_noticed(text):
    assert typed_by_hand(text)
    assert not typed_by_hand(f"It <!--figure name-->{text}<!--end-->.")


@pytest.mark.parametrize("path", MANUAL, ids=lambda path: path.name)
def test_no_line_of_prose_starts_with_a_mark(path):
    """GitHub would take that line as HTML, and break the paragraph."""
    assert not re.findall(r"^[ -]*<!--(?:figure \w+|end)-->.+", PAGES[path], re.MULTILINE)


def test_each_output_is_that_of_the_example_before_it():
    stored = {name: example["code"] for name, example in RESULTS["outputs"]["examples"].items()}
    assert stored == {name: code for name, (_, code) in outputs.examples().items()}, "run `make bench-outputs figures`"
