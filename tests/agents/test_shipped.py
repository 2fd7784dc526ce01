import re
from pathlib import Path

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import PRESETS
from throwdown_env.agents.agent_file import FORMAT_VERSION, shipped_file
from throwdown_env.core.registry import resolve_game
from throwdown_env.support.files import read_tensor_file


@pytest.mark.parametrize("preset", PRESETS)
def test_each_has_a_card_with_the_command_that_made_it(preset):
    manifest, _ = read_tensor_file(shipped_file(resolve_game(preset)), "agent", FORMAT_VERSION)
    card = card_of(preset)
    assert manifest["game"] == preset
    assert f"throwdown train {preset} " in card
    assert f"--seed {manifest['seed']}" in card
    assert f"{manifest['steps']:,}" in card


def test_together_they_are_small():
    assert 0 < sum(shipped_file(resolve_game(preset)).stat().st_size for preset in PRESETS) < 5_000_000


@pytest.mark.parametrize("preset", ["pairing-large", "memory-large"])
def test_where_no_optimum_is_known_it_beats_every_handcrafted_agent(preset):
    matches = td.evaluate(preset, "ppo", games=2000).by_opponent
    assert len(matches) >= 3
    assert all(match.ci95[0] > 0 for match in matches)


def card_of(preset):
    return (Path(__file__).parents[2] / "agents" / f"{preset}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("preset", [name for name in PRESETS if name.startswith("pairing")])
def test_a_pairing_agent_is_as_strong_as_its_card_says(preset):
    rows = re.findall(r"^\| `(\w+)` \| (\S+) ± (\S+) \|", card_of(preset).replace("−", "-"), re.MULTILINE)
    matches = td.evaluate(preset, "ppo", [name for name, _, _ in rows], games=10_000, optimum=False).by_opponent
    assert len(rows) >= 5
    for (name, mean, reach), match in zip(rows, matches, strict=True):
        allowed = 2 * (float(reach) + match.ci95[1] - match.mean_return) + 0.002  # The card's figures are rounded.
        assert match.mean_return == pytest.approx(float(mean), abs=allowed), name


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["pairing", "pairing-hidden"])
def test_its_exploitability_is_the_one_on_its_card(preset):
    stated = re.search(r"exploitability is (\d(?:\.\d+)?)", card_of(preset))[1]
    assert round(td.exploit(preset, "ppo").exploitability, max(3, len(stated) - 2)) == float(stated)


def test_alone_it_is_near_the_fewest_turns():
    assert td.evaluate("memory-solo", "ppo", games=20_000).mean_turns < 12.45


def test_in_memory_it_nearly_draws_with_perfect_play():
    assert td.evaluate("memory", "ppo", "optimal", games=20_000).mean_return > -0.05


def returns_through_the_aec_env(game, opponent, n_games):
    env, agent, returns = td.make(game), td.make_agent("ppo", game, seed=0), np.zeros(n_games)
    env.reset(seed=0)
    for number in range(n_games):
        env.reset()
        agent.reset()
        for seat in env.agent_iter():
            _, reward, terminated, _, _ = env.last(observe=False)
            returns[number] += reward * (seat == "player_0")
            if terminated:
                env.step(None)
            elif seat == "player_0":
                env.step(agent.act(env.observe(seat)))
            else:
                env.step(opponent.act(env.observe(seat, **opponent.view)))
    return returns


def test_without_recall_it_is_near_the_fewest_turns_from_its_own_observations_alone():
    assert 16 - returns_through_the_aec_env("memory-solo-no-recall", None, 800).mean() < 12.45


def test_without_recall_it_beats_greedy_from_its_own_observations_alone():
    greedy = td.make_agent("greedy", "memory-no-recall", seed=0)
    returns = returns_through_the_aec_env("memory-no-recall", greedy, 400)
    assert returns.mean() - 2 * returns.std() / np.sqrt(len(returns)) > 0.5


def test_it_is_found_whatever_the_reward_or_history():
    assert td.make_agent("ppo", "pairing:deck_size=8,open_hands=false,reward=margin,history=true").name == "ppo"


@pytest.mark.parametrize("game", ["memory-no-recall:n_cols=5", "pairing:n_pieces=4"])
def test_a_game_without_one_is_told_how_to_train_one(game):
    with pytest.raises(ValueError, match=f"throwdown train {game}"):
        td.make_agent("ppo", game)
