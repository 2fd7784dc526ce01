"""The order of reveals and pairings in JAX. `rules.py` describes it."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, flag, joined, no_flags, one_hot, unpacked
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, SECOND_REVEAL

Pair = tuple[Array, Array]


def of_seat(pair: Pair, seat: Array) -> Array:
    return jnp.where(seat == 0, *pair)


class Order(NamedTuple):
    mover: Array
    over: Array
    phase: Array
    n_revealed: Array
    unrevealed: Pair  # each seat's slots, as words
    active: Array  # the piece, or −1
    offer: Pair
    first_offered: Array  # its slot
    # Only with the history:
    revealed_at: Array  # (2, n): when each piece was revealed, counted from 1, or 0
    choices: Array  # (n − 1,): which offered piece each pairing chose

    @property
    def owner(self) -> Array:
        """The seat whose piece is active."""
        return jnp.where(self.phase == PAIRING, self.mover, 1 - self.mover)

    def legal(self, n: int) -> Array:
        is_pairing = self.phase == PAIRING
        return unpacked(joined([(of_seat(self.unrevealed, self.mover) * ~is_pairing, n), (3 * is_pairing, 2)]), n + 2)


def begin(n: int, opener: int, history: bool = False) -> Order:
    none, slots = jnp.int32(-1), jnp.array([2 ** min(32, n - start) - 1 for start in range(0, n, 32)], jnp.uint32)
    past = (jnp.zeros((2, n), jnp.int32), jnp.full(n - 1, none)) if history else (None, None)
    start = jnp.int32(opener), jnp.bool_(False), jnp.int32(OPENING), jnp.int32(0)
    return Order(*start, (slots, slots), none, (none, none), none, *past)


def advance(n: int, order: Order, action: Array, piece_in: Callable[[Array, Array], Array]) -> tuple[Order, list[Pair]]:
    """Also returns the two pairings that a move may make: each seat's piece, or −1. `piece_in(seat, slot)`."""
    seat, phase, (first, second) = order.mover, order.phase, order.offer
    is_pairing, chosen = phase == PAIRING, action - n
    unrevealed = [each & ~(flag(action, n) * (seat == owner)) for owner, each in enumerate(order.unrevealed)]
    mover, n_revealed = jnp.where((phase == FIRST_REVEAL) | is_pairing, seat, 1 - seat), order.n_revealed + ~is_pairing
    # The last piece of all meets the active one without a decision.
    is_last, left = (is_pairing | (phase == OPENING)) & (n_revealed == 2 * n - 1), unrevealed[0] | unrevealed[1]
    places = jax.lax.population_count(left - 1).astype(jnp.int32) + 32 * jnp.arange(len(no_flags(n)))
    # A pairing reveals no piece but the last, so one look into the hands serves both.
    piece = piece_in(seat, jnp.where(is_pairing, (places * (left != 0)).sum(dtype=jnp.int32), action))
    active = jnp.where(is_pairing, of_seat(order.offer, 1 - chosen), jnp.where(phase == OPENING, piece, order.active))
    meetings = [
        (is_pairing, seat, (order.active, of_seat(order.offer, chosen))),
        (is_last, mover, (piece if n > 1 else piece_in(mover, 0), active)),
    ]
    revealed_at, choices = order.revealed_at, order.choices
    if revealed_at is not None:
        revealed_at = jnp.where(one_hot(seat, 2)[:, None] & one_hot(action, n), n_revealed, revealed_at)
        revealed_at = jnp.where(is_last & (revealed_at == 0), 2 * n, revealed_at)
        choices = jnp.where(is_pairing & one_hot(n_revealed // 2 - 1, n - 1), chosen, choices)

    def offered(when: int, new: Array, old: Array) -> Array:
        return jnp.where(phase == when, new, jnp.where(is_pairing, -1, old))

    after = Order(
        mover,
        is_last,
        jnp.where(is_pairing, FIRST_REVEAL, phase + 1),
        n_revealed + is_last,
        (unrevealed[0] * ~is_last, unrevealed[1] * ~is_last),
        jnp.where(is_last, -1, active),
        (offered(FIRST_REVEAL, piece, first), offered(SECOND_REVEAL, piece, second)),
        offered(FIRST_REVEAL, action, order.first_offered),
        revealed_at,
        choices,
    )
    return after, [
        (jnp.where(is_made, of_seat(pieces, by), -1), jnp.where(is_made, of_seat(pieces, 1 - by), -1))
        for is_made, by, pieces in meetings
    ]
