"""How the pairing game is trained: its network, whose encoder is built by hand, and its recipes.

The features, in order: three rows of counts by rank; a block for each piece held, for the active piece
and the lead, and for the two offered; then the phase, the number of pieces held and the lead, one-hot.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.core.network import MAX_LEAD, FeedForwardNetwork, hot_index
from throwdown_env.core.recipe import MEMORYLESS, OTHER_NETWORKS, Recipe
from throwdown_env.errors import known_name
from throwdown_env.games.pairing.game import Offsets, Pairing
from throwdown_env.games.reveals import FIRST_REVEAL, HANDS, N_PHASES, PAIRING, SECOND_REVEAL
from throwdown_env.support.files import Tensors

_PER_PIECE = 5  # the features in a block
_OPEN = Recipe("pairing", steps=3_000_000, gae_lambda=0.6, learning_rate=(6e-3, 1e-4))
# Hidden hands call for a mixed strategy, which needs a large entropy bonus, the magnet and weight averaging.
_SELF_PLAY = replace(
    _OPEN,
    name="pairing-self-play",
    steps=60_000_000,
    hidden=(192, 192),
    critic=(128, 64),
    n_games=1024,
    rollout_steps=13,
    learning_rate=(2.5e-3, 2e-4),
    entropy=(0.35, 0.04),
    gae_lambda=0.95,
    averaged_share=0.25,
    magnet_weight=0.2,
    random_start_share=0.25,
)
# With a smaller entropy bonus, play against hidden hands converges short of the best response.
_HIDDEN = replace(
    _OPEN, name="pairing-hidden", steps=2_000_000, learning_rate=(4e-3, 2e-4), entropy=(0.4, 0.02), gae_lambda=0.8
)
_OPEN_SELF_PLAY = replace(
    _SELF_PLAY,
    name="pairing-open-self-play",
    steps=20_000_000,
    hidden=(128, 128),
    learning_rate=(3e-3, 2e-4),
    entropy=(0.2, 0.01),
    gae_lambda=0.6,
    magnet_weight=0.0,
    random_start_share=0.4,
)
# With no chance in the deal, only the entropy bonus keeps self-play from collapsing to one line of play.
_ONE_DEAL_SELF_PLAY = replace(
    _OPEN,
    name="pairing-one-deal-self-play",
    n_games=1024,
    rollout_steps=13,
    learning_rate=(3e-3, 3e-4),
    entropy=(1.0, 0.05),
    gae_lambda=0.3,
    averaged_share=0.25,
)


@inlined
def _count_ranks(at: Offsets, observation: np.ndarray, out: np.ndarray, slot_ranks: np.ndarray) -> None:
    """By rank: own unrevealed pieces, own spent ones, and what the opponent holds or may hold."""
    deck = at.deck_size
    for slot in range(at.n_pieces):
        slot_ranks[slot] = rank = hot_index(observation, at.hand + slot * deck, deck)
        out[rank + deck * (1 - observation[at.unrevealed + slot])] += 1
    is_open = at.opponent_unrevealed != ABSENT
    for start in range(at.opponent_unrevealed if is_open else at.opponent_revealed, at.active, deck):
        for rank in range(deck):
            out[2 * deck + rank] += observation[start + rank]
    if not is_open:
        for rank in range(deck):
            out[2 * deck + rank] = out[2 * deck + rank] == 0


@inlined
def _compare(out: np.ndarray, start: int, counts: int, deck: int, rank: int) -> None:
    """The shares of some counted pieces that `rank` beats and loses to, and the rank itself."""
    lower = higher = total = np.float32(0)
    for other in range(deck):
        count = out[counts + other]
        total += count
        lower += count * np.float32(other < rank)
        higher += count * np.float32(other > rank)
    scale = 2 / max(total, np.float32(1))
    out[start], out[start + 1], out[start + 2] = lower * scale, higher * scale, 2 * (rank + 1) / deck


@inlined
def _describe_held(at: Offsets, out: np.ndarray, phase: int, active: int) -> int:
    """Each piece held, lowest first, beside the opponent's and the active one. Returns how many there are."""
    deck, n_held = at.deck_size, 0
    for rank in range(deck):
        for _ in range(min(int(out[rank]), at.n_pieces - n_held)):
            start = 3 * deck + _PER_PIECE * n_held
            _compare(out, start, 2 * deck, deck, rank)
            out[start + 3], out[start + 4] = phase > 0 and rank > active, phase > 0 and rank < active
            n_held += 1
    return n_held


@inlined
def _group_reveals(
    at: Offsets, observation: np.ndarray, held: np.ndarray, phase: int, first: int, n_held: int, choice: np.ndarray
) -> None:
    """Turn each slot's rank into its place among the pieces held.

    An offer goes lower piece first. Any other order could tell a best response about the rest of the hand.
    """
    lowest, highest = 0, n_held - 1 - (phase == FIRST_REVEAL and n_held > 1)
    if phase == SECOND_REVEAL:
        for rank in range(first):
            lowest += int(held[rank])
        lowest *= lowest < n_held  # Someone else may have led with the highest.
    for slot in range(at.n_pieces):
        place = 0
        for rank in range(choice[slot]):
            place += int(held[rank])
        is_allowed = observation[at.unrevealed + slot] and phase != PAIRING and lowest <= place <= highest
        choice[slot] = place if is_allowed else at.n_pieces + 2


@kernel
def _encode_pairing(packed: Any, observations: np.ndarray, features: np.ndarray, choices: np.ndarray) -> None:
    at = packed[0]
    n, deck = at.n_pieces, at.deck_size
    table = 3 * deck + _PER_PIECE * n
    situation = table + 3 * _PER_PIECE
    for index in range(len(observations)):
        observation, out, choice = row(observations, index), row(features, index), row(choices, index)
        _count_ranks(at, observation, out, choice)
        phase, active = hot_index(observation, at.phase, N_PHASES), hot_index(observation, at.active, deck)
        n_held = _describe_held(at, out, phase, active)
        first = second = hot_index(observation, at.offer, deck)
        _group_reveals(at, observation, out, phase, first, n_held, choice)
        choice[n] = choice[n + 1] = n + 2
        if phase == PAIRING:
            second = hot_index(observation, at.offer + deck, deck)
            choice[n], choice[n + 1] = n + (first > second), n + (second > first)
        if phase > 0:
            out[table] = 2 * (active + 1) / deck
        # An offered piece that is not chosen meets the chooser's hand next.
        for place in range(phase - 1):
            rank, start = max(first, second) if place else min(first, second), table + _PER_PIECE * (1 + place)
            _compare(out, start, 0 if phase == PAIRING else 2 * deck, deck, rank)
            out[start + 3], out[start + 4] = rank > active, rank < active
        lead = hot_index(observation, at.points, n + 1) - hot_index(observation, at.points + n + 1, n + 1)
        reach = min(n - 1, MAX_LEAD)
        out[situation + phase] = out[situation + N_PHASES + max(n_held - 1, 0)] = 1
        out[table + 1] = lead / 2
        out[situation + N_PHASES + n + reach + max(-reach, min(reach, lead))] = 1


@kernel
def _mark_unrevealed(n: int, states: np.ndarray, pieces: np.ndarray) -> None:
    for index in range(len(states)):
        state, out = row(states, index), row(pieces, index)
        start = HANDS + n * (state[MOVER] == 0)
        for slot in range(start, start + n):
            out[state[slot]] = state[slot + 2 * n] == 0


class RankNetwork(FeedForwardNetwork):
    """The pairing game by value, not by slot.

    The choices: the lowest piece held, the next lowest and so on, then the lower and the higher offered.
    """

    network, encoder = "ranks", _encode_pairing
    ignores_slots = ignores_order = ignores_spent = True

    def __init__(self, game: Pairing, weights: Tensors) -> None:
        super().__init__(game, weights)
        self.n_privileged = 0 if game.open_hands else game.deck_size
        n = game.n_pieces
        self.settings, self.n_choices = game.offsets, n + 2
        self.n_features = 3 * game.deck_size + _PER_PIECE * (n + 3) + N_PHASES + n + 2 * min(n - 1, MAX_LEAD) + 1

    def privileged_features(self, states: np.ndarray) -> np.ndarray:
        """The opponent's unrevealed pieces by rank, which lower the variance of the critic's error."""
        pieces = np.zeros((len(states), self.n_privileged), np.float32)
        _mark_unrevealed(self.settings.n_pieces, states, pieces)
        return pieces


NETWORKS = {"ranks": RankNetwork}


def recipe_for(game: Pairing, self_play: bool, network: str | None) -> Recipe:
    known_name(network or MEMORYLESS, [MEMORYLESS], "pairing network", OTHER_NETWORKS)
    if not self_play:
        return _OPEN if game.open_hands else _HIDDEN
    if game.hands or game.deck_size == game.n_pieces:
        return _ONE_DEAL_SELF_PLAY
    return _OPEN_SELF_PLAY if game.open_hands else _SELF_PLAY
