"""Finding the tables in a sheet. A table is a block of adjoining ratings, with names above it and to its left.

Rows and columns are treated alike: what is written for the rows runs on the transposed layout for the columns.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile

import numpy as np
from scipy import ndimage

from throwdown_env.games.teams.files.sheets import Cell, Sheet, looks_like_a_rating, value_or_nan

_TOTAL = re.compile(
    r"(grand |row |column )?(totals?|totaal|totale|sum|summe|somme|suma|gesamt|avg|average|mean|schnitt|durchschnitt|"
    r"mittelwert|moyenne|σ|∑|ø)[.:]?",  # noqa: RUF001
    re.IGNORECASE,
)
_MOST_BLOCKS = 1000  # The largest are looked at. A sheet with more holds no single table.


@dataclass(frozen=True)
class Layout:
    """Indexes into a sheet."""

    sheet: Sheet
    rows: list[int]
    columns: list[int]
    header: int | None = None  # the row of the columns' names
    labels: int | None = None  # the column of the rows' names
    is_transposed: bool = False
    is_list: bool = False  # One pairing is in a row, with our member in the column before `labels`.

    @property
    def transposed(self) -> "Layout":
        return Layout(self.sheet, self.columns, self.rows, self.labels, self.header, not self.is_transposed)

    def at(self, row: int, column: int) -> Cell:
        return (column, row) if self.is_transposed else (row, column)

    def text(self, row: int, column: int) -> str:
        return self.sheet.cell(*self.at(row, column))

    def label(self, row: int) -> str:
        return "" if self.labels is None else self.text(row, self.labels)

    def line(self, row: int) -> list[str]:
        return [self.text(row, column) for column in self.columns]

    def values(self, rows: list[int]) -> np.ndarray:
        return np.array([list(map(value_or_nan, self.line(row))) for row in rows]).reshape(-1, len(self.columns))

    @property
    def shape(self) -> tuple[int, int]:
        if self.is_list and self.labels:
            return len({self.text(row, self.labels - 1) for row in self.rows}), len(set(map(self.label, self.rows)))
        return len(self.rows), len(self.columns)

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.columns)

    @property
    def is_square(self) -> bool:
        return self.shape[0] == self.shape[1]


def holds_names(cells: list[str]) -> bool:
    return 2 * sum(bool(cell) and not looks_like_a_rating(cell) for cell in cells) > len(cells)


def _with_header(layout: Layout) -> Layout:
    """A few numbers among the names make the header a part of the block."""
    if len(layout.rows) > 1 and holds_names(layout.line(layout.rows[0])):
        return replace(layout, header=layout.rows[0], rows=layout.rows[1:])
    above = next((row for row in reversed(range(layout.rows[0])) if any(layout.line(row))), None)
    return replace(layout, header=above) if above is not None and holds_names(layout.line(above)) else layout


def _counts_up(numbers: np.ndarray) -> bool:
    return len(numbers) > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def may_number_members(layout: Layout, skipped: int = 0) -> bool:
    """Whether the first row, after `skipped` cells, may be a header of numbers: in order, or beyond all ratings."""
    if layout.header is not None or len(layout.rows) < 2:
        return False
    values = layout.values(layout.rows)[:, skipped:]
    top = values[0]
    are_distinct = len(top) > 2 and len(set(top)) == len(top) and not (top % 1).any()
    return _counts_up(top) or (are_distinct and bool((np.diff(top) > 0).all() or (top.min() > values[1:]).all()))


def _first_row_as_header(layout: Layout) -> Layout:
    return replace(layout, header=layout.rows[0], rows=layout.rows[1:])


def _with_numbered_header(layout: Layout) -> Layout:
    """One row too many, which has no name or holds numbers of members."""
    is_unnamed = layout.header is None and layout.labels is not None and not layout.label(layout.rows[0])
    is_spare = len(layout.rows) > len(layout.columns) and (is_unnamed or may_number_members(layout))
    return _first_row_as_header(layout) if is_spare else layout


def _with_numbered_teams(layout: Layout, is_given: bool) -> Layout:
    """With a number in its corner, the block may as well be all ratings. Inside a range, only a long count is not."""
    sides = layout, layout.transposed
    if not all(may_number_members(each, 1) for each in sides):
        return layout
    is_counted = len(layout.rows) > 3 and all(_counts_up(each.values(each.rows[:1])[0, 1:]) for each in sides)
    if looks_like_a_rating(layout.line(layout.rows[0])[0]) and not (is_given and is_counted):
        return layout
    return _first_row_as_header(_first_row_as_header(layout).transposed).transposed


def names_a_total(name: str) -> bool:
    return _TOTAL.fullmatch(name) is not None


def _is_total(layout: Layout, row: int) -> bool:
    """By its name, or where it alone has none, by its figures."""
    if layout.labels is None or layout.label(row):
        return names_a_total(layout.label(row))
    values = layout.values(layout.rows)
    figures, others = values[-1], values[:-1]
    known = np.isfinite(values).all(0)
    return known.any() and any(
        np.allclose(of(others, 0)[known], figures[known], atol=0.051) for of in (np.sum, np.mean)
    )


def _without_totals(layout: Layout) -> Layout:
    while len(layout.rows) > 1 and _is_total(layout, layout.rows[-1]):
        layout = replace(layout, rows=layout.rows[:-1])
    return layout


def _without_remarks(layout: Layout) -> Layout:
    """A title or a colour key may touch the block with a number or two."""
    rows = layout.rows
    rated = [2 * sum(map(looks_like_a_rating, layout.line(row))) > len(layout.columns) for row in rows]
    if True in rated:
        rows = rows[rated.index(True) : len(rated) - rated[::-1].index(True)]
    return replace(layout, rows=rows) if len(layout.rows) > len(layout.columns) else layout


def _as_list(layout: Layout) -> Layout | None:
    """Read one column of ratings, after two columns of names that repeat, as a list of pairings."""
    labels = layout.labels
    if len(layout.columns) > 1 or not labels:
        return None

    def members(row: int) -> tuple[str, str]:
        return layout.text(row, labels - 1), layout.label(row)

    def is_pairing(row: int) -> bool:
        return all(members(row))

    above = takewhile(is_pairing, reversed(range(layout.rows[0])))
    below = takewhile(is_pairing, range(layout.rows[-1] + 1, len(layout.sheet.cells)))
    rows = sorted([*above, *filter(is_pairing, range(layout.rows[0], layout.rows[-1] + 1)), *below])
    rated = {name for row in layout.rows for name in members(row)}
    entries = [layout.line(row) for row in rows]

    def is_heading(row: int) -> bool:
        """A pairing may hold a word too, such as "tbd". Then a name in it, or that word, comes again."""
        entry = layout.line(row)
        return holds_names(entry) and rated.isdisjoint(members(row)) and entries.count(entry) == 1

    pairings = list(dropwhile(is_heading, rows))
    found = replace(layout, rows=pairings, is_list=True)
    return found if len(found.rows) > max(found.shape) else None


def _framed(block: Layout, is_given: bool) -> Layout:
    layout = _with_header(_with_header(block.transposed).transposed)
    if listed := _as_list(layout):
        return listed
    layout = _without_totals(_without_totals(layout.transposed).transposed)
    layout = _with_numbered_teams(_without_totals(_without_remarks(layout)), is_given)
    return _with_numbered_header(_with_numbered_header(layout).transposed).transposed


def _tables(sheet: Sheet, rows: list[int], columns: list[int], is_given: bool) -> Iterator[Layout]:
    """As if the sheet had only these rows and columns. The largest comes first."""
    is_rated = np.zeros((rows[-1] + 1, columns[-1] + 1), bool)
    for cell, text in sheet.cells.items():
        is_rated[cell] = looks_like_a_rating(text)
    boxes = ndimage.find_objects(ndimage.label(is_rated[np.ix_(rows, columns)])[0])
    boxes.sort(key=lambda box: (box[0].start - box[0].stop) * (box[1].stop - box[1].start))
    is_taken = np.zeros_like(is_rated)
    for down, across in boxes[:_MOST_BLOCKS]:
        if not is_taken[np.ix_(rows[down], columns[across])].any():
            layout = _framed(Layout(sheet, rows[down], columns[across]), is_given)
            is_taken[np.ix_(rows[down] + layout.rows, columns[across])] = True
            yield layout


def find_layouts(sheet: Sheet, is_given: bool) -> list[Layout]:
    """The sheet's blocks of ratings, in reading order. With `is_given`, it holds only the cells of a user's range."""
    if not sheet.cells:
        return []
    rows, columns = (sorted(set(each)) for each in zip(*sheet.cells, strict=True))
    found = list(_tables(sheet, list(range(rows[-1] + 1)), list(range(columns[-1] + 1)), is_given))
    if found and sum(each.is_square and each.size > 1 for each in found) < 2:  # Empty lines may run through one table.
        joined = list(_tables(sheet, rows, columns, is_given))
        is_whole = joined[0].is_square and np.isfinite(joined[0].values(joined[0].rows)).all()
        found = joined if is_whole or not found[0].is_square or found[0].size == 1 else found
    return sorted(found, key=lambda each: (each.rows[0], each.columns[0]))
