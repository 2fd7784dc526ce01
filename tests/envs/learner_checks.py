"""What RL libraries need from every single-agent environment. A subclass supplies the `make_driver` fixture.

The numbered points are those of `test_aec_points.py`.
"""

import copy
import gc
import pickle
import warnings
import weakref

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.deals import deals
from tests.own_agents import Last, Steady
from tests.playing import MALFORMED_ACTIONS, is_over, legal, plain, random_actions
from throwdown_env.errors import InputError

GAMES = [
    "pairing-hidden:reward=margin",
    "pairing:n_pieces=1,deck_size=9",
    "memory:n_rows=2,n_cols=2",
    "memory-no-recall:n_rows=2,n_cols=3,n_players=3",
    "memory-solo:n_rows=2,n_cols=2",
]
every_game = pytest.mark.parametrize("game", GAMES)


def random_steps(driver, count=30, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        yield driver.step(random_actions(driver.masks(), rng))


def run(driver, count=30, seed=0):
    yield driver.reset(seed)
    yield from random_steps(driver, count)


def aec_game(game, deal, seat):
    """The learner takes its first legal action. Its return, last observation and points."""
    env, opponent, learner = td.make(game), td.make_agent(Steady, game), f"player_{seat}"
    env.reset(options=deal)
    total = 0
    while not is_over(env):
        observed = env.observe(env.agent_selection, **opponent.view)
        env.step(observed["action_mask"].argmax() if env.agent_selection == learner else opponent.act(observed))
        total += env.rewards[learner]
    return (
        pytest.approx(total, abs=1e-6),
        env.observe(learner)["observation"].tolist(),
        env.infos[learner]["points"],
    )


def after_first_flip(make_driver, **settings):
    """Action 0 is masked in every game."""
    driver = make_driver("memory", seat=0, first_player=0, **settings)
    driver.reset(0)
    driver.step([0] * driver.n_games)
    return driver


class TwelvePoints:
    @every_game
    def test_01_observations_are_flat_float32_and_masks_int8(self, make_driver, game):
        driver = make_driver(game)
        assert isinstance(driver.space, gymnasium.spaces.Box)
        assert (driver.space.dtype, len(driver.space.shape)) == (np.float32, 1)
        for step in run(driver):
            assert step.observations.dtype == np.float32
            assert step.observations.shape == (driver.n_games, *driver.space.shape)
            assert driver.masks().dtype == step.infos[0]["action_mask"].dtype == np.int8

    @every_game
    def test_02_the_mask_is_in_the_info_and_behind_action_masks(self, make_driver, game):
        driver = make_driver(game, illegal_action="raise")
        for step in run(driver):
            assert np.array_equal([info["action_mask"] for info in step.infos], driver.masks())

    @every_game
    def test_03_infos_are_flat_and_numeric_with_the_same_keys_throughout(self, make_driver, game):
        forms = set()
        for step in run(make_driver(game)):
            for info in step.infos + [info for _, info in (step.endings or {}).values()]:
                forms.add(tuple((key, np.shape(each), np.asarray(each).dtype.kind) for key, each in info.items()))
        (form,) = forms
        assert {kind for key, _, kind in form if key != "TimeLimit.truncated"} == {"i"}

    def test_04_rewards_sum_to_the_margin_on_the_board(self, make_driver):
        game = "memory:n_rows=2,n_cols=3"
        driver = make_driver(game, opponent="random")
        driver.reset(0)
        totals, n_ended = np.zeros(driver.n_games), 0
        for step in random_steps(driver, 60):
            totals += step.rewards
            for index, (observation, info) in step.endings.items():
                own, other = td.unflatten(observation, game)["points"].argmax(1)
                assert (totals[index], info["points"]) == (own - other, own)
                totals[index] = 0
                n_ended += 1
        assert n_ended > 2

    @every_game
    def test_05_observations_are_inside_their_space_to_the_end(self, make_driver, game):
        driver = make_driver(game)
        steps = list(run(driver))
        last = [observation for step in steps[1:] for observation, _ in step.endings.values()]
        assert last
        for observation in [*last, *np.concatenate([step.observations for step in steps])]:
            assert driver.space.contains(observation)

    @pytest.mark.parametrize("kind", [np.int32, np.int64, np.array])
    def test_06_numpy_actions_and_unknown_options_are_accepted(self, make_driver, kind):
        driver, twin = make_driver("memory"), make_driver("memory")
        assert plain(driver.reset(0, options={"options": 1})) == plain(twin.reset(0))
        for pack in (list, np.array):
            actions = driver.masks().argmax(1).tolist()
            assert plain(driver.step(pack([kind(action) for action in actions]))) == plain(twin.step(actions))

    def test_07_the_generator_is_made_at_the_first_reset_and_then_goes_on(self, make_driver):
        driver = make_driver("pairing:n_pieces=20,deck_size=200")  # No two deals meet by chance.
        twin = copy.deepcopy(driver)
        assert plain(driver.reset()) != plain(twin.reset())
        first, second = plain(driver.reset(3)), plain(driver.reset())
        assert first != second
        assert [plain(twin.reset(3)), plain(twin.reset())] == [first, second]

    @every_game
    @pytest.mark.parametrize(
        "duplicate",
        [copy.deepcopy, lambda driver: pickle.loads(pickle.dumps(driver))],
        ids=["deepcopy", "pickle"],
    )
    def test_08_a_copy_continues_identically_and_independently(self, make_driver, game, duplicate):
        driver = make_driver(game)
        list(run(driver, 3))
        twin = duplicate(driver)
        assert plain(list(random_steps(driver))) == plain(list(random_steps(twin)))

    def test_08_nothing_keeps_a_dropped_env_alive(self, make_driver):
        driver = make_driver("memory")
        list(run(driver, 3))
        reference = weakref.ref(driver.env)
        del driver
        gc.collect()
        assert reference() is None

    @pytest.mark.parametrize(
        ("game", "options", "other", "actions"),
        [
            (
                "pairing-hidden:n_pieces=4",
                {"hands": "1 2 3 4/8 7 1 2"},
                {"hands": "1 2 3 4/3 4 8 7"},
                [0, 4, 1],
            ),
            (
                "memory-solo:n_rows=2,n_cols=3",
                {"layout": "0 1 2 0 1 2"},
                {"layout": "0 1 2 2 0 1"},
                [0, 1, 2],
            ),
        ],
    )
    def test_09_what_is_hidden_changes_nothing(self, make_driver, game, options, other, actions):
        def shown(deal):
            driver = make_driver(game, opponent="max" if "hands" in deal else None, seat=0)
            steps = [driver.reset(0, deal)] + [driver.step([action] * driver.n_games) for action in actions]
            return plain([steps, driver.masks()])

        assert shown(options) == shown(other)

    @every_game
    def test_10_no_mask_is_all_zero(self, make_driver, game):
        driver = make_driver(game)
        for step in run(driver):
            assert driver.masks().any(1).all()
            assert all(info["action_mask"].any() for _, info in (step.endings or {}).values())

    @pytest.mark.parametrize("game", [*GAMES[:3], "memory-no-recall:n_rows=2,n_cols=3,n_players=3,stall_limit=3"])
    def test_11_each_return_is_that_seats_return_in_the_aec_game(self, make_driver, game):
        driver = make_driver(game, opponent=Steady)
        driver.reset(5)
        totals, results = np.zeros(driver.n_games), [[] for _ in range(driver.n_games)]
        while min(map(len, results)) < 8:
            step = driver.step(driver.masks().argmax(1))
            totals += step.rewards
            for index, (observation, info) in step.endings.items():
                results[index].append((info["seat"], (totals[index], observation.tolist(), info["points"])))
                totals[index] = 0
        for played, dealt in zip(results, deals(game, driver.n_games, 5, 8), strict=True):
            for (seat, result), deal in zip(played[:8], dealt, strict=True):
                assert result == aec_game(game, deal, seat)

    def test_11_a_game_that_ends_before_the_learner_moves_pays_out_on_the_next_step(self, make_driver):
        driver = make_driver("memory:n_rows=1,n_cols=2", seat=1, first_player=0, illegal_action="raise")
        driver.reset(0)
        n_paid = 0
        for _ in range(6):
            assert driver.masks().sum(1).tolist() == [1] * driver.n_games
            step = driver.step(driver.masks().argmax(1))
            assert step.rewards.tolist() == (-1.0 * step.done).tolist()
            assert n_paid or step.done.all()
            n_paid += step.done.all()
        assert n_paid >= 3

    @every_game
    def test_12_what_is_returned_belongs_to_the_caller(self, make_driver, game):
        kept = [(step, plain(step)) for step in run(make_driver(game))]
        assert all(plain(step) == then for step, then in kept)
        driver = make_driver(game)
        for step, (_, expected) in zip(run(driver), kept, strict=True):
            assert plain(step) == expected
            arrays = [step.observations, step.rewards, step.done, driver.masks()]
            for array in arrays + [info["action_mask"] for info in step.infos]:
                if array is not None:
                    array[:] = 1


class BadActions:
    def test_a_masked_action_is_replaced_counted_and_warned_of_once(self, make_driver):
        driver = after_first_flip(make_driver)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            step = driver.send(0)
            assert [info["illegal_moves"] for info in step.infos] == [0] * (driver.n_games - 1) + [1]
            assert td.unflatten(step.observations[-1], "memory")["faces"].sum() >= 2
            cell = legal(driver.masks()[-1])[0]
            driver.send(cell)
            assert driver.send(cell).infos[-1]["illegal_moves"] == 2
        assert len(caught) == 1
        assert driver.reset().infos[-1]["illegal_moves"] == 0

    def test_a_masked_action_can_raise_and_then_changes_no_game(self, make_driver):
        driver, twin = (after_first_flip(make_driver, illegal_action="raise") for _ in range(2))
        with pytest.raises(ValueError, match=r"action 0 .*player_0.*\[1, 2, 3"):
            driver.send(0)
        assert plain(driver.send(1)) == plain(twin.send(1))

    @pytest.mark.parametrize("action", MALFORMED_ACTIONS, ids=repr)
    def test_a_malformed_action_raises_and_changes_no_game(self, make_driver, action):
        driver, twin = after_first_flip(make_driver), after_first_flip(make_driver)
        with pytest.raises(InputError, match="action"):
            driver.send(action)
        assert plain(driver.send(1)) == plain(twin.send(1))

    def test_stepping_before_reset_is_a_clear_error(self, make_driver):
        driver = make_driver("memory")
        for call in (driver.masks, lambda: driver.step([0] * driver.n_games)):
            with pytest.raises(gymnasium.error.ResetNeeded, match="reset"):
                call()


class OpponentsAndViews:
    def test_a_new_opponent_plays_from_each_games_next_deal(self, make_driver):
        driver, old = (make_driver("pairing", opponent="first", seat=1) for _ in range(2))
        for each in (driver, old):
            each.reset(0)
        driver.env.set_opponent("just_max")
        with pytest.raises(ValueError, match="greedy does not play"):
            driver.env.set_opponent("greedy")
        driver.env.set_opponent(Last)
        assert driver.env.opponent is Last
        while not (step := driver.step(actions := driver.masks().argmax(1))).done.any():
            assert plain(step) == plain(old.step(actions))
        if driver.masks().sum() == driver.n_games:  # The new deal comes with the next step.
            step = driver.step(driver.masks().argmax(1))
        assert set(td.unflatten(step.observations, "pairing")["active"].argmax(1)) == {4}

    def test_after_a_seeded_reset_it_is_as_if_made_with_the_new_opponents(self, make_driver):
        driver, twin = make_driver("memory", opponent="forgetful"), make_driver("memory", opponent=["random", "greedy"])
        driver.reset(1)
        driver.env.opponent = ["random", "greedy"]
        assert plain(list(run(driver))) == plain(list(run(twin)))

    def test_an_agent_can_be_given_another_view(self, make_driver):
        driver, twin = make_driver("memory-no-recall"), make_driver("memory:history=true")
        agent = td.make_agent("forgetful", "memory-no-recall", seed=0)
        driver.reset(0)
        step = twin.reset(0)
        for _ in range(10):
            observed = driver.env.observe(**agent.view)
            assert np.array_equal(np.atleast_2d(observed["observation"]), step.observations)
            actions = np.atleast_1d(agent.act(observed))
            driver.step(actions)
            step = twin.step(actions)
