"""The folder of a user's code. Two entries may each `import model`, and each must get its own."""

import os
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

_IMPORT_STATE = threading.RLock()  # `sys.path` and `sys.modules` belong to all threads.
_NEVER_HIDDEN = {*sys.stdlib_module_names, "__main__", "throwdown_env"}


def _with_submodules(packages: set[str]) -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] in packages] if packages else []


class CodeFolder:
    """Its modules are in `sys.modules`, and it is on `sys.path`, only while its code runs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._roots = [str(folder)]  # and what its code has added to `sys.path`
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        self._is_entered = False

    def refresh(self) -> None:
        """Look again at which modules the folder offers."""
        invalidate_caches()
        self._names = {module.name for module in pkgutil.iter_modules(self._roots)} - _NEVER_HIDDEN

    def _root_of(self, name: str) -> str | None:
        """The root that the loaded top-level module `name` came from, if it is one of ours."""
        spec = getattr(sys.modules.get(name), "__spec__", None)
        places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
        return next((root for place in places if (root := os.path.dirname(place)) in self._roots), None)

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _IMPORT_STATE:
            if self._is_entered:
                yield
                return
            clashes = {name for name in self._names if name in sys.modules and not self._root_of(name)}
            clashes |= {name for name in self._modules if name in sys.modules and "." not in name}
            hidden = {name: sys.modules.pop(name) for name in _with_submodules(clashes)}
            sys.modules.update(self._modules)
            n_loaded, path, self._is_entered = len(sys.modules), sys.path.copy(), True
            sys.path[:0] = self._roots
            try:
                yield
            finally:
                self._is_entered = False
                self._restore_path(path)
                if len(sys.modules) != n_loaded:
                    self._claim_modules(n_loaded, clashes)
                for name in self._modules:
                    sys.modules.pop(name, None)
                sys.modules.update(hidden)

    def _restore_path(self, before: list[str]) -> None:
        for entry in [entry for entry in sys.path if entry not in before and entry not in self._roots]:
            place = Path(entry).resolve()
            is_near = place.is_relative_to(self._folder.parent) or self._folder.is_relative_to(place)
            if not is_near or "site-packages" in place.parts:  # A library's own doing, which must last.
                before.append(entry)
                continue
            self._roots = list(dict.fromkeys([entry, os.path.abspath(entry), *self._roots]))
            self.refresh()
        sys.path[:] = before

    def _claim_modules(self, n_loaded_before: int, clashes: set[str]) -> None:
        """Modules that the program itself could import under the same name stay shared with it."""
        shared_roots = set(map(os.path.abspath, sys.path))
        packages = {name.partition(".")[0] for name in self._modules} | (clashes & sys.modules.keys())
        for name in list(sys.modules)[n_loaded_before:]:
            if "." not in name and (root := self._root_of(name)) and root not in shared_roots:
                packages.add(name)
        self._modules = {name: sys.modules[name] for name in _with_submodules(packages)}


code_folder = cache(CodeFolder)
