"""This module reads the round at hand from an observation, and turns the values of its pairings into action values.

A round is read from the owner's side, and holds only the m members that each team has left. A member's *place* is its
index among those. The active member has the first place, and the opener is the owner of the first round.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import after, flat, inlined, kernel, row, scratch, small_kernel
from throwdown_env.games.matchup.game import (
    FIRST_OFFERED,
    IS_ACTIVE,
    N_STATUSES,
    PAIRED,
    SECOND_OFFERED,
    Matchup,
    Offsets,
)
from throwdown_env.games.matchup.solvers.values import write_win_payoffs
from throwdown_env.games.reveals import FIRST_REVEAL, N_PHASES, OPENING, PAIRING, SECOND_REVEAL

EXACT_DIGITS = 12  # Rounded to these, a table is the same from either seat's observation, and is solved only once.
DIGITS_OF_FLOAT32 = 7


class Rounds(NamedTuple):
    """These are the rounds of N games, and what reading them takes. Each array has a row for each game."""

    offsets: Offsets
    pays_margin: int  # 0 or 1
    scale: float  # An observed chance is rounded to a whole multiple of its inverse.
    phases: np.ndarray
    sizes: np.ndarray  # m
    chances: np.ndarray  # A row starts with the flat table (m, m).
    payoffs: np.ndarray  # A row starts with the m + 1 that a search takes.
    challengers: np.ndarray  # the member at each place, of the team that offers
    offered: np.ndarray  # two places, each of which means nothing until that member is offered


def blank_rounds(game: Matchup, n_games: int, digits: int) -> Rounds:
    """Make room to read rounds into, with the chances rounded to these digits."""
    n = game.n_pieces
    return Rounds(
        offsets=game.offsets,
        pays_margin=int(game.reward == "margin"),
        scale=10.0**digits,
        phases=np.zeros(n_games, np.int64),
        sizes=np.zeros(n_games, np.int64),
        chances=np.zeros((n_games, n * n)),
        payoffs=np.zeros((n_games, n + 1)),
        challengers=np.zeros((n_games, n), np.int64),
        offered=np.zeros((n_games, 2), np.int64),
    )


@inlined
def _owners_chance(rounds: Rounds, observation: np.ndarray, is_owner: bool, member: int, challenger: int) -> float:
    """Return the chance of one of the owner's members, from the observation of the owner or of the other seat."""
    n = rounds.offsets.n_pieces
    entry = member * n + challenger if is_owner else challenger * n + member
    observed = np.rint(np.float64(observation[rounds.offsets.chances + entry]) * rounds.scale) / rounds.scale
    chance = observed if is_owner else 1 - observed
    return np.rint(chance * 10.0**EXACT_DIGITS) / 10.0**EXACT_DIGITS


@inlined
def _list_members(n: int, statuses: np.ndarray, members: np.ndarray) -> None:
    """List a team: first its active member, then the others that are left, and then the paired ones."""
    n_listed = 0
    for group in range(3):
        for member in range(n):
            is_active = statuses[member * N_STATUSES + IS_ACTIVE] != 0
            is_paired = statuses[member * N_STATUSES + PAIRED] != 0
            if 1 - is_active + is_paired == group:
                members[n_listed] = member
                n_listed += 1


@inlined
def read_round(rounds: Rounds, game: int, observation: np.ndarray) -> None:
    """Read one game's round. An impossible observation, such as a random one, gives a round that the game has."""
    offsets = rounds.offsets
    n = offsets.n_pieces
    phase = OPENING
    for later_phase in range(1, N_PHASES):
        if observation[offsets.phase + later_phase] and n > 1:
            phase = later_phase
    is_owner = not FIRST_REVEAL <= phase <= SECOND_REVEAL

    past_chances = scratch(n, np.float64)
    n_paired = 0
    most_paired = 0 if phase == OPENING else n - 2
    for entry in range(n * n):
        if observation[offsets.pairings + entry] and n_paired < most_paired:
            member = entry // n if is_owner else entry % n
            challenger = entry % n if is_owner else entry // n
            past_chances[n_paired] = _owners_chance(rounds, observation, is_owner, member, challenger)
            n_paired += 1
    if not rounds.pays_margin:
        write_win_payoffs(past_chances, n_paired, n, row(rounds.payoffs, game))

    members = scratch(n, np.int64)
    challengers = row(rounds.challengers, game)
    challengers_statuses = after(observation, offsets.opponent if is_owner else offsets.own)
    _list_members(n, after(observation, offsets.own if is_owner else offsets.opponent), members)
    _list_members(n, challengers_statuses, challengers)
    m = n - n_paired
    chances = row(rounds.chances, game)
    offered = row(rounds.offered, game)
    offered[0] = 0
    offered[1] = 0
    for place in range(m):
        challenger = challengers[place]
        for own_place in range(m):
            chance = _owners_chance(rounds, observation, is_owner, members[own_place], challenger)
            chances[own_place * m + place] = chance
        if challengers_statuses[challenger * N_STATUSES + FIRST_OFFERED]:
            offered[0] = place
        if challengers_statuses[challenger * N_STATUSES + SECOND_OFFERED]:
            offered[1] = place
    rounds.phases[game] = phase
    rounds.sizes[game] = m


@kernel
def _read_many(rounds: Rounds, observations: np.ndarray) -> None:
    for game in range(len(observations)):
        read_round(rounds, game, row(observations, game))


def read_rounds(game: Matchup, observations: np.ndarray, digits: int) -> Rounds:
    """Read the round of each of the movers' observations, with its chances rounded to these digits."""
    rounds = blank_rounds(game, len(observations), digits)
    _read_many(rounds, np.ascontiguousarray(observations, float))
    return rounds


@inlined
def count_active(rounds: Rounds, game: int) -> int:
    """Return the `n_active` of a search: any member may open, and after that one is active."""
    return rounds.sizes[game] if rounds.phases[game] == OPENING else 1


@inlined
def _worst_offer_with(pairing_values: np.ndarray, m: int, first: int) -> float:
    """Return the owner's value after the opponent's best offer that has this place in it."""
    worst = np.inf
    for second in range(m):
        if second != first:
            worst = min(worst, max(pairing_values[first * m + second], pairing_values[second * m + first]))
    return worst


@inlined
def write_action_values(rounds: Rounds, game: int, pairing_values: np.ndarray, values: np.ndarray) -> None:
    """Write the mover's return still to come after each legal action, from what the round's search has found."""
    n = rounds.offsets.n_pieces
    m = rounds.sizes[game]
    phase = rounds.phases[game]
    challengers = row(rounds.challengers, game)
    first = row(rounds.offered, game)[0]
    second = row(rounds.offered, game)[1]
    if n == 1:
        values[0] = 2 * row(rounds.chances, game)[0] - 1
    elif phase == OPENING:
        for member in range(n):
            values[member] = np.inf
            for offered in range(n):
                value = _worst_offer_with(after(pairing_values, member * n * n), n, offered)
                values[member] = min(values[member], value)
    elif phase == PAIRING:
        values[n] = pairing_values[first * m + second]
        values[n + 1] = pairing_values[second * m + first]
    else:
        for place in range(m):  # The mover is the owner's opponent.
            if phase == FIRST_REVEAL:
                owners_value = _worst_offer_with(pairing_values, m, place)
            else:
                owners_value = max(pairing_values[first * m + place], pairing_values[place * m + first])
            values[challengers[place]] = -owners_value


@small_kernel
def write_values_of_one(rounds: Rounds, game: int, pairing_values: np.ndarray, values: np.ndarray) -> None:
    """Do `write_action_values` for a caller in Python, into the game's row of `values`."""
    write_action_values(rounds, game, flat(pairing_values), row(values, game))
