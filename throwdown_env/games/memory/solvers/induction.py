"""Backward induction on the number of unseen cards solves Memory with recall, for one seat or two.

The abstraction is that of Zwick and Paterson, "The memory game", 1993. Each unseen card either belongs to an *unseen
pair*, or is the partner of a known *single*. A known pair is taken at once, by this seat or the next, so it needs no
count of its own. That leaves so few positions that any board is quick, and NumPy is enough. `recursion.py` is for
opponents who may leave a pair lying, or whose passes depend on the stall count.

A *layer* is all positions with the same number of unseen cards. Its values are an array (unseen pairs, lead), for the
seat to move. Only the reward `win` depends on the lead: with any other, that axis has one entry.
"""

from collections.abc import Iterator
from decimal import Decimal
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.memory.game import Memory
from throwdown_env.support.progress import report

_IMPOSSIBLE = -1e9  # the value of a move that the position does not offer


class Scoring:
    """The scoring tells what a pair and a miss do to a layer's values, under the game's reward.

    Under `margin` a pair pays 1. Under `win` it only adds to the lead, whose sign is paid at the end. A lone seat gets
    1 for a pair, and pays 1 for a miss.

    Attributes:
        max_lead: The axis of leads runs from minus this to this. It is 0 unless the reward is for winning.
        standing: (1, leads): what is still paid if the game ends now.
    """

    def __init__(self, game: Memory) -> None:
        self._is_solo = game.n_players == 1
        self._counts_lead = game.reward == "win" and not self._is_solo
        # A lead of more than half the pairs cannot be caught up, so all such leads are alike.
        self.max_lead = game.n_pairs // 2 + 1 if self._counts_lead else 0
        leads = np.arange(-self.max_lead, self.max_lead + 1.0)
        self.standing = np.sign(leads)[None]

    def taking(self, values: np.ndarray) -> np.ndarray:
        """Return the value of taking a pair, for a seat that then moves again with `values`."""
        if self._counts_lead:  # Each lead gets the value of the next higher one.
            return np.concatenate([values[:, 1:], values[:, -1:]], 1)
        return values + 1

    def missing(self, values: np.ndarray) -> np.ndarray:
        """Return the value of a miss, after which whoever moves has `values`."""
        if self._is_solo:
            return values - 1
        return -values[:, ::-1]  # The other seat has the opposite lead, and the opposite return.


class Layer:
    """A layer averages the values of earlier layers over what an unseen card may turn out to be.

    Attributes:
        n_unseen_cards: The same in all of its positions.
        unseen_pairs: (positions, 1): how many pairs are wholly unseen, from 0 on.
        singles: (positions, 1): how many known cards have an unseen partner.
    """

    def __init__(self, n_unseen_cards: int, scoring: Scoring) -> None:
        self.n_unseen_cards = n_unseen_cards
        self.scoring = scoring
        self.unseen_pairs = np.arange(n_unseen_cards // 2 + 1)[:, None]
        self.singles = n_unseen_cards - 2 * self.unseen_pairs

    def after_partner(self, earlier: np.ndarray) -> np.ndarray:
        """Return the values that follow a single's partner, which leaves as many unseen pairs.

        Row u of the result is row u of `earlier`. A last row that it lacks is padding, which gets the probability 0.
        """
        if len(earlier) == len(self.unseen_pairs):
            return earlier
        return np.concatenate([earlier, earlier[-1:]])

    def after_new_single(self, earlier: np.ndarray) -> np.ndarray:
        """Return the values that follow a card of an unseen pair, which leaves one fewer.

        Row u of the result is row u - 1 of `earlier`. Row 0 is padding, which gets the probability 0.
        """
        shifted = np.concatenate([earlier[:1], earlier])
        return shifted[: len(self.unseen_pairs)]

    def first_flip_unseen(self, on_partner: np.ndarray, second_flips: np.ndarray) -> np.ndarray:
        """Return the value of beginning a turn with an unseen card.

        Args:
            on_partner: The value if that card is a single's partner, lined up with this layer.
            second_flips: The previous layer's values with a single face up, which follow if it is not.
        """
        on_new_single = self.after_new_single(second_flips)
        return (self.singles * on_partner + 2 * self.unseen_pairs * on_new_single) / self.n_unseen_cards

    def second_flip_unseen(
        self, movers: np.ndarray, next_movers: np.ndarray, next_movers_with_pair: np.ndarray
    ) -> np.ndarray:
        """Return the value of turning an unseen card while one of the singles is face up.

        That card matches it, or is the partner of another single, or is a new single.

        Args:
            movers: The previous layer's values for this seat, at the start of a turn.
            next_movers: Those for the seat that moves after a miss.
            next_movers_with_pair: That seat's, if there is also a known pair on the board.
        """
        on_match = self.scoring.taking(self.after_partner(movers))
        on_other_partner = self.scoring.missing(self.after_partner(next_movers_with_pair))
        on_new_single = self.scoring.missing(self.after_new_single(next_movers))
        total = on_match + (self.singles - 1) * on_other_partner + 2 * self.unseen_pairs * on_new_single
        return total / self.n_unseen_cards


def require_solvable(game: Memory) -> None:
    """Refuse a game with more than two seats."""
    if game.n_players > 2:
        # Each pair is unseen, half seen, or some seat's.
        size = comb(game.n_pairs + game.n_players + 1, game.n_pairs)
        raise TooLargeError(
            f"{game.name} is too large to solve exactly: it has {game.n_players} seats "
            f"(about {Decimal(size):.1e} positions), and the limit is 2 seats, since with more no single value exists",
            "`throwdown evaluate` gives an estimate for any game",
        )


def layers_of_perfect_play(game: Memory) -> Iterator[np.ndarray]:
    """Yield each layer's values at the start of a turn, from the layer with no unseen card on.

    Known pairs are taken at once, and a turn begins with a known card only to pass. Tests on boards of up to 24 pairs
    find no other move better.
    """
    scoring = Scoring(game)
    turn_starts = scoring.standing  # the previous layer's values at the start of a turn
    second_flips = scoring.standing  # and with a new single face up
    yield turn_starts
    for n_unseen_cards in range(1, game.n_cells + 1):
        layer = Layer(n_unseen_cards, scoring)
        on_partner = scoring.taking(layer.after_partner(turn_starts))
        exploring = layer.first_flip_unseen(on_partner, second_flips)
        second_unseen = layer.second_flip_unseen(turn_starts, turn_starts, scoring.taking(turn_starts))

        # A pass turns two known singles. The other seat then explores, or passes too. That leaves the same position,
        # so both go on passing, and the game ends as it stands. Every stall limit from 2 on gives the same value.
        has_two_singles = layer.singles >= 2
        can_pass = has_two_singles & (game.n_players == 2)
        after_pass = np.minimum(scoring.missing(exploring), scoring.standing)
        turn_starts = np.maximum(exploring, np.where(can_pass, after_pass, _IMPOSSIBLE))

        second_known = np.where(has_two_singles, scoring.missing(turn_starts), _IMPOSSIBLE)
        second_flips = np.maximum(second_unseen, second_known)
        report(f"solving {game.name}", (n_unseen_cards / game.n_cells) ** 2)
        yield turn_starts


def game_value(game: Memory) -> float:
    """Return what perfect play returns for the seat that moves first."""
    for turn_starts in layers_of_perfect_play(game):
        final_layer = turn_starts
    return _at_the_deal(final_layer, Scoring(game))


def _at_the_deal(final_layer: np.ndarray, scoring: Scoring) -> float:
    """Return the value with all pairs unseen and a lead of 0."""
    return float(final_layer[-1, scoring.max_lead])


class _SeatValues(NamedTuple):
    """These are one seat's values in one layer, from its own side."""

    turn_starts: np.ndarray  # at the start of its turn
    second_flips: np.ndarray  # with a new single face up


def best_response_to_greedy(game: Memory) -> tuple[float, float]:
    """Return what the best response wins from `greedy`, moving first and moving second.

    `greedy` never passes or leaves a pair, so the layers serve here too. The responder has more moves than perfect play
    needs, but does not explore past a known pair. Tests hold the result to the recursion, which tries every move.
    """
    scoring = Scoring(game)
    responder = _SeatValues(scoring.standing, scoring.standing)
    greedy = _SeatValues(scoring.standing, scoring.standing)
    greedy_one_back = greedy
    for n_unseen_cards in range(1, game.n_cells + 1):
        layer = Layer(n_unseen_cards, scoring)
        greedy_two_back = greedy_one_back
        greedy_one_back = greedy
        greedy = _greedys_values(layer, greedy_one_back, responder)
        responder = _responders_values(layer, responder, greedy, greedy_one_back, greedy_two_back)
        report("finding the best response", (n_unseen_cards / game.n_cells) ** 2)
    return _at_the_deal(responder.turn_starts, scoring), -_at_the_deal(greedy.turn_starts, scoring)


def _greedys_values(layer: Layer, greedy: _SeatValues, responder: _SeatValues) -> _SeatValues:
    """Return the values of `greedy` in this layer, from both seats' values in the previous one."""
    scoring = layer.scoring
    on_partner = scoring.taking(layer.after_partner(greedy.turn_starts))
    exploring = layer.first_flip_unseen(on_partner, greedy.second_flips)

    # A miss may make a pair known. The responder takes it, or leaves it by passing with one of its cards and a single.
    previous_layer = Layer(layer.n_unseen_cards - 1, scoring)
    greedy_with_pair = scoring.taking(greedy.turn_starts)
    leaving_pair = np.where(previous_layer.singles >= 1, scoring.missing(greedy_with_pair), _IMPOSSIBLE)
    responder_with_pair = np.maximum(scoring.taking(responder.turn_starts), leaving_pair)
    second_unseen = layer.second_flip_unseen(greedy.turn_starts, responder.turn_starts, responder_with_pair)
    return _SeatValues(turn_starts=exploring, second_flips=second_unseen)


def _responders_values(
    layer: Layer,
    responder_one_back: _SeatValues,
    greedy: _SeatValues,
    greedy_one_back: _SeatValues,
    greedy_two_back: _SeatValues,
) -> _SeatValues:
    """Return the responder's values in this layer. Those of `greedy` are needed here too, since a pass stays in it."""
    scoring = layer.scoring
    greedy_with_pair = scoring.taking(greedy_one_back.turn_starts)
    second_unseen = layer.second_flip_unseen(
        responder_one_back.turn_starts, greedy_one_back.turn_starts, greedy_with_pair
    )

    taking_match = scoring.taking(layer.after_partner(responder_one_back.turn_starts))
    declining_match = _declining_match(layer, greedy_one_back.turn_starts, greedy_two_back.turn_starts)
    on_partner = np.maximum(taking_match, declining_match)
    unseen_first = layer.first_flip_unseen(on_partner, responder_one_back.second_flips)
    single_first = np.where(layer.singles >= 1, second_unseen, _IMPOSSIBLE)
    exploring = np.maximum(unseen_first, single_first)

    passing = np.where(layer.singles >= 2, scoring.missing(greedy.turn_starts), _IMPOSSIBLE)
    return _SeatValues(turn_starts=np.maximum(exploring, passing), second_flips=np.maximum(second_unseen, passing))


def _declining_match(layer: Layer, greedy_one_back: np.ndarray, greedy_two_back: np.ndarray) -> np.ndarray:
    """Return the value of leaving the pair to `greedy`, when the first flip has shown a single's partner.

    Under the reward `win` that can pay: `greedy` gets the pair, but also the move, and it never passes. The arrays are
    its values at the start of a turn, in the two layers before this one.
    """
    taking = layer.scoring.taking
    missing = layer.scoring.missing
    on_known_single = missing(taking(layer.after_partner(greedy_one_back)))
    second_known = np.where(layer.singles >= 2, on_known_single, _IMPOSSIBLE)
    if layer.n_unseen_cards < 2:
        return second_known

    on_other_partner = missing(taking(taking(layer.after_partner(greedy_two_back))))  # It gets two pairs.
    on_new_single = missing(taking(layer.after_new_single(greedy_two_back)))
    total = (layer.singles - 1) * on_other_partner + 2 * layer.unseen_pairs * on_new_single
    second_unseen = total / (layer.n_unseen_cards - 1)
    return np.maximum(second_known, second_unseen)
