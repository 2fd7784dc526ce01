"""The network `ranks` sees the pairing game by the pieces' ranks, not by their slots. Its encoder is built by hand.

`_FeatureLayout` lists the features. A *choice* is an output of the network, and the encoder maps each action to one.
They are the lowest piece held, the next lowest and so on, and then the lower and the higher of the two pieces offered.

The network always offers its lower piece first, although the other order is legal. So that order gives nothing away
about the rest of its hand.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.compiled_network import FeedForwardNetwork
from throwdown_env.core.game import ABSENT
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row
from throwdown_env.core.network import MAX_LEAD, hot_index
from throwdown_env.games.pairing.game import Offsets, Pairing
from throwdown_env.games.reveals import FIRST_REVEAL, N_PHASES, OPENING, PAIRING, SECOND_REVEAL
from throwdown_env.games.reveals.state import is_revealed, mover_of, piece_in
from throwdown_env.support.files import Tensors

# A block of features describes one piece. Shares and ranks are scaled to 0..2, which trained weights rely on.
_SHARE_BEATEN = 0  # of the pieces that it may have to meet, the share that it beats
_SHARE_LOST_TO = 1  # and the share that beats it
_RANK = 2
_BEATS_ACTIVE = 3
_LOSES_TO_ACTIVE = 4
_BLOCK_SIZE = 5


class _FeatureLayout(NamedTuple):
    """This says where each part of the features starts, and ends with two sizes."""

    # These three have a count for each rank.
    held_counts: int  # of the seat's unrevealed pieces
    spent_counts: int  # of its other pieces
    opponent_counts: int  # of what the opponent holds, or may hold
    held_blocks: int  # a block for each piece held, lowest first
    active_rank: int  # This and `lead` are the first two entries of a block, whose others stay 0.
    lead: int  # the seat's points minus the opponent's, halved
    offer_blocks: int  # a block for the lower piece offered, and one for the higher
    # These three are one-hot.
    phase: int
    n_held: int
    lead_one_hot: int  # from `-max_lead` to `max_lead`

    max_lead: int
    size: int  # of all features


class _Settings(NamedTuple):
    offsets: Offsets  # of the observation
    layout: _FeatureLayout


def _feature_layout(game: Pairing) -> _FeatureLayout:
    held_blocks = 3 * game.deck_size
    active_block = held_blocks + _BLOCK_SIZE * game.n_pieces
    offer_blocks = active_block + _BLOCK_SIZE
    phase = offer_blocks + 2 * _BLOCK_SIZE
    n_held = phase + N_PHASES
    lead_one_hot = n_held + game.n_pieces
    max_lead = min(game.n_pieces - 1, MAX_LEAD)
    return _FeatureLayout(
        held_counts=0,
        spent_counts=game.deck_size,
        opponent_counts=2 * game.deck_size,
        held_blocks=held_blocks,
        active_rank=active_block,
        lead=active_block + 1,
        offer_blocks=offer_blocks,
        phase=phase,
        n_held=n_held,
        lead_one_hot=lead_one_hot,
        max_lead=max_lead,
        size=lead_one_hot + 2 * max_lead + 1,
    )


@inlined
def _count_ranks(settings: _Settings, observation: np.ndarray, features: np.ndarray, slot_ranks: np.ndarray) -> None:
    """Write the three rows of counts, and the rank in each slot of the seat's hand."""
    offsets, layout = settings
    deck_size = offsets.deck_size
    for slot in range(offsets.n_pieces):
        rank = hot_index(observation, offsets.hand + slot * deck_size, deck_size)
        slot_ranks[slot] = rank
        # Written for the processor: `held_counts` lies one row before `spent_counts`, so this needs no branch.
        is_held = observation[offsets.unrevealed + slot]
        features[layout.spent_counts - is_held * deck_size + rank] += 1

    # The part that is counted has a row for each copy of a rank, and ends where `active` starts.
    hands_are_open = offsets.opponent_unrevealed != ABSENT
    counted_part = offsets.opponent_unrevealed if hands_are_open else offsets.opponent_revealed
    for copy_start in range(counted_part, offsets.active, deck_size):
        for rank in range(deck_size):
            features[layout.opponent_counts + rank] += observation[copy_start + rank]
    if not hands_are_open:  # The opponent may hold the ranks that it has not revealed. Repeats are not allowed for.
        for rank in range(deck_size):
            n_revealed = features[layout.opponent_counts + rank]
            features[layout.opponent_counts + rank] = n_revealed == 0


@inlined
def _compare(features: np.ndarray, block: int, rank: int, counts: int, deck_size: int) -> None:
    """Write into a piece's block its scaled rank, and the scaled shares of `counts` that it beats and loses to."""
    n_lower = np.float32(0)
    n_higher = np.float32(0)
    n_counted = np.float32(0)
    for other_rank in range(deck_size):
        count = features[counts + other_rank]
        n_counted += count
        # Written for the processor: these products take the place of branches.
        n_lower += count * np.float32(other_rank < rank)
        n_higher += count * np.float32(other_rank > rank)
    scale = 2 / max(n_counted, np.float32(1))
    features[block + _SHARE_BEATEN] = n_lower * scale
    features[block + _SHARE_LOST_TO] = n_higher * scale
    features[block + _RANK] = 2 * (rank + 1) / deck_size


@inlined
def _describe_held(settings: _Settings, features: np.ndarray, phase: int, active_rank: int) -> int:
    """Write a block for each piece held, lowest first, against the opponent's pieces. Return how many are held."""
    offsets, layout = settings
    has_active = phase > OPENING
    n_held = 0
    for rank in range(offsets.deck_size):
        n_copies = min(int(features[layout.held_counts + rank]), offsets.n_pieces - n_held)
        for _ in range(n_copies):
            block = layout.held_blocks + _BLOCK_SIZE * n_held
            _compare(features, block, rank, layout.opponent_counts, offsets.deck_size)
            features[block + _BEATS_ACTIVE] = has_active and rank > active_rank
            features[block + _LOSES_TO_ACTIVE] = has_active and rank < active_rank
            n_held += 1
    return n_held


@inlined
def _describe_offer(
    settings: _Settings, features: np.ndarray, phase: int, active_rank: int, first_rank: int, second_rank: int
) -> None:
    """Write a block for each piece offered so far, the lower first."""
    offsets, layout = settings
    # An offered piece that is not chosen meets the chooser's hand next.
    choosers_counts = layout.held_counts if phase == PAIRING else layout.opponent_counts
    n_offered = phase - FIRST_REVEAL
    for place in range(n_offered):
        rank = min(first_rank, second_rank) if place == 0 else max(first_rank, second_rank)
        block = layout.offer_blocks + _BLOCK_SIZE * place
        _compare(features, block, rank, choosers_counts, offsets.deck_size)
        features[block + _BEATS_ACTIVE] = rank > active_rank
        features[block + _LOSES_TO_ACTIVE] = rank < active_rank


@inlined
def _count_held_below(layout: _FeatureLayout, features: np.ndarray, rank: int) -> int:
    n_below = 0
    for lower_rank in range(rank):
        n_below += int(features[layout.held_counts + lower_rank])
    return n_below


@inlined
def _no_choice(n_pieces: int) -> int:
    """Return the number past the last choice. An action that is mapped to it gets the probability 0."""
    return n_pieces + 2


@inlined
def _group_reveals(
    settings: _Settings,
    observation: np.ndarray,
    features: np.ndarray,
    phase: int,
    first_rank: int,
    n_held: int,
    choices: np.ndarray,
) -> None:
    """Turn each slot's rank, which `choices` holds, into its choice: its place among the pieces held.

    Equal pieces share a choice. A reveal that would put an offer's higher piece first gets none.
    """
    offsets, layout = settings
    lowest_place = 0
    highest_place = n_held - 1
    if phase == FIRST_REVEAL and n_held > 1:  # The highest piece cannot be the lower one of an offer.
        highest_place -= 1
    if phase == SECOND_REVEAL:
        lowest_place = _count_held_below(layout, features, first_rank)
        if lowest_place >= n_held:  # Someone else has made the first reveal, and led with the highest piece.
            lowest_place = 0

    no_choice = _no_choice(offsets.n_pieces)
    for slot in range(offsets.n_pieces):
        place = _count_held_below(layout, features, as_int64(choices[slot]))
        is_held = observation[offsets.unrevealed + slot] != 0
        is_allowed = is_held and phase != PAIRING and lowest_place <= place <= highest_place
        choices[slot] = place if is_allowed else no_choice


@inlined
def _encode(
    settings: _Settings, observation: np.ndarray, mask: np.ndarray, features: np.ndarray, choices: np.ndarray
) -> None:
    """Write the features, which start as zeros, and each action's choice."""
    offsets, layout = settings
    n_pieces = offsets.n_pieces
    deck_size = offsets.deck_size
    # The actions that choose an offered piece, and their choices, come after those that reveal one.
    lower_offered = n_pieces
    no_choice = _no_choice(n_pieces)

    phase = hot_index(observation, offsets.phase, N_PHASES)
    active_rank = hot_index(observation, offsets.active, deck_size)
    first_rank = hot_index(observation, offsets.offer, deck_size)

    # `choices` holds the slots' ranks until they are grouped.
    _count_ranks(settings, observation, features, choices)
    n_held = _describe_held(settings, features, phase, active_rank)
    _group_reveals(settings, observation, features, phase, first_rank, n_held, choices)

    if phase == PAIRING:
        second_rank = hot_index(observation, offsets.offer + deck_size, deck_size)
        choices[n_pieces] = lower_offered + int(first_rank > second_rank)
        choices[n_pieces + 1] = lower_offered + int(second_rank > first_rank)
    else:
        second_rank = first_rank  # At most one piece is on offer.
        choices[n_pieces] = no_choice
        choices[n_pieces + 1] = no_choice
    _describe_offer(settings, features, phase, active_rank, first_rank, second_rank)

    points = hot_index(observation, offsets.points, n_pieces + 1)
    opponent_points = hot_index(observation, offsets.points + n_pieces + 1, n_pieces + 1)
    lead = points - opponent_points
    clipped_lead = max(-layout.max_lead, min(layout.max_lead, lead))
    if phase > OPENING:
        features[layout.active_rank] = 2 * (active_rank + 1) / deck_size
    features[layout.lead] = lead / 2
    features[layout.phase + phase] = 1
    features[layout.n_held + max(n_held - 1, 0)] = 1
    features[layout.lead_one_hot + layout.max_lead + clipped_lead] = 1


@kernel
def _mark_opponents_unrevealed(n_pieces: int, states: np.ndarray, all_marks: np.ndarray) -> None:
    """Write a 1 for each rank of which the mover's opponent has an unrevealed piece. `all_marks` holds zeros."""
    for index in range(len(states)):
        state = row(states, index)
        marks = row(all_marks, index)
        opponent = 1 if mover_of(state) == 0 else 0
        for slot in range(n_pieces):
            rank = piece_in(n_pieces, state, opponent, slot)
            is_held = np.float32(not is_revealed(n_pieces, state, opponent, slot))
            marks[rank] = max(marks[rank], is_held)  # Fixed hands may repeat a rank.


class RankNetwork(FeedForwardNetwork):
    """This network plays the pairing game by the ranks of the pieces, wherever they lie."""

    name_in_files = "ranks"
    encoder = staticmethod(_encode)
    # These let the solvers merge positions that look the same to it. See `solvers/exploited.py`.
    ignores_slots = True
    ignores_order = True
    ignores_spent = True  # the opponent's spent pieces, where hands are open

    def __init__(self, game: Pairing, weights: Tensors) -> None:
        super().__init__(game, weights)
        layout = _feature_layout(game)
        self.settings = _Settings(game.offsets, layout)
        self.n_features = layout.size
        self.n_choices = game.n_pieces + 2
        self.n_privileged = 0 if game.open_hands else game.deck_size
        self._n_pieces = game.n_pieces

    def privileged_features(self, states: np.ndarray) -> np.ndarray:
        """Return the opponent's unrevealed pieces by rank, which lower the variance of the critic's error."""
        marks = np.zeros((len(states), self.n_privileged), np.float32)
        if self.n_privileged:  # With open hands there are no columns to write into.
            _mark_opponents_unrevealed(self._n_pieces, states, marks)
        return marks
