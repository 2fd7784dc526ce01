"""The `optimal` agent: a solver's solution, played from observations alone."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.equilibrium import find_equilibrium
from throwdown_env.games.pairing.solvers.minimax import Minimax, hands_are_known
from throwdown_env.games.pairing.solvers.public_tree import revealer
from throwdown_env.games.pairing.solvers.subsets import all_subsets, index_of, renumbered
from throwdown_env.games.pairing.state import FIRST_REVEAL, OPENING, PAIRING

Parts = dict[str, np.ndarray]


def _ranks(one_hot: np.ndarray) -> np.ndarray:
    return one_hot.argmax(-1)


class _OptimalPairing(OptimalPolicy):
    """Works on games at the same step together, and on a hand in rising order."""

    ignores_slots = ignores_order = True

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._game = game

    @abstractmethod
    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        """(N, held). `hand` includes a piece just offered, and `first` is its place there."""

    @abstractmethod
    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        """(N, 2)."""

    def _by_step(self, observations: np.ndarray) -> Iterator[tuple[np.ndarray, Parts]]:
        layout = self._game.view_of_size(observations.shape[1]).layout
        steps = layout.part(observations, "unrevealed").sum(1, np.int64) * 4 + _ranks(
            layout.part(observations, "phase")
        )
        for step in np.unique(steps):
            rows = np.flatnonzero(steps == step)
            yield rows, layout.split(observations.take(rows, 0))

    def _hand(self, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """The slots and ranks of the pieces held at the start of this offer or pairing, by rising rank."""
        held = parts["unrevealed"] | parts["first_offered"]
        slots = np.nonzero(held)[1].reshape(len(held), -1)
        ranks = np.take_along_axis(_ranks(parts["hand"]), slots, 1)
        order = np.argsort(ranks, 1, kind="stable")
        return np.take_along_axis(slots, order, 1), np.take_along_axis(ranks, order, 1)

    def by_action(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = np.zeros(masks.shape)
        for rows, parts in self._by_step(observations):
            phase = int(_ranks(parts["phase"][0]))
            slots, hand = self._hand(parts)
            if phase == PAIRING:
                weights[rows, -2:] = self._pairing_weights(parts, hand)
            else:
                first = np.take_along_axis(parts["first_offered"], slots, 1).argmax(1)
                weights[rows[:, None], slots] = self._reveal_weights(parts, phase, hand, first)
        return weights

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = self.by_action(observations, masks) * masks
        unforeseen = ~weights.any(1)  # Only after a move that this agent would not have made.
        weights[unforeseen] = masks[unforeseen]
        return weights / weights.sum(1, keepdims=True)


def _best(action_values: np.ndarray) -> np.ndarray:
    return np.arange(action_values.shape[1]) == action_values.argmax(1)[:, None]


class OptimalOpen(_OptimalPairing):
    is_deterministic = True

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self.minimax = Minimax(game)

    def _places(self, seat: int, ranks: np.ndarray, is_hand: bool = True) -> np.ndarray:
        """Ranks as places in a seat's stock. In a hand, equal pieces take successive places."""
        stock = self.minimax.stocks[seat]
        places = np.searchsorted(stock, ranks)
        for index in range(1, ranks.shape[1] if is_hand else 0):
            places[:, index] = np.maximum(places[:, index], places[:, index - 1] + 1)
        if (np.append(stock, -1)[np.minimum(places, len(stock))] != ranks).any():
            raise InputError(f"optimal was solved for the hands of {self._game.name}, and was dealt others")
        return places

    def _opponent(self, parts: Parts, seat: int) -> np.ndarray:
        if self._game.open_hands:
            counts = parts["opponent_unrevealed"].sum(1, np.int64)
        else:
            stock = np.bincount(self.minimax.stocks[1 - seat], minlength=self._game.deck_size)
            counts = stock - parts["opponent_revealed"].sum(1, np.int64)
        if (counts < 0).any():
            raise InputError(f"optimal was solved for the hands of {self._game.name}, and was dealt others")
        ranks = np.repeat(np.tile(np.arange(counts.shape[1]), len(counts)), counts.ravel())
        return self._places(1 - seat, ranks.reshape(len(counts), -1))

    def reveal_margins(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        seat = int(_ranks(parts["seat"][0]))
        own, other = self._places(seat, hand), self._opponent(parts, seat)
        if phase == OPENING:
            return self.minimax.after_openings(own, other)
        active = self._places(1 - seat, _ranks(parts["active"])[:, None])[:, 0]
        after = self.minimax.after_offers(own, other, active)
        return after.max(2) if phase == FIRST_REVEAL else after[np.arange(len(own)), first]

    def pairing_margins(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        seat = int(_ranks(parts["seat"][0]))
        active = self._places(seat, _ranks(parts["active"])[:, None])[:, 0]
        offer = self._places(1 - seat, _ranks(parts["offer"]), is_hand=False)
        return self.minimax.after_pairings(self._places(seat, hand), self._opponent(parts, seat), active, offer)

    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        return _best(self.reveal_margins(parts, phase, hand, first))

    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        return _best_pairing(parts, self.pairing_margins(parts, hand))


def _best_pairing(parts: Parts, margins: np.ndarray) -> np.ndarray:
    """If both are as good, the lower piece, so that the order of the offer does not matter."""
    return _best(margins.astype(np.int64) * parts["offer"].shape[2] - _ranks(parts["offer"]))


def last_margins(game: Pairing, parts: Parts, hand: np.ndarray) -> np.ndarray:
    """(N, 2): the margin of the last two pairings, after each choice."""
    offer, outcomes = _ranks(parts["offer"]), game.outcomes[_ranks(parts["seat"][0])]
    return outcomes[_ranks(parts["active"])[:, None], offer] + outcomes[hand, offer[:, ::-1]]


class OptimalHidden(_OptimalPairing):
    """It finds its node of the public tree from the history view, and offers the lower piece first."""

    def __init__(self, game: Pairing) -> None:
        super().__init__(game.in_view({"history": True}))
        self.equilibrium = find_equilibrium(game)
        self.exploitability = (self.equilibrium.high - self.equilibrium.low) / 2

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def _place(self, parts: Parts, hand: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
        """The node and the hand's number there. Levels are the opening, and then each round's offer and pairing."""
        reveals = _ranks(parts["reveals"][:, : level + 1])
        chosen = _ranks(parts["pairings"])
        spent = [reveals[:, : min(level, 1)], reveals[:, :0]]
        node = reveals[:, 0] * min(level, 1)
        for order in range(1, level):
            if order % 2:
                seat, offer = revealer(order), reveals[:, order : order + 2]
                n_unspent = self._game.deck_size - spent[seat].shape[1]
                node = node * len(all_subsets(n_unspent, 2)) + index_of(np.sort(renumbered(offer, spent[seat]), 1))
                spent[seat] = np.concatenate([spent[seat], offer], 1)
            else:
                node = node * 2 + (chosen[:, order // 2 - 1] ^ (offer[:, 0] > offer[:, 1]))
        return node, index_of(renumbered(hand, spent[int(_ranks(parts["seat"][0]))]))

    def _weights(self, parts: Parts, hand: np.ndarray, level: int) -> np.ndarray:
        weights = self.equilibrium.weights[level][self._place(parts, hand, level)].astype(float)
        return weights + ~weights.any(1, keepdims=True)

    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        held = hand.shape[1]
        if phase == OPENING:
            return self._weights(parts, hand, 0)
        offers = np.zeros((len(hand), held, held))
        lower, higher = all_subsets(held, 2).T
        offers[:, lower, higher] = self._weights(parts, hand, 2 * (self._game.n_pieces - held) + 1) if held > 2 else 1
        return offers.sum(2) if phase == FIRST_REVEAL else offers[np.arange(len(hand)), first]

    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        offer = _ranks(parts["offer"])
        if hand.shape[1] == 1:  # Nothing is hidden any more.
            return _best_pairing(parts, last_margins(self._game, parts, hand))
        weights = self._weights(parts, hand, 2 * (self._game.n_pieces - hand.shape[1]))
        return np.where(offer[:, :1] > offer[:, 1:], weights[:, ::-1], weights)


class OnlyMove(OptimalPolicy):
    """One hidden piece each leaves nothing to decide."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks.astype(float)


def optimal_policy(game: Pairing) -> OptimalPolicy:
    if hands_are_known(game):
        return OptimalOpen(game)
    return OptimalHidden(game) if game.n_pieces > 1 else OnlyMove(game)
