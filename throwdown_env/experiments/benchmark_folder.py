"""A benchmark keeps its runs in one folder: `entry.json`, and a folder `TASK/seed-N` for each run."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

from throwdown_env.errors import InputError
from throwdown_env.experiments.planned_run import PlannedRun
from throwdown_env.experiments.pooling import differences_in_words
from throwdown_env.experiments.recording import FAILED, RECORDING, Identity, Recording
from throwdown_env.experiments.stored_runs import StoredRun, identity_settings, stored_run
from throwdown_env.support.files import require_writable_folder, stored_json, write_atomically
from throwdown_env.support.workers import Outcome
from throwdown_env.training.run_folder import RunFolder

FORMAT_VERSION = 2  # Version 1 also had a digest of the code, which each run now records itself.
_ENTRY = "entry.json"
_STOPPED = "a signal stopped it"


def _recording_in(folder: Path) -> Recording | None:
    return Recording.read(folder) if (folder / RECORDING).is_file() else None


class BenchmarkFolder:
    """This folder holds the runs of one entry on one suite, both of which its `entry.json` names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entry = path / _ENTRY

    def require_unused(self) -> None:
        if self._entry.exists():
            raise InputError(f"{self.path} holds an earlier benchmark: add --resume to go on with it, or change --out")
        RunFolder(self.path).require_unused()

    def name_to_resume(self, suite: str, given_name: str | None) -> str:
        """Check that the folder holds this entry on this suite, and return the entry's name."""
        if not self._entry.is_file():
            raise InputError(f"there is no benchmark to resume in {self.path}: it has no {_ENTRY}. Leave out --resume")
        require_writable_folder(self.path)
        with stored_json(self._entry, FORMAT_VERSION) as stored:
            stored_suite = stored["suite"]
            stored_name = str(stored["name"])
        name = given_name or stored_name
        if (stored_suite, stored_name) != (suite, name):
            raise InputError(f"{self.path} holds {stored_name} on {stored_suite}, not {name} on {suite}: change --out")
        return name

    def claim(self, suite: str, name: str) -> None:
        """Write down whose runs it holds."""
        entry = {"format_version": FORMAT_VERSION, "suite": suite, "name": name}
        write_atomically(self._entry, json.dumps(entry, indent=2) + "\n")

    def folder_of(self, task: str, seed: int) -> Path:
        return self.path.absolute() / task / f"seed-{seed}"

    def holds(self, run: StoredRun) -> bool:
        return run.folder.resolve().is_relative_to(self.path.resolve())

    def runs(self) -> list[StoredRun]:
        """Read all of its runs, whichever command made them."""
        folders = sorted(path.parent for path in self.path.glob(f"*/seed-*/{RECORDING}"))
        try:
            return [stored_run(folder, Recording.read(folder)) for folder in folders]
        except InputError as error:
            raise InputError(f"{error}. To do that run anew, move its folder out of {self.path}") from None

    def require_same_algorithm(self, identity: Identity) -> None:
        """Refuse an algorithm that is not the one of the complete runs. Runs that do not say which are left alone."""
        for run in self.runs():
            assert run.recording
            stored = run.recording.algorithm
            if stored is None or not run.recording.is_complete:
                continue
            # A run also records the modules that it imported by a computed name, which cannot be known beforehand.
            known_code = {part: digest for part, digest in stored.code.items() if part in identity.code}
            earlier = identity_settings(replace(stored, code=known_code))
            current = identity_settings(identity)
            if earlier != current:
                raise InputError(
                    f"the complete runs in {self.path} are of another algorithm, so new ones cannot join them. "
                    f"They differ in {differences_in_words([earlier, current])}. Change --out"
                )


def is_complete(plan: PlannedRun) -> bool:
    """Tell whether the plan's folder holds that very run, complete. A copy of another seed's does not count."""
    recording = _recording_in(plan.folder)
    if recording is None:
        return False
    return recording.is_complete and (recording.task, recording.seed) == (plan.task.name, plan.seed)


def set_aside(plan: PlannedRun) -> None:
    """Keep whatever lies in the plan's folder, such as an attempt that did not complete, under a hidden name."""
    if not plan.folder.exists():
        return
    for number in count(1):
        hidden = plan.folder.with_name(f".{plan.folder.name}-{number}")
        if not hidden.exists():
            plan.folder.rename(hidden)
            return


def record_ending(plan: PlannedRun, outcome: Outcome) -> None:
    """Write down what went wrong in a run, where its own process could not."""
    recording = _recording_in(plan.folder) or plan.blank_recording()
    if recording.cause:  # It could.
        return
    has_begun = plan.folder.exists()
    if outcome.failure:
        recording.cause = outcome.failure  # A complete run stays so, and its tables mention this.
        if not recording.is_complete:
            recording.status = FAILED
    elif has_begun and not recording.is_complete:
        recording.cause = _STOPPED
    else:  # It went well, or it never began.
        return
    plan.folder.mkdir(parents=True, exist_ok=True)
    recording.write(plan.folder)
