"""This module writes a result as a folder: its numbers as JSON and CSV, and one self-contained HTML page."""

import base64
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from throwdown_env.errors import InputError, InputTypeError, require_extra
from throwdown_env.support.display import Block, Result, as_html
from throwdown_env.support.files import require_writable_folder, user_path, write_atomically

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

PAGE = "report.html"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; color: #222; }
h1 { overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #ddd; text-align: left; overflow-wrap: anywhere; }
th, .number { white-space: nowrap; }
.number { text-align: right; }
td small { display: block; font-size: .75rem; }
img { max-width: 100%; }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: 1rem; }
figure { margin: 0; }
figcaption { font-size: .9rem; }
"""


class Heading(NamedTuple):
    """A heading has level 2 or more, since the page's title has level 1."""

    text: str
    level: int = 2


class Image(NamedTuple):
    """An image is embedded in the page, so that the page needs no other file."""

    png: bytes
    description: str  # for a screen reader
    caption: str = ""


Section = Block | Heading | Image | list[Image]  # A list of images is shown as a gallery.


def _html(section: Section) -> str:
    if isinstance(section, Heading):
        return f"<h{section.level}>{escape(section.text)}</h{section.level}>"
    if isinstance(section, Image):
        encoded = base64.b64encode(section.png).decode()
        image = f'<img alt="{escape(section.description)}" src="data:image/png;base64,{encoded}">'
        return f"<figure>{image}<figcaption>{escape(section.caption)}</figcaption></figure>"
    if isinstance(section, list):
        images = "".join(_html(image) for image in section)
        return f'<div class="gallery">{images}</div>'
    return as_html(section)


def page(title: str, sections: Iterable[Section]) -> str:
    """Return the HTML of a whole page. All text is escaped."""
    body = "\n".join(_html(section) for section in sections)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
{body}
</html>
"""


def as_json(result: "DataclassInstance", format_version: int) -> str:
    """Return the text of a JSON file that holds the format's version and the result's fields."""
    content = {"format_version": format_version, **asdict(result)}
    return json.dumps(content, indent=2) + "\n"


class Reportable(Result):
    """`write_report` can write a result of this class as a folder.

    A subclass supplies `_FILES` and `_contents`. The underscores keep them out of a result's public members.
    """

    _FILES: ClassVar[tuple[str, ...]]  # the names of the report's files, with `PAGE` among them
    _DRAWS_WITH: ClassVar[str] = "matplotlib"  # the module that its pictures need

    def _contents(self) -> Sequence[str | bytes]:
        """Return the content of each of `_FILES`, in their order."""
        raise NotImplementedError


def _already_exists(path: Path) -> InputError:
    return InputError(f"{path} already exists: choose another folder")


def require_writable(folder: Path, kind: type[Reportable]) -> None:
    """Refuse a report that could not be written to this folder. Call it before the work is done, not after."""
    require_extra("render", f"The {kind.__name__.lower()} report", kind._DRAWS_WITH)
    require_writable_folder(folder)
    for name in kind._FILES:
        if (folder / name).exists():
            raise _already_exists(folder / name)


def write_report(result: Reportable, folder: str | os.PathLike[str]) -> Path:
    """Write a self-contained `report.html`, and the numbers beside it as JSON and CSV.

    Args:
        result: What `tournament`, `analyze`, `compare` or `benchmark` returned.
        folder: It is made if need be. A leading `~` is expanded.

    Returns:
        The path of `report.html`.

    Raises:
        InputError: The folder cannot be written to, or holds one of these files. Nothing is overwritten.
    """
    if not isinstance(result, Reportable):
        raise InputTypeError(
            f"a report is of what tournament, analyze, compare or benchmark returns, not of a {type(result).__name__}"
        )
    folder = user_path(folder)
    require_writable(folder, type(result))
    contents = result._contents()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in zip(result._FILES, contents, strict=True):
        try:
            write_atomically(folder / name, content, replace=False)
        except FileExistsError:  # Another report got here first.
            raise _already_exists(folder / name) from None
    return folder / PAGE
