"""A game's kernels for one state row, looped over a batch. Each game gets its own compiled copy."""

from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row, small_kernel
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.spec import GameSpec

Array = np.ndarray
PAID = 128  # more than any seat's number


class OneGame(NamedTuple):
    setup: Any
    offsets: Any
    states: Array
    masks: Array
    streams: Array
    rewards: Array


@inlined
def clear(out: Array, start: int, stop: int) -> None:
    for index in range(start, stop):
        out[index] = 0


@inlined
def _cannot_update(at: Any, state: Array, out: Array) -> bool:
    return False


@cache
def kernels_of(spec: GameSpec) -> SimpleNamespace:
    """The game's own `deal`, `move` and `observe`, and the loops below."""
    rules, observation = spec.part("rules"), spec.part("observation")
    deal, move, observe = rules.deal, rules.move, observation.observe
    update = getattr(observation, "update", _cannot_update)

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
        setup, at, states, masks, streams, observations, shown_masks = packed[0]
        for game in range(start, stop):
            state, mask, entries = row(states, game), row(masks, game), row(observations, game)
            move(setup, state, mask, row(rewards, game), actions[game])
            done[game] = state[OVER]
            if state[OVER]:
                deal(setup, state, mask, streams, game)
            if not update(at, state, entries):
                clear(entries, 0, observations.shape[1])
                observe(at, state, int(state[MOVER]), entries)
        source, target = row(masks, start), row(shown_masks, start)
        for entry in range((stop - start) * masks.shape[1]):
            target[entry] = source[entry]

    # A single game, packed as `OneGame`.
    def deal_one(packed: Any) -> None:
        one = packed[0]
        deal(one.setup, row(one.states, 0), row(one.masks, 0), one.streams, 0)

    def move_one(packed: Any, action: int) -> int:
        """Returns the seat to move; `PAID` more if points or rewards may have changed; or `NONE` if it is illegal."""
        one = packed[0]
        state, mask = row(one.states, 0), row(one.masks, 0)
        if not mask[action]:
            return NONE
        return PAID * move(one.setup, state, mask, row(one.rewards, 0), action) + int(state[MOVER])

    def observe_one(packed: Any, seat: int, out: Array) -> None:
        observe(packed[0].offsets, row(packed[0].states, 0), seat, out)

    loops = {each.__name__: kernel(each) for each in (deal_many, move_many, observe_many, step_many)}
    loops |= {each.__name__: small_kernel(each) for each in (deal_one, move_one, observe_one)}
    return SimpleNamespace(deal=deal, move=move, observe=observe, **loops)
