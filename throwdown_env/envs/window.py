"""The window shows pictures with pygame, which is loaded only when one is opened.

The environments only show pictures in it. `play/pictures.py` also reads a person's clicks and keys from it.
"""

import math
import os
import sys
import time
from typing import TYPE_CHECKING

from throwdown_env.errors import ThrowdownError, require_extra

if TYPE_CHECKING:
    from PIL.Image import Image
    from pygame import Surface

_UNSEEN_DRIVERS = ("offscreen", "dummy")
_SIGNS_OF_A_DISPLAY = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
_SHARE_OF_THE_SCREEN = 0.9
_POLL_MILLISECONDS = 50  # Python sees Ctrl-C only between waits.


class NoDisplayError(ThrowdownError, RuntimeError):
    """There is no screen to open a window on."""


class WindowClosed(Exception):
    """The user closed the window."""


class Window:
    """A window shows one picture, scaled to fit when the user resizes it. A process has one window at a time.

    Attributes:
        is_seen: Whether it is on a screen. It is not if `SDL_VIDEODRIVER` names a driver that shows nothing.
    """

    def __init__(self, title: str) -> None:
        require_extra("render", "The window", "pygame", "PIL")
        may_have_display = any(os.environ.get(name) for name in _SIGNS_OF_A_DISPLAY)
        if sys.platform == "linux" and not may_have_display:
            raise NoDisplayError("there is no display to open a window on")  # SDL's own search prints errors.
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        os.environ.setdefault("SDL_MOUSE_FOCUS_CLICKTHROUGH", "1")
        import pygame

        self._pygame = pygame
        self._title = title
        self._picture: Surface | None = None
        self._corner = (0, 0)  # where the picture begins in the window
        self._scale = 1.0  # the window's pixels for each of the picture's
        try:
            pygame.display.init()
        except pygame.error as error:
            raise NoDisplayError(f"there is no display to open a window on ({error})") from None
        # Without a display, SDL quietly takes a driver that shows nothing. That is fine only if it was asked for.
        self.is_seen = pygame.display.get_driver() not in _UNSEEN_DRIVERS
        if not self.is_seen and not os.environ.get("SDL_VIDEODRIVER"):
            self.close()
            raise NoDisplayError("there is no display to open a window on")

    def show(self, image: "Image") -> None:
        """Show a Pillow image. The first one sets the window's size."""
        pygame = self._pygame
        pygame.display.init()  # Another env may have closed it.
        if pygame.display.get_surface() is None or self._picture is None:
            self._open(image.width, image.height)
        self._picture = pygame.image.frombytes(image.tobytes(), image.size, "RGB")
        self._repaint()

    def _open(self, width: int, height: int) -> None:
        """Open the window at this size, or smaller if the screen has no room for that."""
        pygame = self._pygame
        screen_width, screen_height = pygame.display.get_desktop_sizes()[0]
        scale = min(1, _SHARE_OF_THE_SCREEN * screen_width / width, _SHARE_OF_THE_SCREEN * screen_height / height)
        size = (round(width * scale), round(height * scale))
        try:
            pygame.display.set_mode(size, pygame.RESIZABLE)
        except pygame.error as error:  # On Windows, a missing desktop shows only here.
            self.close()
            raise NoDisplayError(f"there is no display to open a window on ({error})") from None
        pygame.display.set_caption(self._title)

    def _repaint(self) -> None:
        pygame = self._pygame
        surface = pygame.display.get_surface()
        picture = self._picture
        assert surface is not None and picture is not None
        fitted = picture.get_rect().fit(surface.get_rect())
        self._corner = fitted.topleft
        self._scale = max(1, fitted.width) / picture.get_width()
        background = picture.get_at((0, 0))
        surface.fill(background)
        surface.blit(pygame.transform.smoothscale(picture, fitted.size), fitted)
        pygame.display.flip()

    def _place_in_picture(self, x: int, y: int) -> tuple[float, float]:
        left, top = self._corner
        return (x - left) / self._scale, (y - top) / self._scale

    def wait(self, seconds: float = math.inf, letter: str = "") -> tuple[float, float] | str | None:
        """Wait for the user, at most this long.

        Returns:
            The place of a click in the picture, or `letter` if its key is pressed. Enter, space and the end of the
            time give `None`.

        Raises:
            WindowClosed: The user closed the window, or pressed Escape.
        """
        pygame = self._pygame
        deadline = time.monotonic() + seconds
        while True:
            milliseconds = min(_POLL_MILLISECONDS, 1000 * (deadline - time.monotonic()))
            event = pygame.event.wait(max(1, int(milliseconds)))  # With 0 it would wait for ever.
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                raise WindowClosed
            if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
                return self._place_in_picture(*event.pos)
            if letter and key == pygame.key.key_code(letter):
                return letter
            if key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_SPACE):
                return None
            if event.type in (pygame.VIDEORESIZE, pygame.WINDOWEXPOSED):
                self._repaint()
            if event.type == pygame.NOEVENT and time.monotonic() >= deadline:
                return None

    def linger(self, seconds: float) -> None:
        """Let time pass. Clicks are dropped, so that none becomes a move later."""
        deadline = time.monotonic() + seconds
        while True:
            click = self.wait(deadline - time.monotonic())
            if click is None and time.monotonic() >= deadline:
                return

    def close(self) -> None:
        self._pygame.display.quit()
