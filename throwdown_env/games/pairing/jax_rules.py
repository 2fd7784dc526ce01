"""The pairing game and its pickers in JAX. A piece is its index in the sorted deck."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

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
from throwdown_env.games.reveals import HANDS, N_PHASES, OPENING
from throwdown_env.games.reveals.jax_rules import Order, Pair, advance, begin, of_seat


class Position(NamedTuple):
    order: Order
    hands: Array  # (2, n)
    wins: Pair

    @property
    def points(self) -> Array:
        return jnp.stack(self.wins, -1)

    @property
    def mover(self) -> Array:
        return self.order.mover

    @property
    def over(self) -> Array:
        return self.order.over


def deal(game: Pairing, key: Array) -> Position:
    n, deck = game.n_pieces, game.deck_size
    if game.hands:
        hands = jnp.asarray(game.arrangement({})[HANDS].reshape(2, n), jnp.int32)
    elif n == deck and not game.shuffle:
        hands = jnp.tile(jnp.arange(n, dtype=jnp.int32), (2, 1))
    else:
        slots = ranks(random_bits(key, 2 * deck).reshape(2, deck))  # each piece's, if it is below n
        slots = slots if game.shuffle else jnp.where(slots < n, ranks(jnp.arange(deck) + deck * (slots >= n)), -1)
        hands = (one_hot(slots, n) * jnp.arange(deck)[:, None]).sum(1, dtype=jnp.int32)
    return Position(begin(n, 0, game.history), hands, (jnp.int32(0), jnp.int32(0)))


def lay(game: Pairing, position: Position, given: Mapping[str, Any]) -> Position:
    """`hands` holds values of the deck, (2, n)."""
    if given.get("hands") is None:
        return position
    if isinstance(given["hands"], list):  # Not traced, so it is read with all its digits.
        return position._replace(hands=jnp.asarray(game.arrangement(given)[HANDS].reshape(2, -1), jnp.int32))
    hands = abs(jnp.asarray(given["hands"])[..., None] - jnp.asarray(game.deck)).argmin(-1)
    return position._replace(hands=hands.astype(jnp.int32))


def legal(game: Pairing, position: Position) -> Array:
    return position.order.legal(game.n_pieces)


def move(game: Pairing, position: Position, action: Array) -> tuple[Position, Array]:
    hands, (first, second) = position.hands, position.wins
    order, meetings = advance(game.n_pieces, position.order, action, lambda seat, slot: pick(pick(hands, seat), slot))
    before = first - second
    for one, other in meetings:
        first, second = first + (one > other), second + (one < other)
    reward = first - second - before if game.reward == "margin" else jnp.sign(first - second) * order.over
    return Position(order, hands, (first, second)), reward * jnp.array([1, -1])


def worst_rest(game: Pairing, position: Position, seat: Array) -> Array:
    order = position.order
    return -1 if game.reward == "win" else jnp.maximum(order.n_revealed - order.phase, 0) // 2 - game.n_pieces


def _by_value(game: Pairing, hand: Array, are_counted: Array) -> Array:
    """The k-th of equal pieces goes into row k."""
    copies = game.offsets.copies
    rows = jnp.tril((hand[:, None] == hand) & are_counted, -1).sum(1) if copies > 1 else 0
    return union(flag(jnp.where(are_counted, rows * game.deck_size + hand, -1), copies * game.deck_size))


def observe(game: Pairing, position: Position, seat: Array) -> Array:
    order, n, deck = position.order, game.n_pieces, game.deck_size
    theirs, are_hidden = pick(position.hands, 1 - seat), unpacked(of_seat(order.unrevealed, 1 - seat), n)
    parts = {
        "hand": flag_rows(pick(position.hands, seat), deck),
        "unrevealed": of_seat(order.unrevealed, seat),
        "first_offered": flag(order.first_offered, n) * (order.owner != seat),
        "opponent_revealed": _by_value(game, theirs, ~are_hidden),
        "opponent_unrevealed": _by_value(game, theirs, are_hidden),
        "active": flag(order.active, deck),
        "offer": joined((flag(piece, deck), deck) for piece in order.offer),
        "points": joined((flag(of_seat(position.wins, each), n + 1), n + 1) for each in (seat, 1 - seat)),
        "phase": flag(order.phase, N_PHASES) * ~order.over,
        "seat": flag(seat, 2),
        "to_move": (order.mover == seat) & ~order.over,
    }
    if game.history:
        reveals = (one_hot(order.revealed_at - 1, 2 * n) * (position.hands[..., None] + 1)).sum((0, 1)) - 1
        parts["reveals"], parts["pairings"] = flag_rows(reveals, deck), flag_rows(order.choices, 2)
        parts["revealed_slots"] = packed(one_hot((pick(order.revealed_at, seat) - 1) // 2, n).T)
    return flattened(game.layout, parts)


def _picker(name: str, game: Pairing, position: Position) -> Array:
    order, deck = position.order, game.deck_size
    active, offer = order.active, jnp.stack(order.offer)
    hand, others = pick(position.hands, order.mover), position.hands[1] if game.open_hands else jnp.arange(deck)
    points = jnp.where(order.phase == OPENING, jnp.sign(hand[:, None] - others).sum(1), jnp.sign(hand - active))
    result, lowest_of_the_best = jnp.sign(active - offer) * deck + offer, points * deck - hand
    likings = {
        "first": (0 * hand, 0 * offer),
        "max": (hand, -offer),
        "just_max": (lowest_of_the_best, -result),
        "thrifty": (lowest_of_the_best, result),
    }
    return first_of_the_best(jnp.concatenate(likings[name]), order.legal(game.n_pieces))


AGENTS = {name: partial(_picker, name) for name in ("first", "max", "just_max", "thrifty")}
