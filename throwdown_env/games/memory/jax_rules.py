"""Memory and its handcrafted agents in JAX. Flips are counted from 1, so a time of 0 means never."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, bits, flattened, one_hot, pick, random_bits, ranks, uniform_over
from throwdown_env.games.memory.game import AGE_BITS, MAX_AGE, Memory


class Position(NamedTuple):
    mover: Array
    over: Array
    points: Array
    layout: Array  # each cell's pair number
    shown_at: Array  # the time that each cell was last shown
    taken: Array
    last_flip: Array  # the time of each seat's last flip
    flips: Array
    saw_unseen: Array  # in this turn
    stall: Array

    @property
    def face_up(self) -> Array:
        return (self.shown_at == self.flips) & (self.flips % 2 == 1)


def deal(game: Memory, key: Array) -> Position:
    draws, zero = random_bits(key, game.n_cells + 1), jnp.int32(0)
    mover = (draws[-1] % game.n_seats if game.first_player is None else zero + game.first_player).astype(jnp.int32)
    seats, cells, no = jnp.zeros(game.n_seats, jnp.int32), jnp.zeros(game.n_cells, jnp.int32), jnp.bool_(False)
    return Position(mover, no, seats, ranks(draws[:-1]) // 2, cells, cells > 0, seats, zero, no, zero)


def lay(game: Memory, position: Position, given: Mapping[str, Any]) -> Position:
    if given.get("layout") is not None:
        position = position._replace(layout=jnp.asarray(given["layout"], jnp.int32).ravel())
    return position if given.get("first_player") is None else position._replace(mover=jnp.int32(given["first_player"]))


def legal(game: Memory, position: Position) -> Array:
    return ~position.taken & ~position.face_up


def _rewards(game: Memory, after: Position, mover: Array, is_match: Array, is_miss: Array) -> Array:
    n = game.n_seats
    if n == 1:
        return (1.0 * is_match - is_miss)[None]
    if game.reward == "margin":
        return jnp.where(one_hot(mover, n), 1, -1 / (n - 1)) * is_match
    is_first = after.points == after.points.max()
    return (n * is_first / is_first.sum() - 1) / (n - 1) * after.over


def move(game: Memory, position: Position, action: Array) -> tuple[Position, Array]:
    at, up, seat = one_hot(action, game.n_cells), position.face_up, one_hot(position.mover, game.n_seats)
    now, is_second = position.flips + 1, position.flips % 2 == 1
    saw_unseen = (at & (position.shown_at == 0)).any() | (is_second & position.saw_unseen)
    is_match = (up & (position.layout == pick(position.layout, action))).any()
    is_miss, taken = is_second & ~is_match, position.taken | (is_match & (at | up))
    stall = jnp.where(is_second, (position.stall + 1) * (is_miss & ~saw_unseen), position.stall)
    after = position._replace(
        mover=(position.mover + is_miss) % game.n_seats,
        over=taken.all() | (stall == game.stall_limit),
        points=position.points + (seat & is_match),
        shown_at=jnp.where(at, now, position.shown_at),
        taken=taken,
        last_flip=jnp.where(seat, now, position.last_flip),
        flips=now,
        saw_unseen=saw_unseen,
        stall=stall,
    )
    return after, _rewards(game, after, position.mover, is_match, is_miss)


def worst_rest(game: Memory, position: Position, seat: Array) -> Array:
    if game.n_seats == 1:  # Each new card, and each pair, may be followed by almost a whole run of idle turns.
        return -game.stall_limit * (1.0 + (position.shown_at == 0).sum() + (~position.taken).sum() / 2)
    return (-1 if game.reward == "win" else -(~position.taken).sum() / 2) / (game.n_seats - 1)


def observe(game: Memory, position: Position, seat: Array) -> Array:
    n, shown_at = game.n_seats, position.shown_at
    is_in_view, seats = (
        shown_at >= (1 if game.recall else jnp.maximum(1, pick(position.last_flip, seat))),
        (seat + jnp.arange(n)) % n,
    )
    parts = {
        "faces": one_hot(jnp.where(is_in_view, position.layout, -1), game.n_pairs),
        "taken": position.taken,
        "face_up": position.face_up,
        "points": one_hot((one_hot(seats, n) * position.points).sum(1), game.n_pairs + 1),
        "to_move": (seats == position.mover) & ~position.over,
        "stall": bits(position.stall, game.stall_bits),
        "age": bits(jnp.minimum(position.flips - shown_at, MAX_AGE) * is_in_view, AGE_BITS),
    }
    return flattened(game.layout, parts)


def _greedy(game: Memory, position: Position, span: int | None = None) -> Array:
    """With a `span` it forgets, and of the cards in known pairs first turns the one shown longest ago."""
    ages, up, mask = jnp.minimum(position.flips - position.shown_at, MAX_AGE), position.face_up, legal(game, position)
    is_known = (position.shown_at > 0) & ~position.taken & (True if span is None else ages < span)
    faces = one_hot(position.layout, game.n_pairs) & is_known[:, None]
    pairs = (faces.sum(0) == 2) & ((faces & up[:, None]).any(0) | ~up.any())
    wanted = (faces & pairs).any(1) & mask
    wanted = wanted if span is None else wanted & (ages == jnp.where(wanted, ages, -1).max())
    return uniform_over(jnp.where(wanted.any(), wanted, mask & ~is_known))


AGENTS = {"greedy": _greedy, "forgetful": _greedy}
