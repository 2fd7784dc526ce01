"""Some of our policies answer for one observation in a kernel. This module runs that for many, and for an opponent.

Such an *answer* is inlined, and takes `(tables, observation, mask, hidden_state, probabilities)`. It writes each
action's probability, and brings the hidden state up to date if it has one. Its `tables` are whatever else it reads, and
the room that it works in. The other four are bare pointers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels.compiling import as_int64, flat, inlined, row, small_kernel
from throwdown_env.core.kernels.loops import clear, kernels_of
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import by_weight
from throwdown_env.core.policy import Lookup

Answer = Callable[[Any, np.ndarray, np.ndarray, Any, np.ndarray], None]


class _MoveTables(NamedTuple):
    """This is all that an answer needs to move inside a kernel."""

    tables: tuple[Any, ...]
    offsets: tuple[int, ...]  # of the view that it observes
    n_actions: int
    observation: np.ndarray  # room


@cache
def _move_kernel(observe: Callable[..., None], answer: Answer) -> Callable[..., int]:
    """Define the kernel of a `Lookup` that observes, answers and draws an action."""

    @inlined
    def move(
        setup: tuple[object, ...],
        own: _MoveTables,
        state: np.ndarray,
        mask: np.ndarray,
        hidden_state: np.ndarray,
        notes: np.ndarray,
        probabilities: np.ndarray,
        drawn: float,
    ) -> int:
        observation = flat(own.observation)
        clear(observation, 0, len(own.observation))
        observe(own.offsets, state, as_int64(state[MOVER]), observation)
        answer(own.tables, observation, mask, hidden_state, probabilities)
        return by_weight(probabilities, own.n_actions, drawn)

    return move


def lookup_by(answer: Answer, tables: tuple[Any, ...], view: Game) -> Lookup:
    """Return the lookup of an answer that observes this view. Nothing else may use the room in `tables`."""
    observation: np.ndarray = np.empty(view.layout.size, view.observation_dtype)
    move_tables = _MoveTables(tables, view.offsets, view.n_actions, observation)
    return Lookup(_move_kernel(kernels_of(view).observe, answer), pack(move_tables), has_room=True)


@cache
def answers_kernel(answer: Answer) -> Callable[[Any, np.ndarray, np.ndarray, np.ndarray], None]:
    """Define the loop of an answer without a hidden state. It holds the GIL, so threads may share its tables."""

    @small_kernel
    def answer_many(packed: tuple[Any], observations: np.ndarray, masks: np.ndarray, probabilities: np.ndarray) -> None:
        for index in range(len(masks)):
            answer(packed[0], row(observations, index), row(masks, index), None, row(probabilities, index))

    return answer_many
