"""A game that is one folder and one registration works everywhere, with float observations and fractional points."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.toy_game import SPEC
from tests.toy_game.agents import Highest
from throwdown_env.agents.agent import make_player
from throwdown_env.core import registry
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import RowOracle
from throwdown_env.evaluation.regret import RegretTally


@pytest.fixture(autouse=True, scope="module")
def _registered():
    games, env_ids = registry.GAMES.copy(), set(gymnasium.registry)
    registry.register(SPEC)
    yield
    for name in set(registry.GAMES) - set(games):
        del registry.GAMES[name]
    for env_id in set(gymnasium.registry) - env_ids:
        del gymnasium.registry[env_id]


def best_split(numbers):
    """Each seat's points, if both take the highest."""
    ordered = np.sort(numbers)[::-1]
    return ordered[0::2].sum(), ordered[1::2].sum()


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
def test_the_aec_environment():
    env, agent = td.make("draft-long"), td.make_agent("highest", "draft-long")
    assert (type(env).__name__, env.metadata["name"], env.metadata["render_modes"]) == ("DraftEnv", "draft_v0", [])
    api_test(env, num_cycles=50)
    env.reset(seed=0)
    env = pickle.loads(pickle.dumps(env))
    first, second = best_split(td.unflatten(env.last()[0], "draft-long")["numbers"])
    for _ in range(8):
        env.step(agent.act(env.last()[0]))
    assert [info["points"] for info in env.infos.values()] == pytest.approx([first, second], abs=1e-6)
    assert first % 1
    if hasattr(pettingzoo, "register"):
        assert type(pettingzoo.make("aec", "throwdown/Draft-v0")) is type(env)


@pytest.mark.filterwarnings("ignore:action .* is illegal")
def test_the_gymnasium_environments():
    check_env(gymnasium.make("throwdown/Draft-v0").unwrapped)
    for env in (
        make("throwdown/Draft-v0", opponent="highest", seat=0) for make in (gymnasium.make, gymnasium.make_vec)
    ):
        agent, (observation, info), total = td.make_agent("highest", "draft"), env.reset(seed=0), 0
        first, second = best_split(observation.ravel()[:4])
        for _ in range(2):
            observation, reward, terminated, _, info = env.step(agent.act(observation, info["action_mask"]))
            total += reward
        assert terminated
        assert (total, info["points"]) == (pytest.approx(first - second, abs=1e-6), pytest.approx(first, abs=1e-6))


def test_the_batch():
    batch, agent = td.make_batch("draft", 5, seed=0), td.make_agent("highest", "draft")
    assert batch.observation.dtype == np.float32
    margins = [np.subtract(*best_split(observation[:4])) for observation in batch.observation]
    rewards, done = zip(*(batch.step(agent.act(batch.observe())) for _ in range(4)), strict=True)
    assert np.sum(rewards, 0)[:, 0] == pytest.approx(margins, abs=1e-6)
    assert np.sum(done, 1).tolist() == [0, 0, 0, 5]


def test_states():
    batch, env = td.make_batch("draft", 3, seed=0), td.make("draft")
    numbers = batch.observation[:, :4].copy()
    states, rewards = batch.get_state()[[2, 0, 0]].step([3, 0, 1])
    assert states.points[:, 0] == pytest.approx(numbers[[2, 0, 0], [3, 0, 1]])
    assert rewards[:, 1] == pytest.approx(-states.points[:, 0])
    batch.set_state(states)
    env.set_state(states[0])
    assert (batch.observation == states.observe()["observation"]).all()
    assert (env.last()[0]["observation"] == batch.observation[0]).all()
    assert env.infos["player_0"]["points"] == states.points[0, 0]
    assert env.state_space.contains(env.state())
    for action in (0, 2, 3):
        states, _ = states[-1].step([action])
    assert (states.terminated[0], states.step([0])[1].any()) == (True, False)
    with pytest.raises(TypeError, match="draft has no resampling"):
        states.resample()


def test_evaluate_and_tournament():
    class Lowest:
        def probabilities(self, observations, masks):
            return Highest(registry.resolve_game("draft")).probabilities(-observations, masks)

    # With two numbers, the opener wins their difference, whose mean is 2/3. A random opener wins nothing.
    result = td.evaluate("draft:n_numbers=2", "highest", games=4000)
    against_random, against_itself = result.by_opponent
    assert against_random.mean_return == pytest.approx(1 / 3, abs=0.03)
    assert (against_itself.wins, against_itself.losses, result.optimum) == (2000, 2000, None)
    ranking = td.tournament("draft", [Lowest, "random", "highest"], games=400).ranking
    assert [standing.agent for standing in ranking] == ["highest", "random", "Lowest"]


def test_the_commands():
    listed = json_of("list")
    assert listed["games"]["draft-long"]["settings"] == {"n_numbers": 8}
    assert listed["agents"]["random"]["games"] == ["pairing", "memory", "matchup", "sealed", "draft"]
    assert "takes the highest number" in text_of("list")
    assert "highest" in text_of("tournament", "draft", "--games", 10)


@pytest.mark.needs_torch
def test_without_a_recipe_it_trains_an_mlp(tmp_path):
    run = td.train("draft", opponent="random", steps=100_000, seed=0, out=tmp_path)
    assert td.evaluate("draft", tmp_path / "agent.safetensors", "random", games=2000).ci95[0] > 0.5
    assert run.metrics[-1]["mean_return"] > 0.5


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("solve draft", "draft has no solver"),
        ("exploit draft highest", "draft has no solver"),
        ("analyze draft highest", "draft has no solver"),
        ("evaluate draft optimal", "optimal does not play draft"),
        ("evaluate draft ppo", "no ppo agent is shipped for draft"),
        ("play draft", "draft has no frames"),
        ("watch draft", "draft has no frames"),
    ],
)
def test_a_part_that_it_lacks_is_named(command, cause):
    assert cause in refusal_of(*command.split())


def test_frames_that_it_lacks_are_refused_at_once():
    with pytest.raises(TypeError, match="draft has no pictures"):
        td.make("draft", render_mode="rgb_array")


def test_a_new_env_version_stands_beside_the_old():
    spec = type("DraftSpecV1", (type(SPEC),), {"version": 1})()
    registry.register(spec)
    assert [td.make(name).metadata["name"] for name in ("draft", "draft-v0", "Draft-long_v1")] == [
        "draft_v0",
        "draft_v0",
        "draft_v1",
    ]
    assert gymnasium.spec("throwdown/Draft-v1").kwargs == {"game": "draft-v1"}
    assert td.evaluate("draft-v1:n_numbers=2", "random", games=2).game == "draft-v1:n_numbers=2"
    with pytest.raises(ValueError, match="only version 0 and 1 of draft"):
        td.make("draft-v2")


@pytest.mark.needs_torch
def test_it_trains(tmp_path):
    run = td.train("draft", steps=1, n_games=8, out=tmp_path)
    assert [match.opponent for match in run.evaluation.by_opponent] == ["random", "highest"]


@pytest.mark.slow
def test_mypy_names_what_a_game_lacks_or_gets_wrong(tmp_path):
    (tmp_path / "wrong.py").write_text(
        """
from tests.toy_game import DraftSpec
from tests.toy_game.game import Draft
from throwdown_env.core.solving import Solver
from throwdown_env.core.spec import GameSpec, Rules

class Lacking(GameSpec[Draft]): ...

class Unfinished(Solver[Draft]):
    def best_response(self) -> float: ...

def deal(setup: int) -> None: ...

class Wrong(DraftSpec):
    def rules(self) -> Rules:
        return Rules(deal, *super().rules()[1:])

    def solver(self, game: Draft) -> Solver[Draft]:
        return Unfinished(game)

Lacking()

from typing import final
from throwdown_env.core.game import Game

@final
class Empty(Game): ...
"""
    )
    quickly = ["--follow-imports=silent", "--no-site-packages", "--cache-dir", tmp_path]  # torch would take a minute.
    words = [sys.executable, "-m", "mypy", *quickly, "--no-pretty", tmp_path / "wrong.py"]
    found = subprocess.run(words, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False).stdout
    assert '"Lacking" with abstract attributes "agent", "game" and "rules"' in found
    assert re.search(r'Empty has abstract attributes .*"state_width"', found)
    assert 'Signature of "best_response" incompatible with supertype' in found
    assert 'Argument 1 to "Rules" has incompatible type' in found
    assert re.search(r'"Unfinished" with abstract attributes .*"oracle"', found)


def test_optimal_has_no_unseen_mistakes_in_a_game_without_the_setting_reward():
    class Perfect(Highest, OptimalPolicy):
        def __init__(self, game):
            Highest.__init__(self, game)
            OptimalPolicy.__init__(self, game)

    class FirstIsBest(RowOracle):
        tolerance = 0.0

        def values(self, rows, masks):
            return np.array([[1.0, 0.0]] * len(rows))

    game = registry.resolve_game("draft")
    tally = RegretTally(game, FirstIsBest(), make_player(Perfect(game), game), n_deals=2)
    tally.add(np.zeros((1, 1)), np.ones((1, 2), np.int8), probabilities=np.array([[1.0, 0.0]]))
    assert tally.ci95 == (0, 0)
