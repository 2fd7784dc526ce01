"""Perfect play: the `optimal` agent, which plays from observations alone, and what every legal move is worth."""

from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels.compiling import after, as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.sampling import NONE, by_weight, restrict
from throwdown_env.core.policy import Lookup, OptimalPolicy
from throwdown_env.core.solving import RowOracle
from throwdown_env.games.pairing.game import MAX_DECK, Pairing, Setup
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium, spread_reach, weigh_payoffs
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.public_tree import PublicTree, TreeTable, find_entries
from throwdown_env.games.pairing.solvers.rows import (
    KEPT_BITS,
    NO_MOVE,
    MarginTable,
    find_last_margins,
    find_margins,
    known_rows,
    last_margins,
    leads,
)
from throwdown_env.games.reveals import ACTIVE, FIRST_REVEAL, HANDS, N_REVEALED, OFFER, PHASE, RevealsOracle

_TREMBLE = 1e-3  # Far below the least stored weight. It gives a belief after a move that perfect play never makes.


@inlined
def _piece(n: int, state: np.ndarray, action: int) -> int:
    """The one that the action reveals or pairs with."""
    return as_int64(state[HANDS + n * (state[MOVER] != 0) + action if action < n else OFFER + action - n])


@inlined
def _best_move(n: int, state: np.ndarray, margins: np.ndarray) -> int:
    """Or `NONE`. Of equally good moves it takes the lowest piece, so neither slots nor the order of an offer matter."""
    best, highest = NONE, NO_MOVE * MAX_DECK
    for action in range(n + 2):
        score = margins[action] * MAX_DECK - _piece(n, state, action)
        best, highest = action if score > highest else best, max(score, highest)
    return best


@inlined
def _weigh_best(n: int, state: np.ndarray, margins: np.ndarray, weights: np.ndarray) -> None:
    """If there are margins, give all weight to the best move."""
    best = _best_move(n, state, margins)
    if best != NONE:
        for action in range(n + 2):
            weights[action] = action == best


@kernel
def _choose_best(margins: np.ndarray, states: np.ndarray, weights: np.ndarray) -> None:
    for index in range(len(states)):
        _weigh_best(margins.shape[1] - 2, row(states, index), row(margins, index), row(weights, index))


def settle_last_pairings(game: Pairing, rows: np.ndarray, weights: np.ndarray) -> None:
    """Give all the weight of each row at the last pairing to its best choice."""
    _choose_best(last_margins(game, rows), rows, weights)


@inlined
def _position_key(n: int, state: np.ndarray) -> int:
    """All that the best move depends on, in 48 bits. It needs distinct pieces with ranks below 16."""
    key, phase = 0, as_int64(state[PHASE])
    for piece in range(2 * n):
        key |= as_int64(state[HANDS + 2 * n + piece] == 0) << as_int64(state[HANDS + piece]) + 16 * (piece >= n)
    for place in range(3):  # the active piece, and those on offer
        key = key << 4 | as_int64(state[ACTIVE + place]) * (phase > place)
    return key << 4 | phase << 1 | as_int64(state[MOVER])


@inlined
def _open_move(setup: Setup, tables: Any, state: Any, mask: Any, room: Any, weights: Any, drawn: float) -> int:
    """A transposition table keeps the piece that was found, in one word with its key, so threads can share it."""
    (table, kept), n, margins = tables, setup.n_pieces, after(room, 2 * setup.n_pieces)
    key = 0 if setup.fixed_hands or setup.deck_size > 16 else _position_key(n, state)
    place = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - KEPT_BITS)
    entry, best = kept[place], NONE
    if key and entry >> 8 == key:
        for action in range(n + 2):
            best = action if (_piece(n, state, action) == entry & 255) & (mask[action] != 0) else best
    elif find_margins(n, table, state, room, after(room, n), margins):
        best = _best_move(n, state, margins)
        kept[place] = key << 8 | _piece(n, state, best)
    return best


@inlined
def _weigh_hidden(setup: Setup, table: Any, state: np.ndarray, mask: np.ndarray, room: Any, weights: Any) -> None:
    n, total, n_legal = setup.n_pieces, 0.0, 0.0
    find_entries(n, table, False, state, room, after(room, n), weights)
    # The table leaves out the last round. Its two pieces must both be offered, so either is as good to reveal first.
    find_last_margins(n, setup.outcomes, state, room)
    if state[PHASE] == FIRST_REVEAL and state[N_REVEALED] == 2 * n - 3:
        for action in range(n + 2):
            room[action] = mask[action]
    _weigh_best(n, state, room, weights)
    for action in range(n + 2):
        total, n_legal = total + weights[action] * mask[action], n_legal + mask[action]
    for action in range(n + 2):  # No legal move has weight only after a move that this agent would not have made.
        weights[action] = weights[action] * mask[action] / total if total else mask[action] / n_legal


@inlined
def _hidden_move(setup: Setup, table: Any, state: Any, mask: Any, room: Any, weights: Any, drawn: float) -> int:
    _weigh_hidden(setup, table, state, mask, room, weights)
    return by_weight(weights, setup.n_pieces + 2, drawn)


@kernel
def _weigh_many_hidden(setup: Setup, packed: Any, states: np.ndarray, masks: np.ndarray, weights: np.ndarray) -> None:
    room = scratch(states.shape[1], np.int64)
    for index in range(len(states)):
        _weigh_hidden(setup, packed[0], row(states, index), row(masks, index), room, row(weights, index))


class _OptimalPairing(OptimalPolicy):
    ignores_slots = ignores_order = True
    table: MarginTable | TreeTable
    _move: Any

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._game = game

    def lookup(self, game: Game, n_games: int, observe: Any) -> Lookup | None:
        return Lookup(type(self)._move, self.table.packed) if game.is_essentially(self._game) else None


class OptimalOpen(_OptimalPairing):
    is_deterministic = ignores_spent = True
    table: MarginTable
    _move = _open_move

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self.table = MarginTable(game)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows, weights = known_rows(self._game, observations), np.zeros(masks.shape)
        _choose_best(self.table.margins(rows), rows, weights)
        restrict(weights, masks)
        return weights


class OptimalHidden(_OptimalPairing):
    """It finds its node of the public tree from the history view, and offers the lower piece first."""

    _move = _hidden_move

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        found = find_equilibrium(game)
        self.exploitability = (found.high - found.low) / 2
        self.table = TreeTable(game, [each + ~each.any(2, keepdims=True) for each in found.weights])

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows, weights = known_rows(self._game, observations), np.empty(masks.shape)
        _weigh_many_hidden(self._game.setup, self.table.packed, rows, masks, weights)
        return weights


class OnlyMove(OptimalPolicy):
    """One hidden piece each leaves nothing to decide."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks.astype(float)


def optimal_policy(game: Pairing) -> OptimalPolicy:
    if hands_are_known(game):
        return OptimalOpen(game)
    return OptimalHidden(game) if game.n_pieces > 1 else OnlyMove(game)


def _hidden_action_values(game: Pairing) -> list[np.ndarray]:
    """By level, (nodes, hands, actions): the mover's whole return, if it then responds best to the Nash equilibrium.

    The last offer is a level too here, with one action.
    """
    equilibrium = find_equilibrium(game)
    tree, found = PublicTree(game), {}
    for seat in range(2):
        reach, chances = np.full((1, tree.n_hands), 1 / tree.n_hands), []
        for level, weights in zip(tree.levels, equilibrium.weights, strict=True):
            chances.append(reach.sum(1).repeat(level.n_nodes // len(reach)))
            if level.seat != seat:
                trembling = weights.reshape(level.n_nodes, -1) + _TREMBLE
                after = np.empty_like(trembling)
                spread_reach(reach, trembling, level.leads_to, 0.0, after, after)
                reach = after.reshape(level.n_nodes * level.n_children, -1)
        payoffs = tree.payoffs[seat]
        values = np.empty((len(tree.payoff_of_node), payoffs.shape[2]))
        weigh_payoffs(reach, payoffs.reshape(len(payoffs), -1), tree.payoff_of_node, values)
        if seat != game.n_pieces % 2:
            chance = reach.sum(1).repeat(len(values) // len(reach))
            found[len(tree.levels)] = (values / chance[:, None]).astype(np.float32)[..., None]
        for index, level in reversed(list(enumerate(tree.levels))):
            if level.seat == seat:
                by_action = values.reshape(level.n_nodes, -1)[:, level.leads_to]
                found[index] = (by_action / chances[index][:, None, None]).astype(np.float32)
                values = by_action.max(2)
            else:
                values = values.reshape(level.n_nodes, level.n_children, -1).sum(1)
    return [found[index] for index in range(len(found))]


def _in_reward(game: Pairing, rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """From a margin that is sure to come to the return still to come."""
    return margins if game.reward == "margin" else np.sign(leads(rows) + margins)


class OpenOracle(RevealsOracle):
    """Its hints are in points, whatever the reward: with no chance left, the best margin gives the best outcome."""

    unit, tolerance = "{} point{} of margin", 0.0

    def __init__(self, game: Pairing) -> None:
        self._game, self._table = game, MarginTable(game)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return _in_reward(self._game, rows, self.hint_values(rows, masks))

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._table.margins(rows), np.float64(np.nan))


class HiddenOracle(RevealsOracle):
    tolerance = 0.005

    def __init__(self, game: Pairing) -> None:
        self._game, self._table = game, TreeTable(game, _hidden_action_values(game))
        self.unit = "{} of expected return" if game.reward == "win" else "{} point{} of margin"

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game, values = self._game, self._table.values(rows)
        if game.reward == "margin":
            values -= leads(rows)
        last = last_margins(game, rows)
        values = np.where(last == NO_MOVE, values, _in_reward(game, rows, last))
        return np.where(masks, values, np.nan)


class OnePieceOracle(RevealsOracle):
    """The opening meets any piece of the deck, and ends the game."""

    unit, tolerance = "{} of expected return", 0.0

    def __init__(self, game: Pairing) -> None:
        self._by_rank = game.outcomes[0].mean(1)

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, self._by_rank[rows[:, HANDS, None]], np.nan)


def make_oracle(game: Pairing) -> RowOracle:
    if hands_are_known(game):
        return OpenOracle(game)
    return HiddenOracle(game) if game.n_pieces > 1 else OnePieceOracle(game)
