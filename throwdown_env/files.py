"""Writing files so that none is ever left half written."""

import os
import uuid
from itertools import count
from pathlib import Path

from throwdown_env.errors import InputError


def require_writable_folder(folder: Path) -> None:
    """Refuse a folder that can be neither written to nor made. Nothing is created."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {folder}: no permission")


def require_new_file(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already: name a new file, or delete that one")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    require_writable_folder(path.parent)


def free_name(path: Path) -> Path:
    """`path`, or if that is taken, the first free one of `name-2`, `name-3` and so on."""
    candidates = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(each for each in candidates if not os.path.lexists(each))


def write_atomically(path: Path, content: bytes | str) -> None:
    """Afterwards `path` holds all of `content`, or else what it held before."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
