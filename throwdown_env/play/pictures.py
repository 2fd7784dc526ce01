"""These screens show pictures: in a window, or as an animated GIF."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.envs.window import Window, WindowClosed
from throwdown_env.errors import InputError, require_extra
from throwdown_env.play.screen import KEEP_PASSING, Left
from throwdown_env.support.files import write_under_free_name
from throwdown_env.support.progress import report

if TYPE_CHECKING:
    from throwdown_env.core.canvas import Box, Picture

MAX_PIXELS = 1_000_000_000  # over all frames: Pillow holds them in memory, at a byte each
_LAST_FRAME_SECONDS = 4
_SHORTEST_FRAME_SECONDS = 0.02  # Browsers slow down anything faster.


def _paint(scene: Scene, notes: Notes) -> "Picture":
    return spec_of(scene.game).paint(scene, notes)


def _clicked_action(targets: "dict[int, Box]", click: tuple[float, float] | None) -> int | None:
    """Return the action whose box holds the click, if there is a click and such a box."""
    if click is None:
        return None
    x, y = click
    for action, (left, top, right, bottom) in targets.items():
        if left <= x < right and top <= y < bottom:
            return action
    return None


class MouseScreen:
    """This `Prompter` is a window, in which a person moves by clicking."""

    def __init__(self, title: str, delay: float) -> None:
        self._window = Window(title)
        self._delay = delay

    @contextmanager
    def opened(self) -> Iterator["MouseScreen"]:
        """Lend the window to a block, and close it at the end. If the person closes it first, raise `Left`."""
        try:
            yield self
        except WindowClosed:
            raise Left from None
        finally:
            self._window.close()

    def _draw(self, scene: Scene, notes: Notes, *more_lines: str) -> "dict[int, Box]":
        """Show a frame, and return where to click for each action."""
        picture = _paint(scene, replace(notes, lines=[*notes.lines, *more_lines]))
        self._window.show(picture.image)
        return picture.targets

    def show(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes)
        self._window.linger(self._delay)

    def hold(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes, "Click or press Enter to go on.")
        self._window.wait()

    def ask(self, scene: Scene, notes: Notes) -> int:
        offer = " Or press P to keep passing." if notes.may_keep_passing else ""
        letter = "p" if notes.may_keep_passing else ""
        advice = scene.what_to_click()
        while True:
            targets = self._draw(scene, notes, advice + offer)
            answer = self._window.wait(letter=letter)  # the letter, the place of a click, or `None` for Enter
            if isinstance(answer, str):
                return KEEP_PASSING
            action = _clicked_action(targets, answer)
            if action is None:
                advice = f"That is no move. {scene.what_to_click()}"
                continue
            try:
                return scene.checked_move(action)
            except InputError as error:
                advice = f"{error}. Try again."

    def finish(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes, "Click or press Enter to close.")
        if self._window.is_seen:  # With a video driver that shows nothing, nobody could close it.
            with suppress(WindowClosed):
                self._window.wait()


class GifScreen:
    """This `Screen` writes a GIF.

    Until the game is over it paints only the first frame, for its size. So no time is spent on a game that is too long.

    Attributes:
        path: Where the GIF goes. If another file takes that name meanwhile, `finish` changes it to a free one.
    """

    def __init__(self, path: Path, delay: float) -> None:
        require_extra("render", "A GIF", "PIL")
        self.path = path
        self._delay = max(delay, _SHORTEST_FRAME_SECONDS)
        self._frames: list[tuple[Scene, Notes]] = []
        self._most_frames = 0

    def show(self, scene: Scene, notes: Notes) -> None:
        if not self._frames:
            width, height = _paint(scene, notes).image.size
            self._most_frames = MAX_PIXELS // (width * height)
        self._frames.append((scene, notes))
        if len(self._frames) > self._most_frames:
            raise InputError(
                f"this game is too long for a GIF, which holds at most {self._most_frames:,} frames of this size. "
                "Watch it live, or keep it with --save"
            )

    def finish(self, scene: Scene, notes: Notes) -> None:
        from PIL.Image import Quantize

        self.show(scene, notes)
        images = []
        for n_done, frame in enumerate(self._frames):
            image = _paint(*frame).image
            images.append(image.quantize(method=Quantize.MAXCOVERAGE))
            report("drawing", n_done / len(self._frames))
        milliseconds = [1000 * self._delay] * len(images)
        milliseconds[-1] = 1000 * _LAST_FRAME_SECONDS
        content = io.BytesIO()
        images[0].save(content, "GIF", save_all=True, append_images=images[1:], duration=milliseconds, loop=0)
        self.path = write_under_free_name(self.path, content.getvalue())
