"""This does `render()` for all environments. Nothing that draws is loaded before the first frame."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import logger

from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of
from throwdown_env.core.spec import GameSpec, Part
from throwdown_env.envs.window import NoDisplayError, Window, WindowClosed
from throwdown_env.errors import InputError, InputTypeError, known_name, require_extra

if TYPE_CHECKING:
    from PIL.Image import Image

    from throwdown_env.core.scene import Scene

Frame = str | np.ndarray | None  # for `ansi`, `rgb_array` and `human`

RENDER_FPS = 2
_PART_FOR_MODE: dict[str, Part] = {"ansi": "scene", "rgb_array": "paint", "human": "paint"}
RENDER_MODES = list(_PART_FOR_MODE)


def render_metadata(spec: GameSpec[Any]) -> dict[str, Any]:
    """Return the entries of an environment's `metadata` that tell how this game can be drawn."""
    modes = [mode for mode, part in _PART_FOR_MODE.items() if spec.has(part)]
    return {"render_modes": modes, "render_fps": RENDER_FPS}


def _checked_mode(mode: str | None, game: Game) -> str | None:
    if mode is None:
        return None
    try:
        known_mode = known_name(mode, _PART_FOR_MODE, "render_mode")
    except InputError as error:  # SB3's make_vec_env tries again without render_mode if it gets a TypeError.
        raise InputTypeError(str(error)) from None
    spec_of(game).require(_PART_FOR_MODE[known_mode])
    return known_mode


def _as_text(scene: "Scene") -> str:
    from rich.console import Console

    from throwdown_env.core.scene import Notes, as_string, frame_for

    console = Console(force_jupyter=False)
    return as_string(frame_for(console, scene, Notes()), console)


class Renderer:
    """A renderer draws the frames of one environment, and owns its window."""

    def __init__(self, game: Game, mode: str | None) -> None:
        self.mode = _checked_mode(mode, game)
        self._game = game
        self._window: Window | None = None
        self._has_given_up = False  # on the window

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def warn_of_no_mode(self) -> None:
        logger.warn("render() draws nothing, as the env was made without a render_mode")

    def render(self, mode: str | None, state: np.ndarray, seat: int, fps: float) -> Frame:
        """Draw one state row, as far as `seat` may know it."""
        from throwdown_env.core.scene import Notes

        if mode != self.mode:  # The environment's `render_mode` has been set since it was made.
            mode = _checked_mode(mode, self._game)
        if mode == "human" and self._has_given_up:
            return None
        spec = spec_of(self._game)
        scene = spec.scene(self._game, state, seat)
        if mode == "ansi":
            return _as_text(scene)
        require_extra("render", f"render_mode={mode!r}", "PIL")
        picture = spec.paint(scene, Notes())
        if mode == "rgb_array":
            return picture.pixels
        self._show_in_window(picture.image, 1 / fps)
        return None

    def _show_in_window(self, image: "Image", seconds: float) -> None:
        """Show a picture this long. Without a display, or once the window is closed, the program goes on unwatched."""
        try:
            if self._window is None:
                self._window = Window(f"throwdown: {self._game.name}")
            self._window.show(image)
            self._window.linger(seconds if self._window.is_seen else 0)
        except NoDisplayError as reason:
            logger.warn(f"render_mode='human' shows nothing: {reason}. 'ansi' and 'rgb_array' need none")
            self._give_up()
        except WindowClosed:
            self._give_up()

    def _give_up(self) -> None:
        self.close()
        self._has_given_up = True

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window = None
