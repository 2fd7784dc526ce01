"""This module shows results as text and tables: in a terminal, in a notebook and in a report.

Users' text is never read as markup.
"""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple, TextIO

if TYPE_CHECKING:
    import rich.table

WIDTH_OF_A_PIPE = 160
_WIDTH_OF_A_NOTEBOOK = 10**6  # A browser wraps the lines itself.

# Rich's template for a table's borders. It draws only dashes under the header, which any output's encoding has.
_BORDERS = "    \n    \n -- \n" + "    \n" * 5


def printable(text: str) -> str:
    """Return the text with its control characters escaped, since a terminal would obey them. Line breaks stay."""
    characters = []
    for character in text:
        if character.isprintable() or character == "\n":
            characters.append(character)
        else:
            characters.append(repr(character)[1:-1])
    return "".join(characters)


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Join the items as a sentence does: "a, b and c". If an item has a comma of its own, semicolons part them."""
    if len(items) == 1:
        return items[0]
    separator = "; " if any(", " in item for item in items) else ", "
    all_but_last = separator.join(items[:-1])
    return f"{all_but_last} {conjunction} {items[-1]}"


def with_sign(value: float, digits: int = 3) -> str:
    """Format a number with its sign, unless it rounds to zero."""
    if round(value, digits) == 0:
        return f"{0:.{digits}f}"
    return f"{value:+.{digits}f}"


def _safe_for_spreadsheets(cell: object) -> object:
    """Quote a text that starts like a formula, since a spreadsheet would run it."""
    if not isinstance(cell, str):
        return cell
    if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")):
        return f"'{cell}"
    return cell


def as_csv(header: list[str], rows: list[list[object]]) -> str:
    """Return the text of a CSV file, in which no cell of `rows` is a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow([_safe_for_spreadsheets(cell) for cell in row])
    return text.getvalue()


class Table(NamedTuple):
    """A table shows the same cells as HTML and in a terminal."""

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
        """Return the table as HTML. A number's second line, such as its range, is set small."""
        header = self._html_row("th", self.header)
        body = [self._html_row("td", row) for row in self.rows]
        return "\n".join(["<table>", header, *body, "</table>"])

    def for_terminal(self) -> "rich.table.Table":
        """Return the table as Rich prints it. Where room is short, names fold and numbers stay whole."""
        import rich.table
        from rich.box import Box
        from rich.text import Text

        table = rich.table.Table(box=Box(_BORDERS, ascii=True), show_edge=False, pad_edge=False, collapse_padding=True)
        for column, title in enumerate(self.header):
            is_number = column in self.numbers
            table.add_column(
                Text(printable(title)),
                justify="right" if is_number else "left",
                overflow="fold",
                no_wrap=is_number,
            )
        for row in self.rows:
            cells = [Text(printable(str(cell))) for cell in row]
            table.add_row(*cells)
        return table


class Preformatted(str):
    """This text keeps its lines and spaces on a page."""


Block = str | Table  # A result is shown as a sequence of these.


def as_html(block: Block) -> str:
    if isinstance(block, Table):
        return block.html()
    if isinstance(block, Preformatted):
        return f"<pre>{escape(block)}</pre>"
    return f"<p>{escape(block)}</p>"


def write_blocks(blocks: Iterable[Block], file: TextIO, width: int) -> None:
    """Print the blocks to `file`, with the tables fitted to `width` characters."""
    from rich.console import Console

    for block in blocks:
        if isinstance(block, str):
            print(printable(block), file=file)
        else:
            console = Console(file=file, width=width, force_jupyter=False)
            console.print(block.for_terminal())


class Result:
    """A result looks the same in `print` and in a notebook as on the command line."""

    def _blocks(self, width: int) -> Iterable[Block]:
        """Return the lines of text and the tables to show, for an output that is `width` characters wide."""
        raise NotImplementedError

    def __str__(self) -> str:
        output = io.StringIO()
        write_blocks(self._blocks(WIDTH_OF_A_PIPE), output, WIDTH_OF_A_PIPE)
        text = output.getvalue().rstrip("\n")
        # The output's encoding may lack a letter of a user's name.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return text.encode(encoding, "backslashreplace").decode(encoding)

    def _repr_html_(self) -> str:
        blocks = self._blocks(_WIDTH_OF_A_NOTEBOOK)
        return "\n".join(as_html(block) for block in blocks if block)
