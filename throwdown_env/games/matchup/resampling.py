"""States from observations. The match-up game hides nothing, so there is nothing to deal again."""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, PAIRED, SECOND_OFFERED, UNREVEALED, Matchup
from throwdown_env.games.reveals import ACTIVE, HANDS, N_REVEALED, OFFER, OPENING, PAIRING, PHASE, POINTS
from throwdown_env.games.teams.table import from_other_side, restored_chances


def resample(game: Matchup, rows: np.ndarray, masks: np.ndarray, seats: np.ndarray, generator: object) -> None:
    pass


def _is_possible(seen: dict[str, np.ndarray], phase: np.ndarray, is_over: np.ndarray) -> np.ndarray:
    """What writing the observation again would not show. The mover's side comes first."""
    own, other, pairings = seen["own"], seen["opponent"], seen["pairings"]
    n_paired, is_open = pairings.sum((1, 2)), ~is_over & (phase == OPENING)
    counts = np.stack([own.sum(1), other.sum(1)], 1)[..., IS_ACTIVE:PAIRED]
    on_table = np.array(
        [[[0, 0, 0], [0, 0, 0]], [[0, 0, 0], [1, 0, 0]], [[0, 1, 0], [1, 0, 0]], [[1, 0, 0], [0, 1, 1]]]
    )
    checks = (
        ((seen["chances"] >= 0) & (seen["chances"] <= 1)).all((1, 2)),
        ((pairings.sum(2) == own[..., PAIRED]) & (pairings.sum(1) == other[..., PAIRED])).all(1),
        (counts == on_table[phase]).all((1, 2)),
        np.where(is_over, n_paired == own.shape[1], n_paired <= np.where(is_open, 0, own.shape[1] - 2)),
    )
    return np.all(checks, 0)


def from_observations(
    game: Matchup, observations: np.ndarray, generator: object
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """State rows, their masks, and which are positions of the game. A finished game is taken as `player_0`'s."""
    seen, n, at = (
        game.layout.split(np.nan_to_num(observations, nan=-1, posinf=-1, neginf=-1)),
        game.n_pieces,
        game.columns,
    )
    phase, is_over, n_paired = seen["phase"].argmax(1), ~seen["phase"].any(1), seen["pairings"].astype(bool).sum((1, 2))
    is_owner = (phase == OPENING) | (phase == PAIRING)
    seat = np.where(is_over, 0, (game.first_player + n_paired + ~is_owner) % 2)
    is_second = seat[:, None, None] == 1
    chances = restored_chances(seen["chances"])
    tables = np.where(is_second, from_other_side(chances), chances)
    pairings = np.where(is_second, seen["pairings"].swapaxes(1, 2), seen["pairings"]) != 0
    both = np.stack([seen["own"], seen["opponent"]], 1)
    is_revealed = np.where(is_second, both[:, ::-1, :, UNREVEALED], both[..., UNREVEALED]) == 0

    rows = np.zeros((len(observations), game.state_width))
    rows[:, MOVER], rows[:, OVER], rows[:, PHASE], rows[:, N_REVEALED] = seat, is_over, phase, is_revealed.sum((1, 2))
    rows[:, [ACTIVE, OFFER, OFFER + 1]] = both.sum(1).argmax(1)[:, [IS_ACTIVE, FIRST_OFFERED, SECOND_OFFERED]]
    rows[:, HANDS : HANDS + 2 * n], rows[:, HANDS + 2 * n : HANDS + 4 * n] = (
        np.tile(range(n), 2),
        is_revealed.reshape(-1, 2 * n),
    )
    rows[:, at.partners : at.partners + n] = pairings.any(2) * (pairings.argmax(2) + 1)
    rows[:, at.table :] = tables.reshape(-1, n * n)
    rows[:, POINTS], rows[:, POINTS + 1] = ((pairings * each).sum((1, 2)) for each in (tables, 1 - tables))
    rows[:, at.result] = (rows[:, POINTS] - rows[:, POINTS + 1]) * (game.reward == "margin")
    is_pairing = (phase == PAIRING)[:, None]
    masks = np.concatenate([(seen["own"][..., UNREVEALED] != 0) & ~is_pairing, is_pairing, is_pairing], 1)
    return rows, masks.astype(np.int8), _is_possible(seen, phase, is_over)


def could_observe(game: Matchup, observations: np.ndarray) -> None:
    return None
