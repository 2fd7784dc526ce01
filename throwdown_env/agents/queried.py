"""An exact search asks a player through `QueriedPlayer`, which refuses a policy that hides randomness.

If the player runs a user's code, its answers are asked for again: all at first, and in a long search a sample. Some
lines of play are also replayed from a fresh hidden state, which exposes any state that the search failed to copy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from throwdown_env.core.hidden_state import copy_rows
from throwdown_env.core.player import Player
from throwdown_env.errors import InputError
from throwdown_env.support.user_code import blamed_on

_MOST_REPEATS = 24  # A fair coin passes once in sixteen million, even in a game with one decision.
_ROWS_TO_REPEAT = 2048  # A larger batch is asked again only once.
# A long search repeats only a sample of its questions.
_ROWS_ALWAYS_REPEATED = 100_000
_SHARE_REPEATED = 0.01
_LINES_IN_A_REPLAY = 16
_REPLAYS_KEPT = 64  # They are made again after the search, for a policy that changes over time.
_SAME_BATCH_TOLERANCE = 1e-6
# In another batch a network rounds differently, by less than this tolerance. Very rarely that changes its most probable
# action, and so all of a greedy policy's answer. This share of the replayed lines may therefore differ.
_OTHER_BATCH_TOLERANCE = 5e-3
_SHARE_THAT_MAY_DIFFER = 5e-4


class _Query(NamedTuple):
    """A search asked about these observations. Row `i` continues row `previous_rows[i]` of `previous`."""

    observations: np.ndarray
    masks: np.ndarray
    previous: "_Query | None"
    previous_rows: np.ndarray


@dataclass
class Branches:
    """These are the hidden states of many lines of play. Line `i` ends in row `rows[i]` of `last_query`."""

    state: object
    last_query: _Query | None
    rows: np.ndarray


class _Replay(NamedTuple):
    """A few lines of play, given by the observations and masks of each step, should end in these probabilities."""

    steps: list[tuple[np.ndarray, np.ndarray]]
    expected: np.ndarray


class QueriedPlayer:
    """This wrapper answers a search, and refuses a user's policy whose answers do not repeat.

    The search holds the hidden states, as `Branches`, so that it can branch. They are `None` for a player without any.
    """

    def __init__(self, player: Player) -> None:
        self._player = player
        self._generator = np.random.default_rng(0)
        self._kept_replays: list[_Replay] = []
        self._n_asked = 0
        self._n_repeated = 0
        self._n_replayed = 0
        self._n_differing = 0  # replayed lines that ended in other probabilities

    def initial_state(self, n_lines: int) -> Branches | None:
        """Begin this many lines of play."""
        self._player.start(n_lines)
        if not self._player.is_stateful:
            return None
        return Branches(self._player.hidden_state, None, np.arange(n_lines))

    def copy_state(self, branches: Branches | None, rows: np.ndarray) -> Branches | None:
        """Return copies of these lines of play, which share nothing."""
        if branches is None:
            return None
        with blamed_on(f"copying the hidden state of {self._player.name}, which an exact figure needs,"):
            return Branches(copy_rows(branches.state, rows), branches.last_query, branches.rows[rows])

    def ask(
        self, observations: np.ndarray, masks: np.ndarray, branches: Branches | None
    ) -> tuple[np.ndarray, Branches | None]:
        """Return the probabilities in these lines of play, and the lines as they then stand."""
        rows = np.arange(len(masks))
        if branches is not None:
            query = _Query(observations, masks, branches.last_query, branches.rows)
        else:
            query = _Query(observations, masks, None, rows)
        n_repeats = self._plan_repeats(len(rows))
        copies = [self.copy_state(branches, rows) for _ in range(n_repeats)]  # The answer will change `branches`.

        probabilities = self._answer(query, branches)
        next_state = self._player.hidden_state  # The answer has advanced it.
        next_branches = None if branches is None else Branches(next_state, query, rows)

        for copy in copies:
            difference = abs(self._answer(query, copy) - probabilities).max()
            if difference > _SAME_BATCH_TOLERANCE:
                raise self._refusal(difference)
            self._replay_some_lines(query, probabilities)  # Each repeat samples its own lines.
        return probabilities, next_branches

    def finish(self) -> None:
        """Make the kept replays again, once the search is over."""
        while self._kept_replays:
            self._require_same_answers(self._kept_replays.pop())

    def _plan_repeats(self, n_rows: int) -> int:
        """Count a query of this many rows, and return how often to repeat it."""
        self._n_asked += n_rows
        rows_allowed = _ROWS_ALWAYS_REPEATED + _SHARE_REPEATED * self._n_asked
        if not self._player.runs_user_code or self._n_repeated > rows_allowed:
            return 0
        n_repeats = max(1, min(_MOST_REPEATS, _ROWS_TO_REPEAT // n_rows))
        self._n_repeated += n_repeats * n_rows
        return n_repeats

    def _answer(self, query: _Query, branches: Branches | None) -> np.ndarray:
        self._player.hidden_state = None if branches is None else branches.state
        return self._player.probabilities(query.observations, query.masks, np.arange(len(query.masks)))

    def _replay_some_lines(self, last_query: _Query, probabilities: np.ndarray) -> None:
        """Trace some rows of this query back to the start of the game, and play those lines again."""
        rows = self._generator.integers(len(probabilities), size=_LINES_IN_A_REPLAY)
        replay = _Replay(steps=[], expected=probabilities[rows])
        query: _Query | None = last_query
        while query is not None:
            replay.steps.insert(0, (query.observations[rows], query.masks[rows]))
            rows = query.previous_rows[rows]
            query = query.previous
        self._require_same_answers(replay)
        if len(self._kept_replays) < _REPLAYS_KEPT:
            self._kept_replays.append(replay)

    def _require_same_answers(self, replay: _Replay) -> None:
        n_lines = len(replay.expected)
        self._player.start(n_lines)
        for observations, masks in replay.steps:
            last_answers = self._player.probabilities(observations, masks, np.arange(n_lines))
        differences = abs(last_answers - replay.expected).max(1)
        self._n_replayed += n_lines
        self._n_differing += (differences > _OTHER_BATCH_TOLERANCE).sum()
        if self._n_differing > _SHARE_THAT_MAY_DIFFER * self._n_replayed:
            raise self._refusal(differences.max())

    def _refusal(self, difference: float) -> InputError:
        return InputError(
            f"{self._player.name} is not deterministic: for the same observations, its probabilities differed by "
            f"{difference:.2g}. It has hidden randomness, or its hidden state cannot be copied. For an exact figure, "
            "return the probabilities themselves and not a draw from them, and keep all that it remembers in the "
            "hidden state that `step` returns, as arrays or plain objects. If it draws one of several policies for "
            "each game, use td.mixture: the mean of their probabilities would be another policy. "
            "`throwdown evaluate` measures any policy"
        )
