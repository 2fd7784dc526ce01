"""Games by mouse, through SDL's own event queue."""

import json
import os
import subprocess
import sys

import numpy as np
import pygame
import pytest

from tests.cli.running import refusal_of, text_of
from tests.play.seeded_deal import SEED, deal_of
from throwdown_env.play.pictures import MouseScreen


@pytest.fixture
def play(monkeypatch, tmp_path):
    """Run `play --window`. Each time that it waits, the next step happens: a click on an action, or an event."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def run(steps, *arguments, size=None):
        steps, frames, draw = list(steps), [], MouseScreen._draw

        def drawing(self, scene, notes, *more):
            if size and frames:
                pygame.display.set_mode(size)
            targets = draw(self, scene, notes, *more)
            surface = pygame.display.get_surface()
            frames.append((" ".join([*notes.lines, *more]), pygame.surfarray.array3d(surface)))
            if more and steps:
                step = steps.pop(0)
                if isinstance(step, int):
                    picture = self._window._picture.get_rect()
                    place, (left, top, right, bottom) = picture.fit(surface.get_rect()), targets[step]
                    middle = np.array([left + right, top + bottom]) / 2 * place.width / picture.width
                    step = click(*(middle + place.topleft))
                pygame.event.post(step)
            else:
                assert not more or scene.mover is None, "the game waits, and no step is left"
            return targets

        monkeypatch.setattr(MouseScreen, "_draw", drawing)
        record = tmp_path / "game.json"
        out = text_of("play", *arguments, "--window", "--seed", SEED, "--delay", 0, "--save", record)
        assert not steps
        assert not pygame.display.get_init()
        return out, frames, json.loads(record.read_text())

    return run


def click(x, y):
    return pygame.event.Event(pygame.MOUSEBUTTONDOWN, pos=(int(x), int(y)), button=pygame.BUTTON_LEFT)


@pytest.mark.parametrize("size", [None, (900, 300)], ids=["as opened", "resized"])
def test_a_whole_game_of_memory_with_wrong_clicks(play, size):
    game = "memory:n_rows=2,n_cols=3,first_player=0"
    a, b, c = ([int(cell[0]) * 3 + int(cell[2]) - 4 for cell in pair] for pair in deal_of(game))
    enter = pygame.event.Event(pygame.KEYDOWN, key=pygame.K_RETURN)
    steps = [a[0], click(2, 2), a[0], b[0], enter, *a, a[0], b[0], c[0], click(2, 2), *b, *c]
    out, frames, record = play(steps, game, "human", "human", size=size)
    assert record["actions"] == [a[0], b[0], *a, b[0], c[0], *b, *c]
    assert "Game over: player_0 (human) wins" in out
    said = [words for words, _ in frames]
    assert "That is no move" in said[2]
    assert "already face up" in said[3]
    assert "No pair" in said[4]
    assert "is taken" in said[8]
    if not size:  # The cards of the miss are white, and then gone.
        assert [(pixels == 255).all(2).sum() > 3000 for _, pixels in frames[4:6]] == [True, False]


def test_a_whole_pairing_game_against_an_agent(play):
    out, _, record = play([0, 3, 1, 2], "pairing:hands=1 5 6/2 3 4", "first", "--hints")
    assert record["points"] == [2, 1]
    assert "player_0 (human) wins" in out


def test_a_key_keeps_passing(play):
    game = "memory:n_rows=2,n_cols=2,first_player=0"
    miss = [*(int(pair[0][0]) * 2 + int(pair[0][2]) - 3 for pair in deal_of(game)), click(2, 2)]
    key = pygame.event.Event(pygame.KEYDOWN, key=pygame.K_p)
    out, frames, record = play([*miss * 3, key, click(2, 2), key], game, "human", "human")
    assert ["press P" in words for words, _ in frames[:10]] == [False] * 9 + [True]
    assert record["actions"] == miss[:2] * 41
    assert "tie" in out


def test_closing_the_window_leaves_the_game(play):
    out, _, record = play([0, pygame.event.Event(pygame.QUIT)], "memory-solo")
    assert "Left the game." in out
    assert (record["actions"], record["finished"]) == ([0], False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_window_says_so():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "XDG_RUNTIME_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-m", "throwdown_env", "play", "memory", "--window"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith("error: there is no display to open a window on. Without --window")


def test_without_the_extra_the_terminal_still_works_and_the_rest_says_what_is_missing(monkeypatch, tmp_path):
    for module in ("pygame", "PIL"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "has finished" in text_of("play", "memory-solo:n_rows=1,n_cols=2", typed="1,1\n1,2\n")
    assert 'pip install ".[render]"' in refusal_of("play", "memory", "--window")
    assert 'pip install ".[render]"' in refusal_of("watch", "memory", "--out", tmp_path / "game.gif")
