"""`play`, `watch` and `replay` through pipes."""

import json
import re

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.cli.running import refusal_of, text_of
from tests.play.seeded_deal import SEED, deal_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.play import pictures
from throwdown_env.play.session import GameSession

SOLO = "memory-solo:n_rows=2,n_cols=2"


@pytest.mark.parametrize("enter", ["", "\n"], ids=["moves alone", "with Enter"])
def test_piped_input_may_leave_out_the_enter_after_a_miss(enter):
    a, b = deal_of(SOLO)
    typed = f"\ufeff{a[0]}\r\n{b[0]}\n{enter}" + "\n".join([*a, *b])
    out = text_of("play", SOLO, "--seed", SEED, typed=typed)
    assert "That took 3 turns." in out
    assert "Try again" not in out
    assert "\x1b" not in out


@pytest.mark.parametrize("typed", ["", "q\n", " Quit \n"])
def test_leaving(typed):
    assert text_of("play", SOLO, typed=typed).endswith("Left the game.\n")


def test_a_game_of_one_turn_says_so():
    assert "That took 1 turn." in text_of("watch", "memory-solo:n_rows=1,n_cols=2", "random")


def test_a_quit_word_may_follow_a_byte_order_mark():
    assert "Try again" not in text_of("play", SOLO, typed="\ufeffq\n")


def test_the_end_of_an_overlong_line_is_not_played():
    out = text_of("play", SOLO, typed="x" * 8192 + "1,1\n")
    assert out.count("Try again") == 1
    assert "turn a second card" not in out


@pytest.mark.parametrize(
    "typed",
    ["2,11", "2 11", " 2x11 ", "2 X 11", "2×11", "2, 11", "(2,11)", "2;11", "2-11", "2\t11", "r2c11", "２，１１"],  # noqa: RUF001
)
def test_a_cell_as_people_type_it(typed):
    game = resolve_game("memory:n_rows=2,n_cols=12")
    assert GameSession(game, (), 0).scene().read_move(typed) == 22


@pytest.mark.parametrize("typed", ["11", "1,", "1,2,3", "a,b", "1.5,2", "-1,1", "1,-1", "1,5", "9" * 5000, "\x1b[2J"])
def test_anything_else_is_refused_with_a_short_printable_reason(typed):
    game = resolve_game("memory")
    with pytest.raises(ValueError, match=r"off the board|not a row and a column") as refusal:
        GameSession(game, (), 0).scene().read_move(typed)
    assert str(refusal.value).isprintable()
    assert len(str(refusal.value)) < 120


@pytest.mark.parametrize(
    ("arguments", "players"),
    [
        ("play memory", "human optimal"),
        ("play memory-solo", "human"),
        ("play memory greedy", "human greedy"),
        ("play memory greedy Human", "greedy human"),
        ("play memory-large", "human ppo ppo ppo"),
        ("play memory:n_players=3 human human", "human human greedy"),
        ("play memory:n_players=4 random forgetful", "human random forgetful forgetful"),
        ("play pairing-large", "human ppo"),
        ("play pairing:n_pieces=40", "human thrifty"),
        ("play pairing max first", "max first"),
        ("watch pairing", "optimal optimal"),
        ("watch memory-no-recall ppo", "ppo ppo"),
    ],
)
def test_who_sits_where(arguments, players, tmp_path):
    text_of(*arguments.split(), "--save", tmp_path / "game.json")
    assert json.loads((tmp_path / "game.json").read_text())["players"] == players.split()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("play memory human human human", "n_players=3"),
        ("play memory-solo human greedy", "has 1 seat"),
        ("play memory hmuan", "unknown memory agent"),
        ("play memory-large --hints", "--hints needs a solved game"),
        ("play pairing-large --hints", "--hints needs a solved game"),
        ("play memory --delay nan", "--delay"),
        ("play memory --save taken.gif", "exists already"),
        ("play memory --save no/game.json", "no folder"),
        ("watch memory human", "throwdown play"),
        ("watch game.json", "throwdown replay game.json"),
        ("watch memory --out taken.gif", "exists already"),
        ("watch memory --out game.mp4", "must end in .gif"),
        ("watch memory --out game.gif --window", "leave out one"),
        ("watch memory --out game.gif --save game.gif", "the same file"),
        ("replay game.json", "cannot read the record"),
    ],
)
def test_a_mistake_is_refused_before_the_game(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.gif").write_text("mine")
    assert cause in refusal_of(*arguments.split())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"taken.gif": "mine"}


def test_watch_draws_the_movers_probabilities_and_play_does_not():
    first_frame = text_of("watch", "memory:n_rows=2,n_cols=2", "random").split("to turn")[0]
    assert re.findall(r"\d+%", first_frame) == ["25%"] * 4
    assert " 5 [100%]" in text_of("watch", "pairing", "max").split("to reveal")[0]
    assert "%" not in text_of("play", "pairing-hidden", "max", "human")


def test_a_spectator_is_shown_every_card_that_has_been_turned_until_it_is_taken():
    frames = text_of("watch", "memory-solo-no-recall", "random", "--seed", SEED).split("\n\n    1 ")
    n_unseen = [frame.count("░░") for frame in frames]
    assert n_unseen == sorted(n_unseen, reverse=True)
    assert (n_unseen[0], n_unseen[-1]) == (16, 0)


def test_a_person_keeps_passing_until_something_new_happens(tmp_path):
    game, record = "memory:n_rows=2,n_cols=3,first_player=0", tmp_path / "game.json"
    a, b, c = deal_of(game)
    miss = [a[0], b[0]]
    typed = [*miss, *miss, "p", *miss, *miss, "p", *miss, a[0], c[0], "p", *miss, *miss, "p", "p"]
    out = text_of("play", game, "human", "human", "--seed", SEED, "--save", record, typed="\n".join(typed))
    assert out.count("'p' is not a row and a column") == 2  # Not before all have passed, and not after a new card.
    assert "That is pass 3 of the 60 in a row that end the game." in out
    assert "the stall rule ends the game" in out
    assert out.count("Press Enter") == 11
    assert len(json.loads(record.read_text())["actions"]) == 2 * (8 + 60)


def test_watch_leaves_out_the_passes_that_end_a_game_and_no_others(tmp_path):
    out = text_of("watch", "memory", "--seed", 3)
    assert re.findall(r"That is pass (\d+)", out) == ["1", "2", "3", "4"]
    assert "the stall rule ends the game.\nThe last passes are not shown." in out
    out = text_of("watch", "memory", "random", "--seed", 3, "--save", tmp_path / "game.json")
    assert "That is pass 9 " in out
    assert out.count(" to turn a ") == len(json.loads((tmp_path / "game.json").read_text())["actions"])


def test_the_stall_rule_is_named_when_it_ends_a_game():
    a, b = deal_of(SOLO)
    out = text_of("play", f"{SOLO},stall_limit=2", "--seed", SEED, typed=f"{a[0]}\n{b[0]}\n" * 3)
    assert "the stall rule ends the game" in out


@pytest.mark.parametrize("game", ["memory:n_rows=2,n_cols=3", "pairing-hidden:n_pieces=2"])
def test_a_gif_has_a_frame_for_each_move_and_a_replay_ends_alike(game, tmp_path):
    record = tmp_path / "game.json"
    text_of("watch", game, "random", "--seed", 1, "--out", tmp_path / "live.gif", "--save", record)
    text_of("replay", record, "--out", tmp_path / "again.gif")
    frames = []
    for name in ("live.gif", "again.gif"):
        with Image.open(tmp_path / name) as image:
            frames.append([np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)])
    live, again = frames
    assert len(live) == len(again) > len(json.loads(record.read_text())["actions"])
    assert (live[-1] == again[-1]).all()
    assert (live[0] != again[0]).any()  # Only the live game has probabilities to draw.


def test_a_game_too_long_for_a_gif_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 2_000_000)
    assert "too long for a GIF" in refusal_of("watch", "memory", "random", "--out", tmp_path / "game.gif")
    assert not list(tmp_path.iterdir())
