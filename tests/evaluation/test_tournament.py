"""Round-robin tournaments."""

from typing import ClassVar

import numpy as np
import pytest

import throwdown_env as td
from tests.own_agents import last
from tests.toy_game import DraftSpec, rules
from throwdown_env.core import registry
from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import small_kernel
from throwdown_env.core.spec import Preset, Rules

TINY = "pairing:n_pieces=3,deck_size=5"


def test_by_default_the_handcrafted_agents_play():
    result = td.tournament(TINY, games=2000)
    names = [standing.agent for standing in result.ranking]
    assert sorted(names) == ["first", "just_max", "max", "random", "thrifty"]
    assert (names[0], result.ranking[0].level_with) == ("thrifty", [])
    matrix = np.array([[result.matrix[one][other] for other in names] for one in names])
    assert (matrix == -matrix.T).all()
    means = [standing.mean_return for standing in result.ranking]
    assert means == sorted(means, reverse=True) == pytest.approx(matrix.sum(1) / 4)
    match = td.evaluate(TINY, "thrifty", "max", games=2000)
    assert (result.matrix["thrifty"]["max"], result.ci95["thrifty"]["max"]) == (match.mean_return, match.ci95)


def test_the_seed_fixes_the_result():
    first, again, other = (td.tournament(TINY, games=100, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.matrix != other.matrix


def test_equals_share_a_rank():
    result = td.tournament(TINY, {"weak": "first", "one": "thrifty", "two": td.picker_thrifty}, games=1000)
    standings = [(each.rank, each.agent, each.level_with) for each in result.ranking]
    assert standings == [(1, "one", ["two"]), (1, "two", ["one"]), (3, "weak", [])]


def test_equals_are_told_apart_only_5_times_in_100():
    results = [td.tournament(TINY, ["random", "random", "max"], games=100, seed=seed) for seed in range(300)]
    level = ["random #2" in each.level_with for result in results for each in result.ranking if each.agent == "random"]
    assert 0.91 < np.mean(level) < 0.985


def test_every_entrant_gets_a_name_of_its_own():
    class Namesake(type(last)):
        name = "max #2"

    assert len(td.tournament(TINY, ["max", Namesake(), "max"], games=10).matrix) == 3


def test_alone_the_matrix_holds_leads():
    result = td.tournament("memory-solo-no-recall:stall_limit=2", games=200)
    greedy, forgetful = result.ranking[:2]
    assert result.matrix["greedy"][forgetful.agent] == pytest.approx(greedy.mean_return - forgetful.mean_return)
    assert result.stalled["random"]["greedy"] > 0 == result.stalled["greedy"]["random"]
    assert result.larger_views["greedy"] == ["recall"]


def test_with_many_seats_both_orders_are_played():
    game = "memory:n_players=3,reward=win"
    result = td.tournament(game, ["random", "greedy"], games=300)
    assert [each.agent for each in result.ranking] == ["greedy", "random"]
    assert result.matrix["greedy"]["random"] > 0.9
    assert result.matrix["random"]["greedy"] == pytest.approx(-0.5, abs=0.05)


@small_kernel
def move_with_a_wage(n, state, mask, rewards, action):
    rewards[int(state[MOVER])] += 1
    return rules.move(n, state, mask, rewards, action)


class PaidDraftSpec(DraftSpec):
    """The draft, in which each of the four moves also pays 1."""

    name = "paid"
    presets: ClassVar = {"paid": Preset("take the best numbers")}

    def rules(self):
        return Rules(rules.deal, move_with_a_wage, rules.observe)


def test_each_agent_has_its_own_return_in_a_game_that_does_not_sum_to_zero(monkeypatch):
    monkeypatch.setitem(registry.GAMES, "paid", PaidDraftSpec())
    result = td.tournament("paid", ["random", "highest", "highest"], games=200)
    matrix = result.matrix
    assert (matrix["highest"]["highest #2"], matrix["highest #2"]["highest"]) == pytest.approx((2, 2))
    assert matrix["highest"]["random"] + matrix["random"]["highest"] == pytest.approx(4)
    assert [(each.rank, each.agent) for each in result.ranking][-1] == (3, "random")


@pytest.mark.parametrize("agents", ["max", ["max"], ["max"] * 65])
def test_too_few_or_too_many(agents):
    with pytest.raises(ValueError, match="2 to 64 agents"):
        td.tournament(TINY, agents)
