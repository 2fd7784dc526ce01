"""A game's kernels for one state row, looped over a batch. Each game gets its own compiled copy."""

from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row, small_kernel
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.spec import GameSpec

Array = np.ndarray
PAID = 128  # more than any seat's number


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
def put_rows(target: Array, rows: Array, source: Array) -> None:
    """`target[rows] = source`, which NumPy does slowly for short rows."""
    for index in range(len(rows)):
        for column in range(source.shape[1]):
            row(target, rows[index])[column] = row(source, index)[column]


@inlined
def _any(values: Array, count: int) -> bool:
    found = False
    for index in range(count):
        found |= values[index] != 0
    return found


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
