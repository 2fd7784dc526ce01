"""This module deals the opponent's hidden pieces again, and builds state rows that fit observations.

The public functions are those of `Resampling` in `core/spec.py`. They work on N games at once, of n pieces a hand.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.spec import FittingStates
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals import FIRST_OFFERED_SLOT, N_REVEALED, PAIRING, PHASE
from throwdown_env.games.reveals.rows import hands_of, points_of, reveal_numbers_of, revealing_seat

Array = np.ndarray
Parts = dict[str, Array]  # the parts of N observations by name, as truth values


class _Hand(NamedTuple):
    """This is one seat's hand in each of N games. Both fields are (N, n), by slot."""

    ranks: Array
    is_revealed: Array


def resample(game: Pairing, rows: Array, masks: Array, seats: Array, generator: Generator) -> None:
    """Deal again, in place, what each row's seat has not seen. Even open hands hide the opponent's slots."""
    if game.hands:  # Fixed hands are part of the rules, so both seats know them, slots and all.
        return
    n = game.n_pieces
    games = np.arange(len(rows))
    opponents = 1 - seats
    hands = hands_of(n, rows)
    reveal_numbers = reveal_numbers_of(n, rows)

    # The reveals are kept by rank from here on, so that the true slots have no say.
    ranks = hands[games, opponents]
    number_by_rank = np.zeros((len(rows), game.deck_size), rows.dtype)
    number_by_rank[games[:, None], ranks] = reveal_numbers[games, opponents]
    if not game.open_hands:
        revealed_first_then_random = np.where(number_by_rank, -1, generator.random(number_by_rank.shape))
        ranks = revealed_first_then_random.argsort(1)[:, :n]
    ranks = np.sort(ranks, 1)
    if game.shuffle:
        ranks = generator.permuted(ranks, axis=1)
    number_by_slot = number_by_rank[games[:, None], ranks]
    hands[games, opponents] = ranks
    reveal_numbers[games, opponents] = number_by_slot

    # Two more things name the opponent's slots: the first piece of its latest offer, and its mask.
    n_reveal_moves = np.minimum(rows[:, N_REVEALED], 2 * n - 1)  # The last piece is revealed without a move.
    first_offered_number = n_reveal_moves // 2 * 2  # Every offer starts with an even number.
    is_opponents_offer = (first_offered_number > 0) & (revealing_seat(first_offered_number) == opponents)
    first_offered_slots = (number_by_slot == first_offered_number[:, None]).argmax(1)
    rows[is_opponents_offer, FIRST_OFFERED_SLOT] = first_offered_slots[is_opponents_offer]

    is_opponent_to_reveal = (rows[:, MOVER] == opponents) & (rows[:, PHASE] != PAIRING) & (rows[:, OVER] == 0)
    masks[is_opponent_to_reveal, :n] = number_by_slot[is_opponent_to_reveal] == 0


def _lowest_sorted_hand(game: Pairing, n_revealed: Array, n_known: Array, n_available: Array | int) -> _Hand:
    """Return sorted hands of the known pieces, filled up with the lowest of the others.

    With n = 3, the known ranks 1 and 3, and one piece of each rank available, the hand is 0 1 3.

    Args:
        game: The game.
        n_revealed: (N, deck): how many pieces of each rank have been revealed.
        n_known: (N, deck): how many the hand is known to hold, revealed or not.
        n_available: How many it can hold at most.
    """
    n = game.n_pieces
    slots = np.arange(n)
    n_spare = np.maximum(n_available - n_known, 0)
    n_missing = n - n_known.sum(1, keepdims=True)
    n_filled_up_to_rank = np.minimum(n_spare.cumsum(1), n_missing)
    n_held = n_known + np.diff(n_filled_up_to_rank, prepend=0)

    # A slot's rank is the number of ranks whose pieces all lie before it.
    end_by_rank = n_held.cumsum(1)
    ranks = (slots[:, None] >= end_by_rank[:, None, :]).sum(2)
    ranks = np.minimum(ranks, game.deck_size - 1)  # An impossible observation may leave slots unfilled.

    # Of equal pieces, the first ones count as the revealed ones.
    start_by_rank = end_by_rank - n_held
    n_equal_before = slots - np.take_along_axis(start_by_rank, ranks, 1)
    return _Hand(ranks, is_revealed=n_equal_before < np.take_along_axis(n_revealed, ranks, 1))


def _opponents_hand(game: Pairing, parts: Parts, opponents: Array) -> _Hand:
    """Return hands that fit what the observations show of the opponent's."""
    n_revealed = parts["opponent_revealed"].sum(1)
    n_known = n_revealed
    if game.open_hands:
        n_known = n_revealed + parts["opponent_unrevealed"].sum(1)
    if not game.hands:
        return _lowest_sorted_hand(game, n_revealed, n_known, n_available=1)

    # Fixed hands may repeat a rank, and need not be sorted.
    fixed_ranks = game.fixed_ranks[opponents]
    n_dealt = (fixed_ranks[:, :, None] == np.arange(game.deck_size)).sum(1)
    in_order = _lowest_sorted_hand(game, n_revealed, n_known, n_available=n_dealt)
    place_by_slot = fixed_ranks.argsort(1, kind="stable").argsort(1)  # each slot's place in the sorted hand
    return _Hand(
        ranks=np.take_along_axis(in_order.ranks, place_by_slot, 1),
        is_revealed=np.take_along_axis(in_order.is_revealed, place_by_slot, 1),
    )


def _order_of_reveals(hand: _Hand, last_pieces: list[Array], generator: Generator) -> Array:
    """Return the slots (N, n) in an order in which they may have been revealed, with the unrevealed ones at the end.

    The revealed pieces come in random order, and end with those in `last_pieces`. Each of these is (N, deck): a one-hot
    rank, or zeros in a game that has no such piece.
    """
    games = np.arange(len(hand.ranks))
    times = np.where(hand.is_revealed, generator.random(hand.ranks.shape), np.inf)  # Random times lie below 1.
    for time, piece in enumerate(last_pieces, 1):
        fits = np.take_along_axis(piece, hand.ranks, 1) & (times < 1)
        is_found = fits.any(1)
        slots = fits.argmax(1)
        times[games[is_found], slots[is_found]] = time
    return times.argsort(1)


def _recorded_orders(game: Pairing, parts: Parts, opponents_hand: _Hand, generator: Generator) -> tuple[Array, Array]:
    """Return the observer's slots and the opponent's, in the order of the reveals that `history` shows."""
    n = game.n_pieces
    revealed_slots = parts["revealed_slots"]  # (N, own reveal, slot)
    time_by_slot = np.where(revealed_slots.any(1), revealed_slots.argmax(1), n)
    own_order = time_by_slot.argsort(1)

    observers = parts["seat"][:, 1:]
    is_opponents_reveal = revealing_seat(np.arange(1, 2 * n + 1)) != observers
    opponents_reveals = parts["reveals"][is_opponents_reveal].reshape(len(observers), n, game.deck_size)
    opponents_order = _order_of_reveals(opponents_hand, list(opponents_reveals.swapaxes(0, 1)), generator)
    return own_order, opponents_order


def _invented_orders(
    parts: Parts, own_ranks: Array, opponents_hand: _Hand, generator: Generator
) -> tuple[Array, Array]:
    """Return the observer's slots and the opponent's, in a random order that ends with the pieces on the table.

    The observer is taken to be the mover, and every past pairing to have chosen the first offered piece. So the active
    piece is the last that its owner has revealed.
    """
    # At a pairing the active piece is the observer's, and the offer is the opponent's. At a reveal it is the reverse.
    is_pairing = parts["phase"][:, [PAIRING]]

    # The first piece of an own offer is ordered as an unrevealed one, and then moved ahead of those.
    is_revealed_earlier = ~parts["unrevealed"] & ~parts["first_offered"]
    own_active = parts["active"] & is_pairing
    own_order = _order_of_reveals(_Hand(own_ranks, is_revealed_earlier), [own_active], generator)
    is_unrevealed = np.take_along_axis(parts["unrevealed"], own_order, 1)
    revealed_first = is_unrevealed.argsort(1, kind="stable")  # False sorts first, and both groups keep their order.
    own_order = np.take_along_axis(own_order, revealed_first, 1)

    opponents_last_pieces = [
        parts["active"] & ~is_pairing,
        parts["offer"][:, 0] & is_pairing,
        parts["offer"][:, 1] & is_pairing,
    ]
    return own_order, _order_of_reveals(opponents_hand, opponents_last_pieces, generator)


def _by_seat(observers: Array, own: Array, opponents: Array) -> Array:
    """Stack what is each observer's and what is its opponent's as (N, seat, ...)."""
    stacked = np.stack([own, opponents], 1)
    is_second_seat = observers == 1
    stacked[is_second_seat] = stacked[is_second_seat, ::-1]
    return stacked


def _replay(game: Pairing, hands: Array, orders: Array, choices: Array, n_moves: Array) -> tuple[Array, Array]:
    """Play the first `n_moves` of each game, or all if it has fewer, and return the state rows and their masks.

    `orders` (N, seat, n) holds every slot once, in the order of its seat's reveals, so all moves are legal.
    """
    n = game.n_pieces
    n_games = len(hands)
    rows = np.zeros((n_games, game.state_width), game.state_dtype)
    hands_of(n, rows)[:] = hands
    masks = np.zeros((n_games, game.n_actions), np.int8)
    masks[:, :n] = 1

    moves = [orders[:, 0, 0]]
    for pairing in range(n - 1):
        offering_seat = 1 - pairing % 2  # It has revealed as many pieces as there have been pairings.
        moves.append(orders[:, offering_seat, pairing])
        moves.append(orders[:, offering_seat, pairing + 1])
        moves.append(n + choices[:, pairing])

    rewards = np.zeros((n_games, 2))
    for n_made, actions in enumerate(moves):
        games = np.flatnonzero(n_moves > n_made)
        kernels_of(game).move_many(game.setup, rows, masks, rewards, games, actions[games].astype(np.int64))
    return rows, masks


def from_observations(game: Pairing, observations: Array, generator: Generator) -> FittingStates:
    """Return state rows that fit the observations, their masks, and which of the rows are positions of the game.

    Each row comes from replaying a game that leads to its observation. Hidden pieces are the lowest that fit. Without
    `history` the past is made up, and need not explain the points.

    The observations are in the view of `game`, and each is the mover's or that of a finished game. `sample_states`
    refuses others, by observing the rows and comparing.
    """
    n = game.n_pieces
    parts = game.layout.split(observations != 0)
    observers = parts["seat"].argmax(1)
    own_ranks = parts["hand"].argmax(2)
    opponents_hand = _opponents_hand(game, parts, 1 - observers)
    if game.history:
        own_order, opponents_order = _recorded_orders(game, parts, opponents_hand, generator)
        choices = parts["pairings"].argmax(2)
    else:
        own_order, opponents_order = _invented_orders(parts, own_ranks, opponents_hand, generator)
        choices = np.zeros((len(observers), n - 1), np.int64)

    is_over = ~parts["phase"].any(1)
    n_revealed = n - parts["unrevealed"].sum(1) + opponents_hand.is_revealed.sum(1)
    n_offers = np.maximum(n_revealed - 1, 0) // 2
    # An offer may still await its choice, and the last pairing of a game has no offer.
    n_pairings = n_offers - parts["phase"][:, PAIRING] + is_over

    hands = _by_seat(observers, own_ranks, opponents_hand.ranks)
    orders = _by_seat(observers, own_order, opponents_order)
    rows, masks = _replay(game, hands, orders, choices, n_moves=n_revealed + n_pairings)
    points = parts["points"].argmax(2)
    if not game.history:
        points_of(rows)[:] = _by_seat(observers, points[:, 0], points[:, 1])
    rows[is_over, MOVER] = observers[is_over]  # The caller observes a row from the seat in this column.

    is_possible = (points.sum(1) <= n_pairings) & (is_over == rows[:, OVER])
    if not game.hands:
        has_no_repeats = np.diff(np.sort(hands)).all((1, 2))
        is_possible &= has_no_repeats
    return FittingStates(rows, masks, is_possible)


def could_observe(game: Pairing, observations: Array) -> None:
    """Return `None`, which has the caller try `from_observations`. That works in both views of this game."""
    return
