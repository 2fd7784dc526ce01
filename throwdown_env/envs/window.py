"""A window that shows pictures and reports clicks. pygame loads only when one is opened."""

import os
import sys
import time
from typing import Any

from throwdown_env.errors import ThrowdownError, require_extra

_UNSEEN_DRIVERS = ("offscreen", "dummy")
_SIGNS_OF_A_DISPLAY = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
_SHARE_OF_THE_SCREEN = 0.9
_POLL_MILLISECONDS = 50  # Python sees Ctrl-C only between waits.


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
