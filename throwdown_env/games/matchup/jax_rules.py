"""This module has the match-up game and its handcrafted agents in JAX. Chances and rewards are float32.

The public functions are those of `JaxRules` in `core/spec.py`.
"""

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
    """These arrays hold one game between two moves."""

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
    """Return the start of a game, on the fixed table or on a newly drawn one."""
    n = game.n_pieces
    return Position(begin(n, game.first_player), dealt_chances(game, key), pairings=jnp.zeros((n, n), bool))


def legal(game: Matchup, position: Position) -> Array:
    """Return the mover's action mask."""
    return position.order.legal(game.n_pieces)


def _expected_result(chances: Array) -> Array:
    """Return the chance of winning more than half of these matches, minus that of winning fewer."""
    n = len(chances)
    # Start from the result for each number of wins, and take the expectation over one match at a time.
    results = jnp.sign(2.0 * jnp.arange(n + 1) - n)
    for chance in chances:
        results = results[:-1] + chance * jnp.diff(results)
    return results[0]


def move(game: Matchup, position: Position, action: Array) -> tuple[Position, Array]:
    """Return the position after a legal action, and each seat's reward."""
    n = game.n_pieces
    table = position.chances[0]
    order, meetings = advance(n, position.order, action, piece_in=lambda seat, slot: slot)
    # A pairing that this move does not make has the members −1, for which `one_hot` is all false.
    chosen_pairing, last_pairing = (one_hot(row, n)[:, None] & one_hot(column, n) for row, column in meetings)
    new_pairings = chosen_pairing | last_pairing
    pairings = position.pairings | new_pairings
    if game.reward == "win":
        chance_by_member = (pairings * table).sum(1)
        reward = _expected_result(chance_by_member) * order.over
    else:
        reward = (new_pairings * (2 * table - 1)).sum()
    return Position(order, position.chances, pairings), jnp.stack([reward, -reward])


def worst_rest(game: Matchup, position: Position, seat: Array) -> Array:
    """Return a lower bound on the rewards that a seat has still to get, which is what an illegal action costs it."""
    if game.reward == "win":
        return -1
    n_matches_left = game.n_pieces - position.pairings.sum()
    return -n_matches_left


def _statuses(n: int, order: Order, seat: Array) -> Array:
    """Return the status of each of a seat's members, one-hot."""
    is_unrevealed = unpacked(of_seat(order.unrevealed, seat), n)
    owns_active_member = order.owner == seat
    owns_offer = ~owns_active_member
    statuses = jnp.where(is_unrevealed, UNREVEALED, PAIRED)
    statuses = jnp.where(one_hot(order.active, n) & owns_active_member, IS_ACTIVE, statuses)
    statuses = jnp.where(one_hot(order.offer[0], n) & owns_offer, FIRST_OFFERED, statuses)
    statuses = jnp.where(one_hot(order.offer[1], n) & owns_offer, SECOND_OFFERED, statuses)
    return one_hot(statuses, N_STATUSES)


def observe(game: Matchup, position: Position, seat: Array) -> Array:
    """Return a seat's observation."""
    order = position.order
    is_live = ~order.over
    parts = {
        "chances": pick(position.chances, seat),
        "own": _statuses(game.n_pieces, order, seat),
        "opponent": _statuses(game.n_pieces, order, 1 - seat),
        "pairings": jnp.where(seat == 0, position.pairings, position.pairings.T),
        "phase": one_hot(order.phase, N_PHASES) & is_live,
        "to_move": (order.mover == seat) & is_live,
    }
    flat_parts = [jnp.ravel(parts[name]) for name in game.layout.shapes]
    return jnp.concatenate(flat_parts).astype(jnp.float32)


def _first(game: Matchup, position: Position) -> Array:
    return first_of_the_best(jnp.zeros(game.n_actions), legal(game, position))


def _greedy(game: Matchup, position: Position) -> Array:
    """Open with the best chances in all, and after that take the best chance in the pairing at hand."""
    order = position.order
    chances = pick(position.chances, position.mover)
    chances_against_active = pick(chances.T, order.active)
    reveal_likings = jnp.where(order.phase == OPENING, chances.sum(1), chances_against_active)
    chances_of_active = pick(chances, order.active)
    offered = one_hot(jnp.stack(order.offer), game.n_pieces)
    pairing_likings = (offered * chances_of_active).sum(1)
    return first_of_the_best(jnp.append(reveal_likings, pairing_likings), legal(game, position), TIE)


AGENTS = {"first": _first, "greedy": _greedy}
