"""`render()` for all environments, and the window. Nothing that draws is loaded before the first frame."""

import os
import sys
import time
from typing import Any

import numpy as np
from gymnasium import logger

from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of
from throwdown_env.core.spec import GameSpec, Part
from throwdown_env.errors import InputError, InputTypeError, ThrowdownError, known_name, require_extra

_UNSEEN_DRIVERS = ("offscreen", "dummy")
_SIGNS_OF_A_DISPLAY = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
_SHARE_OF_THE_SCREEN = 0.9
_POLL_MILLISECONDS = 50  # Python sees Ctrl-C only between waits.
RENDER_FPS = 2
_PART_FOR_MODE: dict[str, Part] = {"ansi": "scene", "rgb_array": "paint", "human": "paint"}
RENDER_MODES = list(_PART_FOR_MODE)


class NoDisplayError(ThrowdownError, RuntimeError):
    """There is no screen to open a window on."""


class WindowClosed(Exception):
    """The user closed the window."""


class Window:
    """It can be resized, and the picture is scaled to fit. A process has one at a time."""

    def __init__(self, title: str) -> None:
        require_extra("render", "The window", "pygame", "PIL")
        if sys.platform == "linux" and not any(map(os.environ.get, _SIGNS_OF_A_DISPLAY)):
            raise NoDisplayError("there is no display to open a window on")  # SDL's own search prints errors.
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        os.environ.setdefault("SDL_MOUSE_FOCUS_CLICKTHROUGH", "1")
        import pygame

        self._pygame, self._title = pygame, title
        self._picture: Any = None
        self._corner, self._scale = (0, 0), 1.0
        try:
            pygame.display.init()
        except pygame.error as error:
            raise NoDisplayError(f"there is no display to open a window on ({error})") from None
        # Without a display, SDL quietly takes a driver that shows nothing. That is fine only if it was asked for.
        self.is_seen = pygame.display.get_driver() not in _UNSEEN_DRIVERS
        if not self.is_seen and not os.environ.get("SDL_VIDEODRIVER"):
            self.close()
            raise NoDisplayError("there is no display to open a window on")

    def show(self, image: Any) -> None:
        """Show a Pillow image."""
        pygame = self._pygame
        pygame.display.init()  # Another env may have closed it.
        if pygame.display.get_surface() is None or self._picture is None:
            width, height = pygame.display.get_desktop_sizes()[0]
            scale = min(1, _SHARE_OF_THE_SCREEN * width / image.width, _SHARE_OF_THE_SCREEN * height / image.height)
            pygame.display.set_mode((round(image.width * scale), round(image.height * scale)), pygame.RESIZABLE)
            pygame.display.set_caption(self._title)
        self._picture = pygame.image.frombytes(image.tobytes(), image.size, "RGB")
        self._repaint()

    def _repaint(self) -> None:
        pygame, screen = self._pygame, self._pygame.display.get_surface()
        assert screen is not None
        fitted = self._picture.get_rect().fit(screen.get_rect())
        self._corner, self._scale = fitted.topleft, max(1, fitted.width) / self._picture.get_width()
        screen.fill(self._picture.get_at((0, 0)))
        screen.blit(pygame.transform.smoothscale(self._picture, fitted.size), fitted)
        pygame.display.flip()

    def wait(self, seconds: float = float("inf"), letter: str = "") -> tuple[float, float] | str | None:
        """The place of a click in the picture, or `letter` if its key is pressed. Enter, space and time give `None`."""
        pygame, end = self._pygame, time.monotonic() + seconds
        while True:
            milliseconds = min(_POLL_MILLISECONDS, 1000 * (end - time.monotonic()))
            event = pygame.event.wait(max(1, int(milliseconds)))
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                raise WindowClosed
            if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
                return (event.pos[0] - self._corner[0]) / self._scale, (event.pos[1] - self._corner[1]) / self._scale
            if letter and key == pygame.key.key_code(letter):
                return letter
            if event.type in (pygame.VIDEORESIZE, pygame.WINDOWEXPOSED):
                self._repaint()
            is_late = event.type == pygame.NOEVENT and time.monotonic() >= end
            if is_late or key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_SPACE):
                return None

    def linger(self, seconds: float) -> None:
        """Let time pass. Clicks are dropped, so that none becomes a move later."""
        end = time.monotonic() + seconds
        while self.wait(end - time.monotonic()) or time.monotonic() < end:
            pass

    def close(self) -> None:
        self._pygame.display.quit()


def render_metadata(spec: GameSpec[Any]) -> dict[str, Any]:
    modes = [mode for mode, part in _PART_FOR_MODE.items() if spec.has(part)]
    return {"render_modes": modes, "render_fps": RENDER_FPS}


class Renderer:
    def __init__(self, game: Game, mode: str | None) -> None:
        try:
            self.mode = None if mode is None else known_name(mode, _PART_FOR_MODE, "render_mode")
        except InputError as error:  # SB3's make_vec_env does without a mode on a TypeError.
            raise InputTypeError(str(error)) from None
        if self.mode:
            spec_of(game).require(_PART_FOR_MODE[self.mode])
        self._game, self._has_given_up = game, False
        self._window: Window | None = None

    def warn_of_no_mode(self) -> None:
        logger.warn("render() draws nothing, as the env was made without a render_mode")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def render(self, mode: str | None, state: np.ndarray, seat: int, fps: float) -> Any:
        """One state row, as far as `seat` may know it."""
        from throwdown_env.core.scene import Notes

        if mode == "human" and self._has_given_up:
            return None
        game = self._game
        scene = spec_of(game).scene(game, state, seat)
        if mode == "ansi":
            from rich.console import Console

            from throwdown_env.core.scene import as_string, frame_for

            console = Console(force_jupyter=False)
            return as_string(frame_for(console, scene, Notes()), console)
        require_extra("render", f"render_mode={mode!r}", "PIL")
        image = spec_of(game).paint(scene, Notes()).image
        if mode == "rgb_array":
            return np.array(image)
        self._show(image, 1 / fps)
        return None

    def _show(self, image: Any, seconds: float) -> None:
        """Without a display, or once the user has closed the window, the program goes on unwatched."""
        try:
            self._window = self._window or Window(f"throwdown: {self._game.name}")
            self._window.show(image)
            self._window.linger(seconds * self._window.is_seen)
        except (NoDisplayError, WindowClosed) as reason:
            if isinstance(reason, NoDisplayError):
                logger.warn(f"render_mode='human' shows nothing: {reason}. 'ansi' and 'rgb_array' need none")
            self.close()
            self._has_given_up = True

    def close(self) -> None:
        if self._window:
            self._window.close()
        self._window = None
