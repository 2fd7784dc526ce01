"""A game's kernels for one state row, looped over a batch. Each game gets its own compiled copy."""

from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row, scratch, small_kernel
from throwdown_env.core.kernels.rng import below, fraction
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import NOT_COMPILED
from throwdown_env.core.registry import spec_of
from throwdown_env.core.spec import GameSpec

Array = np.ndarray
PAID = 128  # more than any seat's number
LEARNER = -1
NOBODY = -2  # whom a finished game waits for


class Sizes(NamedTuple):
    n_seats: int
    n_actions: int
    n_entries: int  # of an observation
    points: int  # the first of their columns


class Games(NamedTuple):
    """What the kernels of a batch get, packed. `BatchState` describes the arrays."""

    setup: Any
    offsets: Any
    sizes: Sizes
    states: Array
    masks: Array
    deal_streams: Array
    own: Any  # whatever else its holder's kernels need


@inlined
def clear(out: Array, start: int, stop: int) -> None:
    for index in range(start, stop):
        out[index] = 0


@kernel
def scatter_rows(target: Array, rows: Array, source: Array) -> None:
    """`target[rows] = source`, which NumPy does slowly for short rows."""
    for index in range(len(rows)):
        for column in range(source.shape[1]):
            row(target, rows[index])[column] = row(source, index)[column]


@small_kernel
def copy_all(packed: Any) -> None:
    """From each of some arrays of bytes into another."""
    sources, targets = packed[0]
    for index in range(len(sources)):
        source, target = sources[index], targets[index]
        for entry in range(len(source)):
            target[entry] = source[entry]


@inlined
def _any(values: Array, count: int) -> bool:
    found = False
    for index in range(count):
        found |= values[index] != 0
    return found


@inlined
def _cannot_update(at: Any, state: Array, out: Array) -> bool:
    return False


def kernels_of(game: Game) -> SimpleNamespace:
    """The game's own `deal`, `move` and `observe`, and their loops."""
    return _loops(spec_of(game))


def observation_of(game: Game, state: Array, seat: int) -> Array:
    """What a seat observes of one state row."""
    entries: Array = np.zeros(game.layout.size, game.observation_dtype)
    kernels_of(game).observe(game.offsets, state, int(seat), entries)
    return entries


@cache
def _loops(spec: GameSpec[Any]) -> SimpleNamespace:
    rules = spec.rules()
    deal, move, observe, update = rules.deal, rules.move, rules.observe, rules.update or _cannot_update

    def deal_many(setup: Any, states: Array, masks: Array, streams: Array, games: Array) -> None:
        for game in games:
            deal(setup, row(states, game), row(masks, game), streams, game)

    def move_many(setup: Any, states: Array, masks: Array, rewards: Array, games: Array, actions: Array) -> None:
        for index, game in enumerate(games):
            move(setup, row(states, game), row(masks, game), row(rewards, game), actions[index])

    def observe_many(at: Any, states: Array, games: Array, seats: Array, out: Array) -> None:
        for index, game in enumerate(games):
            observe(at, row(states, game), seats[index], row(out, index))

    def step_many(packed: Any, actions: Array, rewards: Array, done: Array, start: int, stop: int) -> None:
        """Move, deal again where that ends the game, and bring the movers' observations and masks up to date."""
        at = packed[0]
        observations, shown_masks = at.own
        clear(flat(rewards), start * at.sizes.n_seats, stop * at.sizes.n_seats)
        for game in range(start, stop):
            state, mask, entries = row(at.states, game), row(at.masks, game), row(observations, game)
            move(at.setup, state, mask, row(rewards, game), actions[game])
            done[game] = state[OVER]
            if state[OVER]:
                deal(at.setup, state, mask, at.deal_streams, game)
            if not update(at.offsets, state, entries):
                clear(entries, 0, at.sizes.n_entries)
                observe(at.offsets, state, int(state[MOVER]), entries)
        source, target = flat(at.masks), flat(shown_masks)
        for entry in range(start * at.sizes.n_actions, stop * at.sizes.n_actions):
            target[entry] = source[entry]

    # For a batch of one, whose holder's own array takes the rewards of a move.
    def deal_one(packed: Any) -> None:
        at = packed[0]
        deal(at.setup, row(at.states, 0), row(at.masks, 0), at.deal_streams, 0)

    def move_one(packed: Any, action: int) -> int:
        """Returns the seat to move; `PAID` less at the end, or where the rewards change; or `NONE` if it is illegal."""
        at = packed[0]
        state, mask, rewards = row(at.states, 0), row(at.masks, 0), row(at.own, 0)
        if not mask[action]:
            return NONE
        was_paid = _any(rewards, at.sizes.n_seats)
        if was_paid:
            clear(rewards, 0, at.sizes.n_seats)
        if move(at.setup, state, mask, rewards, action):
            was_paid |= state[OVER] != 0 or _any(rewards, at.sizes.n_seats)
        return int(state[MOVER]) - PAID * was_paid

    def show_one(packed: Any, seat: int, out: Array, mask: Array, same_mask: Array) -> Any:
        """Write a seat's observation, over zeros, and the mover's mask twice. Returns the seat's points."""
        at = packed[0]
        state, legal = row(at.states, 0), row(at.masks, 0)
        observe(at.offsets, state, seat, out)
        for action in range(at.sizes.n_actions):
            mask[action] = same_mask[action] = legal[action]
        return state[at.sizes.points + seat]

    loops: dict[str, Any] = {each.__name__: kernel(each) for each in (deal_many, move_many, observe_many, step_many)}
    loops |= {each.__name__: small_kernel(each) for each in (deal_one, move_one, show_one)}
    return SimpleNamespace(deal=deal, move=move, observe=observe, **loops)


class Seated(NamedTuple):
    """These kernels' `Games.own`. `Seating` describes the arrays."""

    streams: Array
    rewards: Array
    occupants: Array
    seats: Array
    waiting_for: Array
    n_moves: Array
    styles: Array  # the learner's, then each player's
    fixed_seat: int  # or `NONE`
    n_drawn_from: int
    self_play_share: float


@inlined
def _only_uniform(setup: Any, style: int, state: Array, mask: Array, notes: Array, streams: Array, game: int) -> int:
    return NONE


@inlined
def _take_seats(own: Seated, n_seats: int, game: int, draws: Array, index: int) -> None:
    player = len(own.styles) - 1 - own.n_drawn_from + int(row(draws, 1)[index] * own.n_drawn_from)
    if own.self_play_share and row(draws, 2)[index] < own.self_play_share:
        player = LEARNER
    own.seats[game] = int(row(draws, 0)[index] * n_seats) if own.fixed_seat == NONE else own.fixed_seat
    for seat in range(n_seats):
        row(own.occupants, game)[seat] = LEARNER if seat == own.seats[game] else player
        row(own.rewards, game)[seat] = 0


@kernel
def take_outcomes(paid: Array, seats: Array, waiting_for: Array, skipped: Array, rewards: Array, ended: Array) -> None:
    """Hand over what the learners' seats have been paid, and mark the games that are over and were not skipped."""
    for game in range(len(rewards)):
        rewards[game], ended[game] = row(paid, game)[seats[game]], (waiting_for[game] == NOBODY) > skipped[game]
    clear(flat(paid), 0, paid.size)


@kernel
def allow_when_over(masks: Array, waiting_for: Array) -> None:
    for game in range(len(masks)):
        row(masks, game)[0] |= waiting_for[game] == NOBODY


@cache
def seated_kernels_of(spec: GameSpec[Any]) -> SimpleNamespace:
    rules = spec.rules()
    deal, move, observe, choose = rules.deal, rules.move, rules.observe, rules.choose or _only_uniform

    @inlined
    def play(at: Games, game: int, action: int, notes: Array) -> bool:
        """Make a move, unless it is `NONE`, and all compiled replies. Returns whether another player must be asked."""
        own, state, mask = at.own, row(at.states, game), row(at.masks, game)
        notes[0] = 0
        while True:
            if action != NONE:
                move(at.setup, state, mask, row(own.rewards, game), action)
                own.n_moves[np.uint64(game)] += 1
            occupant = row(own.occupants, game)[int(state[MOVER])]
            style = own.styles[np.uint64(occupant + 1)]
            if state[OVER] or style == NOT_COMPILED:
                own.waiting_for[np.uint64(game)] = occupant = NOBODY if state[OVER] else occupant
                return occupant >= 0
            action = choose(at.setup, style, state, mask, notes, own.streams, game)
            while action == NONE:  # A uniform move.
                action = below(own.streams, game, at.sizes.n_actions)
                action = action if mask[action] else NONE

    @inlined
    def show(at: Games, game: int, observation: Array, mask: Array) -> Any:
        """Write the learner's observation, over zeros, and its mask. Returns its points."""
        state, seat, legal = row(at.states, game), at.own.seats[game], row(at.masks, game)
        observe(at.offsets, state, seat, observation)
        mask[0] = legal[0] | (state[OVER] != 0)  # An empty mask would give NaN logits.
        for action in range(1, at.sizes.n_actions):
            mask[action] = legal[action]
        return state[at.sizes.points + seat]

    @kernel
    def move_many(packed: Any, games: Array, actions: Array, start: int, stop: int) -> int:
        at, n_asked = packed[0], 0
        notes = scratch(at.states.shape[1], np.int32)
        for index in range(start, stop):
            n_asked += play(at, games[index], actions[index], notes)
        return n_asked

    @kernel
    def begin_many(packed: Any, games: Array, draws: Array, is_dealt: bool, start: int, stop: int) -> int:
        """Deal, take seats by `draws`, a column for each of `games`, and play up to the learner's turn."""
        at, n_asked = packed[0], 0
        notes = scratch(at.states.shape[1], np.int32)
        for index in range(start, stop):
            game = games[index]
            if not is_dealt:
                deal(at.setup, row(at.states, game), row(at.masks, game), at.deal_streams, game)
            _take_seats(at.own, at.sizes.n_seats, game, draws, index)
            n_asked += play(at, game, NONE, notes)
        return n_asked

    @kernel
    def show_many(packed: Any, games: Array, out: Array, masks: Array, points: Array, start: int, stop: int) -> None:
        at, size = packed[0], packed[0].sizes.n_entries
        for index in range(start, stop):
            clear(row(out, index), 0, size)
            points[index] = show(at, games[index], row(out, index), row(masks, index))

    @small_kernel
    def step_one(packed: Any, action: int, pays: bool, observation: Array, mask: Array) -> tuple[float, bool, Any, int]:
        """A whole step of the first game. Returns the learner's reward, whether it is over, its points and its seat.

        Unless it `pays`, the reward stays for the next step.
        """
        at = packed[0]
        play(at, 0, action, scratch(at.states.shape[1], np.int32))
        points = show(at, 0, observation, mask)
        seat, paid = at.own.seats[0], row(at.own.rewards, 0)
        reward = paid[seat]
        clear(paid, 0, at.sizes.n_seats * pays)
        return reward, at.own.waiting_for[0] == NOBODY, points, seat

    @kernel
    def list_waiting(packed: Any, view: Any, player: int, games: Array, own: Array, out: Array, masks: Array) -> None:
        """Write which of `games` wait for this player, its observations in its `view`, over zeros, and its masks."""
        at, count = packed[0], 0
        for game in games:
            if at.own.waiting_for[game] == player and count < len(own):
                state, legal = row(at.states, game), row(at.masks, game)
                observe(view[0], state, int(state[MOVER]), row(out, count))
                for action in range(at.sizes.n_actions):
                    row(masks, count)[action] = legal[action]
                own[count] = game
                count += 1

    @cache
    def replies_by(look_up: Any) -> Any:
        """Compiled only for those who meet such an opponent. See `Lookup`."""

        @kernel
        def reply_many(packed: Any, tables: Any, player: int, games: Array, start: int, stop: int) -> int:
            at, n_asked = packed[0], 0
            notes, room = scratch(at.states.shape[1], np.int32), scratch(at.states.shape[1], np.int64)
            weights = scratch(at.sizes.n_actions, np.float64)
            for index in range(start, stop):
                game, room[0] = games[index], 0
                state, mask = row(at.states, game), row(at.masks, game)
                while at.own.waiting_for[game] == player:
                    action = look_up(at.setup, tables[0], state, mask, room, weights, fraction(at.own.streams, game))
                    if action == NONE:
                        break
                    play(at, game, action, notes)
                n_asked += at.own.waiting_for[game] >= 0
            return n_asked

        return reply_many

    loops = move_many, begin_many, show_many, step_one, list_waiting, replies_by
    return SimpleNamespace(**{each.__name__: each for each in loops})
