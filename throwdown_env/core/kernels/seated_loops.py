"""These kernels play a batch in which a learner has one seat of each game, and compiled opponents reply at once."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import as_int64, flat, inlined, kernel, row, scratch, small_kernel
from throwdown_env.core.kernels.loops import BatchArguments, PackedBatch, clear
from throwdown_env.core.kernels.rng import below, fraction
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import NOT_COMPILED
from throwdown_env.core.spec import GameSpec

Array = np.ndarray

# A seat's occupant is the index of a player, or else the learner.
LEARNER = -1
NOBODY = -2  # whom a finished game waits for

# The rows of `draws`, whose fractions decide who sits where in a new game.
_SEAT_DRAW = 0
_OPPONENT_DRAW = 1
_SELF_PLAY_DRAW = 2


class Seated(NamedTuple):
    """These kernels find this in `BatchArguments.extra`. `Seating` describes the arrays."""

    streams: Array
    rewards: Array
    occupants: Array
    seats: Array
    waiting_for: Array
    n_moves: Array
    styles: Array  # the learner's, then each player's
    fixed_seat: int  # or `NONE`
    n_drawn_from: int  # A new game's opponent is one of this many last players.
    self_play_share: float


ReplyKernel = Callable[[PackedBatch, Any, Array, int, Array, int, int], int]


class SeatedKernels(NamedTuple):
    """This holds a game's loops with opponents, which `seated_kernels_of` defines."""

    move_many: Callable[[PackedBatch, Array, Array, int, int], int]
    begin_many: Callable[[PackedBatch, Array, Array, bool, int, int], int]
    show_many: Callable[[PackedBatch, Array, Array, Array, Array, int, int], None]
    step_one: Callable[[PackedBatch, int, bool, Array, Array], tuple[float, bool, float, int]]
    list_waiting: Callable[[PackedBatch, Any, int, Array, Array, Array, Array], None]
    replies_by: Callable[[Callable[..., int]], ReplyKernel]


@inlined
def _only_uniform(setup: Any, style: int, state: Array, mask: Array, notes: Array, streams: Array, game: int) -> int:
    """Stand in for `Rules.choose` in a game that has none."""
    return NONE


@inlined
def _take_seats(seated: Seated, n_seats: int, game: int, draws: Array, column: int) -> None:
    """Seat the learner and one opponent in a new game, by this column of `draws`, and clear the game's rewards."""
    n_players = len(seated.styles) - 1
    first_candidate = n_players - seated.n_drawn_from
    opponent = first_candidate + int(row(draws, _OPPONENT_DRAW)[column] * seated.n_drawn_from)
    if seated.self_play_share and row(draws, _SELF_PLAY_DRAW)[column] < seated.self_play_share:
        opponent = LEARNER
    learners_seat = seated.fixed_seat
    if learners_seat == NONE:
        learners_seat = int(row(draws, _SEAT_DRAW)[column] * n_seats)
    seated.seats[game] = learners_seat
    for seat in range(n_seats):
        row(seated.occupants, game)[seat] = LEARNER if seat == learners_seat else opponent
        row(seated.rewards, game)[seat] = 0


@kernel
def take_outcomes(paid: Array, seats: Array, waiting_for: Array, skipped: Array, rewards: Array, ended: Array) -> None:
    """Hand over what the learners' seats have been paid, and mark the games that are over and were not skipped."""
    for game in range(len(rewards)):
        rewards[game] = row(paid, game)[seats[game]]
        is_over = waiting_for[game] == NOBODY
        has_moved = not skipped[game]
        ended[game] = is_over & has_moved  # For the processor: `and` would be a branch.
    clear(flat(paid), 0, paid.size)


@kernel
def allow_when_over(masks: Array, waiting_for: Array) -> None:
    """Allow action 0 in each finished game."""
    for game in range(len(masks)):
        row(masks, game)[0] |= waiting_for[game] == NOBODY


@cache
def seated_kernels_of(spec: GameSpec[Any]) -> SeatedKernels:  # noqa: C901 (it only defines the kernels)
    """Define the loops as closures over the game's rules, which Numba then inlines."""
    rules = spec.rules()
    deal = rules.deal
    move = rules.move
    observe = rules.observe
    choose = rules.choose or _only_uniform

    @inlined
    def play(batch: BatchArguments, game: int, action: int, notes: Array) -> bool:
        """Make a move, unless it is `NONE`, and all compiled replies. Tell whether a player must then be asked."""
        seated: Seated = batch.extra
        state = row(batch.states, game)
        mask = row(batch.masks, game)
        unsigned_game = np.uint64(game)  # For the processor: an unsigned index needs no test for being negative.
        notes[0] = 0  # The notes are of another game, or of an older position.
        while True:
            if action != NONE:
                move(batch.setup, state, mask, row(seated.rewards, game), action)
                seated.n_moves[unsigned_game] += 1
            if state[OVER]:
                seated.waiting_for[unsigned_game] = NOBODY
                return False
            occupant = row(seated.occupants, game)[as_int64(state[MOVER])]
            style = seated.styles[np.uint64(occupant - LEARNER)]  # That adds 1, as the learner's comes first.
            if style == NOT_COMPILED:
                seated.waiting_for[unsigned_game] = occupant
                return occupant != LEARNER
            action = choose(batch.setup, style, state, mask, notes, seated.streams, game)
            while action == NONE:  # For a uniform move, draw until the action is legal.
                drawn = below(seated.streams, game, batch.sizes.n_actions)
                action = drawn if mask[drawn] else NONE

    @inlined
    def show(batch: BatchArguments, game: int, observation: Array, mask: Array) -> float:
        """Write the learner's observation, which must hold zeros at first, and its mask. Return its points."""
        seated: Seated = batch.extra
        state = row(batch.states, game)
        legal = row(batch.masks, game)
        seat = seated.seats[game]
        observe(batch.offsets, state, seat, observation)
        mask[0] = legal[0] | (state[OVER] != 0)  # An empty mask would give NaN logits.
        for action in range(1, batch.sizes.n_actions):
            mask[action] = legal[action]
        return state[batch.sizes.first_points_column + seat]

    @kernel
    def move_many(packed: PackedBatch, games: Array, actions: Array, start: int, stop: int) -> int:
        """Make a move and the compiled replies in each of `games`. Return how many then wait for a player."""
        batch = packed[0]
        notes = scratch(batch.states.shape[1], np.int32)
        n_waiting = 0
        for index in range(start, stop):
            n_waiting += play(batch, games[index], actions[index], notes)
        return n_waiting

    @kernel
    def begin_many(packed: PackedBatch, games: Array, draws: Array, is_dealt: bool, start: int, stop: int) -> int:
        """Deal `games`, take seats, and play up to the learner's turn. Return how many wait for a player instead.

        `draws` has a column for each of `games`.
        """
        batch = packed[0]
        notes = scratch(batch.states.shape[1], np.int32)
        n_waiting = 0
        for index in range(start, stop):
            game = games[index]
            if not is_dealt:
                deal(batch.setup, row(batch.states, game), row(batch.masks, game), batch.deal_streams, game)
            _take_seats(batch.extra, batch.sizes.n_seats, game, draws, index)
            n_waiting += play(batch, game, NONE, notes)
        return n_waiting

    @kernel
    def show_many(
        packed: PackedBatch, games: Array, observations: Array, masks: Array, points: Array, start: int, stop: int
    ) -> None:
        """Write the learner's observation, mask and points, a row for each of `games`."""
        batch = packed[0]
        for index in range(start, stop):
            observation = row(observations, index)
            clear(observation, 0, batch.sizes.observation_size)
            points[index] = show(batch, games[index], observation, row(masks, index))

    @small_kernel
    def step_one(
        packed: PackedBatch, action: int, pays: bool, observation: Array, mask: Array
    ) -> tuple[float, bool, float, int]:
        """Make a whole step of the first game. An action other than `NONE` needs all opponents to be compiled.

        Unless it `pays`, the reward also stays for the next step, as it must in a `reset`, which returns none.

        Returns:
            The learner's reward, whether the game is over, the learner's points, and its seat. The tuple is a plain
            one, since Numba is slow to hand Python a named one.
        """
        batch = packed[0]
        seated: Seated = batch.extra
        notes = scratch(batch.states.shape[1], np.int32)
        play(batch, 0, action, notes)
        points = show(batch, 0, observation, mask)
        seat = seated.seats[0]
        paid = row(seated.rewards, 0)
        reward = paid[seat]
        if pays:
            clear(paid, 0, batch.sizes.n_seats)
        is_over = seated.waiting_for[0] == NOBODY
        return reward, is_over, points, seat

    @kernel
    def list_waiting(
        packed: PackedBatch,
        packed_offsets: Any,
        occupant: int,
        games: Array,
        waiting_games: Array,
        observations: Array,
        masks: Array,
    ) -> None:
        """Write which of `games` wait for this occupant, and its observations and masks.

        `observations` must hold zeros at first. `packed_offsets` are those of the occupant's view.
        """
        batch = packed[0]
        seated: Seated = batch.extra
        count = 0
        for game in games:
            if seated.waiting_for[game] == occupant and count < len(waiting_games):
                state = row(batch.states, game)
                legal = row(batch.masks, game)
                observe(packed_offsets[0], state, as_int64(state[MOVER]), row(observations, count))
                for action in range(batch.sizes.n_actions):
                    row(masks, count)[action] = legal[action]
                waiting_games[count] = game
                count += 1

    @cache
    def replies_by(look_up: Callable[..., int]) -> ReplyKernel:
        """Define the loop for the kernel of a `Lookup`. Only those who meet such an opponent have to compile it."""

        @kernel
        def reply_many(
            packed: PackedBatch, tables: Any, hidden_states: Array, occupant: int, games: Array, start: int, stop: int
        ) -> int:
            """Make all of this occupant's moves that can be looked up. Return how many games wait for any player."""
            batch = packed[0]
            seated: Seated = batch.extra
            notes = scratch(batch.states.shape[1], np.int32)
            lookups_notes = scratch(batch.states.shape[1], np.int64)
            weights = scratch(batch.sizes.n_actions, np.float64)
            n_waiting = 0
            for index in range(start, stop):
                game = games[index]
                state = row(batch.states, game)
                mask = row(batch.masks, game)
                lookups_notes[0] = 0  # What the lookup has noted there is of another game.
                while seated.waiting_for[game] == occupant:
                    drawn = fraction(seated.streams, game)
                    hidden_state = row(hidden_states, game * batch.sizes.n_seats + as_int64(state[MOVER]))
                    action = look_up(batch.setup, tables[0], state, mask, hidden_state, lookups_notes, weights, drawn)
                    if action == NONE:
                        break
                    play(batch, game, action, notes)
                n_waiting += seated.waiting_for[game] >= 0  # That is neither `LEARNER` nor `NOBODY`.
            return n_waiting

        return reply_many

    return SeatedKernels(move_many, begin_many, show_many, step_one, list_waiting, replies_by)
