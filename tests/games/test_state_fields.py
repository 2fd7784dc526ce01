"""The named fields of the row that the pairing game and the match-up game share hold what the kernels wrote."""

import numpy as np
import pytest

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.reveals.rows import choices_of, hands_of, offers_of, points_of, reveal_numbers_of


@pytest.mark.parametrize("name", ["pairing:n_pieces=3", "matchup:matrix=0 0 0/0 0 0/0 0 0"])
def test_the_fields_show_the_moves_that_were_made(name):
    game = resolve_game(name)
    batch = BatchState(game, 2)
    batch.deal(batch.all_games)
    for action in (1, 0, 2, 4):  # The middle piece opens, and meets the second of the two that are offered.
        batch.move(batch.all_games, np.full(2, action), np.zeros((2, 2)))

    row = batch.states[1]
    assert hands_of(3, row).tolist() == [[0, 1, 2], [0, 1, 2]]
    assert reveal_numbers_of(3, row).tolist() == [[0, 1, 0], [2, 0, 3]]
    assert offers_of(row).tolist() == [0, 2]
    assert choices_of(3, row).tolist() == [1, 0, 0]
    assert points_of(row).tolist() == [0, 1]


def test_writing_into_a_field_changes_the_rows_even_if_they_are_not_contiguous():
    rows = np.zeros((4, resolve_game("pairing:n_pieces=3").state_width), np.uint8)
    hands_of(3, rows[::2])[:, 1, 2] = 7
    assert hands_of(3, rows)[:, 1, 2].tolist() == [7, 0, 7, 0]
