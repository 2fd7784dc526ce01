"""Results as tables: in a terminal, in a notebook and in a report. Users' text is never read as markup."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

WIDTH_OF_A_PIPE = 160


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def signed(value: float, digits: int = 3) -> str:
    """With its sign, unless it rounds to zero."""
    return f"{value:+.{digits}f}" if round(value, digits) else f"{0:.{digits}f}"


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in "\t\r")
    return f"'{cell}" if is_formula and cell else cell


def as_csv(header: list[str], rows: list[list[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_as_text(cell) for cell in row] for row in rows)])
    return text.getvalue()


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    numbers: Sequence[int] = ()  # the columns to align right

    def _html_cell(self, tag: str, column: int, cell: object) -> str:
        text = escape(str(cell))
        if column not in self.numbers:
            return f"<{tag}>{text}</{tag}>"
        figure, _, second_line = text.partition("\n")
        if second_line:
            figure += f" <small>{second_line}</small>"
        return f'<{tag} class="number">{figure}</{tag}>'

    def _html_row(self, tag: str, cells: Sequence[object]) -> str:
        inner = "".join(self._html_cell(tag, column, cell) for column, cell in enumerate(cells))
        return f"<tr>{inner}</tr>"

    def html(self) -> str:
        """Write it for a page. A number's second line, such as its range, is set small."""
        body = [self._html_row("td", row) for row in self.rows]
        return "\n".join(["<table>", self._html_row("th", self.header), *body, "</table>"])

    def for_terminal(self) -> Any:
        from rich import box, table, text

        rule = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)  # Any output's encoding has these.
        drawn = table.Table(box=rule, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, title in enumerate(self.header):
            is_number = column in self.numbers  # Where room is short, names fold and numbers stay whole.
            justify: Any = "right" if is_number else "left"
            drawn.add_column(text.Text(printable(title)), justify=justify, overflow="fold", no_wrap=is_number)
        for row in self.rows:
            drawn.add_row(*(text.Text(printable(str(cell))) for cell in row))
        return drawn


class Preformatted(str):
    """Text whose lines and spaces matter."""


Block = str | Table


def as_html(block: Block) -> str:
    if isinstance(block, Table):
        return block.html()
    return f"<pre>{escape(block)}</pre>" if isinstance(block, Preformatted) else f"<p>{escape(block)}</p>"


def write_blocks(blocks: Iterable[Block], file: Any, width: int) -> None:
    from rich.console import Console

    for block in blocks:
        if isinstance(block, str):
            print(printable(block), file=file)
        else:
            Console(file=file, width=width, force_jupyter=False).print(block.for_terminal())


class Result:
    """`print` and a notebook show it as the command line does."""

    def _blocks(self, width: int) -> Iterable[Block]:
        """Lines of text and tables, for this many columns."""
        raise NotImplementedError

    def __str__(self) -> str:
        write_blocks(self._blocks(WIDTH_OF_A_PIPE), text := io.StringIO(), WIDTH_OF_A_PIPE)
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"  # It may lack a letter of a user's name.
        return text.getvalue().rstrip("\n").encode(encoding, "backslashreplace").decode(encoding)

    def _repr_html_(self) -> str:
        return "\n".join(map(as_html, filter(None, self._blocks(10**6))))
