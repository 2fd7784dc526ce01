"""Kernels for games in which every seat has an occupant. Built-in agents reply inside them."""

from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row, scratch, small_kernel
from throwdown_env.core.kernels.loops import Games, clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import NOT_COMPILED
from throwdown_env.core.spec import GameSpec

Array = np.ndarray
LEARNER = -1
NOBODY = -2  # whom a finished game waits for
_ROWS_CLEARED_AT_ONCE = 32  # Enough to make the call cheap, and few enough to stay in the cache.


class Seated(NamedTuple):
    """These kernels' `Games.own`. `Seating` describes the arrays."""

    streams: Array
    rewards: Array
    occupants: Array
    seats: Array
    waiting_for: Array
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
def seated_kernels_of(spec: GameSpec) -> SimpleNamespace:
    rules, observe = spec.part("rules"), spec.part("observation").observe
    deal, move = rules.deal, rules.move
    choose = spec.part("opponents") if "opponents" in spec.parts else _only_uniform

    @inlined
    def play(at: Games, game: int, action: int, notes: Array) -> bool:
        """Make a move, unless it is `NONE`, and all compiled replies. Returns whether another player must be asked."""
        own, state, mask = at.own, row(at.states, game), row(at.masks, game)
        notes[0] = 0
        while True:
            if action != NONE:
                move(at.setup, state, mask, row(own.rewards, game), action)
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
            if (index - start) % _ROWS_CLEARED_AT_ONCE == 0:
                clear(flat(out), index * size, min(index + _ROWS_CLEARED_AT_ONCE, stop) * size)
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

    return SimpleNamespace(move_many=move_many, begin_many=begin_many, show_many=show_many, step_one=step_one)
