"""Safetensors files with a versioned JSON manifest and a checksum in the header. Reading runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from throwdown_env.errors import InputError
from throwdown_env.support.files import require_known_version, write_atomically

_HEADER_KEY = "throwdown"

Tensors = dict[str, np.ndarray]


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
