"""This module reads a captain's table of ratings, with our team as the rows.

What can be read in two ways is refused, with the name of the cell.
"""

import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.games.teams.files.blocks import Block, whole_range
from throwdown_env.games.teams.files.doubts import MOST_LISTED, require_only_members, require_whole_table
from throwdown_env.games.teams.files.finding import find_blocks
from throwdown_env.games.teams.files.loading import read_sheets
from throwdown_env.games.teams.files.names import names_of_table, read_list
from throwdown_env.games.teams.files.sheets import Cell, Rating, Sheet, looks_like_a_rating, read_rating
from throwdown_env.games.teams.members import Names
from throwdown_env.support.files import user_path

_DIVIDED_OUT = "/"  # the unit of a table whose fractions were of different wholes, and have become chances


@dataclass(frozen=True)
class Ratings:
    """This holds a table as its file has it, and where in the file it stands."""

    values: np.ndarray  # (n, n), in `unit`
    unit: str  # "" or "%", a denominator such as "/10", or `_DIVIDED_OUT`
    names: Names | None
    places: list[list[str]]  # each rating's cell, for messages
    cell_range: str  # the table's cells with the names beside them, as `--range` takes them

    @property
    def shown_unit(self) -> str:
        """Return what is written after a value."""
        return "" if self.unit == _DIVIDED_OUT else self.unit

    def chances(self, scale: tuple[float, float] | None = None, advice: str = "") -> np.ndarray:
        """Return the ratings as chances from 0 to 1.

        Args:
            scale: The ratings of a sure loss and of a sure win. Percentages and fractions need none.
            advice: What a user is told to do about plain numbers that need a scale.
        """
        if self.unit == _DIVIDED_OUT and scale and sorted(scale) != [0, 1]:
            raise InputError(
                f"fractions of different wholes, as in the table from {self.places[0][0]}, are chances and take no "
                "--scale"
            )
        low, high = scale or (0, _whole_of(self.unit))
        chances = ((self.values - low) / (high - low)).round(12)
        is_off_scale = (chances < 0) | (chances > 1)
        if not is_off_scale.any():
            return chances
        row, column = np.argwhere(is_off_scale)[0]
        finding = f"{self.places[row][column]} holds {self.values[row, column]:g}{self.shown_unit}"
        if scale or self.unit:
            raise InputError(f"{finding}, which is not on the scale from {low:g} to {high:g}")
        raise InputError(f"{finding}, which is neither a percentage nor a fraction from 0 to 1: {advice}")


def _whole_of(unit: str) -> int:
    """Return the rating of a sure win in this unit."""
    if unit == "%":
        return 100
    if unit in ("", _DIVIDED_OUT):
        return 1
    return int(unit.removeprefix("/"))


def read_ratings(file: str | os.PathLike[str], table: int | None = None, cell_range: str | None = None) -> Ratings:
    """Read the table in a CSV, TSV, text or XLSX file.

    Args:
        file: Its path.
        table: Which of several, counted from 1.
        cell_range: The table's cells, as in `B3:G8`.
    """
    path = user_path(file)
    sheets = read_sheets(path)
    where = str(path)
    if cell_range is not None:
        sheets = [sheet.within(cell_range) for sheet in sheets]
        where = f"{cell_range} of {path}"
    is_range = cell_range is not None
    blocks = [block for sheet in sheets for block in find_blocks(sheet, is_range)]
    _require_numbers(sheets, blocks, where)
    block = _choose_table(path, _likely_tables(blocks), table)
    try:
        if not is_range:
            require_only_members(block)
        return _read_block(block)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _words_in_a_table(sheet: Sheet) -> list[Cell]:
    """List the cells that may hold letter grades: words with other words above them and to their left."""
    words = {cell for cell, text in sheet.cells.items() if not looks_like_a_rating(text)}
    inner_words = []
    for row, column in sorted(words):
        neighbours = {(row - 1, column - 1), (row - 1, column), (row, column - 1)}
        if neighbours <= words:
            inner_words.append((row, column))
    return inner_words


def _require_numbers(sheets: list[Sheet], blocks: list[Block], where: str) -> None:
    """Refuse sheets without a rating, and those whose few numbers stand beside a table of words."""
    if any(block.is_square_table for block in blocks):
        return
    refusal = f"there is no table of ratings in {where}. Ratings must be numbers, such as 7, 0.6 or 60%"
    most_ratings = max((block.size for block in blocks), default=0)
    for sheet in sheets:
        words = _words_in_a_table(sheet)
        if len(words) > most_ratings:
            first_word = words[0]
            raise InputError(f"{refusal}, but {sheet.place(*first_word)} holds {sheet.cell(*first_word)[:30]!r}")
    if not blocks:
        raise InputError(refusal)


def _likely_tables(blocks: list[Block]) -> list[Block]:
    """Leave out the blocks that are no table, such as a number beside a title, a list of numbers or a colour key."""
    grids = [block for block in blocks if min(block.shape) > 1]
    if not grids:
        # Of equal ones take the last, since a title's number stands above the table.
        last_of_the_largest = max(reversed(blocks), key=lambda block: block.size)
        return [last_of_the_largest]
    largest_size = max(block.size for block in grids)
    # A large block that is not square may be the table with a mistake in it, which the user should hear of.
    return [block for block in grids if block.is_square or 2 * block.size > largest_size]


def _choose_table(path: Path, tables: list[Block], number: int | None) -> Block:
    """Return the table with this number, counted from 1, or without a number the only one."""
    if number is not None:
        return tables[whole_number("--table", number, 1, len(tables)) - 1]
    if len(tables) == 1:
        return tables[0]
    starts = [f"{index + 1} at {table.first_place}" for index, table in enumerate(tables[:MOST_LISTED])]
    raise InputError(
        f"{path} holds several tables ({'; '.join(starts)}). `throwdown advise` takes one with --table N, or its "
        "cells with --range"
    )


def _read_block(block: Block) -> Ratings:
    """Read the names and the ratings of a block, which is a table or a list of pairings."""
    names: Names | None
    if block.is_list:
        cells, names = read_list(block)
    else:
        require_whole_table(block)
        cells = list(product(block.rows, block.columns))
        names = names_of_table(block)

    n_members, _ = block.shape
    places = []
    ratings = []
    for index, cell in enumerate(cells):
        place = block.place(*cell)
        if names:
            ours, theirs = names
            member, opponent = divmod(index, n_members)
            place += f" ({ours[member]} against {theirs[opponent]})"
        places.append(place)
        is_first_or_last = index in (0, len(cells) - 1)
        ratings.append(_read_cell(block.text(*cell), place, is_first_or_last))

    values, unit = _in_one_unit(ratings, places)
    shape = (n_members, n_members)
    return Ratings(
        values=np.reshape(values, shape).astype(float),
        unit=unit,
        names=names,
        places=np.reshape(places, shape).tolist(),
        cell_range=whole_range(block),
    )


def _read_cell(text: str, place: str, is_first_or_last: bool) -> Rating:
    """Read one rating. An unreadable first or last one may be the corner of a row and a column that are no members."""
    try:
        return read_rating(text)
    except InputError as error:
        message = f"{place} {error}"
        if is_first_or_last:
            message += ". If its row and column are no members, leave them out with --range"
        raise InputError(message) from None


def _fits_every_unit(rating: Rating) -> bool:
    """Tell whether a rating is a plain 0."""
    return rating.value == 0 and not rating.unit


def _in_one_unit(ratings: list[Rating], places: list[str]) -> tuple[list[float], str]:
    """Return the ratings' values and the unit that they share, or refuse the first that does not fit."""
    units = [rating.unit for rating in ratings if not _fits_every_unit(rating)]
    distinct_units = sorted(set(units))
    usual_unit = max(distinct_units, key=units.count, default="")
    if len(distinct_units) < 2:
        return [rating.value for rating in ratings], usual_unit

    # Fractions of different wholes are chances, which may stand beside plain numbers up to 1.
    plain_numbers = [rating.value for rating in ratings if not rating.unit]
    if "%" not in units and all(abs(number) <= 1 for number in plain_numbers):
        return [rating.value / _whole_of(rating.unit) for rating in ratings], _DIVIDED_OUT

    is_odd = [rating.unit != usual_unit and not _fits_every_unit(rating) for rating in ratings]
    first_odd = is_odd.index(True)
    odd_rating = ratings[first_odd]
    place = places[first_odd]
    if usual_unit == "%":
        raise InputError(f"{place} is not a percentage, unlike the others")
    if odd_rating.unit == "%":
        raise InputError(f"{place} is a percentage, unlike the others")
    raise InputError(
        f"{place} holds {odd_rating.value:g}{odd_rating.unit}, unlike the others. Write each as one number"
    )
