"""A benchmark's result: entries beside the stored baselines, as tables, curves and a page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from throwdown_env.experiments.entries import Entry
from throwdown_env.experiments.pooling import settings_as_text
from throwdown_env.experiments.ranking import Overall, by_title
from throwdown_env.experiments.suites import LABELS, WITHOUT_MEMORY
from throwdown_env.reports.page import PAGE, Heading, Image, Reportable, Section, as_json, page
from throwdown_env.reports.plots import Line, Panel, curves
from throwdown_env.support.display import Block, Table

_IN_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_IN_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_IN_LATEX |= {"†": r"$^\dagger$", "‡": r"$^\ddagger$"}
_IN_LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"}
_NO_BETTER_THAN_SWEEP = "†"
_MOSTLY_STALLS = "‡"
_MARKS = {
    _NO_BETTER_THAN_SWEEP: f"does not beat {WITHOUT_MEMORY}, which never looks at a face",
    _MOSTLY_STALLS: "the stall rule ends most of its games",
}


@dataclass(frozen=True)
class _Cell:
    """A figure in a table, and the range or interval that goes with it."""

    figure: str = ""
    spread: str = ""

    def as_text(self, separator: str = " ") -> str:
        return f"{self.figure}{separator}({self.spread})" if self.spread else self.figure


def _short(value: float) -> str:
    """Write three significant digits, and four decimals at most, so that a table of all tasks fits a page."""
    decimals = 4 - sum(value >= limit for limit in (0.1, 1, 10))
    return f"{value:.{decimals}f}"


def _spread(low: float, high: float) -> str:
    return f"{_short(low)} to {_short(high)}"


@dataclass(frozen=True)
class TaskResult:
    """One task of a benchmark.

    Attributes:
        name: The task's.
        game: Its GAME.
        budget: In steps.
        metric: `"exploitability"` or `"regret_per_pair"`. Perfect play has 0.
        entries: The best first, and incomplete ones last.
        references: The figures of agents that are no baselines, since they were built or helped by hand.
    """

    name: str
    game: str
    budget: int
    metric: str
    entries: list[Entry]
    references: dict[str, float]

    def _title(self) -> str:
        return f"{self.name}: {self.game}, {self.budget:,} steps"

    def _cell(self, entry: Entry) -> _Cell:
        if entry.failures or entry.mean is None:
            return _Cell("incomplete")
        figure = f"{entry.mean:.4f}"
        if entry.ci95 and not entry.seeds:
            figure += f" ± {entry.ci95[1] - entry.mean:.4f}"
        if entry.mean >= self.references.get(WITHOUT_MEMORY, float("inf")):
            figure += _NO_BETTER_THAN_SWEEP
        if entry.stalled is not None and entry.stalled > 0.5:
            figure += _MOSTLY_STALLS
        if len(entry.seeds) == 1:
            return _Cell(figure, "one seed")
        if not entry.seeds:
            return _Cell(figure, "one agent")
        return _Cell(figure, _spread(min(entry.values), max(entry.values)))

    def _table(self) -> Table:
        header = ["rank", "entry", "seeds", LABELS[self.metric], "lowest to highest", "hidden state"]
        rows: list[list[object]] = []
        for entry in self.entries:
            n_seeds = str(len(entry.seeds) or "")
            if entry.failures:
                n_seeds = f"{len(entry.seeds)} of {len(entry.seeds) + len(entry.failures)}"
            cell = self._cell(entry)
            state_size = entry.config.get("state_size")
            state = f"{state_size:,}" if isinstance(state_size, int) else ""
            rows.append([entry.rank or "", entry._label, n_seeds, cell.figure, cell.spread, state])
        rows += [["", f"{name} (reference)", "", f"{value:.4f}", "", ""] for name, value in self.references.items()]
        if not any(row[-1] for row in rows):
            return Table(header[:-1], [row[:-1] for row in rows], (0, 2, 3, 4))
        return Table(header, rows, (0, 2, 3, 4, 5))

    def _drawn(self) -> list[Entry]:
        """Order the entries by name and not by rank, so that colours do not change with the result."""
        return sorted(self.entries, key=lambda entry: (not entry.baseline, entry._title))

    def _failures(self) -> list[str]:
        failures = [(entry, *failure) for entry in self.entries for failure in entry.failures.items()]
        return [f"{entry._title}, seed {seed}: {cause}" for entry, seed, cause in failures]


@dataclass(frozen=True)
class Benchmark(Reportable):
    """What `benchmark` returns.

    Attributes:
        suite: Its name with its version, such as `"equilibrium-v1"`.
        package_version: The version of this package that measured it.
        tasks: A result for each.
        folder: Where the runs are, or `None` if none were trained.
        overall: If all tasks are shown, one figure for each entry that has them all, the best first.
        notes: Which runs were not pooled and why, and what the entries of `runs` lack.
    """

    suite: str
    package_version: str
    tasks: list[TaskResult]
    folder: str | None = None
    overall: list[Overall] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    _FILES = ("benchmark.json", "table.md", "table.tex", "curves.png", "curves.pdf", PAGE)

    def _caption(self) -> str:
        sentences = [
            f"{self.suite}, throwdown-env {self.package_version}. Lower is better, and perfect play has 0.",
            "A figure is the mean over seeds of the runs' last measurements, with the lowest and the highest.",
        ]
        figures = "".join(task._cell(entry).figure for task in self.tasks for entry in task.entries)
        if "±" in figures:
            sentences.append("A finished agent's has a 95% interval over deals.")
        if self.overall:
            sentences.append(
                "Overall is the mean over tasks of the figure divided by random's, with a 95% stratified bootstrap "
                "interval."
            )
        sentences.append("References were built or helped by hand.")
        sentences += [f"{mark}: {meaning}." for mark, meaning in _MARKS.items() if mark in figures]
        return " ".join(sentences)

    def _on_ranks(self) -> str:
        return (
            "Entries that cannot be told apart share a rank (Welch's 95% interval for their difference holds 0). "
            "One seed, tuning seeds or a built-in agent get none."
        )

    def _overall_cells(self) -> dict[str, _Cell]:
        return {
            each.entry: _Cell(f"{each.mean:.4f}", _spread(*each.ci95) if each.ci95 else "") for each in self.overall
        }

    def _blocks(self, width: int) -> Iterator[Block]:
        for task in self.tasks:
            yield task._title()
            yield task._table()
            yield from (*task._failures(), "")
        if self.overall:
            rows = [[title, cell.figure, cell.spread] for title, cell in self._overall_cells().items()]
            yield from ("all tasks", Table(["entry", "overall", "95% interval"], rows, (1, 2)), "")
        if self.notes:
            yield from (*self.notes, "")
        yield f"{self._caption()} {self._on_ranks()}"

    def _grid(self) -> tuple[list[str], dict[str, list[_Cell]]]:
        """Lay out the table of all tasks. Returns its header, and each row's cells by its label."""
        overall = self._overall_cells()
        entries = by_title({task.name: task.entries for task in self.tasks})
        rows = {}
        for title in dict.fromkeys([*overall, *entries]):
            by_task = entries[title]
            remarks = dict.fromkeys(entry.remark for entry in by_task.values() if entry.remark)
            label = f"{title} ({'; '.join(remarks)})" if remarks else title
            cells = [task._cell(by_task[task.name]) if task.name in by_task else _Cell() for task in self.tasks]
            if overall:
                cells.append(overall.get(title, _Cell()))
            counts = [len(entry.seeds) for entry in by_task.values() if entry.seeds]
            fewest_and_most = sorted({min(counts), max(counts)}) if counts else []
            rows[" ".join(label.split())] = [*cells, _Cell(" to ".join(map(str, fewest_and_most)))]

        last_columns = ["overall", "seeds"] if overall else ["seeds"]
        for name in dict.fromkeys(name for task in self.tasks for name in task.references):
            values = [task.references.get(name) for task in self.tasks]
            cells = [_Cell() if value is None else _Cell(f"{value:.4f}") for value in values]
            rows[f"{name} (reference)"] = cells + [_Cell()] * len(last_columns)
        return [LABELS[self.tasks[0].metric], *(task.name for task in self.tasks), *last_columns], rows

    def markdown(self) -> str:
        """The table for a paper, with its caption, as Markdown."""
        header, rows = self._grid()
        lines = [header, ["---"] * len(header)]
        for label, cells in rows.items():
            escaped = re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", label)
            lines.append([escaped, *(cell.as_text() for cell in cells)])
        table = [f"| {' | '.join(line)} |" for line in lines]
        return "\n".join([*table, "", self._caption(), ""])

    def latex(self) -> str:
        """The same as LaTeX, for the package `booktabs`. Each range stands under its figure."""
        escapes = str.maketrans(_IN_LATEX)
        header, rows = self._grid()

        def line(cells: list[str], gap: str = "") -> str:
            return " & ".join(cells) + r" \\" + gap

        body = []
        for label, cells in rows.items():
            figures = [label.translate(escapes), *(cell.figure.translate(escapes) for cell in cells)]
            spreads = [rf"{{\tiny {cell.spread.replace(' to ', '--')}}}" if cell.spread else "" for cell in cells]
            if any(spreads):
                body += [line(figures, gap="[-2pt]"), line(["", *spreads], gap="[2pt]")]
            else:
                body.append(line(figures))
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
                rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
                r"\toprule",
                line([title.translate(escapes) for title in header]),
                r"\midrule",
                *body,
                r"\bottomrule",
                r"\end{tabular}",
                rf"\caption{{{self._caption().translate(escapes)}}}",
                r"\end{table}",
                "",
            ]
        )

    def _curves(self, file_format: str = "png") -> bytes:
        panels = []
        for task in self.tasks:
            lines = []
            levels = {}
            for entry in task._drawn():
                if entry.curve:
                    lines.append(Line(entry._label, entry.curve.steps, entry.curve.mean, by_seed=entry.curve.by_seed))
                elif entry.mean is not None:
                    levels[f"agent {entry._label}"] = entry.mean
            panels.append(Panel(LABELS[task.metric], True, lines, levels | task.references, task.name))
        title = f"{self.suite}: the mean over seeds, and a thin line for each seed"
        return curves(title, panels, min(2, len(panels)), file_format)

    def _forgetting(self) -> bytes | None:
        label = "chance of taking\na known match"
        against = "flips since its card was seen"
        panels = []
        for task in self.tasks:
            lines = [
                Line(entry._label, run["flips"], run["chance"]) for entry in task._drawn() for run in entry.forgetting
            ]
            if lines:
                panels.append(Panel(label, False, lines, title=task.name, against=against, is_chance=True))
        return curves("Where it forgets: a line for each seed", panels, min(2, len(panels))) if panels else None

    def _page(self, png: bytes) -> str:
        header, rows = self._grid()
        body = [[label, *(cell.as_text("\n") for cell in cells)] for label, cells in rows.items()]
        sections: list[Section] = [Table(header, body, range(1, len(header))), self._caption(), *self.notes]
        caption = "The axis is logarithmic, so a reference that is far below the curves is only in the legend."
        sections += [Heading("Curves"), Image(png, "Each entry's learning curves", caption)]
        forgetting = self._forgetting()
        if forgetting:
            sections.append(Image(forgetting, "Each entry's chance of taking a known match"))
        sections += [Heading("Tasks"), self._on_ranks()]
        for task in self.tasks:
            sections += [Heading(task._title(), 3), task._table(), *task._failures()]
            for entry in task.entries:
                if entry.config:
                    sections.append(f"{entry._label}: {settings_as_text(entry.config, ', ')}")
        return page(f"Benchmark: {self.suite}", sections)

    def _contents(self) -> list[str | bytes]:
        png = self._curves()
        pdf = self._curves("pdf")
        return [as_json(self, format_version=1), self.markdown(), self.latex(), png, pdf, self._page(png)]
