"""Users' own pickers and policies, as agents and as opponents."""

import sys
from collections import namedtuple
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests import own_agents
from tests.own_agents import Counting, Last, picker_last
from tests.playing import random_actions
from throwdown_env.errors import InputError

NAMES = ("picker_last", "Last", "last")
FORMS = {name: getattr(own_agents, name) for name in NAMES}
FORMS |= {f"file:{name}": f"{own_agents.__file__}:{name}" for name in NAMES}
FORMS |= {f"module:{name}": f"tests.own_agents:{name}" for name in NAMES}
every_form = pytest.mark.parametrize("agent", FORMS.values(), ids=FORMS)


def act_once(agent, game="pairing"):
    return td.make_agent(agent, game, seed=0).act(td.make_batch(game, 2, seed=0).observe())


def uniform(masks):
    return masks / masks.sum(1, keepdims=True)


@every_form
def test_as_an_agent(agent):
    assert act_once(agent).tolist() == [4, 4]


@every_form
def test_as_an_opponent(agent):
    env = gymnasium.make("throwdown/Pairing-v0", opponent=agent, seat=1)
    assert td.unflatten(env.reset(seed=0)[0], "pairing")["active"].argmax() == 4
    many = gymnasium.make_vec("throwdown/Pairing-v0", num_envs=2, opponent=[agent], seat=1)
    assert td.unflatten(many.reset(seed=0)[0], "pairing")["active"].argmax(1).tolist() == [4, 4]


@every_form
def test_in_pairing_game(agent):
    hands = [1, 2, 6], [3, 4, 0]
    assert td.pairing_game(*hands) == (1, 2)
    assert td.pairing_game(*hands, strata=agent) == (2, 1)


def test_a_class_is_called_with_the_game():
    games = []

    class Noting(Last):
        def __init__(self, game):
            games.append(game)

    td.make_agent(Noting, "pairing-hidden")
    gymnasium.make("throwdown/Memory-v0", opponent=Noting, n_rows=2)
    assert games == ["pairing-hidden", "memory:n_rows=2"]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (lambda self, mode="first": vars(self).update(got=mode), "first"),
        (lambda self, weights=None: vars(self).update(got=weights), None),
        (lambda self, game="memory": vars(self).update(got=game), "pairing"),
        (lambda self, mode="first", *, game=None: vars(self).update(got=(mode, game)), ("first", "pairing")),
        (lambda self, name, /, mode="first": vars(self).update(got=(name, mode)), ("pairing", "first")),
    ],
)
def test_the_game_goes_only_to_a_parameter_that_is_required_or_named_game(start, expected):
    got = []

    def probabilities(self, _, masks):
        got.append(self.got)
        return uniform(masks)

    act_once(type("Mine", (), {"__init__": start, "probabilities": probabilities}))
    assert got == [expected]


def test_a_default_that_looks_like_a_game_is_asked_about():
    with pytest.raises(ValueError, match="its parameter env_id defaults to a game: name it `game`"):
        act_once(type("Mine", (Last,), {"__init__": lambda self, env_id="pairing-open": None}))


def test_actions_are_drawn_by_their_probabilities():
    weights = [0.1, 0, 0.6, 0, 0.3, 0, 0]
    policy = SimpleNamespace(probabilities=lambda _, masks: np.tile(weights, (len(masks), 1)))
    actions = td.make_agent(policy, "pairing", seed=0).act(td.make_batch("pairing", 4000, seed=0).observe())
    assert set(actions) == {0, 2, 4}
    assert np.bincount(actions, minlength=7) / 4000 == pytest.approx(weights, abs=0.03)


def test_a_policy_gets_float32_arrays_that_it_may_overwrite():
    def spoil(observations, masks):
        assert observations.dtype == np.float32
        probabilities = uniform(masks)
        observations[:] = masks[:] = 1
        return probabilities

    batch = td.make_batch("pairing", 2, seed=0)
    observed = {key: array.copy() for key, array in batch.observe().items()}
    td.make_agent(SimpleNamespace(probabilities=spoil), "pairing").act(observed)
    assert np.array_equal(observed["observation"], batch.observation)
    assert np.array_equal(observed["action_mask"], batch.action_mask)


def test_an_opponent_is_handed_its_own_view_whatever_the_learner_sees():
    policy = Counting(view={"recall": True, "history": True})
    env = gymnasium.make("throwdown/Memory-v0", opponent=policy, recall=False, seat=1, first_player=0)
    observation, _ = env.reset(seed=0)
    assert {"stall", "age"} <= td.unflatten(policy.notes[0][1], "memory").keys()
    assert not {"stall", "age"} & td.unflatten(observation, "memory").keys()


@pytest.mark.parametrize("key", ["history", "History", " history "])
def test_a_policys_view_is_passed_on_with_case_and_spaces_forgiven(key):
    assert td.make_agent(Counting(view={key: True}), "pairing").view == {"history": True}


def test_a_misspelt_view_is_refused():
    with pytest.raises(InputError, match=r"Counting.*did you mean 'recall'"):
        td.make_agent(Counting(view={"recal": True}), "memory")


def test_reset_clears_the_hidden_state_of_the_marked_games_or_of_all():
    policy, observed = Counting(), td.make_batch("pairing", 3, seed=0).observe()
    agent = td.make_agent(policy, "pairing")
    agent.act(observed)
    agent.act(observed)
    agent.reset(np.array([False, True, False]))
    agent.act(observed)
    agent.reset()
    agent.act(observed)
    assert [count for count, _ in policy.notes] == [0, 0, 0, 1, 1, 1, 2, 0, 2, 0, 0, 0]
    with pytest.raises(InputError, match="remembers 3 games"):
        agent.act(td.make_batch("pairing", 2).observe())


Parts = namedtuple("Parts", "total unused")


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (list, np.array),
        (lambda total: (total, total[:, None]), lambda state: state[0]),
        (lambda total: Parts(total, None), lambda state: state.total),
        (lambda total: {"inner": {"total": total}}, lambda state: state["inner"]["total"]),
    ],
    ids=["list", "tuple", "named tuple", "dict"],
)
def test_a_hidden_state_may_have_parts(pack, unpack):
    totals = []

    def step(observations, masks, state):
        totals.append(unpack(state).tolist())
        return uniform(masks), pack(unpack(state) + 0.5)

    policy = SimpleNamespace(initial_state=lambda n_games: pack(np.zeros(n_games, int)), step=step)
    agent, observed = td.make_agent(policy, "pairing"), td.make_batch("pairing", 2, seed=0).observe()
    agent.act(observed)
    agent.reset([True, False])
    agent.act(observed)
    assert totals == [[0, 0], [0, 0.5]]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_an_opponents_hidden_state_follows_its_game_and_is_cleared_at_each_deal(mode):
    policy, rng = Counting(view={"history": True}), np.random.default_rng(0)
    env = gymnasium.make_vec("throwdown/Pairing-v0", num_envs=6, opponent=[policy, "max"], autoreset_mode=mode)
    env.reset(seed=0)
    for _ in range(40):
        env.step(random_actions(env.action_masks(), rng))
    assert len(policy.notes) > 50
    for count, observation in policy.notes:
        parts = td.unflatten(observation, "pairing")
        own_pairings = parts["pairings"][parts["seat"].argmax() :: 2]
        assert count == parts["revealed_slots"].sum() + own_pairings.sum()


def test_each_seat_of_an_opponent_has_its_own_hidden_state():
    policy = Counting()
    env = gymnasium.make("throwdown/Memory-v0", opponent=policy, n_players=3, seat=2, first_player=0)
    _, info = env.reset(seed=1)
    assert info["action_mask"].all()  # Both opponents missed.
    assert [count for count, _ in policy.notes] == [0, 1, 0, 1]


@pytest.mark.parametrize("result", [5, -1, 1.0, True, None, "0", [0]], ids=repr)
def test_a_picker_that_returns_something_illegal_is_named(result):
    def wayward(active, revealed, type="pair", exclude=None):
        return result

    with pytest.raises(InputError, match="picker wayward returned"):
        act_once(wayward)
    with pytest.raises(InputError, match="picker wayward returned"):
        td.pairing_game(range(5), range(5), stratb=wayward)


def test_a_wrong_guess_at_what_an_agent_is_gets_the_right_form():
    with pytest.raises(InputError, match=r"A policy is an object with probabilities"):
        td.evaluate("pairing", lambda observations, masks: masks)
    with pytest.raises(InputError, match=r"must end in an agent file"):
        td.evaluate("pairing", "nets.py:Net@runs/own")


def test_a_picker_that_reveals_a_piece_twice_is_named():
    def stubborn(active, revealed, type="pair", exclude=None):
        return 0

    with pytest.raises(InputError, match=r"stubborn returned 0.*exclude=0"):
        td.pairing_game(range(5), range(5), picker_last, stubborn)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda masks: np.full(masks.shape, 1 / 7), "masked action 5"),
        (lambda masks: masks, "sum to 5"),
        (lambda masks: masks * 0, "sum to 0"),
        (lambda masks: masks * np.nan, "NaN"),
        (lambda masks: masks * [2, -1, 0, 0, 0, 0, 0], "negative"),
        (lambda masks: masks.argmax(1), "shape"),
        (lambda masks: None, "shape"),
        (lambda masks: "first", "not an array"),
        (lambda masks: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_policy_that_returns_something_illegal_is_named(answer, message):
    class Wayward:
        def probabilities(self, observations, masks):
            return answer(masks)

    with pytest.raises(InputError, match=f"policy Wayward.*{message}"):
        act_once(Wayward())


@pytest.mark.parametrize(
    ("start", "after"),
    [
        (0, np.zeros(2)),
        (np.zeros(2), np.zeros(3)),
        (None, np.zeros(2)),  # There is nowhere to keep it, and it must not be dropped in silence.
        (np.zeros(2), None),
        ({"a": np.zeros(2)}, {"a": np.zeros(2), "b": np.zeros(2)}),
    ],
    ids=["no rows", "more rows", "appears", "vanishes", "new key"],
)
def test_a_policy_whose_hidden_state_cannot_be_kept_is_named(start, after):
    policy = SimpleNamespace(
        name="shifty", initial_state=lambda _: start, step=lambda _, masks, state: (uniform(masks), after)
    )
    with pytest.raises(InputError, match=r"state of the policy shifty"):
        act_once(policy)


def test_a_hidden_state_without_the_games_first_is_shown():
    policy = SimpleNamespace(initial_state=lambda n_games: {"lstm": (np.zeros((1, n_games, 8)), [0], 0)}, step=print)
    with pytest.raises(InputError, match=r"'lstm': \('shape \(1, 2, 8\)', 'a list of 1', 'one int'\)"):
        act_once(policy)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("my_pickers", None)


def write_picker(path, index):
    path.write_text(f"def pick(active, revealed, type='pair', exclude=None):\n    return {index}\n")


def test_a_module_is_found_in_the_working_folder(folder):
    write_picker(folder / "my_pickers.py", 3)
    assert act_once("my_pickers:pick").tolist() == [3, 3]


def test_a_file_imports_its_neighbours(folder):
    (folder / "sub").mkdir()
    write_picker(folder / "sub" / "my_pickers.py", 2)
    (folder / "sub" / "mine.py").write_text("from my_pickers import pick\n")
    assert act_once("sub/mine.py:pick").tolist() == [2, 2]


def test_an_edited_file_is_loaded_anew(folder):
    for index in (1, 2):
        write_picker(folder / "mine.py", index)
        assert act_once("mine.py:pick").tolist() == [index, index]


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("absent.py:pick", "no file absent.py"),
        ("absent_module:pick", "absent_module"),
        ("mine.py", "mine.py:name"),
        ("mine.py:pikc", "did you mean 'pick'"),
        ("mine.py:Pick", "did you mean 'pick'"),
        ("broken.py:pick", r"broken\.py.*SyntaxError"),
    ],
)
def test_code_that_cannot_be_loaded_is_named(folder, agent, message):
    write_picker(folder / "mine.py", 0)
    (folder / "broken.py").write_text("def pick(:\n")
    with pytest.raises(InputError, match=message):
        td.make_agent(agent, "pairing")
