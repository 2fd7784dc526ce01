"""`States` are positions as values, which a search can step, select, observe and resample without an environment."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.engine.actions import many_actions
from throwdown_env.core.engine.batch_state import BatchState, bytes_per_game
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.ram import refuse_unless_fits

# A policy that searches calls `sample_states` at every move.
_resolve_once = lru_cache(maxsize=64)(resolve_game)


class States(OwnsArrays):
    """These are N positions of one game, hidden cards included.

    No method changes them, and they carry no stream of deals.
    Get them from `get_state()` of any environment or batch, or from `sample_states`. `len(states)` is N.
    `states[indexes]` selects or repeats rows by a number, a slice, or an array of numbers or of N flags.
    """

    def __init__(self, _game: Game, _rows: np.ndarray, _masks: np.ndarray) -> None:
        self._game = _game
        self._rows = _rows
        self._masks = _masks

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator["States"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        noun = "state" if len(self) == 1 else "states"
        return f"<{len(self):,} {noun} of {self._game.name}>"

    def __getitem__(self, indexes: Any) -> "States":
        # A single number needs no array of all rows, which would make a loop over the states quadratic.
        all_rows = range(len(self)) if type(indexes) is int else np.arange(len(self))
        chosen = np.atleast_1d(all_rows[indexes])
        if chosen.ndim > 1:
            raise InputError(f"states are selected by a flat array of indexes, not by one of shape {chosen.shape}")
        bytes_per_state = self._rows[:1].nbytes + self._game.n_actions
        refuse_unless_fits(len(chosen) * bytes_per_state, f"{len(chosen):,} states")
        return States(self._game, self._rows.take(chosen, 0), self._masks.take(chosen, 0))

    @property
    def player(self) -> np.ndarray:
        """This is each game's seat to move, as int64 (N,)."""
        return self._rows[:, MOVER].astype(np.int64)

    @property
    def action_mask(self) -> np.ndarray:
        """This marks the legal actions of the seat to move, as int8 (N, A). A finished game has none."""
        return self._masks.copy()

    @property
    def terminated(self) -> np.ndarray:
        """This marks the games that are over, as bool (N,)."""
        return self._rows[:, OVER] != 0

    @property
    def points(self) -> np.ndarray:
        """These are each seat's points, of shape (N, seats)."""
        points = self._rows[:, self._game.points_columns]
        return points.astype(np.float64 if points.dtype.kind == "f" else np.int64)

    def _seats(self, seat: int | str | None) -> np.ndarray:
        """Return this seat's number for each game, or with `None` each game's seat to move."""
        if seat is None:
            return self.player
        return np.full(len(self), seat_number(seat, self._game.n_seats), np.int64)

    def observe(self, seat: int | str | None = None, **view: bool) -> dict[str, np.ndarray]:
        """Return what a seat sees of each game.

        Args:
            seat: A number or a name. None: each game's seat to move.
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"` (N, D), of the type that a batch has, and `"action_mask"`, int8 (N, A). The mask is zeros
            where the seat is not to move.

        Raises:
            InputError: The game has no such seat or view.
        """
        in_view = self._game.in_view(view)
        seats = self._seats(seat)
        refuse_unless_fits(len(self) * bytes_per_game(in_view, 1), f"{len(self):,} observations")
        observations: np.ndarray = np.zeros((len(self), in_view.layout.size), in_view.observation_dtype)
        kernels_of(in_view).observe_many(in_view.offsets, self._rows, np.arange(len(self)), seats, observations)
        if seat is None:
            masks = self.action_mask
        else:
            is_to_move = seats == self.player
            masks = self._masks * is_to_move[:, None]
        return {"observation": observations, "action_mask": masks}

    def step(self, actions: ArrayLike) -> tuple["States", np.ndarray]:
        """Make one move in each game. A finished game ignores its action, and stays as it is.

        Args:
            actions: Whole numbers (N,). In a list, even those of finished games must be in range.

        Returns:
            The new states, and every seat's reward, float64 (N, seats).

        Raises:
            InputError: An action is malformed, out of range or masked.
        """
        game = self._game
        actions = many_actions(actions, len(self), game.n_actions)
        games = np.arange(len(self))
        # Every action is illegal in a finished game. For speed, such games are only looked for once one is found.
        if sampling.first_illegal(self._masks, actions) != sampling.NONE:
            games = np.flatnonzero(self._rows[:, OVER] == 0)
            actions = actions[games]
            wrong = sampling.first_illegal(self._masks.take(games, 0), actions)
            if wrong != sampling.NONE:
                raise self._illegal_action_error(games[wrong], actions[wrong])
        rows = self._rows.copy()
        masks = self._masks.copy()
        rewards = np.zeros((len(self), game.n_seats))
        kernels_of(game).move_many(game.setup, rows, masks, rewards, games, actions)
        return States(game, rows, masks), rewards

    def _illegal_action_error(self, row: int, action: int) -> InputError:
        return InputError(
            f"action {action} in state {row} is illegal for player_{self.player[row]}; "
            f"the legal actions are {np.flatnonzero(self._masks[row]).tolist()}"
        )

    def resample(self, seat: int | str | None = None, seed: int | None = 0) -> "States":
        """Deal again, uniformly and for each row on its own, all that a seat cannot have seen.

        In Memory, a card that was once shown stays, also with `recall=false`. In the pairing game, fixed `hands` stay,
        though the opponent's pieces may change places in its hand.

        Args:
            seat: A number or a name. None: each game's seat to move.
            seed: Fixes the draws, so by default each call draws the same. None draws a seed.

        Returns:
            New states, of which that seat observes the same in every view.

        Raises:
            InputError: The game has no such seat, or the seed is not a whole number from 0 on.
        """
        seats = self._seats(seat)
        generator = np.random.default_rng(checked_seed(seed))
        return self._resampled(seats, generator)

    def _resampled(self, seats: np.ndarray, generator: np.random.Generator) -> "States":
        rows = self._rows.copy()
        masks = self._masks.copy()
        spec_of(self._game).resampling().resample(self._game, rows, masks, seats, generator)
        return States(self._game, rows, masks)


def states_of(batch: BatchState) -> States:
    """Return a copy of all of a batch's positions."""
    with batch.lock:
        return States(batch.game, batch.states.copy(), batch.masks.copy())


def rows_of(states: object, game: Game, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the state rows and masks, to be read only. They must be `count` states of `game`, in any of its views."""
    if not isinstance(states, States):
        raise InputTypeError(f"states come from get_state() or sample_states(), but this is a {type(states).__name__}")
    their_game = states._game
    if type(their_game) is not type(game) or their_game.largest_view != game.largest_view:
        raise InputError(f"these are states of {their_game.name}, not of {game.name}")
    if count is not None and len(states) != count:
        raise InputError(f"set_state needs one state for each game, so {count:,} here, not {len(states):,}")
    return states._rows, states._masks


def _as_batch(observations: object) -> np.ndarray:
    """Return what a user gave as observations as float32 (N, D)."""
    given = observations.get("observation") if isinstance(observations, Mapping) else observations
    try:
        array = np.asarray(given, np.float32)
    except (TypeError, ValueError):
        raise InputTypeError("observations must be an array of numbers, of shape (D,) or (N, D)") from None
    if array.ndim not in (1, 2):
        raise InputError(f"observations must have shape (D,) or (N, D), not {array.shape}")
    return np.atleast_2d(array)


def could_observe(game: Game, observations: np.ndarray) -> bool:
    """Tell whether the seat to move can have each of these observations (N, D), in the view that has their length."""
    view = game.view_of_size(observations.shape[1])
    is_possible = spec_of(game).resampling().could_observe(view, observations)
    if is_possible is not None:
        return is_possible
    try:
        sample_states(view, observations)
    except InputError:
        return False
    return True


def sample_states(game: str | Game, observations: Any, seed: int | None = 0) -> States:
    """Draw, for each observation, a state that fits it. All that it hides is dealt uniformly.

    This is how a policy searches, since it is never handed the true state. What the view does not tell of the past is
    made up, such as the order of the moves. Memory's observations name no seat, so there the mover is seat 0.
    So it is in the sealed game, unless the setting `matrix` shows that it is seat 1.

    Args:
        game: A GAME.
        observations: (N, D) or (D,), or the dict that `observe` returns. Each is of the seat to move, or of a finished
            game, in any view with recall. Repeat one to draw several states for it.
        seed: Fixes the draws, so by default each call draws the same. None draws a seed.

    Returns:
        N states.

    Raises:
        InputError: The view has no recall, or no position of this game gives such an observation.
    """
    resolved = _resolve_once(game) if isinstance(game, str) else resolve_game(game)
    resampling = spec_of(resolved).resampling()
    generator = np.random.default_rng(checked_seed(seed))
    given = _as_batch(observations)
    view = resolved.view_of_size(given.shape[1])
    rows, masks, is_possible = resampling.from_observations(view, given, generator)
    states = States(resolved, rows, masks)
    if is_possible.all():  # Otherwise the kernels could not safely read the rows.
        observed = states.observe(**view.view_flags)["observation"]
        is_possible = (observed == given).all(1)
    if not is_possible.all():
        raise InputError(f"observation {is_possible.argmin()} is not one that the seat to move can have in {view.name}")
    return states._resampled(states.player, generator)
