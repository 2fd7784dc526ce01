"""A benchmark's result shows its entries beside the stored baselines, as tables, curves and a page."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from throwdown_env.experiments.entries import Entry
from throwdown_env.experiments.paper_table import Cell, PaperTable
from throwdown_env.experiments.pooling import settings_as_text
from throwdown_env.experiments.ranking import Overall, by_title
from throwdown_env.experiments.suites import LABELS, WITHOUT_MEMORY
from throwdown_env.reports.page import PAGE, Heading, Image, Reportable, Section, as_json, page
from throwdown_env.reports.plots import Line, Panel, curves
from throwdown_env.support.display import Block, Table

_NO_BETTER_THAN_SWEEP = "†"
_MOSTLY_STALLS = "‡"
_MARKS = {
    _NO_BETTER_THAN_SWEEP: f"does not beat {WITHOUT_MEMORY}, which never looks at a face",
    _MOSTLY_STALLS: "the stall rule ends most of its games",
}
_ON_RANKS = (
    "Entries that cannot be told apart share a rank (Welch's 95% interval for their difference holds 0). "
    "One seed, tuning seeds, a failed run or a built-in agent get none."
)


def _short(value: float) -> str:
    """Write three significant digits, and four decimals at most, so that a table of all tasks fits a page."""
    if value >= 10:
        return f"{value:.1f}"
    if value >= 1:
        return f"{value:.2f}"
    if value >= 0.1:
        return f"{value:.3f}"
    return f"{value:.4f}"


def _spread(low: float, high: float) -> str:
    return f"{_short(low)} to {_short(high)}"


def _label_on_all_tasks(title: str, entries: Collection[Entry]) -> str:
    """Add each distinct remark to an entry's title, all in one line."""
    remarks = dict.fromkeys(entry.remark for entry in entries if entry.remark)
    label = f"{title} ({'; '.join(remarks)})" if remarks else title
    return " ".join(label.split())


def _seeds_on_all_tasks(entries: Collection[Entry]) -> str:
    """Say how many seeds an entry has on each task, as in "3" or "2 to 3"."""
    counts = [len(entry.seeds) for entry in entries if entry.seeds]
    if not counts:
        return ""
    if min(counts) == max(counts):
        return str(counts[0])
    return f"{min(counts)} to {max(counts)}"


@dataclass(frozen=True)
class TaskResult:
    """This is a benchmark's result on one task.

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

    def _cell(self, entry: Entry) -> Cell:
        if entry.failures or entry.mean is None:
            return Cell("incomplete")
        figure = f"{entry.mean:.4f}"
        if entry.ci95 and not entry.seeds:
            figure += f" ± {entry.ci95[1] - entry.mean:.4f}"
        if entry.mean >= self.references.get(WITHOUT_MEMORY, float("inf")):
            figure += _NO_BETTER_THAN_SWEEP
        if entry.stalled is not None and entry.stalled > 0.5:
            figure += _MOSTLY_STALLS
        if len(entry.seeds) == 1:
            return Cell(figure, "one seed")
        if not entry.seeds:
            return Cell(figure, "one agent")
        return Cell(figure, _spread(min(entry.values), max(entry.values)))

    def _table(self) -> Table:
        header = ["rank", "entry", "seeds", LABELS[self.metric], "lowest to highest", "hidden state"]
        rows: list[list[object]] = []
        for entry in self.entries:
            n_seeds = str(len(entry.seeds)) if entry.seeds else ""
            if entry.failures:
                n_seeds = f"{len(entry.seeds)} of {len(entry.seeds) + len(entry.failures)}"
            cell = self._cell(entry)
            state_size = entry.config.get("state_size")
            state = f"{state_size:,}" if isinstance(state_size, int) else ""
            rows.append([entry.rank or "", entry._label, n_seeds, cell.figure, cell.spread, state])
        for name, value in self.references.items():
            rows.append(["", f"{name} (reference)", "", f"{value:.4f}", "", ""])
        has_hidden_states = any(row[-1] for row in rows)
        if not has_hidden_states:
            return Table(header[:-1], [row[:-1] for row in rows], (0, 2, 3, 4))
        return Table(header, rows, (0, 2, 3, 4, 5))

    def _entries_to_draw(self) -> list[Entry]:
        """Order the entries by name and not by rank, so that colours do not change with the result."""
        return sorted(self.entries, key=lambda entry: (not entry.baseline, entry._title))

    def _curves_panel(self) -> Panel:
        lines = []
        levels = {}
        for entry in self._entries_to_draw():
            if entry.curve:
                lines.append(Line(entry._label, entry.curve.steps, entry.curve.mean, by_seed=entry.curve.by_seed))
            elif entry.mean is not None:
                levels[f"agent {entry._label}"] = entry.mean
        return Panel(
            LABELS[self.metric], is_loss=True, lines=lines, references=levels | self.references, title=self.name
        )

    def _forgetting_lines(self) -> list[Line]:
        lines = []
        for entry in self._entries_to_draw():
            lines += [Line(entry._label, run["flips"], run["chance"]) for run in entry.forgetting]
        return lines

    def _failures(self) -> list[str]:
        failures = []
        for entry in self.entries:
            failures += [f"{entry._title}, seed {seed}: {cause}" for seed, cause in entry.failures.items()]
        return failures


@dataclass(frozen=True)
class Benchmark(Reportable):
    """This is the result that `benchmark` returns.

    Attributes:
        suite: Its name with its version, such as `"equilibrium-v1"`.
        package_version: The version of this package that measured it.
        tasks: The entries and references of each task that is shown.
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

    def _overall_cells(self) -> dict[str, Cell]:
        cells = {}
        for overall in self.overall:
            spread = _spread(*overall.ci95) if overall.ci95 else ""
            cells[overall.entry] = Cell(f"{overall.mean:.4f}", spread)
        return cells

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
        yield f"{self._caption()} {_ON_RANKS}"

    def _entry_rows(self) -> dict[str, list[Cell]]:
        """Return each entry's cells by its label. Those with an overall figure come first."""
        overall = self._overall_cells()
        entries = by_title({task.name: task.entries for task in self.tasks})
        rows = {}
        for title in dict.fromkeys([*overall, *entries]):
            by_task = entries[title]
            cells = []
            for task in self.tasks:
                entry = by_task.get(task.name)
                cells.append(task._cell(entry) if entry else Cell())
            if overall:
                cells.append(overall.get(title, Cell()))
            cells.append(Cell(_seeds_on_all_tasks(by_task.values())))
            rows[_label_on_all_tasks(title, by_task.values())] = cells
        return rows

    def _paper_table(self) -> PaperTable:
        task_names = [task.name for task in self.tasks]
        last_columns = ["overall", "seeds"] if self.overall else ["seeds"]
        header = [LABELS[self.tasks[0].metric], *task_names, *last_columns]
        rows = self._entry_rows()
        references = dict.fromkeys(name for task in self.tasks for name in task.references)
        for name in references:
            values = [task.references.get(name) for task in self.tasks]
            cells = [Cell() if value is None else Cell(f"{value:.4f}") for value in values]
            rows[f"{name} (reference)"] = cells + [Cell()] * len(last_columns)
        return PaperTable(header, rows, self._caption())

    def markdown(self) -> str:
        """Return the table for a paper, with its caption, as Markdown."""
        return self._paper_table().markdown()

    def latex(self) -> str:
        """Return the table for a paper as LaTeX, for the package `booktabs`. Each range stands under its figure."""
        return self._paper_table().latex()

    def _curves(self, file_format: str = "png") -> bytes:
        panels = [task._curves_panel() for task in self.tasks]
        title = f"{self.suite}: the mean over seeds, and a thin line for each seed"
        return curves(title, panels, min(2, len(panels)), file_format)

    def _forgetting(self) -> bytes | None:
        label = "chance of taking\na known match"
        x_label = "flips since its card was seen"
        panels = []
        for task in self.tasks:
            lines = task._forgetting_lines()
            if lines:
                panels.append(
                    Panel(label, is_loss=False, lines=lines, title=task.name, x_label=x_label, is_chance=True)
                )
        if not panels:
            return None
        return curves("Where it forgets: a line for each seed", panels, min(2, len(panels)))

    def _page(self, png: bytes) -> str:
        sections: list[Section] = [self._paper_table().for_page(), self._caption(), *self.notes]
        caption = "The axis is logarithmic, so a reference that is far below the curves is only in the legend."
        sections += [Heading("Curves"), Image(png, "Each entry's learning curves", caption)]
        forgetting = self._forgetting()
        if forgetting:
            sections.append(Image(forgetting, "Each entry's chance of taking a known match"))
        sections += [Heading("Tasks"), _ON_RANKS]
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
