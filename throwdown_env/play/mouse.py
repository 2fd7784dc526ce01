"""A game in a window."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.envs.rendering import Window, WindowClosed
from throwdown_env.errors import InputError
from throwdown_env.play.host import KEEP_PASSING, Left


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
