"""A block is a rectangle of adjoining ratings in a sheet, with names above it and to its left. It may be the table.

Most steps treat rows and columns alike: what is written for the rows runs on the transposed block for the columns. A
*side* is either of the two. The package's docstring has a picture.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from throwdown_env.games.teams.files.sheets import Cell, Sheet, address, looks_like_a_rating, value_or_nan
from throwdown_env.support.shell import shell_words

_TOTAL = re.compile(
    r"(grand |row |column )?(totals?|totaal|totale|sum|summe|somme|suma|gesamt|avg|average|mean|schnitt|durchschnitt|"
    r"mittelwert|moyenne|σ|∑|ø)[.:]?",  # noqa: RUF001
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Block:
    """A block holds the indexes of its ratings and names in a sheet."""

    sheet: Sheet
    rows: list[int]
    columns: list[int]
    header_row: int | None = None  # the row of the columns' names
    names_column: int | None = None  # the column of the rows' names
    is_transposed: bool = False
    is_list: bool = False  # One pairing is in a row, with our member in the column before `names_column`.

    @property
    def transposed(self) -> "Block":
        return Block(
            self.sheet,
            rows=self.columns,
            columns=self.rows,
            header_row=self.names_column,
            names_column=self.header_row,
            is_transposed=not self.is_transposed,
        )

    @property
    def sides(self) -> tuple["Block", "Block"]:
        """The first side has our members as its rows, and the second has theirs."""
        return self, self.transposed

    def _in_sheet(self, row: int, column: int) -> Cell:
        return (column, row) if self.is_transposed else (row, column)

    def text(self, row: int, column: int) -> str:
        return self.sheet.cell(*self._in_sheet(row, column))

    def place(self, row: int, column: int) -> str:
        """Name a cell for a message."""
        return self.sheet.place(*self._in_sheet(row, column))

    @property
    def first_place(self) -> str:
        """Messages name a block by the cell of its first rating."""
        return self.place(self.rows[0], self.columns[0])

    def name_of(self, row: int) -> str:
        """Return the name beside a row, which may be empty."""
        return "" if self.names_column is None else self.text(row, self.names_column)

    def outer_name_of(self, row: int) -> str:
        """Return what stands before a row's name: its player, or in a list our member."""
        return "" if self.names_column is None else self.text(row, self.names_column - 1)

    def line(self, row: int) -> list[str]:
        """Return the texts of any row of the sheet, in this block's columns."""
        return [self.text(row, column) for column in self.columns]

    def values(self) -> np.ndarray:
        """Return the ratings (rows, columns), with NaN for those that cannot be read."""
        values = [list(map(value_or_nan, self.line(row))) for row in self.rows]
        return np.array(values).reshape(-1, len(self.columns))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape counts the members of each team."""
        if not self.is_list:
            return len(self.rows), len(self.columns)
        ours = {self.outer_name_of(row) for row in self.rows}
        theirs = {self.name_of(row) for row in self.rows}
        return len(ours), len(theirs)

    @property
    def size(self) -> int:
        """The size is the number of cells, whereas `shape` counts members."""
        return len(self.rows) * len(self.columns)

    @property
    def is_square(self) -> bool:
        n_ours, n_theirs = self.shape
        return n_ours == n_theirs

    @property
    def is_square_table(self) -> bool:
        """Tell whether the block is square, and more than a single number."""
        return self.is_square and self.size > 1


def holds_names(texts: list[str]) -> bool:
    """Tell whether most of these cells hold words."""
    words = [text for text in texts if text and not looks_like_a_rating(text)]
    return 2 * len(words) > len(texts)


def names_a_total(name: str) -> bool:
    return _TOTAL.fullmatch(name) is not None


def are_players(names: Sequence[str]) -> bool:
    """Tell whether a team's outer names may be those of its players: several words, and all different."""
    are_distinct = len(set(names)) == len(names)
    are_words = all(name and not looks_like_a_rating(name) for name in names)
    return len(names) > 1 and are_distinct and are_words


def has_players(side: Block) -> bool:
    """Tell whether the rows have two columns of names, of which the first may name the players."""
    return are_players([side.outer_name_of(row) for row in side.rows])


def counts_up(numbers: np.ndarray) -> bool:
    """Tell whether these numbers count up in steps of one, from 0 or from 1."""
    if len(numbers) < 2 or numbers[0] not in (0, 1):
        return False
    return bool((np.diff(numbers) == 1).all())


def may_be_header_of_numbers(side: Block, n_skipped: int = 0) -> bool:
    """Tell whether the first row may hold the members' numbers, if its first `n_skipped` cells are left out.

    Such numbers rise, as 1 2 3 or 4 7 9 do, or exceed all ratings, as those on shirts may.
    """
    if side.header_row is not None or len(side.rows) < 2:
        return False
    values = side.values()[:, n_skipped:]
    numbers = values[0]
    if counts_up(numbers):
        return True
    are_distinct = len(set(numbers)) == len(numbers)
    are_whole = not (numbers % 1).any()
    if len(numbers) < 3 or not are_distinct or not are_whole:
        return False
    are_rising = (np.diff(numbers) > 0).all()
    exceed_all_ratings = (numbers.min() > values[1:]).all()
    return bool(are_rising or exceed_all_ratings)


def range_flag(block: Block, members: slice = slice(None), with_names: bool = True) -> str:
    """Write the flag `--range` that takes this slice of the block's rows and of its columns."""
    part = replace(block, rows=block.rows[members], columns=block.columns[members])
    if not with_names:
        part = replace(part, header_row=None, names_column=None)
    return shell_words("--range", whole_range(part))


def _first_line_with_names(side: Block) -> int:
    """Return the first column of a side with its names. For the transposed side, that is a row of the sheet."""
    if side.names_column is None:
        return side.columns[0]
    if side.is_list or has_players(side):
        return side.names_column - 1
    return side.names_column


def whole_range(block: Block) -> str:
    """Name the block's cells, with all lines of names that stand right beside it."""
    top = block.rows[0] if block.is_list else _first_line_with_names(block.transposed)
    left = _first_line_with_names(block)
    corners = f"{address(top, left)}:{address(block.rows[-1], block.columns[-1])}"
    return f"{block.sheet.name}!{corners}" if block.sheet.name else corners
