"""These checks refuse a block that may be more or less than the table. Each names a cell, and a range that would do."""

from functools import partial

import numpy as np

from throwdown_env.errors import InputError
from throwdown_env.games.teams.files.blocks import (
    Block,
    has_players,
    holds_names,
    may_be_header_of_numbers,
    names_a_total,
    range_flag,
)
from throwdown_env.games.teams.files.sheets import column_letters, looks_like_a_rating
from throwdown_env.games.teams.members import folded
from throwdown_env.support.display import listed

MOST_LISTED = 8  # places in one message
_TOTALS = (np.sum, np.mean)
_STATISTICS = (*_TOTALS, np.min, np.max, np.median, np.ptp, np.std, partial(np.std, ddof=1))


def require_only_members(block: Block) -> None:
    """Refuse a block if it is in doubt which of its lines are members. A range from the user settles these doubts."""
    _refuse_hidden_lines(block)
    _refuse_unrated_first_members(block)
    # In a block of 2 × 2, a line too many would leave a single rating.
    if block.is_list or not block.is_square or len(block.rows) < 3:
        return
    _refuse_numbering(block)
    _refuse_summary(block, end=-1)
    _refuse_summary(block, end=0)


def _refuse_hidden_lines(block: Block) -> None:
    sheet = block.sheet
    hidden = [f"row {row + 1}" for row in block.rows if row in sheet.hidden_rows]
    hidden += [f"column {column_letters(column)}" for column in block.columns if column in sheet.hidden_columns]
    if hidden:
        raise InputError(
            f"{listed(hidden[:MOST_LISTED])}: hidden, but in the table. Delete those that do not play, or take all "
            f"with {range_flag(block)}"
        )


def _refuse_unrated_first_members(block: Block) -> None:
    """Refuse two lines of names on both sides, if the inner ones may instead be ratings in words of two more members.

    In the package's picture, words in A2 and B1 may name those members, with row 2 and column B as their ratings.
    """
    header = block.header_row
    names_column = block.names_column
    if header is None or names_column is None or not all(has_players(side) for side in block.sides):
        return
    our_cell = (header, names_column - 1)
    their_cell = (header - 1, names_column)
    ours = block.text(*our_cell)
    theirs = block.text(*their_cell)
    if ours and theirs and folded(ours) != folded(theirs):
        raise InputError(
            f"{block.place(*our_cell)} and {block.place(*their_cell)} may name members, {ours!r} and "
            f"{theirs!r}, whose ratings are not numbers. Rate them, or if their row and column hold more names, take "
            f"the table with {range_flag(block)}"
        )


def _refuse_numbering(block: Block) -> None:
    """Refuse a block whose first row or first column may hold the members' numbers."""
    are_both_numbered = all(may_be_header_of_numbers(side, n_skipped=1) for side in block.sides)
    named_sides = [side for side in block.sides if side.names_column is not None]
    is_one_numbered = len(block.rows) > 3 and any(may_be_header_of_numbers(side) for side in named_sides)
    if are_both_numbered or is_one_numbered:
        without_numbers = range_flag(block, slice(1, None), with_names=False)
        raise InputError(
            f"the row or the column of {block.first_place} may number the members. Give the ratings alone, as in "
            f"{without_numbers}, or if all are ratings, {range_flag(block, with_names=False)}"
        )


def _refuse_summary(block: Block, end: int) -> None:
    """Refuse a block whose row and column at one end, 0 or -1, may sum up the others."""
    ours, theirs = (_full_names(side) for side in block.sides)
    share_a_name = ours[end] != "" and ours[end] == theirs[end] and ours != theirs
    holds_statistics = all(_is_summary(side, end) for side in block.sides)
    if not share_a_name and not holds_statistics:
        return
    if end == 0:
        without_summary = range_flag(block, slice(1, None), with_names=False)
    else:
        without_summary = range_flag(block, slice(-1))
    lines = f"the row and the column of {block.place(block.rows[end], block.columns[end])}"
    if holds_statistics:
        raise InputError(
            f"{lines} may sum up the others. Leave them out with {without_summary}, or if they are members, take all "
            f"with {range_flag(block)}"
        )
    raise InputError(
        f"{lines} are both called {block.name_of(block.rows[end])[:40]!r}, so they may sum up the others. If they are "
        f"members, take all with {range_flag(block)}. If not, leave them out with {without_summary}"
    )


def _full_names(side: Block) -> list[str]:
    """Return the rows' folded names, with their players if they have any: two players may well field the same army."""
    if has_players(side):
        return [folded(f"{side.outer_name_of(row)} {side.name_of(row)}") for row in side.rows]
    return [folded(side.name_of(row)) for row in side.rows]


def _is_summary(side: Block, end: int) -> bool:
    """Tell whether the row at this end holds one statistic of each column's other ratings."""
    values = np.delete(side.values(), end, axis=1)  # The column at this end may be a summary too.
    if np.isnan(values).any():
        return False
    summary = values[end]
    ratings = np.delete(values, end, axis=0)
    spread = np.ptp(ratings)
    if spread == 0:  # Among equal ratings, any member looks like their mean.
        return bool(ratings.any()) and np.allclose(ratings.sum(0), summary)
    # Of two ratings, a third is too often the lower or the higher by chance.
    statistics = _STATISTICS if len(ratings) > 2 else _TOTALS
    rounding = spread / 60  # Means are often rounded. This allows for 0.17 on ratings from 0 to 10.
    return any(np.allclose(statistic(ratings, axis=0), summary, atol=rounding) for statistic in statistics)


def require_whole_table(block: Block) -> None:
    """Refuse a block that lacks a member's ratings, is ragged, or is not square."""
    n_rows, n_columns = block.shape
    largest_square = slice(min(n_rows, n_columns))
    advice = f"Give the table's cells with --range, as in {range_flag(block, largest_square)}"
    missing = _describe_missing_member(block)
    if missing:
        raise InputError(f"{missing}. Every pairing needs a rating. Is it no member? {advice}")
    for spare_column in block.columns[n_rows:]:
        filled_rows = [row for row in block.rows if block.text(row, spare_column)]
        if 0 < len(filled_rows) <= n_rows // 2:
            place = block.place(filled_rows[0], spare_column)
            raise InputError(f"the table is ragged: {place} lies beyond the other rows' ends. {advice}")
    if n_rows != n_columns:
        raise InputError(
            f"the table from {block.first_place} is not square: it has {n_rows} rows and {n_columns} columns of "
            f"ratings, and both teams must be of one size. {advice}"
        )


def _describe_missing_member(block: Block) -> str | None:
    """Describe a line beside the block that seems to be an unrated member of the smaller team, or of both."""
    n_rows, n_columns = block.shape
    ours = _describe_unrated_member(block)
    theirs = _describe_unrated_member(block.transposed)
    if n_rows < n_columns:
        return ours
    if n_rows > n_columns:
        return theirs
    if ours and theirs:  # Beside a square, one such line alone is a remark or a heading.
        return ours
    return None


def _describe_unrated_member(side: Block) -> str | None:
    """Describe a row right after or before the block's that may be a member's, though it lacks ratings."""
    last_row = side.rows[-1]
    spacing = last_row - side.rows[-2] if len(side.rows) > 1 else 1  # Empty rows may run through the table.
    for row in (last_row + 1, last_row + spacing, side.rows[0] - 1):
        name = side.name_of(row)
        if row == side.header_row or names_a_total(name):
            continue
        if not name and not holds_names(side.line(row)):
            continue
        fault = _describe_fault_of_ratings(side, row)
        if fault is None:
            continue
        if name and side.names_column is not None:
            return f"{side.place(row, side.names_column)} names {name!r}, whose ratings are {fault}"
        return f"the ratings of one more member may be meant, but are {fault}"
    return None


def _describe_fault_of_ratings(side: Block, row: int) -> str | None:
    """Say what keeps a row from being all ratings, if anything does."""
    unrated_columns = [column for column in side.columns if not looks_like_a_rating(side.text(row, column))]
    for column in unrated_columns:
        word = side.text(row, column)
        if word:
            return f"not all numbers: {side.place(row, column)} holds {word!r}"
    return "empty" if unrated_columns else None
