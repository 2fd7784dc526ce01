"""A captain's file as grids of text, whatever they hold."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, require_extra
from throwdown_env.games.matchup.advice.cells import A_DATE, NOT_CALCULATED, is_number

MAX_BYTES = 2**20
MAX_UNPACKED_BYTES = 2**24  # of a workbook
MAX_ROWS, MAX_COLUMNS, MAX_SHEETS = 2000, 200, 100
_LONGEST_CELL = 100
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # The first that fits is taken: a table has too few words to judge by.
_RULE = re.compile(r"(?=.*[=-]{3})[:+|=-]{6,}")  # a line drawn under a header
_SEPARATORS = ("\t", ";", ",", "|", " {2,}", " +")

Cell = tuple[int, int]  # a row and a column, from 0


def address(row: int, column: int) -> str:
    """As a spreadsheet names a cell."""
    return chr(64 + column // 26) * (column >= 26) + chr(65 + column % 26) + str(row + 1)


class Sheet(NamedTuple):
    name: str  # empty in a text file
    cells: dict[Cell, str]  # without the empty ones
    row_lengths: list[int]  # in a text file, with the empty cells
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()

    def cell(self, row: int, column: int) -> str:
        return self.cells.get((row, column), "")

    def place(self, row: int, column: int) -> str:
        return f"cell {address(row, column)}" + (f" of the sheet {self.name}" if self.name else "")

    def within(self, cell_range: str) -> "Sheet":
        """Only the cells of a range such as `B3:G8` or `Away!B3:G8`."""
        from openpyxl.utils.cell import range_boundaries

        name, _, corners = cell_range.rpartition("!")
        if not re.fullmatch(r"(\$?[A-Za-z]{1,3}\$?[1-9]\d{0,6}):(\$?[A-Za-z]{1,3}\$?[1-9]\d{0,6})", corners.strip()):
            raise InputError(f"--range takes two corners of the table, as in B3:G8, not {cell_range!r}")
        bounds: Any = range_boundaries(corners.strip())
        (left, right), (top, bottom) = sorted(bounds[::2]), sorted(bounds[1::2])
        is_meant = name.strip("' ").casefold() in ("", self.name.casefold())
        inside = (
            cell for cell in self.cells if is_meant and top <= cell[0] + 1 <= bottom and left <= cell[1] + 1 <= right
        )
        return self._replace(cells={cell: self.cells[cell] for cell in inside})


@lru_cache(4096)
def _cleaned(text: str) -> str:
    composed = unicodedata.normalize("NFC", text.strip()[:_LONGEST_CELL])
    return " ".join(
        "".join(each for each in composed if unicodedata.category(each) != "Cf" or each == "\u200d").split()
    )


def _filled(path: Path, texts: Iterable[tuple[Cell, str]]) -> dict[Cell, str]:
    cells = {}
    for (row, column), text in texts:
        if text := _cleaned(text):
            if row >= MAX_ROWS or column >= MAX_COLUMNS:
                raise InputError(f"{path} is too large: the limit is {MAX_ROWS:,} rows and {MAX_COLUMNS} columns")
            cells[row, column] = text
    return cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date | time | timedelta):
        return A_DATE
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    # A format shows 0.6 as 60%, unless its sign is quoted, escaped, or only pads.
    is_percent = "%" in re.sub(r'"[^"]*"|\[[^]]*\]|[\\_*].', "", cell.number_format)
    text = f"{value * 100 if is_percent else value:.12g}"
    return text + "0" * bool(re.fullmatch(r"-?\d+\.\d{3}", text)) + "%" * is_percent  # 1.1250 is not 1,125.


def _worksheet(path: Path, sheet: Any, awaits_calculation: bool) -> Sheet:
    """By openpyxl's own parser. Its read-only sheets drop what is hidden, and the others have no bound on memory."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> Any:
            fields: Any = super().parse_cell(element)
            # Libraries that write formulas leave no value, or a 0 that the next spreadsheet is to replace.
            has_no_value = fields["value"] is None and element.get("t") != "str"
            if element.find(FORMULA_TAG) is not None and (
                has_no_value or (awaits_calculation and fields["value"] == 0)
            ):
                fields["value"] = NOT_CALCULATED
            return fields

    book = sheet.parent
    with sheet._get_source() as source:
        parser = Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        found = (ReadOnlyCell(sheet, **fields) for _, row in parser.parse() for fields in row)
        cells = _filled(path, (((each.row - 1, each.column - 1), _cell_text(each)) for each in found))

    def is_hidden(line: Any) -> bool:
        return line.get("hidden") in ("1", "true") or not float(line.get("ht", line.get("width", 1)))

    rows = frozenset(int(number) - 1 for number, line in parser.row_dimensions.items() if is_hidden(line))
    spans: list[Any] = [each for each in parser.column_dimensions.values() if is_hidden(each)]
    columns = (range(int(each["min"]) - 1, min(int(each["max"]), MAX_COLUMNS)) for each in spans)
    return Sheet(sheet.title, cells, [], rows, frozenset().union(*columns))


def _workbook(path: Path, content: bytes) -> list[Sheet]:
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} is too large: the limit is {MAX_UNPACKED_BYTES // 2**20} MiB, unpacked")
        # openpyxl reports this flag as set where it is missing.
        awaits_calculation = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions that it would drop on saving.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            if len(visible := [each for each in book.worksheets if each.sheet_state == "visible"]) > MAX_SHEETS:
                raise InputError(f"{path} is too large: the limit is {MAX_SHEETS} sheets")
            return [_worksheet(path, each, awaits_calculation) for each in visible]
    except InputError:
        raise
    except Exception as error:  # Zip, XML and openpyxl each have their own kinds.
        raise InputError(f"{path} is damaged, or is no XLSX workbook ({error}). Save it as XLSX or CSV") from None


def _split(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, None)
    if len(separator) == 1:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (re.split(separator, line.strip()) for line in lines)


def _text(path: Path, content: bytes) -> Sheet:
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1)
    decoded = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path} is neither text nor an XLSX workbook. Save it as one of those")

    def n_ratings(separator: str) -> int:
        """A cell that is itself a separator speaks against this one."""
        cells = (cell.strip() for row in islice(_split(text, separator), MAX_ROWS) for cell in row)
        return sum(is_number(cell) - (cell in _SEPARATORS) for cell in cells)

    try:
        separator = max(_SEPARATORS, key=n_ratings)
        rows = enumerate(_split(text, separator))
        kept = ((index, row) for index, row in rows if not _RULE.fullmatch("".join("".join(row).split())[:500]))
        cells = _filled(path, (((index, column), cell) for index, row in kept for column, cell in enumerate(row)))
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return Sheet("", cells, list(map(len, islice(_split(text, separator), MAX_ROWS))))


def read_sheets(path: Path) -> list[Sheet]:
    """The visible sheets of a workbook, or the one of a text file."""
    require_extra("sheets", "Reading a table from a file", "charset_normalizer", "openpyxl")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_BYTES // 2**20} MiB")
    return _workbook(path, content) if content.startswith(b"PK\3\4") else [_text(path, content)]
