"""This module checks users' paths, and reads and writes our files.

No file is left half written or replaced by mistake, and reading one runs no code.
"""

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

Tensors = dict[str, np.ndarray]
JsonObject = dict[str, Any]  # Whoever reads one checks its values.

_HEADER_KEY = "throwdown"  # A safetensors file has our manifest under this key of its metadata.
# Code raises these when a part of a stored object is missing, or has the wrong type.
_SIGNS_OF_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`, which a shell leaves alone in quotes and after `--out=`."""
    return Path(os.path.expanduser(path))


def require_writable_folder(folder: Path) -> None:
    """Refuse a folder that can be neither written to nor made. Nothing is created."""
    folder_and_parents = (folder, *folder.absolute().parents)
    nearest = next(path for path in folder_and_parents if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {folder}: no permission")


def require_new_file(path: Path) -> None:
    """Refuse a path that is taken, or whose folder is missing or cannot be written to."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already: name a new file, or delete that one")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    require_writable_folder(path.parent)


def require_known_version(path: Path, header: Mapping[str, object], newest: int, key: str = "format_version") -> None:
    """Refuse a file whose header gives no version under `key`, or one that is newer than `newest`."""
    version = header.get(key)
    if type(version) is not int:
        raise InputError(f"{path} is damaged: its {key} is missing, or is not a whole number")
    if version > newest:
        raise InputError(
            f"{path} has the newer {key.replace('_', ' ')} {version}, and this release reads up to {newest}: "
            "upgrade throwdown-env"
        )


@contextmanager
def stored_json(path: Path, newest_version: int) -> Iterator[JsonObject]:
    """Read a JSON file, and give its object to the block.

    Raises:
        InputError: The file is too new or damaged. It also counts as damaged if the block finds a part of the object
            missing or of the wrong type.
        OSError: The file is missing, or cannot be read.
    """
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
        require_known_version(path, stored, newest_version)
        yield stored
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from None


def write_atomically(path: Path, content: bytes | str, replace: bool = True) -> None:
    """Write a file so that afterwards `path` holds all of `content`, or else what it held before.

    Args:
        path: The file.
        content: Text is written as UTF-8.
        replace: If false, the file must be new. Of several processes, only one can then write it. It is empty for an
            instant before it gets its content.

    Raises:
        OSError: Writing failed, and the error names `path`. It is a `FileExistsError` if the file had to be new.
    """
    data = content.encode() if isinstance(content, str) else content
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with interruptible(False):
            if not replace:
                path.touch(exist_ok=False)
            partial.replace(path)
    except OSError as error:
        # Given an errno, `OSError` makes the subclass that fits, such as `FileExistsError`.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_under_free_name(path: Path, content: bytes | str) -> Path:
    """Write to `path`, or if that is taken, to the first free one of `name-2`, `name-3` and so on.

    Returns:
        The file that was written.
    """
    candidate = path
    number = 1
    while True:
        with suppress(FileExistsError):
            write_atomically(candidate, content, replace=False)
            return candidate
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")


class DerivedFiles:
    """This class writes files that repeat what is safely stored elsewhere, so that failing to write one ends no work.

    On Windows a file cannot be replaced while another program, such as Excel, has it open.

    Args:
        reassurance: The end of each warning, such as "recording.json has the measurements".

    Attributes:
        not_written: The files whose latest write failed.
    """

    def __init__(self, reassurance: str) -> None:
        self._reassurance = reassurance
        self.not_written: set[Path] = set()

    def write(self, writer: Callable[..., None], path: Path, *contents: object) -> None:
        """Call `writer(path, *contents)`. A file that cannot be written gets one warning."""
        try:
            writer(path, *contents)
            self.not_written.discard(path)
        except OSError as error:
            if path not in self.not_written:
                warn(f"warning: cannot write {path} for now ({error.strerror or error}); {self._reassurance}")
            self.not_written.add(path)


def _checksum(manifest: JsonObject, tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for name in sorted(tensors):
        tensor = tensors[name]
        digest.update(f"{name}{tensor.dtype}{tensor.size}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def write_tensor_file(path: Path, kind: str, version: int, manifest: JsonObject, tensors: Tensors) -> None:
    """Write a safetensors file. Its header holds the kind, the format version, the manifest and a checksum."""
    contiguous = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    # The checksum is of the header as a reader will see it: JSON turns whole-number keys into text, which sorts apart.
    header = json.loads(json.dumps({"kind": kind, "format_version": version, **manifest}))
    header["sha256"] = _checksum(header, contiguous)
    content = safetensors.numpy.save(contiguous, metadata={_HEADER_KEY: json.dumps(header)})
    write_atomically(path, content)


def _read_manifest(path: Path, metadata: Mapping[str, str], kind: str, newest_version: int) -> JsonObject:
    """Return the manifest in a safetensors file's metadata. Refuse one of another kind, or of a newer version."""
    if _HEADER_KEY not in metadata:
        raise InputError(f"{path} is not a throwdown {kind} file: its header has no manifest")
    manifest = json.loads(metadata[_HEADER_KEY])
    if manifest["kind"] != kind:
        raise InputError(f"{path} is not a throwdown {kind} file: its kind is {manifest['kind']!r}")
    require_known_version(path, manifest, newest_version)
    return manifest


def read_tensor_file(path: Path, kind: str, newest_version: int) -> tuple[JsonObject, Tensors]:
    """Return the manifest, with its `kind` and `format_version`, and the tensors that `write_tensor_file` wrote.

    Raises:
        InputError: The file cannot be read, is of another kind, is too new, or is damaged.
    """
    try:
        with safe_open(path, framework="numpy") as file:
            manifest = _read_manifest(path, file.metadata() or {}, kind, newest_version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except (SafetensorError, *_SIGNS_OF_DAMAGE) as error:
        raise InputError(f"{path} is cut short, damaged or no {kind} file ({error})") from None
    stored_checksum = manifest.pop("sha256", None)
    if stored_checksum != _checksum(manifest, tensors):
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    return manifest, tensors
