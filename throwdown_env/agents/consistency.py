"""A user's policy must answer from its observations and its hidden state alone, and this module checks that it does.

It is asked about many games in turn, so it would mix up whatever it kept of them elsewhere. To find that out, a few
games are played in order, and the same positions are then put to it in another order.
"""

from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.views import require_fitting_view
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.states import States, states_of
from throwdown_env.core.hidden_state import copy_rows
from throwdown_env.core.player import Player
from throwdown_env.errors import InputError
from throwdown_env.support.process import generators_kept

_DECISIONS_IN_A_ROUND = 96
_MOST_ROUNDS = 8
_LEAST_DIFFERENCE = 0.05  # between two answers: in total variation, or in expected points
# These are z-scores. A policy that only draws at random exceeds `_CERTAIN` less than once in 100,000 checks.
_SUSPICIOUS = 1.5
_CERTAIN = 5
_N_CONTRASTS = 3


class _Decision(NamedTuple):
    """The policy gave these probabilities in this position, from this hidden state."""

    position: States
    hidden_state: object
    probabilities: np.ndarray


def require_declared_memory(player: Player) -> None:
    """Refuse a policy that remembers a game outside its hidden state. The trial plays a copy, if one can be made."""
    with suppress(Exception):
        player = deepcopy(player)
    try:
        with generators_kept():
            remembers = _depends_on_order(player)
    except InputError:
        with generators_kept():
            require_fitting_view(player)  # If the cause is a wrong view, this raises an error that says so.
        return  # It fails in real play too, where the error has its context.
    if remembers:
        raise InputError(
            f"{player.name} remembers outside a hidden state, for example on `self`: it answers differently when the "
            "same observations come in another order. A policy is asked about many games in turn, so it would mix "
            "them up. Give it initial_state(n_games), with a row for each game, and step(observations, masks, state) "
            "-> (probabilities, state), and keep all that it remembers in that state. If it draws one of several "
            "policies for each game, use td.mixture"
        )


def _depends_on_order(player: Player) -> bool:
    """Tell whether its answers change when the same positions come in another order, beyond what its draws explain.

    For a policy that only draws at random, the three answers to a position are exchangeable. So each contrast between
    them is as likely to be negative as positive, which a sign-flip test checks. The three are the answer in play,
    that in a shuffled order, and one more in the order of play, which shows how far two answers differ by chance.
    """
    generator = np.random.default_rng(0)
    signs = np.empty((_N_CONTRASTS, 0))
    for _ in range(_MOST_ROUNDS):
        decisions = _play_in_order(player, generator)
        if not decisions:
            return False
        played = np.array([decision.probabilities for decision in decisions])
        shuffled = _ask_again(player, decisions, generator.permutation(len(decisions)))
        if _total_variation(played, shuffled).max() < _LEAST_DIFFERENCE:
            return False  # The answers are the same.
        in_order = _ask_again(player, decisions, np.arange(len(decisions)))

        contrasts = _contrasts(decisions, played, shuffled, in_order)
        is_clear = abs(contrasts) >= _LEAST_DIFFERENCE
        signs = np.hstack([signs, np.where(is_clear, np.sign(contrasts), 0)])
        n_clear = np.maximum(abs(signs).sum(1), 1)
        z_scores = signs.sum(1) / np.sqrt(n_clear)  # one for each contrast
        if z_scores.max() < _SUSPICIOUS:
            return False  # They differ as draws do.
        if z_scores.max() > _CERTAIN:
            return True
    return False  # It stays undecided, and the policy gets the benefit of the doubt.


def _contrasts(
    decisions: list[_Decision], played: np.ndarray, shuffled: np.ndarray, in_order: np.ndarray
) -> np.ndarray:
    """Return three numbers for each decision, as (3, N), which tend to be positive if the policy remembers.

    The played and the shuffled answer then lie further apart than the third lies from either, and the shuffled one
    wins fewer points.
    """
    played_to_shuffled = _total_variation(played, shuffled)
    played_to_in_order = _total_variation(played, in_order)
    in_order_to_shuffled = _total_variation(in_order, shuffled)
    points = [_points_after(decision.position) for decision in decisions]
    in_order_is_nearer_to_played = played_to_shuffled - played_to_in_order
    in_order_is_nearer_to_shuffled = played_to_shuffled - in_order_to_shuffled
    points_lost_by_shuffling = ((played - shuffled) * points).sum(1)
    return np.array([in_order_is_nearer_to_played, in_order_is_nearer_to_shuffled, points_lost_by_shuffling])


def _total_variation(answers: np.ndarray, other_answers: np.ndarray) -> np.ndarray:
    return abs(answers - other_answers).sum(1) / 2


def _play_in_order(player: Player, generator: np.random.Generator) -> list[_Decision]:
    """Play one game after another against random play, until the player has made enough decisions."""
    batch = BatchState(player.game, _DECISIONS_IN_A_ROUND)
    batch.seed(int(generator.integers(2**31)))
    batch.deal(batch.all_games)
    decisions: list[_Decision] = []
    for number, dealt in enumerate(states_of(batch)):
        seat = number % player.game.n_seats
        position = dealt
        player.start(1)
        while not position.terminated[0]:
            if position.player[0] == seat:
                hidden_state = player.hidden_state
                weights = _answer(player, position, hidden_state)
                decisions.append(_Decision(position, hidden_state, weights))
                if len(decisions) == _DECISIONS_IN_A_ROUND:
                    return decisions
            else:
                weights = position.action_mask[0]
            action = int(generator.choice(len(weights), p=weights / weights.sum()))
            position = position.step([action])[0]
    return decisions


def _ask_again(player: Player, decisions: list[_Decision], order: np.ndarray) -> np.ndarray:
    """Ask about the decisions in this order.

    A policy may fail, for example by choosing a remembered card that is gone. That counts as an answer of all zeros.
    """
    answers = np.zeros((len(decisions), player.game.n_actions))
    for index in order:
        decision = decisions[index]
        with suppress(InputError):
            answers[index] = _answer(player, decision.position, decision.hidden_state)
    return answers


def _answer(player: Player, position: States, hidden_state: object) -> np.ndarray:
    """Ask the player about one position, from a copy of this hidden state. The player is left with the next one."""
    seen = position.observe(**player.observed.view_flags)
    slots = np.zeros(1, np.int64)
    player.hidden_state = copy_rows(hidden_state, slots)
    return player.probabilities(seen["observation"], seen["action_mask"], slots)[0]


def _points_after(position: States) -> np.ndarray:
    """Return the mover's points after each legal action, as (A,)."""
    mask = position.action_mask[0]
    legal = np.flatnonzero(mask)
    copies = position[np.zeros_like(legal)]  # its one row, once for each legal action
    children = copies.step(legal)[0]
    points = np.zeros(len(mask))
    points[legal] = children.points[:, position.player[0]]
    return points
