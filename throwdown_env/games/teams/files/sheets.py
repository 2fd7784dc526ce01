"""A sheet is a grid of text from a captain's file. This module also tells what the text of a cell says."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from throwdown_env.errors import InputError

# These texts stand for cells of a workbook that have no usable value.
A_DATE = "a date or a time"
NOT_CALCULATED = "a formula that was never calculated"

_NUMBER = re.compile(
    r"(?P<sign>[+\-]|±(?= ?0[.,]?0*%?$))? ?"  # Only 0 may have the sign ±.
    r"(?P<digits>(?:\d{1,12}(?:[.,]\d{0,20})?|[.,]\d{1,20})(?:[eE][+-]?\d{1,2})?) ?"
    r"(?P<unit>%?)"
)
# NFKC writes a sign such as ½ with the fraction slash, U+2044.
_FRACTION = re.compile(r"(?P<numerator>\d{1,6}) ?(?P<slash>[/\u2044]) ?(?P<denominator>\d{1,6})")
_BEFORE_A_FRACTION_SIGN = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_TWO_NUMBERS = re.compile(r"\d+(?:[.,]\d+)?%? ?(?:[-:/]|to|\.\.) ?\d+(?:[.,]\d+)?%?")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
# This matches digits among signs, signs alone, and a spreadsheet's errors such as #N/A.
_MEANT_AS_A_RATING = re.compile(r"[^\w]*\d[\W\d]*|[-?+=/]+|#.*[!?A]")
_DASHES_TO_MINUS = str.maketrans(dict.fromkeys("\u2212\u2013\u2014\u2010", "-"))
_CORNER = r"\$?([A-Za-z]{1,3})\$?([1-9]\d{0,6})"  # a column's letters and a row's number
_TWO_CORNERS = re.compile(f"{_CORNER}:{_CORNER}")

Cell = tuple[int, int]  # a row and a column, from 0


class Rating(NamedTuple):
    """This is the number in one cell, with the unit that it was written in."""

    value: float
    unit: str = ""  # "%", or "/10" for 6/10


def _normalized(text: str) -> str:
    """Write the start of a cell's text with the plainest digits and signs."""
    spaced = _BEFORE_A_FRACTION_SIGN.sub(" ", text[:60])  # Else 1½ would become 11/2.
    plain = unicodedata.normalize("NFKC", spaced).translate(_DASHES_TO_MINUS)
    # An apostrophe in front makes a spreadsheet keep a sign, and is sometimes saved with it.
    return plain.removeprefix("'")


@lru_cache(4096)
def is_number(text: str) -> bool:
    plain = _normalized(text)
    return bool(_NUMBER.fullmatch(plain) or _FRACTION.fullmatch(plain))


@lru_cache(4096)
def looks_like_a_rating(text: str) -> bool:
    """Tell whether a cell is meant as a rating, whether or not it can be read. A name is not."""
    if text in (A_DATE, NOT_CALCULATED) or is_number(text):
        return True
    return _MEANT_AS_A_RATING.fullmatch(_normalized(text)) is not None


def read_rating(text: str) -> Rating:
    """Read the rating in a cell, or raise an `InputError` whose message is to follow the cell's name."""
    plain = _normalized(text)
    number = _NUMBER.fullmatch(plain)
    if number:
        if _WITH_THOUSANDS.fullmatch(number["digits"]):
            raise InputError(
                f"holds {text[:30]!r}: is its comma a decimal one, or for thousands? Write it with a point, or without"
            )
        size = float(number["digits"].replace(",", "."))
        value = -size if number["sign"] == "-" else size
        return Rating(value, number["unit"])

    fraction = _FRACTION.fullmatch(plain)
    if fraction:
        numerator = int(fraction["numerator"])
        denominator = int(fraction["denominator"])
        is_a_chance = denominator > 0 and numerator <= denominator
        # 6/10 is the rating 6 on a scale of 10, whereas a sign such as ½ is a plain number.
        if is_a_chance and fraction["slash"] == "/":
            return Rating(numerator, f"/{denominator}")
        if is_a_chance:
            return Rating(numerator / denominator)
    raise InputError(_why_unreadable(text))


def _why_unreadable(text: str) -> str:
    if not text:
        return "is empty. Every pairing needs a rating"
    if text == NOT_CALCULATED:
        return f"holds {text}. Open the file in a spreadsheet, recalculate it, and save it"
    if text == A_DATE:
        return f"holds {text}, which a spreadsheet makes of entries such as 10-12. Write one number"
    if _TWO_NUMBERS.fullmatch(_normalized(text)):
        return f"holds {text[:30]!r}: is that a range or a score? Write one number"
    return f"holds {text[:30]!r}, which is not a number"


@lru_cache(4096)
def value_or_nan(text: str) -> float:
    try:
        return read_rating(text).value
    except InputError:
        return float("nan")


def column_letters(column: int) -> str:
    """Name a column as a spreadsheet does: A to Z, then AA to ZZ."""
    n_alphabets, last = divmod(column, 26)
    last_letter = chr(ord("A") + last)
    if n_alphabets <= 0:
        return last_letter
    return chr(ord("A") + n_alphabets - 1) + last_letter


def address(row: int, column: int) -> str:
    """Name a cell as a spreadsheet does, as in `B3`."""
    return f"{column_letters(column)}{row + 1}"


def _read_corners(cell_range: str) -> tuple[range, range]:
    """Return the rows and the columns from one corner of a range to the other, whichever two are given."""
    from openpyxl.utils.cell import column_index_from_string

    _, _, corners = cell_range.rpartition("!")
    match = _TWO_CORNERS.fullmatch(corners.strip())
    if not match:
        raise InputError(f"--range takes two corners of the table, as in B3:G8, not {cell_range!r}")
    first_column, first_row, last_column, last_row = match.groups()
    top, bottom = sorted(map(int, (first_row, last_row)))
    left, right = sorted(map(column_index_from_string, (first_column, last_column)))
    return range(top - 1, bottom), range(left - 1, right)


class Sheet(NamedTuple):
    """This holds the text of one worksheet, or of a whole text file."""

    name: str  # empty in a text file
    cells: dict[Cell, str]  # without the empty ones
    row_lengths: list[int]  # in a text file, with the empty cells
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()

    def cell(self, row: int, column: int) -> str:
        """Return a cell's text, which is empty outside the sheet."""
        return self.cells.get((row, column), "")

    def place(self, row: int, column: int) -> str:
        """Name a cell for a message."""
        if self.name:
            return f"cell {address(row, column)} of the sheet {self.name}"
        return f"cell {address(row, column)}"

    def within(self, cell_range: str) -> "Sheet":
        """Return this sheet with only the cells of a range, such as `B3:G8` or `Away!B3:G8`."""
        rows, columns = _read_corners(cell_range)
        sheet_name, _, _ = cell_range.rpartition("!")
        is_this_sheet = sheet_name.strip("' ").casefold() in ("", self.name.casefold())
        inside = {}
        for (row, column), text in self.cells.items():
            if is_this_sheet and row in rows and column in columns:
                inside[row, column] = text
        return self._replace(cells=inside)
