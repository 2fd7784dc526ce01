"""A user's algorithm is packed here, so that every worker runs the same code, as `python file.py` would.

A function that is named by text is imported in the worker under its module's own name, with its folder first on the
path. One that is given as an object travels as a pickle. Either way the user's own source files, unlike installed
libraries, are frozen in one `Snapshot` as the benchmark begins.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle

from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.experiments.keywords import checked_settings, keyword_defaults
from throwdown_env.experiments.recording import Identity, as_plain_data
from throwdown_env.support.files import user_path
from throwdown_env.support.fingerprint import Fingerprint
from throwdown_env.support.sources import Snapshot, Source, is_own_path
from throwdown_env.support.user_code import attribute_named, blamed_on, name_of
from throwdown_env.support.workers import Ask, Job, pickled_for_worker, run_jobs, worker_folder

_is_loading = False  # whether this process is importing an algorithm's module


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """Run a user's module-level code, which is blamed for any error and must not start a benchmark."""
    global _is_loading
    _is_loading = True
    try:
        with blamed_on(f"loading {what}"):
            yield
    finally:
        _is_loading = False


@cache
def _unpickled(content: bytes) -> tuple[object, dict[str, Any]]:
    """Unpickle a function once in each process. Return it, and the names that it needs in `__main__`."""
    with _loading("the function in a new process"):
        function, script_definitions, module_settings = pickle.loads(content)
        # An import gives a module's variables as its file has them, but the caller may have changed them.
        for place, value in module_settings.items():
            module = import_module(place.module)
            owner = getattr(module, place.owner) if place.owner else module
            setattr(owner, place.name, value)
    return function, script_definitions


def _installed_snapshot() -> Snapshot:
    return next(finder for finder in sys.meta_path if isinstance(finder, Snapshot))


@dataclass(frozen=True)
class Algorithm:
    """This holds all that a worker needs to run the user's function, as plain data that any executor can send.

    Attributes:
        name: The function's, which is its entry's by default.
        identity: What it is, as far as that is known before it runs.
        snapshot: The user's source files that it imports.
        folders: They go to the front of the worker's import path.
        argv: What it finds in `sys.argv`. For a function that was named by text, that is its file or module alone.
        module: For a function that was named by text, the module that has it.
        pickled_function: For one that was given as an object, what `_unpickled` takes.
        later_imports: The modules that this object imports as it runs.
        pickled_settings: Its keywords. They may need the snapshot to be unpickled.
    """

    name: str
    identity: Identity
    snapshot: Snapshot
    folders: list[str]
    argv: list[str]
    module: str = ""
    pickled_function: bytes = b""
    later_imports: list[str] = field(default_factory=list)
    pickled_settings: bytes = b""

    def prepare(self) -> dict[str, Any]:
        """Make a new process ready to import the algorithm, and return the names to put in its `__main__`.

        This is the `prepare` of each of its jobs.
        """
        sys.path[:0] = self.folders
        sys.argv = list(self.argv)
        self.snapshot.install(journal=worker_folder() / "imported")
        if not self.pickled_function:
            return {}
        _, script_definitions = _unpickled(self.pickled_function)
        return script_definitions

    def function(self) -> Callable[..., object]:
        """Load the function, in a process that is prepared."""
        if self.pickled_function:
            function, _ = _unpickled(self.pickled_function)
        else:
            source = Path(self.argv[0]).name
            with _loading(source):
                module = import_module(self.module)
            function = attribute_named(module, self.name, source)
        if not callable(function):
            raise InputTypeError(f"train must be a function of one argument, the run, not a {type(function).__name__}")
        return function

    def settings(self) -> dict[str, Any]:
        """Load its keywords, in a process that is prepared."""
        with _loading("the settings in a new process"):
            return pickle.loads(self.pickled_settings)

    def identity_so_far(self) -> Identity:
        """Tell what it is, with every own module that this prepared process has imported by now."""
        modules = {f"the module {name}": digest for name, digest in _installed_snapshot().digests().items()}
        return replace(self.identity, code=self.identity.code | modules)


def _module_name_for(file: Path) -> str:
    """Name the file's module by its stem, so that other processes, and later programs, can import it."""
    name = file.stem.replace(".", "_")
    is_taken = name in sys.stdlib_module_names or name == "__main__"
    return f"{name}_" if is_taken else name


def _from_text(text: str) -> Algorithm:
    source, _, name = text.rpartition(":")
    source = source.strip()
    name = name.strip()
    if not (source and name.isidentifier()):
        raise InputError(f"name the function that trains, as in file.py:train, not {text!r}")
    if source.endswith(".py"):
        return _from_file(user_path(source), name)
    return _from_module(source, name)


def _from_module(module: str, name: str) -> Algorithm:
    package = module.partition(".")[0]
    identity = Identity(f"{module}:{name}", settings={}, code={})
    return Algorithm(name, identity, Snapshot(own_package=package), folders=[os.getcwd()], argv=[module], module=module)


def _from_file(path: Path, name: str) -> Algorithm:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    file = path.resolve()
    module = _module_name_for(file)
    snapshot = Snapshot()
    with blamed_on(f"reading {file.name}"):
        snapshot.sources[module] = Source.read(file)
    identity = Identity(f"{module}:{name}", settings={}, code={})
    return Algorithm(name, identity, snapshot, folders=[str(file.parent)], argv=[str(file)], module=module)


def _from_object(function: object) -> Algorithm:
    fingerprint = Fingerprint(function)
    travelling = (function, fingerprint.script_definitions, fingerprint.module_settings)  # as `_unpickled` takes it
    pickled = pickled_for_worker(travelling, "the function")
    code = {"the function": fingerprint.digest}
    for variable, digest in sorted(fingerprint.variables.items()):
        is_seed = variable.rpartition(".")[2] == "seed"  # Runs that differ in it are of one algorithm.
        is_covered_by_its_module = variable in fingerprint.left_to_import
        if not is_seed and not is_covered_by_its_module:
            code[f"the global {variable}"] = digest
    inner = function.func if isinstance(function, partial) else function
    name = name_of(inner)
    module = getattr(inner, "__module__", "")
    identity = Identity(f"{module}:{name}", settings={}, code=code)
    import_path = [os.path.abspath(folder) for folder in sys.path]
    folders = [folder for folder in import_path if is_own_path(folder)]
    imports = sorted(fingerprint.imports)
    return Algorithm(name, identity, Snapshot(), folders, sys.argv, pickled_function=pickled, later_imports=imports)


def _with_settings(algorithm: Algorithm, settings: dict[str, Any]) -> Algorithm:
    # A setting may be a class that the caller's script defines. No module's digest covers that code.
    definitions = Fingerprint(settings).script_definitions
    code = {f"the definition of {name}": Fingerprint(value).whole for name, value in definitions.items()}
    identity = replace(algorithm.identity, code=algorithm.identity.code | code)
    return replace(algorithm, identity=identity, pickled_settings=pickled_for_worker(settings, "the settings"))


def _examine(algorithm: Algorithm, _ask: Ask) -> Algorithm:
    """Load the function in a worker, as a run will. Check its settings, and complete the snapshot."""
    function = algorithm.function()
    settings = checked_settings(function, algorithm.name, algorithm.settings())
    snapshot = _installed_snapshot()
    snapshot.add_later_imports(algorithm.later_imports)
    recorded_settings = as_plain_data(keyword_defaults(function) | settings)
    identity = replace(algorithm.identity_so_far(), settings=recorded_settings)
    return replace(algorithm, identity=identity, snapshot=snapshot, pickled_settings=cloudpickle.dumps(settings))


def load_algorithm(train: object, settings: Mapping[str, Any]) -> Algorithm:
    """Pack a function or `file.py:name`, and try it in a worker. Call it inside `signals.deferred`.

    Raises:
        InputError: It cannot be loaded, or does not take these settings.
        KeyboardInterrupt: A signal came meanwhile.
    """
    if _is_loading:
        raise InputError('loading this file would start a benchmark: put that under `if __name__ == "__main__":`')
    algorithm = _from_text(train) if isinstance(train, str) else _from_object(train)
    algorithm = _with_settings(algorithm, dict(settings))
    job = Job("", partial(_examine, algorithm), prepare=algorithm.prepare)
    outcome = run_jobs([job])[0]
    if outcome.was_stopped:
        raise KeyboardInterrupt
    if outcome.failure:
        raise InputError(outcome.failure)
    return outcome.result
