"""A game as an animated GIF."""

import io
from pathlib import Path

from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.errors import InputError, require_extra
from throwdown_env.support.files import write_under_free_name
from throwdown_env.support.progress import report

MAX_PIXELS = 1_000_000_000  # over all frames: Pillow holds them in memory, at a byte each
_LAST_FRAME_SECONDS = 4
_SHORTEST_FRAME_SECONDS = 0.02  # Browsers slow down anything faster.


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
