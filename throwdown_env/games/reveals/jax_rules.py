"""The order of reveals and pairings in JAX. `reveals.py` describes it. Pieces go by their slots."""

from typing import NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, one_hot, pick
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING


class Order(NamedTuple):
    mover: Array
    phase: Array
    n_revealed: Array  # follows from `revealed_at`, but under `vmap` a reduction is slow
    revealed_at: Array  # (2, n): when each piece was revealed, counted from 1, or 0
    active: Array  # −1: none
    offer: Array  # (2,)
    choices: Array  # (n − 1,): which offered piece each pairing chose

    @property
    def over(self) -> Array:
        return self.n_revealed == self.revealed_at.size

    @property
    def owner(self) -> Array:
        """The seat whose piece is active."""
        return jnp.where(self.phase == PAIRING, self.mover, 1 - self.mover)

    @property
    def legal(self) -> Array:
        is_pairing = self.phase == PAIRING
        return jnp.append((pick(self.revealed_at, self.mover) == 0) & ~is_pairing, jnp.stack([is_pairing] * 2))


def begin(n: int, opener: int) -> Order:
    none = jnp.int32(-1)
    return Order(
        jnp.int32(opener),
        jnp.int32(OPENING),
        jnp.int32(0),
        jnp.zeros((2, n), jnp.int32),
        none,
        jnp.full(2, none),
        jnp.full(n - 1, none),
    )


def advance(order: Order, action: Array) -> tuple[Order, Array]:
    """Also returns the two pairings that a move may make, (2, seats): the slots that meet, or −1."""
    n, seat, phase = order.revealed_at.shape[1], order.mover, order.phase
    is_pairing, n_revealed, chosen = phase == PAIRING, order.n_revealed, action - n
    revealed_at = jnp.where(one_hot(seat, 2)[:, None] & one_hot(action, n), n_revealed + 1, order.revealed_at)
    offer = jnp.where(one_hot(phase - FIRST_REVEAL, 2), action, order.offer)
    active = jnp.where(is_pairing, pick(offer, 1 - chosen), jnp.where(phase == OPENING, action, order.active))
    mover = jnp.where((phase == FIRST_REVEAL) | is_pairing, seat, 1 - seat)
    # The last piece of all meets the active one without a decision.
    now_revealed = n_revealed + ~is_pairing
    is_last = (is_pairing | (phase == OPENING)) & (now_revealed == 2 * n - 1)
    last = ((revealed_at == 0) * jnp.arange(n)).sum((0, 1), dtype=jnp.int32)
    first = jnp.where(is_pairing, jnp.where(one_hot(seat, 2), order.active, pick(offer, chosen)), -1)
    second = jnp.where(is_last, jnp.where(one_hot(mover, 2), last, active), -1)
    after = Order(
        mover,
        jnp.where(is_pairing, FIRST_REVEAL, phase + 1),
        now_revealed + is_last,
        jnp.where(is_last & (revealed_at == 0), 2 * n, revealed_at),
        jnp.where(is_last, -1, active),
        jnp.where(is_pairing, -1, offer),
        jnp.where(is_pairing & one_hot(n_revealed // 2 - 1, n - 1), chosen, order.choices),
    )
    return after, jnp.stack([first, second])
