"""This module finds the blocks of ratings in a sheet, and tells their names and totals from their ratings."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, dropwhile, takewhile

import numpy as np
from scipy import ndimage

from throwdown_env.games.teams.files.blocks import (
    Block,
    counts_up,
    holds_names,
    may_be_header_of_numbers,
    names_a_total,
)
from throwdown_env.games.teams.files.sheets import Sheet, looks_like_a_rating

_MOST_BLOCKS = 1000  # The largest are looked at. A sheet with more holds no single table.
_ROUNDING = 0.051  # A total may have been rounded to one decimal.


def find_blocks(sheet: Sheet, is_range: bool) -> list[Block]:
    """Return the sheet's blocks of ratings, in reading order.

    With `is_range`, the sheet holds only the cells of a range that the user has given. A first row and column that
    count 1, 2, 3, … are then taken as names even with a number in their corner.
    """
    if not sheet.cells:
        return []
    filled_rows = sorted({row for row, _ in sheet.cells})
    filled_columns = sorted({column for _, column in sheet.cells})
    all_rows = list(range(filled_rows[-1] + 1))
    all_columns = list(range(filled_columns[-1] + 1))
    blocks = _blocks_among(sheet, all_rows, all_columns, is_range)

    n_tables = sum(block.is_square_table for block in blocks)
    if blocks and n_tables < 2:  # Empty lines may run through one table, so look again without them.
        joined_blocks = _blocks_among(sheet, filled_rows, filled_columns, is_range)
        largest_joined = joined_blocks[0]
        is_whole_table = largest_joined.is_square and np.isfinite(largest_joined.values()).all()
        # The second look wins if it finds a complete table, or if the first one's largest block is none.
        if is_whole_table or not blocks[0].is_square_table:
            blocks = joined_blocks
    return sorted(blocks, key=lambda block: (block.rows[0], block.columns[0]))


def _area(box: tuple[slice, slice]) -> int:
    down, across = box
    return (down.stop - down.start) * (across.stop - across.start)


def _blocks_among(sheet: Sheet, rows: list[int], columns: list[int], is_range: bool) -> list[Block]:
    """Find the blocks as if the sheet had only these rows and columns. The largest comes first."""
    is_rated = np.zeros((rows[-1] + 1, columns[-1] + 1), bool)
    for cell, text in sheet.cells.items():
        is_rated[cell] = looks_like_a_rating(text)
    regions, _ = ndimage.label(is_rated[np.ix_(rows, columns)])
    boxes = sorted(ndimage.find_objects(regions), key=_area, reverse=True)

    blocks = []
    is_used = np.zeros_like(is_rated)
    for down, across in boxes[:_MOST_BLOCKS]:
        box_rows = rows[down]
        box_columns = columns[across]
        if is_used[np.ix_(box_rows, box_columns)].any():
            continue
        block = _framed(Block(sheet, box_rows, box_columns), is_range)
        used_rows = [*box_rows, *block.rows]  # A list may have grown past its box.
        is_used[np.ix_(used_rows, box_columns)] = True
        blocks.append(block)
    return blocks


def _on_columns(step: Callable[[Block], Block], block: Block) -> Block:
    """Do to the columns what a step does to the rows."""
    return step(block.transposed).transposed


def _framed(block: Block, is_range: bool) -> Block:
    """Find the names around a box of numbers, and take from it the lines that are no ratings."""
    # Names in words come first, since lists and totals are known by them.
    block = _on_columns(_with_header, block)
    block = _with_header(block)
    as_list = _as_list(block)
    if as_list is not None:
        return as_list
    block = _on_columns(_without_totals, block)
    block = _without_totals(block)
    block = _without_remarks(block)
    block = _without_totals(block)  # A remark may have stood below them.
    # Names in numbers come last, since they are known by the block's shape and by its ratings.
    block = _with_numbered_teams(block, is_range)
    block = _with_numbered_header(block)
    return _on_columns(_with_numbered_header, block)


def _first_row_as_header(block: Block) -> Block:
    return replace(block, header_row=block.rows[0], rows=block.rows[1:])


def _with_header(block: Block) -> Block:
    """Find the row of names: the nearest filled one above the block, if that holds names."""
    first_row = block.rows[0]
    # A few numbers among the names make the header a part of the block.
    if len(block.rows) > 1 and holds_names(block.line(first_row)):
        return _first_row_as_header(block)
    for row in reversed(range(first_row)):
        texts = block.line(row)
        if holds_names(texts):
            return replace(block, header_row=row)
        if any(texts):
            break
    return block


def _with_numbered_header(block: Block) -> Block:
    """Take the first row as the header if there is a row too many, and it has no name or numbers the members."""
    if len(block.rows) <= len(block.columns):
        return block
    is_unnamed = block.header_row is None and block.names_column is not None and not block.name_of(block.rows[0])
    if is_unnamed or may_be_header_of_numbers(block):
        return _first_row_as_header(block)
    return block


def _with_numbered_teams(block: Block, is_range: bool) -> Block:
    """Take the first row and the first column as names, if both number the members."""
    if not all(may_be_header_of_numbers(side, n_skipped=1) for side in block.sides):
        return block
    # With a number in its corner, the block may be all ratings, and stays so. The exception is a range that the user
    # has given, if its first row and column both count up for three members or more.
    has_number_in_corner = looks_like_a_rating(block.text(block.rows[0], block.columns[0]))
    is_long_count = len(block.rows) > 3 and all(counts_up(side.values()[0, 1:]) for side in block.sides)
    if has_number_in_corner and not (is_range and is_long_count):
        return block
    block = _first_row_as_header(block)
    return _on_columns(_first_row_as_header, block)


def _ends_with_total(block: Block) -> bool:
    """Tell whether the last row is a total: by its name, or if it has none, by being the others' sum or mean."""
    if block.names_column is None:
        return False
    name = block.name_of(block.rows[-1])
    if name:
        return names_a_total(name)
    values = block.values()
    is_readable = np.isfinite(values).all(0)
    if not is_readable.any():
        return False
    last_values = values[-1, is_readable]
    ratings = values[:-1]
    is_sum = np.allclose(ratings.sum(0)[is_readable], last_values, atol=_ROUNDING)
    is_mean = np.allclose(ratings.mean(0)[is_readable], last_values, atol=_ROUNDING)
    return is_sum or is_mean


def _without_totals(block: Block) -> Block:
    while len(block.rows) > 1 and _ends_with_total(block):
        block = replace(block, rows=block.rows[:-1])
    return block


def _is_mostly_rated(block: Block, row: int) -> bool:
    n_ratings = sum(map(looks_like_a_rating, block.line(row)))
    return 2 * n_ratings > len(block.columns)


def _without_remarks(block: Block) -> Block:
    """Drop spare rows with few ratings from both ends, since a title or a colour key may touch the block."""
    if len(block.rows) <= len(block.columns):
        return block
    rated_rows = [row for row in block.rows if _is_mostly_rated(block, row)]
    if not rated_rows:
        return block
    kept_rows = [row for row in block.rows if rated_rows[0] <= row <= rated_rows[-1]]
    return replace(block, rows=kept_rows)


def _as_list(block: Block) -> Block | None:
    """Read one column of ratings, after two columns of names that repeat, as a list of pairings."""
    has_room_for_two_names = block.names_column is not None and block.names_column > 0
    if len(block.columns) > 1 or not has_room_for_two_names:
        return None

    def members(row: int) -> tuple[str, str]:
        return block.outer_name_of(row), block.name_of(row)

    def names_two_members(row: int) -> bool:
        return all(members(row))

    # The list goes on above and below the numbers for as long as its rows name two members.
    first_row = block.rows[0]
    last_row = block.rows[-1]
    above = takewhile(names_two_members, reversed(range(first_row)))
    within = filter(names_two_members, range(first_row, last_row + 1))
    below = takewhile(names_two_members, count(last_row + 1))
    rows = sorted([*above, *within, *below])
    rated_members = {name for row in block.rows for name in members(row)}
    entries = [block.line(row) for row in rows]

    def is_heading(row: int) -> bool:
        # A heading has a word for its rating, but so may a pairing, such as "tbd". Unlike that, a heading names no
        # rated member, and no other row has its word.
        entry = block.line(row)
        return holds_names(entry) and rated_members.isdisjoint(members(row)) and entries.count(entry) == 1

    as_list = replace(block, rows=list(dropwhile(is_heading, rows)), is_list=True)
    names_repeat = len(as_list.rows) > max(as_list.shape)
    return as_list if names_repeat else None
