"""A benchmark's result: entries beside the stored baselines, as tables, curves and a page."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from throwdown_env.experiments.comparison import Curve, mean_curve, setting_text
from throwdown_env.experiments.suites import LABELS, Suite
from throwdown_env.reports.page import PAGE, Heading, Image, Reportable, Section, as_json, page
from throwdown_env.reports.plots import Line, Panel, curves
from throwdown_env.support.display import Block, Table
from throwdown_env.support.statistics import Interval, interval

BASELINES = Path(__file__).with_name("baselines")
_IN_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_IN_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_IN_LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"}


@dataclass(frozen=True)
class Entry:
    """An algorithm's runs on one task, or a finished agent.

    Attributes:
        name: The algorithm's or the agent's.
        baseline: Whether it is one of the stored ones.
        seeds: Those of its complete runs. A finished agent has none.
        values: The last measurement of each.
        mean: Their mean, or `None` if no run is complete.
        ci95: Student's 95% interval over seeds, or `None` with one seed. For a finished agent it is over the deals,
            or `None` if the figure is exact.
        failures: By seed, why a run is not complete. An entry with any is not ranked.
        config: The algorithm's hyperparameters.
        curve: The mean over seeds against steps, or `None`.
        forgetting: In the suite `memory`: the `chance` of taking a known match, by the `flips` since its card was seen.
        remark: For a built-in agent, which like a reference has no rank: that it is one, and what it was given
            beyond the task's own view.
    """

    name: str
    baseline: bool
    seeds: list[int]
    values: list[float]
    mean: float | None
    ci95: Interval | None
    failures: dict[int, str] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    curve: Curve | None = field(default=None, repr=False)
    forgetting: list[dict[str, list[float]]] = field(default_factory=list, repr=False)
    remark: str = ""

    @property
    def _label(self) -> str:
        remark = "baseline" if self.baseline else self.remark
        return f"{self.name} ({remark})" if remark else self.name

    def _figure(self) -> str:
        if self.failures or self.mean is None:
            return "incomplete"
        return f"{self.mean:.4f}" + (f" ± {self.ci95[1] - self.mean:.4f}" if self.ci95 else "")


def entry_of(
    name: str, runs: Sequence[Mapping[str, Any]], failures: dict[int, str], is_baseline: bool = False
) -> Entry:
    """From the recordings of its complete runs."""
    points = [np.array([[row["steps"], row[run["metric"]]] for row in run["measurements"]]).T for run in runs]
    values = np.array([each[1, -1] for each in points])
    return Entry(
        name=name,
        baseline=is_baseline,
        seeds=[run["seed"] for run in runs],
        values=values.tolist(),
        mean=float(values.mean()) if runs else None,
        ci95=interval(values) if len(runs) > 1 else None,
        failures=failures,
        config=runs[0]["config"] if runs else {},
        curve=mean_curve(points) if runs else None,
        forgetting=[run["forgetting"] for run in runs if run.get("forgetting")],
    )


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

    def _table(self) -> Table:
        rows: list[list[object]] = []
        ranks = count(1)
        for entry in self.entries:
            seeds = (
                f"{len(entry.seeds)} of {len(entry.seeds) + len(entry.failures)}"
                if entry.failures
                else len(entry.seeds)
            )
            rank = "" if entry.failures or entry.remark else next(ranks)
            rows.append([rank, entry._label, seeds or "", entry._figure()])
        rows += [["", f"{name} (reference)", "", f"{value:.4f}"] for name, value in self.references.items()]
        return Table(["rank", "entry", "seeds", LABELS[self.metric]], rows, (0, 2))

    def _drawn(self) -> list[Entry]:
        """Not by rank, so that colours do not change with the result."""
        return sorted(self.entries, key=lambda entry: (not entry.baseline, entry.name))

    def _failures(self) -> list[str]:
        return [f"{each.name}, seed {seed}: {cause}" for each in self.entries for seed, cause in each.failures.items()]


@dataclass(frozen=True)
class Benchmark(Reportable):
    """What `benchmark` returns.

    Attributes:
        suite: Its name with its version, such as `"equilibrium-v1"`.
        package_version: The version of this package that measured it.
        tasks: A result for each.
        folder: Where the runs are, or `None` if there are none.
    """

    suite: str
    package_version: str
    tasks: list[TaskResult]
    folder: str | None = None

    _FILES = ("benchmark.json", "table.md", "table.tex", "curves.png", PAGE)

    def _method(self) -> str:
        return (
            f"{self.suite}, throwdown-env {self.package_version}. Lower is better, and perfect play has 0. A figure is "
            "the mean of the runs' last measurements, with a 95% interval over seeds; a finished agent's is over "
            "deals. References were built or helped by hand."
        )

    def _blocks(self, width: int) -> Iterator[Block]:
        for task in self.tasks:
            yield from (task._title(), task._table())
            yield from (*task._failures(), "")
        yield self._method()

    def _grid(self) -> list[list[str]]:
        """A header, and a row for each entry, with a column for each task."""
        rows: dict[str, dict[str, str]] = {}
        for task in self.tasks:
            for entry in task.entries:
                rows.setdefault(entry._label, {})[task.name] = entry._figure()
        for task in self.tasks:
            for name, value in task.references.items():
                rows.setdefault(f"{name} (reference)", {})[task.name] = f"{value:.4f}"
        names = [task.name for task in self.tasks]
        body = [[" ".join(label.split()), *(row.get(name, "") for name in names)] for label, row in rows.items()]
        return [[LABELS[self.tasks[0].metric], *names], *body]

    def markdown(self) -> str:
        """The table for a paper, with its caption, as Markdown."""
        header, *rows = [[re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", cell) for cell in row] for row in self._grid()]
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        return "\n".join([*lines, "", self._method(), ""])

    def latex(self) -> str:
        """The same as LaTeX, for the package `booktabs`."""
        escapes = str.maketrans(_IN_LATEX)
        header, *rows = [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in self._grid()]
        lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{l{'r' * len(self.tasks)}}}"]
        lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, rf"\caption{{{self._method().translate(escapes)}}}", r"\end{table}", ""])

    def _curves(self) -> bytes:
        panels = []
        for task in self.tasks:
            lines = [
                Line(each._label, each.curve.steps, each.curve.mean, each.curve.ci95)
                for each in task._drawn()
                if each.curve
            ]
            agents = {
                f"agent {each._label}": each.mean for each in task.entries if each.mean is not None and not each.curve
            }
            panels.append(Panel(LABELS[task.metric], True, lines, agents | task.references, task.name))
        return curves(f"{self.suite}: mean over seeds, with 95% interval", panels, min(2, len(panels)))

    def _forgetting(self) -> bytes | None:
        label, against, panels = "chance of taking a known match", "flips since its card was seen", []
        for task in self.tasks:
            lines = [
                Line(each._label, run["flips"], run["chance"]) for each in task._drawn() for run in each.forgetting
            ]
            if lines:
                panels.append(Panel(label, False, lines, title=task.name, against=against, is_chance=True))
        return curves("Where it forgets: a line for each seed", panels, min(2, len(panels))) if panels else None

    def _contents(self) -> list[str | bytes]:
        png = self._curves()
        caption = "The axis is logarithmic, so an interval or a reference that reaches 0 runs off the bottom."
        sections: list[Section] = [self._method(), Image(png, "Each entry's learning curves", caption)]
        if forgetting := self._forgetting():
            sections.append(Image(forgetting, "Each entry's chance of taking a known match"))
        for task in self.tasks:
            sections += [Heading(task._title()), task._table(), *task._failures()]
            for entry in (each for each in task.entries if each.config):
                sections.append(
                    f"{entry._label}: "
                    + ", ".join(f"{key}={setting_text(value)}" for key, value in entry.config.items())
                )
        return [
            as_json(self, format_version=1),
            self.markdown(),
            self.latex(),
            png,
            page(f"Benchmark: {self.suite}", sections),
        ]


def stored_baselines(suite: Suite) -> dict[str, Any]:
    """By task: `references`, and under `entries` each baseline's recordings."""
    return json.loads((BASELINES / f"{suite.full_name}.json").read_text(encoding="utf-8"))["tasks"]
