"""A batch lets the caller play all seats of many games, at the engine's full speed."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.engine.actions import ActionCheck, many_actions
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.states import States, rows_of, states_of
from throwdown_env.core.engine.threads import in_threads
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.loops import MoverBuffers, kernels_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.support.copying import OwnsArrays


def _lend(buffer: np.ndarray) -> np.ndarray:
    """Return a view that is read-only, because the kernels update the buffer in place."""
    lent = buffer.view()
    lent.flags.writeable = False
    return lent


class Batch(OwnsArrays):
    """A batch holds N games, each waiting for its own seat to move. `make_batch` makes one.

    A finished game is dealt again at once.

    Attributes:
        n_games: N, the number of rows in each of its arrays.
        n_moves: All moves so far, in all games. A benchmark suite counts these as its steps.
        illegal_moves: How many actions have been replaced, under `illegal_action="random"`.
    """

    transient = ("_lent", "_packed")

    def __init__(self, game: Game, n_games: int, seed: int | None, illegal_action: str, n_threads: int = 1) -> None:
        self._game = game
        self._action_check = ActionCheck(illegal_action)
        self._action_check.seed(seed)
        batch = BatchState(game, n_games, n_threads=n_threads)
        batch.seed(seed)
        batch.deal(batch.all_games)
        self._batch = batch
        self._observation = batch.observe(game, batch.all_games)
        # A copy is lent: torch can write to a read-only array, and the kernels do not check their masks.
        self._masks = batch.masks.copy()
        self.n_games = batch.n_games
        self.n_moves = 0
        self.illegal_moves = 0
        # The kernel that deals leaves the fixed parts of a deal as they are in the row. `set_state` can bring others.
        self._must_arrange_deals = False
        self.bind()

    def bind(self) -> None:
        self._lent = {"observation": _lend(self._observation), "action_mask": _lend(self._masks)}
        buffers = MoverBuffers(self._observation, self._masks)
        self._packed = self._batch.packed(buffers, is_specialised=True)

    @property
    def player(self) -> np.ndarray:
        """This is each game's seat to move, as int64 (N,)."""
        return self._batch.movers

    @property
    def observation(self) -> np.ndarray:
        """This is what each seat to move observes, as uint8 (N, D).

        In the match-up game and the sealed game it is float32. It is read-only, and lent until the next step.
        """
        return self._lent["observation"]

    @property
    def action_mask(self) -> np.ndarray:
        """This marks each mover's legal actions, as int8 (N, A). It is read-only, and lent until the next step."""
        return self._lent["action_mask"]

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """Return the observations and masks of the seats to move, in any view.

        Args:
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"` (N, D) and `"action_mask"` (N, A), lent until the next step.

        Raises:
            ValueError: The game has no such view.
        """
        in_view = self._game.in_view(view) if view else self._game
        if in_view is self._game:
            return self._lent.copy()
        with self._batch.lock:
            observations = self._batch.observe(in_view, self._batch.all_games)
        return self._lent | {"observation": observations}

    def step(self, actions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Make one move in each game.

        Args:
            actions: (N,) whole numbers.

        Returns:
            Every seat's reward, float64 (N, seats), and which games ended, bool (N,).

        Raises:
            ValueError: An action is out of range or illegal. No game has changed.
            TypeError: The actions are not whole numbers.
        """
        game = self._game
        batch = self._batch
        actions = many_actions(actions, batch.n_games, game.n_actions)
        rewards = np.empty((batch.n_games, game.n_seats))
        done = np.empty(batch.n_games, bool)
        with batch.lock:
            replaced = self._action_check.approve(batch, actions)
            if replaced is not None:
                self.illegal_moves += len(replaced)
            in_threads(batch.n_threads, batch.n_games, kernels_of(game).step_many, self._packed, actions, rewards, done)
            self.n_moves += batch.n_games
            if self._must_arrange_deals:
                self._arrange(np.flatnonzero(done))
        return rewards, done

    def _arrange(self, games: np.ndarray) -> None:
        """Write what the settings fix into games that the kernel has just dealt, and observe them again."""
        self._batch.arrange(games, self._batch.usual_arrangement)
        self._observation[games] = self._batch.observe(self._game, games)

    def get_state(self) -> States:
        """Return a copy of the positions, hidden cards included, as `States` with a row for each game."""
        return states_of(self._batch)

    def set_state(self, states: States) -> None:
        """Go on from these positions. A finished one is dealt again at once.

        Args:
            states: N states of this game, in any view.

        Raises:
            ValueError: They are not N states, or are of another game.
        """
        batch = self._batch
        with batch.lock:
            rows, masks = rows_of(states, self._game, batch.n_games)
            batch.states[:] = rows
            batch.masks[:] = masks
            self._must_arrange_deals = bool(batch.usual_arrangement)
            batch.deal(np.flatnonzero(batch.over))
            self._observation[:] = batch.observe(self._game, batch.all_games)
            self._masks[:] = batch.masks


def make_batch(
    game: str,
    n_games: int,
    seed: int | None = None,
    *,
    illegal_action: str = "raise",
    n_threads: int = 1,
    **settings: Any,
) -> Batch:
    """Deal many games, in which the caller plays every seat.

    Args:
        game: A GAME, such as `"memory"`.
        n_games: The number of games, N.
        seed: Each game gets its own stream of deals from it, whatever the size of the batch.
        illegal_action: `"raise"`, or `"random"` to play a random legal action in its place.
        n_threads: How many threads share the work of a step. The games are the same with any number.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The batch, ready to step.

    Raises:
        ValueError: An argument is invalid, or the games would not fit into RAM.
    """
    return Batch(resolve_game(game, **settings), n_games, seed, illegal_action, n_threads)
