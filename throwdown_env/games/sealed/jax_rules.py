"""This module has the sealed game's rules and its handcrafted agents in JAX. Chances and rewards are float32."""

from typing import NamedTuple

import jax.numpy as jnp

from throwdown_env.core.jax_tools import Array, first_of_the_best, one_hot, pick
from throwdown_env.games.sealed.game import (
    ATTACKER,
    DEFENDER,
    DEFENDING,
    FREE,
    MEETING,
    MOST_IN_A_LAST_ROUND,
    N_PHASES,
    N_STATUSES,
    NOBODY,
    PAIRED,
    Sealed,
)
from throwdown_env.games.teams.choosing import TIE
from throwdown_env.games.teams.jax_rules import dealt_chances, points_of
from throwdown_env.games.teams.jax_rules import lay as lay


class Position(NamedTuple):
    """These arrays hold one game between two moves."""

    mover: Array
    phase: Array
    statuses: Array  # (seats, n), with the choices that are still secret
    sealed_meeting: Array  # the attacker that `player_0` has chosen to meet, or `NOBODY`
    chances: Array  # (seats, n, n), from each seat's side
    pairings: Array  # (n, n), with the members of `player_0` as the rows

    @property
    def over(self) -> Array:
        return (self.statuses == PAIRED).all()

    @property
    def points(self) -> Array:
        return points_of(self.chances, self.pairings)


def deal(game: Sealed, key: Array) -> Position:
    """Lay the table, and start the first round with every member free."""
    n = game.n_pieces
    return Position(
        mover=jnp.int32(0),
        phase=jnp.int32(DEFENDING),
        statuses=jnp.full((2, n), FREE, jnp.int32),
        sealed_meeting=jnp.int32(NOBODY),
        chances=dealt_chances(game, key),
        pairings=jnp.zeros((n, n), bool),
    )


def legal(game: Sealed, position: Position) -> Array:
    """Return the mask of the members that the mover can choose."""
    own_statuses = pick(position.statuses, position.mover)
    opponent_statuses = pick(position.statuses, 1 - position.mover)
    return jnp.where(position.phase == MEETING, opponent_statuses == ATTACKER, own_statuses == FREE)


def _rounds_pairings(n: int, position: Position, action: Array) -> Array:
    """Return the pairings (n, n) that end the round, if `action` is whom `player_1` chooses to meet."""
    defenders = position.statuses == DEFENDER
    met = jnp.stack([one_hot(action, n), one_hot(position.sealed_meeting, n)])
    refused = (position.statuses == ATTACKER) & ~met
    left_out = position.statuses == FREE
    of_defenders = jnp.outer(defenders[0], met[1]) | jnp.outer(met[0], defenders[1])
    of_the_rest = jnp.outer(refused[0], refused[1]) | jnp.outer(left_out[0], left_out[1])
    is_last = (position.statuses[0] != PAIRED).sum() <= MOST_IN_A_LAST_ROUND
    return of_defenders | (of_the_rest & is_last)


def move(game: Sealed, position: Position, action: Array) -> tuple[Position, Array]:
    """Seal the mover's choice, and return the next position and both seats' rewards."""
    n = game.n_pieces
    is_meeting = position.phase == MEETING
    ends_round = is_meeting & (position.mover == 1)
    new_pairings = _rounds_pairings(n, position, action) & ends_round
    pairings = position.pairings | new_pairings

    is_put_up = jnp.outer(one_hot(position.mover, 2), one_hot(action, n)) & ~is_meeting
    role = jnp.where(position.phase == DEFENDING, DEFENDER, ATTACKER)
    within_round = jnp.where(is_put_up, role, position.statuses)
    is_paired = jnp.stack([pairings.any(1), pairings.any(0)])
    after_round = jnp.where(is_paired, PAIRED, FREE)
    after = Position(
        mover=1 - position.mover,
        phase=(position.phase + position.mover) % N_PHASES,  # Only the move of `player_1` ends a phase.
        statuses=jnp.where(ends_round, after_round, within_round),
        sealed_meeting=jnp.where(is_meeting & ~ends_round, action, NOBODY),
        chances=position.chances,
        pairings=pairings,
    )
    margins = 2 * position.chances[0] - 1
    reward = (new_pairings * margins).sum()
    return after, jnp.stack([reward, -reward])


def worst_rest(game: Sealed, position: Position, seat: Array) -> Array:
    """Return a lower bound on the rewards that a seat has still to get: -1 for each pairing to come."""
    return position.pairings.sum() - game.n_pieces


def _shown(position: Position, seat: Array) -> Array:
    """Return a seat's statuses as far as the other has been shown them."""
    statuses = pick(position.statuses, seat)
    secret = jnp.where(position.phase == DEFENDING, DEFENDER, ATTACKER)
    is_sealed = (statuses == secret) & (position.phase != MEETING)
    return jnp.where(is_sealed, FREE, statuses)


def observe(game: Sealed, position: Position, seat: Array) -> Array:
    """Return one seat's observation."""
    parts = {
        "chances": pick(position.chances, seat),
        "own": one_hot(pick(position.statuses, seat), N_STATUSES),
        "opponent": one_hot(_shown(position, 1 - seat), N_STATUSES),
        "phase": one_hot(position.phase, N_PHASES) & ~position.over,
    }
    flat_parts = [jnp.ravel(parts[name]) for name in game.layout.shapes]
    return jnp.concatenate(flat_parts).astype(jnp.float32)


def _first(game: Sealed, position: Position) -> Array:
    """Return the probabilities of an agent that makes the first legal move."""
    return first_of_the_best(jnp.zeros(game.n_actions), legal(game, position))


def _greedy(game: Sealed, position: Position) -> Array:
    """Return the probabilities of an agent that takes the best chance in the pairing at hand."""
    chances = pick(position.chances, position.mover)
    # A defender may have to meet any free member, and an attacker only the other's defender.
    status_to_meet = jnp.where(position.phase == DEFENDING, FREE, DEFENDER)
    opponents = _shown(position, 1 - position.mover) == status_to_meet
    is_own_defender = pick(position.statuses, position.mover) == DEFENDER
    of_own_members = (chances * opponents).sum(1)
    of_own_defender = (chances * is_own_defender[:, None]).sum(0)
    likings = jnp.where(position.phase == MEETING, of_own_defender, of_own_members)
    return first_of_the_best(likings, legal(game, position), TIE)


AGENTS = {"first": _first, "greedy": _greedy}
