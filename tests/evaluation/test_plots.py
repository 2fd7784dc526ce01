"""A plot shows no figure as better than it is."""

import pytest

from throwdown_env.reports import plots
from throwdown_env.reports.plots import Line, Panel


def drawn(panel):
    axes = plots._figure(4, 3).subplots()
    plots._draw_panel(axes, panel, [line.label for line in panel.lines])
    return axes


def test_on_a_log_axis_an_interval_that_reaches_zero_is_the_widest():
    line = Line("mine", steps=[1, 2], means=[0.1, 0.1], intervals=[(0.001, 0.2), (0, 0.2)])
    (band,) = drawn(Panel("regret", True, [line])).collections
    corners = band.get_paths()[0].vertices
    lowest = {step: corners[corners[:, 0] == step, 1].min() for step in line.steps}
    assert lowest[2] < lowest[1] == pytest.approx(0.001)


def test_a_small_reference_is_not_labelled_as_zero():
    axes = drawn(Panel("regret", True, [Line("mine", [1], [0.1])], references={"good": 0.0002, "perfect": 0}))
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["good (0.0002)", "perfect (0.000)"]


def test_a_heat_map_finds_each_cell_by_its_opponent():
    in_order = {"a": {"a": 0, "b": 1}, "b": {"a": -1, "b": 0}}
    assert plots.heat_map(in_order | {"a": {"b": 1, "a": 0}}) == plots.heat_map(in_order)
