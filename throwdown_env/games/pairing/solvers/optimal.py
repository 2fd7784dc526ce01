"""The agent `optimal` plays from a solver's table: by minimax where hands are known, and else a Nash equilibrium.

As a policy it plays from observations alone. As a compiled opponent it runs the same kernels on the state row.
"""

from collections.abc import Callable

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import after, as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.sampling import NONE, by_weight, restrict
from throwdown_env.core.policy import Lookup, OptimalPolicy
from throwdown_env.games.pairing.game import MAX_DECK, Pairing, Setup
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium
from throwdown_env.games.pairing.solvers.known_rows import known_rows
from throwdown_env.games.pairing.solvers.margin_table import (
    NO_MOVE,
    TRANSPOSITION_BITS,
    MarginLookup,
    MarginTable,
    find_last_margins,
    find_margins,
    last_margins,
)
from throwdown_env.games.pairing.solvers.rows import seat_to_move
from throwdown_env.games.pairing.solvers.tree_table import TreeArrays, TreeTable, find_entries
from throwdown_env.games.reveals import FIRST_REVEAL, N_REVEALED, OPENING, PHASE, SECOND_REVEAL
from throwdown_env.games.reveals.state import active_piece, is_revealed, mover_of, offered_piece, piece_in

_NO_KEY = 0
_MOST_RANKS_IN_A_KEY = 16
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # the factor of Fibonacci hashing


@inlined
def _piece_of_action(n: int, state: np.ndarray, action: int) -> int:
    """Return the piece that the action reveals or pairs with."""
    if action < n:
        return piece_in(n, state, seat_to_move(state), action)
    return offered_piece(state, action - n)


@inlined
def _best_move(n: int, state: np.ndarray, margins: np.ndarray) -> int:
    """Return the action with the highest margin, or `NONE` if none has one.

    Of equally good moves it takes the lowest piece, so neither slots nor the order of an offer matter.
    """
    best = NONE
    highest = NO_MOVE * MAX_DECK
    for action in range(n + 2):
        score = margins[action] * MAX_DECK - _piece_of_action(n, state, action)
        best = action if score > highest else best
        highest = max(score, highest)
    return best


@inlined
def _weigh_best(n: int, state: np.ndarray, margins: np.ndarray, weights: np.ndarray) -> None:
    """Give all weight to the best move, if any has a margin."""
    best = _best_move(n, state, margins)
    if best != NONE:
        for action in range(n + 2):
            weights[action] = action == best


@kernel
def _weigh_many_best(margins: np.ndarray, states: np.ndarray, weights: np.ndarray) -> None:
    n = margins.shape[1] - 2
    for index in range(len(states)):
        _weigh_best(n, row(states, index), row(margins, index), row(weights, index))


def settle_last_pairings(game: Pairing, rows: np.ndarray, weights: np.ndarray) -> None:
    """Give all the weight of each row at the last pairing to its best choice."""
    _weigh_many_best(last_margins(game, rows), rows, weights)


@inlined
def _position_key(n: int, state: np.ndarray) -> int:
    """Return all that the best move depends on, in 48 bits. It needs distinct pieces with ranks below 16.

    It is written for the processor, without branches: what is not in play is multiplied by 0.
    """
    key = 0
    for seat in range(2):
        for slot in range(n):
            is_held = as_int64(not is_revealed(n, state, seat, slot))
            bit = _MOST_RANKS_IN_A_KEY * seat + piece_in(n, state, seat, slot)
            key |= is_held << bit
    phase = as_int64(state[PHASE])
    active = active_piece(state) * (phase > OPENING)
    first_offered = offered_piece(state, 0) * (phase > FIRST_REVEAL)
    second_offered = offered_piece(state, 1) * (phase > SECOND_REVEAL)
    return key << 16 | active << 12 | first_offered << 8 | second_offered << 4 | phase << 1 | mover_of(state)


@inlined
def _open_move(
    setup: Setup,
    lookup: MarginLookup,
    state: np.ndarray,
    mask: np.ndarray,
    hidden_state: np.ndarray,
    room: np.ndarray,
    weights: np.ndarray,
    drawn: float,
) -> int:
    """Return the minimax move, or `NONE` for hands that the table was not made for.

    The signature is that of `Lookup.kernel` in `core/policy.py`. `room` has as many entries as a state row, which is
    more than 5n. `lookup.transpositions` is a cache of best moves by position. It keeps the piece that was found in one
    word with its key, so threads can share it.
    """
    n = setup.n_pieces
    has_key = not setup.fixed_hands and setup.deck_size <= _MOST_RANKS_IN_A_KEY
    key = _position_key(n, state) if has_key else _NO_KEY
    hashed = np.uint64(key) * np.uint64(_GOLDEN_RATIO)
    place = hashed >> np.uint64(64 - TRANSPOSITION_BITS)
    entry = lookup.transpositions[place]

    best = NONE
    if key != _NO_KEY and entry >> 8 == key:
        best_piece = entry & 255
        for action in range(n + 2):
            is_best = (_piece_of_action(n, state, action) == best_piece) & (mask[action] != 0)
            best = action if is_best else best
        return best

    slots = room
    places = after(room, n)
    margins = after(room, 2 * n)
    if find_margins(n, lookup.table, state, slots, places, margins):
        best = _best_move(n, state, margins)
        lookup.transpositions[place] = key << 8 | _piece_of_action(n, state, best)
    return best


@inlined
def _weigh_hidden(
    setup: Setup, table: TreeArrays, state: np.ndarray, mask: np.ndarray, room: np.ndarray, weights: np.ndarray
) -> None:
    """Write the equilibrium's probabilities into `weights`. `room` has a state row's size, and needs 3n + 1."""
    n = setup.n_pieces
    slots = room
    reveals = after(room, n)
    find_entries(n, table, False, state, slots, reveals, weights)

    # The table leaves out the last round, so that is played by margins. `slots` and `reveals` are no longer needed.
    margins = room
    find_last_margins(n, setup.outcomes, state, margins)
    if state[PHASE] == FIRST_REVEAL and state[N_REVEALED] == 2 * n - 3:
        # Both pieces must be offered. Giving the legal actions the same best margin makes the lower piece go first.
        for action in range(n + 2):
            margins[action] = mask[action]
    _weigh_best(n, state, margins, weights)

    total = 0.0
    n_legal = 0.0
    for action in range(n + 2):
        total += weights[action] * mask[action]
        n_legal += mask[action]
    for action in range(n + 2):
        if total:
            weights[action] = weights[action] * mask[action] / total
        else:  # This is the last offer's forced second reveal, or follows a move that this agent would not have made.
            weights[action] = mask[action] / n_legal


@inlined
def _hidden_move(
    setup: Setup,
    table: TreeArrays,
    state: np.ndarray,
    mask: np.ndarray,
    hidden_state: np.ndarray,
    room: np.ndarray,
    weights: np.ndarray,
    drawn: float,
) -> int:
    """Return the equilibrium's move for the random fraction `drawn`."""
    _weigh_hidden(setup, table, state, mask, room, weights)
    return by_weight(weights, setup.n_pieces + 2, drawn)


@kernel
def _weigh_many_hidden(
    setup: Setup, packed: tuple[TreeArrays], states: np.ndarray, masks: np.ndarray, weights: np.ndarray
) -> None:
    room = scratch(states.shape[1], np.int64)
    for index in range(len(states)):
        _weigh_hidden(setup, packed[0], row(states, index), row(masks, index), room, row(weights, index))


class _OptimalFromTable(OptimalPolicy):
    """This policy can also move inside a kernel, where its `_move_kernel` reads its `table`."""

    ignores_slots = True
    ignores_order = True
    table: MarginTable | TreeTable
    _move_kernel: Callable[..., int]

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._game = game

    def lookup(self, game: Game, n_games: int) -> Lookup | None:
        if not game.is_essentially(self._game):
            return None
        return Lookup(self._move_kernel, self.table.packed)


class OptimalOpen(_OptimalFromTable):
    """This policy plays for the best margin, where both hands are known."""

    is_deterministic = True
    ignores_spent = True
    table: MarginTable
    _move_kernel = staticmethod(_open_move)

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self.table = MarginTable(game)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows = known_rows(self._game, observations)
        weights = np.zeros(masks.shape)
        _weigh_many_best(self.table.margins(rows), rows, weights)
        restrict(weights, masks)
        return weights


class OptimalHidden(_OptimalFromTable):
    """This policy plays a Nash equilibrium, where hands are hidden.

    It finds its node of the public tree from the history view, and offers the lower piece first.
    """

    table: TreeTable
    _move_kernel = staticmethod(_hidden_move)

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        equilibrium = find_equilibrium(game)
        self.exploitability = (equilibrium.high - equilibrium.low) / 2
        levels = []
        for weights in equilibrium.weights:
            is_never_reached = ~weights.any(2, keepdims=True)
            levels.append(weights + is_never_reached)  # There, all actions get the weight 1.
        self.table = TreeTable(game, levels)

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows = known_rows(self._game, observations)
        weights = np.empty(masks.shape)
        _weigh_many_hidden(self._game.setup, self.table.packed, rows, masks, weights)
        return weights


class OnlyMove(OptimalPolicy):
    """This policy makes the only legal move, since one hidden piece each leaves nothing to decide."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks.astype(float)
