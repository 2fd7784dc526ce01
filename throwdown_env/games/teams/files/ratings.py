"""A captain's table of ratings, with our team as the rows. What can be read in two ways is refused, by the cell."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.games.teams.files.layouts import (
    Layout,
    find_layouts,
    holds_names,
    may_number_members,
    names_a_total,
)
from throwdown_env.games.teams.files.sheets import (
    Cell,
    Rating,
    Sheet,
    address,
    looks_like_a_rating,
    read_rating,
    read_sheets,
)
from throwdown_env.games.teams.members import Names, folded, label
from throwdown_env.support.display import listed
from throwdown_env.support.files import user_path

_MOST_LISTED = 8
_STATISTICS = np.sum, np.mean, np.min, np.max, np.median, np.ptp, np.std, lambda each, axis: each.std(axis, ddof=1)


@dataclass(frozen=True)
class Ratings:
    values: np.ndarray  # (n, n), in `unit`
    unit: str  # none, "%", as in "/10", or "/" where fractions of different wholes have been divided out
    names: Names | None
    places: list[list[str]]  # each rating's cell, for messages
    cell_range: str  # the table's cells with the names beside them, as `--range` takes them

    def chances(self, scale: tuple[float, float] | None = None, advice: str = "") -> np.ndarray:
        """`scale` holds the ratings of a sure loss and of a sure win. Percentages and fractions need none."""
        if self.unit == "/" and scale and sorted(scale) != [0, 1]:
            raise InputError(f"fractions, as in the table from {self.places[0][0]}, are chances and take no --scale")
        low, high = scale or (0, 100 if self.unit == "%" else int(self.unit[1:] or 1))
        chances = ((self.values - low) / (high - low)).round(12)
        for row, column in np.argwhere((chances < 0) | (chances > 1))[:1]:
            found = f"{self.places[row][column]} holds {self.values[row, column]:g}{self.unit.rstrip('/')}"
            if scale or self.unit:
                raise InputError(f"{found}, which is not on the scale from {low:g} to {high:g}")
            raise InputError(f"{found}, which is neither a percentage nor a fraction from 0 to 1: {advice}")
        return chances


def _range(layout: Layout, rows: slice = slice(None), with_names: bool = True) -> str:
    """The flag for this slice of the table's rows and of its columns."""
    first = [
        (each.rows[rows][0] if each.header is None or not with_names else each.header)
        for each in (layout, layout.transposed)
    ]
    return f"--range {address(*first)}:{address(layout.rows[rows][-1], layout.columns[rows][-1])}"


def _are_players(names: Sequence[str]) -> bool:
    """Tell whether the line before a team's names may name its players, where those name their armies or decks."""
    return len(set(names)) == len(names) > 1 and all(each and not looks_like_a_rating(each) for each in names)


def _has_players(side: Layout) -> bool:
    labels = side.labels
    return labels is not None and _are_players([side.text(row, labels - 1) for row in side.rows])


def _whole_range(layout: Layout) -> str:
    """Name the table's cells, with all lines of names that stand right beside it."""
    first = []
    for side in (layout.transposed, layout):
        if side.labels is None:
            first.append(side.columns[0])
        elif layout.is_list or _has_players(side):
            first.append(side.labels - 1)
        else:
            first.append(side.labels)
    if layout.is_list:
        first[0] = layout.rows[0]
    corners = f"{address(*first)}:{address(layout.rows[-1], layout.columns[-1])}"
    return f"{layout.sheet.name}!{corners}" if layout.sheet.name else corners


def _unrated_first_members(layout: Layout) -> Iterator[str]:
    """The words in the first members' row and column look like a second line of names, such as the armies."""
    header = layout.header
    labels = layout.labels
    if header is None or labels is None or not (_has_players(layout) and _has_players(layout.transposed)):
        return
    sheet = layout.sheet
    ours = sheet.cell(header, labels - 1)
    theirs = sheet.cell(header - 1, labels)
    if ours and theirs and folded(ours) != folded(theirs):
        yield (
            f"{sheet.place(header, labels - 1)} and {sheet.place(header - 1, labels)} may name members, {ours!r} and "
            f"{theirs!r}, whose ratings are not numbers. Rate them, or if their row and column hold more names, take "
            f"the table with --range {shlex.quote(_whole_range(layout))}"
        )


def _summarises(side: Layout, end: int) -> bool:
    """Whether the row at this end holds one statistic of each column's other ratings."""
    values = np.delete(side.values(side.rows), end, 1)
    figures, others = values[end], np.delete(values, end, 0)
    if np.isnan(values).any():
        return False
    if not (spread := np.ptp(others)):  # Among equal ratings, any member looks like their mean.
        return bool(others.any()) and np.allclose(others.sum(0), figures)
    # Means are often rounded. Of two ratings, a third is too often the lower or the higher by chance.
    statistics = _STATISTICS if len(others) > 2 else _STATISTICS[:2]
    return any(np.allclose(of(others, axis=0), figures, atol=spread / 60) for of in statistics)


def _doubts(layout: Layout) -> Iterator[str]:
    """The reasons why these may not all be members. A range settles them."""
    sheet, sides, whole = layout.sheet, (layout, layout.transposed), _range(layout)
    hidden = [f"row {row + 1}" for row in layout.rows if row in sheet.hidden_rows]
    hidden += [f"column {address(0, column)[:-1]}" for column in layout.columns if column in sheet.hidden_columns]
    if hidden:
        yield (
            f"{listed(hidden[:_MOST_LISTED])}: hidden, but in the table. Delete those that do not play, or take all "
            f"with {whole}"
        )
    yield from _unrated_first_members(layout)
    if layout.is_list or not layout.is_square or len(layout.rows) < 3:
        return
    if all(may_number_members(each, 1) for each in sides) or any(
        may_number_members(each) and each.labels is not None and len(each.rows) > 3 for each in sides
    ):
        yield (
            f"the row or the column of {sheet.place(layout.rows[0], layout.columns[0])} may number the members. Give "
            f"the ratings alone, as in {_range(layout, slice(1, None), False)}"
            f", or if all are ratings, {_range(layout, with_names=False)}"
        )
    ours, theirs = ([folded(each.label(row)) for row in each.rows] for each in sides)
    for end, others in ((-1, slice(-1)), (0, slice(1, None))):
        has_one_name = ours[end] == theirs[end] != "" and ours != theirs
        if has_one_name or all(_summarises(each, end) for each in sides):
            yield (
                f"the row and the column of {sheet.place(layout.rows[end], layout.columns[end])} may sum up the "
                f"others. Leave them out with {_range(layout, others, bool(end))}, or if they are members, take all "
                f"with {whole}"
            )


def _unrated_member(side: Layout) -> str | None:
    """Describe a row right after or before the table's that may be a member's, though it lacks ratings."""
    spacing = side.rows[-1] - side.rows[-2] if len(side.rows) > 1 else 1  # Empty rows may run through the table.
    for row in (side.rows[-1] + 1, side.rows[-1] + spacing, side.rows[0] - 1):
        name = side.label(row)
        line = side.line(row)
        if row == side.header or names_a_total(name) or not (name or holds_names(line)):
            continue
        unrated = [column for column in side.columns if not looks_like_a_rating(side.text(row, column))]
        if not unrated:
            continue
        words = [column for column in unrated if side.text(row, column)]
        fault = "empty"
        if words:
            fault = f"not all numbers: {side.sheet.place(*side.at(row, words[0]))} holds {side.text(row, words[0])!r}"
        if name and side.labels is not None:
            return f"{side.sheet.place(*side.at(row, side.labels))} names {name!r}, whose ratings are {fault}"
        return f"the ratings of one more member may be meant, but are {fault}"
    return None


def _require_whole(layout: Layout) -> None:
    sheet = layout.sheet
    n_rows, n_columns = layout.shape
    advice = f"Give the table's cells with --range, as in {_range(layout, slice(min(n_rows, n_columns)))}"
    ours = _unrated_member(layout)
    theirs = _unrated_member(layout.transposed)
    if n_rows < n_columns:
        missing = ours
    elif n_rows > n_columns:
        missing = theirs
    else:  # Beside a square, one such line alone is a remark or a heading.
        missing = ours if theirs else None
    if missing:
        raise InputError(f"{missing}. Every pairing needs a rating. Is it no member? {advice}")
    for column in layout.columns[n_rows:]:
        if 0 < len(filled := [row for row in layout.rows if sheet.cell(row, column)]) <= n_rows // 2:
            raise InputError(
                f"the table is ragged: {sheet.place(filled[0], column)} lies beyond the other rows' ends. {advice}"
            )
    if n_rows != n_columns:
        raise InputError(
            f"the table from {sheet.place(layout.rows[0], layout.columns[0])} is not square: it has {n_rows} rows and "
            f"{n_columns} columns of ratings, and both teams must be of one size. {advice}"
        )


def _team(sheet: Sheet, cells: Sequence[Cell], players: Sequence[str] = ()) -> tuple[str, ...]:
    """`players` is the line before `cells`. It may name the players, where those name their armies or decks."""
    has_players = _are_players(players)
    seen: dict[str, Cell] = {}
    names = []
    for index, cell in enumerate(cells):
        if not (name := sheet.cell(*cell)):
            raise InputError(
                f"{sheet.place(*cell)} is empty, where a member's name belongs. If that is no member, leave it out "
                "with --range"
            )
        names.append(name := f"{players[index]} ({name})" if has_players and players[index] != name else name)
        if (first := seen.setdefault(folded(name), cell)) != cell:
            raise InputError(
                f"{sheet.place(*first)} and {sheet.place(*cell)} both name {name[:40]!r}. Tell the two apart"
            )
    return tuple(names)


def _names_above(layout: Layout) -> Names | None:
    """Above a table without names beside it, ours and then theirs stand in two lines, or one in a line."""
    sheet, n = layout.sheet, len(layout.rows)
    lines: list[list[str]] = [[] for _ in range(layout.rows[0])]
    for (row, _), text in sheet.cells.items():
        if row < len(lines):
            lines[row].append(text)
    filled = [line for line in lines if line and not any(map(looks_like_a_rating, line))]
    if [len(line) for line in filled[-2:]] == [n, n]:
        return tuple(filled[-2]), tuple(filled[-1])
    groups = [tuple(map(", ".join, group)) for is_filled, group in groupby(lines, bool) if is_filled]
    if [len(group) for group in groups[-2:]] == [n, n]:
        return groups[-2], groups[-1]
    if len(names := [name for group in groups for name in group]) == 2 * n:
        return tuple(names[:n]), tuple(names[n:])
    # These names may belong to a larger table, whose last members have no ratings yet.
    if len(filled) == len(names) and (len(names) >= max(n, 4) or (layout.header is not None and len(filled[-1]) > n)):
        raise InputError(
            f"the names above {sheet.place(layout.rows[0], layout.columns[0])} are not {n} of ours and {n} of theirs. "
            f"If all members have their ratings, give those alone with {_range(layout, with_names=False)}"
        )
    return None


def _names(layout: Layout) -> Names | None:
    sheet, header, labels = layout.sheet, layout.header, layout.labels
    if labels is None and ((names := _names_above(layout)) or header is None):
        return names
    ours, theirs = (tuple(label(team, member) for member in range(len(layout.rows))) for team in range(2))
    if labels is not None:
        ours = _team(
            sheet, [(row, labels) for row in layout.rows], [sheet.cell(row, labels - 1) for row in layout.rows]
        )
    if header is not None:
        # Some programs write no cell for the corner.
        is_short = bool(sheet.row_lengths) and sheet.row_lengths[header] == sheet.row_lengths[layout.rows[0]] - 1
        shift = is_short and labels is not None and bool(sheet.cell(header, labels))
        above = [sheet.cell(header - 1, column - shift) for column in layout.columns]
        theirs = _team(
            sheet, [(header, column - shift) for column in layout.columns], () if set(above) == set(ours) else above
        )
    return ours, theirs


def _listed_pairings(layout: Layout) -> tuple[list[list[Cell]], Names]:
    assert layout.labels
    sheet, (column,) = layout.sheet, layout.columns
    found: dict[tuple[str, str], int] = {}
    for row in layout.rows:
        pairing = sheet.cell(row, layout.labels - 1), layout.label(row)
        if (first := found.setdefault(pairing, row)) != row:
            raise InputError(
                f"{sheet.place(first, column)} and {sheet.place(row, column)} both rate {' against '.join(pairing)}"
            )
    ours, theirs = (tuple(dict.fromkeys(team)) for team in zip(*found, strict=True))
    if missing := next(((own, other) for own in ours for other in theirs if (own, other) not in found), None):
        raise InputError(f"no line rates {' against '.join(missing)}")
    if len(ours) != len(theirs):
        raise InputError(
            f"the list has {len(ours)} members of ours and {len(theirs)} of theirs. Both teams must be of one size"
        )
    return [[(found[own, other], column) for other in theirs] for own in ours], (ours, theirs)


def _in_one_unit(ratings: list[Rating], places: list[str]) -> tuple[list[float], str]:
    """0 has every unit. Fractions of different wholes are chances, which may stand beside numbers up to 1."""
    units = [each.unit for each in ratings if each.unit or each.value]
    usual = max(sorted(set(units)), key=units.count, default="")
    if len(set(units)) < 2:
        return [each.value for each in ratings], usual
    if "%" not in units and all(each.unit or abs(each.value) <= 1 for each in ratings):
        return [each.value / int(each.unit[1:] or 1) for each in ratings], "/"
    odd = next(index for index, each in enumerate(ratings) if each.unit != usual and (each.unit or each.value))
    if "%" in (usual, ratings[odd].unit):
        raise InputError(f"{places[odd]} is {'not ' * (usual == '%')}a percentage, unlike the others")
    raise InputError(
        f"{places[odd]} holds {ratings[odd].value:g}{ratings[odd].unit}, unlike the others. Write each as one number"
    )


def _ratings(layout: Layout, is_given: bool) -> Ratings:
    sheet = layout.sheet
    if not is_given and (doubt := next(_doubts(layout), None)):
        raise InputError(doubt)
    names: Names | None
    if layout.is_list:
        cells, names = _listed_pairings(layout)
    else:
        _require_whole(layout)
        cells, names = [[(row, column) for column in layout.columns] for row in layout.rows], _names(layout)
    places, ratings, n = [], [], len(cells)
    for i, j in np.ndindex(n, n):
        places.append(sheet.place(*cells[i][j]) + (f" ({names[0][i]} against {names[1][j]})" if names else ""))
        try:
            ratings.append(read_rating(sheet.cell(*cells[i][j])))
        except InputError as error:
            advice = ". If its row and column are no members, leave them out with --range" * (i == j in (0, n - 1))
            raise InputError(f"{places[-1]} {error}{advice}") from None
    values, unit = _in_one_unit(ratings, places)
    table = np.reshape(values, (n, n)).astype(float)
    return Ratings(table, unit, names, np.reshape(places, (n, n)).tolist(), _whole_range(layout))


def _words_in_a_table(sheet: Sheet) -> list[Cell]:
    """List the cells that may hold letter grades: words with other words above them and to their left."""
    words = {cell for cell, text in sheet.cells.items() if not looks_like_a_rating(text)}
    return [
        (row, column)
        for row, column in sorted(words)
        if {(row - 1, column - 1), (row - 1, column), (row, column - 1)} <= words
    ]


def _require_numbers(sheets: list[Sheet], blocks: list[Layout], where: str) -> None:
    """Refuse sheets without a rating, and those whose few numbers stand beside a table of words."""
    if any(each.is_square and each.size > 1 for each in blocks):
        return
    refusal = f"there is no table of ratings in {where}. Ratings must be numbers, such as 7, 0.6 or 60%"
    most_ratings = max((each.size for each in blocks), default=0)
    for sheet in sheets:
        words = _words_in_a_table(sheet)
        if len(words) > most_ratings:
            raise InputError(f"{refusal}, but {sheet.place(*words[0])} holds {sheet.cell(*words[0])[:30]!r}")
    if not blocks:
        raise InputError(refusal)


def read_ratings(file: str | os.PathLike[str], table: int | None = None, cell_range: str | None = None) -> Ratings:
    """The table in a CSV, TSV, text or XLSX file.

    Args:
        file: Its path.
        table: Which of several, counted from 1.
        cell_range: The table's cells, as in `B3:G8`.
    """
    path = user_path(file)
    is_given = cell_range is not None
    sheets = [each if cell_range is None else each.within(cell_range) for each in read_sheets(path)]
    blocks = [each for sheet in sheets for each in find_layouts(sheet, is_given)]
    _require_numbers(sheets, blocks, f"{cell_range} of {path}" if is_given else str(path))
    # A number beside a title, a list of numbers or a colour key is no table.
    largest = max(reversed(blocks), key=lambda each: (min(each.shape) > 1, each.size))
    found = [each for each in blocks if min(each.shape) > 1 and (each.is_square or 2 * each.size > largest.size)] or [
        largest
    ]
    if table is None and len(found) > 1:
        starts = [
            f"{number} at {each.sheet.place(each.rows[0], each.columns[0])}"
            for number, each in enumerate(found[:_MOST_LISTED], 1)
        ]
        raise InputError(
            f"{path} holds several tables ({'; '.join(starts)}). `throwdown advise` takes one with --table N, or its "
            "cells with --range"
        )
    layout = found[whole_number("--table", 1 if table is None else table, 1, len(found)) - 1]
    try:
        return _ratings(layout, is_given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
