"""The searches for a best response hand a `SearchProgress` down the game tree, and a `Searched` back up."""

from typing import NamedTuple

import numpy as np

from throwdown_env.games.pairing.solvers.plan_builder import Tracer, tracer_of_halves
from throwdown_env.support.progress import report


class SearchProgress(NamedTuple):
    """This places a part of one seat's search within the whole of it, for the progress bar."""

    agent_seat: int
    start: float = 0.0
    share: float = 1.0

    def halves(self) -> tuple["SearchProgress", "SearchProgress"]:
        half = self.share / 2
        first = SearchProgress(self.agent_seat, self.start, half)
        second = SearchProgress(self.agent_seat, self.start + half, half)
        return first, second

    def report_start(self) -> None:
        self._report(self.start)

    def report_end(self) -> None:
        self._report(self.start + self.share)

    def _report(self, share_done: float) -> None:
        n_seats_done = 1 - self.agent_seat  # The search with the agent in seat 1 comes first.
        report("finding the best response", (n_seats_done + share_done) / 2)


class Searched(NamedTuple):
    """This is what a search found in one layer.

    Attributes:
        values: The responder's value in each of its information states.
        tracer: What adds them to the plan, or `None` if the plan ends here or none is wanted.
    """

    values: np.ndarray
    tracer: Tracer | None = None


def join_halves(first: Searched, second: Searched) -> Searched:
    """Return the result of a layer that was searched in two parts."""
    values = np.concatenate([first.values, second.values])
    return Searched(values, tracer_of_halves(first.tracer, second.tracer, first.values.size))
