"""This module loads and calls the user's own code, which is named as `file.py:name` or `module:name`.

Each folder of such code becomes a package with a private name, so two files that both `import model` get their own.
That takes three parts:

- `_Folder` runs the folder's files with an `__import__` of its own, which turns `model` into `<private name>.model`.
- `_Finder` sees to it that the neighbours which are so imported run in the same way.
- `pickle` and `importlib` look for the plain name. `_Finder` gives them an alias, which lasts until the call into the
  user's code ends.
"""

import builtins
import hashlib
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType, TracebackType
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, known_name
from throwdown_env.support.files import user_path
from throwdown_env.support.sources import PACKAGE_FOLDER_NAMES

_PREFIX = "_throwdown_"
_OUR_PACKAGE = Path(__file__).parents[1]
_folders_by_package: dict[str, "_Folder"] = {}
_aliases: list[str] = []  # Neighbours that `pickle` or `importlib` asked for by their plain names, during this call.


class blamed_on:
    """This context manager surrounds each call of the user's code. An error then names whose code failed, and where.

    As it exits, it also takes all aliases out of `sys.modules`. It is a class, since `contextmanager` would cost as
    much as a move in a game does.
    """

    def __init__(self, culprit: str) -> None:
        self._culprit = culprit

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        while _aliases:
            sys.modules.pop(_aliases.pop(), None)
        if not isinstance(error, Exception):
            return
        message = f"{self._culprit} raised {type(error).__name__}: {error}"
        frame = traceback.extract_tb(trace)[-1]
        has_file = not frame.filename.startswith("<")
        if has_file and not Path(frame.filename).is_relative_to(_OUR_PACKAGE):
            message += f" ({frame.filename}, line {frame.lineno})"
        raise InputError(message) from error


def _top_level(module_name: str) -> str:
    return module_name.partition(".")[0]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class _Folder:
    """A folder of the user's code is imported as a package with a private name.

    The package is an object of its own, since each imported file becomes one of its attributes.
    """

    def __init__(self, path: Path) -> None:
        self.package_name = _PREFIX + _digest(bytes(path))
        self._search_path = [str(path)]  # The folder itself comes first.
        self._sys_path_before: list[str] | None = None  # It is set while one of the folder's files is being run.
        self.full_name = cache(self._full_name)

        package = ModuleType(self.package_name)
        package.__path__ = self._search_path
        package.__spec__ = ModuleSpec(self.package_name, None, is_package=True)
        sys.modules[self.package_name] = package
        _folders_by_package[self.package_name] = self

    def _full_name(self, name: str) -> str:
        """Return the name of the module that `import name` means in this folder."""
        top_level = _top_level(name)
        if top_level in sys.stdlib_module_names or top_level == "throwdown_env":
            return name
        neighbour = PathFinder.find_spec(top_level, self._search_path)
        if neighbour is None:
            return name
        is_alias = top_level in _aliases  # It is in `sys.modules` too, but not because the program has imported it.
        if self._keeps_plain_name(neighbour) and not is_alias:
            return name
        return f"{self.package_name}.{name}"

    def _keeps_plain_name(self, neighbour: ModuleSpec) -> bool:
        """Tell whether to leave a name to the ordinary import, although this folder holds `neighbour` of that name."""
        is_imported = neighbour.name in sys.modules
        if is_imported:
            ordinary = getattr(sys.modules[neighbour.name], "__spec__", None)
        else:
            ordinary = PathFinder.find_spec(neighbour.name)
        if ordinary is None:
            return False
        is_on_sys_path = self._search_path[0] in map(os.path.abspath, sys.path)
        neighbours_file = neighbour.origin  # A folder without `__init__.py` has none.
        ordinary_file = ordinary.origin
        if not neighbours_file:
            # Such a folder, as `wandb/`, hides no installed package. And on `sys.path`, an ordinary import finds it.
            return bool(ordinary_file) or is_on_sys_path
        # A module that the program imports from here too is shared with it.
        return ordinary_file == neighbours_file and (is_imported or is_on_sys_path)

    def _take_over_new_paths(self) -> None:
        """Move what this folder's code has added to `sys.path`, such as `../common`, to its own search path.

        Other folders then do not see it. Only nearby paths move, so a library's own additions stay. This runs before
        each import, which may need the path, and at the end of a file, which may add one after its last import.
        """
        if not self._sys_path_before:
            return
        home = Path(self._search_path[0])
        new_entries = [entry for entry in sys.path if entry not in self._sys_path_before]
        for entry in new_entries:
            added = Path(entry).resolve()
            is_nearby = added.is_relative_to(home.parent) or home.is_relative_to(added)
            is_installed = not PACKAGE_FOLDER_NAMES.isdisjoint(added.parts)
            if is_nearby and not is_installed:
                sys.path.remove(entry)
                self._search_path.append(str(added))
                self.full_name.cache_clear()

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """Import as `__import__` does, but give the folder's neighbours their private names."""
        self._take_over_new_paths()
        # A statement passes `None` or a tuple. `pickle` passes `[]`, and then seeks the plain name in `sys.modules`.
        is_from_pickle = fromlist == []
        is_relative = level != 0
        full_name = name if is_relative or is_from_pickle else self.full_name(name)
        module = builtins.__import__(full_name, globals, locals, fromlist, level)
        if fromlist or full_name == name:
            return module
        # `import a.b` binds `a`, but what came back is the folder's package.
        return sys.modules[f"{self.package_name}.{_top_level(name)}"]

    def execute(self, code: CodeType, module: ModuleType) -> None:
        """Run the code of one of the folder's files in its module."""
        namespace = vars(module)
        namespace["__builtins__"] = vars(builtins) | {"__import__": self._import}
        outer_sys_path = self._sys_path_before  # One file may be importing another.
        self._sys_path_before = outer_sys_path or sys.path.copy()
        try:
            exec(code, namespace)
        finally:
            self._take_over_new_paths()
            self._sys_path_before = outer_sys_path


@cache
def _folder_at(path: Path) -> _Folder:
    return _Folder(path)


def _folder_of(module_name: str) -> _Folder | None:
    """Return the folder that this module belongs to, or `None` if its name is not a private one."""
    return _folders_by_package.get(_top_level(module_name))


def _calling_folder() -> _Folder | None:
    """Return the folder of the innermost user's code on the stack, if there is any."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        folder = _folder_of(str(frame.f_globals.get("__name__")))
        if folder is not None:
            return folder
    return None


class _NeighbourLoader(SourceFileLoader):
    """This loader has a file run by its folder."""

    def exec_module(self, module: ModuleType) -> None:
        folder = _folder_of(self.name)
        code = self.get_code(self.name)
        assert folder is not None and code is not None
        folder.execute(code, module)


class _AliasLoader(Loader):
    """This loader puts a neighbour into `sys.modules` under its plain name."""

    def __init__(self, plain_name: str, private_name: str) -> None:
        self._plain_name = plain_name
        self._private_name = private_name

    def exec_module(self, module: ModuleType) -> None:
        # The blank `module` is dropped: an import returns whatever `sys.modules` holds after this.
        sys.modules[self._plain_name] = import_module(self._private_name)
        _aliases.append(self._plain_name)


class _Finder:
    """This finder on `sys.meta_path` finds a folder's modules, by their private names or by their plain ones."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if _folder_of(name) is not None:
            spec = PathFinder.find_spec(name, path)
            if spec is not None and isinstance(spec.loader, SourceFileLoader):
                spec.loader = _NeighbourLoader(name, spec.loader.path)
            return spec
        folder = _calling_folder()
        if folder is None:
            return None
        full_name = folder.full_name(name)
        if full_name == name:
            return None
        return ModuleSpec(name, _AliasLoader(name, full_name))


def _load_file(folder: _Folder, path: Path, content: bytes) -> ModuleType:
    """Return one module for each content: an edited file loads anew, and an unchanged one keeps its classes."""
    name = f"{folder.package_name}._{_digest(bytes(path) + content)}"
    if name in sys.modules:
        return sys.modules[name]
    spec = spec_from_file_location(name, path)
    assert spec is not None
    module = module_from_spec(spec)
    sys.modules[name] = module
    try:
        with blamed_on(f"loading {path.name}"):
            folder.execute(compile(content, path, "exec"), module)
    except BaseException:
        del sys.modules[name]
        raise
    return sys.modules[name]


class Origin(NamedTuple):
    """An origin says where code came from, with all that another process needs to load it again."""

    folder: Path
    source: str  # a module's name, or a file's name in the folder
    content: bytes | None = None  # of the file

    def module(self) -> ModuleType:
        """Return the code's module, and load it if this process has not done so."""
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        folder = _folder_at(self.folder)
        # Files may have come or gone since the last look.
        invalidate_caches()
        folder.full_name.cache_clear()
        if self.content is not None:
            return _load_file(folder, self.folder / self.source, self.content)
        with blamed_on(f"importing {self.source}"):
            return import_module(folder.full_name(self.source))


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
    public_names = []
    for candidate, value in vars(module).items():
        if not candidate.startswith("_") and not isinstance(value, ModuleType):
            public_names.append(candidate)
    # This returns a name that differs only in case or in `-` for `_`. If there is none, it raises the error itself.
    meant = known_name(name, public_names, f"name in {source}")
    raise InputError(f"{source} has no {name!r}; did you mean {meant!r}?")


def load(source: str, name: str) -> tuple[Any, Origin]:
    """Return what is called `name` in the user's file or module `source`, and where it came from."""
    origin = _origin_of(source)
    return attribute_named(origin.module(), name, source), origin


def name_of(code: object) -> str:
    """Return what results call a user's policy, class or function."""
    name = getattr(code, "name", None) or getattr(code, "__name__", None)
    return name if isinstance(name, str) else type(code).__name__
