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

import numpy as np

from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.memory.game import Memory
from throwdown_env.support.progress import report

_IMPOSSIBLE = -1e9  # the value of a move that the position does not offer


class Scoring:
    """The scoring tells what a pair and a miss do to a layer's values, under the game's reward.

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
        n_unseen_cards: What its positions have in common.
        unseen_pairs: (positions, 1): how many pairs are wholly unseen, from 0 on.
        singles: (positions, 1): how many known cards have an unseen partner.
    """

    def __init__(self, n_unseen_cards: int, scoring: Scoring) -> None:
        self.n_unseen_cards = n_unseen_cards
        self.scoring = scoring
        self.unseen_pairs = np.arange(n_unseen_cards // 2 + 1)[:, None]
        self.singles = n_unseen_cards - 2 * self.unseen_pairs

    def after_partner(self, earlier: np.ndarray) -> np.ndarray:
        """Line up an earlier layer for a card that is a single's partner, which leaves as many unseen pairs.

        A row that the earlier layer lacks has no chance, and is only filled.
        """
        if len(earlier) == len(self.unseen_pairs):
            return earlier
        return np.concatenate([earlier, earlier[-1:]])

    def after_new_single(self, earlier: np.ndarray) -> np.ndarray:
        """Line up an earlier layer for a card of an unseen pair, which leaves one fewer. Row 0 is only filled."""
        shifted = np.concatenate([earlier[:1], earlier])
        return shifted[: len(self.unseen_pairs)]

    def first_flip_unseen(self, on_partner: np.ndarray, second_flips: np.ndarray) -> np.ndarray:
        """Return the value of beginning a turn with an unseen card.

        Args:
            on_partner: The value if that card is a single's partner, lined up with this layer.
            second_flips: The last layer's values with a single face up, which follow if it is not.
        """
        on_new_single = self.after_new_single(second_flips)
        return (self.singles * on_partner + 2 * self.unseen_pairs * on_new_single) / self.n_unseen_cards

    def second_flip_unseen(
        self, movers: np.ndarray, next_movers: np.ndarray, next_movers_with_pair: np.ndarray
    ) -> np.ndarray:
        """Return the value of turning an unseen card while one of the singles is face up.

        That card matches it, or is the partner of another single, or is a new single.

        Args:
            movers: The last layer's values for this seat, at the start of a turn.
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
    """Yield each layer's values at the start of a turn, from the layer with no unseen card on."""
    scoring = Scoring(game)
    turns = scoring.standing  # the latest layer's values at the start of a turn
    second_flips = scoring.standing  # and with a new single face up
    yield turns
    for n_unseen_cards in range(1, game.n_cells + 1):
        layer = Layer(n_unseen_cards, scoring)
        on_partner = scoring.taking(layer.after_partner(turns))
        exploring = layer.first_flip_unseen(on_partner, second_flips)
        second_unseen = layer.second_flip_unseen(turns, turns, scoring.taking(turns))

        # A pass turns two known singles. The other seat then explores, or passes too and the game ends as it stands.
        has_two_singles = layer.singles >= 2
        can_pass = has_two_singles & (game.n_players == 2)
        after_pass = np.minimum(scoring.missing(exploring), scoring.standing)
        turns = np.maximum(exploring, np.where(can_pass, after_pass, _IMPOSSIBLE))

        second_known = np.where(has_two_singles, scoring.missing(turns), _IMPOSSIBLE)
        second_flips = np.maximum(second_unseen, second_known)
        report(f"solving {game.name}", (n_unseen_cards / game.n_cells) ** 2)
        yield turns


def game_value(game: Memory) -> float:
    """Return what perfect play returns for the seat that moves first."""
    for turns in layers_of_perfect_play(game):
        last_layer = turns
    return _at_the_deal(last_layer, Scoring(game))


def _at_the_deal(last_layer: np.ndarray, scoring: Scoring) -> float:
    """Return the value with all pairs unseen and a lead of 0."""
    return float(last_layer[-1, scoring.max_lead])


def best_response_to_greedy(game: Memory) -> tuple[float, float]:
    """Return what the best response wins from `greedy`, moving first and moving second.

    `greedy` never passes or leaves a pair, so the layers serve here too. Each seat has values of its own.
    """
    scoring = Scoring(game)
    responders_turns = scoring.standing
    responders_second_flips = scoring.standing
    greedys_turns = scoring.standing
    greedys_second_flips = scoring.standing
    greedys_turns_before = scoring.standing  # one layer further back
    for n_unseen_cards in range(1, game.n_cells + 1):
        layer = Layer(n_unseen_cards, scoring)
        last_layer = Layer(n_unseen_cards - 1, scoring)

        # `greedy` takes a known pair. The responder may leave it, by passing with one of its cards and a single.
        greedys_with_pair = scoring.taking(greedys_turns)
        leaving_pair = np.where(last_layer.singles >= 1, scoring.missing(greedys_with_pair), _IMPOSSIBLE)
        responders_with_pair = np.maximum(scoring.taking(responders_turns), leaving_pair)
        responders_second_unseen = layer.second_flip_unseen(responders_turns, greedys_turns, greedys_with_pair)
        greedys_second_unseen = layer.second_flip_unseen(greedys_turns, responders_turns, responders_with_pair)

        taking_match = scoring.taking(layer.after_partner(responders_turns))
        declining_match = _declining_match(layer, greedys_turns, greedys_turns_before)
        unseen_first = layer.first_flip_unseen(np.maximum(taking_match, declining_match), responders_second_flips)
        single_first = np.where(layer.singles >= 1, responders_second_unseen, _IMPOSSIBLE)
        exploring = np.maximum(unseen_first, single_first)

        # From here on, the values become those of this layer.
        greedys_turns_before = greedys_turns
        greedys_match = scoring.taking(layer.after_partner(greedys_turns))
        greedys_turns = layer.first_flip_unseen(greedys_match, greedys_second_flips)
        greedys_second_flips = greedys_second_unseen
        passing = np.where(layer.singles >= 2, scoring.missing(greedys_turns), _IMPOSSIBLE)
        responders_turns = np.maximum(exploring, passing)
        responders_second_flips = np.maximum(responders_second_unseen, passing)
        report("finding the best response", (n_unseen_cards / game.n_cells) ** 2)
    return _at_the_deal(responders_turns, scoring), -_at_the_deal(greedys_turns, scoring)


def _declining_match(layer: Layer, greedys_turns: np.ndarray, greedys_turns_before: np.ndarray) -> np.ndarray:
    """Return the value of leaving the pair to `greedy`, when the first flip has shown a single's partner.

    Under the reward `win` that can pay, against an opponent who never passes. The arguments are the values of `greedy`
    one layer back and two layers back.
    """
    taking = layer.scoring.taking
    missing = layer.scoring.missing
    on_known_single = missing(taking(layer.after_partner(greedys_turns)))
    second_known = np.where(layer.singles >= 2, on_known_single, _IMPOSSIBLE)
    if layer.n_unseen_cards < 2:
        return second_known

    on_other_partner = missing(taking(taking(layer.after_partner(greedys_turns_before))))  # It gets two pairs.
    on_new_single = missing(taking(layer.after_new_single(greedys_turns_before)))
    total = (layer.singles - 1) * on_other_partner + 2 * layer.unseen_pairs * on_new_single
    second_unseen = total / (layer.n_unseen_cards - 1)
    return np.maximum(second_known, second_unseen)
