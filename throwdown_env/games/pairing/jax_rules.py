"""This module has the pairing game and its pickers in JAX. A piece is its rank: its index in the sorted deck.

The public functions are those of `JaxRules` in `core/spec.py`. *Words* are zeros and ones packed into uint32, as
`core/jax_tools.py` describes. Its `ranks` gives each number's place in sorted order, and is not about pieces.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import (
    Array,
    first_of_the_best,
    flag,
    flag_rows,
    flattened,
    joined,
    one_hot,
    packed,
    pick,
    random_bits,
    ranks,
    union,
    unpacked,
)
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals import N_PHASES, OPENING
from throwdown_env.games.reveals.jax_rules import Order, Pair, advance, begin, of_seat


class Position(NamedTuple):
    """A position holds the whole of one game, with the hidden pieces."""

    order: Order
    hands: Array  # (2, n)
    wins: Pair  # each seat's points

    @property
    def points(self) -> Array:
        return jnp.stack(self.wins, -1)

    @property
    def mover(self) -> Array:
        return self.order.mover

    @property
    def over(self) -> Array:
        return self.order.over


def _drawn_hands(game: Pairing, key: Array) -> Array:
    """Shuffle a deck for each seat, and return the first n pieces of both, as (2, n)."""
    n = game.n_pieces
    deck = jnp.arange(game.deck_size)
    sort_keys = random_bits(key, 2 * game.deck_size).reshape(2, game.deck_size)
    slots = ranks(sort_keys)  # by seat and piece: its place in the shuffled deck, which is its slot if it is below n
    if not game.shuffle:
        is_drawn = slots < n
        drawn_first = deck + game.deck_size * ~is_drawn
        slots = jnp.where(is_drawn, ranks(drawn_first), -1)
    lies_in_slot = one_hot(slots, n)  # (seat, piece, slot)
    return (lies_in_slot * deck[:, None]).sum(1, dtype=jnp.int32)


def deal(game: Pairing, key: Array) -> Position:
    """Return the start of a game, which `player_0` opens."""
    n = game.n_pieces
    if game.hands:
        hands = jnp.asarray(game.fixed_ranks, jnp.int32)
    elif n == game.deck_size and not game.shuffle:  # Each seat holds the whole deck, in order.
        hands = jnp.tile(jnp.arange(n, dtype=jnp.int32), (2, 1))
    else:
        hands = _drawn_hands(game, key)
    return Position(begin(n, 0, game.history), hands, wins=(jnp.int32(0), jnp.int32(0)))


def lay(game: Pairing, position: Position, given: Mapping[str, Array]) -> Position:
    """Return the position with the `hands` that the options of `reset` give, as (2, n) values of the deck."""
    values = given.get("hands")
    if values is None:
        return position
    if isinstance(values, list):  # All but traced arrays come as lists, which are read with all their digits.
        return position._replace(hands=jnp.asarray(game.arranged_ranks(given), jnp.int32))
    # A traced array cannot be checked. It may also be rounded, so each value goes to the nearest one.
    distances = abs(jnp.asarray(values)[..., None] - jnp.asarray(game.deck))
    nearest_ranks = distances.argmin(-1)
    return position._replace(hands=nearest_ranks.astype(jnp.int32))


def legal(game: Pairing, position: Position) -> Array:
    """Return the mover's action mask."""
    return position.order.legal(game.n_pieces)


def move(game: Pairing, position: Position, action: Array) -> tuple[Position, Array]:
    """Return the position after a legal action, and each seat's reward."""

    def piece_in(seat: Array, slot: Array) -> Array:
        return pick(pick(position.hands, seat), slot)

    order, meetings = advance(game.n_pieces, position.order, action, piece_in)
    first_wins, second_wins = position.wins
    lead_before = first_wins - second_wins
    for first_piece, second_piece in meetings:  # A pairing that is not made holds −1 twice, and so is a tie.
        first_wins = first_wins + (first_piece > second_piece)
        second_wins = second_wins + (first_piece < second_piece)
    lead = first_wins - second_wins
    reward = lead - lead_before if game.reward == "margin" else jnp.sign(lead) * order.over
    return Position(order, position.hands, (first_wins, second_wins)), reward * jnp.array([1, -1])


def worst_rest(game: Pairing, position: Position, seat: Array) -> Array:
    """Return the least that a seat can still be paid: for losing the game, or with `margin` all pairings left."""
    if game.reward == "win":
        return -1
    n_on_the_table = position.order.phase  # The number of a phase is also the count of those pieces.
    n_pairings_made = jnp.maximum(position.order.n_revealed - n_on_the_table, 0) // 2
    return n_pairings_made - game.n_pieces


def _counted_by_value(game: Pairing, hand: Array, is_counted: Array) -> Array:
    """Return the counted pieces as words of (copies, deck) flags. The k-th of equal pieces goes into row k."""
    copies = game.offsets.copies
    n_equal_before = 0
    if copies > 1:
        is_counted_equal = (hand[:, None] == hand) & is_counted
        n_equal_before = jnp.tril(is_counted_equal, -1).sum(1)
    entries = jnp.where(is_counted, n_equal_before * game.deck_size + hand, -1)
    return union(flag(entries, copies * game.deck_size))


def _history_parts(game: Pairing, position: Position, seat: Array) -> dict[str, Array]:
    """Return the three parts that `history` adds to an observation, as words."""
    n = game.n_pieces
    order = position.order
    is_that_reveal = one_hot(order.revealed_at - 1, 2 * n)  # (seat, slot, reveal)
    # Adding 1 before the sum, and taking it away after, leaves −1 for a reveal that is still to come.
    reveals = (is_that_reveal * (position.hands[..., None] + 1)).sum((0, 1)) - 1
    # The seats reveal in the order 0, 1 1, 0 0, ..., so the revealer has made half of the earlier reveals.
    n_own_earlier = (pick(order.revealed_at, seat) - 1) // 2
    return {
        "reveals": flag_rows(reveals, game.deck_size),
        "revealed_slots": packed(one_hot(n_own_earlier, n).T),
        "pairings": flag_rows(order.choices, 2),
    }


def observe(game: Pairing, position: Position, seat: Array) -> Array:
    """Return a seat's observation. Its parts are built as words, and `flattened` takes those that the view has."""
    n = game.n_pieces
    deck_size = game.deck_size
    order = position.order
    opponent = 1 - seat
    opponents_hand = pick(position.hands, opponent)
    is_unrevealed = unpacked(of_seat(order.unrevealed, opponent), n)
    offer = [(flag(piece, deck_size), deck_size) for piece in order.offer]
    points = [(flag(of_seat(position.wins, whose), n + 1), n + 1) for whose in (seat, opponent)]
    is_own_offer = order.owner != seat
    is_live = ~order.over
    parts = {
        "hand": flag_rows(pick(position.hands, seat), deck_size),
        "unrevealed": of_seat(order.unrevealed, seat),
        "first_offered": flag(order.first_offered_slot, n) * is_own_offer,
        "opponent_revealed": _counted_by_value(game, opponents_hand, ~is_unrevealed),
        "opponent_unrevealed": _counted_by_value(game, opponents_hand, is_unrevealed),
        "active": flag(order.active, deck_size),
        "offer": joined(offer),
        "points": joined(points),
        "phase": flag(order.phase, N_PHASES) * is_live,
        "seat": flag(seat, 2),
        "to_move": (order.mover == seat) & is_live,
    }
    if game.history:
        parts |= _history_parts(game, position, seat)
    return flattened(game.layout, parts)


def _picker(name: str, game: Pairing, position: Position) -> Array:
    """Return the probabilities with which a picker plays. `pickers.py` has the same pickers in plain Python."""
    order = position.order
    hand = pick(position.hands, order.mover)
    offer = jnp.stack(order.offer)

    # An opening piece faces the opponent's whole hand, or the whole deck if that hand is hidden.
    faced_at_opening = position.hands[1] if game.open_hands else jnp.arange(game.deck_size)
    margins_at_opening = jnp.sign(hand[:, None] - faced_at_opening).sum(1)
    margins = jnp.where(order.phase == OPENING, margins_at_opening, jnp.sign(hand - order.active))

    # The outcome is scaled by the deck's size, so that the rank only breaks ties.
    best_then_lowest = margins * game.deck_size - hand
    best_then_highest = jnp.sign(order.active - offer) * game.deck_size + offer
    likings_of_reveals_and_pairings = {
        "first": (jnp.zeros_like(hand), jnp.zeros_like(offer)),
        "max": (hand, -offer),
        "just_max": (best_then_lowest, -best_then_highest),
        "thrifty": (best_then_lowest, best_then_highest),
    }
    likings = jnp.concatenate(likings_of_reveals_and_pairings[name])
    return first_of_the_best(likings, order.legal(game.n_pieces))


AGENTS = {name: partial(_picker, name) for name in ("first", "max", "just_max", "thrifty")}
