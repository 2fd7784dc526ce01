"""This module loads a captain's file, which is an XLSX workbook or text, as sheets of a bounded size."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from throwdown_env.errors import InputError, require_extra
from throwdown_env.games.teams.files.sheets import A_DATE, NOT_CALCULATED, Cell, Sheet, is_number

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell

MAX_BYTES = 2**20
MAX_UNPACKED_BYTES = 2**24  # of a workbook
MAX_ROWS = 2000
MAX_COLUMNS = 200
MAX_SHEETS = 100
_LONGEST_CELL = 100
_ZERO_WIDTH_JOINER = "\u200d"  # Emoji and some scripts need it.

_START_OF_A_ZIP = b"PK\3\4"
_LITERALS_OF_A_FORMAT = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].')  # what is quoted, bracketed, escaped, or only pads
_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # The first that fits is taken: a table has too few words to judge by.
_VISIBLE_SEPARATORS = (";", ",", "|")
# Of those that score equally, the first is taken. The last two are regular expressions.
_SEPARATORS = ("\t", *_VISIBLE_SEPARATORS, " {2,}", " +")
_RULE = re.compile(r"(?=.*[=-]{3})[:+|=-]{6,}")  # a line drawn under a header


def read_sheets(path: Path) -> list[Sheet]:
    """Return the visible sheets of a workbook, or the one sheet of a text file."""
    require_extra("sheets", "Reading a table from a file", "charset_normalizer", "openpyxl")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_BYTES // 2**20} MiB")
    if not content.startswith(_START_OF_A_ZIP):
        return [_read_text(path, content)]
    try:
        return _read_workbook(path, content)
    except InputError:
        raise
    except Exception as error:  # Zip, XML and openpyxl each have their own kinds.
        raise InputError(f"{path} is damaged, or is no XLSX workbook ({error}). Save it as XLSX or CSV") from None


def _is_needless_mark(character: str) -> bool:
    """Tell whether a character only formats, as a mark of direction or of byte order does."""
    return unicodedata.category(character) == "Cf" and character != _ZERO_WIDTH_JOINER


@lru_cache(4096)
def _cleaned(text: str) -> str:
    """Return the start of a cell's text, with single spaces and without invisible marks."""
    composed = unicodedata.normalize("NFC", text.strip()[:_LONGEST_CELL])
    visible = "".join(character for character in composed if not _is_needless_mark(character))
    return " ".join(visible.split())


def _filled_cells(path: Path, texts: Iterable[tuple[Cell, str]]) -> dict[Cell, str]:
    """Collect the cells that are not empty, and stop at the first that lies beyond the limits."""
    cells = {}
    for (row, column), raw_text in texts:
        text = _cleaned(raw_text)
        if not text:
            continue
        if row >= MAX_ROWS or column >= MAX_COLUMNS:
            raise InputError(f"{path} is too large: the limit is {MAX_ROWS:,} rows and {MAX_COLUMNS} columns")
        cells[row, column] = text
    return cells


def _read_workbook(path: Path, content: bytes) -> list[Sheet]:
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_UNPACKED_BYTES // 2**20} MiB, unpacked")
    # This flag is read from the XML, since openpyxl reports it as set where it is missing.
    awaits_calculation = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of styles and extensions that it would drop on saving.
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        worksheets = [worksheet for worksheet in book.worksheets if worksheet.sheet_state == "visible"]
        if len(worksheets) > MAX_SHEETS:
            raise InputError(f"{path} is too large: the limit is {MAX_SHEETS} sheets")
        return [_read_worksheet(path, worksheet, awaits_calculation) for worksheet in worksheets]


def _read_worksheet(path: Path, worksheet: Any, awaits_calculation: bool) -> Sheet:
    """Read a worksheet with openpyxl's private parser, for which there are no types.

    Its public read-only sheets drop what is hidden, and its other sheets have no bound on memory.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> Any:
            fields: Any = super().parse_cell(element)
            # Libraries that write formulas leave no value, or a 0 that the next spreadsheet is to replace.
            is_formula = element.find(FORMULA_TAG) is not None
            has_no_value = fields["value"] is None and element.get("t") != "str"
            is_placeholder = awaits_calculation and fields["value"] == 0
            if is_formula and (has_no_value or is_placeholder):
                fields["value"] = NOT_CALCULATED
            return fields

        def texts(self) -> Iterator[tuple[Cell, str]]:
            for _, row in self.parse():
                for fields in row:
                    cell = ReadOnlyCell(worksheet, **fields)
                    yield (cell.row - 1, cell.column - 1), _cell_text(cell)

    book = worksheet.parent
    with worksheet._get_source() as source:
        parser = Parser(
            source,
            worksheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        cells = _filled_cells(path, parser.texts())

    hidden_rows = {int(number) - 1 for number, row in parser.row_dimensions.items() if _is_hidden(row)}
    hidden_columns: set[int] = set()
    for columns in parser.column_dimensions.values():
        if _is_hidden(columns):
            start = int(columns["min"]) - 1
            stop = min(int(columns["max"]), MAX_COLUMNS)
            hidden_columns.update(range(start, stop))
    return Sheet(worksheet.title, cells, [], frozenset(hidden_rows), frozenset(hidden_columns))


def _is_hidden(attributes: Mapping[str, str]) -> bool:
    """Tell whether a row or some columns are marked as hidden, or have no height or width."""
    if attributes.get("hidden") in ("1", "true"):
        return True
    size = attributes.get("ht", attributes.get("width", "1"))
    return float(size) == 0


def _cell_text(cell: "ReadOnlyCell") -> str:
    """Write the value of a workbook's cell as a text file would hold it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, date | time | timedelta):
        return A_DATE
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # A format shows 0.6 as 60%, unless its sign is a literal.
    is_percentage = "%" in _LITERALS_OF_A_FORMAT.sub("", cell.number_format)
    shown_value = value * 100 if is_percentage else value
    text = f"{shown_value:.12g}"
    if _THREE_DECIMALS.fullmatch(text):
        text += "0"  # 1.1250 is not 1,125.
    return f"{text}%" if is_percentage else text


def _read_text(path: Path, content: bytes) -> Sheet:
    """Read a text file, with the separator that yields the most numbers."""
    text = _decoded(content)
    if text is None or "\0" in text:
        raise InputError(f"{path} is neither text nor an XLSX workbook. Save it as one of those")
    try:
        separator = max(_SEPARATORS, key=lambda candidate: _score_separator(text, candidate))
        cells = _filled_cells(path, _texts_of_cells(text, separator))
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None
    row_lengths = [len(row) for row in islice(_split(text, separator), MAX_ROWS)]
    return Sheet("", cells, row_lengths)


def _decoded(content: bytes) -> str | None:
    """Decode a file in the first of `_ENCODINGS` that fits it, if any does."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1)
    if not readings:
        return None
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def _split(text: str, separator: str) -> Iterator[list[str]]:
    """Return the rows of a text, each as a list of its cells."""
    lines = io.StringIO(text, newline=None)
    if len(separator) == 1:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (re.split(separator, line.strip()) for line in lines)


def _score_separator(text: str, separator: str) -> int:
    """Count the numbers that a separator yields. A cell that is itself a separator speaks against this one."""
    score = 0
    for row in islice(_split(text, separator), MAX_ROWS):
        for cell in map(str.strip, row):
            if is_number(cell):
                score += 1
            elif cell in _VISIBLE_SEPARATORS:
                score -= 1
    return score


def _texts_of_cells(text: str, separator: str) -> Iterator[tuple[Cell, str]]:
    """Yield each cell with its text, but for the lines that are only drawn under a header."""
    for row, texts in enumerate(_split(text, separator)):
        without_spaces = "".join("".join(texts).split())
        if _RULE.fullmatch(without_spaces[:500]):
            continue
        for column, cell_text in enumerate(texts):
            yield (row, column), cell_text
