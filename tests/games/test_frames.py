"""Rendering, in all modes."""

import pickle
import re
import subprocess
import sys
from itertools import combinations

import gymnasium
import numpy as np
import pygame
import pytest
from gymnasium.wrappers import RecordVideo
from pettingzoo.test import render_test

import throwdown_env as td
from tests.playing import PRESETS, random_moves
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.scene import Notes
from throwdown_env.games.memory import picture, scene
from throwdown_env.games.memory.faces import faces_of
from throwdown_env.games.memory.scene import Card
from throwdown_env.play.session import GameSession

EXTREMES = [
    "memory:n_rows=32,n_cols=32,symbols=64,n_players=64",
    "memory:n_rows=1,n_cols=1024,symbols=64",
    "memory:n_rows=1024,n_cols=1,symbols=64",
    "memory:n_rows=1,n_cols=2",
    "pairing:n_pieces=64,deck_size=256",
    "pairing:n_pieces=1",
    f"pairing:hands=0.30000000000000004 -1/{10**400} 2",
]


@pytest.fixture(autouse=True)
def _no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
@pytest.mark.parametrize("game", [*PRESETS, *EXTREMES], ids=lambda game: game[:50])
def test_it_draws_at_reset_and_the_first_move_changes_the_frame(game, mode):
    env = td.make(game, render_mode=mode)
    env.reset(seed=0)
    before = env.render()
    env.step(0)
    after = env.render()
    assert np.shape(before) == np.shape(after)
    assert not np.array_equal(before, after)
    assert mode == "ansi" or (max(after.shape) < 4096 and after.shape[0] % 2 == after.shape[1] % 2 == 0)


@pytest.mark.parametrize("module", [td.memory_v0, td.pairing_v0])
def test_pettingzoos_render_test(module):
    render_test(module.env)


@pytest.mark.parametrize("env_id", ["throwdown/Memory-v0", "throwdown/Pairing-v0"])
def test_record_video(env_id, tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = RecordVideo(gymnasium.make(env_id, render_mode="rgb_array"), str(tmp_path / "videos"))
    _, info = env.reset(seed=0)
    first, n_frames, finished = env.unwrapped.render(), 1, False
    while not finished:
        _, _, finished, _, info = env.step(int(info["action_mask"].argmax()))
        n_frames += 1
    env.close()
    with moviepy.VideoFileClip(str(next(tmp_path.glob("videos/*.mp4")))) as video:
        assert round(video.duration * video.fps) == n_frames
        assert abs(video.get_frame(0) - first.astype(int)).mean() < 4


@pytest.mark.parametrize("face", ["aec", "single", "vector"])
def test_the_window_follows_the_game_by_itself(face):
    def make(mode):
        if face == "aec":
            return td.make("memory", render_mode=mode)
        return (gymnasium.make if face == "single" else gymnasium.make_vec)("throwdown/Memory-v0", render_mode=mode)

    watched, twin = make("human"), make("rgb_array")
    for act in (lambda env: env.reset(seed=0), lambda env: env.step([15] if face == "vector" else 15)):
        act(watched)
        act(twin)
        on_screen = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
        assert (on_screen == twin.render()).all()
    pickle.dumps(watched)
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    assert watched.render() is None
    watched.reset()
    assert not pygame.display.get_init()
    watched.close()


def test_all_faces_differ_without_any_colour():
    faces = faces_of(resolve_game("memory:n_rows=13,n_cols=16"), 0)
    assert len({(face.symbol, face.color) for face in faces}) == 13 * 8
    for is_plain in (False, True):
        assert len({scene._face_text(face, is_plain).plain for face in faces}) == 13 * 8
    # In black and white, with the colour's own brightness taken away, on the smallest card.
    inked = [face._replace(color=face.color._replace(code="#000000")) for face in faces]
    cards = [np.array(picture._card_image(Card(face, True), 46).convert("L")) < 128 for face in inked]
    assert min((one != other).sum() for one, other in combinations(cards, 2)) >= 8


def test_faces_are_drawn_from_the_chosen_symbols_and_colours_and_vary_by_deal():
    game = resolve_game("memory:n_rows=2,n_cols=3,symbols=3 4 40,colors=0 2")
    deals = [faces_of(game, seed) for seed in range(30)]
    names = {re.sub(r"\d", "N", face.name) for faces in deals for face in faces}
    assert names == {"red star", "green star", "red heart", "green heart", "number N"}
    assert all(len({face.name for face in faces}) == 3 for faces in deals)


def test_a_wide_board_is_cut_to_the_terminal():
    scene = GameSession(resolve_game("memory:n_rows=2,n_cols=30"), (), 0).scene()
    lines = scene.draw(Notes(), 60, True).plain.splitlines()
    assert max(map(len, lines)) <= 60
    assert "".join(lines).count("::") == 60


@pytest.mark.parametrize("game", ["pairing-hidden:shuffle=true", "pairing:n_pieces=1", "pairing:hands=1 2 2 5/2 2 3 1"])
def test_the_past_pairings_add_up_to_the_score(game):
    env, rng = td.make(game, render_mode="ansi"), np.random.default_rng(0)
    for seed in range(10):
        env.reset(seed=seed)
        for _ in random_moves(env, rng):
            pass
        pairings = re.findall(r"(\d)([<=>])(\d)", env.render())
        assert all({"<": a < b, "=": a == b, ">": a > b}[sign] for a, sign, b in pairings)
        assert len(pairings) == resolve_game(game).n_pieces
        signs = [sign for _, sign, _ in pairings]
        assert [signs.count(">"), signs.count("<")] == [info["points"] for info in env.infos.values()]


@pytest.mark.slow
def test_nothing_that_draws_is_loaded_until_it_is_used():
    script = """
import sys, throwdown_env as td
loaded = lambda: [name for name in ("rich", "PIL", "pygame") if name in sys.modules]
for mode, expected in [(None, []), ("ansi", ["rich"]), ("rgb_array", ["rich", "PIL"])]:
    env, before = td.make("memory", render_mode=mode), loaded()
    env.reset(); env.step(0)
    assert loaded() == before
    mode and env.render()
    assert loaded() == expected, loaded()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_picture_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    env = td.make("memory", render_mode="rgb_array")  # SB3 asks for this mode unbidden, so making it must work.
    env.reset()
    with pytest.raises(ImportError, match=r'pip install "\.\[render\]"'):
        env.render()


def test_a_window_that_cannot_be_made_is_a_missing_display(monkeypatch):
    def refuse(*arguments):
        raise pygame.error("Couldn't create window")

    monkeypatch.setattr(pygame.display, "set_mode", refuse)
    with pytest.warns(UserWarning, match="shows nothing: there is no display"):
        td.make("memory", render_mode="human").reset(seed=0)
    assert not pygame.display.get_init()
