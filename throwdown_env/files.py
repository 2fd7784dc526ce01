"""Writing files so that none is ever left half written."""

import os
import uuid
from pathlib import Path

from throwdown_env.errors import InputError


def require_writable_folder(folder: Path) -> None:
    """Refuse a folder that can be neither written to nor made. Nothing is created."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {folder}: no permission")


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
