"""Decisions as a data set, their reward, and a text environment with an opponent."""

import re

import numpy as np
import pytest

import throwdown_env as td
from tests.text.players import first_legal, remembering

GAMES = [
    "pairing-open",
    "pairing-hidden:n_pieces=3,deck_size=6",
    "matchup:n_pieces=3",
    "sealed:n_pieces=4",
    "memory:n_rows=2",
    "memory-solo-no-recall:n_rows=2",
]


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("game", GAMES)
def test_rows_are_distinct_repeat_and_teach_something(game):
    rows = td.text_positions(game, 150, seed=1)
    assert rows == td.text_positions(game, 150, seed=1) != td.text_positions(game, 150, seed=2)
    assert len({str(row["prompt"]) for row in rows}) == 150
    for row in rows:
        assert min(row["regrets"]) == 0 < max(row["regrets"])
        assert [message["role"] for message in row["prompt"]] == ["user", "assistant"] * (len(row["prompt"]) // 2) + [
            "user"
        ]
        assert row["prompt"][-1]["content"].endswith(" ".join(f"[{move}]" for move in row["moves"]))
    assert td.text_reward([row["best"] for row in rows], **columns(rows)) == [0] * 150


def test_without_recall_a_best_move_follows_from_the_prompt():
    rows = td.text_positions("memory-solo-no-recall:n_rows=2,n_cols=2", 100)
    assert td.text_reward([remembering(row["prompt"]) for row in rows], **columns(rows)) == [0] * 100


def test_a_row_is_what_the_text_environment_says_and_pays():
    for row in td.text_positions("pairing-open:n_pieces=3,deck_size=6", 40):
        first = row["prompt"][0]["content"]
        if first.startswith("You are player_0") and len(row["prompt"]) == 1:
            hands = [[int(each) for each in hand.split()] for hand in re.findall(r"holds?: ([\d ]+)\.", first)]
            for move, regret in zip(row["moves"], row["regrets"], strict=True):
                env = td.make_text(row["game"], regret=True)
                env.reset(options={"hands": hands})
                assert env.last()[0] == first
                env.step(move)
                assert env.infos["player_0"]["regret"] == regret
            return
    pytest.fail("no row is an opening")


def test_the_splits_share_no_deal_whatever_the_seeds():
    def deals(split, seed):
        openings = (
            row["prompt"][0]["content"]
            for row in td.text_positions("pairing-open:n_pieces=3,deck_size=6", 200, seed, split=split)
        )
        return {
            tuple(re.findall(r"holds?: ([\d ]+)\.", text)) for text in openings if text.startswith("You are player_0")
        }

    train, test = deals("train", 0), deals("test", 1)
    assert min(len(train), len(test)) > 20
    assert not train & test


@pytest.mark.parametrize(
    ("game", "n_test"),
    [
        ("pairing-hidden:n_pieces=3,deck_size=6", 40),
        ("pairing-open:n_pieces=3,deck_size=5,shuffle=true", 100),
        ("pairing-open:n_pieces=3,deck_size=6", 100),
        ("memory-solo:n_rows=2,n_cols=3,stall_limit=2", 100),
    ],
)
def test_the_splits_share_no_prompt_whatever_the_seeds(game, n_test):
    train = {str(row["prompt"]) for row in td.text_positions(game, 4 * n_test, seed=0, split="train")}
    test = {str(row["prompt"]) for row in td.text_positions(game, n_test, seed=1, split="test")}
    assert (len(train), len(test)) == (4 * n_test, n_test)
    assert not train & test


@pytest.mark.parametrize(
    ("game", "arguments", "cause"),
    [
        ("pairing-large", {}, "too large"),
        ("memory-large", {}, "too large"),
        ("pairing", {"n": 5000}, "has one deal, and too few distinct decisions"),
        ("pairing", {"n": 1, "split": "test"}, "has one deal, so it cannot be split .* Leave out split"),
        ("pairing", {"n": 1, "split": "train"}, "has one deal, so it cannot be split"),
        ("matchup:matrix=0.1 0.9/0.8 0.3", {"n": 1, "split": "test"}, "has one deal, so it cannot be split"),
        ("pairing:n_pieces=1", {"n": 1}, "too few distinct decisions .* reached none .* larger game"),
        ("pairing-open", {"n": 0}, "n must be"),
        ("pairing-open", {"split": "dev"}, "train, test"),
    ],
)
def test_what_cannot_be_made_is_refused(game, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        td.text_positions(game, **arguments)


@pytest.mark.parametrize(
    ("completion", "reward"),
    [
        ("<answer>[12]</answer>", -0.5),
        ([{"role": "assistant", "content": "<think>12?</think> 1"}], 0),
        ([{"role": "assistant", "content": [{"type": "text", "text": "[12]"}]}], -0.5),
        *(
            (each, -1.5)
            for each in ("", [], [{"role": "assistant", "content": None}], "[7]", "1 or 12", "<think>1", "<answer>[1")
        ),
        pytest.param("1 " * 300_000, -1.5, id="huge"),
    ],
)
def test_the_reward(completion, reward):
    assert td.text_reward([completion], ["pairing"], [["1", "12"]], [[0, 0.5]], prompts=None) == [reward]


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="equally long, not 2, 2, 1, 1"):
        td.text_reward(["1", "2"], "pairing", [["1"]], [[0]])
    with pytest.raises(ValueError, match="2 moves and 1 regrets"):
        td.text_reward(["1"], "pairing", [["1", "2"]], [[0]])


def play(env, seed):
    env.reset(seed=seed)
    seats, total, texts = set(), 0, []
    for seat in env.agent_iter():
        text, reward, is_over, _, info = env.last()
        seats, total, texts = seats | {seat}, total + reward, [*texts, text]
        env.step(None if is_over else info["legal_moves"][0])
    return seats, total, texts


@pytest.mark.parametrize(
    "game", ["pairing-open", "pairing:n_pieces=1", "memory-no-recall:n_rows=2,n_players=3,stall_limit=3"]
)
@pytest.mark.parametrize("opponent", ["random", "text"])
def test_an_opponent_takes_the_other_seats(game, opponent):
    env = td.make_text(game, opponent=td.text_agent(first_legal) if opponent == "text" else opponent)
    games = [play(env, seed) for seed in range(12)]
    assert games[0] == play(env, 0)
    assert {seat for seats, _, _ in games for seat in seats} == set(env.possible_agents)
    for seats, total, texts in games:
        assert len(seats) == 1
        assert total == pytest.approx(float(re.search(r"Your return is (\S+)\.$", texts[-1])[1]), abs=1e-4)


def test_against_optimal_the_loss_is_the_regret():
    env = td.make_text("pairing:reward=margin", opponent="optimal", seat=1, regret=True)
    env.reset(seed=0)
    losses = []
    for _ in env.agent_iter():
        _, reward, is_over, _, info = env.last()
        losses.append(reward + info["regret"])
        env.step(None if is_over else info["legal_moves"][0])
    assert env.possible_agents == ["player_1"]
    assert np.sum(losses) == -td.solve("pairing:reward=margin").value
    for arguments in ({"game": "pairing", "seat": 0}, {"game": "memory-solo", "opponent": "random"}):
        with pytest.raises(ValueError, match="opponent"):
            td.make_text(**arguments)


@pytest.mark.parametrize("completion", [[{"type": "text", "text": "[1]"}], [{"role": "assistant", "content": ["[1]"]}]])
def test_a_completion_in_another_format_is_refused(completion):
    with pytest.raises(ValueError, match="message"):
        td.text_reward([completion], "pairing", [["1"]], [[0]])
