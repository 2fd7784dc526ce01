"""An exact figure needs a policy whose probabilities depend on nothing but what its seat has observed.

So each answer that a search gets from a user's policy is asked for again, and sampled lines of play are replayed
from a fresh hidden state, which exposes any state that the search failed to copy.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.agents import hidden_states
from throwdown_env.agents.player import Player
from throwdown_env.agents.user_code import blamed_on
from throwdown_env.errors import InputError

_MOST_REPEATS = 24  # A fair coin passes once in sixteen million, even in a game with one decision.
_ROWS_TO_REPEAT = 2048  # A larger batch is asked again only once.
_LINES_IN_A_REPLAY = 16
_REPLAYS_KEPT = 64  # They are made again after the search, for a policy that changes over time.
_SAME_BATCH_TOLERANCE = 1e-6
# In another batch a network rounds differently, which very rarely changes its most probable action.
_OTHER_BATCH_TOLERANCE, _SHARE_THAT_MAY_TIP = 5e-3, 5e-4


@dataclass
class Branches:
    """The hidden states of many lines of play, and the queries that led to them."""

    state: Any
    last_query: "_Query | None"
    rows: np.ndarray  # of that query


class _Query(NamedTuple):
    observations: np.ndarray
    masks: np.ndarray
    previous: "_Query | None"
    rows: np.ndarray


class QueriedPlayer:
    """Answers a search, and refuses a user's policy whose answers do not repeat."""

    def __init__(self, player: Player) -> None:
        self._player, self._generator = player, np.random.default_rng(0)
        self._kept: list[tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]] = []
        self._n_replayed = self._n_tipped = 0

    def initial_state(self, count: int) -> Branches | None:
        self._player.start(count)
        return Branches(self._player.hidden_state, None, np.arange(count)) if self._player.is_stateful else None

    def copy_state(self, branches: Branches | None, rows: np.ndarray) -> Branches | None:
        if branches is None:
            return None
        with blamed_on(f"copying the hidden state of {self._player.name}, which an exact figure needs,"):
            return Branches(hidden_states.copy_rows(branches.state, rows), branches.last_query, branches.rows[rows])

    def ask(self, observations: np.ndarray, masks: np.ndarray, branches: Branches | None) -> tuple[np.ndarray, Any]:
        rows = np.arange(len(masks))
        query = _Query(
            observations, masks, branches.last_query if branches else None, branches.rows if branches else rows
        )
        n_repeats = max(1, min(_MOST_REPEATS, _ROWS_TO_REPEAT // len(rows))) * self._player.runs_user_code
        copies = [self.copy_state(branches, rows) for _ in range(n_repeats)]
        probabilities = self._answer(query, branches)
        after = branches and Branches(self._player.hidden_state, query, rows)
        for copy in copies:
            if (difference := abs(self._answer(query, copy) - probabilities).max()) > _SAME_BATCH_TOLERANCE:
                raise self._refusal(difference)
            self._replay_some(query, probabilities)
        return probabilities, after

    def finish(self) -> None:
        for lines, expected in self._kept:
            self._replay(lines, expected)

    def _answer(self, query: _Query, branches: Branches | None) -> np.ndarray:
        self._player.hidden_state = branches and branches.state
        return self._player.probabilities(query.observations, query.masks, np.arange(len(query.masks)))

    def _replay_some(self, query: _Query | None, probabilities: np.ndarray) -> None:
        rows = self._generator.integers(len(probabilities), size=_LINES_IN_A_REPLAY)
        lines: list[tuple[np.ndarray, np.ndarray]] = []
        expected = probabilities[rows]
        while query:
            lines.insert(0, (query.observations[rows], query.masks[rows]))
            rows, query = query.rows[rows], query.previous
        self._replay(lines, expected)
        if len(self._kept) < _REPLAYS_KEPT:
            self._kept.append((lines, expected))

    def _replay(self, lines: list[tuple[np.ndarray, np.ndarray]], expected: np.ndarray) -> None:
        self._player.start(len(expected))
        answers = [self._player.probabilities(*step, np.arange(len(expected))) for step in lines]
        differences = abs(answers[-1] - expected).max(1)
        self._n_replayed += len(expected)
        self._n_tipped += (differences > _OTHER_BATCH_TOLERANCE).sum()
        if self._n_tipped > _SHARE_THAT_MAY_TIP * self._n_replayed:
            raise self._refusal(differences.max())

    def _refusal(self, difference: float) -> InputError:
        return InputError(
            f"{self._player.name} is not deterministic: for the same observations, its probabilities differed by "
            f"{difference:.2g}. It has hidden randomness, or its hidden state cannot be copied. For an exact figure, "
            "return the probabilities themselves and not a draw from them, and keep all that it remembers in the "
            "hidden state that `step` returns, as arrays or plain objects. "
            "`throwdown evaluate` measures any policy"
        )
