"""The best response in any pairing game, by playing every line on the engine.

A *group* holds the positions that the responding seat cannot tell apart. Where each is a single
position and the agent keeps no past, lines that meet again are searched once.
"""

from dataclasses import dataclass
from itertools import permutations
from math import comb, factorial
from typing import Any

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.minimax import hands_are_known, stocks
from throwdown_env.games.pairing.solvers.subsets import all_subsets
from throwdown_env.games.pairing.solvers.target import Target
from throwdown_env.games.pairing.state import ACTIVE, FIRST_REVEAL, HANDS, OFFER, PAIRING, PHASE, POINTS
from throwdown_env.support.progress import report

_ROWS_AT_ONCE = 100_000
_QUESTIONS_AT_ONCE = 16_384


@dataclass
class _Lines:
    states: np.ndarray
    masks: np.ndarray
    groups: np.ndarray  # rising, from 0, with none left out
    chances: np.ndarray  # within the group
    hidden_state: Any


@kernel
def _write_keys(n: int, deck: int, keeps_order: bool, states: np.ndarray, keys: np.ndarray) -> None:
    """Equal for positions that differ only in their past. The rows of one deal lie together."""
    deal = 0
    for index in range(len(states)):
        state, before = row(states, index), row(states, max(index - 1, 0))
        is_new_deal, spent = False, 0
        for piece in range(HANDS, HANDS + 2 * n):
            is_new_deal |= state[piece] != before[piece]
            spent = 2 * spent + (state[piece + 2 * n] != 0)
        deal += is_new_deal
        key = (((deal << 2 * n) + spent) * deck + state[ACTIVE]) * (n + 1) + state[POINTS]
        key = key * (n + 1) + state[POINTS + 1]
        if state[PHASE] == PAIRING:
            first, second = state[OFFER], state[OFFER + 1]
            if first > second and not keeps_order:
                first, second = second, first
            key = (key * deck + first) * deck + second
        keys[index] = key


class EngineSearch:
    def __init__(self, game: Pairing, target: Target, agent_seat: int) -> None:
        self._game, self._target, self._agent = game, target, agent_seat
        self._is_shuffled = game.shuffle and not target.ignores_slots
        # Which of two equal pieces the agent reveals is hidden, and may matter to it later.
        has_repeats = game.hands is not None and len(set(game.hands[agent_seat])) < game.n_pieces
        hides_slots = has_repeats and not (target.ignores_slots or target.is_deterministic)
        self._is_certain = hands_are_known(game) and not self._is_shuffled and not hides_slots
        self._merges = self._is_certain and not target.observed.history and not target.is_stateful
        self._n_hands = comb(stocks(game).shape[1], game.n_pieces)

    def count_positions(self) -> tuple[int, int]:
        """At most: in all, and in the largest part that must be held at once."""
        n = self._game.n_pieces
        orders = factorial(n) if self._is_shuffled else 1
        lines = n if self._agent == 1 or not self._target.is_deterministic else 1
        size = lines
        for round_number in range(n - 1):
            held = n - round_number
            if self._merges:
                leads = round_number // 2 + 1 + round_number // 3
                lines = min(lines, comb(n, held) * comb(n, held - 1) * (round_number + 1) * leads)
            agent_reveals = self._agent != round_number % 2
            if not (agent_reveals and self._target.is_deterministic):
                lines *= held * (held - 1)
            if agent_reveals or not self._target.is_deterministic:
                lines *= 2
            size += lines
        together = size if self._merges else orders * (1 if hands_are_known(self._game) else self._n_hands)
        return size * orders * self._n_hands**2, together

    def value(self) -> float:
        groups, counts = self._first_groups()
        at_once = max(1, _ROWS_AT_ONCE * (4 if self._merges else 1) // self.count_positions()[1])
        values = [
            self._values(
                self._deal(part := groups[start : start + at_once]),
                start / len(groups),
                len(part) / len(groups),
            )
            for start in range(0, len(groups), at_once)
        ]
        return float(np.average(np.concatenate(values), weights=counts))

    def _first_groups(self) -> tuple[np.ndarray, np.ndarray]:
        """What the responding seat can know at the deal, by number, and how many deals each stands for."""
        game = self._game
        groups = np.arange(self._n_hands ** (2 if hands_are_known(game) else 1))
        if not (game.open_hands and self._target.only_compares) or len(groups) == 1:
            return groups, np.ones(len(groups))
        hands = all_subsets(game.deck_size, game.n_pieces)
        results = np.ascontiguousarray(game.outcomes[0][hands[:, None, :, None], hands[None, :, None, :]])
        patterns = results.reshape(len(groups), -1).view(f"V{game.n_pieces**2}")[:, 0]
        return np.unique(patterns, return_index=True, return_counts=True)[1:]

    def _deal(self, groups: np.ndarray) -> _Lines:
        game, n = self._game, self._game.n_pieces
        hands = all_subsets(stocks(game).shape[1], n)
        own = hands[groups % len(hands)][:, None]
        theirs = hands[groups // len(hands)][:, None] if hands_are_known(game) else hands[None]
        if self._is_shuffled:
            theirs = theirs[..., list(permutations(range(n)))].reshape(len(theirs), -1, n)
        deals = np.concatenate(np.broadcast_arrays(*((theirs, own) if self._agent == 0 else (own, theirs))), 2)
        n_alike = deals.shape[1]
        batch = BatchState(game, len(groups) * n_alike)
        batch.deal(batch.all_games, None if game.hands else {HANDS: deals.reshape(-1, 2 * n)})
        hidden_state = self._target.initial_state(batch.n_games)
        return _Lines(
            batch.states, batch.masks, batch.all_games // n_alike, np.full(batch.n_games, 1 / n_alike), hidden_state
        )

    def _take(self, lines: _Lines, rows: np.ndarray, groups: np.ndarray, chances: np.ndarray) -> _Lines:
        hidden_state = self._target.copy_state(lines.hidden_state, rows)
        return _Lines(lines.states.take(rows, 0), lines.masks.take(rows, 0), groups, chances, hidden_state)

    def _values(self, lines: _Lines, start: float, share: float) -> np.ndarray:
        """Each group's value for the responding seat."""
        n_groups = lines.groups[-1] + 1
        if lines.states[0, OVER]:
            report("finding the best response", (1 - self._agent + start + share) / 2)
            points = lines.states[:, self._game.points_columns].astype(np.int64)
            margins = points[:, 1 - self._agent] - points[:, self._agent]
            returns = margins if self._game.reward == "margin" else np.sign(margins)
            return np.bincount(lines.groups, lines.chances * returns)
        if self._merges and lines.states[0, PHASE] in (FIRST_REVEAL, PAIRING):
            keys = np.empty(len(lines.states), np.int64)
            keeps_order = lines.states[0, MOVER] == self._agent and not self._target.ignores_order
            _write_keys(self._game.n_pieces, self._game.deck_size, keeps_order, lines.states, keys)
            _, first, same_as = np.unique(keys, return_index=True, return_inverse=True)
            return self._move(self._take(lines, first, np.arange(len(first)), np.ones(len(first))), start, share)[
                same_as
            ]
        if not self._merges and len(lines.groups) > _ROWS_AT_ONCE and n_groups > 1:
            halves = np.split(np.arange(len(lines.groups)), [np.searchsorted(lines.groups, n_groups // 2)])
            parts = [
                self._take(lines, rows, lines.groups[rows] - lines.groups[rows[0]], lines.chances[rows])
                for rows in halves
            ]
            return np.concatenate(
                [self._values(part, start + index * share / 2, share / 2) for index, part in enumerate(parts)]
            )
        return self._move(lines, start, share)

    def _move(self, lines: _Lines, start: float, share: float) -> np.ndarray:
        game, n = self._game, self._game.n_pieces
        agent_moves = lines.states[0, MOVER] == self._agent
        weights = self._ask(lines) if agent_moves else lines.masks
        rows, actions = np.divmod(np.flatnonzero(weights), n + 2)
        chances = lines.chances[rows] * weights[rows, actions]
        if self._is_certain:
            parents, groups = rows, np.arange(len(rows))
        else:
            shown = actions
            if agent_moves and lines.states[0, PHASE] != PAIRING:
                shown = lines.states[rows, HANDS + self._agent * n + actions]
            width = max(game.deck_size, n + 2)
            keys = lines.groups[rows] * width + shown
            order = np.argsort(keys, kind="stable")
            rows, actions, chances = rows[order], actions[order], chances[order]
            keys, groups = np.unique(keys[order], return_inverse=True)
            parents = keys // width
        totals = np.bincount(groups, chances)
        children = self._take(lines, rows, groups, chances / np.maximum(totals, 1e-300)[groups])
        rewards = np.zeros((len(rows), 2))
        game.kernels.move_many(game.setup, children.states, children.masks, rewards, np.arange(len(rows)), actions)
        values = self._values(children, start, share)
        if agent_moves:
            return np.bincount(parents, totals * values)
        return np.maximum.reduceat(values, np.flatnonzero(np.diff(parents, prepend=-1)))

    def _ask(self, lines: _Lines) -> np.ndarray:
        observed, count = self._target.observed, len(lines.states)
        at_once = count if self._target.is_stateful else _QUESTIONS_AT_ONCE
        answers = []
        for start in range(0, count, at_once):
            rows = np.arange(start, min(start + at_once, count))
            observations = np.zeros((len(rows), observed.layout.size), np.uint8)
            observed.kernels.observe_many(
                observed.offsets, lines.states, rows, np.full(len(rows), self._agent), observations
            )
            probabilities, lines.hidden_state = self._target.ask(
                observations, lines.masks[start : start + at_once], lines.hidden_state
            )
            answers.append(probabilities)
        return np.concatenate(answers)
