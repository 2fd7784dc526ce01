"""Ranking the moves of one position, for either captain."""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.states import States
from throwdown_env.core.reveal_columns import FIRST_REVEAL, OPENING, PAIRING, PHASE
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.oracle import Round, read_round
from throwdown_env.games.matchup.solvers.values import offer_values, pairing_values, payoffs_after

_DIGITS = 9  # Values that agree to these are equal.


class Choice(NamedTuple):
    """The values are the mover's return still to come."""

    actions: tuple[int, ...]  # An offer has two.
    value: float
    if_they_slip: float  # the mean over the other side's next choices, with perfect play after that


def _mean_offer(offers: np.ndarray) -> float:
    return float(offers[np.isfinite(offers)].mean())


def _openings(game: Matchup, chances: np.ndarray) -> list[Choice]:
    if (n := game.n_pieces) == 1:
        return [Choice((0,), value := 2 * chances.item() - 1, value)]
    offers = offer_values(pairing_values(chances, n, payoffs_after(chances[:, 0, :0], n, game.reward), game.reward)[0])
    return [Choice((member,), float(each.min()), _mean_offer(each)) for member, each in enumerate(offers)]


def _offers(round_: Round, is_begun: bool) -> list[Choice]:
    met, members = round_.values[0], round_.columns[0].tolist()
    pairs = [
        (x, y)
        for x in range(len(members))
        for y in range(len(members))
        if (x == round_.first[0] != y if is_begun else x < y)
    ]
    return [
        Choice(
            (members[x], members[y])[is_begun:], -float(max(met[x, y], met[y, x])), -float(met[x, y] + met[y, x]) / 2
        )
        for x, y in pairs
    ]


def _pairings(game: Matchup, states: States) -> list[Choice]:
    """The other side chooses next after the mover's own offer."""
    found = []
    for action in (game.n_pieces, game.n_pieces + 1):
        after, rewards = states.step([action])
        paid, then = (
            float(rewards[0, states.player[0]]),
            Choice((), 0, 0) if after.terminated[0] else ranked(game, after)[0],
        )
        found.append(Choice((action,), paid + then.value, paid + then.if_they_slip))
    return found


def ranked(game: Matchup, states: States) -> list[Choice]:
    """The mover's choices in one state, the best first. Of equal ones, that which gains most from a slip."""
    row, phase = states._rows[0], states._rows[0, PHASE]
    seen = game.layout.split(game.exact_observations(row[None]))
    if phase == OPENING:
        choices = _openings(game, seen["chances"])
    elif phase == PAIRING:
        choices = _pairings(game, states)
    else:
        choices = _offers(read_round(game, seen, int(phase)), bool(phase != FIRST_REVEAL))
    return sorted(choices, key=lambda each: (-round(each.value, _DIGITS), -round(each.if_they_slip, _DIGITS)))
