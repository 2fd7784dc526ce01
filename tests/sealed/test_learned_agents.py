"""The sealed game's shipped agents, and its recipe for self-play."""

import pytest

import throwdown_env as td


def test_the_agent_of_a_fixed_table_is_not_offered_for_another_table():
    for game in ("sealed:n_pieces=6", "sealed:matrix=" + "/".join(["0.5 0.6 0.7 0.4 0.3 0.5"] * 6)):
        with pytest.raises(ValueError, match="no ppo agent is shipped for sealed:"):
            td.make_agent("ppo", game)


def test_the_agent_of_drawn_tables_plays_any_table_of_their_size():
    game = "sealed:matrix=" + "/".join(["0.5 0.6 0.7 0.4 0.3"] * 5)
    assert td.evaluate(game, "ppo", "random", games=2000).ci95[0] > -0.05


def test_the_shipped_agent_mixes_better_than_any_deterministic_policy():
    assert td.exploit("sealed-six", "ppo").exploitability < td.exploit("sealed-six", "maximin").exploitability


@pytest.mark.slow
@pytest.mark.needs_torch
def test_self_play_with_the_defaults_learns_to_mix(tmp_path):
    run = td.train("sealed-six", self_play=True, seed=0, out=tmp_path)
    assert td.exploit("sealed-six", run.policy).exploitability < 0.7
