"""The screens that show pictures: a window, and an animated GIF."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.envs.rendering import Window, WindowClosed
from throwdown_env.errors import InputError, require_extra
from throwdown_env.play.host import KEEP_PASSING, Left
from throwdown_env.support.files import write_under_free_name
from throwdown_env.support.progress import report

MAX_PIXELS = 1_000_000_000  # over all frames: Pillow holds them in memory, at a byte each
_LAST_FRAME_SECONDS = 4
_SHORTEST_FRAME_SECONDS = 0.02  # Browsers slow down anything faster.


class MouseScreen:
    def __init__(self, title: str, delay: float) -> None:
        self._window, self._delay = Window(title), delay

    @contextmanager
    def opened(self) -> Iterator["MouseScreen"]:
        try:
            yield self
        except WindowClosed:
            raise Left from None
        finally:
            self._window.close()

    def _draw(self, scene: Scene, notes: Notes, *more: str) -> dict[int, tuple[int, int, int, int]]:
        picture = spec_of(scene.game).paint(scene, replace(notes, lines=[*notes.lines, *more]))
        self._window.show(picture.image)
        return picture.targets

    def show(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes)
        self._window.linger(self._delay)

    def hold(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes, "Click or press Enter to go on.")
        self._window.wait()

    def ask(self, scene: Scene, notes: Notes) -> int:
        advice = scene.what_to_click()
        while True:
            targets = self._draw(scene, notes, advice + " Or press P to keep passing." * notes.may_keep_passing)
            answer = self._window.wait(letter="p" * notes.may_keep_passing)
            if isinstance(answer, str):
                return KEEP_PASSING
            x, y = answer or (-1, -1)
            for action, (left, top, right, bottom) in targets.items():
                if left <= x < right and top <= y < bottom:
                    try:
                        return scene.checked_move(action)
                    except InputError as error:
                        advice = f"{error}. Try again."
                        break
            else:
                advice = f"That is no move. {scene.what_to_click()}"

    def finish(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes, "Click or press Enter to close.")
        if self._window.is_seen:  # Nobody could close a window that is not shown.
            with suppress(WindowClosed):
                self._window.wait()


class GifScreen:
    """It paints only once the game is over, so that one that is too long is refused before the slow part."""

    def __init__(self, path: Path, delay: float) -> None:
        require_extra("render", "A GIF", "PIL")
        self.path, self._delay = path, max(delay, _SHORTEST_FRAME_SECONDS)
        self._frames: list[tuple[Scene, Notes]] = []
        self._most_frames = 0

    def show(self, scene: Scene, notes: Notes) -> None:
        if not self._frames:
            width, height = spec_of(scene.game).paint(scene, notes).image.size
            self._most_frames = MAX_PIXELS // (width * height)
        self._frames.append((scene, notes))
        if len(self._frames) > self._most_frames:
            raise InputError(
                f"this game is too long for a GIF, which takes {self._most_frames:,} frames of this size. "
                "Watch it live, or keep it with --save"
            )

    def finish(self, scene: Scene, notes: Notes) -> None:
        from PIL.Image import Quantize

        self.show(scene, notes)
        images = []
        for number, frame in enumerate(self._frames):
            images.append(spec_of(scene.game).paint(*frame).image.quantize(method=Quantize.MAXCOVERAGE))
            report("drawing", number / len(self._frames))
        milliseconds = [1000 * self._delay] * (len(images) - 1) + [1000 * _LAST_FRAME_SECONDS]
        content = io.BytesIO()
        images[0].save(content, "GIF", save_all=True, append_images=images[1:], duration=milliseconds, loop=0)
        self.path = write_under_free_name(self.path, content.getvalue())
