"""Slow results, kept in the user's cache folder. An entry that cannot be trusted is computed again."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from throwdown_env.errors import InputError
from throwdown_env.support.files import user_path
from throwdown_env.support.tensor_file import Tensors, read_tensor_file, write_tensor_file

# Raise this whenever a solver, or a handcrafted agent, would give another result.
FORMAT_VERSION = 1


def cache_folder() -> Path:
    return user_path(os.environ.get("THROWDOWN_CACHE") or user_cache_path("throwdown", appauthor=False))


def cached(topic: str, question: dict[str, Any], compute: Callable[[], Tensors]) -> Tensors:
    key = json.dumps([topic, question], sort_keys=True)
    name = f"{topic}-v{FORMAT_VERSION}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.safetensors"
    path = cache_folder() / name
    with suppress(InputError):
        manifest, tensors = read_tensor_file(path, "cache", FORMAT_VERSION)
        if manifest.get("key") == key:
            return tensors
    tensors = compute()
    with suppress(OSError):  # A cache that cannot be written costs only time.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tensor_file(path, "cache", FORMAT_VERSION, {"key": key}, tensors)
    return tensors
