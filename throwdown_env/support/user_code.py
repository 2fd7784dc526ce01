"""Loading and calling the user's own code, named as `file.py:name` or `module:name`.

Each folder of such code is a package with a name of its own, so two files that both `import model` get their own.
"""

import builtins
import hashlib
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, known_name
from throwdown_env.support.files import user_path

_PREFIX = "_throwdown_"
_aliases: list[str] = []  # Neighbours that `pickle` or `importlib` asked for by their plain names, during this call.


class blamed_on:  # A class, since `contextmanager` would cost as much as a move does.
    """Call the user's code in this block. An error names whose code failed, and where."""

    def __init__(self, culprit: str) -> None:
        self._culprit = culprit

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        while _aliases:
            sys.modules.pop(_aliases.pop(), None)
        if isinstance(error, Exception):
            frame = traceback.extract_tb(trace)[-1]
            is_ours = frame.filename.startswith("<") or Path(frame.filename).is_relative_to(Path(__file__).parents[1])
            place = "" if is_ours else f" ({frame.filename}, line {frame.lineno})"
            raise InputError(f"{self._culprit} raised {type(error).__name__}: {error}{place}") from error


class _Folder(ModuleType):
    def __init__(self, path: Path) -> None:
        super().__init__(_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:16])
        self.__path__, self.__spec__ = [str(path)], ModuleSpec(self.__name__, None, is_package=True)
        self._path_before: list[str] | None = None
        self.full_name = cache(self._full_name)
        sys.modules[self.__name__] = self

    def _full_name(self, name: str) -> str:
        """What `import name` means in this folder. A module that the program imports from here too is shared."""
        top = name.partition(".")[0]
        own = top not in (*sys.stdlib_module_names, "throwdown_env") and PathFinder.find_spec(top, self.__path__)
        if not own:
            return name
        usual = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else PathFinder.find_spec(top)
        is_on_path = self.__path__[0] in map(os.path.abspath, sys.path)
        if own.origin:
            is_shared = usual and usual.origin == own.origin and (top in sys.modules or is_on_path)
        else:  # A folder without `__init__.py`, such as `wandb/`, hides no installed package.
            is_shared = usual and (usual.origin or is_on_path)
        return name if is_shared and top not in _aliases else f"{self.__name__}.{name}"

    def _take_in_new_paths(self) -> None:
        """What its code adds to `sys.path` nearby is for this folder alone. A library's own additions stay."""
        for entry in [each for each in sys.path if self._path_before and each not in self._path_before]:
            place, home = Path(entry).resolve(), Path(self.__path__[0])
            if (place.is_relative_to(home.parent) or home.is_relative_to(place)) and "site-packages" not in place.parts:
                sys.path.remove(entry)
                self.__path__.append(str(place))
                self.full_name.cache_clear()

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        self._take_in_new_paths()
        is_by_name = fromlist == []  # So `pickle` calls it, and then looks for the plain name in `sys.modules`.
        full_name = name if level or is_by_name else self.full_name(name)
        module = builtins.__import__(full_name, globals, locals, fromlist, level)
        return module if fromlist or full_name == name else sys.modules[f"{self.__name__}.{name.partition('.')[0]}"]

    def execute(self, code: Any, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        outer, self._path_before = self._path_before, self._path_before or sys.path.copy()
        try:
            exec(code, vars(module))
        finally:
            self._take_in_new_paths()
            self._path_before = outer


_folder: Callable[[Path], _Folder] = cache(_Folder)


def _folder_of(module_name: Any) -> _Folder | None:
    package = sys.modules.get(str(module_name).partition(".")[0])
    return package if isinstance(package, _Folder) else None


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if folder := _folder_of(self.name):
            folder.execute(self.get_code(self.name), module)
        else:
            sys.modules[self.name] = import_module(self.path)
            _aliases.append(self.name)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if _folder_of(name):
            spec = PathFinder.find_spec(name, path)
            if spec and isinstance(spec.loader, SourceFileLoader):
                spec.loader = _Loader(name, spec.loader.path)
            return spec
        callers = (_folder_of(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
        if (folder := next(filter(None, callers), None)) and (full_name := folder.full_name(name)) != name:
            return ModuleSpec(name, _Loader(name, full_name))
        return None


class Origin(NamedTuple):
    """Where code came from, with all that another process needs to load it again."""

    folder: Path
    source: str  # a module's name, or a file's name in the folder
    content: bytes | None = None  # of the file

    def module(self) -> ModuleType:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        invalidate_caches()
        (folder := _folder(self.folder)).full_name.cache_clear()
        if self.content is None:
            with blamed_on(f"importing {self.source}"):
                return import_module(folder.full_name(self.source))
        # One module for each content: an edited file loads anew, and an unchanged one keeps its classes.
        path = self.folder / self.source
        name = f"{folder.__name__}._{hashlib.sha256(bytes(path) + self.content).hexdigest()[:16]}"
        if name not in sys.modules:
            spec = spec_from_file_location(name, path)
            assert spec is not None
            sys.modules[name] = module = module_from_spec(spec)
            try:
                with blamed_on(f"loading {path.name}"):
                    folder.execute(compile(self.content, path, "exec"), module)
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


def attribute_named(module: ModuleType, name: str, source: str) -> Any:
    """Look up `name` in the user's module. If it is missing, the error suggests the nearest."""
    if hasattr(module, name):
        return getattr(module, name)
    public = [each for each, value in vars(module).items() if each[0] != "_" and not isinstance(value, ModuleType)]
    meant = known_name(name, public, f"name in {source}")
    raise InputError(f"{source} has no {name!r}; did you mean {meant!r}?")


def load(source: str, name: str) -> tuple[Any, Origin]:
    origin = _origin_of(source)
    return attribute_named(origin.module(), name, source), origin
