"""These kernels loop a game's rules, which take one state row, over a batch. Each game gets its own compiled copy."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.compiling import as_int64, flat, inlined, kernel, row, small_kernel
from throwdown_env.core.registry import spec_of
from throwdown_env.core.spec import GameSpec

Array = np.ndarray

# What `move_one` returns in place of the seat to move.
ILLEGAL = -1  # The action is masked, and nothing has changed.
# The game has ended, or the rewards may differ from those of the move before. The caller must read both from the
# arrays, and the next mover too.
MUST_SETTLE = -2


class Sizes(NamedTuple):
    """These numbers bound the kernels' loops, and are compiled in for a large batch."""

    n_seats: int
    n_actions: int
    observation_size: int
    first_points_column: int


class BatchArguments(NamedTuple):
    """The kernels of a batch get this, packed into one argument. `BatchState` describes the arrays."""

    setup: tuple[Any, ...]
    offsets: tuple[int, ...]
    sizes: Sizes
    states: Array
    masks: Array
    deal_streams: Array
    extra: Any  # Each kernel says which type it expects here.


PackedBatch = tuple[BatchArguments]  # A kernel reads a packed argument as its item 0.


class MoverBuffers(NamedTuple):
    """`step_many` keeps in these arrays what each game's mover is shown."""

    observations: Array
    masks: Array


class BatchKernels(NamedTuple):
    """This holds a game's own `deal`, `move` and `observe`, and their loops, which `_batch_kernels` defines."""

    deal: Callable[[Any, Array, Array, Array, int], None]
    move: Callable[[Any, Array, Array, Array, int], bool]
    observe: Callable[[Any, Array, int, Array], None]
    deal_many: Callable[[Any, Array, Array, Array, Array], None]
    move_many: Callable[[Any, Array, Array, Array, Array, Array], None]
    observe_many: Callable[[Any, Array, Array, Array, Array], None]
    step_many: Callable[[PackedBatch, Array, Array, Array, int, int], None]
    deal_one: Callable[[PackedBatch], None]
    move_one: Callable[[PackedBatch, int], int]
    show_one: Callable[[PackedBatch, int, Array, Array, Array], float]


@inlined
def clear(out: Array, start: int, stop: int) -> None:
    for index in range(start, stop):
        out[index] = 0


@kernel
def scatter_rows(target: Array, rows: Array, source: Array) -> None:
    """Do `target[rows] = source`, at which NumPy is slow for short rows."""
    for index in range(len(rows)):
        target_row = row(target, rows[index])
        source_row = row(source, index)
        for column in range(source.shape[1]):
            target_row[column] = source_row[column]


@small_kernel
def copy_all(packed: tuple[tuple[tuple[Array, ...], tuple[Array, ...]]]) -> None:
    """Copy each of some arrays of bytes into its target. `packed` holds the sources, and then the targets."""
    sources, targets = packed[0]
    for index in range(len(sources)):
        source = sources[index]
        target = targets[index]
        for entry in range(len(source)):
            target[entry] = source[entry]


@inlined
def _any_nonzero(values: Array, count: int) -> bool:
    found = False
    for index in range(count):  # For the processor, it does not stop early: that branch would be mispredicted.
        found |= values[index] != 0
    return found


@inlined
def _cannot_update(offsets: Any, state: Array, observation: Array) -> bool:
    """Stand in for `Rules.update` in a game that has none."""
    return False


def kernels_of(game: Game) -> BatchKernels:
    """Return the kernels of this game. Each is compiled when it is first called."""
    return _batch_kernels(spec_of(game))


def observation_of(game: Game, state: Array, seat: int) -> Array:
    """Return what a seat observes of one state row."""
    observation: Array = np.zeros(game.layout.size, game.observation_dtype)
    kernels_of(game).observe(game.offsets, state, int(seat), observation)
    return observation


@cache
def _batch_kernels(spec: GameSpec[Any]) -> BatchKernels:  # noqa: C901 (it only defines the kernels)
    """Define the loops as closures over the game's rules, which Numba then inlines."""
    rules = spec.rules()
    deal = rules.deal
    move = rules.move
    observe = rules.observe
    update = rules.update or _cannot_update

    @kernel
    def deal_many(setup: Any, states: Array, masks: Array, streams: Array, games: Array) -> None:
        for game in games:
            deal(setup, row(states, game), row(masks, game), streams, game)

    @kernel
    def move_many(setup: Any, states: Array, masks: Array, rewards: Array, games: Array, actions: Array) -> None:
        for index, game in enumerate(games):
            move(setup, row(states, game), row(masks, game), row(rewards, game), actions[index])

    @kernel
    def observe_many(offsets: Any, states: Array, games: Array, seats: Array, observations: Array) -> None:
        for index, game in enumerate(games):
            observe(offsets, row(states, game), seats[index], row(observations, index))

    @kernel
    def step_many(packed: PackedBatch, actions: Array, rewards: Array, done: Array, start: int, stop: int) -> None:
        """Move, deal again where that ends the game, and bring the movers' observations and masks up to date."""
        batch = packed[0]
        sizes = batch.sizes
        shown: MoverBuffers = batch.extra
        clear(flat(rewards), start * sizes.n_seats, stop * sizes.n_seats)
        for game in range(start, stop):
            state = row(batch.states, game)
            mask = row(batch.masks, game)
            observation = row(shown.observations, game)
            move(batch.setup, state, mask, row(rewards, game), actions[game])
            done[game] = state[OVER]
            if state[OVER]:
                deal(batch.setup, state, mask, batch.deal_streams, game)
            is_updated = update(batch.offsets, state, observation)
            if not is_updated:
                clear(observation, 0, sizes.observation_size)
                observe(batch.offsets, state, as_int64(state[MOVER]), observation)
        masks = flat(batch.masks)
        shown_masks = flat(shown.masks)
        for entry in range(start * sizes.n_actions, stop * sizes.n_actions):
            shown_masks[entry] = masks[entry]

    # The next three take a batch of one game, whose `extra` is an array (1, seats) for the rewards of the last move.

    @small_kernel
    def deal_one(packed: PackedBatch) -> None:
        batch = packed[0]
        deal(batch.setup, row(batch.states, 0), row(batch.masks, 0), batch.deal_streams, 0)

    @small_kernel
    def move_one(packed: PackedBatch, action: int) -> int:
        """Make a move. Return the seat to move next, or else `ILLEGAL` or `MUST_SETTLE`."""
        batch = packed[0]
        n_seats = batch.sizes.n_seats
        state = row(batch.states, 0)
        mask = row(batch.masks, 0)
        rewards = row(batch.extra, 0)
        if not mask[action]:
            return ILLEGAL
        must_settle = _any_nonzero(rewards, n_seats)
        if must_settle:
            clear(rewards, 0, n_seats)
        may_have_scored = move(batch.setup, state, mask, rewards, action)
        if may_have_scored:
            must_settle |= state[OVER] != 0 or _any_nonzero(rewards, n_seats)
        return MUST_SETTLE if must_settle else as_int64(state[MOVER])

    @small_kernel
    def show_one(packed: PackedBatch, seat: int, observation: Array, mask: Array, info_mask: Array) -> float:
        """Write a seat's observation, which must hold zeros at first. Return the seat's points.

        The mover's mask is written twice, since the observation and the info each get an array of their own.
        """
        batch = packed[0]
        state = row(batch.states, 0)
        legal = row(batch.masks, 0)
        observe(batch.offsets, state, seat, observation)
        for action in range(batch.sizes.n_actions):
            is_legal = legal[action]
            mask[action] = is_legal
            info_mask[action] = is_legal
        return state[batch.sizes.first_points_column + seat]

    return BatchKernels(
        deal, move, observe, deal_many, move_many, observe_many, step_many, deal_one, move_one, show_one
    )
