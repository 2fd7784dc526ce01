"""This module finds the user's own source files that some code imports, and imports them from a snapshot.

*Own* is all that lies neither in Python's library, nor among the installed packages, nor in this package.
"""

import dis
import hashlib
import linecache
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, find_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

_LIBRARY_FOLDERS = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])
PACKAGE_FOLDER_NAMES = {"site-packages", "dist-packages"}
_INIT = "__init__.py"


@cache
def is_own_path(path: str) -> bool:
    """Tell whether this file is the user's own."""
    resolved = Path(path).resolve()
    if PACKAGE_FOLDER_NAMES.intersection(resolved.parts):
        return False
    return not any(resolved.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def is_own_module(module: ModuleType) -> bool:
    """Tell whether this module comes from a Python file of the user's own."""
    # Some libraries' modules answer to any attribute, or load something to do so.
    path = vars(module).get("__file__")
    if not isinstance(path, str):
        return False
    return Path(path).is_absolute() and path.endswith(".py") and is_own_path(path)


def own_modules() -> list[ModuleType]:
    """List the user's own modules that this process has imported."""
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    return [module for module in modules if is_own_module(module)]


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


class Source(NamedTuple):
    """A source is a module's file as it was when it was read."""

    path: str
    text: str

    @classmethod
    def read(cls, path: str | Path) -> "Source":
        return cls(str(path), decode_source(Path(path).read_bytes()))

    def compiled(self) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)

    @property
    def is_package(self) -> bool:
        return Path(self.path).name == _INIT


def code_within(code: CodeType) -> Iterator[CodeType]:
    """Yield this code, and that of all functions and classes that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


def instructions_of(code: CodeType) -> list[dis.Instruction]:
    """List the instructions of this code, without the prefixes that only widen an argument."""
    return [instruction for instruction in dis.get_instructions(code) if instruction.opname != "EXTENDED_ARG"]


def imported_names(code: CodeType, package: str | None) -> Iterator[str]:
    """Yield the name of each module that an `import` statement of this code may load, also inside its functions."""
    for inner in code_within(code):
        instructions = instructions_of(inner)
        for position, instruction in enumerate(instructions):
            if instruction.opname != "IMPORT_NAME":
                continue
            # The two instructions before it load the number of leading dots, and the names after `from … import`.
            n_dots = instructions[position - 2].argval
            members = instructions[position - 1].argval or ()
            with suppress(ImportError):  # It has more dots than there are packages.
                module = resolve_name("." * n_dots + instruction.argval, package)
                yield module
                yield from (f"{module}.{member}" for member in members)


def _find_module_file(name: str, folders: Iterable[Path]) -> Path | None:
    """Return the file of the first package or module of this name in the folders, if there is one."""
    for folder in folders:
        for file in (folder / name / _INIT, folder / f"{name}.py"):
            if file.is_file():
                return file
    return None


def _files_that_import_runs(name: str) -> Iterator[tuple[str, Path]]:
    """Yield the name and the file of this module and of the packages that hold it, without importing any."""
    module, *inner_names = name.split(".")
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return
    if spec is None:
        return
    if spec.origin and spec.origin.endswith(".py"):
        yield module, Path(spec.origin)
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    for inner in inner_names:
        module = f"{module}.{inner}"
        file = _find_module_file(inner, folders)
        if file is not None:
            yield module, file
        folders = [folder / inner for folder in folders]


class _SourceLoader(SourceFileLoader):
    """This loader takes a module from the text that was read, whatever its file holds by now."""

    def __init__(self, name: str, source: Source) -> None:
        super().__init__(name, source.path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        # Tracebacks and `inspect.getsource` read this cache. An entry without a time is never read anew.
        lines = self._source.text.splitlines(keepends=True)
        linecache.cache[self.path] = (len(self._source.text), None, lines, self.path)
        return self._source.compiled()


class Snapshot:
    """A snapshot holds the user's own modules as they were at one moment. Once it is installed, `import` reads from it.

    A benchmark fills one in a first worker, and sends it to the worker of each run, which installs it. So editing a
    file during the benchmark changes none of its runs, and a worker on another machine needs none of the files.
    If an own module is missing here, it is read from its file and added when it is first imported.
    Unlike under `user_code`, a module keeps its name, and it keeps its `__file__`.

    Attributes:
        sources: Each module's path and text, by its name.
    """

    def __init__(self, own_package: str | None = None) -> None:
        self._own_package = own_package  # It counts as own even if it is installed.
        self._journal: Path | None = None
        self.sources: dict[str, Source] = {}

    def _is_own(self, name: str, path: str) -> bool:
        return name.partition(".")[0] == self._own_package or is_own_path(path)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_journal": None}  # It is a folder of one worker.

    def install(self, journal: Path) -> None:
        """Serve this process's imports.

        Args:
            journal: A folder in which each module that is added gets a note. Through it, `digests` learns what this
                process's children have imported.
        """
        journal.mkdir(exist_ok=True)
        self._journal = journal
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Find a module for `import`, as a finder on `sys.meta_path` does."""
        if name not in self.sources:
            spec = PathFinder.find_spec(name, path)
            if spec is None:
                # On another machine, a folder without `__init__.py` is known only from the modules in it.
                holds_sources = any(module.startswith(f"{name}.") for module in self.sources)
                return ModuleSpec(name, None, is_package=True) if holds_sources else None
            if not (isinstance(spec.loader, SourceFileLoader) and self._is_own(name, spec.loader.path)):
                return spec
            self.sources[name] = Source.read(spec.loader.path)
            self._note_in_journal(name)
        source = self.sources[name]
        return spec_from_file_location(name, source.path, loader=_SourceLoader(name, source))

    def _note_in_journal(self, name: str) -> None:
        """Leave an empty file whose name is that of the module, and its digest."""
        if self._journal is None:
            return
        digest = short_digest(self.sources[name].text)
        with suppress(FileNotFoundError):  # A child may outlive its run.
            (self._journal / f"{name}.{digest}").touch()

    def _add_files_of(self, name: str) -> None:
        """Add the own files that importing this name would run."""
        for module, path in _files_that_import_runs(name):
            if module not in self.sources and self._is_own(module, str(path)):
                self.sources[module] = Source.read(path)

    def _names_imported_by(self, module: str) -> list[str]:
        source = self.sources[module]
        package = module if source.is_package else module.rpartition(".")[0]
        try:
            return list(imported_names(source.compiled(), package))
        except SyntaxError:  # It is reported if that module is ever imported.
            return []

    def add_later_imports(self, names: Iterable[str] = ()) -> None:
        """Add the own modules among `names`, and all that the snapshot's modules may import, directly or not."""
        waiting = list(names)
        searched: set[str] = set()
        while waiting or self.sources.keys() - searched:
            for name in waiting:
                self._add_files_of(name)
            waiting = []
            for module in self.sources.keys() - searched:
                searched.add(module)
                waiting += self._names_imported_by(module)

    def digests(self) -> dict[str, str]:
        """Return each module's digest by its name, also of those that only a child process has imported."""
        digests = {name: short_digest(source.text) for name, source in self.sources.items()}
        if self._journal is not None:
            for note in sorted(self._journal.iterdir()):
                name, _, digest = note.name.rpartition(".")
                digests.setdefault(name, digest)
        return dict(sorted(digests.items()))
