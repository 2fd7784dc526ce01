"""What `analyze` and the oracle show, write and refuse."""

import json
import pickle

import numpy as np
import pytest

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.evaluation.pages import Page
from tests.own_agents import Last
from tests.playing import plain

SMALL = "memory-no-recall:n_rows=2,n_cols=4"
NAME = "<script>alert(1)</script> & [bold]"


@pytest.fixture(scope="module")
def result():
    class Random:
        name = NAME

        def probabilities(self, observations, masks):
            return masks / masks.sum(1, keepdims=True)

    return td.analyze(SMALL, Random(), games=200)


def test_the_oracle_values_states_of_any_view_and_no_unseen_card():
    env, oracle = td.make("memory-solo-no-recall:n_rows=2,n_cols=2"), td.make_oracle("memory-solo", n_rows=2, n_cols=2)
    env.reset(options={"layout": [0, 1, 1, 0]})
    states = env.get_state()
    assert oracle.action_values(states) == pytest.approx(np.full((1, 4), 4 / 3))
    for cell in (0, 1, 2):
        states, _ = states.step([cell])
    values = pickle.loads(pickle.dumps(oracle)).action_values(states[[0] * 3].resample())
    np.testing.assert_allclose(values, [[1, 2, np.nan, 1]] * 3)
    for cell in (1, 0, 3):
        states, _ = states.step([cell])
    assert np.isnan(oracle.action_values(states)).all()
    assert oracle.action_values(states[[]]).shape == (0, 4)
    with pytest.raises(ValueError, match="states of memory:n_rows=2,n_cols=2, not of memory-solo"):
        oracle.action_values(td.make_batch("memory:n_rows=2,n_cols=2", 1).get_state())


def test_the_worst_positions_are_real_and_in_order(result):
    oracle = td.make_oracle(SMALL)
    assert [each.regret for each in result.worst] == sorted((each.regret for each in result.worst), reverse=True)
    assert len({each.frame for each in result.worst}) == len(result.worst) > 3
    for position in pickle.loads(pickle.dumps(result)).worst:
        values = oracle.action_values(position.state)[0]
        assert position.regret == pytest.approx(np.nanmax(values) - np.nanmean(values))
        assert values[position.better_actions] == pytest.approx(np.nanmax(values))
        assert values[position.action] == pytest.approx(np.nanmin(values))
        assert position.better_move == "{},{}".format(*np.add(divmod(position.better_actions[0], 4), 1))
        assert position.frame.count("<") == len(position.better_actions)
        assert result.by_kind[position.kind] > 0


def test_a_single_kind_of_mistake_is_found_and_counted():
    game = "pairing:n_pieces=4,reward=margin"

    class PairsBadly:
        perfect = td.make_agent("optimal", game)

        def probabilities(self, observations, masks):
            return np.where(masks[:, -1:], masks / 2, self.perfect.probabilities(observations, masks))

    result = td.analyze(game, PairsBadly(), games=100)
    assert result.by_kind == {"pairing": pytest.approx(result.regret), "opening": 0, "offer": 0}
    assert result.decisions == 5
    assert 0 < result.mistakes_by_kind["pairing"] == pytest.approx(5 * result.mistake_rate)
    assert result.mistake_rate <= 1.5 / 2 / 5  # Half of its pairings at most.
    assert {position.kind for position in result.worst} == {"pairing"}


def test_the_report_keeps_names_as_text_and_loads_nothing(result, tmp_path):
    page = Page(td.write_report(result, tmp_path))
    assert f"Analysis: {NAME} on {SMALL} against optimal" in page.texts
    assert "script" not in [tag for tag, _ in page.tags]
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes or "href" in attributes]
    assert [source[:22] for source in sources] == ["data:image/png;base64,"] * len(result.worst)
    assert json.loads((tmp_path / "analysis.json").read_text())["by_kind"] == result.by_kind
    with pytest.raises(ValueError, match="already exists"):
        td.write_report(result, tmp_path)
    with pytest.raises(TypeError, match="not of a Solution"):
        td.write_report(td.solve(SMALL), tmp_path / "other")


def test_it_prints_and_shows_in_a_notebook(result):
    text, html = str(result), result._repr_html_()
    assert text.startswith(f"{NAME} on {SMALL} against optimal, 200 games\nRegret: {result.regret:.4f} a game")
    assert (html.count("<table>"), html.count("<pre>"), "<script>" in html) == (1, 3, False)
    assert sum(position.frame in text for position in result.worst) == 3


def test_the_command(tmp_path):
    printed = json_of("analyze", "pairing", "max", "random", "--games", 11, "--seed", 2, "--out", tmp_path)
    result = td.analyze("pairing", "max", "random", 11, 2)
    assert plain([result.regret, result.ci95, 12]) == [printed["regret"], printed["ci95"], printed["games"]]
    assert printed["worst"][0]["frame"] == result.worst[0].frame
    assert "already exists" in refusal_of("analyze", "pairing", "max", "--out", tmp_path)
    assert "not the lost return" in text_of("analyze", "pairing", "max", "random")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("memory:n_players=3 greedy", "seats"),
        ("pairing-large max", "too large"),
        ("memory-solo greedy random", "takes no opponent"),
        ("memory max", "max does not play memory"),
        ("memory greedy --games 0", "games"),
    ],
)
def test_what_it_refuses(arguments, cause, tmp_path):
    assert cause in refusal_of("analyze", *arguments.split(), "--out", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_game_that_the_stall_rule_ends_costs_the_pairs_left():
    result = td.analyze("memory-solo:n_rows=2,n_cols=2,stall_limit=2", Last(), games=3000)
    assert 0 < result.stalled < 3000
    assert f"The stall rule ended {result.stalled:,} of the games." in str(result)
    assert result.return_ci95[0] < 4 / 3 - result.regret < result.return_ci95[1]
