"""`render()` for all environments. Nothing that draws is loaded before the first frame."""

from typing import Any

import numpy as np
from gymnasium import logger

from throwdown_env.core.game import Game
from throwdown_env.core.spec import GameSpec
from throwdown_env.envs.window import NoDisplayError, Window, WindowClosed
from throwdown_env.errors import InputError, InputTypeError, known_name, require_extra

RENDER_FPS = 2
_PART_FOR_MODE = {"ansi": "text", "rgb_array": "picture", "human": "picture"}
RENDER_MODES = list(_PART_FOR_MODE)


def render_metadata(spec: GameSpec) -> dict[str, Any]:
    modes = [mode for mode, part in _PART_FOR_MODE.items() if part in spec.parts]
    return {"render_modes": modes, "render_fps": RENDER_FPS}


class Renderer:
    def __init__(self, game: Game, mode: str | None) -> None:
        try:
            self.mode = None if mode is None else known_name(mode, _PART_FOR_MODE, "render_mode")
        except InputError as error:  # SB3's make_vec_env does without a mode on a TypeError.
            raise InputTypeError(str(error)) from None
        if self.mode:
            game.spec.require(_PART_FOR_MODE[self.mode])
        self._game, self._has_given_up = game, False
        self._window: Window | None = None

    def warn_of_no_mode(self) -> None:
        logger.warn("render() draws nothing, as the env was made without a render_mode")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def render(self, mode: str | None, state: np.ndarray, seat: int, fps: float) -> Any:
        """One state row, as far as `seat` may know it."""
        from throwdown_env.core.rendering.scene import Notes

        if mode == "human" and self._has_given_up:
            return None
        game = self._game
        scene = game.part("scene").scene(game, state, seat)
        if mode == "ansi":
            from rich.console import Console

            from throwdown_env.core.rendering.text import as_string, frame_for

            console = Console(force_jupyter=False)
            return as_string(frame_for(console, scene, Notes()), console)
        require_extra("render", f"render_mode={mode!r}", "PIL")
        image = game.part("picture").paint(scene, Notes()).image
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
