"""Self-play, alone and mixed with past copies and other agents."""

import numpy as np

import throwdown_env as td
from tests.networks import random_network
from tests.own_agents import Counting
from tests.playing import plain, random_actions
from tests.training.runs import TINY, train
from throwdown_env.agents.agent import make_player
from throwdown_env.core.registry import resolve_game
from throwdown_env.training import learner
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import make_learner
from throwdown_env.training.rollouts import RolloutCollector

THREE_SEATS = "memory:n_rows=2,n_cols=3,n_players=3"


def test_it_lowers_the_exploitability(tmp_path):
    agent = train(tmp_path, "--self-play", "--seed", 0, rollouts=20)["agent"]
    assert td.exploit(TINY, agent).exploitability < td.exploit(TINY, "random").exploitability / 2


def test_three_seats_with_past_copies_and_an_opponent(tmp_path):
    flags = ["--self-play", "--past-copies", 2, "--opponent", "greedy", "--seed", 0]
    agent = train(tmp_path, *flags, game=THREE_SEATS, rollouts=6)["agent"]
    assert td.evaluate(THREE_SEATS, agent, "random", games=3000).ci95[0] > 0.2
    assert train(tmp_path, "--resume", game=THREE_SEATS)["finished"]


def _opponents_moves_for_each_of_the_learners(self_play_share):
    game, opponent, rng = resolve_game(THREE_SEATS), Counting(), np.random.default_rng(0)
    collector = RolloutCollector(game, random_network(game), 64, [make_player(opponent, game)], self_play_share)
    collector.reset(0)
    seats = set()
    for _ in range(60):
        seats |= set(collector.movers.tolist())
        collector.step(random_actions(collector.masks, rng))
    assert seats == {0, 1, 2}
    return len(opponent.notes) / (64 * 60)


def test_an_opponent_plays_in_its_share_of_the_games():
    never, half, always = map(_opponents_moves_for_each_of_the_learners, (1.0, 0.5, 0.0))
    assert never == 0 < half < always / 2


def test_past_copies_are_renewed_in_turn_and_survive_a_checkpoint(monkeypatch):
    monkeypatch.setattr(learner, "ROLLOUTS_BETWEEN_COPIES", 1)
    plan = make_config(resolve_game(TINY), self_play=True, past_copies=2, seed=0)
    original, restored, policies = make_learner(plan), make_learner(plan, 1), []
    for _ in range(3):
        original.improve(0.0)
        policies.append(original.policy())
    restored.restore(original.tensors())
    assert plain(restored.tensors()) == plain(original.tensors())
    copies, past = (
        [np.concatenate(list(each.weights.values()), None) for each in group] for group in (restored._copies, policies)
    )
    assert [np.allclose(copies[0], each, atol=1e-6) for each in past] == [False, True, False]
    assert [np.allclose(copies[1], each, atol=1e-6) for each in past] == [False, False, True]
