"""This module ranks a captain's choices in one position by their minimax values, for `advise`.

It differs from the oracle in two ways. An offer is one choice of two members. And choices of equal value are ranked by
what they gain if the other captain *slips*, which means to make its next choice at random.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.oracle import SolvedRound, exact_observations, solve_round
from throwdown_env.games.matchup.solvers.values import opening_values, values_by_opening_and_offer
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, PHASE
from throwdown_env.games.teams.advice import DIGITS


class Choice(NamedTuple):
    """The mover can make this choice. Both values are its return still to come."""

    actions: tuple[int, ...]  # A whole offer has two.
    value: float
    if_they_slip: float  # the mean over the next choices of the mover's opponent, with perfect play after that


def _openings(game: Matchup, chances: np.ndarray) -> list[Choice]:
    if game.n_pieces == 1:
        value = opening_values(chances, game.reward).item()
        return [Choice((0,), value, value)]
    choices = []
    for member, by_offer in enumerate(values_by_opening_and_offer(chances, game.reward)[0]):
        legal_offers = by_offer[np.isfinite(by_offer)]
        choices.append(Choice((member,), float(by_offer.min()), float(legal_offers.mean())))
    return choices


def _offer(solved: SolvedRound, places: tuple[int, int], actions: tuple[int, ...]) -> Choice:
    """Return the choice of offering the members at two places. `actions` are those that are still to be made."""
    first, second = places
    meeting_first = solved.pairing_values[0, first, second]
    meeting_second = solved.pairing_values[0, second, first]
    owners_best = float(max(meeting_first, meeting_second))
    owners_mean = float(meeting_first + meeting_second) / 2
    return Choice(actions, -owners_best, -owners_mean)


def _whole_offers(solved: SolvedRound) -> list[Choice]:
    members = solved.challengers[0].tolist()
    choices = []
    for first, second in combinations(range(len(members)), 2):
        choices.append(_offer(solved, (first, second), (members[first], members[second])))
    return choices


def _second_halves_of_an_offer(solved: SolvedRound) -> list[Choice]:
    first = int(solved.first_offered[0])
    choices = []
    for second, member in enumerate(solved.challengers[0].tolist()):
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
    parts = game.layout.split(exact_observations(game, rows))
    if phase == OPENING:
        choices = _openings(game, parts["chances"])
    elif phase == PAIRING:
        choices = _pairings(game, state)
    elif phase == FIRST_REVEAL:
        choices = _whole_offers(solve_round(game, parts, phase))
    else:
        choices = _second_halves_of_an_offer(solve_round(game, parts, phase))
    return sorted(choices, key=_rank)
