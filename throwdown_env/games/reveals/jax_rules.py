"""This module plays the order of reveals and pairings in JAX. `rules.py` describes that order.

Traced code cannot branch, so every move computes what each phase would do, and then selects. A set of slots is kept as
*words*: a bit set in uint32, with slot s at bit s % 32 of word s // 32 (see `core/jax_tools.py`). Multiplying words by
a truth value keeps them or clears them.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, flag, joined, no_flags, one_hot, unpacked
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, SECOND_REVEAL

Pair = tuple[Array, Array]  # by seat, unless a comment says otherwise
_NONE = -1  # in place of a piece, a slot or a choice


def of_seat(pair: Pair, seat: Array) -> Array:
    """Return a seat's entry of a pair that has `player_0`'s first."""
    return jnp.where(seat == 0, *pair)


class Order(NamedTuple):
    """This is one game's state in the order of play: who is to do what, and which pieces are where."""

    mover: Array
    over: Array
    phase: Array
    n_revealed: Array
    unrevealed: Pair  # each seat's slots, as words
    active: Array  # the piece, or −1
    offer: Pair  # the first and the second offered piece, or −1
    first_offered_slot: Array  # or −1
    # These two record the past, for the observations of the `history` view. In any other view they are None.
    revealed_at: Array  # (2, n): when each piece was revealed, counted from 1, or 0
    choices: Array  # (n − 1,): which offered piece each pairing chose, or −1

    @property
    def owner(self) -> Array:
        """Return the seat whose piece is active. While none is, the result means nothing."""
        return jnp.where(self.phase == PAIRING, self.mover, 1 - self.mover)

    def legal(self, n: int) -> Array:
        """Return the mover's action mask."""
        is_pairing = self.phase == PAIRING
        reveals = of_seat(self.unrevealed, self.mover) * ~is_pairing
        pairings = 0b11 * is_pairing
        return unpacked(joined([(reveals, n), (pairings, 2)]), n + 2)


def begin(n: int, opener: int, history: bool = False) -> Order:
    """Return the state at the start of a game of n pieces each. With `history`, it will record the past."""
    flags_by_word = [min(32, n - start) for start in range(0, n, 32)]
    all_slots = jnp.array([2**count - 1 for count in flags_by_word], jnp.uint32)
    none = jnp.int32(_NONE)
    return Order(
        mover=jnp.int32(opener),
        over=jnp.bool_(False),
        phase=jnp.int32(OPENING),
        n_revealed=jnp.int32(0),
        unrevealed=(all_slots, all_slots),
        active=none,
        offer=(none, none),
        first_offered_slot=none,
        revealed_at=jnp.zeros((2, n), jnp.int32) if history else None,
        choices=jnp.full(n - 1, none) if history else None,
    )


def _unrevealed_after(n: int, order: Order, action: Array) -> Pair:
    """Return each seat's unrevealed slots, without the one that this action reveals, if it reveals one."""
    slot = flag(action, n)  # A pairing's action is n or n + 1, and so matches no slot.
    return (
        order.unrevealed[0] & ~(slot * (order.mover == 0)),
        order.unrevealed[1] & ~(slot * (order.mover == 1)),
    )


def _only_slot_left(n: int, unrevealed: Pair) -> Array:
    """Return the slot of the last unrevealed piece. While there are more, the result means nothing."""
    words = unrevealed[0] | unrevealed[1]
    n_words = len(no_flags(n))
    bits_below_the_flag = jax.lax.population_count(words - 1).astype(jnp.int32)  # as 0b1000 − 1 is 0b0111
    slot_by_word = bits_below_the_flag + 32 * jnp.arange(n_words)
    return (slot_by_word * (words != 0)).sum(dtype=jnp.int32)


def _history_after(n: int, order: Order, action: Array, n_revealed: Array, is_last: Array) -> tuple[Array, Array]:
    """Return `revealed_at` and `choices` after an action that brings the count of reveals to `n_revealed`."""
    if order.revealed_at is None:
        return None, None
    is_just_revealed = one_hot(order.mover, 2)[:, None] & one_hot(action, n)
    revealed_at = jnp.where(is_just_revealed, n_revealed, order.revealed_at)
    revealed_at = jnp.where(is_last & (revealed_at == 0), 2 * n, revealed_at)
    pairing = n_revealed // 2 - 1  # The pairings 0, 1, 2, ... follow 3, 5, 7, ... reveals.
    is_just_chosen = (order.phase == PAIRING) & one_hot(pairing, n - 1)
    choices = jnp.where(is_just_chosen, action - n, order.choices)
    return revealed_at, choices


def _meeting(is_made: Array, seat: Array, own_piece: Array, other_piece: Array) -> Pair:
    """Return the pieces of a pairing by seat, or −1 for both if it is not made. `own_piece` belongs to `seat`."""
    first_seats = jnp.where(seat == 0, own_piece, other_piece)
    second_seats = jnp.where(seat == 0, other_piece, own_piece)
    return jnp.where(is_made, first_seats, _NONE), jnp.where(is_made, second_seats, _NONE)


def advance(n: int, order: Order, action: Array, piece_in: Callable[[Array, Array], Array]) -> tuple[Order, list[Pair]]:
    """Play one legal action.

    Args:
        n: The pieces in a hand.
        order: The state before the move.
        action: The mover's action.
        piece_in: `(seat, slot)` returns the piece that lies there. It may also be given a slot that is out of range,
            and its result is then not used.

    Returns:
        The state after the move, and the two pairings that a move may make: the chosen one, and the last of the game.
        Each holds the pieces by seat, or −1 for both if it is not made.
    """
    seat = order.mover
    phase = order.phase
    is_opening = phase == OPENING
    is_pairing = phase == PAIRING
    is_reveal = ~is_pairing

    moves_again = (phase == FIRST_REVEAL) | is_pairing
    next_mover = jnp.where(moves_again, seat, 1 - seat)
    unrevealed = _unrevealed_after(n, order, action)
    n_revealed = order.n_revealed + is_reveal
    # The last piece of all meets the active one without a decision.
    is_last = (is_pairing | is_opening) & (n_revealed == 2 * n - 1)

    # A move reveals at most one of the mover's pieces: that of its action, or its last one after the last choice. So
    # one look into the hands is enough. An earlier pairing does not use the result.
    revealed_slot = jnp.where(is_pairing, _only_slot_left(n, unrevealed), action)
    revealed_piece = piece_in(seat, revealed_slot)
    last_piece = revealed_piece if n > 1 else piece_in(next_mover, 0)  # With one piece each, the opening ends the game.

    first_offered, second_offered = order.offer
    chooses_first = action == n
    chosen_piece = jnp.where(chooses_first, first_offered, second_offered)
    spurned_piece = jnp.where(chooses_first, second_offered, first_offered)
    active = jnp.where(is_opening, revealed_piece, order.active)
    active = jnp.where(is_pairing, spurned_piece, active)
    meetings = [
        _meeting(is_pairing, seat, order.active, chosen_piece),
        _meeting(is_last, next_mover, last_piece, active),
    ]

    def updated_offer_field(offering_phase: int, new: Array, old: Array) -> Array:
        """Return a field of the offer after the move. It is set in its own phase, and cleared by the pairing."""
        kept = jnp.where(is_pairing, _NONE, old)
        return jnp.where(phase == offering_phase, new, kept)

    revealed_at, choices = _history_after(n, order, action, n_revealed, is_last)
    after = Order(
        mover=next_mover,
        over=is_last,
        phase=jnp.where(is_pairing, FIRST_REVEAL, phase + 1),
        n_revealed=n_revealed + is_last,
        unrevealed=(unrevealed[0] * ~is_last, unrevealed[1] * ~is_last),
        active=jnp.where(is_last, _NONE, active),
        offer=(
            updated_offer_field(FIRST_REVEAL, revealed_piece, first_offered),
            updated_offer_field(SECOND_REVEAL, revealed_piece, second_offered),
        ),
        first_offered_slot=updated_offer_field(FIRST_REVEAL, action, order.first_offered_slot),
        revealed_at=revealed_at,
        choices=choices,
    )
    return after, meetings
