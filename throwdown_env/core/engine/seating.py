"""Who plays each seat of each game, and playing the seats that are not the learner's."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, OVER, Arrangement, Game
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import known_name
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.progress import report

LEARNER = -1


class Player(Protocol):
    """A policy in many games at once. A slot is one seat of one game, and has a hidden state of its own."""

    observed: Game
    runs_user_code: bool
    hidden_state: Any

    def start(self, n_slots: int) -> None: ...
    def reset(self, slots: np.ndarray) -> None: ...
    def choose(
        self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray, streams: np.ndarray, games: np.ndarray
    ) -> np.ndarray: ...


def seat_number(seat: Any, n_seats: int) -> int:
    """A seat given as a number or by its name."""
    if isinstance(seat, str):
        names = [f"player_{number}" for number in range(n_seats)]
        return names.index(known_name(seat, names, "seat"))
    return whole_number("seat", seat, 0, n_seats - 1)


class Seating(OwnsArrays):
    """Each deal draws the learner's seat, and one of `players` for all others.

    By `self_play_share`, the learner takes all seats instead.

    Attributes:
        occupants: (N, seats): indexes into `players`, or `LEARNER`.
        seats: (N,): the learner's.
        rewards: (N, seats): what has been paid since the deal, or since the caller last cleared it.
        streams: (N,): for the players' draws.
        progress: What to report at every move, since on a large board a single game takes long.
    """

    progress: tuple[str, float] | None = None

    def __init__(self, batch: BatchState, players: Sequence[Player], seat: Any = None, self_play_share: float = 0):
        self.batch, self._self_play_share = batch, self_play_share
        self._fixed_seat = None if seat is None else seat_number(seat, batch.game.n_seats)
        # New games draw from the last `_n_drawn_from`. Those before them still have games to finish.
        self.players, self._n_drawn_from = list(players), len(players)
        self.occupants = np.full((batch.n_games, batch.game.n_seats), LEARNER)
        self.rewards, self.seats = np.zeros(self.occupants.shape), np.zeros(batch.n_games, np.int64)
        self.streams = np.zeros(batch.n_games, np.uint64)
        self._generators: dict[int | None, np.random.Generator] = {}  # by game, and under None for all others

    def seed(self, seed: int | None, block: int = 0, match: int = 0) -> None:
        """The deals also depend on the number `block`, and the players' draws on both numbers."""
        self.batch.seed(seed, block)
        self.streams = streams(seed, self.batch.n_games, Purpose.AGENTS, block + 2**32 * match)
        self._generators = {None: np.random.default_rng(streams(seed, 2, Purpose.SEATING))}
        for player in self.players:
            player.start(self.occupants.size)

    def seed_one(self, game: int, seed: int) -> None:
        """It then plays as the first game of a batch with this seed does."""
        self.batch.streams[game] = streams(seed, 1, Purpose.DEALS)[0]
        self.streams[game] = streams(seed, 1, Purpose.AGENTS)[0]
        self._generators[game] = np.random.default_rng(streams(seed, 2, Purpose.SEATING))

    def set_players(self, players: Sequence[Player]) -> None:
        """Games that are under way keep the player that they have."""
        for player in players:
            player.start(self.occupants.size)
        is_taken = self.occupants != LEARNER
        seated, self.occupants[is_taken] = np.unique(self.occupants[is_taken], return_inverse=True)
        self.players, self._n_drawn_from = [*(self.players[index] for index in seated), *players], len(players)

    def _draw(self, games: np.ndarray) -> None:
        drawn = self._generators[None].random((2 + bool(self._self_play_share), len(games)))
        for index, game in enumerate(games.tolist() if len(self._generators) > 1 else ()):
            if game in self._generators:
                drawn[:, index] = self._generators[game].random(len(drawn))
        self.seats[games] = drawn[0] * self.batch.game.n_seats if self._fixed_seat is None else self._fixed_seat
        self.occupants[games] = len(self.players) - self._n_drawn_from + drawn[1, :, None] * self._n_drawn_from
        self.occupants[games, self.seats[games]] = LEARNER
        if self._self_play_share:
            self.occupants[games[drawn[2] < self._self_play_share]] = LEARNER

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None, occupants: Any = None) -> None:
        """Deal `games`, seat these `occupants` or drawn ones, and play up to the learner's turn."""
        if not len(games):
            return
        self.batch.deal(games, arrangement)
        if occupants is None:
            self._draw(games)
        else:
            self.occupants[games] = occupants
        self.rewards[games], n_seats = 0, self.batch.game.n_seats
        for player in self.players:
            player.reset((games[:, None] * n_seats + np.arange(n_seats)).ravel())
        self._play_others(games)

    def move(self, games: np.ndarray, actions: np.ndarray) -> None:
        """Make the learner's legal moves, and play up to its next turn."""
        self.batch.move(games, actions, self.rewards)
        self._play_others(games)

    def _play_others(self, games: np.ndarray) -> None:
        batch = self.batch
        while self.players:
            seats = batch.states[games, MOVER].astype(np.int64)
            slots = games * batch.game.n_seats + seats
            moving = self.occupants.reshape(-1)[slots]
            going_on = (moving != LEARNER) & (batch.states[games, OVER] == 0)
            if not going_on.all():
                games, seats, slots, moving = games[going_on], seats[going_on], slots[going_on], moving[going_on]
            if not len(games):
                return
            for index, player in enumerate(self.players):
                if len(rows := np.flatnonzero(moving == index)):
                    own = games[rows]
                    observations, masks = batch.observe(player.observed, own, seats[rows]), batch.masks.take(own, 0)
                    batch.move(own, player.choose(observations, masks, slots[rows], self.streams, own), self.rewards)
            if self.progress:
                report(*self.progress)

    def snapshot(self, *more: np.ndarray) -> Callable[[], None]:
        """A function that puts the games, the players and the arrays in `more` back as they are now."""
        batch = self.batch
        arrays = [batch.states, batch.masks, batch.streams, self.streams, self.occupants, self.rewards, self.seats]
        copies = [(array, array.copy()) for array in (*arrays, *more)]
        states: list[Any] = [(player, "hidden_state", deepcopy(player.hidden_state)) for player in self.players]
        states += [(each.bit_generator, "state", each.bit_generator.state) for each in self._generators.values()]

        def restore() -> None:
            for array, before in copies:
                array[:] = before
            for state in states:
                setattr(*state)

        return restore
