"""A benchmark's entries are made here: from an algorithm's pooled runs on one task, or from a finished agent."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from throwdown_env.agents.agent_like import AgentLike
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
from throwdown_env.support.user_code import name_of

BASELINES = Path(__file__).with_name("baselines")
_UNFINISHED = "it has not finished"


@dataclass(frozen=True)
class Entry:
    """An entry is an algorithm's runs on one task, or a finished agent. The runs differ in their seed alone.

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
        forgetting: In the suite `memory`, a curve for each run: the `chance` of taking a known match, by the `flips`
            since its card was seen.
        remark: Whether it is a built-in agent, and what it was given beyond the task's own view.
        variant: If another entry has the same name, the settings that tell the two apart. Else it is empty.
        tuning: Whether its seeds are for tuning, which are those from 100 on.
        built_in: Whether it is one of the package's own agents, or a run handed in such an agent.
        stalled: In the suite `memory`, the share of its games that the stall rule ended, if its runs recorded that.
        rank: 1 more than the number of entries that are shown to be better, and never a better rank than that of an
            entry with a better mean. It is `None` with a failure, tuning seeds, a single seed or a built-in agent.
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
        """The title, such as "ppo [rate=0.1] (tuning seeds)", is what joins the entries of several tasks."""
        title = f"{self.name} [{self.variant}]" if self.variant else self.name
        if self.baseline:
            return f"{title} (baseline)"
        return f"{title} (tuning seeds)" if self.tuning else title

    @property
    def _label(self) -> str:
        """The label is the title with this task's remark, such as "mine (built in)"."""
        return f"{self._title} ({self.remark})" if self.remark else self._title


def _remark(built_in: bool, larger_view: list[str]) -> str:
    remarks = ["built in"] if built_in else []
    if larger_view:
        remarks.append(f"given {' and '.join(dict.fromkeys(larger_view))}")
    return ", ".join(remarks)


def agent_entry(task: Task, agent: AgentLike, name: str | None) -> Entry:
    """Measure a finished agent on a task. In its text, `{task}` stands for the task's name."""
    if isinstance(agent, str | os.PathLike):
        name = name or os.fspath(agent)
        agent = os.fspath(agent).replace("{task}", task.name)
    result = score(task, agent)
    figure = result.figures[task.metric]
    return Entry(
        name=name or name_of(agent),
        baseline=False,
        seeds=[],
        values=[figure],
        mean=figure,
        ci95=result.ci95,
        forgetting=[forgetting(task, agent)] if task.metric == REGRET_PER_PAIR else [],
        remark=_remark(result.built_in, result.larger_view),
        built_in=result.built_in,
        stalled=result.stalled,
    )


def _recording_of(run: StoredRun) -> Recording:
    assert run.recording
    return run.recording


def _entry_of(pool: Pool) -> Entry:
    recordings = [_recording_of(run) for run in pool.runs]
    first = recordings[0]
    curves = [run.curves[first.metric] for run in pool.runs]
    values = np.array([curve_values[-1] for _, curve_values in curves])
    built_in = any(recording.built_in for recording in recordings)
    stalled = [recording.stalled for recording in recordings if recording.stalled is not None]
    larger_view = [setting for recording in recordings for setting in recording.larger_view]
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
        remark=_remark(built_in, larger_view),
        tuning=first.seed >= FIRST_TUNING_SEED,
        built_in=built_in,
        stalled=float(np.mean(stalled)) if stalled else None,
        runs=[str(run.folder) for run in pool.runs],
    )


@dataclass
class _Draft:
    """A draft is an entry that has yet to be told from others of its name."""

    task: str
    identity: Settings  # its function, keywords and code, which are the same on all tasks
    pooling_key: Settings  # It also holds the config, which may differ from task to task.
    entry: Entry

    def has_same_task_and_title(self, other: "_Draft") -> bool:
        return self.task == other.task and self.entry._title == other.entry._title

    def is_twin_of(self, other: "_Draft") -> bool:
        """Tell whether the two would be one entry, but for their configs or their folders."""
        return self.has_same_task_and_title(other) and self.identity == other.identity

    def may_be_failed_run_of(self, other: "_Draft") -> bool:
        """Tell whether all that this one has recorded of its identity holds for the other too."""
        return self.has_same_task_and_title(other) and self.identity.items() <= other.identity.items()


def _draft(run: StoredRun, pooling_key: Settings, entry: Entry) -> _Draft:
    recording = _recording_of(run)
    return _Draft(str(recording.task), identity_settings(recording.algorithm), pooling_key, entry)


def _add_failure(drafts: list[_Draft], run: StoredRun) -> None:
    """Book a run that is not complete. It may have ended before it wrote its config, or imported all of its code."""
    recording = _recording_of(run)
    is_tuning = run.seed >= FIRST_TUNING_SEED
    empty = Entry(recording.name, baseline=False, seeds=[], values=[], mean=None, ci95=None, tuning=is_tuning)
    failed = _draft(run, run.pooling_key, empty)
    matching = [draft for draft in drafts if failed.may_be_failed_run_of(draft)]
    if any(run.seed in draft.entry.seeds for draft in matching):  # It was tried again, with success.
        return
    if not matching:
        drafts.append(failed)
        matching = [failed]
    for draft in matching:
        draft.entry.failures[run.seed] = recording.cause or _UNFINISHED


def _told_apart(namesakes: list[_Draft]) -> tuple[list[Entry], list[str]]:
    """Give entries of one name their variants. Return them, and notes that say what differs.

    A variant has what tells their identities apart, on all tasks: "mine [rate=0.1]". Twins also get what tells their
    pooling keys apart, on their task alone: "mine [rate=0.1, batch=64]".
    """
    identities = []
    for draft in namesakes:
        if draft.identity not in identities:
            identities.append(draft.identity)
    name = namesakes[0].entry.name
    notes = []
    if len(identities) > 1:
        notes.append(f"The runs of {name} are not pooled, since they differ in {differences_in_words(identities)}.")
    variants = settings_that_differ(identities)

    entries = []
    for draft in namesakes:
        variant = variants[identities.index(draft.identity)]
        keys_of_twins = [other.pooling_key for other in namesakes if other.is_twin_of(draft)]  # with its own
        if len(keys_of_twins) > 1:
            variants_of_twins = settings_that_differ(keys_of_twins)
            variant = variant | variants_of_twins[keys_of_twins.index(draft.pooling_key)]
            differences = differences_in_words(keys_of_twins)
            notes.append(f"On {draft.task}, the runs of {name} are not pooled, since they differ in {differences}.")
        entries.append(replace(draft.entry, variant=settings_as_text(variant, ", ")))
    return entries, list(dict.fromkeys(notes))


def entries_of(runs: list[StoredRun]) -> tuple[dict[str, list[Entry]], list[str]]:
    """Pool a benchmark's runs. Return the entries by task, and notes on what was not pooled, and why."""
    pools, notes = pool_runs([run for run in runs if _recording_of(run).is_complete])
    drafts = [_draft(pool.runs[0], pool.pooling_key, _entry_of(pool)) for pool in pools]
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
        entries, notes_on_variants = _told_apart(namesakes)
        notes += notes_on_variants
        for draft, entry in zip(namesakes, entries, strict=True):
            by_task.setdefault(draft.task, []).append(entry)
    return by_task, notes


def stored_baselines(suite: Suite) -> dict[str, Any]:
    """Read a suite's stored results. By task, they have `references`, and under `entries` each baseline's runs."""
    return json.loads((BASELINES / f"{suite.full_name}.json").read_text(encoding="utf-8"))["tasks"]


def baseline_entries(stored_runs: Mapping[str, list[dict[str, Any]]]) -> list[Entry]:
    """Pool the stored runs of one task, which are given by the name of their baseline."""
    runs = []
    for name, recordings in stored_runs.items():
        runs += [stored_run(Path(name), Recording.from_json(recording)) for recording in recordings]
    by_task, _ = entries_of(runs)
    baselines = []
    for entries in by_task.values():
        baselines += [replace(entry, baseline=True, runs=[]) for entry in entries]
    return baselines
