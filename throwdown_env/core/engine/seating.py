"""Who plays each seat of each game, and playing the seats that are not the learner's."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState, in_threads
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, Arrangement, Game
from throwdown_env.core.kernels.loops import LEARNER, NOBODY, Seated, seated_kernels_of
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import NOT_COMPILED
from throwdown_env.core.registry import spec_of
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import known_name
from throwdown_env.support.process import OwnsArrays
from throwdown_env.support.progress import report

_MOVES_BETWEEN_REPORTS = 2**24  # at most, where a game lasts as many moves as the square of its number of actions


class Listener(Protocol):
    """The part of a player that must hear every deal and move, as a text agent must.

    Attributes:
        tables: By game, what it has heard.
    """

    tables: dict[int, Any]

    def dealt(self, games: np.ndarray, states: np.ndarray, masks: np.ndarray) -> None: ...
    def moved(self, games: np.ndarray, actions: np.ndarray, states: np.ndarray) -> None:
        """`states` are those after the moves. A negative action is none."""


class Player(Protocol):
    """A policy in many games at once. A slot is one seat of one game, and has a hidden state of its own."""

    observed: Game
    observation_dtype: type
    style: int
    runs_user_code: bool
    is_stateful: bool
    hidden_state: Any
    listener: Any  # a `Listener`, or None

    def start(self, n_slots: int) -> None: ...
    def reset(self, slots: np.ndarray) -> None: ...
    def choose(
        self, observations: np.ndarray, masks: np.ndarray, slots: Any, streams: np.ndarray, games: np.ndarray
    ) -> np.ndarray: ...


def seat_number(seat: Any, n_seats: int) -> int:
    """A seat given as a number or by its name."""
    if isinstance(seat, str):
        names = [f"player_{number}" for number in range(n_seats)]
        return names.index(known_name(seat, names, "seat"))
    return whole_number("seat", seat, 0, n_seats - 1)


class Seating(OwnsArrays):
    """Each deal draws the learner's seat, and one of `players` for all others.

    By `self_play_share`, the learner takes all seats instead. A player with a compiled `style` moves inside the
    kernels; the others are asked from here, with their observations. With a listener among them, or one of the
    learner's, all are asked, so that it hears each move.

    Attributes:
        occupants: (N, seats): indexes into `players`, or `LEARNER`.
        seats: (N,): the learner's.
        waiting_for: (N,): the occupant to move, or `NOBODY`.
        rewards: (N, seats): what has been paid since the deal, or since the caller last cleared it.
        streams: (N,): for the players' draws.
        progress: What to report every so often, since on a large board a single game takes long.
        is_specialised: As for `BatchState.packed`.
    """

    transient = ("packed", "kernels")
    progress: tuple[str, float] | None = None
    is_specialised = False

    def __init__(
        self,
        batch: BatchState,
        players: Sequence[Player],
        seat: Any = None,
        self_play_share: float = 0,
        listener: Listener | None = None,
    ):
        self._learners_listener = listener
        self.batch, self._self_play_share = batch, float(self_play_share)
        self._fixed_seat = NONE if seat is None else seat_number(seat, batch.game.n_seats)
        self.occupants = np.full((batch.n_games, batch.game.n_seats), LEARNER, np.int64)
        self.rewards, self.seats = np.zeros(self.occupants.shape), np.zeros(batch.n_games, np.int64)
        self.streams, self.waiting_for = np.zeros(batch.n_games, np.uint64), np.full(batch.n_games, LEARNER, np.int32)
        self._generators: dict[int | None, np.random.Generator] = {}  # by game, and under None for all others
        self._seat_players([], players)

    def _seat_players(self, leaving: Sequence[Player], drawn_from: Sequence[Player]) -> None:
        """New games draw from the last `_n_drawn_from` players. Those before them still have games to finish."""
        self.players, self._n_drawn_from = [*leaving, *drawn_from], len(drawn_from)
        self._listeners = list(filter(None, [self._learners_listener, *(each.listener for each in self.players)]))
        self._styles = [NOT_COMPILED if self._listeners else player.style for player in self.players]
        self.asked = [
            pair for pair, style in zip(enumerate(self.players), self._styles, strict=True) if style == NOT_COMPILED
        ]
        vars(self).pop("packed", None)

    @cached_property
    def kernels(self) -> Any:
        return seated_kernels_of(spec_of(self.batch.game))

    @cached_property
    def packed(self) -> Any:
        styles = np.array([NOT_COMPILED, *self._styles], np.int64)
        arrays = self.streams, self.rewards, self.occupants, self.seats, self.waiting_for, styles
        seated = Seated(*arrays, self._fixed_seat, self._n_drawn_from, self._self_play_share)
        return self.batch.packed(seated, self.is_specialised)

    @property
    def over(self) -> np.ndarray:
        return self.waiting_for == NOBODY

    def seed(self, seed: int | None, block: int = 0, match: int = 0) -> None:
        """The deals also depend on the number `block`, and the players' draws on both numbers."""
        self.batch.seed(seed, block)
        self.streams[:] = streams(seed, self.batch.n_games, Purpose.AGENTS, block + 2**32 * match)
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
        self._seat_players([self.players[index] for index in seated], players)

    def release_players(self) -> None:
        """Drop the players that `set_players` replaced, once their last game has been dealt again."""
        n_leaving = len(self.players) - self._n_drawn_from
        if n_leaving and (self.occupants[is_taken := self.occupants != LEARNER] >= n_leaving).all():
            self.occupants[is_taken] -= n_leaving
            self._seat_players([], self.players[n_leaving:])

    def _draws(self, games: np.ndarray) -> np.ndarray:
        """A column for each game: the fractions that choose its seat, its opponent, and whether it is self-play."""
        draws = self._generators[None].random((3 if self._self_play_share else 2, len(games)))
        for index, game in enumerate(games.tolist() if len(self._generators) > 1 else ()):
            if game in self._generators:
                draws[:, index] = self._generators[game].random(len(draws))
        return draws

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None, occupants: Any = None) -> None:
        """Deal `games`, seat these `occupants` or drawn ones, and play up to the learner's turn."""
        if not len(games):
            return
        batch = self.batch
        for _, player in self.asked:
            if player.is_stateful:
                player.reset((games[:, None] * batch.game.n_seats + np.arange(batch.game.n_seats)).ravel())
        if occupants is not None:
            batch.deal(games, arrangement)
            self.occupants[games], self.rewards[games] = occupants, 0
            self._tell_of_deal(games)
            self.move(games, np.full(len(games), NONE))
            return
        if is_dealt := bool(arrangement or batch.usual_arrangement):
            batch.deal(games, arrangement)
        draws = self._draws(games)
        n_asked = in_threads(batch.n_threads, len(games), self.kernels.begin_many, self.packed, games, draws, is_dealt)
        self._tell_of_deal(games)
        if n_asked:
            self._ask_players(games)

    def _tell_of_deal(self, games: np.ndarray) -> None:
        for listener in self._listeners:
            listener.dealt(games, self.batch.states[games], self.batch.masks[games])

    def move(self, games: np.ndarray, actions: np.ndarray) -> None:
        """Make the learner's legal moves, or `NONE`, and play up to its next turn."""
        if self._move(games, actions):
            self._ask_players(games)

    def _move(self, games: np.ndarray, actions: np.ndarray) -> int:
        """Returns how many of these games then wait for a player that is not compiled."""
        move_many, n_asked = self.kernels.move_many, 0
        if self._listeners:
            is_legal = self.batch.masks[games, actions] != 0  # A finished game gets an action too.
            n_asked = move_many(self.packed, games, actions, 0, len(games))
            for listener in self._listeners:
                listener.moved(games, np.where(is_legal, actions, NONE), self.batch.states[games])
            return n_asked
        if not self.progress:
            return in_threads(self.batch.n_threads, len(games), move_many, self.packed, games, actions)
        at_once = max(1, _MOVES_BETWEEN_REPORTS // self.batch.game.n_actions**2)
        for start in range(0, len(games), at_once):
            n_asked += move_many(self.packed, games, actions, start, min(start + at_once, len(games)))
            report(*self.progress)
        return n_asked

    def _ask_players(self, games: np.ndarray) -> None:
        batch, waiting_for = self.batch, self.waiting_for
        while len(games := games[waiting_for[games] >= 0]):
            for index, player in self.asked:
                if len(own := games if len(self.asked) == 1 else games[waiting_for[games] == index]):
                    seats = batch.states[own, MOVER].astype(np.int64)
                    observations = batch.observe(player.observed, own, seats, player.observation_dtype)
                    slots = own * batch.game.n_seats + seats if player.is_stateful else None
                    self._move(own, player.choose(observations, batch.masks.take(own, 0), slots, self.streams, own))

    def snapshot(self, *more: np.ndarray) -> Callable[[], None]:
        """A function that puts the games, the players and the arrays in `more` back as they are now."""
        batch = self.batch
        arrays = [batch.states, batch.masks, batch.streams, self.streams, self.occupants, self.rewards, self.seats]
        copies = [(array, array.copy()) for array in (*arrays, self.waiting_for, *more)]
        states: list[Any] = [
            (player, "hidden_state", deepcopy(player.hidden_state)) for _, player in self.asked if player.is_stateful
        ]
        states += [(each.bit_generator, "state", each.bit_generator.state) for each in self._generators.values()]
        tables = [(listener.tables, deepcopy(listener.tables)) for listener in self._listeners]

        def restore() -> None:
            for now, before in tables:
                now.clear()
                now.update(before)
            for array, before in copies:
                array[:] = before
            for state in states:
                setattr(*state)

        return restore
