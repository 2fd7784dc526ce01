"""The search on the engine works on many histories at once. This module deals the first ones, and counts the rest.

A *root* is an information state of the responder at the deal. Its number is that of the responder's hand, plus, if
hands are known, that of the agent's hand times the number of hands.
"""

from dataclasses import dataclass
from itertools import permutations
from math import comb

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent, HiddenStates
from throwdown_env.games.pairing.solvers.minimax import hands_are_known, stocks
from throwdown_env.games.pairing.solvers.subsets import all_subsets
from throwdown_env.games.reveals import HANDS


@dataclass
class Histories:
    """These are histories of equal length, a row each. So they share their phase and their mover.

    Attributes:
        information_states: The responder's in each history, by number. They rise from 0, and leave none out.
        beliefs: Each history's probability within its information state.
        hidden_states: The agent's.
    """

    states: np.ndarray
    masks: np.ndarray
    information_states: np.ndarray
    beliefs: np.ndarray
    hidden_states: HiddenStates


def count_hands(game: Pairing) -> int:
    """Return how many hands a seat can be dealt, in any order."""
    return comb(stocks(game).shape[1], game.n_pieces)


def count_roots(game: Pairing) -> int:
    n_hands = count_hands(game)
    return n_hands**2 if hands_are_known(game) else n_hands


def distinct_comparisons(game: Pairing) -> tuple[np.ndarray, np.ndarray]:
    """Return one root for each pattern of which pieces beat which in open hands, and how many roots have it."""
    hands = all_subsets(game.deck_size, game.n_pieces)
    outcomes = game.outcomes[0][hands[:, None, :, None], hands[None, :, None, :]]  # (hand, hand, slot, slot)
    by_root = np.ascontiguousarray(outcomes).reshape(len(hands) ** 2, -1)
    patterns = by_root.view(f"V{game.n_pieces**2}")[:, 0]  # Each row is read as one string of bytes.
    _, roots, counts = np.unique(patterns, return_index=True, return_counts=True)
    return roots, counts


def _deals_in(game: Pairing, agent: ExploitedAgent, agent_seat: int, roots: np.ndarray) -> np.ndarray:
    """Return the deals that each root may hide, as (roots, deals, both hands by seat and slot)."""
    n = game.n_pieces
    hands = all_subsets(stocks(game).shape[1], n)
    responder_hands = hands[roots % len(hands)][:, None]
    agent_hands = hands[roots // len(hands)][:, None] if hands_are_known(game) else hands[None]
    if game.shuffle and not agent.ignores_slots:  # Fixed hands are never shuffled.
        orders = list(permutations(range(n)))
        agent_hands = agent_hands[..., orders].reshape(len(agent_hands), -1, n)
    by_seat = (agent_hands, responder_hands) if agent_seat == 0 else (responder_hands, agent_hands)
    return np.concatenate(np.broadcast_arrays(*by_seat), 2)


def deal_histories(
    game: Pairing, agent: ExploitedAgent, agent_seat: int, roots: np.ndarray, weights: np.ndarray
) -> Histories:
    """Deal all histories of these roots. Each deal starts one for each of the members' `weights`."""
    deals = _deals_in(game, agent, agent_seat, roots)
    deals_in_a_root = deals.shape[1]
    histories_in_a_root = deals_in_a_root * len(weights)
    beliefs_in_a_deal = weights / (deals_in_a_root * weights.sum())

    batch = BatchState(game, len(roots) * histories_in_a_root)
    hands = deals.repeat(len(weights), 1).reshape(-1, 2 * game.n_pieces)
    batch.deal(batch.all_games, None if game.hands else {HANDS: hands})
    return Histories(
        states=batch.states,
        masks=batch.masks,
        information_states=batch.all_games // histories_in_a_root,
        beliefs=np.tile(beliefs_in_a_deal, len(roots) * deals_in_a_root),
        hidden_states=agent.initial_states(batch.n_games),
    )


def count_in_a_deal(n: int, agent_seat: int, is_deterministic: bool, merges: bool) -> int:
    """Return how many positions a search may visit in one deal of n pieces each, against one member.

    Without merging, that is an upper bound. With merging it is an estimate, since `n_scores` is one.
    """
    has_one_opening = agent_seat == 0 and is_deterministic
    n_histories = 1 if has_one_opening else n
    total = n_histories
    for round_number in range(n - 1):
        n_held = n - round_number
        if merges:
            n_scores = round_number // 2 + 1 + round_number // 3  # that go with the same pieces, by a rule of thumb
            n_active_pieces = round_number + 1  # It may be any piece that its owner has revealed.
            n_positions = comb(n, n_held) * comb(n, n_held - 1) * n_active_pieces * n_scores
            n_histories = min(n_histories, n_positions)
        agent_offers = agent_seat != round_number % 2
        has_one_offer = is_deterministic and agent_offers
        has_one_pairing = is_deterministic and not agent_offers
        if not has_one_offer:
            n_histories *= n_held * (n_held - 1)
        if not has_one_pairing:
            n_histories *= 2
        total += n_histories
    return total
