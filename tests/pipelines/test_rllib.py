"""The RLlib adapter with the real library. Run under `.ci/loopback-only`: Ray contacts the outside as it starts."""

import os
import pickle
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
import torch
from gymnasium.spaces import Box, Dict
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.core.rl_module import RLModule
from ray.rllib.env.env_context import EnvContext
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

import throwdown_env as td
from tests.adapters.elsewhere import in_another_process
from throwdown_env.adapters.rllib import RLlibEnv, as_policy, ppo_config

ROOT = Path(__file__).parents[2]
PICKERS = ["first", "random", "max", "just_max", "thrifty"]
TINY_MEMORY = "memory:n_rows=2,n_cols=2,n_players=3"
SMALL_MEMORY = "memory:n_rows=2,n_cols=3,n_players=3"
SMALL_PAIRING = "pairing:n_pieces=3"
PATIENCE = 400  # Seconds, after which something is taken to hang.


def first_observations(env, seed, n_games=20):
    resets = [env.reset(seed=seed), *(env.reset() for _ in range(n_games))]
    return [(seat, observed["observations"].tolist()) for shown, _ in resets for seat, observed in shown.items()]


def play_lowest_actions(env):
    shown, ended = env.reset()[0], {"__all__": False}
    while not ended["__all__"]:
        assert all(env.observation_spaces[seat].contains(observed) for seat, observed in shown.items())
        shown, _, ended, _, _ = env.step({seat: observed["action_mask"].argmax() for seat, observed in shown.items()})


class TestEnv:
    @pytest.mark.filterwarnings("ignore::UserWarning")
    @pytest.mark.parametrize("config", [{"game": "pairing"}, {"game": TINY_MEMORY, "opponent": "greedy"}])
    def test_passes_the_check_of_rllib(self, config):
        env = RLlibEnv(config)
        for space in env.action_spaces.values():
            space.seed(0)
        for _ in range(20):
            check_multiagent_environments(env)

    def test_a_seed_repeats_the_games_of_one_runner_only(self):
        def games(runner, seed):
            config = EnvContext({"game": "pairing-open", "opponent": "random"}, worker_index=runner)
            return first_observations(RLlibEnv(config), seed)

        assert games(1, seed=5) == games(1, seed=5)
        assert games(1, seed=5) != games(1, seed=6)
        assert games(1, seed=5) != games(2, seed=5)

    @pytest.mark.parametrize(("seat", "expected"), [(None, {"player_0", "player_1"}), (1, {"player_1"})])
    def test_the_seat_is_drawn_or_fixed(self, seat, expected):
        env = RLlibEnv({"game": "pairing", "opponent": "max", "seat": seat})
        assert {seat for seat, _ in first_observations(env, seed=0)} == expected

    def test_each_opponent_gets_its_view_and_a_fresh_state_for_each_seat(self):
        class Counting:
            def __init__(self, view):
                self.view, self.sizes, self.first_moves = view, set(), 0

            def initial_state(self, n_games):
                return np.zeros(n_games)

            def step(self, observations, masks, moves):
                self.sizes.add(observations.shape[1])
                self.first_moves += int(moves[0] == 0)
                return np.eye(masks.shape[1])[masks.argmax(1)], moves + 1

        game = "memory:n_players=3,recall=false,first_player=1"
        opponents = [Counting({"recall": True}), Counting({"history": True})]
        env = RLlibEnv({"game": game, "opponent": opponents, "seat": 0})
        env.reset(seed=0)
        for _ in range(9):
            play_lowest_actions(env)
        reference = td.make(game)
        reference.reset(seed=0)
        for each in opponents:
            assert each.sizes == {len(reference.observe("player_0", **each.view)["observation"])}
        assert sum(each.first_moves for each in opponents) == 2 * 10

    @pytest.mark.parametrize(
        ("config", "message"),
        [
            ({}, "must name a game"),
            ({"game": "pairing", "oponent": "max"}, "did you mean 'opponent'"),
            ({"game": "pairing", "seat": 0}, "needs an opponent"),
            ({"game": "pairing", "opponent": "maxx"}, "maxx"),
        ],
    )
    def test_a_bad_config_is_explained(self, config, message):
        with pytest.raises(ValueError, match=message):
            RLlibEnv(config)

    def test_ppo_would_stop_at_a_masked_action(self):
        env = RLlibEnv(ppo_config("pairing").env_config)
        shown, _ = env.reset(seed=0)
        with pytest.raises(ValueError, match="legal"):
            env.step({"player_0": shown["player_0"]["action_mask"].argmin()})

    def test_a_missing_extra_is_reported_with_its_command(self):
        code = "import sys; sys.modules['ray'] = None; import throwdown_env.adapters.rllib"
        result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
        assert 'pip install ".[rllib]"' in result.stderr


def return_by_the_rules(game, points, seat, n_steps):
    """From the final score alone, so that no reward passes through it."""
    own, n_seats = points[seat], len(points)
    scores = list(points.values())
    if n_seats == 1:
        return own - (n_steps / 2 - own)
    if "reward=margin" in game:
        return own - (sum(scores) - own) / (n_seats - 1)
    return (n_seats * (own == max(scores)) / scores.count(max(scores)) - 1) / (n_seats - 1)


@contextmanager
def built(config, n_runners=0):
    algorithm = (
        config.env_runners(num_env_runners=n_runners, num_envs_per_env_runner=4)
        .rl_module(model_config={"fcnet_hiddens": [16]})
        .training(train_batch_size_per_learner=128, minibatch_size=64, num_epochs=1, lr=0.01, lambda_=1.0)
        .debugging(seed=0)
        .build_algo()
    )
    try:
        yield algorithm
    finally:
        algorithm.stop()


def parts_of(episodes):
    """Each seat's part of each episode, in the order in which the learner lines them up."""
    return [(each.id_, seat, each.agent_episodes[seat]) for each in episodes for seat in each.agent_ids]


def learner_rows(algorithm, episodes):
    """The batch that the learner makes of these episodes, split at the padding row after each seat's part."""
    learner = algorithm.learner_group._learner
    batch = learner._learner_connector(rl_module=learner.module, batch={}, episodes=episodes, shared_data={})["learner"]
    columns = {**batch["obs"], **{key: batch[key] for key in ("actions", "rewards", "value_targets")}}
    ends = np.flatnonzero(~batch["loss_mask"].numpy())
    spans = zip([0, *ends[:-1] + 1], ends, strict=True)
    return [{key: column[start:end].numpy() for key, column in columns.items()} for start, end in spans]


class _Filter(MeanStdFilter):
    """RLlib's own fails to work out the bounds of nested Dict spaces."""

    def recompute_output_observation_space(self, observation_space, action_space):
        def clipped(space):
            return Dict({key: Box(-10, 10, part.shape) for key, part in space.items()})

        return Dict({seat: clipped(space) for seat, space in observation_space.items()})


@pytest.fixture(scope="class")
def local_ray(loopback_only):
    ray.init(
        address="local",
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
    )
    yield
    ray.shutdown()


@pytest.mark.usefixtures("local_ray")
class TestInOneProcess:
    @pytest.mark.parametrize(
        ("game", "opponent", "hard_cases"),
        [
            ("pairing", None, set()),
            ("pairing:reward=margin", None, {"dense"}),
            ("pairing-hidden:reward=margin", PICKERS, {"dense"}),
            (f"{TINY_MEMORY},reward=margin", None, {"dense", "never moved"}),
            (f"{TINY_MEMORY},reward=win", "greedy", {"never moved"}),
            (f"{SMALL_MEMORY},reward=margin", None, {"dense", "paid early"}),
            (f"{SMALL_MEMORY},reward=margin,recall=false", "greedy", {"dense", "paid early", "never moved"}),
            ("memory-solo:n_rows=2,n_cols=2", None, {"dense"}),
        ],
    )
    def test_every_seat_gets_its_whole_return(self, game, opponent, hard_cases):
        expected, collected, trained_on, met = {}, defaultdict(float), defaultdict(float), Counter()

        def note_the_score(*, episode, env, env_index, **_):
            played = env.envs[env_index].unwrapped
            points = dict(zip(played.possible_agents, played._batch.points[0].tolist(), strict=True))
            assert len(played.agents) == (1 if opponent else len(points))
            for seat in played.agents:
                expected[episode.id_, seat] = return_by_the_rules(game, points, seat, episode.env_t)

        with built(ppo_config(game, opponent).callbacks(on_episode_end=note_the_score)) as algorithm:
            for _ in range(10):  # Short samples, so that many games are cut in the middle.
                episodes = algorithm.env_runner.sample(num_timesteps=100)
                parts = [
                    (key, seat, part.get_return(), part.t_started, part.is_done, part.get_observations(slice(0, -1)))
                    for key, seat, part in parts_of(episodes)
                ]
                for part, rows in zip(parts, learner_rows(algorithm, episodes), strict=True):
                    key, seat, total, started, is_done, observed = part
                    assert np.array_equal(rows["observations"], observed["observations"])
                    assert rows["action_mask"][np.arange(len(rows["actions"])), rows["actions"]].all()
                    collected[key, seat] += total
                    trained_on[key, seat] += rows["rewards"].sum()
                    met["cut"] += started > 0
                    met["dense"] += np.count_nonzero(rows["rewards"]) > 1
                    if started == 0 and is_done:
                        assert rows["value_targets"][0] == pytest.approx(expected[key, seat], abs=1e-4)
                    if started == 0 and game.startswith("memory"):
                        taken = td.unflatten(rows["observations"][0], game)["taken"]
                        met["never moved"] += taken.all()
                        met["paid early"] += taken.any() and not taken.all()

        assert len(expected) > 50
        assert {key: collected.get(key) for key in expected} == pytest.approx(expected)
        assert {key: trained_on.get(key) for key in expected} == pytest.approx(expected)
        assert hard_cases | {"cut"} <= set(+met)

    @pytest.mark.parametrize("game", [SMALL_PAIRING, "memory:n_rows=2,n_cols=2"])
    def test_the_policy_comes_back(self, game, tmp_path):
        batch = td.make_batch(game, n_games=8, seed=0)
        batch.step(batch.action_mask.argmax(1))
        observed = batch.observation.astype(np.float32), batch.action_mask
        with built(ppo_config(game)) as algorithm:
            untrained = as_policy(algorithm)
            algorithm.train()
            policy = as_policy(algorithm)
            algorithm.get_module("learner").save_to_path(tmp_path)
            on_the_learner = of_module(algorithm.learner_group._learner.module)
        probabilities = policy.probabilities(*observed)
        assert not probabilities[batch.action_mask == 0].any()
        assert not np.allclose(probabilities, untrained.probabilities(*observed))
        for same in (on_the_learner, of_module(RLModule.from_checkpoint(tmp_path))):
            assert np.allclose(probabilities, same.probabilities(*observed))

        result = td.evaluate(game, policy, "optimal", games=2000, optimum=False)
        assert result.mean_return < 0
        if game == SMALL_PAIRING:  # In Memory no best response to a network is known.
            assert td.exploit(game, policy).exploitability >= -result.ci95[1]
        table = td.tournament(game, {"trained": policy, "random": "random"}, games=200)
        assert set(table.matrix) == {"trained", "random"}

    def test_the_policy_comes_back_without_a_local_runner(self):
        batch = td.make_batch(SMALL_PAIRING, n_games=8, seed=0)
        inputs = batch.observation.astype(np.float32), batch.action_mask
        with built(ppo_config(SMALL_PAIRING).env_runners(create_local_env_runner=False), n_runners=1) as algorithm:
            algorithm.train()
            assert algorithm.env_runner is None
            policy, on_the_learner = as_policy(algorithm), of_module(algorithm.learner_group._learner.module)
        assert np.allclose(policy.probabilities(*inputs), on_the_learner.probabilities(*inputs))

    def test_a_connector_needs_a_function_in_its_place(self):
        batch = td.make_batch(SMALL_PAIRING, n_games=8, seed=0)
        observations, masks = batch.observation.astype(np.float32), batch.action_mask
        config = ppo_config(SMALL_PAIRING).env_runners(env_to_module_connector=lambda *_: _Filter(multi_agent=True))
        with built(config) as algorithm:
            with pytest.raises(ValueError, match=r"_Filter.*preprocess="):
                as_policy(algorithm)
            with pytest.raises(ValueError, match=r"a connector.*preprocess="):
                as_policy(algorithm.get_module("learner"))
            doubling, plain = (as_policy(algorithm, preprocess=each) for each in (lambda x: 2 * x, lambda x: x))
        assert np.allclose(doubling.probabilities(observations, masks), plain.probabilities(2 * observations, masks))

    def test_a_policy_has_no_dropout_and_pickles_as_do_the_config_and_the_env(self, tmp_path):
        batch, config = td.make_batch(SMALL_PAIRING, n_games=8, seed=0), ppo_config(SMALL_PAIRING, ["max", "random"])
        inputs = batch.observation.astype(np.float32), batch.action_mask
        with built(pickle.loads(pickle.dumps(config))) as algorithm:
            module = algorithm.get_module("learner")
            expected = of_module(module).probabilities(*inputs)
            module.pi = torch.nn.Sequential(torch.nn.Dropout(), module.pi)
            policy = of_module(module.train())
        assert all(part.training for part in module.modules())
        env = RLlibEnv(config.env_config)
        env.reset(seed=0)
        code = "it[0].probabilities(*it[1]), str(it[2].reset()), it[3].policy_mapping_fn('player_0', None)"
        probabilities, first, module_id = in_another_process(code, (policy, inputs, env, config), tmp_path)
        assert np.allclose(probabilities, expected)
        assert (first, module_id) == (str(env.reset()), "learner")

    def test_as_policy_refuses_what_it_cannot_play(self):
        seats = {"player_0", "player_1"}
        config = ppo_config("pairing").multi_agent(policies=seats, policy_mapping_fn=lambda seat, *_, **__: seat)
        with built(config) as algorithm, pytest.raises(ValueError, match=r"get_module\('player_0'\)"):
            as_policy(algorithm)
        with pytest.raises(TypeError, match="not a str"):
            as_policy("checkpoint")


def of_module(module):
    with pytest.raises(ValueError, match=r"a module alone.*preprocess="):
        as_policy(module)
    return as_policy(module, preprocess=lambda x: x)


@contextmanager
def script(flags, log):
    """The script, running. It ends with the block, and so does all that it started."""
    command = [sys.executable, "train/rllib_ppo.py", "--seconds", str(PATIENCE), *flags.split()]
    # RLlib lines up the seats in the order of a set.
    environment = os.environ | {"PYTHONIOENCODING": "utf-8", "PYTHONHASHSEED": "0"}
    with (
        log.open("w") as errors,
        psutil.Popen(
            command, cwd=ROOT, env=environment, encoding="utf-8", stdout=subprocess.PIPE, stderr=errors
        ) as run,
    ):
        try:
            yield run
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [run, *run.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def assert_beats_random(process, log, capsys):
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, log.read_text()
    throughput, *lines = output.splitlines()[-1 - len(PICKERS) :]
    assert re.fullmatch(r"throughput: [1-9]\d* steps/s with --runners \d", throughput)
    results = [re.fullmatch(r"against (\w+) +([+-]\d\.\d{3}) ± (\d\.\d{3})", line).groups() for line in lines]
    lower_ends = {name: float(mean) - float(margin) for name, mean, margin in results}
    assert list(lower_ends) == PICKERS
    with capsys.disabled():
        print(f"\n{throughput}; {lines[PICKERS.index('random')]}")
    assert lower_ends["random"] > 0.1  # Well above zero, which an untrained network can pass by luck.


def wait_for(find, what, while_running):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert while_running.poll() is None, f"the process ended before {what}"
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.5)
    return found


def runners_on(node):
    found = []
    for child in psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "".join(child.cmdline()).startswith("ray::MultiAgentEnvRunner"):
                found.append(child)
    return found


@pytest.mark.slow
@pytest.mark.usefixtures("loopback_only")
class TestScript:
    @pytest.mark.parametrize("runners", [1, 2])
    def test_beats_random_after_training_against_a_picker(self, runners, tmp_path, capsys):
        log = tmp_path / "log"
        with script(f"--opponent random --runners {runners} --steps 6000", log) as process:
            assert_beats_random(process, log, capsys)

    def test_self_play_on_two_nodes_outlives_a_runner(self, cluster, tmp_path, capsys):
        address, head, worker = cluster
        log = tmp_path / "log"
        with script(f"--self-play --address {address} --runners 2 --steps 16000", log) as process:
            wait_for(lambda: "2 of 2 runners" in log.read_text(), "the first iteration", process)
            assert len(runners_on(head)) == 1
            (victim,) = runners_on(worker)
            victim.kill()
            wait_for(lambda: set(runners_on(worker)) - {victim}, "a new runner came", process)
            assert_beats_random(process, log, capsys)
