"""This module builds state rows from observations. The match-up game hides nothing, so nothing is dealt again.

The public functions are those of `Resampling` in `core/spec.py`. They work on N games at once, of n members a team.
"""

import numpy as np
from numpy.random import Generator

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.spec import FittingStates
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, PAIRED, SECOND_OFFERED, UNREVEALED, Matchup
from throwdown_env.games.matchup.solvers.values import win_payoffs
from throwdown_env.games.reveals import ACTIVE, N_REVEALED, OPENING, PAIRING, PHASE
from throwdown_env.games.reveals.rows import hands_of, offers_of, points_of, reveal_numbers_of
from throwdown_env.games.teams.table import from_other_side, restored_chances

Array = np.ndarray
Parts = dict[str, Array]  # the parts of N observations by name

# In each phase, this many members are active, offered first and offered second: the mover's, and then the other's.
_PUT_UP_BY_PHASE = np.array(
    [
        [[0, 0, 0], [0, 0, 0]],  # OPENING
        [[0, 0, 0], [1, 0, 0]],  # FIRST_REVEAL
        [[0, 1, 0], [1, 0, 0]],  # SECOND_REVEAL
        [[1, 0, 0], [0, 1, 1]],  # PAIRING
    ]
)


def resample(game: Matchup, rows: Array, masks: Array, seats: Array, generator: Generator) -> None:
    """Leave the rows as they are, since nothing in them is hidden from a seat."""


def _is_possible(n: int, parts: Parts, phases: Array, is_over: Array) -> Array:
    """Tell which observations may occur. `sample_states` observes each row again, so this checks what that misses."""
    own = parts["own"]
    opponent = parts["opponent"]
    pairings = parts["pairings"]
    are_chances = ((parts["chances"] >= 0) & (parts["chances"] <= 1)).all((1, 2))

    own_paired_fit = pairings.sum(2) == own[..., PAIRED]
    opponents_paired_fit = pairings.sum(1) == opponent[..., PAIRED]
    pairings_fit_statuses = (own_paired_fit & opponents_paired_fit).all(1)

    n_by_status = np.stack([own.sum(1), opponent.sum(1)], 1)
    n_put_up = n_by_status[..., [IS_ACTIVE, FIRST_OFFERED, SECOND_OFFERED]]
    put_up_fits_phase = (n_put_up == _PUT_UP_BY_PHASE[phases]).all((1, 2))

    n_pairings = pairings.sum((1, 2))
    most_pairings = np.where(phases == OPENING, 0, n - 2)  # The last two pairings are made by one move.
    count_fits_phase = np.where(is_over, n_pairings == n, n_pairings <= most_pairings)
    return are_chances & pairings_fit_statuses & put_up_fits_phase & count_fits_phase


def _movers(game: Matchup, parts: Parts, phases: Array, is_over: Array) -> Array:
    """Return the seat to move, which an observation does not show. It follows from the number of pairings."""
    n_pairings = parts["pairings"].astype(bool).sum((1, 2))
    active_owners = (game.first_player + n_pairings) % 2
    owner_moves = (phases == OPENING) | (phases == PAIRING)
    movers = np.where(owner_moves, active_owners, 1 - active_owners)
    return np.where(is_over, 0, movers)


def _write_members(n: int, rows: Array, parts: Parts, is_second_seat: Array) -> None:
    """Write the teams, which members have been revealed, and which are active or on offer."""
    statuses = np.stack([parts["own"], parts["opponent"]], 1)  # (N, team, member, status), the mover's team first
    is_revealed = statuses[..., UNREVEALED] == 0
    is_revealed[is_second_seat] = is_revealed[is_second_seat, ::-1]
    hands_of(n, rows)[:] = np.arange(n)
    reveal_numbers_of(n, rows)[:] = is_revealed  # An observation does not tell their order.
    rows[:, N_REVEALED] = is_revealed.sum((1, 2))

    # At most one member of both teams has each of these statuses. If none has, member 0 stands in.
    member_by_status = statuses.sum(1).argmax(1)
    rows[:, ACTIVE] = member_by_status[:, IS_ACTIVE]
    offers_of(rows)[:] = member_by_status[:, [FIRST_OFFERED, SECOND_OFFERED]]


def _write_table_and_pairings(game: Matchup, rows: Array, parts: Parts, is_second_seat: Array) -> None:
    """Write the table and the pairings from the side of `player_0`, and what those pairings have scored."""
    is_transposed = is_second_seat[:, None, None]
    chances = restored_chances(parts["chances"])
    tables = np.where(is_transposed, from_other_side(chances), chances)
    pairings = np.where(is_transposed, parts["pairings"].swapaxes(1, 2), parts["pairings"]) != 0
    game.tables(rows)[:] = tables
    partners = slice(game.columns.partners, game.columns.partners + game.n_pieces)
    rows[:, partners] = np.where(pairings.any(2), pairings.argmax(2) + 1, 0)

    points = points_of(rows)
    points[:, 0] = (pairings * tables).sum((1, 2))
    points[:, 1] = (pairings * (1 - tables)).sum((1, 2))
    if game.reward == "margin":
        rows[:, game.columns.result] = points[:, 0] - points[:, 1]
    else:
        is_over = rows[:, OVER] == 1
        chance_by_member = (pairings * tables).sum(2)[is_over]
        rows[is_over, game.columns.result] = win_payoffs(chance_by_member, game.n_pieces)[:, 0]


def _masks(parts: Parts, phases: Array) -> Array:
    is_pairing = (phases == PAIRING)[:, None]
    may_reveal = (parts["own"][..., UNREVEALED] != 0) & ~is_pairing
    return np.concatenate([may_reveal, is_pairing, is_pairing], 1).astype(np.int8)


def from_observations(game: Matchup, observations: Array, generator: Generator) -> FittingStates:
    """Return the state rows of movers' observations, their masks, and which of the rows are positions of the game.

    The observation of a finished game is taken as `player_0`'s.
    """
    parts = game.layout.split(np.nan_to_num(observations, nan=-1, posinf=-1, neginf=-1))
    phases = parts["phase"].argmax(1)
    is_over = ~parts["phase"].any(1)
    movers = _movers(game, parts, phases, is_over)
    is_second_seat = movers == 1

    rows = np.zeros((len(observations), game.state_width))
    rows[:, MOVER] = movers
    rows[:, OVER] = is_over
    rows[:, PHASE] = phases
    _write_members(game.n_pieces, rows, parts, is_second_seat)
    _write_table_and_pairings(game, rows, parts, is_second_seat)
    return FittingStates(rows, _masks(parts, phases), _is_possible(game.n_pieces, parts, phases, is_over))


def could_observe(game: Matchup, observations: Array) -> None:
    """Return `None`, which tells the caller to find out by trying `from_observations`."""
    return
