"""The games in JAX, against the engine."""

import hashlib
import pickle
import random
import re
import runpy
import subprocess
import sys
from collections import Counter
from copy import deepcopy
from typing import Literal
from xml.etree import ElementTree

import flax.serialization
import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pgx.experimental import auto_reset
from pgx.go import Go

import throwdown_env as td
from tests.games.test_against_reference import CASES, MemoryCase, PairingCase
from tests.manual import ROOT, examples_of
from tests.matchup.tables import cases, game_of
from tests.playing import assert_uniform, is_over, legal
from throwdown_env.adapters.jax import as_policy, make
from throwdown_env.core.registry import resolve_game, spec_of

KEY = jax.random.key(0)
MATCHUPS = cases(5).map(lambda case: game_of(case[0], case[2], case[1])) | st.just("matchup:n_pieces=4,reward=win")


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


@settings(max_examples=24)
@given(CASES.map(repr) | MATCHUPS, st.integers(0, 2**32))
@example(repr(PairingCase(n_pieces=1, deck_size=1, history=True)), 0)
@example(repr(PairingCase(hands=[[2**53, 2**53 + 1, 1e300], [2**53 + 1, 2**53, 1e300]], open_hands=False)), 0)
@example(repr(MemoryCase(n_rows=2, n_cols=4, n_players=3, recall=False, history=True, reward="win")), 0)
@example("memory-solo:n_rows=2,stall_limit=2", 0)
@example("memory-solo-no-recall:n_rows=6,n_cols=6,last_flip=true", 0)
@example("matchup-large", 0)
@example("sealed", 0)
@example("sealed-six", 0)
def test_the_games_and_the_opponents_agree_with_the_engine_at_every_step(game, seed):
    env, engine, rng, resolved = make(game), td.make(game), random.Random(seed), resolve_game(game)
    names = [
        name.replace("forgetful", "forgetful:span=3") for name in spec_of(resolved).usual_agents if name != "sweep"
    ]
    agents, step = [td.make_agent(name, game) for name in names], jax.jit(env.step)
    show = jax.jit(
        lambda state: (
            jax.vmap(env.observe, (None, 0))(state, jnp.arange(env.num_players)),
            [env.opponent(name)(state) for name in names],
        )
    )
    # This is compiled only once.
    begin = jax.jit(lambda position: env._first_state(position, jnp.zeros(2, int), jnp.float32(0)))
    for number in range(3):
        engine.reset(seed=seed + number)
        deal = resolved.deal_of(engine.get_state()._rows[0])
        state = begin(env._deal(KEY, deal)) if number else jax.jit(lambda deal=deal: env.init(KEY, deal))()
        while True:
            observations, probabilities = show(state)
            assert np.array_equal(
                observations, [engine.observe(seat)["observation"] for seat in engine.possible_agents]
            )
            assert state.terminated == is_over(engine)
            if state.terminated:
                break
            mover = engine.agent_selection
            assert (f"player_{state.current_player}", legal(state.legal_action_mask)) == (
                mover,
                legal(engine.action_masks()),
            )
            assert np.array_equal(state.observation, observations[state.current_player])
            for agent, found in zip(agents, probabilities, strict=True):
                assert np.allclose(found, agent.probabilities(*engine.observe(mover, **agent.view).values()), atol=1e-6)
            engine.step(action := rng.choice(legal(engine.action_masks())))
            state = step(state, action)
            assert np.allclose(state.rewards, list(engine.rewards.values()), atol=1e-6)
        after = step(state, 0)
        assert (after.legal_action_mask.all(), after.rewards.any()) == (True, False)
        assert jax.tree.all(jax.tree.map(np.array_equal, after.replace(rewards=state.rewards), state))


@pytest.mark.parametrize(
    ("game", "n_deals"),
    [
        ("pairing-open:n_pieces=2,deck_size=5", 100),
        ("pairing-open:n_pieces=2,deck_size=4,shuffle=true", 144),
        ("memory:n_rows=2,n_cols=3", 180),
        ("matchup:n_pieces=2", 9**4),
    ],
)
def test_deals_are_uniform(game, n_deals):
    position = jax.jit(jax.vmap(make(game).init))(keys(30 * n_deals))._x
    rows = np.concatenate([np.reshape(leaf, (30 * n_deals, -1)) for leaf in jax.tree.leaves(position)], 1)
    assert_uniform(np.unique(rows, axis=0, return_counts=True)[1], n_deals)


@pytest.mark.parametrize(
    ("game", "digest"), [("pairing-hidden", "d50f299c1056"), ("memory", "ce53d3c96511"), ("matchup", "6a1747ac84cb")]
)
def test_a_key_deals_what_it_always_did(game, digest):
    env = make(game)
    state, step = jax.jit(jax.vmap(env.init))(keys(8)), jax.jit(jax.vmap(env.step))
    for _ in range(4):
        state = step(state, state.legal_action_mask.argmax(1))
    assert hashlib.sha256(np.asarray(state.observation).tobytes()).hexdigest().startswith(digest)


def test_the_largest_deals_are_legal():
    layout = jax.jit(make("memory:n_rows=32,n_cols=32,symbols=64").init)(KEY)._x.pair_numbers
    assert Counter(layout.tolist()) == dict.fromkeys(range(512), 2)
    hands = jax.jit(make("pairing:n_pieces=64,deck_size=256").init)(KEY)._x.hands
    assert (np.diff(hands) > 0).all()


@pytest.mark.parametrize(
    ("game", "opponent"),
    [
        ("pairing-hidden", None),
        ("memory:n_rows=2,n_cols=2", "greedy"),
        ("matchup:n_pieces=3", None),
        ("sealed:n_pieces=3", "greedy"),
    ],
)
def test_pgxs_api_test_and_auto_reset(game, opponent, monkeypatch):
    env = make(game, opponent)
    # Its sampler asks for the second axis of a single mask, and it knows a fixed list of ids. Pgx's games fail too.
    with pytest.raises((ValueError, IndexError), match=r"axis|index"):
        pgx.api_test(pgx.make("tic_tac_toe"), num=1)
    monkeypatch.setattr("pgx._src.api_test.act_randomly", lambda key, mask: jax.random.categorical(key, jnp.log(mask)))
    with pytest.raises(AssertionError):
        pgx.api_test(Go(size=3), num=1)
    monkeypatch.setattr("pgx._src.api_test.EnvId", Literal[env.id])
    pgx.api_test(env, num=3)
    state, step, n_ended = jax.vmap(env.init)(keys(4)), jax.jit(jax.vmap(auto_reset(env.step, env.init))), 0
    for seed in range(30):
        state = step(
            state, jax.random.categorical(jax.random.key(seed), jnp.log(state.legal_action_mask)), keys(4, seed)
        )
        assert (state._step_count[state.terminated] == 0).all()
        n_ended += state.terminated.sum()
    assert n_ended >= 8


@pytest.mark.parametrize(
    ("game", "opponent"), [("pairing-hidden", ["random", "max"]), ("memory", None), ("matchup", "greedy")]
)
def test_envs_copy_and_states_serialize_and_draw(game, opponent):
    env = make(game, opponent)
    state = jax.vmap(env.init)(keys(2))
    restored = flax.serialization.from_bytes(jax.vmap(env.init)(keys(2, 1)), flax.serialization.to_bytes(state))
    copies = [jax.vmap(each.init)(keys(2)) for each in (deepcopy(env), pickle.loads(pickle.dumps(env)))]
    for same in (restored, *copies):
        assert jax.tree.all(jax.tree.map(np.array_equal, state, same))
    assert f"mover = {state._x.mover.tolist()}" in "".join(ElementTree.fromstring(state.to_svg()).itertext())


def worst(states, seat):
    """The least that a seat can still get in legal play."""
    totals, least = np.zeros(1), np.inf
    while len(states):
        rows, actions = states.action_mask.nonzero()
        states, rewards = states[rows].step(actions)
        totals = totals[rows] + rewards[:, seat]
        least = min(least, totals[states.terminated].min(initial=np.inf))
        states, totals = states[~states.terminated], totals[~states.terminated]
    return least


@pytest.mark.parametrize(
    "game",
    [
        "pairing:hands=1 1 1/2 2 2,reward=margin",
        "pairing:n_pieces=3",
        "matchup:matrix=0 0 0/0 0 0/0 0 0",
        "sealed:matrix=0 0 0/0 0 0/0 0 0",
        *(
            f"memory:n_rows=2,n_cols=2,stall_limit=2,first_player=0,{each}"
            for each in ("n_players=1", "n_players=3", "reward=win")
        ),
    ],
)
def test_an_illegal_action_ends_the_game_and_pays_no_more_than_the_worst_legal_play(game):
    env, engine = make(game), td.make(game)
    engine.reset(seed=0)
    state, step = env.init(KEY, resolve_game(game).deal_of(engine.get_state()._rows[0])), jax.jit(env.step)
    while not is_over(engine):
        seat, masked = int(state.current_player), np.flatnonzero(engine.action_masks() == 0).tolist()
        least = worst(engine.get_state(), seat)
        for action in (-1, 99, *masked):
            after = step(state, action)
            assert (after.terminated, after.legal_action_mask.all()) == (True, True)
            assert after.rewards[seat] <= least + 1e-6
            assert env.num_players == 1 or abs(after.rewards.sum()) < 1e-6
        engine.step(action := legal(engine.action_masks())[-1])
        state = step(state, action)


@pytest.mark.parametrize(
    ("game", "agent", "opponent"),
    [
        ("memory:n_rows=2,n_cols=2,n_players=3", "random", ["greedy", "random"]),
        ("pairing-hidden:reward=margin", "max", ["thrifty"]),
    ],
)
def test_a_learners_return_is_its_seats_also_when_the_game_ends_before_its_first_move(game, agent, opponent):
    env = make(game, opponent)
    state, step, total = jax.jit(jax.vmap(env.init))(keys(4000)), jax.jit(jax.vmap(env.step)), 0
    assert not state.terminated.any()
    choose = jax.jit(
        jax.vmap(lambda state: jnp.where(state._x.over, state.legal_action_mask, env.opponent(agent)(state)))
    )
    for seed in range(1, 1000):
        state = step(state, jax.random.categorical(jax.random.key(seed), jnp.log(choose(state))), keys(4000, seed))
        total += state.rewards[:, 0]
        if state.terminated.all():
            break
    points = np.array(state._x.points)
    own = points[range(4000), state._seats[:, 0]]
    assert np.allclose(total, own - (points.sum(1) - own) / (points.shape[1] - 1), atol=1e-5)
    assert total.mean() == pytest.approx(
        td.evaluate(game, agent, opponent, optimum=False).mean_return, abs=4 * float(total.std()) / 4000**0.5
    )


def test_as_policy_gives_the_figures_of_the_same_network_in_numpy():
    game = "pairing-hidden:n_pieces=3,deck_size=5"
    weights = np.random.default_rng(0).normal(size=(resolve_game(game).layout.size, 5)).astype(np.float32)

    class Same:
        def probabilities(self, observations, masks):
            exponentials = np.exp(observations @ weights) * masks
            return exponentials / exponentials.sum(1, keepdims=True)

    logits = jax.jit(lambda observations: observations @ weights)
    for measure, figure in ((td.exploit, "exploitability"), (td.analyze, "regret")):
        assert getattr(measure(game, as_policy(logits)), figure) == pytest.approx(
            getattr(measure(game, Same()), figure), abs=1e-4
        )
    assert (
        td.exploit(game, as_policy(logits, deterministic=True)).exploitability
        != td.exploit(game, Same()).exploitability
    )


def test_as_policy_takes_a_softmax_only_when_it_is_told_and_names_the_view_that_fits():
    game = "pairing-hidden:n_pieces=3,deck_size=4"
    view = {"history": True}
    weights = np.random.default_rng(0).normal(size=(resolve_game(game, **view).layout.size, 5)).astype(np.float32)

    def exploitability(last, **arguments):
        policy = as_policy(lambda observations: last(observations @ weights), **arguments)
        return td.exploit(game, policy).exploitability

    expected = exploitability(lambda logits: logits, view=view)
    assert exploitability(jax.nn.log_softmax, view=view) == pytest.approx(expected, abs=1e-5)
    assert exploitability(jax.nn.softmax, view=view, output="probabilities") == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match='pass as_policy output="probabilities"'):
        exploitability(jax.nn.softmax, view=view)
    with pytest.raises(ValueError, match="the view history=true"):
        td.evaluate(game, as_policy(lambda observations: observations @ weights))


def test_bad_input_is_refused():
    for call, message in [
        (lambda: make("memory", "optimal"), "only the handcrafted"),
        (lambda: make("memory", "sweep"), "without a hidden state play .random, greedy, forgetful., not 'sweep'"),
        (lambda: make("memory-no-recall", last_flip=True), "last_flip is for one seat"),
        (lambda: make("memory-solo", "greedy"), "one seat"),
        (lambda: make("memory", "greedy").step(None, 0), "needs its key"),
        (lambda: make("memory").init(KEY, {"layout": [0] * 16}), "each pair number twice"),
        (lambda: td.evaluate("memory", as_policy(lambda observations: observations)), "must have shape"),
        (lambda: as_policy(lambda _: jnp.zeros(5)).probabilities(np.zeros((3, 2)), np.ones((3, 5))), "must have shape"),
        (lambda: td.evaluate("memory", as_policy(lambda observations: observations[:, :16] * jnp.nan)), "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_traced_deal_can_be_laid():
    env, hands = make("pairing-open:n_pieces=2"), jnp.array([[[8, 1], [2, 3]], [[4, 5], [6, 7]]])
    assert np.array_equal(jax.vmap(lambda each: env.init(KEY, {"hands": each}))(hands)._x.hands, hands - 1)


def test_the_scripts_advantages_are_the_trainers():
    from throwdown_env.training.rollouts import seat_advantages

    script, rng = runpy.run_path(str(ROOT / "train/jax_ppo.py")), np.random.default_rng(0)
    movers, values = rng.integers(3, size=(13, 20)), rng.normal(size=(13, 20)).astype(np.float32)
    rewards, dones = rng.normal(size=(12, 20, 3)), rng.random((12, 20)) < 0.2
    steps = script["Step"](None, None, movers[:-1], None, None, values[:-1], rewards, dones)
    expected = seat_advantages(movers, values, rewards, dones, script["GAE_LAMBDA"], 1.0)
    assert np.allclose(script["seat_advantages"](steps, movers[-1], values[-1]), expected, atol=1e-5)


def test_the_manuals_examples_and_the_core_without_jax():
    for _, code in (each for each in examples_of("docs/jax.md") if each[0] == "python"):
        exec(code, {})
    code = "import sys, throwdown_env as td; td.evaluate('matchup', 'greedy', games=2); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.slow
def test_the_script_beats_every_picker():
    done = subprocess.run([sys.executable, ROOT / "train/jax_ppo.py"], capture_output=True, text=True, check=True)
    returns = re.findall(r"^(?:first|random|max|just_max|thrifty) +(\S+) +±(\S+)", done.stdout, re.MULTILINE)
    assert len(returns) == 10
    assert all(float(mean) > float(reach) for mean, reach in returns)
    assert done.stdout.count("Exploitability") == 2


@pytest.mark.slow
def test_the_script_records_curves_that_compare_takes(tmp_path):
    words = ["--game", "pairing-hidden:n_pieces=3,deck_size=4", "--self-play", "--steps", "90000", "--record", tmp_path]
    done = subprocess.run(
        [sys.executable, ROOT / "train/jax_ppo.py", *words], capture_output=True, text=True, check=True
    )
    (group,) = td.compare(tmp_path).groups
    assert (group.seeds, group.metric, len(group.curves["exploitability"].steps)) == ([0, 1], "exploitability", 10)
    assert all(f"Exploitability: {value:.6f}" in done.stdout for value in group.values)


@pytest.mark.slow
def test_the_script_records_nothing_where_it_cannot_count_all_moves(tmp_path):
    command = [sys.executable, ROOT / "train/jax_ppo.py", "--record", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "--record needs --self-play" in done.stderr
