"""This module has Memory's rules, `greedy` and `forgetful` in JAX. Tests hold them to the kernels, step by step.

A set of cells is kept as the words of flags that `core/jax_tools.py` describes. Traced code cannot branch, so a set
that is multiplied by a condition is that set if the condition holds, and else empty.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import (
    Array,
    count_flags,
    flag,
    flag_rows,
    flattened,
    no_flags,
    one_hot,
    packed,
    pick,
    random_bits,
    ranks,
    uniform_over,
    union,
    unpacked,
)
from throwdown_env.games.memory.game import AGE_BITS, MAX_AGE, Memory


class Position(NamedTuple):
    """These arrays hold one game between two flips."""

    mover: Array
    over: Array
    points: Array  # (seats,)
    pair_numbers: Array  # (cells,)
    ages: Array  # (cells,): the flips since each card was shown, if it was
    seen: Array  # the set of cells that have been shown
    taken: Array  # a set of cells
    face_up: Array  # a set of at most one cell
    last_face: Array  # what the last flip showed, which a second flip must match
    in_view: Array  # for each seat, the set of cells shown from its last flip on; `None` with recall
    is_second: Array  # whether the next flip is the second of its turn
    saw_unseen: Array  # whether this turn has shown an unseen card
    stall: Array


def deal(game: Memory, key: Array) -> Position:
    """Shuffle the cards, and draw the seat that starts."""
    draws = random_bits(key, game.n_cells + 1)
    shuffled_cards = ranks(draws[:-1])
    if game.first_player is None:
        mover = (draws[-1] % game.n_seats).astype(jnp.int32)
    else:
        mover = jnp.int32(game.first_player)
    no_cells = no_flags(game.n_cells)
    return Position(
        mover=mover,
        over=jnp.bool_(False),
        points=jnp.zeros(game.n_seats, jnp.int32),
        pair_numbers=shuffled_cards >> 1,  # Cards 0 and 1 are pair 0, and so on.
        ages=jnp.zeros(game.n_cells, jnp.int32),
        seen=no_cells,
        taken=no_cells,
        face_up=no_cells,
        last_face=jnp.int32(0),
        in_view=None if game.recall else jnp.tile(no_cells, (game.n_seats, 1)),
        is_second=jnp.bool_(False),
        saw_unseen=jnp.bool_(False),
        stall=jnp.int32(0),
    )


def lay(game: Memory, position: Position, given: Mapping[str, Any]) -> Position:
    """Return a dealt position with what the options `layout` and `first_player` fix."""
    if given.get("layout") is not None:
        pair_numbers = jnp.asarray(given["layout"], jnp.int32).ravel()
        position = position._replace(pair_numbers=pair_numbers)
    if given.get("first_player") is not None:
        position = position._replace(mover=jnp.int32(given["first_player"]))
    return position


def legal(game: Memory, position: Position) -> Array:
    """Return the mask of the cells that can be flipped. For a finished game the env has a mask of its own."""
    return unpacked(~position.taken & ~position.face_up, game.n_cells)


def move(game: Memory, position: Position, action: Array) -> tuple[Position, Array]:
    """Flip a card, and return the next position and every seat's reward."""
    flipped = flag(action, game.n_cells)  # the set of this one cell
    is_mover = one_hot(position.mover, game.n_seats)
    face = pick(position.pair_numbers, action)

    is_second = position.is_second
    is_unseen = (flipped & ~position.seen).any()
    saw_unseen = is_unseen | (is_second & position.saw_unseen)
    is_match = is_second & (face == position.last_face)
    is_miss = is_second & ~is_match

    cells_of_the_turn = flipped | position.face_up
    taken = position.taken | (cells_of_the_turn * is_match)
    is_idle = is_miss & ~saw_unseen
    stall = jnp.where(is_second, (position.stall + 1) * is_idle, position.stall)
    is_cleared = count_flags(taken) == game.n_cells
    older_ages = jnp.minimum(position.ages + 1, MAX_AGE)

    in_view = None
    if not game.recall:
        still_in_view = position.in_view * ~is_mover[:, None]  # The mover loses sight of all earlier flips.
        in_view = still_in_view | flipped

    after = Position(
        mover=(position.mover + is_miss) % game.n_seats,
        over=is_cleared | (stall == game.stall_limit),
        points=position.points + (is_mover & is_match),
        pair_numbers=position.pair_numbers,
        ages=jnp.where(one_hot(action, game.n_cells), 0, older_ages),
        seen=position.seen | flipped,
        taken=taken,
        face_up=flipped * ~is_second,
        last_face=face,
        in_view=in_view,
        is_second=~is_second,
        saw_unseen=saw_unseen,
        stall=stall,
    )
    return after, _rewards(game, after, position.mover, is_match, is_miss)


def _rewards(game: Memory, after: Position, mover: Array, is_match: Array, is_miss: Array) -> Array:
    """Return every seat's reward for the flip that has led to `after`."""
    n_seats = game.n_seats
    if n_seats == 1:
        reward = 1.0 * is_match - is_miss
        return reward[None]
    if game.reward == "margin":
        for_a_pair = jnp.where(one_hot(mover, n_seats), 1, -1 / (n_seats - 1))
        return for_a_pair * is_match
    is_winner = after.points == after.points.max()
    at_the_end = (n_seats * is_winner / is_winner.sum() - 1) / (n_seats - 1)
    return at_the_end * after.over


def worst_rest(game: Memory, position: Position, seat: Array) -> Array:
    """Return a lower bound on the rewards that a seat has still to get."""
    pairs_left = (game.n_cells - count_flags(position.taken)) / 2
    if game.n_seats == 1:
        # Now, and after each unseen card and each pair, there may be almost a whole stretch of idle turns.
        n_stretches = 1.0 + game.n_cells - count_flags(position.seen) + pairs_left
        return -game.stall_limit * n_stretches
    n_others = game.n_seats - 1
    if game.reward == "win":
        return -1 / n_others
    return -pairs_left / n_others


def observe(game: Memory, position: Position, seat: Array) -> Array:
    """Return what a seat observes, flat and in the game's view."""
    if game.last_flip:
        return flattened(game.layout, _last_flip_parts(game, position))
    return flattened(game.layout, _board_parts(game, position, seat))


def _last_flip_parts(game: Memory, position: Position) -> dict[str, Array]:
    """Return the parts of the view `last_flip`, as words."""
    turned = position.in_view[0]  # A lone seat has only its last flip in view.
    face = flag(position.last_face, game.n_pairs) * turned.any()
    return {"turned": turned, "face": face, "taken": position.taken, "face_up": position.face_up}


def _board_parts(game: Memory, position: Position, seat: Array) -> dict[str, Array]:
    """Return all parts that any other view may have, as words."""
    n_seats = game.n_seats
    in_view = position.seen if game.recall else pick(position.in_view, seat)
    is_in_view = unpacked(in_view, game.n_cells)
    faces_in_view = jnp.where(is_in_view, position.pair_numbers, -1)

    places_on = (jnp.arange(n_seats) - seat) % n_seats  # Seats are counted from the observer on.
    n_scores = game.n_pairs + 1
    entries_of_points = places_on * n_scores + position.points
    movers_place = (position.mover - seat) % n_seats

    ages_in_view = position.ages * is_in_view
    age_bits = (ages_in_view[:, None] >> jnp.arange(AGE_BITS)) & 1
    return {
        "faces": flag_rows(faces_in_view, game.n_pairs),
        "taken": position.taken,
        "face_up": position.face_up,
        "points": union(flag(entries_of_points, n_seats * n_scores)),
        "to_move": flag(movers_place, n_seats) * ~position.over,
        "stall": position.stall,  # A number is its own word of bits.
        "age": packed(age_bits),
    }


def _greedy(game: Memory, position: Position, span: int | None = None) -> Array:
    """Return the probabilities of an agent that takes a known pair if it can, and else turns an unknown card.

    With a `span` it forgets older flips, and of the cards in known pairs first turns the one shown longest ago.
    """
    mask = legal(game, position)
    is_up = unpacked(position.face_up, game.n_cells)
    is_known = unpacked(position.seen & ~position.taken, game.n_cells)
    if span is not None:
        is_known &= position.ages < span

    known_faces = one_hot(position.pair_numbers, game.n_pairs) & is_known[:, None]  # (cells, pairs)
    is_known_pair = known_faces.sum(0) == 2
    is_face_up = (known_faces & is_up[:, None]).any(0)
    can_be_taken = is_known_pair & (is_face_up | ~is_up.any())
    is_wanted = (known_faces & can_be_taken).any(1) & mask
    if span is not None:
        oldest_age = jnp.where(is_wanted, position.ages, -1).max()
        is_wanted &= position.ages == oldest_age
    return uniform_over(jnp.where(is_wanted.any(), is_wanted, mask & ~is_known))


AGENTS = {"greedy": _greedy, "forgetful": _greedy}
