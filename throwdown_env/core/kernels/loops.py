"""A game's kernels for one state row, looped over a batch. Each game gets its own compiled copy."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.core.spec import GameSpec

Array = np.ndarray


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

    def move_and_redeal(
        setup: Any, states: Array, masks: Array, rewards: Array, streams: Array, actions: Array, done: Array
    ) -> None:
        for game in range(len(states)):
            state, mask = row(states, game), row(masks, game)
            move(setup, state, mask, row(rewards, game), actions[game])
            done[game] = state[OVER]
            if state[OVER]:
                deal(setup, state, mask, streams, game)

    def observe_many(at: Any, states: Array, games: Array, seats: Array, out: Array) -> None:
        for index, game in enumerate(games):
            observe(at, row(states, game), seats[index], row(out, index))

    def refresh(at: Any, states: Array, out: Array) -> None:
        """Bring the movers' observations up to date, one move after they were last written."""
        for game in range(len(states)):
            state, entries = row(states, game), row(out, game)
            if not update(at, state, entries):
                clear(entries, 0, out.shape[1])
                observe(at, state, int(state[MOVER]), entries)

    loops = {each.__name__: kernel(each) for each in (deal_many, move_many, move_and_redeal, observe_many, refresh)}
    return SimpleNamespace(deal=deal, move=move, observe=observe, **loops)
