"""A file of conversations, one JSON object in a line. It is only ever added to."""

import json
import os
from pathlib import Path
from typing import Any

from throwdown_env.errors import InputError
from throwdown_env.support.files import require_writable_folder
from throwdown_env.support.signals import interruptible

FORMAT_VERSION = 1
_KIND = "throwdown transcript"
_START = json.dumps({"kind": _KIND})[:-1].encode()


class Transcripts:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        require_writable_folder(self._path.parent)
        if path.exists():
            if not path.is_file() or not os.access(path, os.W_OK):
                raise InputError(f"cannot write transcripts to {path}")
            with path.open("rb") as file:
                if not _START.startswith(file.read(len(_START))):
                    raise InputError(f"{path} holds something other than transcripts: name another file")

    def add(self, fields: dict[str, Any]) -> None:
        line = json.dumps({"kind": _KIND, "format_version": FORMAT_VERSION, **fields}).encode() + b"\n"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with interruptible(False), self._path.open("a+b") as file:
            if file.tell():  # A full disk may have cut the last line short.
                file.seek(-1, os.SEEK_END)
                line = b"\n" * (file.read(1) != b"\n") + line
            file.write(line)
