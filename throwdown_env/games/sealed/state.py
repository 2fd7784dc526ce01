"""These accessors name the fields of a state row, for kernels. `n` is the number of members in a team.

NumPy code takes views of many rows from `Sealed.choices` and `Sealed.partners`.
"""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined
from throwdown_env.games.sealed.game import CHOICES, NOBODY, PARTNERS, PHASE


@inlined
def mover_of(state: np.ndarray) -> int:
    return as_int64(state[MOVER])


@inlined
def phase_of(state: np.ndarray) -> int:
    return as_int64(state[PHASE])


@inlined
def choice(state: np.ndarray, phase: int, seat: int) -> int:
    """Return the member that a seat has chosen in a phase of this round, or `NOBODY`.

    In `MEETING` that is a member of the other team.
    """
    return as_int64(state[CHOICES + 2 * phase + seat])


@inlined
def set_choice(state: np.ndarray, phase: int, seat: int, member: int) -> None:
    state[CHOICES + 2 * phase + seat] = member


@inlined
def is_paired(n: int, state: np.ndarray, seat: int, member: int) -> bool:
    return state[PARTNERS + seat * n + member] != NOBODY


@inlined
def set_partner(n: int, state: np.ndarray, seat: int, member: int, partner: int) -> None:
    state[PARTNERS + seat * n + member] = partner
