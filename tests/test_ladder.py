"""The memory benchmark's score."""

import pytest

from benchmarks import ladder


@pytest.mark.parametrize("board", ["2x4", "4x4"])
@pytest.mark.parametrize(("agent", "expected"), [("random", 0), ("greedy", 1)])
def test_the_anchors_are_random_and_perfect_play(board, agent, expected):
    figures = ladder.score(board, agent, games=4000, may_recall=True)
    assert figures["within"] < 0.03
    assert figures["score"] == pytest.approx(expected, abs=2 * figures["within"])


def test_an_entry_is_scored_unless_it_is_shown_the_cards(capsys):
    ladder.enter("ppo", ["4x4"])
    assert float(capsys.readouterr().out.split()[2]) == pytest.approx(1, abs=0.005)
    with pytest.raises(ValueError, match="larger view"):
        ladder.enter("greedy", ["2x4"])
