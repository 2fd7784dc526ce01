"""One learner in each of many games, with the other seats played up to its turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from throwdown_env.engine.actions import Referee, many_actions
from throwdown_env.engine.seeds import Purpose, streams
from throwdown_env.engine.table import Table
from throwdown_env.errors import OrderError, known_name
from throwdown_env.games.base import MOVER, OVER, Arrangement, Game
from throwdown_env.games.values import whole_number

LEARNER = -1


class Player(Protocol):
    """A policy at the table. A slot is one seat of one game, and has a memory of its own."""

    sees: Game
    can_fail: bool
    stream: np.ndarray
    memory: Any

    def sit(self, n_slots: int) -> None: ...
    def forget(self, slots: np.ndarray) -> None: ...
    def choose(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray) -> np.ndarray: ...


def play_out(
    table: Table, players: Sequence[Player], seating: np.ndarray, games: np.ndarray, rewards: np.ndarray
) -> None:
    """Play `games` until each is over or waits for a learner.

    `seating` (N, seats) holds indexes into `players`, or `LEARNER`.
    """
    n_seats = table.game.n_seats
    while True:
        seats = table.states[games, MOVER].astype(np.int64)
        slots = games * n_seats + seats
        moving = seating.reshape(-1)[slots]
        going_on = (moving != LEARNER) & (table.states[games, OVER] == 0)
        if not going_on.all():
            games, seats, slots, moving = games[going_on], seats[going_on], slots[going_on], moving[going_on]
        if not len(games):
            return
        for index, player in enumerate(players):
            rows = np.flatnonzero(moving == index)
            if len(rows):
                own = games[rows]
                observations = table.observe(player.sees, own, seats[rows])
                table.play(own, player.choose(observations, table.masks.take(own, 0), slots[rows]), rewards)


def seat_number(seat: Any, n_seats: int) -> int:
    """A seat given as a number or by its name."""
    if isinstance(seat, str):
        names = [f"player_{number}" for number in range(n_seats)]
        return names.index(known_name(seat, names, "seat"))
    return whole_number("seat", seat, 0, n_seats - 1)


class LearnerTable:
    """The engine of the single-agent faces. They decide when a finished game is dealt again.

    The usual `bytes_per_entry` covers float32 observations, the final ones, and the opponents' own.
    """

    def __init__(
        self,
        game: Game,
        n_games: int,
        opponents: Sequence[Player],
        seat: Any,
        illegal_action: str,
        bytes_per_entry: int = 10,
    ) -> None:
        self.game = game
        self._referee = Referee(illegal_action)
        self._fixed_seat = None if seat is None else seat_number(seat, game.n_seats)
        self.table = Table(game, n_games, bytes_per_entry)
        self.n_games = n_games = self.table.n_games
        self._opponents = opponents
        self._can_fail = any(opponent.can_fail for opponent in opponents)
        self._is_guarded = False
        self._generator: np.random.Generator | None = None
        self._seating = np.zeros((n_games, game.n_seats), np.int64)
        self._unpaid = np.zeros((n_games, game.n_seats))
        self.seats = np.zeros(n_games, np.int64)
        self.illegal_moves = np.zeros(n_games, np.int64)

    def require_reset(self) -> None:
        if self._generator is None:
            raise OrderError("there is no game yet: call reset() first")

    def reset(self, seed: int | None, arrangement: Arrangement | None = None) -> None:
        """Deal all games. Without a seed the streams go on, or start at random the first time."""
        if seed is not None or self._generator is None:
            self._seed(seed)
        try:
            self.deal(self.table.all_games, arrangement)
        except Exception:  # An opponent failed, and no learner may move in its place.
            self._generator = None
            raise

    def _seed(self, seed: int | None) -> None:
        self.table.seed(seed)
        self._referee.seed(seed)
        self._generator = np.random.default_rng(streams(seed, 2, Purpose.SEATING))
        for index, opponent in enumerate(self._opponents):
            opponent.stream = streams(seed, 1, Purpose.AGENTS, index)
            opponent.sit(self._seating.size)

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None) -> None:
        if not len(games):
            return
        assert self._generator is not None
        n_seats = self.game.n_seats
        self.table.deal(games, arrangement)
        drawn = self._generator.random((2, len(games)))
        self.seats[games] = drawn[0] * n_seats if self._fixed_seat is None else self._fixed_seat
        self._seating[games] = drawn[1, :, None] * len(self._opponents)
        self._seating[games, self.seats[games]] = LEARNER
        self._unpaid[games] = self.illegal_moves[games] = 0
        for opponent in self._opponents:
            opponent.forget((games[:, None] * n_seats + np.arange(n_seats)).ravel())
        play_out(self.table, self._opponents, self._seating, games, self._unpaid)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """The learner's move and the replies. Returns all that it is owed, and which games are over.

        A game that was already over ignores its action: it may have ended before the learner's first move.
        """
        self.require_reset()
        table = self.table
        was_over = table.over
        actions = many_actions(actions, self.n_games, self.game.n_actions)
        with self.undone_on_failure():
            actions, replaced = self._referee.approve(table, actions, was_over if was_over.any() else None)
            if replaced is not None:
                self.illegal_moves[replaced] += 1
            games = np.flatnonzero(~was_over)
            table.play(games, actions[games], self._unpaid)
            play_out(table, self._opponents, self._seating, games, self._unpaid)
        rewards = self._unpaid[table.all_games, self.seats]
        self._unpaid[:] = 0
        return rewards, table.over

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """A user's opponent can fail after the learner has moved; then the move is taken back."""
        if self._generator is None or self._is_guarded or not self._can_fail:
            yield
            return
        table = self.table
        arrays = [table.states, table.masks, table.streams, self._referee.stream]
        arrays += [self._seating, self._unpaid, self.seats, self.illegal_moves]
        saved = [array.copy() for array in arrays]
        minds = [(opponent.stream.copy(), deepcopy(opponent.memory)) for opponent in self._opponents]
        seat_draws = self._generator.bit_generator
        seat_draws_before = seat_draws.state
        self._is_guarded = True
        try:
            yield
        except Exception:
            for array, before in zip(arrays, saved, strict=True):
                array[:] = before
            for opponent, mind in zip(self._opponents, minds, strict=True):
                opponent.stream, opponent.memory = mind
            seat_draws.state = seat_draws_before
            raise
        finally:
            self._is_guarded = False

    def observations(self, games: np.ndarray | None = None, dtype: type = np.float32) -> np.ndarray:
        games = self.table.all_games if games is None else games
        return self.table.observe(self.game, games, self.seats[games], dtype)

    def action_masks(self) -> np.ndarray:
        """The learner's masks. A finished game allows action 0, as an empty mask would give NaN logits."""
        self.require_reset()
        masks = self.table.masks.copy()
        masks[:, 0] |= self.table.over
        return masks

    def infos(self) -> dict[str, np.ndarray]:
        return {
            "action_mask": self.action_masks(),
            "points": self.table.points[self.table.all_games, self.seats].astype(np.int64),
            "illegal_moves": self.illegal_moves.copy(),
            "seat": self.seats.copy(),
        }
