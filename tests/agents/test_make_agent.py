"""`make_agent` and `act`, with the built-in agents."""

from collections import Counter

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import assert_uniform, legal
from throwdown_env.errors import InputError


def opening(game, **view):
    env = td.make(game)
    env.reset(seed=0)
    return env.observe(env.agent_selection, **view)


@pytest.mark.parametrize(("name", "game"), [("random", "pairing"), ("max", "pairing"), ("greedy", "memory")])
def test_act_gives_an_int_for_one_observation_and_an_array_for_many(name, game):
    agent = td.make_agent(name, game, seed=0)
    observed = opening(game)
    action = agent.act(observed)
    assert type(action) is int
    assert action in legal(observed["action_mask"])
    batch = td.make_batch(game, 3, seed=0)
    assert agent.act(batch.observe()).shape == agent.act(batch.observation, batch.action_mask).shape == (3,)


@pytest.mark.parametrize("name", ["random", "greedy"])
def test_choices_are_uniform_and_fixed_by_the_seed(name):
    batch = td.make_batch("memory", 3000, seed=0)
    batch.step(np.full(3000, 4))
    first, again, other = (td.make_agent(name, "memory", seed).act(batch.observe()).tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert 4 not in first
    assert_uniform(Counter(first).values(), 15)


def test_an_agent_says_which_view_it_needs_and_refuses_another():
    assert td.make_agent("max", "pairing").view == {}
    assert td.make_agent("greedy", "memory-no-recall").view == {"recall": True}
    for name, game in [("greedy", "memory-no-recall"), ("forgetful", "memory")]:
        agent = td.make_agent(name, game)
        agent.act(opening(game, **agent.view))
        with pytest.raises(InputError, match=f"{name} needs the view"):
            agent.act(opening(game))


def test_act_refuses_what_is_no_observation_of_its_game():
    agent, observed = td.make_agent("greedy", "memory"), opening("memory")
    for arguments, message in [
        ([opening("pairing")], "no view"),
        ([observed["observation"]], "action_mask"),
        ([observed["observation"], observed["action_mask"][:5]], "mask must have shape"),
        ([observed["observation"] * 7, observed["action_mask"]], "0 or 1"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.act(*arguments)


@pytest.mark.parametrize("name", ["random", "max"])
def test_act_refuses_a_seat_that_is_not_to_move(name):
    env = td.make("pairing")
    env.reset(seed=0)
    with pytest.raises(InputError, match="no legal action"):
        td.make_agent(name, "pairing").act(env.observe("player_1"))


@pytest.mark.parametrize(
    ("text", "game", "name"),
    [(" Just_MAX ", "pairing", "just_max"), ("Forgetful : SPAN = 3", "memory", "forgetful:span=3")],
)
def test_case_and_stray_spaces_are_forgiven(text, game, name):
    assert td.make_agent(text, game).name == name


@pytest.mark.parametrize(
    ("agent", "game", "message"),
    [
        ("gredy", "memory", "'gredy'.*did you mean 'greedy'"),
        ("justmax", "pairing", "did you mean 'just_max'"),
        ("greedy", "pairing", "greedy does not play pairing"),
        ("forgetful:spam=3", "memory", "did you mean 'span'"),
        ("forgetful:span=-1", "memory", "span"),
        ("forgetful:span=256", "memory", "span.*255"),
        ("max:span=3", "pairing", "unknown max setting 'span'"),
        (td.picker_max, "memory", "memory has no pickers"),
        (42, "pairing", "not an agent"),
    ],
)
def test_a_bad_agent_is_refused_with_its_cause(agent, game, message):
    with pytest.raises(InputError, match=message):
        td.make_agent(agent, game)


@pytest.mark.parametrize("name", ["random", "greedy"])
def test_a_mask_for_adding_to_logits_is_refused(name):
    env = td.make("memory")
    env.reset(seed=0)
    env.step(0)
    seen = env.observe(env.agent_selection)
    additive_mask = np.where(seen["action_mask"], 0.0, -np.inf)
    with pytest.raises(InputError, match="negative entries"):
        td.make_agent(name, "memory").act(seen["observation"], additive_mask)
