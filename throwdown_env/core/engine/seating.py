"""A seating knows who plays each seat of each game, and plays the seats that are not the learner's."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.engine.batch_state import BatchState, blank_observations
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.engine.threads import in_threads
from throwdown_env.core.game import MOVER, Arrangement
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import PackedBatch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.kernels.seated_loops import LEARNER, NOBODY, Seated, SeatedKernels, seated_kernels_of
from throwdown_env.core.player import Player, Undo
from throwdown_env.core.policy import NOT_COMPILED, Lookup
from throwdown_env.core.registry import spec_of
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import known_name
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.progress import report

_MOVES_BETWEEN_REPORTS = 2**24


def seat_number(seat: object, n_seats: int) -> int:
    """Return the number of a seat that is given as a number or by its name."""
    if isinstance(seat, str):
        names = [f"player_{number}" for number in range(n_seats)]
        return names.index(known_name(seat, names, "seat"))
    return whole_number("seat", seat, 0, n_seats - 1)


class _Replier(NamedTuple):
    """This player is not compiled into the kernels that step the games."""

    occupant: int  # its index in `Seating.players`
    player: Player
    lookup: Lookup | None


class Seating(OwnsArrays):
    """A seating draws for each deal the learner's seat, and one of `players` for all other seats.

    By `self_play_share`, the learner takes all seats instead. The caller makes the learner's moves. If it makes them
    for a player, it names that one as `learner`.

    A player with a compiled `style` moves inside the kernels, and one with a `lookup` in a kernel of its own. The
    others are asked, with their observations. If any player must hear every move, all are asked, so that it can.

    Attributes:
        occupants: (N, seats): indexes into `players`, or `LEARNER`.
        seats: (N,): the learner's, unless `deal` was given the occupants.
        waiting_for: (N,): the occupant to move, or `NOBODY`.
        rewards: (N, seats): what has been paid since the deal, or since the caller last cleared it.
        n_moves: (N,): the moves of all seats so far, over all deals. One count for all would be shared by threads.
        streams: (N,): for the players' draws.
        asked: The players without a compiled style, by their index in `players`.
        has_leaving: Whether some players are only kept for the games that they have begun.
        runs_user_code: Whether asking the players may call a user's code.
        progress: A description and the share that is done, to report every so often: a large board takes long.
        is_specialised: As for `BatchState.packed`.
    """

    _cached_for_the_players = ("packed", "_move_many", "_repliers", "_listers")
    transient = ("kernels", *_cached_for_the_players)
    progress: tuple[str, float] | None = None
    is_specialised = False

    def __init__(
        self,
        batch: BatchState,
        players: Sequence[Player],
        seat: object = None,
        self_play_share: float = 0,
        learner: Player | None = None,
    ) -> None:
        n_games = batch.n_games
        n_seats = batch.game.n_seats
        self.batch = batch
        self._learner = learner
        self._self_play_share = float(self_play_share)
        self._fixed_seat = NONE if seat is None else seat_number(seat, n_seats)
        self.occupants = np.full((n_games, n_seats), LEARNER, np.int64)
        self.seats = np.zeros(n_games, np.int64)
        self.waiting_for = np.full(n_games, LEARNER, np.int32)
        self.rewards = np.zeros((n_games, n_seats))
        self.n_moves = np.zeros(n_games, np.int64)
        self.streams = np.zeros(n_games, np.uint64)
        self._generators: dict[int | None, np.random.Generator] = {}  # by game, and under None for all others
        self._seat_players([], players)

    def _seat_players(self, leaving: Sequence[Player], drawn_from: Sequence[Player]) -> None:
        """Have new games draw from `drawn_from`. The `leaving` players come first, and still have games to finish."""
        self.players = [*leaving, *drawn_from]
        self._n_drawn_from = len(drawn_from)
        self.has_leaving = bool(leaving)
        self._listeners = [player for player in (self._learner, *self.players) if player and player.hears_moves]
        self._styles = [NOT_COMPILED if self._listeners else player.style for player in self.players]
        self.asked = {index: self.players[index] for index, style in enumerate(self._styles) if style == NOT_COMPILED}
        self.runs_user_code = any(player.runs_user_code for player in self.asked.values())
        self._stateful_players = [player for player in self.asked.values() if player.is_stateful]
        for name in self._cached_for_the_players:
            vars(self).pop(name, None)

    @cached_property
    def kernels(self) -> SeatedKernels:
        return seated_kernels_of(spec_of(self.batch.game))

    @cached_property
    def packed(self) -> PackedBatch:
        """The batch and this seating, as the kernels take them."""
        seated = Seated(
            streams=self.streams,
            rewards=self.rewards,
            occupants=self.occupants,
            seats=self.seats,
            waiting_for=self.waiting_for,
            n_moves=self.n_moves,
            styles=np.array([NOT_COMPILED, *self._styles], np.int64),
            fixed_seat=self._fixed_seat,
            n_drawn_from=self._n_drawn_from,
            self_play_share=self._self_play_share,
        )
        return self.batch.packed(seated, self.is_specialised)

    @cached_property
    def _move_many(self) -> Callable[..., int]:
        """The kernel `move_many`, which still takes the games, their actions, and a start and stop among them."""
        example = self.batch.all_games
        move_many = entry_point(self.kernels.move_many, self.packed, example, example, 0, 0)
        return partial(move_many, self.packed)

    @cached_property
    def _repliers(self) -> list[_Replier]:
        repliers = []
        for occupant, player in self.asked.items():
            lookup = None if self._listeners else player.lookup(self.batch.n_games)
            repliers.append(_Replier(occupant, player, lookup))
        return repliers

    @cached_property
    def _listers(self) -> dict[int, Callable[..., None]]:
        """By occupant, the kernel `list_waiting` for that player's view. `_ask` adds each when it first needs it."""
        return {}

    @property
    def over(self) -> np.ndarray:
        """(N,): which games have ended."""
        return self.waiting_for == NOBODY

    def seed(self, seed: int | None, block: int = 0, match: int = 0) -> None:
        """Seed all games.

        An evaluation plays several numbered matches with one seed, each in numbered blocks of deals. The deals depend
        on `block`, and the players' draws on both numbers. Drawn seats and opponents depend on the seed alone.
        """
        self.batch.seed(seed, block)
        match_and_block = block + 2**32 * match  # one number, which differs for each pair
        self.streams[:] = streams(seed, self.batch.n_games, Purpose.AGENTS, match_and_block)
        self._generators = {None: np.random.default_rng(streams(seed, 2, Purpose.SEATING))}
        for player in self.players:
            player.start(self.occupants.size)

    def seed_one(self, game: int, seed: int) -> None:
        """Seed one game, which then plays as the first game of a batch with this seed does."""
        self.batch.streams[game] = streams(seed, 1, Purpose.DEALS)[0]
        self.streams[game] = streams(seed, 1, Purpose.AGENTS)[0]
        self._generators[game] = np.random.default_rng(streams(seed, 2, Purpose.SEATING))

    def set_players(self, players: Sequence[Player]) -> None:
        """Have new games draw from these players, which must not be seated yet, since they are started afresh.

        Games that are under way keep the player that they have.
        """
        for player in players:
            player.start(self.occupants.size)
        is_taken = self.occupants != LEARNER
        still_seated, renumbered = np.unique(self.occupants[is_taken], return_inverse=True)
        self.occupants[is_taken] = renumbered
        self._seat_players([self.players[index] for index in still_seated], players)

    def release_players(self) -> None:
        """Drop the players that `set_players` replaced, once their last game has been dealt again."""
        n_leaving = len(self.players) - self._n_drawn_from
        is_taken = self.occupants != LEARNER
        if (self.occupants[is_taken] >= n_leaving).all():
            self.occupants[is_taken] -= n_leaving
            self._seat_players([], self.players[n_leaving:])

    def deal(
        self, games: np.ndarray, arrangement: Arrangement | None = None, occupants: ArrayLike | None = None
    ) -> None:
        """Deal `games`, seat these `occupants` or drawn ones, and play up to the learner's turn."""
        if not len(games):
            return
        batch = self.batch
        games = np.ascontiguousarray(games, np.int64)
        n_seats = batch.game.n_seats
        for player in self._stateful_players:
            slots = games[:, None] * n_seats + np.arange(n_seats)
            player.reset(slots.ravel())

        if occupants is not None:
            batch.deal(games, arrangement)
            self.occupants[games] = occupants
            self.rewards[games] = 0
            self._tell_of_deals(games)
            self.move(games, np.full(len(games), NONE))
            return

        is_dealt = bool(arrangement or batch.usual_arrangement)  # If not, the kernel deals.
        if is_dealt:
            batch.deal(games, arrangement)
        draws = self._seating_draws(games)
        begin_many = self.kernels.begin_many
        n_waiting = in_threads(batch.n_threads, len(games), begin_many, self.packed, games, draws, is_dealt)
        self._tell_of_deals(games)
        if n_waiting:
            self._ask_players(games, n_waiting)

    def _seating_draws(self, games: np.ndarray) -> np.ndarray:
        """Draw a column for each game: the fractions that choose its seat, its opponent, and if it is self-play."""
        n_fractions = 3 if self._self_play_share else 2
        draws = self._generators[None].random((n_fractions, len(games)))
        has_games_seeded_alone = len(self._generators) > 1
        if has_games_seeded_alone:
            for column, game in enumerate(games.tolist()):
                if game in self._generators:
                    draws[:, column] = self._generators[game].random(n_fractions)
        return draws

    def _tell_of_deals(self, games: np.ndarray) -> None:
        for listener in self._listeners:
            listener.hear_deals(games, self.batch.states[games], self.batch.masks[games])

    def move(self, games: np.ndarray, actions: np.ndarray) -> None:
        """Make the learner's legal moves, or `NONE`, and play up to its next turn."""
        games = np.ascontiguousarray(games, np.int64)  # Entry points check no types.
        actions = np.ascontiguousarray(actions, np.int64)
        n_waiting = self._move(games, actions)
        if n_waiting:
            self._ask_players(games, n_waiting)

    def _move(self, games: np.ndarray, actions: np.ndarray) -> int:
        """Make these moves and the compiled replies. Return how many games then wait for a player that is asked."""
        if self._listeners:
            is_legal = self.batch.masks[games, actions] != 0  # A finished game has no move to tell of.
            n_waiting = self._move_many(games, actions, 0, len(games))
            for listener in self._listeners:
                listener.hear_moves(games, np.where(is_legal, actions, NONE), self.batch.states[games])
            return n_waiting
        if self.progress or self.batch.n_threads > 1:
            return self._in_parts(self.batch.n_threads, len(games), self._move_many, games, actions)
        return self._move_many(games, actions, 0, len(games))

    def _in_parts(self, n_threads: int, n_games: int, kernel: Callable[..., int], *arguments: object) -> int:
        """Run a kernel on parts of the games, in threads or with a report after each, and add up what it returns."""
        if not self.progress:
            return in_threads(n_threads, n_games, kernel, *arguments)
        moves_in_a_long_game = self.batch.game.n_actions**2  # Random play in Memory takes about half as many.
        games_at_once = max(1, _MOVES_BETWEEN_REPORTS // moves_in_a_long_game)
        total = 0
        for start in range(0, n_games, games_at_once):
            stop = min(start + games_at_once, n_games)
            total += kernel(*arguments, start, stop)
            report(*self.progress)
        return total

    def _ask_players(self, games: np.ndarray, n_waiting: int) -> None:
        """Let the players move until none of these games waits for one.

        From the start, `n_waiting` is how many of them wait for any player. It is kept up to date by counting.
        """
        while n_waiting:
            for occupant, player, lookup in self._repliers:
                if lookup:
                    n_waiting = self._look_up(occupant, player, lookup, games)
                if len(self.asked) == 1:  # All wait for this player, which saves a scan.
                    n_turns = n_waiting
                else:
                    n_turns = int((self.waiting_for[games] == occupant).sum())
                if n_turns:
                    n_waiting -= n_turns
                    n_waiting += self._ask(occupant, player, games, n_turns)

    def _look_up(self, occupant: int, player: Player, lookup: Lookup, games: np.ndarray) -> int:
        """Make all of a player's moves that its lookup knows. Return how many games then wait for any player."""
        reply_many = self.kernels.replies_by(lookup.kernel)
        hidden_state = player.hidden_state_for_lookup(self.occupants.size)
        arguments = (self.packed, lookup.tables, hidden_state, occupant, games)
        n_threads = 1 if lookup.has_room else self.batch.n_threads
        return self._in_parts(n_threads, len(games), reply_many, *arguments)

    def _ask(self, occupant: int, player: Player, games: np.ndarray, n_turns: int) -> int:
        """Let a player move in the `n_turns` games that wait for it. Return how many of those then wait again."""
        view = player.observed
        its_games = np.empty(n_turns, np.int64)
        observations = blank_observations(view, n_turns, player.observation_dtype)
        masks = np.empty((n_turns, self.batch.masks.shape[1]), np.int8)

        list_waiting = self._listers.get(occupant)
        if list_waiting is None:
            fixed = (self.packed, pack(view.offsets), occupant)
            kernel = entry_point(self.kernels.list_waiting, *fixed, games, its_games, observations, masks)
            list_waiting = partial(kernel, *fixed)
            self._listers[occupant] = list_waiting
        list_waiting(games, its_games, observations, masks)  # This fills the last three.

        slots = None
        if player.is_stateful:
            movers = self.batch.states[its_games, MOVER].astype(np.int64)
            slots = its_games * view.n_seats + movers
        actions = player.choose(observations, masks, slots, self.streams, its_games)
        return self._move(its_games, actions)

    def save_objects(self, with_draws: bool) -> list[Undo]:
        """Return functions that put back what moves change besides the arrays. Only a deal makes draws."""
        undos = [player.save() for player in self._stateful_players + self._listeners]
        if with_draws:
            for generator in self._generators.values():
                bits = generator.bit_generator
                undos.append(partial(setattr, bits, "state", bits.state))
        return undos
