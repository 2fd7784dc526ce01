"""The pairing game and its pickers in JAX. A piece is its index in the sorted deck."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, first_of_the_best, flattened, one_hot, pick, random_bits, ranks
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals import HANDS, N_PHASES, OPENING
from throwdown_env.games.reveals.jax_rules import Order, advance, begin


class Position(NamedTuple):
    order: Order
    hands: Array  # (2, n)
    points: Array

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
    return Position(begin(n, 0), hands, jnp.zeros(2, jnp.int32))


def lay(game: Pairing, position: Position, given: Mapping[str, Any]) -> Position:
    """`hands` holds values of the deck, (2, n)."""
    if given.get("hands") is None:
        return position
    if isinstance(given["hands"], list):  # Not traced, so it is read with all its digits.
        return position._replace(hands=jnp.asarray(game.arrangement(given)[HANDS].reshape(2, -1), jnp.int32))
    hands = abs(jnp.asarray(given["hands"])[..., None] - jnp.asarray(game.deck)).argmin(-1)
    return position._replace(hands=hands.astype(jnp.int32))


def legal(game: Pairing, position: Position) -> Array:
    return position.order.legal


def move(game: Pairing, position: Position, action: Array) -> tuple[Position, Array]:
    order, meetings = advance(position.order, action)
    met = (one_hot(meetings, game.n_pieces) * position.hands).sum(2)
    won = (met > met[:, ::-1]).sum(0, dtype=jnp.int32)
    points = position.points + won
    rewards = won - won[::-1] if game.reward == "margin" else jnp.sign(points - points[::-1]) * order.over
    return Position(order, position.hands, points), rewards


def worst_rest(game: Pairing, position: Position, seat: Array) -> Array:
    return -1 if game.reward == "win" else (position.order.choices >= 0).sum() - game.n_pieces


def _table(position: Position) -> tuple[Array, Array]:
    """The active piece and the two offered, or −1."""
    order, n = position.order, position.hands.shape[1]

    def pieces(seat: Array, slots: Array) -> Array:
        return (one_hot(slots, n) * (pick(position.hands, seat) + 1)).sum(-1) - 1

    return pieces(order.owner, order.active), pieces(1 - order.owner, order.offer)


def observe(game: Pairing, position: Position, seat: Array) -> Array:
    order, n, deck, (active, offer) = position.order, game.n_pieces, game.deck_size, _table(position)
    own, other = pick(order.revealed_at, seat), pick(order.revealed_at, 1 - seat)
    theirs, copies = one_hot(pick(position.hands, 1 - seat), deck), jnp.arange(game.offsets.copies)[:, None]
    parts = {
        "hand": one_hot(pick(position.hands, seat), deck),
        "unrevealed": own == 0,
        "first_offered": one_hot(order.offer[0], n) & (order.owner != seat),
        "opponent_revealed": (theirs & (other > 0)[:, None]).sum(0) > copies,
        "opponent_unrevealed": (theirs & (other == 0)[:, None]).sum(0) > copies,
        "active": one_hot(active, deck),
        "offer": one_hot(offer, deck),
        "points": one_hot(jnp.where(seat == 0, position.points, position.points[::-1]), n + 1),
        "phase": one_hot(order.phase, N_PHASES) & ~order.over,
        "seat": one_hot(seat, 2),
        "to_move": (order.mover == seat) & ~order.over,
        "reveals": one_hot(
            (one_hot(order.revealed_at - 1, 2 * n) * (position.hands[..., None] + 1)).sum((0, 1)) - 1, deck
        ),
        "revealed_slots": one_hot((own - 1) // 2, n).T,
        "pairings": one_hot(order.choices, 2),
    }
    return flattened(game.layout, parts)


def _picker(name: str, game: Pairing, position: Position) -> Array:
    (active, offer), order, deck = _table(position), position.order, game.deck_size
    hand, others = pick(position.hands, order.mover), position.hands[1] if game.open_hands else jnp.arange(deck)
    points = jnp.where(order.phase == OPENING, jnp.sign(hand[:, None] - others).sum(1), jnp.sign(hand - active))
    result, lowest_of_the_best = jnp.sign(active - offer) * deck + offer, points * deck - hand
    likings = {
        "first": (0 * hand, 0 * offer),
        "max": (hand, -offer),
        "just_max": (lowest_of_the_best, -result),
        "thrifty": (lowest_of_the_best, result),
    }
    return first_of_the_best(jnp.concatenate(likings[name]), order.legal)


AGENTS = {name: partial(_picker, name) for name in ("first", "max", "just_max", "thrifty")}
