"""Transpositions are histories that lead to the same position. The search on the engine values them only once.

That is sound only if the responder knows the position, and the agent's play does not depend on the way there.
"""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.subsets import binomials
from throwdown_env.games.reveals import FIRST_REVEAL, PAIRING, PHASE
from throwdown_env.games.reveals.state import active_piece, is_revealed, offered_piece, piece_in, points_won

MERGING_PHASES = (FIRST_REVEAL, PAIRING)  # Histories can first meet after a pairing, or after a whole offer.


def responder_sees_position(game: Pairing, agent: ExploitedAgent, agent_seat: int) -> bool:
    """Tell whether the responder knows all of a position that matters to the rest of the game."""
    if not hands_are_known(game):
        return False
    if game.shuffle and not agent.ignores_slots:  # The agent's slots sway its play, and the responder cannot see them.
        return False
    has_equal_pieces = game.hands is not None and len(set(game.hands[agent_seat])) < game.n_pieces
    if not has_equal_pieces:
        return True
    # Which of two equal pieces the agent reveals is hidden. It may matter to it later, or tell two members apart.
    return not agent.is_mixture and (agent.ignores_slots or agent.is_deterministic)


def can_merge(game: Pairing, agent: ExploitedAgent, agent_seat: int) -> bool:
    """Tell whether each member plays on alike from histories that lead to the same position."""
    minds_past = agent.observed.history or agent.is_stateful
    return responder_sees_position(game, agent, agent_seat) and not minds_past


@kernel
def _write_keys(
    n: int,
    deck_size: int,
    agent_seat: int,
    minds_order: bool,
    across_deals: bool,
    binomial_table: np.ndarray,
    states: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Write each position's parts as the digits of one number. For the processor's sake, no piece causes a branch.

    The digits are: a count of the deals so far, the agent's hand, the responder's, the active piece, the lead, the
    points of seat 0, and at a pairing the two offered pieces.
    """
    responder = 1 - agent_seat
    # Within a deal, a hand is a bit for each slot, and it does not matter whether a 1 means held or revealed. Across
    # deals, the responder's hand goes by its number, which is below the most hands of any size up to n.
    n_responder_hands = binomial_table[min(n, deck_size // 2), deck_size] if across_deals else 2**n
    deal = 0
    for index in range(len(states)):
        state = row(states, index)
        previous = row(states, max(index - 1, 0))
        is_new_deal = False
        agent_hand = 0
        responder_hand = 0
        n_held = 0
        for slot in range(n):
            is_new_deal |= piece_in(n, state, agent_seat, slot) != piece_in(n, previous, agent_seat, slot)
            agent_hand = 2 * agent_hand + is_revealed(n, state, agent_seat, slot)
            rank = piece_in(n, state, responder, slot)
            is_held = not is_revealed(n, state, responder, slot)
            if across_deals:
                n_held += is_held
                responder_hand += is_held * row(binomial_table, n_held)[rank]
            else:
                is_new_deal |= rank != piece_in(n, previous, responder, slot)
                responder_hand = 2 * responder_hand + is_held
        deal += is_new_deal

        lead = points_won(state, 0) - points_won(state, 1)
        points = 0 if across_deals else points_won(state, 0)
        key = (deal << n) + agent_hand
        key = key * n_responder_hands + responder_hand
        key = key * deck_size + active_piece(state)
        key = key * (2 * n + 1) + n + lead
        key = key * (n + 1) + points
        if state[PHASE] == PAIRING:
            first = offered_piece(state, 0)
            second = offered_piece(state, 1)
            if first > second and not minds_order:
                first, second = second, first
            key = key * deck_size + first
            key = key * deck_size + second
        keys[index] = key


def find_transpositions(
    game: Pairing, agent: ExploitedAgent, agent_seat: int, states: np.ndarray, across_deals: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of one history for each position, and for each history the place of its position among those.

    All states are equally far into the game, and the rows of one deal lie together.

    With `across_deals`, the responder's spent pieces do not count, and nor do the points beyond the lead. Hands must be
    sorted then, and the rows of one hand of the agent's lie together.
    """
    n = game.n_pieces
    minds_order = bool(states[0, MOVER] == agent_seat and not agent.ignores_order)
    keys = np.empty(len(states), np.int64)
    _write_keys(n, game.deck_size, agent_seat, minds_order, across_deals, binomials(n), states, keys)
    _, rows, same_as = np.unique(keys, return_index=True, return_inverse=True)
    return rows, same_as
