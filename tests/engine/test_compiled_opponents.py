"""An opponent inside the kernels plays as its policy does, and so uses nothing that its seat cannot see."""

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.playing import plain, random_actions
from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.kernels.seated_loops import LEARNER
from throwdown_env.core.player import Player
from throwdown_env.core.policy import NOT_COMPILED
from throwdown_env.core.registry import resolve_game


def after_replies(game, names, n_random_moves, is_compiled, n_deals, n_copies=1):
    """The state rows once the named seats have played on, from positions of random play. `None` is the learner's."""
    game, rng = resolve_game(game), np.random.default_rng(n_random_moves)
    start = BatchState(game, n_deals)
    start.seed(n_random_moves)
    start.deal(start.all_games)
    for _ in range(n_random_moves):
        live = np.flatnonzero(~start.over)
        start.move(live, random_actions(start.masks[live], rng), np.zeros((n_deals, game.n_seats)))
    players = [make_player(name or "random", game) for name in names]
    for player in players:
        assert player.style != NOT_COMPILED
        player.style = player.style if is_compiled else NOT_COMPILED
    seating = Seating(batch := BatchState(game, n_deals * n_copies), players)
    seating.seed(int(is_compiled))
    batch.states[:], batch.masks[:] = start.states.repeat(n_copies, 0), start.masks.repeat(n_copies, 0)
    seating.occupants[:] = [seat if name else LEARNER for seat, name in enumerate(names)]
    seating.move(batch.all_games, np.full(batch.n_games, NONE))
    return batch.states


def surprise(ours, theirs):
    """How many standard deviations the chi-square of two samples of rows lies above its mean."""
    rows = np.concatenate([ours, theirs]).astype(np.int64)
    _, kinds = np.unique(rows @ np.random.default_rng(0).integers(2**62, size=rows.shape[1]), return_inverse=True)
    one, other = (np.bincount(half, minlength=kinds.max() + 1) for half in np.split(kinds, 2))
    total = one + other
    return (((one - other) ** 2 / total).sum() - len(total)) / np.sqrt((2 - 2 / total).sum())


@pytest.mark.parametrize("picker", ["first", "max", "just_max", "thrifty"])
@pytest.mark.parametrize(
    "game",
    [
        "pairing-open:shuffle=true",
        "pairing-hidden",
        "pairing-hidden:n_pieces=64,deck_size=256,shuffle=true",
        "pairing:hands=2 1 2 5 1/2 2 5 5 0",
        "pairing-hidden:hands=3 3 1 3 2/1 1 1 2 1",
        "pairing:n_pieces=1,deck_size=3",
    ],
)
def test_a_picker_makes_the_same_moves(game, picker):
    for n_random_moves in (0, 2, 3, 5):  # A state row holds every move that led to it.
        ends = [after_replies(game, [picker] * 2, n_random_moves, each, 6 if "64" in game else 200) for each in (1, 0)]
        assert np.array_equal(*ends)


@pytest.mark.parametrize(
    ("game", "names"),
    [
        ("pairing-hidden:n_pieces=3,deck_size=4", ["random", "thrifty"]),
        ("pairing:hands=1 1 2/2 2 1", ["random", "random"]),
        ("memory:n_rows=2,n_cols=3", ["greedy", "greedy"]),
        ("memory:n_rows=2,n_cols=4", [None, "greedy"]),
        ("memory-no-recall:n_rows=2,n_cols=4", ["forgetful:span=5", None]),
        ("memory:n_rows=2,n_cols=2,stall_limit=2", ["forgetful:span=0", "forgetful:span=1"]),
        ("memory-solo-no-recall:n_rows=2,n_cols=3", ["forgetful:span=3"]),
        ("memory:n_rows=2,n_cols=3,n_players=4", ["forgetful:span=2", "random", "greedy", None]),
    ],
)
def test_an_agent_that_draws_has_the_same_distribution(game, names):
    for n_random_moves in (0, 3, 6):
        assert surprise(*(after_replies(game, names, n_random_moves, each, 8, 500) for each in (True, False))) < 4


@pytest.mark.parametrize("other", ["forgetful:span=4", "forgetful:span=6", "greedy"])
def test_that_comparison_tells_neighbouring_agents_apart(other):
    ours, theirs = (
        after_replies("memory:n_rows=2,n_cols=4", [name, None], 6, name == other, 8, 500)
        for name in (other, "forgetful:span=5")
    )
    assert surprise(ours, theirs) > 8


@pytest.mark.parametrize("name", ["greedy", "forgetful:span=255", "forgetful:span=20"])
def test_a_large_board_takes_as_many_flips(name):
    flips = [after_replies("memory:n_rows=6,n_cols=10", [name] * 2, 80, each, 60)[:, 2] * 1.0 for each in (1, 0)]
    difference = flips[0] - flips[1]
    assert abs(difference.mean()) < 4 * difference.std() / np.sqrt(60) < 0.1 * flips[0].mean()


@pytest.mark.parametrize(
    ("game", "opponents"),
    [
        ("pairing-hidden:reward=margin", None),
        ("pairing:hands=2 1 2/2 5 0,reward=margin", None),
        ("memory:n_rows=1,n_cols=2", ["greedy", "random"]),
        ("memory:n_rows=2,n_cols=5", ["greedy", "forgetful:span=4", "random"]),
    ],
)
def test_each_seats_return_is_paid_in_full(game, opponents):
    """It is small, since it also runs without the JIT, where every index is checked."""
    env = gymnasium.make_vec("throwdown/Memory-v0", 6, game=game, opponent=opponents, autoreset_mode="SameStep")
    rng, returns, n_ended = np.random.default_rng(0), np.zeros(6), 0
    env.reset(seed=0)
    while n_ended < 12:
        _, rewards, ended, _, infos = env.step(random_actions(env.action_masks(), rng))
        returns += rewards
        for index in np.flatnonzero(ended):
            own, other = td.unflatten(infos["final_obs"][index], game)["points"].argmax(1)
            assert (returns[index], infos["final_info"]["points"][index]) == (own - other, own)
            returns[index], n_ended = 0, n_ended + 1


def test_an_opponent_that_was_replaced_no_longer_slows_the_game():
    class Own:
        def probabilities(self, observations, masks):
            return masks / masks.sum(1, keepdims=True)

    env = gymnasium.make("throwdown/Pairing-v0", opponent=Own(), seat=1)
    env.reset(seed=0)
    env.set_opponent("max")
    for is_asked in (True, False):
        env.step(env.action_masks().argmax())
        assert bool(env._learner.seating.asked) == is_asked
        observation, _ = env.reset()
    assert td.unflatten(observation, "pairing")["active"].argmax() == 4


@pytest.mark.parametrize("opponent", ["greedy", "ppo"])
def test_a_single_environment_plays_as_a_vector_of_one(opponent):
    single = gymnasium.make("throwdown/Memory-v0", opponent=opponent, illegal_action="raise")
    vector = gymnasium.make_vec("throwdown/Memory-v0", 1, opponent=opponent, autoreset_mode="Disabled")
    rng = np.random.default_rng(0)
    for seed in (3, None, None):
        assert np.array_equal(single.reset(seed=seed)[0], vector.reset(seed=seed)[0][0])
        for _ in range(200):
            action = random_actions(single.action_masks(), rng)
            (*ours, info), (*theirs, infos) = single.step(action), vector.step([action])
            assert plain([ours, info]) == plain([[each[0] for each in theirs], {key: infos[key][0] for key in info}])
            if ours[2]:
                break


class Asked:
    """The same policy, as a user's, so that it is asked with its observations."""

    def __init__(self, game, name="optimal"):
        agent = td.make_agent(name, game)
        self.view, self.probabilities = agent.view, agent.probabilities


class AskedWithItsHiddenState:
    """The same, for a recurrent policy."""

    def __init__(self, game, name):
        self._game = resolve_game(game)
        self._policy = make_player(name, self._game).policy
        self.view = self._policy.view
        self.initial_state = self._policy.initial_state

    def step(self, observations, masks, state):
        return self._policy.step(observations.astype(self._game.observation_dtype), masks.astype(np.int8), state)


def asked_network(game):
    return (AskedWithItsHiddenState if "no-recall" in game else Asked)(game, "ppo")


@pytest.mark.parametrize(
    "game",
    [
        "pairing",
        "pairing-open:n_pieces=4,deck_size=7,shuffle=true",
        "pairing-hidden:n_pieces=4,deck_size=6,shuffle=true",
        "pairing-hidden:n_pieces=2,deck_size=4",
        "pairing-hidden:hands=3 3 1 3 2/1 1 1 2 1",
        "memory",
        "memory-no-recall:n_rows=2,n_cols=5,reward=win",
        "memory:n_rows=2,n_cols=4,stall_limit=2",
        "memory:n_rows=3,n_cols=4,stall_limit=3,reward=win",
        "matchup",
        "matchup:n_pieces=4,reward=win",
        "matchup:n_pieces=2",
    ],
)
def test_optimal_draws_the_same_moves_from_its_table_as_from_its_observations(game, monkeypatch):
    envs = [
        gymnasium.make_vec("throwdown/Memory-v0", 200, game=game, opponent=[each, "random"])
        for each in ("optimal", Asked(game))
    ]
    monkeypatch.setattr(Player, "choose", refusing_builtin)
    rng, results = np.random.default_rng(0), [env.reset(seed=0) for env in envs]
    for _ in range(60):
        assert np.array_equal(results[0][0], results[1][0])
        actions = random_actions(results[0][-1]["action_mask"], rng)
        results = [env.step(actions) for env in envs]


GAMES_OF_NETWORKS = ["pairing-hidden:shuffle=true", "memory", "memory-no-recall", "matchup", "sealed"]


@pytest.mark.parametrize("game", GAMES_OF_NETWORKS)
def test_a_network_in_a_single_environment_draws_the_same_moves_as_from_its_observations(game, monkeypatch):
    envs = [gymnasium.make("throwdown/Memory-v0", game=game, opponent=each) for each in ("ppo", asked_network(game))]
    monkeypatch.setattr(Player, "choose", refusing_builtin)
    rng, results = np.random.default_rng(0), [env.reset(seed=0) for env in envs]
    for _ in range(200):
        assert np.array_equal(results[0][0], results[1][0])
        action = random_actions(results[0][-1]["action_mask"], rng)
        results = [env.step(action) for env in envs]
        results = [env.reset() for env in envs] if results[0][2] else results


@pytest.mark.parametrize("game", GAMES_OF_NETWORKS)
def test_a_network_in_a_vector_environment_draws_the_same_moves_as_from_its_observations(game, monkeypatch):
    opponents = ("ppo", asked_network(game))
    envs = [gymnasium.make_vec("throwdown/Memory-v0", 20, game=game, opponent=[each, "random"]) for each in opponents]
    monkeypatch.setattr(Player, "choose", refusing_builtin)
    rng = np.random.default_rng(0)
    results = [env.reset(seed=0) for env in envs]
    for _ in range(100):
        assert np.array_equal(results[0][0], results[1][0])
        actions = random_actions(results[0][-1]["action_mask"], rng)
        results = [env.step(actions) for env in envs]


def refusing_builtin(player, *arguments, choose=Player.choose):
    assert not player.is_trusted
    return choose(player, *arguments)
