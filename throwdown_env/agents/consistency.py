"""Checks that a user's policy answers from its observations and its hidden state alone.

Any figure needs a policy that keeps nothing of a game elsewhere, since it is asked about many games in turn. An exact
figure also needs one that hides no randomness. So each answer that a search gets is asked for again, and sampled
lines of play are replayed from a fresh hidden state, which exposes any state that the search failed to copy.
"""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.agents.views import require_fitting_view
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.states import States, states_of
from throwdown_env.core.player import Player, copy_rows
from throwdown_env.errors import InputError
from throwdown_env.support.process import generators_kept
from throwdown_env.support.user_code import blamed_on

_MOVES_IN_A_ROUND, _MOST_ROUNDS = 96, 8
_LEAST_DIFFERENCE = 0.05  # between two answers, in total variation
# In standard deviations. A policy that only draws at random exceeds the second less than once in 100,000 checks.
_SUSPICIOUS, _CERTAIN = 1.5, 5
_MOST_REPEATS = 24  # A fair coin passes once in sixteen million, even in a game with one decision.
_ROWS_ALWAYS_REPEATED, _SHARE_REPEATED = 100_000, 0.01  # A long search repeats only a sample of its questions.
_ROWS_TO_REPEAT = 2048  # A larger batch is asked again only once.
_LINES_IN_A_REPLAY = 16
_REPLAYS_KEPT = 64  # They are made again after the search, for a policy that changes over time.
_SAME_BATCH_TOLERANCE = 1e-6
# In another batch a network rounds differently, which very rarely changes its most probable action.
_OTHER_BATCH_TOLERANCE, _SHARE_THAT_MAY_TIP = 5e-3, 5e-4


class _Move(NamedTuple):
    position: States
    hidden_state: Any
    probabilities: np.ndarray


def _answer(player: Player, position: States, hidden_state: Any) -> np.ndarray:
    seen, slots = position.observe(**player.observed.view_flags), np.zeros(1, np.int64)
    player.hidden_state = copy_rows(hidden_state, slots)
    return player.probabilities(seen["observation"], seen["action_mask"], slots)[0]


def _play_in_order(player: Player, generator: np.random.Generator) -> list[_Move]:
    """One game after another, against random play."""
    batch, moves = BatchState(player.game, _MOVES_IN_A_ROUND), list[_Move]()
    batch.seed(int(generator.integers(2**31)))
    batch.deal(batch.all_games)
    for number, position in enumerate(states_of(batch)):
        player.start(1)
        while not position.terminated[0]:
            weights = position.action_mask[0]
            if position.player[0] == number % player.game.n_seats:
                before = player.hidden_state
                moves.append(_Move(position, before, weights := _answer(player, position, before)))
                if len(moves) == _MOVES_IN_A_ROUND:
                    return moves
            position = position.step([int(generator.choice(len(weights), p=weights / weights.sum()))])[0]
    return moves


def _ask_again(player: Player, moves: list[_Move], order: np.ndarray) -> np.ndarray:
    """An answer that fails, as a remembered card that is gone does, is all zeros."""
    answers = np.zeros((len(moves), player.game.n_actions))
    for index in order:
        with suppress(InputError):
            answers[index] = _answer(player, *moves[index][:2])
    return answers


def _points_after(position: States) -> np.ndarray:
    """(A,): the mover's points after each legal action."""
    legal, points = np.flatnonzero(mask := position.action_mask[0]), np.zeros(len(mask))
    points[legal] = position[np.zeros_like(legal)].step(legal)[0].points[:, position.player[0]]
    return points


def _depends_on_order(player: Player) -> bool:
    """Whether its answers change when the same positions come in another order, beyond what its own draws explain.

    For a policy that only draws at random, the three answers to a position are exchangeable. So each contrast between
    them is as likely to be negative as positive, which a sign-flip test checks.
    """
    generator, contrasts = np.random.default_rng(0), np.empty((3, 0))
    for _ in range(_MOST_ROUNDS):
        if not (moves := _play_in_order(player, generator)):
            return False
        played = np.array([move.probabilities for move in moves])
        shuffled = _ask_again(player, moves, generator.permutation(len(moves)))
        if abs(played - shuffled).sum(1).max() / 2 < _LEAST_DIFFERENCE:
            return False
        in_order = _ask_again(player, moves, np.arange(len(moves)))
        pairs = (played, shuffled), (played, in_order), (in_order, shuffled)
        to_shuffled, to_in_order, between = (abs(one - other).sum(1) / 2 for one, other in pairs)
        gain = ((played - shuffled) * [_points_after(move.position) for move in moves]).sum(1)
        new = np.array([to_shuffled - to_in_order, to_shuffled - between, gain])
        contrasts = np.hstack([contrasts, np.sign(new) * (abs(new) >= _LEAST_DIFFERENCE)])
        deviation = (contrasts.sum(1) / np.sqrt(np.maximum(abs(contrasts).sum(1), 1))).max()
        if not _SUSPICIOUS <= deviation <= _CERTAIN:
            break
    return deviation > _CERTAIN


def require_declared_memory(player: Player) -> None:
    """Refuse a policy that remembers a game outside its hidden state. A copy of it is tried, if it has one."""
    with suppress(Exception):
        player = deepcopy(player)
    try:
        with generators_kept():
            remembers = _depends_on_order(player)
    except InputError:
        with generators_kept():
            require_fitting_view(player)
        return  # It fails in real play too, where the error has its context.
    if remembers:
        raise InputError(
            f"{player.name} remembers outside a hidden state, for example on `self`: it answers differently when the "
            "same observations come in another order. A policy is asked about many games in turn, so it would mix "
            "them up. Give it initial_state(n_games), with a row for each game, and step(observations, masks, state) "
            "-> (probabilities, state), and keep all that it remembers in that state. If it draws one of several "
            "policies for each game, use td.mixture"
        )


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
        self._n_replayed = self._n_tipped = self._n_asked = self._n_repeated = 0

    def initial_state(self, count: int) -> Branches | None:
        self._player.start(count)
        return Branches(self._player.hidden_state, None, np.arange(count)) if self._player.is_stateful else None

    def copy_state(self, branches: Branches | None, rows: np.ndarray) -> Branches | None:
        if branches is None:
            return None
        with blamed_on(f"copying the hidden state of {self._player.name}, which an exact figure needs,"):
            return Branches(copy_rows(branches.state, rows), branches.last_query, branches.rows[rows])

    def ask(self, observations: np.ndarray, masks: np.ndarray, branches: Branches | None) -> tuple[np.ndarray, Any]:
        rows = np.arange(len(masks))
        query = _Query(
            observations, masks, branches.last_query if branches else None, branches.rows if branches else rows
        )
        n_repeats = max(1, min(_MOST_REPEATS, _ROWS_TO_REPEAT // len(rows))) * self._player.runs_user_code
        self._n_asked += len(rows)
        if self._n_repeated > _ROWS_ALWAYS_REPEATED + _SHARE_REPEATED * self._n_asked:
            n_repeats = 0
        self._n_repeated += n_repeats * len(rows)
        copies = [self.copy_state(branches, rows) for _ in range(n_repeats)]
        probabilities = self._answer(query, branches)
        after = branches and Branches(self._player.hidden_state, query, rows)
        for copy in copies:
            if (difference := abs(self._answer(query, copy) - probabilities).max()) > _SAME_BATCH_TOLERANCE:
                raise self._refusal(difference)
            self._replay_some(query, probabilities)
        return probabilities, after

    def finish(self) -> None:
        while self._kept:
            self._replay(*self._kept.pop())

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
            "hidden state that `step` returns, as arrays or plain objects. If it draws one of several policies for "
            "each game, use td.mixture: the mean of their probabilities would be another policy. "
            "`throwdown evaluate` measures any policy"
        )
