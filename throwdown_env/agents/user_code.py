"""Loading and calling the user's own code, named as `file.py:name` or `module:name`."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from throwdown_env.errors import InputError, known_name


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Name whose code failed, and where."""
    try:
        yield
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        elsewhere = frame.filename.startswith("<") or Path(frame.filename).parent == Path(__file__).parent
        place = "" if elsewhere else f" ({frame.filename}, line {frame.lineno})"
        raise InputError(f"{culprit} raised {type(error).__name__}: {error}{place}") from error


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    path = path.resolve()
    # One module for each content: an edited file loads anew, and an unchanged one keeps its classes.
    name = f"_throwdown_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = module_from_spec(spec)
        try:
            with blamed_on(f"loading {path.name}"), _importing_from(path.parent):
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def load(source: str, name: str) -> Any:
    if source.endswith(".py"):
        module = _load_file(Path(source).expanduser())
    else:
        with blamed_on(f"importing {source}"), _importing_from(Path.cwd()):
            module = import_module(source)
    if hasattr(module, name):
        return getattr(module, name)
    public = [each for each, value in vars(module).items() if each[0] != "_" and not isinstance(value, ModuleType)]
    meant = known_name(name, public, f"name in {source}")
    raise InputError(f"{source} has no {name!r}; did you mean {meant!r}?")
