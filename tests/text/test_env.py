"""`make_text`."""

import copy
import re

import numpy as np
import pytest
from pettingzoo.test import seed_test

import throwdown_env as td
from tests.playing import ODD_SIZES, PRESETS, is_over


def all_texts(env):
    return [env.observe(agent) for agent in env.possible_agents]


@pytest.mark.parametrize("game", [*PRESETS, *ODD_SIZES])
def test_its_legal_moves_play_the_numeric_game(game):
    env, rng, totals = td.make_text(game), np.random.default_rng(0), {}
    env.reset(seed=0)
    for agent in env.agent_iter(300):
        observation, reward, terminated, _, info = env.last()
        assert observation in env.observation_space(agent)
        assert ("You may think first" in observation) == (agent not in totals)
        totals[agent] = totals.get(agent, 0) + reward
        if terminated:
            assert float(re.search(r"Your return is (\S+)\.$", observation)[1]) == pytest.approx(
                totals[agent], abs=1e-4
            )
        assert [bool(each["legal_moves"]) for each in env.infos.values()] == [
            name == agent and not terminated for name in env.agents
        ]
        env.step(None if terminated else str(rng.choice(info["legal_moves"])))
        assert info["invalid_replies"] == 0


def test_after_the_last_try_a_random_move_is_made_and_counted():
    (env := td.make_text("memory-solo", retries=2)).reset(seed=0)
    with pytest.raises(TypeError, match="must be text"):
        env.step(3)
    for tries in range(3):
        assert ("Try again" in env.observe("player_0"), env.infos["player_0"]["invalid_replies"]) == (tries > 0, tries)
        env.step("no")
    assert env.infos["player_0"]["random_moves"] == 1
    assert re.search(r"A random move is made for you.\nYou turn \d,\d: \w", env.observe("player_0"))
    seed_test(lambda: td.make_text("pairing-hidden"), num_cycles=30)


def test_regret_is_the_oracles_and_only_in_the_info():
    game = "matchup"
    priced, plain, oracle = td.make_text(game, regret=True), td.make_text(game), td.make_oracle(game)
    for env in (priced, plain):
        env.reset(seed=1)
    total = 0
    while not is_over(priced):
        agent, values = priced.agent_selection, oracle.action_values(priced.get_state())[0]
        move = priced.infos[agent]["legal_moves"][0]
        for env in (priced, plain):
            env.step(move)
        assert priced.infos[agent]["regret"] == pytest.approx(
            np.nanmax(values) - values[~np.isnan(values)][0], abs=1e-9
        )
        assert all_texts(priced) == all_texts(plain)
        total += priced.infos[agent]["regret"]
    assert total > 0
    with pytest.raises(ValueError, match="too large"):
        td.make_text("pairing-large", regret=True)


@pytest.mark.parametrize(
    ("game", "deals", "moves"),
    [
        (
            "pairing-hidden:n_pieces=4",
            [{"hands": [[1, 3, 5, 7], each]} for each in ([2, 4, 6, 8], [1, 2, 3, 4])],
            "3 4 2 2 1 5",
        ),
        *(
            (
                f"{name}:n_rows=2",
                [{"layout": [0, 1, 2, 0, *each], "first_player": 1} for each in ([1, 2, 3, 3], [3, 3, 2, 1])],
                "1,1 1,2 1,3 1,4 1,1 1,4 1,2",
            )
            for name in ("memory", "memory-no-recall")
        ),
    ],
)
def test_what_a_seat_may_not_know_changes_none_of_its_text(game, deals, moves):
    shown = []
    for seed, deal in enumerate(deals):
        (env := td.make_text(game)).reset(seed=seed, options=deal)
        shown.append([])
        for move in moves.split():
            env.step(move)
            shown[-1].append((env.observe("player_0"), env.infos["player_0"]))
    assert shown[0] == shown[1]
    assert not shown[0][-1][1]["invalid_replies"]


@pytest.mark.parametrize("recall", [False, True])
def test_without_recall_a_card_is_told_once(recall):
    (env := td.make_text("memory:n_rows=2", recall=recall)).reset(
        options={"layout": [3, 1, 2, 0] * 2, "first_player": 0}
    )
    told = ""
    for move in ("1,1", "1,2", "1,3", "1,4", "2,2", "2,3", "2,4", "2,2"):
        told += env.observe("player_0") * (env.agent_selection == "player_0")
        env.step(move)
    assert (len(re.findall(r"\bD\b", told + env.observe("player_0"))) == 1) != recall


def test_a_copy_goes_on_alone():
    (env := td.make_text("memory")).reset(seed=0)
    env.step("1,1")
    twin, before = copy.deepcopy(env), all_texts(env)
    twin.step("1,2")
    assert all_texts(env) == before
    env.step("1,2")
    assert all_texts(env) == all_texts(twin)


def test_an_invalid_reply_costs_more_than_the_worst_legal_move():
    (env := td.make_text("matchup", regret=True, retries=1)).reset(seed=1)
    values = td.make_oracle("matchup").action_values(env.get_state())[0]
    assert np.nanmax(values) > np.nanmin(values)
    for random_moves in (0, 1):
        env.step("nonsense")
        assert env.infos["player_0"]["random_moves"] == random_moves
        assert env.infos["player_0"]["regret"] == pytest.approx(np.nanmax(values) - np.nanmin(values) + 1)
