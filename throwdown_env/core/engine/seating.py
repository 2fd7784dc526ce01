"""Who plays each seat of each game, and playing the seats that are not the learner's."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState, blank_observations, in_threads
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, Arrangement, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.kernels.seated_loops import LEARNER, NOBODY, Seated, seated_kernels_of
from throwdown_env.core.policy import NOT_COMPILED, Lookup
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

    def lookup(self, n_games: int, observe: Any) -> Lookup | None: ...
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
    kernels, and one with a `lookup` in a kernel of its own. The others are asked, with their observations. With a
    listener among them, or one of the learner's, all are asked, so that it hears each move.

    Attributes:
        occupants: (N, seats): indexes into `players`, or `LEARNER`.
        seats: (N,): the learner's.
        waiting_for: (N,): the occupant to move, or `NOBODY`.
        rewards: (N, seats): what has been paid since the deal, or since the caller last cleared it.
        n_moves: (N,): the moves of all seats so far, over all deals. One count for all would be shared by threads.
        streams: (N,): for the players' draws.
        progress: What to report every so often, since on a large board a single game takes long.
        is_specialised: As for `BatchState.packed`.
    """

    _made_for_the_players = ("packed", "_move_many", "_repliers", "_listers")
    transient = ("kernels", *_made_for_the_players)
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
        self.n_moves = np.zeros(batch.n_games, np.int64)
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
        self.has_leaving, self.runs_user_code = bool(leaving), any(player.runs_user_code for _, player in self.asked)
        self._with_state = [player for _, player in self.asked if player.is_stateful]
        for name in self._made_for_the_players:
            vars(self).pop(name, None)

    @cached_property
    def kernels(self) -> Any:
        return seated_kernels_of(spec_of(self.batch.game))

    @cached_property
    def packed(self) -> Any:
        styles = np.array([NOT_COMPILED, *self._styles], np.int64)
        arrays = self.streams, self.rewards, self.occupants, self.seats, self.waiting_for, self.n_moves, styles
        seated = Seated(*arrays, self._fixed_seat, self._n_drawn_from, self._self_play_share)
        return self.batch.packed(seated, self.is_specialised)

    @cached_property
    def _move_many(self) -> Callable[..., int]:
        games = self.batch.all_games
        return partial(entry_point(self.kernels.move_many, self.packed, games, games, 0, 0), self.packed)

    @cached_property
    def _listers(self) -> dict[int, Callable[..., None]]:
        return {}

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
        if (self.occupants[is_taken := self.occupants != LEARNER] >= n_leaving).all():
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
        batch, games = self.batch, np.ascontiguousarray(games, np.int64)
        for player in self._with_state:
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
            self._ask_players(games, n_asked)

    def _tell_of_deal(self, games: np.ndarray) -> None:
        for listener in self._listeners:
            listener.dealt(games, self.batch.states[games], self.batch.masks[games])

    def move(self, games: np.ndarray, actions: np.ndarray) -> None:
        """Make the learner's legal moves, or `NONE`, and play up to its next turn."""
        games = np.ascontiguousarray(games, np.int64)  # Entry points check no types.
        if n_asked := self._move(games, np.ascontiguousarray(actions, np.int64)):
            self._ask_players(games, n_asked)

    def _move(self, games: np.ndarray, actions: np.ndarray) -> int:
        """Returns how many of these games then wait for a player that is not compiled."""
        if not self._listeners:
            if self.progress or self.batch.n_threads > 1:
                return self._in_parts(len(games), self._move_many, games, actions)
            return self._move_many(games, actions, 0, len(games))
        is_legal = self.batch.masks[games, actions] != 0  # A finished game gets an action too.
        n_asked = self._move_many(games, actions, 0, len(games))
        for listener in self._listeners:
            listener.moved(games, np.where(is_legal, actions, NONE), self.batch.states[games])
        return n_asked

    def _in_parts(self, n_games: int, kernel: Callable[..., int], *arguments: Any) -> int:
        """As `in_threads`, or with a report of progress after each part."""
        if not self.progress:
            return in_threads(self.batch.n_threads, n_games, kernel, *arguments)
        at_once, total = max(1, _MOVES_BETWEEN_REPORTS // self.batch.game.n_actions**2), 0
        for start in range(0, n_games, at_once):
            total += kernel(*arguments, start, min(start + at_once, n_games))
            report(*self.progress)
        return total

    @cached_property
    def _repliers(self) -> list[tuple[int, Player, Lookup | None]]:
        given = self.batch.n_games, kernels_of(self.batch.game).observe
        return [(index, player, None if self._listeners else player.lookup(*given)) for index, player in self.asked]

    def _ask_players(self, games: np.ndarray, n_asked: int) -> None:
        """`n_asked` of these games wait for a player."""
        while n_asked:
            for index, player, lookup in self._repliers:
                if lookup:
                    reply_many = self.kernels.replies_by(lookup.kernel)
                    n_asked = self._in_parts(len(games), reply_many, self.packed, lookup.tables, index, games)
                count = n_asked if len(self.asked) == 1 else int((self.waiting_for[games] == index).sum())
                if count:
                    n_asked += self._ask(index, player, games, count) - count

    def _ask(self, index: int, player: Player, games: np.ndarray, count: int) -> int:
        """One move in the `count` games that wait for this player. Returns as `_move` does."""
        game, own = player.observed, np.empty(count, np.int64)
        observations = blank_observations(game, count, player.observation_dtype)
        masks = np.empty((count, self.batch.masks.shape[1]), np.int8)
        if (list_waiting := self._listers.get(index)) is None:
            known = self.packed, pack(game.offsets), index
            list_waiting = entry_point(self.kernels.list_waiting, *known, games, own, observations, masks)
            list_waiting = self._listers[index] = partial(list_waiting, *known)
        list_waiting(games, own, observations, masks)
        slots = own * game.n_seats + self.batch.states[own, MOVER].astype(np.int64) if player.is_stateful else None
        return self._move(own, player.choose(observations, masks, slots, self.streams, own))

    def save_objects(self, with_draws: bool) -> list[Callable[[], None]]:
        """Functions that put back what moves change besides the arrays. Only a deal makes draws."""
        undo: list[Callable[[], None]] = []
        for player in self._with_state:
            undo.append(partial(setattr, player, "hidden_state", deepcopy(player.hidden_state)))
        for listener in self._listeners:
            undo += [listener.tables.clear, partial(listener.tables.update, deepcopy(listener.tables))]
        for generator in self._generators.values() if with_draws else ():
            undo.append(partial(setattr, generator.bit_generator, "state", generator.bit_generator.state))
        return undo
