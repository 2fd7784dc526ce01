"""Drawing anew the choices that a seat has not been shown, and states that fit an observation."""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import kernel, row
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
    POINTS,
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
    """Tell in which rows this seat has made its choice of this phase, and the other has not been shown it."""
    is_just_sealed = (rows[:, PHASE] == phase) & (choosers < rows[:, MOVER]) & (rows[:, OVER] == 0)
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
        drawn = ((1 + generator.random(legal.shape)) * legal).argmax(1)
        game.choices(rows)[games, phase, choosers[games]] = drawn
    _write_masks(rows, masks)


def _is_possible(game: Sealed, seen: dict[str, np.ndarray]) -> np.ndarray:
    """Check what writing the observation again would not show."""
    phases = seen["phase"].argmax(1)
    own = seen["own"].sum(1)
    others = seen["opponent"].sum(1)
    n_left = game.n_pieces - own[:, PAIRED]
    checks = (
        ((seen["chances"] >= 0) & (seen["chances"] <= 1)).all((1, 2)),
        (own[:, [DEFENDER, ATTACKER]] == _OWN_PUT_UP[phases]).all(1),
        (others[:, [DEFENDER, ATTACKER]] == _OTHERS_PUT_UP[phases]).all(1),
        own[:, PAIRED] == others[:, PAIRED],
        np.where(seen["phase"].any(1), np.isin(n_left, round_sizes(game.n_pieces)), n_left == 0),
    )
    return np.all(checks, 0)


def _seats_of(game: Sealed, chances: np.ndarray) -> np.ndarray:
    """No observation names its seat. Only a fixed table tells that it is `player_1`'s, by being turned round."""
    if game.matrix is None:
        return np.zeros(len(chances), int)
    table = np.array(game.matrix)
    fits_first = (chances == table.astype(np.float32)).all((1, 2))
    fits_second = (chances == from_other_side(table).astype(np.float32)).all((1, 2))
    return (fits_second & ~fits_first).astype(int)


def _make_up_pairings(game: Sealed, rows: np.ndarray, statuses: np.ndarray) -> None:
    """No observation tells who met whom, so the paired members of both teams meet in rising order."""
    is_paired = statuses == PAIRED
    in_order = np.argsort(~is_paired, axis=2, kind="stable")
    partners = np.empty_like(in_order)
    np.put_along_axis(partners, in_order, in_order[:, ::-1], 2)
    game.partners(rows)[:] = np.where(is_paired, partners, NOBODY)
    chances = np.take_along_axis(game.tables(rows), partners[:, 0, :, None], 2)[..., 0]
    rows[:, POINTS] = chances.sum(1, where=is_paired[:, 0])
    rows[:, POINTS + 1] = (1 - chances).sum(1, where=is_paired[:, 0])
    rows[:, RESULT] = rows[:, POINTS] - rows[:, POINTS + 1]


def _write_known_choices(game: Sealed, rows: np.ndarray, statuses: np.ndarray) -> None:
    """Where the opponent's first attacker is still unshown, this leaves any member in its place."""
    is_attacker = statuses == ATTACKER
    choices = game.choices(rows)
    choices[:, DEFENDING] = (statuses == DEFENDER).argmax(2)
    choices[:, FIRST_ATTACKING] = is_attacker.argmax(2)
    choices[:, SECOND_ATTACKING] = game.n_pieces - 1 - is_attacker[..., ::-1].argmax(2)
    choices[:, MEETING] = NOBODY
    choices[np.arange(N_PHASES) >= rows[:, PHASE, None]] = NOBODY


def from_observations(
    game: Sealed, observations: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return state rows, their masks, and which are positions of the game."""
    seen = game.layout.split(np.nan_to_num(observations, nan=-1, posinf=-1, neginf=-1))
    seats = _seats_of(game, seen["chances"])
    is_second = seats == 1
    statuses = np.stack([seen["own"], seen["opponent"]], 1).argmax(3)
    statuses[is_second] = statuses[is_second, ::-1]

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
    return rows, masks, _is_possible(game, seen)


def could_observe(game: Sealed, observations: np.ndarray) -> None:
    return None
