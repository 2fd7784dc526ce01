"""These classes hold what `train` hands to its caller."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from throwdown_env.agents.agent import Agent
from throwdown_env.evaluation.evaluate import Evaluation
from throwdown_env.support.display import Block, Result
from throwdown_env.support.files import JsonObject


@dataclass(frozen=True)
class Progress:
    """A callback gets this at each of a run's measurements.

    Attributes:
        steps: The learner steps so far.
        metrics: This measurement: the newest row of `metrics.csv`.
        policy: The agent as it is now. Later training does not change it.
        seed: The run's seed, which tells apart the runs of `seeds`.
    """

    steps: int
    metrics: dict[str, float]
    policy: Agent
    seed: int


Callback = Callable[[Progress], object]


def goes_on(answer: object) -> bool:
    """Tell whether a callback that returned this lets the run go on."""
    return answer is not False and answer is not np.False_


@dataclass(frozen=True)
class TrainingRun(Result):
    """`train` returns this for a run that has ended, and is saved.

    Attributes:
        policy: The trained agent. It goes wherever an AGENT goes.
        agent: The same as text: the path of its file, after `file.py:name@` if the network is your own.
        folder: The run folder.
        steps: The learner steps, with those before a resumption.
        seconds: The time spent, likewise. It includes measuring and saving on the way, but no call's first update.
        seed: The run's seed, given or drawn.
        metrics: The rows of `metrics.csv`. What was not measured is NaN.
        finished: False if the callback or a signal ended the run before its budget did, or a signal came during the
            final table.
        evaluation: The final table, or `None` if this call played none of its matches.
        not_measured: What was left out, for the size of the game or to keep to `seconds`, in words.
        not_written: The files that lag behind the checkpoint.
    """

    policy: Agent
    agent: str
    folder: Path
    steps: int
    seconds: float
    seed: int
    metrics: list[dict[str, float]] = field(repr=False)
    finished: bool
    evaluation: Evaluation | None
    not_measured: list[str]
    not_written: list[str]

    def summary(self) -> JsonObject:
        """Return what `throwdown train --json` prints."""
        return {
            "agent": self.agent,
            "steps": self.steps,
            "seconds": self.seconds,
            "seed": self.seed,
            "finished": self.finished,
            "not_measured": self.not_measured,
            "not_written": self.not_written,
            "evaluation": asdict(self.evaluation) if self.evaluation else None,
        }

    def _blocks(self, width: int) -> list[Block]:
        blocks: list[Block] = []
        if self.evaluation:
            blocks += self.evaluation._blocks(width)
        if self.not_measured:
            blocks.append(f"Not measured: {', '.join(self.not_measured)}. `throwdown evaluate` has no limit.")
        blocks.append(f"Trained for {self.steps:,} steps in {self.seconds:.0f} s. The run is in {self.folder}")
        return blocks
