"""`render()` for all faces. Nothing that draws is loaded before the first frame."""

from typing import Any

import numpy as np
from gymnasium import logger

from throwdown_env.envs.window import NoDisplayError, Window, WindowClosed
from throwdown_env.errors import InputError, InputTypeError, known_name, require_extra
from throwdown_env.games.base import Game

RENDER_MODES = ["ansi", "rgb_array", "human"]
RENDER_FPS = 2


def checked_render_mode(render_mode: str | None) -> str | None:
    try:
        return None if render_mode is None else known_name(render_mode, RENDER_MODES, "render_mode")
    except InputError as error:  # SB3's make_vec_env does without a mode on a TypeError.
        raise InputTypeError(str(error)) from None


class Renderer:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._window: Window | None = None
        self._has_given_up = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def render(self, mode: str | None, state: np.ndarray, seat: int, fps: float) -> Any:
        """One state row, as far as `seat` may know it."""
        from throwdown_env.games.scene import Notes

        if mode == "human" and self._has_given_up:
            return None
        game = self._game
        scene = game.module("scene").scene(game, state, seat)
        if mode == "ansi":
            from rich.console import Console

            from throwdown_env.games.lettering import as_string, frame_for

            console = Console(force_jupyter=False)
            return as_string(frame_for(console, scene, Notes()), console)
        require_extra("render", f"render_mode={mode!r}", "PIL")
        image = game.module("picture").paint(scene, Notes()).image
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
