"""The match-up game and its handcrafted agents in JAX. Chances and rewards are float32."""

from typing import NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, first_of_the_best, one_hot, pick, unpacked
from throwdown_env.games.matchup.game import (
    FIRST_OFFERED,
    IS_ACTIVE,
    N_STATUSES,
    PAIRED,
    SECOND_OFFERED,
    UNREVEALED,
    Matchup,
)
from throwdown_env.games.reveals import N_PHASES, OPENING
from throwdown_env.games.reveals.jax_rules import Order, advance, begin, of_seat
from throwdown_env.games.teams.choosing import TIE
from throwdown_env.games.teams.jax_rules import dealt_chances, points_of
from throwdown_env.games.teams.jax_rules import lay as lay


class Position(NamedTuple):
    order: Order
    chances: Array  # (seats, n, n), from each seat's side
    pairings: Array  # (n, n), with the members of `player_0` as the rows

    @property
    def mover(self) -> Array:
        return self.order.mover

    @property
    def over(self) -> Array:
        return self.order.over

    @property
    def points(self) -> Array:
        return points_of(self.chances, self.pairings)


def deal(game: Matchup, key: Array) -> Position:
    n = game.n_pieces
    return Position(begin(n, game.first_player), dealt_chances(game, key), jnp.zeros((n, n), bool))


def legal(game: Matchup, position: Position) -> Array:
    return position.order.legal(game.n_pieces)


def move(game: Matchup, position: Position, action: Array) -> tuple[Position, Array]:
    n, table = game.n_pieces, position.chances[0]
    order, meetings = advance(n, position.order, action, lambda seat, slot: slot)
    first, second = (one_hot(row, n)[:, None] & one_hot(column, n) for row, column in meetings)
    made = first | second
    pairings = position.pairings | made
    reward = (made * (2 * table - 1)).sum()
    if game.reward == "win":  # From the sign of the result for each number of wins, one match at a time.
        results = jnp.sign(2.0 * jnp.arange(n + 1) - n)
        for chance in (pairings * table).sum(1):
            results = results[:-1] + chance * jnp.diff(results)
        reward = results[0] * order.over
    return Position(order, position.chances, pairings), jnp.stack([reward, -reward])


def worst_rest(game: Matchup, position: Position, seat: Array) -> Array:
    return -1 if game.reward == "win" else position.pairings.sum() - game.n_pieces


def _statuses(n: int, order: Order, seat: Array) -> Array:
    status, is_owner = jnp.where(unpacked(of_seat(order.unrevealed, seat), n), UNREVEALED, PAIRED), order.owner == seat
    for member, role in ((order.active, IS_ACTIVE), (order.offer[0], FIRST_OFFERED), (order.offer[1], SECOND_OFFERED)):
        status = jnp.where(one_hot(member, n) & (is_owner == (role == IS_ACTIVE)), role, status)
    return one_hot(status, N_STATUSES)


def observe(game: Matchup, position: Position, seat: Array) -> Array:
    order = position.order
    parts = {
        "chances": pick(position.chances, seat),
        "own": _statuses(game.n_pieces, order, seat),
        "opponent": _statuses(game.n_pieces, order, 1 - seat),
        "pairings": jnp.where(seat == 0, position.pairings, position.pairings.T),
        "phase": one_hot(order.phase, N_PHASES) & ~order.over,
        "to_move": (order.mover == seat) & ~order.over,
    }
    return jnp.concatenate([jnp.ravel(parts[name]) for name in game.layout.shapes]).astype(jnp.float32)


def _first(game: Matchup, position: Position) -> Array:
    return first_of_the_best(jnp.zeros(game.n_actions), position.order.legal(game.n_pieces))


def _greedy(game: Matchup, position: Position) -> Array:
    order, chances = position.order, pick(position.chances, position.mover)
    reveals = jnp.where(order.phase == OPENING, chances.sum(1), pick(chances.T, order.active))
    pairings = (one_hot(jnp.stack(order.offer), game.n_pieces) * pick(chances, order.active)).sum(1)
    return first_of_the_best(jnp.append(reveals, pairings), order.legal(game.n_pieces), TIE)


AGENTS = {"first": _first, "greedy": _greedy}
