"""This module draws anew the choices that a seat has not been shown, and makes up states that fit observations."""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.spec import FittingStates
from throwdown_env.games.sealed.game import (
    ATTACKER,
    DEFENDER,
    DEFENDING,
    FIRST_ATTACKING,
    MEETING,
    N_LEFT,
    N_PHASES,
    NOBODY,
    PAIRED,
    PHASE,
    RESULT,
    SECOND_ATTACKING,
    Sealed,
    round_sizes,
)
from throwdown_env.games.sealed.rules import write_mask
from throwdown_env.games.teams.table import from_other_side, restored_chances

# By phase: how many defenders and attackers the mover sees of its own team, and of the other.
_OWN_PUT_UP = np.array([[0, 0], [1, 0], [1, 1], [1, 2]])
_OTHERS_PUT_UP = np.array([[0, 0], [1, 0], [1, 0], [1, 2]])


@kernel
def _write_masks(states: np.ndarray, masks: np.ndarray) -> None:
    for game in range(len(states)):
        write_mask(masks.shape[1], row(states, game), row(masks, game))


def _is_unshown(rows: np.ndarray, phase: int, choosers: np.ndarray) -> np.ndarray:
    """Tell in which rows the seat in `choosers` has made its choice of this phase, unshown to the other."""
    is_just_sealed = (rows[:, PHASE] == phase) & (choosers == 0) & (rows[:, MOVER] == 1) & (rows[:, OVER] == 0)
    if phase == FIRST_ATTACKING:
        return is_just_sealed | (rows[:, PHASE] == SECOND_ATTACKING)
    return is_just_sealed


def resample(
    game: Sealed, rows: np.ndarray, masks: np.ndarray, seats: np.ndarray, generator: np.random.Generator
) -> None:
    """Draw each choice that a row's seat has not been shown, uniformly among those that were legal."""
    choosers = 1 - seats
    for phase in range(N_PHASES):
        games = np.flatnonzero(_is_unshown(rows, phase, choosers))
        before = rows[games]
        before[:, PHASE] = phase
        before[:, MOVER] = choosers[games]
        legal = masks[games]
        _write_masks(before, legal)
        lots = (1 + generator.random(legal.shape)) * legal  # Every legal action draws more than an illegal one's 0.
        drawn = lots.argmax(1)
        game.choices(rows)[games, phase, choosers[games]] = drawn
    _write_masks(rows, masks)


def _is_possible(game: Sealed, seen: dict[str, np.ndarray]) -> np.ndarray:
    """Tell which observations may occur. `sample_states` observes each row again, so this checks what that misses."""
    phases = seen["phase"].argmax(1)
    own_counts = seen["own"].sum(1)  # by status
    opponent_counts = seen["opponent"].sum(1)
    n_left = game.n_pieces - own_counts[:, PAIRED]
    goes_on = seen["phase"].any(1)
    checks = (
        ((seen["chances"] >= 0) & (seen["chances"] <= 1)).all((1, 2)),
        (own_counts[:, [DEFENDER, ATTACKER]] == _OWN_PUT_UP[phases]).all(1),
        (opponent_counts[:, [DEFENDER, ATTACKER]] == _OTHERS_PUT_UP[phases]).all(1),
        own_counts[:, PAIRED] == opponent_counts[:, PAIRED],
        np.where(goes_on, np.isin(n_left, round_sizes(game.n_pieces)), n_left == 0),
    )
    return np.all(checks, 0)


def _seats_of(game: Sealed, chances: np.ndarray) -> np.ndarray:
    """Return the seat that each observation is taken to be of.

    No observation names its seat. Only a fixed table tells that it is `player_1`'s, by being turned round.
    """
    if game.matrix is None:
        return np.zeros(len(chances), int)
    table = np.array(game.matrix)
    fits_first = (chances == table.astype(np.float32)).all((1, 2))
    fits_second = (chances == from_other_side(table).astype(np.float32)).all((1, 2))
    return (fits_second & ~fits_first).astype(int)


def _make_up_pairings(game: Sealed, rows: np.ndarray, statuses: np.ndarray) -> None:
    """Pair the paired members of both teams in rising order, since no observation tells who met whom."""
    is_paired = statuses == PAIRED
    paired_first = np.argsort(~is_paired, axis=2, kind="stable")  # (N, seats, n)
    # The i-th paired member of one team meets the i-th of the other.
    of_the_other_seat = np.flip(paired_first, axis=1)
    partners = np.empty_like(paired_first)
    np.put_along_axis(partners, paired_first, of_the_other_seat, 2)
    game.partners(rows)[:] = np.where(is_paired, partners, NOBODY)

    # These are the chances of `player_0`'s members against their partners.
    chances = np.take_along_axis(game.tables(rows), partners[:, 0, :, None], 2)[..., 0]
    points = rows[:, game.points_columns]
    points[:, 0] = chances.sum(1, where=is_paired[:, 0])
    points[:, 1] = (1 - chances).sum(1, where=is_paired[:, 0])
    rows[:, RESULT] = points[:, 0] - points[:, 1]


def _write_known_choices(game: Sealed, rows: np.ndarray, statuses: np.ndarray) -> None:
    """Write the choices that the statuses show. Any member stands in for a first attacker that is still unshown."""
    is_attacker = statuses == ATTACKER
    choices = game.choices(rows)
    choices[:, DEFENDING] = (statuses == DEFENDER).argmax(2)
    choices[:, FIRST_ATTACKING] = is_attacker.argmax(2)
    choices[:, SECOND_ATTACKING] = game.n_pieces - 1 - is_attacker[..., ::-1].argmax(2)
    choices[:, MEETING] = NOBODY
    is_still_to_come = np.arange(N_PHASES) >= rows[:, PHASE, None]
    choices[is_still_to_come] = NOBODY


def from_observations(game: Sealed, observations: np.ndarray, generator: np.random.Generator) -> FittingStates:
    """Return state rows, their masks, and which are positions of the game."""
    seen = game.layout.split(np.nan_to_num(observations, nan=-1, posinf=-1, neginf=-1))
    seats = _seats_of(game, seen["chances"])
    is_second = seats == 1
    statuses = np.stack([seen["own"], seen["opponent"]], 1).argmax(3)
    statuses[is_second] = statuses[is_second, ::-1]  # This puts the teams in the order of their seats.

    rows = np.zeros((len(observations), game.state_width))
    rows[:, MOVER] = seats
    rows[:, OVER] = ~seen["phase"].any(1)
    rows[:, PHASE] = seen["phase"].argmax(1)
    rows[:, N_LEFT] = (statuses[:, 0] != PAIRED).sum(1)
    game.tables(rows)[:] = restored_chances(seen["chances"])
    if game.matrix:
        game.tables(rows)[is_second] = game.matrix
    _make_up_pairings(game, rows, statuses)
    _write_known_choices(game, rows, statuses)
    masks = np.zeros((len(rows), game.n_actions), np.int8)
    resample(game, rows, masks, seats, generator)
    return FittingStates(rows, masks, _is_possible(game, seen))


def could_observe(game: Sealed, observations: np.ndarray) -> None:
    """Return `None`, which tells the caller to find out by trying `from_observations`."""
