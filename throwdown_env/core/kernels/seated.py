"""Kernels for games in which every seat has an occupant. Built-in agents reply inside them."""

from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import NOT_COMPILED
from throwdown_env.core.spec import GameSpec

Array = np.ndarray
LEARNER = -1
NOBODY = -2  # whom a finished game waits for


class Seated(NamedTuple):
    """What these kernels get, packed. `Seating` and `BatchState` describe the arrays."""

    setup: Any
    offsets: Any
    first_points_column: int
    states: Array
    masks: Array
    deal_streams: Array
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
def _take_seats(at: Seated, game: int, draws: Array, index: int) -> None:
    occupants, n_seats = row(at.occupants, game), at.occupants.shape[1]
    player = len(at.styles) - 1 - at.n_drawn_from + int(row(draws, 1)[index] * at.n_drawn_from)
    if at.self_play_share and row(draws, 2)[index] < at.self_play_share:
        player = LEARNER
    for seat in range(n_seats):
        occupants[seat] = player
    at.seats[game] = seat = int(row(draws, 0)[index] * n_seats) if at.fixed_seat == NONE else at.fixed_seat
    occupants[seat] = LEARNER


@inlined
def _take_reward(at: Seated, game: int) -> float:
    rewards = row(at.rewards, game)
    reward = rewards[at.seats[game]]
    clear(rewards, 0, at.rewards.shape[1])
    return reward


@kernel
def take_rewards(packed: Any, rewards: Array) -> None:
    """Hand over what the learner's seat has been paid."""
    at = packed[0]
    for game in range(len(rewards)):
        rewards[game] = _take_reward(at, game)


@cache
def seated_kernels_of(spec: GameSpec) -> SimpleNamespace:
    rules, observe = spec.part("rules"), spec.part("observation").observe
    deal, move = rules.deal, rules.move
    choose = spec.part("opponents") if "opponents" in spec.parts else _only_uniform

    @inlined
    def play(at: Seated, game: int, action: int, notes: Array) -> bool:
        """Make a move, unless it is `NONE`, and all compiled replies. Returns whether another player must be asked."""
        state, mask, occupants = row(at.states, game), row(at.masks, game), row(at.occupants, game)
        notes[0] = 0
        while True:
            if action != NONE:
                move(at.setup, state, mask, row(at.rewards, game), action)
            occupant = occupants[int(state[MOVER])]
            style = at.styles[occupant + 1]
            if state[OVER] or style == NOT_COMPILED:
                at.waiting_for[game] = occupant = NOBODY if state[OVER] else occupant
                return occupant >= 0
            action = choose(at.setup, style, state, mask, notes, at.streams, game)
            while action == NONE:  # A uniform move.
                action = below(at.streams, game, at.masks.shape[1])
                action = action if mask[action] else NONE

    @inlined
    def show(at: Seated, game: int, observation: Array, mask: Array) -> Any:
        """Write the learner's observation, over zeros, and its mask. Returns its points."""
        state, seat, legal = row(at.states, game), at.seats[game], row(at.masks, game)
        observe(at.offsets, state, seat, observation)
        for action in range(at.masks.shape[1]):
            mask[action] = legal[action]
        mask[0] |= state[OVER] != 0  # An empty mask would give NaN logits.
        return state[at.first_points_column + seat]

    @kernel
    def move_many(packed: Any, games: Array, actions: Array, start: int, stop: int) -> int:
        at, n_asked = packed[0], 0
        notes = scratch(at.states.shape[1])
        for index in range(start, stop):
            n_asked += play(at, games[index], actions[index], notes)
        return n_asked

    @kernel
    def begin_many(packed: Any, games: Array, draws: Array, is_dealt: bool, start: int, stop: int) -> int:
        """Deal, take seats by `draws`, a column for each of `games`, and play up to the learner's turn."""
        at, n_asked = packed[0], 0
        notes = scratch(at.states.shape[1])
        for index in range(start, stop):
            game = games[index]
            if not is_dealt:
                deal(at.setup, row(at.states, game), row(at.masks, game), at.deal_streams, game)
            _take_seats(at, game, draws, index)
            _take_reward(at, game)
            n_asked += play(at, game, NONE, notes)
        return n_asked

    @kernel
    def show_many(packed: Any, games: Array, out: Array, masks: Array, points: Array, start: int, stop: int) -> None:
        at = packed[0]
        for index in range(start, stop):
            clear(row(out, index), 0, out.shape[1])
            points[index] = show(at, games[index], row(out, index), row(masks, index))

    @small_kernel
    def step_one(packed: Any, action: int, pays: bool, observation: Array, mask: Array) -> tuple[float, bool, Any, int]:
        """A whole step of the first game. Returns the learner's reward, whether it is over, its points and its seat."""
        at = packed[0]
        play(at, 0, action, scratch(at.states.shape[1]))
        points = show(at, 0, observation, mask)
        return _take_reward(at, 0) if pays else 0.0, at.waiting_for[0] == NOBODY, points, at.seats[0]

    return SimpleNamespace(move_many=move_many, begin_many=begin_many, show_many=show_many, step_one=step_one)
