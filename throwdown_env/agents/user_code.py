"""Loading and calling the user's own code, named as `file.py:name` or `module:name`."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from throwdown_env.agents.code_folder import code_folder
from throwdown_env.errors import InputError, known_name
from throwdown_env.support.files import user_path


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


class Origin(NamedTuple):
    """Where code came from, with all that another process needs to load it again. The default is a Python object."""

    folder: Path | None = None
    source: str = ""  # a module's name, or a file's name in the folder
    content: bytes | None = None  # of the file

    def entered(self) -> AbstractContextManager[None]:
        """While this lasts, imports find the code's neighbours."""
        return code_folder(self.folder).entered() if self.folder else nullcontext()

    def module(self) -> ModuleType:
        assert self.folder
        code_folder(self.folder).refresh()
        if self.content is None:
            with blamed_on(f"importing {self.source}"), self.entered():
                return import_module(self.source)
        # One module for each content: an edited file loads anew, and an unchanged one keeps its classes.
        path = self.folder / self.source
        name = f"_throwdown_{hashlib.sha256(bytes(path) + self.content).hexdigest()[:16]}"
        if name not in sys.modules:
            spec = spec_from_file_location(name, path)
            assert spec is not None
            sys.modules[name] = module = module_from_spec(spec)
            try:
                with blamed_on(f"loading {path.name}"), self.entered():
                    exec(compile(self.content, path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def _origin_of(source: str) -> Origin:
    if not source.endswith(".py"):
        return Origin(Path.cwd(), source)
    path = user_path(source)
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    path = path.resolve()
    return Origin(path.parent, path.name, path.read_bytes())


def load(source: str, name: str) -> tuple[Any, Origin]:
    origin = _origin_of(source)
    module = origin.module()
    if hasattr(module, name):
        return getattr(module, name), origin
    public = [each for each, value in vars(module).items() if each[0] != "_" and not isinstance(value, ModuleType)]
    meant = known_name(name, public, f"name in {source}")
    raise InputError(f"{source} has no {name!r}; did you mean {meant!r}?")
