"""Finding the tables in a sheet: where their ratings lie, and where the members' names do."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from throwdown_env.games.matchup.advice.cells import looks_like_a_rating
from throwdown_env.games.matchup.advice.sheets import Sheet

TOTAL = re.compile(
    r"(grand |row |column )?(totals?|totaal|totale|sum|summe|somme|suma|gesamt|avg|average|mean|schnitt|durchschnitt|"
    r"mittelwert|moyenne|σ|∑|ø)[.:]?",  # noqa: RUF001
    re.IGNORECASE,
)


class Layout(NamedTuple):
    """Indexes into a sheet."""

    sheet: Sheet
    rows: list[int]
    columns: list[int]
    header: int | None  # the row of their members' names
    labels: int | None  # the column of ours

    def heading(self, column: int) -> tuple[int, int]:
        """Where a column's name lies. Some programs write no cell for the corner."""
        assert self.header is not None
        lacks_corner = (
            self.labels is not None and len(self.sheet.rows[self.header]) == len(self.sheet.rows[self.rows[0]]) - 1
        )
        return self.header, column - (lacks_corner and bool(self.sheet.cell(self.header, self.labels or 0)))


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _holds_ratings(row: list[str]) -> bool:
    """Names may come first, and a remark last. A header may have a number in its corner."""
    kinds = list(map(looks_like_a_rating, _filled(row)))
    if True not in kinds or row[0].startswith("# "):
        return False
    from_first = kinds[kinds.index(True) :]
    return from_first.count(True) >= from_first.count(False) and (kinds.index(True) < 2 or kinds.count(True) > 1)


def _rating_columns(sheet: Sheet, rows: list[int]) -> tuple[list[int], int | None]:
    """Those of the ratings, and that of the names before them."""
    width = max(len(sheet.rows[row]) for row in rows)
    cells = [_filled([sheet.cell(row, column) for row in rows]) for column in range(width)]
    is_rated = [2 * sum(map(looks_like_a_rating, each)) >= len(each) > 0 for each in cells]
    last = max(column for column in range(width) if any(map(looks_like_a_rating, cells[column])))
    last = max((column for column in range(width) if is_rated[column]), default=last)
    labels = max((column for column in range(last) if cells[column] and not is_rated[column]), default=None)
    return [column for column in range(0 if labels is None else labels + 1, last + 1) if cells[column]], labels


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))


def _layout(sheet: Sheet, rows: list[int]) -> Layout:
    columns, labels = _rating_columns(sheet, rows)
    above = next((row for row in reversed(range(rows[0])) if any(sheet.rows[row])), None)
    n_above = 0 if above is None else len(_filled(sheet.rows[above]))
    header = (
        above if n_above > max(1, len(columns) // 2) or (n_above >= len(columns) == 1 and labels is not None) else None
    )
    header = None if header is not None and _holds_ratings(sheet.rows[header]) else header
    # Members may be numbered, not named.
    top = [sheet.cell(rows[0], column) for column in columns]
    if header is None and len(rows) > 2:
        has_corner = not looks_like_a_rating(top[0]) and _counts_up([sheet.cell(row, columns[0]) for row in rows[1:]])
        if labels is None and (has_corner or not top[0]) and _counts_up(top[1:]):
            header, rows, labels, columns = rows[0], rows[1:], columns[0], columns[1:]
        elif labels is not None and _counts_up(top) and len(rows) > len(columns):
            header, rows = rows[0], rows[1:]
    if labels is None and len(columns) > len(rows) > 1 and _counts_up([sheet.cell(row, columns[0]) for row in rows]):
        labels, columns = columns[0], columns[1:]
    return Layout(sheet, rows, columns, header, labels)


def _runs(sheet: Sheet) -> Iterator[list[int]]:
    """Rows of ratings that no other text parts."""
    run: list[int] = []
    for index, row in enumerate(sheet.rows):
        is_unrated = len(_filled(row)) == 1 and 0 < len(run) < len(_rating_columns(sheet, run[:2])[0]) if run else False
        if _holds_ratings(row) or (is_unrated and len(row) > 1 and run[-1] == index - 1 and len(run) > 1):
            run.append(index)
        elif any(row) and run:
            yield run
            run = []
    yield from [run] if run else []


def _side_by_side(sheet: Sheet, rows: list[int]) -> list[Sheet]:
    """The sheet, cut at the empty columns between tables that lie next to each other."""
    width = max(len(sheet.rows[row]) for row in rows)
    filled = groupby(range(width), lambda column: any(sheet.cell(row, column) for row in rows))
    parts = [part for is_filled, group in filled if is_filled and len(part := list(group)) >= len(rows) - 1 > 0]
    if len(parts) == 1:  # What lies to the right of a whole table, as a legend does, is no part of it.
        cut = sheet._replace(rows=[row[: parts[0][-1] + 1] for row in sheet.rows])
        is_rated = parts[0][-1] + 1 < width and all(_holds_ratings(cut.rows[row]) for row in rows)
        return [cut if is_rated and len(_rating_columns(cut, rows)[0]) >= len(rows) else sheet]
    if not parts:
        return [sheet]
    return [sheet._replace(rows=[[""] * part[0] + row[part[0] : part[-1] + 1] for row in sheet.rows]) for part in parts]


def find_layouts(sheet: Sheet) -> Iterator[Layout]:
    for run in _runs(sheet):
        parts = [[row for _, row in group] for _, group in groupby(enumerate(run), lambda pair: pair[1] - pair[0])]
        # Empty rows part two tables only where what they leave is large enough to be whole.
        n_columns = len(_rating_columns(sheet, run)[0])
        whole = [part for part in parts if len(part) >= max(2, n_columns - 1)]
        for rows in whole if len(whole) > 1 else [run]:
            own = [each for each in _side_by_side(sheet, rows) if any(_holds_ratings(each.rows[row]) for row in rows)]
            yield from (_layout(each, rows) for each in own)
