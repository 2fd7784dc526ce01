"""Memory's view `last_flip`, wherever a view goes. `test_against_reference.py` holds its entries to the plain rules."""

import json
import random

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.envs.drivers import NextStep, SameStep, Sb3, Single
from tests.games.test_against_reference import assert_shows, last_flip_cases
from tests.playing import legal, random_actions
from throwdown_env.core.engine.states import could_observe
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

PLAIN = "memory-solo-no-recall:n_rows=2,n_cols=3"
GAME = f"{PLAIN},last_flip=true"


class AnyOther:
    """It turns any legal cell but the one that it turned last."""

    def __init__(self):
        self.view = {"last_flip": True}

    def probabilities(self, observations, masks):
        others = masks * (1 - td.unflatten(observations, GAME)["turned"])
        return others / others.sum(1, keepdims=True)


def steps_of(*games, render_mode=None):
    """Play one random game in each of these views alike, and yield the environments at every step."""
    rng = random.Random(0)
    envs = [td.make(game, render_mode=render_mode) for game in games]
    for env in envs:
        env.reset(seed=0)
    yield envs
    while not envs[0].terminations["player_0"]:
        action = rng.choice(legal(envs[0].action_masks()))
        for env in envs:
            env.step(action)
        yield envs


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        ("memory-no-recall:last_flip=true", "for one seat, not 2: .* would miss the cards that the others turn"),
        ("memory-solo:last_flip=true", "cannot go with recall: .* Set recall=false"),
        (f"{GAME},history=true", "cannot go with history: .* Set history=false"),
        (f"{PLAIN},last_flip=perhaps", "last_flip must be true or false"),
    ],
)
def test_a_game_that_cannot_have_it_is_refused_with_the_reason(game, reason):
    with pytest.raises(InputError, match=reason):
        td.make(game)
    assert "last_flip" in refusal_of("evaluate", game, "random")


def test_asking_for_it_where_it_cannot_be_is_refused_with_the_reason():
    with pytest.raises(InputError, match="cannot go with recall"):
        td.make_batch(PLAIN, 1).observe(last_flip=True, recall=True)
    with pytest.raises(InputError, match="the view of AnyOther: last_flip is for one seat"):
        td.make_agent(AnyOther(), "memory")


@pytest.mark.parametrize(
    ("game", "asked", "flags_on"),
    [
        (GAME, {"recall": True}, ["recall"]),
        (GAME, {"history": True}, ["history"]),
        (GAME, {"last_flip": False}, []),
        (GAME, {"recall": False, "history": False}, ["last_flip"]),
        ("memory-solo:history=true", {"last_flip": True}, ["last_flip"]),
        ("memory-solo:history=true", {"last_flip": False}, ["recall", "history"]),
    ],
)
def test_a_flag_that_is_asked_for_turns_off_those_that_exclude_it(game, asked, flags_on):
    flags = resolve_game(game).in_view(asked).view_flags
    assert [name for name, is_on in flags.items() if is_on] == flags_on


def test_the_views_differ_in_length_on_every_board():
    for n_cells in range(2, 1025, 2):
        game = resolve_game("memory-solo", n_rows=1, n_cols=n_cells, symbols=64)
        assert len({view.layout.size for view in game.views.values()}) == 5
    assert resolve_game(GAME, n_rows=4, n_cols=13).layout.size == 182


@pytest.mark.parametrize("driver", [Single, NextStep, SameStep, pytest.param(Sb3, marks=pytest.mark.needs_torch)])
@settings(max_examples=8)
@given(last_flip_cases(), st.integers(0, 2**32))
def test_each_single_agent_environment_follows_the_rules(driver, case, seed):
    rng = random.Random(seed)
    env = driver(case.game)
    step = env.reset(seed=seed)
    game = resolve_game(case.game)
    layouts = [game.deal_of(row)["layout"] for row in env.env.get_state()._rows]
    games = [case.rules({"layout": layout, "first_player": 0}) for layout in layouts]
    while not any(rules.over for rules in games):
        for rules, observation in zip(games, step.observations, strict=True):
            assert env.space.contains(observation)
            assert_shows(case, observation, rules, 0, {})
        actions = [case.choose(rules, rng) for rules in games]
        step = env.step(actions)
        assert step.rewards.tolist() == [rules.play(action)[0] for rules, action in zip(games, actions, strict=True)]
    assert step.endings
    for index, (observation, _) in step.endings.items():
        assert_shows(case, observation, games[index], 0, {})


@pytest.mark.parametrize("render_mode", ["ansi", "rgb_array"])
def test_frames_and_the_global_state_are_those_of_the_view_without_recall(render_mode):
    for own, plain in steps_of(GAME, PLAIN, render_mode=render_mode):
        assert np.array_equal(own.render(), plain.render())
        assert np.array_equal(own.state(), plain.state())
        assert own.state_space.contains(own.state())


def test_a_language_model_is_told_what_it_is_told_without_recall():
    def prompts_in(game):
        prompts = []

        def model(messages):
            prompts.append(messages[-1]["content"])
            return "no move"

        td.evaluate(game, td.text_agent(model), games=2, seed=0)
        return sorted(prompts)

    prompts = prompts_in(GAME)
    assert "is face up" in "".join(prompts)
    assert prompts == prompts_in(PLAIN)


def test_the_text_positions_are_those_of_the_view_without_recall():
    own, plain = ([row["prompt"] for row in td.text_positions(game, n=10, split="test")] for game in (GAME, PLAIN))
    assert own == plain


def test_states_go_from_view_to_view_and_keep_it_when_they_are_resampled():
    recalling = td.make("memory-solo:n_rows=2,n_cols=3")
    for (env,) in steps_of(GAME):
        states = env.get_state()
        observation = env.observe("player_0")["observation"]
        recalling.set_state(states.resample(seed=1))
        assert np.array_equal(recalling.observe("player_0", last_flip=True)["observation"], observation)
        assert np.array_equal(states.observe()["observation"][0], observation)
    with pytest.raises(InputError, match="these are states of memory:n_rows=2,n_cols=3, not of"):
        env.set_state(td.make_batch("memory:n_rows=2,n_cols=3", 1).get_state())


def test_states_are_sampled_from_the_view_with_recall_alone():
    batch = td.make_batch(GAME, 8, seed=0)
    batch.step(np.arange(8) % 6)
    states = td.sample_states(GAME, batch.observe(recall=True))
    assert np.array_equal(states.observe()["observation"], batch.observation)
    with pytest.raises(InputError, match="needs observations with recall"):
        td.sample_states(GAME, batch.observation)


def test_changed_observations_are_told_from_real_ones():
    game = resolve_game(GAME)
    batch = td.make_batch(GAME, 32, seed=0)
    rng = np.random.default_rng(0)
    for _ in range(25):
        assert could_observe(game, batch.observation)
        batch.step(random_actions(batch.action_mask, rng))
    assert not could_observe(game, batch.observation / 2)
    assert not could_observe(game, batch.observation[:, ::-1])


@pytest.mark.parametrize("game", [GAME, PLAIN, "memory-solo:n_rows=2,n_cols=3"])
def test_a_policy_that_asks_for_it_plays_alike_in_every_view_and_is_handed_nothing_larger(game):
    result = td.analyze(game, AnyOther(), games=50, seed=0)
    assert result.larger_views == {}
    assert result.regret == td.analyze(GAME, AnyOther(), games=50, seed=0).regret > 0


def test_an_agent_that_asks_for_more_gets_it_and_is_named():
    result = td.analyze(GAME, "optimal", games=50, seed=0)
    assert result.regret == 0
    assert result.larger_views == {"optimal": ["recall"]}


def test_the_shipped_agent_plays_in_its_own_view():
    own, plain = (td.evaluate(f"memory-solo-no-recall:last_flip={flag}", "ppo", games=20) for flag in (True, False))
    assert own.mean_return == plain.mean_return
    assert own.larger_views == {}


@pytest.mark.parametrize(
    ("game", "name", "view"),
    [(GAME, "sweep", {}), (GAME, "optimal", {"recall": True}), (PLAIN, "sweep", {"last_flip": True})],
)
@pytest.mark.parametrize("n_envs", [1, 4])
def test_a_built_in_agent_notices_a_finished_game(game, name, view, n_envs):
    """It starts anew there, so it plays as it does in a view that shows the end."""

    def actions_in(game, view):
        envs = gymnasium.make_vec("throwdown/Memory-v0", n_envs, game=game, illegal_action="raise")
        envs.reset(seed=0)
        agent = td.make_agent(name, game, seed=0)
        actions = []
        for _ in range(60):
            actions.append(agent.act(envs.observe(**view)))
            envs.step(actions[-1])
        return actions

    assert np.array_equal(actions_in(game, view), actions_in(PLAIN, {"recall": True}))


@pytest.mark.parametrize("game", [GAME, PLAIN])
def test_a_record_names_the_setting_only_if_it_is_on_and_replays(game, tmp_path):
    path = tmp_path / "game.json"
    text_of("watch", game, "sweep", "--delay", 0, "--save", path)
    assert ("last_flip" in json.loads(path.read_text())["settings"]) == (game == GAME)
    assert "Game over" in text_of("replay", path, "--delay", 0)


def test_the_list_of_games_has_every_setting():
    listed = json_of("list")
    assert listed["games"]["memory"]["settings"].keys() == listed["settings"]["memory"].keys()
    assert listed["games"]["memory"]["settings"]["last_flip"] is False
