"""Memory and its handcrafted agents in JAX."""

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
    mover: Array
    over: Array
    points: Array
    layout: Array  # each cell's pair number
    ages: Array  # the flips since each cell was shown, if it was
    seen: Array  # cells, as words
    taken: Array
    face_up: Array
    first_face: Array  # what the last flip showed, which a second flip must match
    in_view: Array  # only without recall: for each seat, the cells shown from its last flip on
    is_second: Array  # the next flip of this turn
    saw_unseen: Array  # in this turn
    stall: Array


def deal(game: Memory, key: Array) -> Position:
    draws, zero, none = random_bits(key, game.n_cells + 1), jnp.int32(0), no_flags(game.n_cells)
    mover = (draws[-1] % game.n_seats if game.first_player is None else zero + game.first_player).astype(jnp.int32)
    points, ages, no = jnp.zeros(game.n_seats, jnp.int32), jnp.zeros(game.n_cells, jnp.int32), jnp.bool_(False)
    layout, in_view = (ranks(draws[:-1]) >> 1), None if game.recall else jnp.tile(none, (len(points), 1))
    return Position(mover, no, points, layout, ages, none, none, none, zero, in_view, no, no, zero)


def lay(game: Memory, position: Position, given: Mapping[str, Any]) -> Position:
    if given.get("layout") is not None:
        position = position._replace(layout=jnp.asarray(given["layout"], jnp.int32).ravel())
    return position if given.get("first_player") is None else position._replace(mover=jnp.int32(given["first_player"]))


def legal(game: Memory, position: Position) -> Array:
    return unpacked(~position.taken & ~position.face_up, game.n_cells)


def _rewards(game: Memory, after: Position, mover: Array, is_match: Array, is_miss: Array) -> Array:
    n = game.n_seats
    if n == 1:
        return (1.0 * is_match - is_miss)[None]
    if game.reward == "margin":
        return jnp.where(one_hot(mover, n), 1, -1 / (n - 1)) * is_match
    is_first = after.points == after.points.max()
    return (n * is_first / is_first.sum() - 1) / (n - 1) * after.over


def move(game: Memory, position: Position, action: Array) -> tuple[Position, Array]:
    at, seat, face = flag(action, game.n_cells), one_hot(position.mover, game.n_seats), pick(position.layout, action)
    is_second = position.is_second
    saw_unseen = (at & ~position.seen).any() | (is_second & position.saw_unseen)
    is_match = is_second & (face == position.first_face)
    is_miss, taken = is_second & ~is_match, position.taken | (at | position.face_up) * is_match
    stall = jnp.where(is_second, (position.stall + 1) * (is_miss & ~saw_unseen), position.stall)
    after = position._replace(
        mover=(position.mover + is_miss) % game.n_seats,
        over=(count_flags(taken) == game.n_cells) | (stall == game.stall_limit),
        points=position.points + (seat & is_match),
        ages=jnp.where(one_hot(action, game.n_cells), 0, jnp.minimum(position.ages + 1, MAX_AGE)),
        seen=position.seen | at,
        taken=taken,
        face_up=at * ~is_second,
        first_face=face,
        in_view=None if game.recall else position.in_view * ~seat[:, None] | at,
        is_second=~is_second,
        saw_unseen=saw_unseen,
        stall=stall,
    )
    return after, _rewards(game, after, position.mover, is_match, is_miss)


def worst_rest(game: Memory, position: Position, seat: Array) -> Array:
    pairs_left = (game.n_cells - count_flags(position.taken)) / 2
    if game.n_seats == 1:  # Each new card, and each pair, may be followed by almost a whole run of idle turns.
        return -game.stall_limit * (1.0 + game.n_cells - count_flags(position.seen) + pairs_left)
    return (-1 if game.reward == "win" else -pairs_left) / (game.n_seats - 1)


def _last_flip_parts(game: Memory, position: Position) -> dict[str, Array]:
    turned = position.in_view[0]  # A lone seat has only its last flip in view.
    face = flag(position.first_face, game.n_pairs) * turned.any()
    return {"turned": turned, "face": face, "taken": position.taken, "face_up": position.face_up}


def _board_parts(game: Memory, position: Position, seat: Array) -> dict[str, Array]:
    n_seats = game.n_seats
    in_view = position.seen if game.recall else pick(position.in_view, seat)
    is_in_view = unpacked(in_view, game.n_cells)
    places = (jnp.arange(n_seats) - seat) % n_seats * (game.n_pairs + 1) + position.points
    return {
        "faces": flag_rows(jnp.where(is_in_view, position.layout, -1), game.n_pairs),
        "taken": position.taken,
        "face_up": position.face_up,
        "points": union(flag(places, n_seats * (game.n_pairs + 1))),
        "to_move": flag((position.mover - seat) % n_seats, n_seats) * ~position.over,
        "stall": position.stall,
        "age": packed((position.ages * is_in_view)[:, None] >> jnp.arange(AGE_BITS) & 1),
    }


def observe(game: Memory, position: Position, seat: Array) -> Array:
    if game.last_flip:
        return flattened(game.layout, _last_flip_parts(game, position))
    return flattened(game.layout, _board_parts(game, position, seat))


def _greedy(game: Memory, position: Position, span: int | None = None) -> Array:
    """With a `span` it forgets, and of the cards in known pairs first turns the one shown longest ago."""
    ages, mask = position.ages, legal(game, position)
    up = unpacked(position.face_up, game.n_cells)
    is_known = unpacked(position.seen & ~position.taken, game.n_cells) & (True if span is None else ages < span)
    faces = one_hot(position.layout, game.n_pairs) & is_known[:, None]
    pairs = (faces.sum(0) == 2) & ((faces & up[:, None]).any(0) | ~up.any())
    wanted = (faces & pairs).any(1) & mask
    wanted = wanted if span is None else wanted & (ages == jnp.where(wanted, ages, -1).max())
    return uniform_over(jnp.where(wanted.any(), wanted, mask & ~is_known))


AGENTS = {"greedy": _greedy, "forgetful": _greedy}
