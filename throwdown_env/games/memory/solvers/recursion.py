"""The recursion finds the best response to an agent's table, and the responders play it.

It is a backward induction over all positions of two seats, which `recursion_kernel.py` carries out. `induction.py`
cannot serve, since any agent may leave known pairs lying, or play by the stall count. So here a position also has
known pairs and a stall count, and only smaller boards can be solved.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.policy import BuiltinPolicy, HiddenState
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.positions import (
    N_CARDS_UP,
    NO_CARD,
    checked_inputs,
    columns_of,
    read_observations,
)
from throwdown_env.games.memory.solvers.recursion_kernel import AGENT, RESPONDER, Work, solve_positions
from throwdown_env.games.memory.solvers.tables import EXPLORE, N_OPTIONS, AgentTable, Grid, options_of
from throwdown_env.support.progress import report
from throwdown_env.support.ram import refuse_unless_fits


class Response(NamedTuple):
    """A response is the responder's option in each position, and what those options return from the deal on."""

    # (number, stall count): the first flip times `N_OPTIONS`, plus the second after a known card
    planned_flips: np.ndarray
    second_after_new: np.ndarray  # (number, `card_up`): the second flip after an unseen card
    returns: tuple[float, float]  # moving first, and moving second


def respond(game: Memory, agent: AgentTable, is_stateless: bool = False) -> Response:
    """Return the best response to this table.

    With `is_stateless`, return a response that need not remember its own first flip. That may not be the best.
    """
    grid = Grid(game.n_pairs)
    refuse_unless_fits(grid.size * game.stall_limit, f"the best response in {game.name}")
    work = Work(
        starts=grid.starts,
        values=np.zeros((2, grid.size)),
        planned_flips=np.zeros((grid.size, game.stall_limit), np.uint8),
        second_after_new=np.zeros((grid.size, N_CARDS_UP), np.uint8),
        pair_reward=float(game.reward == "margin"),
    )
    parts = np.array_split(grid.positions(), game.n_pairs)
    for n_done, positions in enumerate(parts, 1):
        solve_positions(work, agent, positions, is_stateless)
        report("finding the best response", n_done / len(parts))
    at_the_deal = work.values[:, -1].tolist()
    return Response(work.planned_flips, work.second_after_new, (at_the_deal[RESPONDER], at_the_deal[AGENT]))


def _evenly(is_chosen: np.ndarray) -> np.ndarray:
    """Return the probabilities (N, cells) that share each row between its chosen cells."""
    return is_chosen / np.maximum(is_chosen.sum(1, keepdims=True), 1)


class _Responder(BuiltinPolicy):
    """A responder looks up its option in a `Response`, and turns any cell that stands for it."""

    def __init__(self, game: Memory, response: Response) -> None:
        self._game = game.in_view(self.view)
        self._grid = Grid(game.n_pairs)
        self._response = response

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def _play(
        self, observations: ArrayLike, masks: ArrayLike, may_have_been_known: np.ndarray | bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, and whether they put up a known card as a first flip.

        `may_have_been_known` is false where the responder remembers that the card that is up was unseen.
        """
        observations, masks = checked_inputs(self._game, self.view, observations, masks)
        positions, kinds = read_observations(self._game, observations)
        numbers = self._grid.numbers(positions)
        columns = columns_of(positions)

        first, second_after_known = np.divmod(self._response.planned_flips[numbers, columns.stall], N_OPTIONS)
        second_after_new = self._response.second_after_new[numbers, columns.card_up]
        would_put_up_such_card = first == columns.card_up  # `tables.py` numbers the options so.
        was_known = would_put_up_such_card & may_have_been_known
        second = np.where(was_known, second_after_known, second_after_new)
        is_first_flip = columns.card_up == NO_CARD
        options = np.where(is_first_flip, first, second)

        is_chosen = masks & (options_of(positions, kinds) == options[:, None])
        is_chosen = np.where(is_chosen.any(1, keepdims=True), is_chosen, masks)  # If no cell offers it, any will do.
        return _evenly(is_chosen), is_first_flip & (first != EXPLORE)


class Responder(_Responder):
    """This policy plays a response that was made to need no hidden state."""

    def probabilities(self, observations: ArrayLike, masks: ArrayLike) -> np.ndarray:
        probabilities, _ = self._play(observations, masks, may_have_been_known=True)
        return probabilities


class RecurrentResponder(_Responder):
    """This policy remembers whether it has just put up a known card, since only then can its turn be idle."""

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros(n_games, bool),)

    def step(self, observations: ArrayLike, masks: ArrayLike, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        probabilities, puts_up_known_card = self._play(observations, masks, may_have_been_known=state[0])
        return probabilities, (puts_up_known_card,)


class NewestCardResponder(RecurrentResponder):
    """This policy turns the latest shown of the cards that serve, so as not to remind an agent that forgets."""

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True, "history": True}

    def step(self, observations: ArrayLike, masks: ArrayLike, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        probabilities, state = super().step(observations, masks, state)
        age_bits = np.asarray(observations)[:, self._game.layout.span("age")] != 0
        ages = np.packbits(age_bits, 1, bitorder="little")  # An age has just 8 bits. That of an unseen card is 0.
        ages_of_chosen = np.where(probabilities > 0, ages, np.inf)
        is_newest = ages_of_chosen == ages_of_chosen.min(1, keepdims=True)
        return _evenly(is_newest), state
