"""The memory benchmark's score."""

import pytest

from benchmarks import figures, ladder


@pytest.mark.parametrize("board", ["2x4", "4x4"])
@pytest.mark.parametrize(("agent", "expected"), [("random", 0), ("greedy", 1)])
def test_the_anchors_are_random_and_perfect_play(board, agent, expected):
    scored = ladder.score(board, agent, games=4000, may_recall=True)
    assert scored["within"] < 0.03
    assert scored["score"] == pytest.approx(expected, abs=2 * scored["within"])


@pytest.mark.parametrize("network", ladder.NETWORKS)
def test_a_stored_run_has_todays_recipe_and_is_not_repeated(network, monkeypatch):
    monkeypatch.setattr("throwdown_env.training.loop.make_learner", None)
    for board, networks in figures.load()["ladder"]["runs"].items():
        stored = networks[network]["0"]
        assert ladder.run(board, network, 0, ladder.seconds_for(board, network), ladder.GAMES, stored) is stored


def test_an_entry_is_scored_unless_it_is_shown_the_cards(capsys):
    ladder.enter("ppo", ["4x4"])
    assert float(capsys.readouterr().out.split()[2]) == pytest.approx(1, abs=0.005)
    with pytest.raises(ValueError, match="larger view"):
        ladder.enter("greedy", ["2x4"])
