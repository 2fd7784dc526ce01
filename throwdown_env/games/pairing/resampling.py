"""Dealing the opponent's hidden pieces again, and state rows that fit observations."""

import numpy as np
from numpy.random import Generator

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals import FIRST_OFFERED_SLOT, HANDS, N_REVEALED, PAIRING, PHASE, POINTS

Array = np.ndarray


def _owner(reveal: Array | int) -> Array | int:
    """Reveals are counted from 1, and go a, b b, a a, b b."""
    return reveal // 2 % 2


def resample(game: Pairing, rows: Array, masks: Array, seats: Array, generator: Generator) -> None:
    """In place. The opponent's slots are hidden too, even with open hands."""
    if game.hands:
        return
    n, games, others = game.n_pieces, np.arange(len(rows))[:, None], 1 - seats
    slots = HANDS + others[:, None] * n + np.arange(n)
    # By rank from here on, so that the true slots have no say.
    ranks, revealed_at = rows[games, slots], np.zeros((len(rows), game.deck_size), rows.dtype)
    revealed_at[games, ranks] = rows[games, slots + 2 * n]
    if not game.open_hands:
        ranks = np.where(revealed_at, -1, generator.random(revealed_at.shape)).argsort(1)[:, :n]
    ranks = np.sort(ranks, 1)
    if game.shuffle:
        ranks = generator.permuted(ranks, axis=1)
    revealed_at = revealed_at[games, ranks]
    rows[games, slots], rows[games, slots + 2 * n] = ranks, revealed_at

    first_offered = np.minimum(rows[:, N_REVEALED], 2 * n - 1) // 2 * 2
    is_theirs = (first_offered > 0) & (_owner(first_offered) == others)
    rows[is_theirs, FIRST_OFFERED_SLOT] = (revealed_at == first_offered[:, None]).argmax(1)[is_theirs]
    they_reveal = (rows[:, MOVER] == others) & (rows[:, PHASE] != PAIRING) & (rows[:, OVER] == 0)
    masks[they_reveal, :n] = revealed_at[they_reveal] == 0


def _listed(counts: Array, n: int) -> Array:
    """Each row's ranks, as often as they are counted, and then the deck's size up to the length `n`."""
    return (np.arange(n)[:, None] >= counts.cumsum(1)[:, None, :]).sum(2)


def _opponents_hand(game: Pairing, parts: dict[str, Array], others: Array) -> tuple[Array, Array]:
    """(N, n) each: ranks that fit, and which of them are revealed."""
    n, revealed = game.n_pieces, parts["opponent_revealed"].sum(1)
    known = revealed + (parts["opponent_unrevealed"].sum(1) if game.open_hands else 0)
    if game.hands:
        fixed = game.arrangement({})[HANDS].reshape(2, n)[others]
        dealt = (fixed[:, :, None] == np.arange(game.deck_size)).sum(1)
    spare = np.maximum((dealt if game.hands else 1) - known, 0)
    missing = n - known.sum(1, keepdims=True)
    counts = known + np.diff(np.minimum(spare.cumsum(1), missing), prepend=0)
    ranks = np.minimum(_listed(counts, n), game.deck_size - 1)
    copy = np.arange(n) - np.take_along_axis(counts.cumsum(1) - counts, ranks, 1)
    is_revealed = copy < np.take_along_axis(revealed, ranks, 1)
    if not game.hands:
        return ranks, is_revealed
    order = fixed.argsort(1, kind="stable").argsort(1)
    return np.take_along_axis(ranks, order, 1), np.take_along_axis(is_revealed, order, 1)


def _order_of_reveals(is_revealed: Array, ranks: Array, last: list[Array], generator: Generator) -> Array:
    """(N, n) slots. The revealed come first, and end with those of the one-hot ranks in `last`, if any."""
    games, times = np.arange(len(ranks)), np.where(is_revealed, generator.random(ranks.shape), np.inf)
    for time, wanted in enumerate(last, 1):
        fits = np.take_along_axis(wanted, ranks, 1) & (times < 1)
        times[games[fits.any(1)], fits.argmax(1)[fits.any(1)]] = time
    return times.argsort(1)


def _orders(
    game: Pairing, parts: dict[str, Array], hand: Array, theirs: Array, is_revealed: Array, generator: Generator
) -> tuple[Array, Array]:
    """The slots in the order in which the observer reveals them, and its opponent."""
    n, is_spent = game.n_pieces, ~parts["unrevealed"]
    if game.history:
        slots, their_turn = parts["revealed_slots"], _owner(np.arange(1, 2 * n + 1)) != parts["seat"][:, 1:]
        reveals = parts["reveals"][their_turn].reshape(len(hand), n, game.deck_size)
        own_order = np.where(slots.any(1), slots.argmax(1), n).argsort(1)
        return own_order, _order_of_reveals(is_revealed, theirs, list(reveals.swapaxes(0, 1)), generator)
    is_pairing = parts["phase"][:, [PAIRING]]  # Then the active piece is the mover's, and the offer is not.
    own_order = _order_of_reveals(is_spent & ~parts["first_offered"], hand, [parts["active"] & is_pairing], generator)
    later = np.take_along_axis(parts["unrevealed"], own_order, 1).argsort(1, kind="stable")
    last = [parts["active"] & ~is_pairing, *(parts["offer"].swapaxes(0, 1) & is_pairing)]
    return np.take_along_axis(own_order, later, 1), _order_of_reveals(is_revealed, theirs, last, generator)


def _replay(game: Pairing, hands: Array, orders: Array, choices: Array, n_moves: Array) -> tuple[Array, Array]:
    """Play the first `n_moves` of each game. All are legal, since each order holds every slot once."""
    n, count = game.n_pieces, len(hands)
    rows, masks = np.zeros((count, game.state_width), game.state_dtype), np.zeros((count, game.n_actions), np.int8)
    rows[:, HANDS : HANDS + 2 * n], masks[:, :n] = hands.reshape(count, 2 * n), 1
    moves = [orders[:, 0, 0]]
    for turn in range(n - 1):
        moves += [orders[:, 1 - turn % 2, turn], orders[:, 1 - turn % 2, turn + 1], n + choices[:, turn]]
    rewards = np.zeros((count, 2))
    for number, actions in enumerate(moves):
        games = np.flatnonzero(n_moves > number)
        kernels_of(game).move_many(game.setup, rows, masks, rewards, games, actions[games].astype(np.int64))
    return rows, masks


def from_observations(game: Pairing, observations: Array, generator: Generator) -> tuple[Array, Array, Array]:
    """State rows, their masks, and which rows are positions. Hidden pieces are the lowest that fit.

    Without `history` the past is made up, and need not explain the points.
    """
    n, parts = game.n_pieces, game.layout.split(observations != 0)
    seats, hand, points = parts["seat"].argmax(1), parts["hand"].argmax(2), parts["points"].argmax(2)
    theirs, is_revealed = _opponents_hand(game, parts, 1 - seats)

    def by_seat(own_first: Array) -> Array:
        return own_first[np.arange(len(seats))[:, None], seats[:, None] ^ np.arange(2)]

    hands = by_seat(np.stack([hand, theirs], 1))
    orders = by_seat(np.stack(_orders(game, parts, hand, theirs, is_revealed, generator), 1))
    choices = parts["pairings"].argmax(2) if game.history else np.zeros((len(seats), n - 1), np.int64)
    n_revealed, is_over = n - parts["unrevealed"].sum(1) + is_revealed.sum(1), ~parts["phase"].any(1)
    n_pairings = np.maximum(n_revealed - 1, 0) // 2 - parts["phase"][:, PAIRING] + is_over
    rows, masks = _replay(game, hands, orders, choices, n_revealed + n_pairings)
    if not game.history:
        rows[:, POINTS : POINTS + 2] = by_seat(points)
    rows[is_over, MOVER] = seats[is_over]
    has_no_repeats = bool(game.hands) | np.diff(np.sort(hands)).all((1, 2))
    return rows, masks, has_no_repeats & (points.sum(1) <= n_pairings) & (is_over == rows[:, OVER])


def could_observe(game: Pairing, observations: np.ndarray) -> None:
    return None
