"""This module ranks a captain's choices in one position by their minimax values, for `advise`.

It differs from the oracle in two ways. An offer is one choice of two members. And choices of equal value are ranked by
what they gain if the other captain *slips*, which means to make its next choice at random.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.oracle import exact_observations
from throwdown_env.games.matchup.solvers.rounds import EXACT_DIGITS, read_rounds
from throwdown_env.games.matchup.solvers.values import opening_values, pairing_values, values_by_opening_and_offer
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, PHASE
from throwdown_env.games.teams.advice import DIGITS


class Choice(NamedTuple):
    """The mover can make this choice. Both values are its return still to come."""

    actions: tuple[int, ...]  # A whole offer has two.
    value: float
    if_they_slip: float  # the mean over the next choices of the mover's opponent, with perfect play after that


class _SolvedRound(NamedTuple):
    """These are the owner's values in a round with an active member, where each team has m members left."""

    pairing_values: np.ndarray  # (m, m): by the place of the member that it meets, and that of the next active one
    challengers: list[int]  # the member at each place, of the team that offers
    first_offered: int  # a place, which means nothing until that member is offered


def _solve_round(game: Matchup, observations: np.ndarray) -> _SolvedRound:
    """Solve the round of a batch of one observation."""
    rounds = read_rounds(game, observations, EXACT_DIGITS)
    m = rounds.sizes.item()
    chances = rounds.chances[:, : m * m].reshape(1, m, m)
    values = pairing_values(chances, 1, rounds.payoffs[:, : m + 1], game.reward)
    return _SolvedRound(values[0, 0], rounds.challengers[0, :m].tolist(), rounds.offered.item(0))


def _openings(game: Matchup, chances: np.ndarray) -> list[Choice]:
    if game.n_pieces == 1:
        value = opening_values(chances, game.reward).item()
        return [Choice((0,), value, value)]
    choices = []
    for member, by_offer in enumerate(values_by_opening_and_offer(chances, game.reward)[0]):
        legal_offers = by_offer[np.isfinite(by_offer)]
        choices.append(Choice((member,), float(by_offer.min()), float(legal_offers.mean())))
    return choices


def _offer(solved: _SolvedRound, places: tuple[int, int], actions: tuple[int, ...]) -> Choice:
    """Return the choice of offering the members at two places. `actions` are those that are still to be made."""
    first, second = places
    meeting_first = solved.pairing_values[first, second]
    meeting_second = solved.pairing_values[second, first]
    owners_best = float(max(meeting_first, meeting_second))
    owners_mean = float(meeting_first + meeting_second) / 2
    return Choice(actions, -owners_best, -owners_mean)


def _whole_offers(solved: _SolvedRound) -> list[Choice]:
    members = solved.challengers
    choices = []
    for first, second in combinations(range(len(members)), 2):
        choices.append(_offer(solved, (first, second), (members[first], members[second])))
    return choices


def _second_halves_of_an_offer(solved: _SolvedRound) -> list[Choice]:
    first = solved.first_offered
    choices = []
    for second, member in enumerate(solved.challengers):
        if second != first:
            choices.append(_offer(solved, (first, second), (member,)))
    return choices


def _pairings(game: Matchup, state: States) -> list[Choice]:
    """Return the two pairings. The mover makes the next offer too, so the other captain can slip only after that."""
    mover = state.player[0]
    choices = []
    for action in (game.n_pieces, game.n_pieces + 1):
        next_state, rewards = state.step([action])
        reward = float(rewards[0, mover])
        best_offer = Choice((), 0, 0)
        if not next_state.terminated[0]:
            best_offer = ranked_choices(game, next_state)[0]
        choices.append(Choice((action,), reward + best_offer.value, reward + best_offer.if_they_slip))
    return choices


def _rank(choice: Choice) -> tuple[float, float]:
    return -round(choice.value, DIGITS), -round(choice.if_they_slip, DIGITS)


def ranked_choices(game: Matchup, state: States) -> list[Choice]:
    """Return the mover's choices in one state, ranked by their value, and then by what they gain from a slip."""
    rows, _ = rows_of(state, game)
    phase = int(rows[0, PHASE])
    observations = exact_observations(game, rows)
    if phase == OPENING:
        choices = _openings(game, game.layout.part(observations, "chances"))
    elif phase == PAIRING:
        choices = _pairings(game, state)
    elif phase == FIRST_REVEAL:
        choices = _whole_offers(_solve_round(game, observations))
    else:
        choices = _second_halves_of_an_offer(_solve_round(game, observations))
    return sorted(choices, key=_rank)
