"""A benchmark's entries: an algorithm's runs on one task, pooled, or a finished agent."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from throwdown_env.agents.lookup import name_of
from throwdown_env.experiments.forgetting import forgetting
from throwdown_env.experiments.pooling import (
    Curve,
    Pool,
    Settings,
    differences_in_words,
    mean_curve,
    pool_runs,
    settings_as_text,
    settings_that_differ,
)
from throwdown_env.experiments.recording import Recording
from throwdown_env.experiments.scoring import score
from throwdown_env.experiments.stored_runs import StoredRun, identity_settings, stored_run
from throwdown_env.experiments.suites import FIRST_TUNING_SEED, REGRET_PER_PAIR, Suite, Task
from throwdown_env.support.statistics import Interval, interval

BASELINES = Path(__file__).with_name("baselines")
_UNFINISHED = "it has not finished"


@dataclass(frozen=True)
class Entry:
    """An algorithm's runs on one task, or a finished agent. The runs differ in their seed alone.

    Attributes:
        name: The algorithm's or the agent's.
        baseline: Whether it is one of the stored ones.
        seeds: Those of its complete runs. A finished agent has none.
        values: The figure of each: its last measurement.
        mean: Their mean, or `None` if no run is complete.
        ci95: Student's 95% interval over seeds, or `None` with one seed. For a finished agent it is over the deals,
            or `None` if the figure is exact.
        failures: By seed, why a run is not complete.
        config: The algorithm's hyperparameters.
        curve: The mean over seeds against steps, or `None`.
        forgetting: In the suite `memory`: the `chance` of taking a known match, by the `flips` since its card was seen.
        remark: Whether it is a built-in agent, and what it was given beyond the task's own view.
        variant: If another entry has the same name, the settings that tell the two apart. Else it is empty.
        tuning: Whether its seeds are for tuning, which are those from 100 on.
        built_in: Whether it is one of the package's own agents, or a run handed in such an agent.
        stalled: In the suite `memory`, the share of its games that the stall rule ended, if its runs recorded that.
        rank: 1 more than the number of entries that are shown to be better, and never above that of an entry with a
            better mean. It is `None` for an entry that has a failure,
            tuning seeds, a single seed or a built-in agent.
        level_with: The labels of the ranked entries that it cannot be told apart from.
        runs: The folder of each complete run. A baseline has none.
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
    variant: str = ""
    tuning: bool = False
    built_in: bool = False
    stalled: float | None = None
    rank: int | None = None
    level_with: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list, repr=False)

    @property
    def _title(self) -> str:
        """What it is called on all tasks."""
        title = f"{self.name} [{self.variant}]" if self.variant else self.name
        if self.baseline:
            return f"{title} (baseline)"
        return f"{title} (tuning seeds)" if self.tuning else title

    @property
    def _label(self) -> str:
        return f"{self._title} ({self.remark})" if self.remark else self._title


def _remark(built_in: bool, larger_view: list[str]) -> str:
    remarks = ["built in"] if built_in else []
    if larger_view:
        remarks.append(f"given {' and '.join(dict.fromkeys(larger_view))}")
    return ", ".join(remarks)


def agent_entry(task: Task, agent: Any, name: str | None) -> Entry:
    """Measure a finished agent on a task. In its text, `{task}` stands for the task's name."""
    if isinstance(agent, str | os.PathLike):
        name = name or os.fspath(agent)
        agent = os.fspath(agent).replace("{task}", task.name)
    found = score(task, agent)
    figure = found.figures[task.metric]
    return Entry(
        name=name or name_of(agent),
        baseline=False,
        seeds=[],
        values=[figure],
        mean=figure,
        ci95=found.ci95,
        forgetting=[forgetting(task, agent)] if task.metric == REGRET_PER_PAIR else [],
        remark=_remark(found.built_in, found.larger_view),
        built_in=found.built_in,
        stalled=found.stalled,
    )


def _recording_of(run: StoredRun) -> Recording:
    assert run.recording
    return run.recording


def _entry_of(pool: Pool) -> Entry:
    recordings = [_recording_of(run) for run in pool.runs]
    first = recordings[0]
    curves = [run.curves[first.metric] for run in pool.runs]
    values = np.array([values[-1] for _, values in curves])
    built_in = any(recording.built_in for recording in recordings)
    stalled = [recording.stalled for recording in recordings if recording.stalled is not None]
    return Entry(
        name=first.name,
        baseline=False,
        seeds=[recording.seed for recording in recordings],
        values=values.tolist(),
        mean=float(values.mean()),
        ci95=interval(values) if len(values) > 1 else None,
        config=first.config,
        curve=mean_curve(curves),
        forgetting=[recording.forgetting for recording in recordings if recording.forgetting],
        remark=_remark(built_in, [name for recording in recordings for name in recording.larger_view]),
        tuning=first.seed >= FIRST_TUNING_SEED,
        built_in=built_in,
        stalled=float(np.mean(stalled)) if stalled else None,
        runs=[str(run.folder) for run in pool.runs],
    )


@dataclass
class _Draft:
    """An entry that has yet to be told from others of its name."""

    task: str
    algorithm: Settings  # It is the same on all tasks.
    settings: Settings  # They also hold the config, which may differ from task to task.
    entry: Entry

    def is_beside(self, other: "_Draft") -> bool:
        """Tell whether the two would be one entry, but for their configs or their folders."""
        return (self.task, self.algorithm, self.entry._title) == (other.task, other.algorithm, other.entry._title)


def _draft(run: StoredRun, settings: Settings, entry: Entry) -> _Draft:
    recording = _recording_of(run)
    return _Draft(str(recording.task), identity_settings(recording.algorithm), settings, entry)


def _add_failure(drafts: list[_Draft], run: StoredRun) -> None:
    """Book a run that is not complete. It may have ended before it wrote its config, or imported all of its code."""
    recording = _recording_of(run)
    empty = Entry(recording.name, False, [], [], None, None, tuning=run.seed >= FIRST_TUNING_SEED)
    own = _draft(run, run.settings, empty)
    matching = [
        draft
        for draft in drafts
        if (draft.task, draft.entry._title) == (own.task, empty._title)
        and own.algorithm.items() <= draft.algorithm.items()
    ]
    if any(run.seed in draft.entry.seeds for draft in matching):  # It was tried again, with success.
        return
    if not matching:
        drafts.append(own)
    for draft in matching or [own]:
        draft.entry.failures[run.seed] = recording.cause or _UNFINISHED


def _told_apart(namesakes: list[_Draft]) -> tuple[list[Entry], list[str]]:
    """Give entries of one name their variants. Returns them, and notes that say what differs."""
    algorithms = []
    for draft in namesakes:
        if draft.algorithm not in algorithms:
            algorithms.append(draft.algorithm)
    name = namesakes[0].entry.name
    notes = []
    if len(algorithms) > 1:
        notes.append(f"The runs of {name} are not pooled, since they differ in {differences_in_words(algorithms)}.")
    variants = settings_that_differ(algorithms)

    entries = []
    for draft in namesakes:
        variant = variants[algorithms.index(draft.algorithm)]
        beside = [other.settings for other in namesakes if other.is_beside(draft)]
        if len(beside) > 1:
            variant = variant | settings_that_differ(beside)[beside.index(draft.settings)]
            differences = differences_in_words(beside)
            notes.append(f"On {draft.task}, the runs of {name} are not pooled, since they differ in {differences}.")
        entries.append(replace(draft.entry, variant=settings_as_text(variant, ", ")))
    return entries, list(dict.fromkeys(notes))


def entries_of(runs: list[StoredRun]) -> tuple[dict[str, list[Entry]], list[str]]:
    """Pool a benchmark's runs. Returns the entries by task, and notes on what was not pooled, and why."""
    pools, notes = pool_runs([run for run in runs if _recording_of(run).is_complete])
    drafts = [_draft(pool.runs[0], pool.settings, _entry_of(pool)) for pool in pools]
    for run in sorted(runs, key=lambda run: run.seed):
        recording = _recording_of(run)
        if not recording.is_complete:
            _add_failure(drafts, run)
        elif recording.cause:
            which = f"{recording.name} on {recording.task}, seed {recording.seed}"
            notes.append(f"{which}, counts. But after its last measurement, {recording.cause}")

    by_task: dict[str, list[Entry]] = {}
    for name in dict.fromkeys(draft.entry.name for draft in drafts):
        namesakes = [draft for draft in drafts if draft.entry.name == name]
        entries, own_notes = _told_apart(namesakes)
        notes += own_notes
        for draft, entry in zip(namesakes, entries, strict=True):
            by_task.setdefault(draft.task, []).append(entry)
    return by_task, notes


def stored_baselines(suite: Suite) -> dict[str, Any]:
    """Read a suite's stored results. By task, they have `references`, and under `entries` each baseline's runs."""
    return json.loads((BASELINES / f"{suite.full_name}.json").read_text(encoding="utf-8"))["tasks"]


def baseline_entries(stored_runs: Mapping[str, list[dict[str, Any]]]) -> list[Entry]:
    """Pool the stored runs of one task, which are given by the name of their baseline."""
    runs = [stored_run(Path(name), Recording.from_json(each)) for name in stored_runs for each in stored_runs[name]]
    by_task, _ = entries_of(runs)
    return [replace(entry, baseline=True, runs=[]) for entries in by_task.values() for entry in entries]
