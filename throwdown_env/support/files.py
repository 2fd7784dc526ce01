"""Users' paths and our files. None is left half written or replaced by mistake, and reading one runs no code."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from throwdown_env.errors import InputError
from throwdown_env.support.progress import warn
from throwdown_env.support.signals import interruptible

_HEADER_KEY = "throwdown"
Tensors = dict[str, np.ndarray]


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`, which a shell leaves alone in quotes and after `--out=`."""
    return Path(os.path.expanduser(path))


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


def require_known_version(path: Path, header: Mapping[str, Any], newest: int, key: str = "format_version") -> None:
    if type(header.get(key)) is not int:
        raise InputError(f"{path} is damaged: its {key} is missing, or is not a whole number")
    if header[key] > newest:
        raise InputError(
            f"{path} has the newer {key.replace('_', ' ')} {header[key]}, and this release reads up to {newest}: "
            "upgrade throwdown-env"
        )


@contextmanager
def stored_json(path: Path, newest_version: int) -> Iterator[dict[str, Any]]:
    """The file's object. If the block finds a part of it missing or of the wrong type, the file is called damaged."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
        require_known_version(path, stored, newest_version)
        yield stored
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from None


def write_atomically(path: Path, content: bytes | str, replace: bool = True) -> None:
    """Afterwards `path` holds all of `content`, or else what it held before.

    Args:
        path: The file.
        content: Text is written as UTF-8.
        replace: If false, the file must be new. Of several processes, only one can then write it.

    Raises:
        OSError: It names `path`. `FileExistsError` if the file had to be new.
    """
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        with interruptible(False):
            if not replace:
                path.touch(exist_ok=False)
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_under_free_name(path: Path, content: bytes | str) -> Path:
    """Write to `path`, or if that is taken, to the first free one of `name-2`, `name-3` and so on.

    Returns:
        The file that was written.
    """
    name, number = path, 1
    while True:
        with suppress(FileExistsError):
            write_atomically(name, content, replace=False)
            return name
        number += 1
        name = path.with_stem(f"{path.stem}-{number}")


class DerivedFiles:
    """Writes files that repeat what is safely stored elsewhere, so that failing to write one ends no work.

    On Windows a file cannot be replaced while another program, such as Excel, has it open.

    Attributes:
        not_written: The files whose latest write failed.
    """

    def __init__(self, reassurance: str) -> None:
        self._reassurance = reassurance
        self.not_written: set[Path] = set()

    def write(self, writer: Callable[..., None], path: Path, *contents: Any) -> None:
        """Call `writer(path, *contents)`. A file that cannot be written gets one warning."""
        try:
            writer(path, *contents)
            self.not_written.discard(path)
        except OSError as error:
            if path not in self.not_written:
                warn(f"warning: cannot write {path} for now ({error.strerror or error}); {self._reassurance}")
            self.not_written.add(path)


def _checksum(manifest: dict[str, Any], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(f"{name}{tensors[name].dtype}{tensors[name].size}".encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensor_file(path: Path, kind: str, version: int, manifest: dict[str, Any], tensors: Tensors) -> None:
    tensors = {name: np.array(array, order="C") for name, array in tensors.items()}
    manifest = {"kind": kind, "format_version": version, **manifest}
    header = json.dumps({**manifest, "sha256": _checksum(manifest, tensors)})
    write_atomically(path, safetensors.numpy.save(tensors, metadata={_HEADER_KEY: header}))


def read_tensor_file(path: Path, kind: str, newest_version: int) -> tuple[dict[str, Any], Tensors]:
    """The manifest and the tensors, found whole."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = (file.metadata() or {}).get(_HEADER_KEY)
            if header is None:
                raise InputError(f"{path} is not a throwdown {kind} file: its header has no manifest")
            manifest = json.loads(header)
            if manifest["kind"] != kind:
                raise InputError(f"{path} is not a throwdown {kind} file: its kind is {manifest['kind']!r}")
            require_known_version(path, manifest, newest_version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is cut short, damaged or no {kind} file ({error})") from None
    if manifest.pop("sha256", None) != _checksum(manifest, tensors):
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    return manifest, tensors
