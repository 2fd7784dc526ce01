"""A captain's table of ratings, with our team as the rows. What is ambiguous is refused, by the cell."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.advice.cells import is_number, looks_like_a_rating, read_rating
from throwdown_env.games.matchup.advice.layouts import TOTAL, Layout, find_layouts
from throwdown_env.games.matchup.advice.sheets import read_sheets
from throwdown_env.games.matchup.members import folded, label
from throwdown_env.support.files import user_path

_LONGEST_NAME = 100
_MOST_TABLES_LISTED = 8
_STATISTIC = re.compile("min|max|median|best|worst|high|low")


@dataclass(frozen=True)
class Ratings:
    values: np.ndarray  # (n, n), in the file's own units
    is_percent: bool
    names: tuple[tuple[str, ...], tuple[str, ...]] | None  # ours and theirs
    places: list[list[str]]  # each rating's cell, for messages

    def chances(self, scale: tuple[float, float] | None = None, advice: str = "") -> np.ndarray:
        """`scale` holds the ratings of a sure loss and of a sure win. Percentages and fractions need none."""
        low, high = scale or (0, 100 if self.is_percent else 1)
        chances = ((self.values - low) / (high - low)).round(12)
        for row, column in np.argwhere((chances < 0) | (chances > 1))[:1]:
            found = f"{self.places[row][column]} holds {self.values[row, column]:g}{'%' * self.is_percent}"
            if scale or self.is_percent:
                raise InputError(f"{found}, which is not on the scale from {low:g} to {high:g}")
            raise InputError(f"{found}, which is neither a percentage nor a fraction from 0 to 1: {advice}")
        return chances


def _without_totals(layout: Layout) -> Layout:
    sheet, rows, columns = layout.sheet, layout.rows.copy(), layout.columns.copy()
    while layout.labels is not None and len(rows) > 1 and TOTAL.fullmatch(sheet.cell(rows[-1], layout.labels)):
        rows.pop()
    while layout.header is not None and len(columns) > 1 and TOTAL.fullmatch(sheet.cell(*layout.heading(columns[-1]))):
        columns.pop()
    return layout._replace(rows=rows, columns=columns)


def _listed_names(layout: Layout) -> tuple[tuple[str, ...], ...] | None:
    """Above a table without names, ours and then theirs may stand one in a line."""
    lines = [", ".join(filter(None, row)) for row in layout.sheet.rows[: layout.rows[0]]]
    groups, n = [tuple(group) for is_filled, group in groupby(lines, bool) if is_filled], len(layout.rows)
    if [len(group) for group in groups[-2:]] == [n, n]:
        return tuple(groups[-2:])
    if len(names := [name for group in groups for name in group]) == 2 * n:
        return tuple(names[:n]), tuple(names[n:])
    if len(names) >= max(n, 4) and not any(map(is_number, layout.sheet.rows[layout.rows[0] - 1])):
        raise InputError(
            f"there are {len(names)} lines above the table. As names they must be {n} of ours, an empty line, and "
            f"{n} of theirs"
        )
    return None


def _team(layout: Layout, cells: Sequence[tuple[int, int]], before: Sequence[str]) -> tuple[str, ...]:
    """`before` is the column or row before `cells`. It may hold the players, where those hold their armies or decks."""
    is_named_twice = len(set(before)) == len(cells) > 1 and all(
        each and not looks_like_a_rating(each) for each in before
    )
    seen: dict[str, tuple[int, int]] = {}
    names = []
    for index, cell in enumerate(cells):
        name, place = layout.sheet.cell(*cell), layout.sheet.place(*cell)
        if not name:
            raise InputError(f"{place} is empty, where a member's name belongs")
        name = f"{before[index]} ({name})" if is_named_twice and before[index] != name else name
        names.append(name[:_LONGEST_NAME])
        if (first := seen.setdefault(folded(name), cell)) != cell:
            raise InputError(f"{layout.sheet.place(*first)} and {place} both name {name[:40]!r}. Tell the two apart")
    return tuple(names)


def _names(layout: Layout) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    ours, theirs = (tuple(label(team, member) for member in range(len(layout.rows))) for team in range(2))
    if layout.labels is None and layout.header is None:
        listed = _listed_names(layout)
        return (listed[0], listed[1]) if listed else None
    if layout.labels is not None:
        left = [layout.sheet.cell(row, layout.labels - 1) for row in layout.rows]
        ours = _team(layout, [(row, layout.labels) for row in layout.rows], left)
    if layout.header is not None:
        headings = [layout.heading(column) for column in layout.columns]
        above = [layout.sheet.cell(row - 1, column) for row, column in headings if row]
        theirs = _team(layout, headings, () if set(above) == set(ours) else above)
    return ours, theirs


def _require_square(layout: Layout) -> None:
    sheet, rows, columns = layout.sheet, layout.rows, layout.columns
    for column in columns[len(rows) :]:
        if len(filled := [row for row in rows if sheet.cell(row, column)]) <= len(rows) // 2:
            raise InputError(f"the table is ragged: {sheet.place(filled[0], column)} lies beyond the other rows' ends")
    span = f"from {sheet.place(rows[0], columns[0])} to {sheet.place(rows[-1], columns[-1])}"
    if len(rows) != len(columns):
        raise InputError(
            f"the table is not square: it has {len(rows)} rows and {len(columns)} columns of ratings, {span}. Both "
            "teams must be of one size, and a row or column of totals must be named Total"
        )
    if layout.header is not None and layout.labels is None:
        spare = layout.heading(columns[-1] + 1)
        if sheet.cell(*spare) and not any(sheet.cell(row, spare[1]) for row in rows):
            raise InputError(f"{sheet.place(*spare)} names a member, but has no ratings under it")


def _summary_in(values: np.ndarray, last_names: list[str]) -> str | None:
    """What the last row and column hold, if they only sum up the others."""
    if len(values) <= 3:
        return None

    def all_are(*statistics: Callable[..., np.ndarray], within: float = 1e-8) -> bool:
        return all(
            any(np.allclose(of(each[:-1, :-1], axis=1), each[:-1, -1], atol=within) for of in statistics)
            for each in (values, values.T)
        )

    if all_are(np.sum) and values[-1].any():
        return "sums"
    if not (spread := np.ptp(values[:-1, :-1])):  # Among equal ratings, any member looks like their mean.
        return None
    if all_are(np.mean, within=spread / 60):  # They are often rounded.
        return "means"
    # A real member may well hold the extremes, so here the names must suggest it too.
    is_suspect = len(set(last_names)) == 1 or sum(bool(_STATISTIC.match(name)) for name in last_names) == 2
    return "minima, maxima or medians" if is_suspect and all_are(np.min, np.max, np.median) else None


def _ratings(layout: Layout) -> Ratings:
    _require_square(layout)
    sheet, names = layout.sheet, _names(layout)
    places = [
        [
            sheet.place(row, column) + (f" ({names[0][i]} against {names[1][j]})" if names else "")
            for j, column in enumerate(layout.columns)
        ]
        for i, row in enumerate(layout.rows)
    ]
    values, is_percent = np.zeros((len(places), len(places))), np.zeros((len(places), len(places)), bool)
    for i, j in np.ndindex(values.shape):
        try:
            values[i, j], is_percent[i, j] = read_rating(sheet.cell(layout.rows[i], layout.columns[j]))
        except InputError as error:
            raise InputError(f"{places[i][j]} {error}") from None
    in_percent = 2 * is_percent.sum() > is_percent.size
    for i, j in np.argwhere((is_percent != in_percent) & (values != 0))[:1]:
        raise InputError(f"{places[i][j]} is {'not ' * int(in_percent)}a percentage, unlike the others")
    if summary := _summary_in(values, [folded(team[-1]) for team in names or ()]):
        raise InputError(
            f"the row and the column of {places[-1][-1]} are the {summary} of the others: name them Total, or "
            "delete them"
        )
    return Ratings(values, bool(in_percent), names, places)


def read_ratings(file: str | os.PathLike[str], table: int | None = None) -> Ratings:
    """The one table of a CSV, TSV, text or XLSX file, or of several the one with this number, from 1."""
    path = user_path(file)
    found = [_without_totals(each) for sheet in read_sheets(path, is_number) for each in find_layouts(sheet)]
    # A number beside a title, or a list of them, is no table, unless there is nothing else.
    found = [each for each in found if min(len(each.rows), len(each.columns)) > 1] or found[-1:]
    if not found:
        raise InputError(f"there is no table of ratings in {path}")
    if table is None and len(found) > 1:
        starts = [
            f"{number} at {each.sheet.place(each.rows[0], each.columns[0])}" for number, each in enumerate(found, 1)
        ]
        raise InputError(
            f"{path} holds {len(found)} tables ({'; '.join(starts[:_MOST_TABLES_LISTED])}). `throwdown advise` takes "
            "one with --table N"
        )
    layout = found[whole_number("--table", 1 if table is None else table, 1, len(found)) - 1]
    try:
        return _ratings(layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
