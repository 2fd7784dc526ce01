"""A captain's file as grids of text, whatever they hold."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, require_extra

MAX_BYTES = 2**20
MAX_UNPACKED_BYTES = 2**24  # of a workbook
MAX_ROWS, MAX_COLUMNS = 2000, 200
A_DATE = "a date or a time"  # stands for such a cell
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # The first that fits is taken: a table has too few words to judge by.
_RULE = re.compile(r"(?=.*[=-]{3})[:+|=-]{6,}")  # a line drawn under a header
_DELIMITERS = "\t;,|"


class Sheet(NamedTuple):
    name: str  # empty in a text file
    rows: list[list[str]]

    def cell(self, row: int, column: int) -> str:
        return self.rows[row][column] if 0 <= column < len(self.rows[row]) else ""

    def place(self, row: int, column: int) -> str:
        """As a spreadsheet names a cell."""
        letters = chr(64 + column // 26) * (column >= 26) + chr(65 + column % 26)
        return f"cell {letters}{row + 1}" + (f" of the sheet {self.name}" if self.name else "")


def _cleaned(text: str) -> str:
    visible = (
        each for each in unicodedata.normalize("NFC", text) if unicodedata.category(each) != "Cf" or each == "\u200d"
    )
    return " ".join("".join(visible).split())


def _sheet(path: Path, name: str, rows: list[list[str]]) -> Sheet:
    rows = [[] if _RULE.fullmatch("".join("".join(row).split())[:500]) else list(map(_cleaned, row)) for row in rows]
    if any(map(any, rows[MAX_ROWS:])) or any(any(row[MAX_COLUMNS:]) for row in rows):
        raise InputError(f"{path} is too large: the limit is {MAX_ROWS:,} rows and {MAX_COLUMNS} columns")
    return Sheet(name, [row[:MAX_COLUMNS] for row in rows[:MAX_ROWS]])


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date | time | timedelta):
        return A_DATE
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    # A spreadsheet shows 0.6 as 60% where the sign is not quoted. The exponent tells 1.125 from 1,125.
    is_percent = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
    text = f"{value * 100 if is_percent else value:.12g}"
    return text + "0" * bool(re.fullmatch(r"-?\d+\.\d{3}", text)) + "%" * is_percent


def _workbook(path: Path, content: bytes) -> list[Sheet]:
    import openpyxl

    try:
        unpacked = sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is too large: the limit is {MAX_UNPACKED_BYTES // 2**20} MiB, unpacked")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions that it would drop on saving.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            grids = {
                each.title: [
                    list(map(_cell_text, row)) for row in each.iter_rows(max_row=MAX_ROWS + 1, max_col=MAX_COLUMNS + 1)
                ]
                for each in book.worksheets
                if each.sheet_state == "visible"
            }
    except InputError:
        raise
    except Exception as error:  # Zip, XML and openpyxl each have their own kinds.
        raise InputError(f"{path} is damaged, or is no XLSX workbook ({error}). Save it as XLSX or CSV") from None
    return [_sheet(path, name, rows) for name, rows in grids.items()]


def _text(path: Path, content: bytes, is_rating: Callable[[str], bool]) -> Sheet:
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1)
    decoded = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path} is neither text nor an XLSX workbook. Save it as one of those")
    try:
        ways = [
            list(csv.reader(io.StringIO(text, None), delimiter=each, skipinitialspace=True)) for each in _DELIMITERS
        ]
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None
    lines = io.StringIO(text, None).readlines()
    ways += [[re.split(gap, line.strip()) for line in lines] for gap in (r"\s{2,}", r"\s+")]
    # The first way to split it that gives the most ratings.
    return _sheet(
        path, "", max(ways, key=lambda rows: sum(is_rating(cell.strip()) for row in rows[:MAX_ROWS] for cell in row))
    )


def read_sheets(path: Path, is_rating: Callable[[str], bool]) -> list[Sheet]:
    """The visible sheets of a workbook, or the one of a text file."""
    require_extra("sheets", "Reading a table from a file", "charset_normalizer", "openpyxl")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_BYTES // 2**20} MiB")
    return _workbook(path, content) if content.startswith(b"PK\3\4") else [_text(path, content, is_rating)]
