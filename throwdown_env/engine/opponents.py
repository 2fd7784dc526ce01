"""One learner in each of many games, with the other seats played up to its turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from throwdown_env.copying import OwnsArrays
from throwdown_env.engine.actions import Referee, many_actions
from throwdown_env.engine.seeds import Purpose, checked_seed, streams
from throwdown_env.engine.table import Table
from throwdown_env.errors import InputError, OrderError, known_name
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


class LearnerTable(OwnsArrays):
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
        # New games draw from the last `_n_drawn_from`. Those before them still have games to finish.
        self._opponents, self._n_drawn_from = list(opponents), len(opponents)
        self._agent_streams = np.zeros(n_games, np.uint64)
        self._own_generators: dict[int, np.random.Generator] = {}  # of the games that were seeded one by one
        self._is_guarded = False
        self._generator: np.random.Generator | None = None
        self._seating = np.zeros((n_games, game.n_seats), np.int64)
        self._unpaid = np.zeros((n_games, game.n_seats))
        self.seats = np.zeros(n_games, np.int64)
        self.illegal_moves = np.zeros(n_games, np.int64)

    @property
    def is_seeded(self) -> bool:
        return self._generator is not None

    def require_reset(self) -> None:
        if self._generator is None:
            raise OrderError("there is no game yet: call reset() first")

    def set_opponents(self, opponents: Sequence[Player]) -> None:
        """Games that are under way keep the opponent that they have."""
        with self.table.lock:
            for opponent in opponents:
                opponent.sit(self._seating.size)
            is_opponent = self._seating != LEARNER
            seated, self._seating[is_opponent] = np.unique(self._seating[is_opponent], return_inverse=True)
            self._opponents = [*(self._opponents[index] for index in seated if self.is_seeded), *opponents]
            self._n_drawn_from = len(opponents)

    def reset(self, seed: Any, arrangement: Arrangement | None = None, games: np.ndarray | None = None) -> None:
        """Deal `games`, by default all. `seed` is one for all, or a list with one for each game.

        Without a seed the streams go on, or start at random the first time.
        """
        seeds = self._seed_for_each(seed, games)
        if games is not None:
            self.require_reset()
        with self.table.lock:
            try:
                if self._generator is None or (seeds is None and seed is not None):
                    self._seed(None if seeds else seed)
                for game in (self.table.all_games if games is None else games).tolist() if seeds else ():
                    self._seed_one(game, seeds[game])  # type: ignore[index]
                self.deal(self.table.all_games if games is None else games, arrangement)
            except BaseException:  # An opponent failed, and no learner may move in its place.
                self._generator = None
                raise

    def _seed_for_each(self, seed: Any, games: np.ndarray | None) -> list[int | None] | None:
        if not isinstance(seed, list | tuple) and not np.ndim(seed):
            first = checked_seed(seed)
            return None if first is None or games is None else list(range(first, first + self.n_games))
        if len(seed) != self.n_games:
            raise InputError(f"a list of seeds must have one for each of the {self.n_games} games, not {len(seed)}")
        return [checked_seed(each) for each in seed]

    def _seed(self, seed: int | None) -> None:
        self.table.seed(seed)
        self._referee.seed(seed)
        self._generator, self._own_generators = np.random.default_rng(streams(seed, 2, Purpose.SEATING)), {}
        self._agent_streams = streams(seed, self.n_games, Purpose.AGENTS)
        for opponent in self._opponents:
            opponent.sit(self._seating.size)

    def _seed_one(self, game: int, seed: int | None) -> None:
        """It then plays as a single environment with this seed does."""
        if seed is not None:
            self.table.streams[game], self._agent_streams[game] = (
                streams(seed, 1, purpose)[0] for purpose in (Purpose.DEALS, Purpose.AGENTS)
            )
            self._own_generators[game] = np.random.default_rng(streams(seed, 2, Purpose.SEATING))
            self._referee.seed(seed)

    def _play_out(self, games: np.ndarray) -> None:
        for opponent in self._opponents:
            opponent.stream = self._agent_streams
        play_out(self.table, self._opponents, self._seating, games, self._unpaid)

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None) -> None:
        if not len(games):
            return
        assert self._generator is not None
        n_seats = self.game.n_seats
        self.table.deal(games, arrangement)
        drawn = self._generator.random((2, len(games)))
        for index, game in enumerate(games.tolist() if self._own_generators else ()):
            if game in self._own_generators:
                drawn[:, index] = self._own_generators[game].random(2)
        self.seats[games] = drawn[0] * n_seats if self._fixed_seat is None else self._fixed_seat
        self._seating[games] = len(self._opponents) - self._n_drawn_from + drawn[1, :, None] * self._n_drawn_from
        self._seating[games, self.seats[games]] = LEARNER
        self._unpaid[games] = self.illegal_moves[games] = 0
        for opponent in self._opponents:
            opponent.forget((games[:, None] * n_seats + np.arange(n_seats)).ravel())
        self._play_out(games)

    def step(self, actions: Any, skipped: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The learner's move and the replies. Returns all that it is owed, and which games are over.

        A game that is `skipped` or already over ignores its action: it may have ended before the learner's first move.
        """
        self.require_reset()
        table = self.table
        actions = many_actions(actions, self.n_games, self.game.n_actions)
        with self.transaction():
            idle = table.over if skipped is None else table.over | skipped
            actions, replaced = self._referee.approve(table, actions, idle if idle.any() else None)
            if replaced is not None:
                self.illegal_moves[replaced] += 1
            games = np.flatnonzero(~idle)
            table.play(games, actions[games], self._unpaid)
            self._play_out(games)
            rewards = self._unpaid[table.all_games, self.seats]
            self._unpaid[:] = 0
            return rewards, table.over

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other threads out. If a user's opponent fails after the learner has moved, take the move back."""
        with self.table.lock:
            if self._generator is None or self._is_guarded or not any(each.can_fail for each in self._opponents):
                yield
                return
            table = self.table
            arrays = [table.states, table.masks, table.streams, self._referee.stream, self._agent_streams]
            arrays += [self._seating, self._unpaid, self.seats, self.illegal_moves]
            saved = [array.copy() for array in arrays]
            memories = [deepcopy(opponent.memory) for opponent in self._opponents]
            generators = [each.bit_generator for each in (self._generator, *self._own_generators.values())]
            generator_states = [each.state for each in generators]
            self._is_guarded = True
            try:
                yield
            except BaseException:
                for array, before in zip(arrays, saved, strict=True):
                    array[:] = before
                for opponent, memory in zip(self._opponents, memories, strict=True):
                    opponent.memory = memory
                for generator, state in zip(generators, generator_states, strict=True):
                    generator.state = state
                raise
            finally:
                self._is_guarded = False

    def observations(self, games: np.ndarray | None = None, **view: bool) -> np.ndarray:
        games = self.table.all_games if games is None else games
        with self.table.lock:
            return self.table.observe(self.game.in_view(view), games, self.seats[games], np.float32)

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
