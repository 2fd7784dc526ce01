"""A benchmark's table of all tasks is written here as Markdown, as LaTeX and for the page."""

import re
from typing import NamedTuple

from throwdown_env.support.display import Table

_MARKDOWN_SIGN = re.compile(r"([\\`*_\[\]<>|&$~#!])")
_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        **{sign: "\\" + sign for sign in "&%$#_{}"},
    }
)


class Cell(NamedTuple):
    """A cell holds a figure, and the range or interval that goes with it."""

    figure: str = ""
    spread: str = ""

    def as_text(self, separator: str = " ") -> str:
        return f"{self.figure}{separator}({self.spread})" if self.spread else self.figure


class PaperTable(NamedTuple):
    """This table has a row for each entry, and a column for each task.

    Attributes:
        header: The title of each column, with that of the labels first.
        rows: Each row's cells, by its label.
        caption: How to read it.
    """

    header: list[str]
    rows: dict[str, list[Cell]]
    caption: str

    def markdown(self) -> str:
        lines = [_markdown_line(self.header), _markdown_line(["---"] * len(self.header))]
        for label, cells in self.rows.items():
            escaped_label = _MARKDOWN_SIGN.sub(r"\\\1", label)
            texts = [cell.as_text() for cell in cells]
            lines.append(_markdown_line([escaped_label, *texts]))
        return "\n".join([*lines, "", self.caption, ""])

    def latex(self) -> str:
        alignments = "l" + "r" * (len(self.header) - 1)
        lines = [
            r"\begin{table}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            _latex_line([_in_latex(title) for title in self.header]),
            r"\midrule",
        ]
        for label, cells in self.rows.items():
            lines += _latex_lines_of_row(label, cells)
        lines += [r"\bottomrule", r"\end{tabular}", rf"\caption{{{_in_latex(self.caption)}}}", r"\end{table}", ""]
        return "\n".join(lines)

    def for_page(self) -> Table:
        rows = []
        for label, cells in self.rows.items():
            texts = [cell.as_text("\n") for cell in cells]
            rows.append([label, *texts])
        return Table(self.header, rows, range(1, len(self.header)))


def _markdown_line(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _in_latex(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)


def _latex_line(texts: list[str], gap: str = "") -> str:
    return " & ".join(texts) + r" \\" + gap


def _latex_spread(spread: str) -> str:
    if not spread:
        return ""
    with_dash = spread.replace(" to ", "--")
    return rf"{{\tiny {with_dash}}}"


def _latex_lines_of_row(label: str, cells: list[Cell]) -> list[str]:
    """Return a line of figures, and under it one of their spreads if they have any."""
    figures = [_in_latex(label)] + [_in_latex(cell.figure) for cell in cells]
    spreads = [_latex_spread(cell.spread) for cell in cells]
    if not any(spreads):
        return [_latex_line(figures)]
    return [_latex_line(figures, gap="[-2pt]"), _latex_line(["", *spreads], gap="[2pt]")]
