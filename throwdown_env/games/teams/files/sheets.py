"""A captain's file as grids of text, and what a cell says."""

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

# These stand for cells of a workbook that have no usable value.
A_DATE, NOT_CALCULATED = "a date or a time", "a formula that was never calculated"

_NUMBER = re.compile(
    r"([+\-]|±(?= ?0[.,]?0*%?$))? ?((?:\d{1,12}(?:[.,]\d{0,20})?|[.,]\d{1,20})(?:[eE][+-]?\d{1,2})?) ?(%?)"
)
_FRACTION = re.compile(r"(\d{1,6}) ?([/\u2044]) ?(\d{1,6})")  # The second slash comes of a sign such as ½.
_TWO_NUMBERS = re.compile(r"\d+(?:[.,]\d+)?%? ?(?:[-:/]|to|\.\.) ?\d+(?:[.,]\d+)?%?")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MEANT_AS_A_RATING = re.compile(r"[^\w]*\d[\W\d]*|[-?+=/]+|#.*[!?A]")
_SAME_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2013\u2014\u2010", "-"))
MAX_BYTES = 2**20
MAX_UNPACKED_BYTES = 2**24  # of a workbook
MAX_ROWS, MAX_COLUMNS, MAX_SHEETS = 2000, 200, 100
_LONGEST_CELL = 100
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # The first that fits is taken: a table has too few words to judge by.
_RULE = re.compile(r"(?=.*[=-]{3})[:+|=-]{6,}")  # a line drawn under a header
_SEPARATORS = ("\t", ";", ",", "|", " {2,}", " +")
Cell = tuple[int, int]  # a row and a column, from 0


class Rating(NamedTuple):
    value: float
    unit: str = ""  # "%", or "/10" for 6/10


def _plain(text: str) -> str:
    """An apostrophe in front makes a spreadsheet keep a sign, and is sometimes saved with it."""
    spaced = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text[:60])
    return unicodedata.normalize("NFKC", spaced).translate(_SAME_SIGNS).removeprefix("'")


@lru_cache(4096)
def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(plain := _plain(text)) or _FRACTION.fullmatch(plain))


@lru_cache(4096)
def looks_like_a_rating(text: str) -> bool:
    """Whether or not it can be read. A name does not."""
    return text in (A_DATE, NOT_CALCULATED) or is_number(text) or bool(_MEANT_AS_A_RATING.fullmatch(_plain(text)))


def read_rating(text: str) -> Rating:
    """Raises `InputError` with the cause, which goes after the cell's name."""
    plain, shown = _plain(text), repr(text[:30])
    if number := _NUMBER.fullmatch(plain):
        if _WITH_THOUSANDS.fullmatch(number[2]):
            raise InputError(
                f"holds {shown}: is its comma a decimal one, or for thousands? Write it with a point, or without"
            )
        return Rating(float(number[2].replace(",", ".")) * (-1 if number[1] == "-" else 1), number[3])
    if (fraction := _FRACTION.fullmatch(plain)) and (above := int(fraction[1])) <= (below := int(fraction[3])) > 0:
        return Rating(above, f"/{below}") if fraction[2] == "/" else Rating(above / below)
    if not text:
        raise InputError("is empty. Every pairing needs a rating")
    if text == NOT_CALCULATED:
        raise InputError(f"holds {text}. Open the file in a spreadsheet, recalculate it, and save it")
    if text == A_DATE:
        raise InputError(f"holds {text}, which a spreadsheet makes of entries such as 10-12. Write one number")
    if _TWO_NUMBERS.fullmatch(plain):
        raise InputError(f"holds {shown}: is that a range or a score? Write one number")
    raise InputError(f"holds {shown}, which is not a number")


@lru_cache(4096)
def value_or_nan(text: str) -> float:
    try:
        return read_rating(text).value
    except InputError:
        return float("nan")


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
