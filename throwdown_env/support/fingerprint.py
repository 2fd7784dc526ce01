"""Digests of functions and other objects that are equal from one process to the next.

A hash of their pickle would not be: it holds line numbers, the names of notebook cells, and ids that are drawn anew.
"""

import hashlib
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from enum import Enum
from itertools import pairwise
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.support.sources import code_within, imported_names, instructions_of, is_own_module, short_digest

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_LONGEST_VALUE = 24  # characters
_NAMESPACES = (Namespace, SimpleNamespace)
# What Python notes in a class, and what tells nothing about its behaviour.
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def is_users(module_name: str | None) -> bool:
    """Tell whether the user wrote this module. A script, a notebook and code from `exec` count."""
    module = sys.modules.get(str(module_name))
    return module is None or module_name == "__main__" or is_own_module(module)


def _is_setting(value: Any, module_name: str) -> bool:
    """Tell whether this variable of a module is plain data, or names code from elsewhere, as hyperparameters do.

    A thing such as a file, a network or a random generator is neither.
    """
    if isinstance(value, dict):
        return all(_is_setting(item, module_name) for item in value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return all(_is_setting(item, module_name) for item in value)
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        return value.__module__ != module_name
    if isinstance(value, _NAMESPACES) or is_dataclass(value):
        return hasattr(value, "__dict__") and _is_setting(vars(value), module_name)
    return isinstance(value, (*_SCALARS, Enum, PurePath, np.ndarray, np.generic))


class Place(NamedTuple):
    """Where a variable lies, in a module that another process can import."""

    module: str
    owner: str  # The class that has it, or empty if the module itself has.
    name: str


def _globals_read(code: CodeType) -> Iterator[tuple[str, str | None]]:
    """Yield each global name that this code reads, with the attribute that it then takes, if any."""
    for inner in code_within(code):
        for instruction, following in pairwise(instructions_of(inner)):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                takes_attribute = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                yield instruction.argval, following.argval if takes_attribute else None


class Fingerprint:
    """A fingerprint is the digest of an object, and of the code and the values that it reaches.

    Args:
        value: The object.
        is_followed: It tells by a module's name whether that module's code counts. Other code counts by its name alone.

    Attributes:
        digest: Of the object itself. It names the global variables that it reaches, without their values.
        variables: The digest of each of those variables, or its value if that is short, by its name.
        left_to_import: The names of those that lie in an importable module, and are no settings.
        script_definitions: The functions and classes among them that `__main__` defines, by their names.
        module_settings: The settings among them that lie in an importable module, or in one of its classes.
        imports: The modules that these functions import as they run.
    """

    def __init__(self, value: Any, is_followed: Callable[[str | None], bool] = is_users) -> None:
        self._is_followed = is_followed
        self.variables: dict[str, str] = {}
        self.script_definitions: dict[str, Any] = {}
        self.left_to_import: set[str] = set()
        self.module_settings: dict[Place, Any] = {}
        self.imports: set[str] = set()
        self._enclosing: list[int] = []  # The objects that are being described, since one may hold itself.
        self.digest = self._digest_of(value)

    @property
    def whole(self) -> str:
        """One digest of the object and of all its variables."""
        return short_digest(repr([self.digest, sorted(self.variables.items())]))

    def _digest_of(self, value: Any) -> str:
        if id(value) in self._enclosing:
            return "itself"
        self._enclosing.append(id(value))
        try:
            return short_digest(repr(self._description(value)))
        finally:
            self._enclosing.pop()

    def _description(self, value: Any) -> Any:
        if type(value) in _SCALARS:
            return value
        if type(value) in (list, tuple):
            return [self._digest_of(item) for item in value]
        if type(value) in (set, frozenset):
            return sorted(self._digest_of(item) for item in value)
        if type(value) is dict:
            return [self._digest_of(item) for item in value.items()]
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self._digest_of(value.co_consts)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, property):
            return self._digest_of([value.fget, value.fset])
        try:
            return self._instance(value)
        except Exception:  # It cannot be copied, as an open file cannot, so its kind is all that can be told.
            return type(value).__qualname__

    def _instance(self, value: Any) -> Any:
        if hasattr(value, "__wrapped__"):  # It is a static method, or a function that is cached or compiled.
            return self._digest_of(value.__wrapped__)
        if hasattr(type(value), "detach") and hasattr(value, "numpy"):  # A tensor's pickle holds its address.
            value = value.detach().cpu().double().numpy()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced
        return [self._digest_of(list(part) if isinstance(part, Iterator) else part) for part in reduced]

    def _note_if_defined_by_script(self, value: type | FunctionType) -> None:
        if value.__module__ == "__main__" and getattr(sys.modules["__main__"], value.__qualname__, None) is value:
            self.script_definitions[value.__qualname__] = value

    def _class(self, kind: type) -> Any:
        if not self._is_followed(kind.__module__):
            return kind.__module__, kind.__qualname__
        self._note_if_defined_by_script(kind)
        members = {name: member for name, member in vars(kind).items() if name not in _BOOKKEEPING}
        is_importable = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
        if is_importable and kind.__module__ != "__main__" and not issubclass(kind, Enum):
            for name, member in members.items():
                if not name.startswith("_") and not callable(member) and _is_setting(member, kind.__module__):
                    self.module_settings[Place(kind.__module__, kind.__qualname__, name)] = member
                    self._note_value(f"{kind.__module__}.{kind.__qualname__}.{name}", member)
        return kind.__qualname__, self._digest_of(kind.__bases__), self._digest_of(members)

    def _function(self, function: FunctionType) -> Any:
        enclosed = []
        for cell in function.__closure__ or ():
            try:
                enclosed.append(cell.cell_contents)
            except ValueError:  # The variable has no value yet.
                enclosed.append(None)
        self._note_if_defined_by_script(function)
        module_name = function.__globals__.get("__name__")
        if not self._is_followed(module_name):
            return module_name, function.__qualname__, self._digest_of(enclosed)
        self._note_imports(function)
        for name, attribute in _globals_read(function.__code__):
            self._note_variable(function.__globals__, name, attribute)
        return self._digest_of([function.__code__, function.__defaults__, function.__kwdefaults__, enclosed])

    def _note_imports(self, function: FunctionType) -> None:
        """Note the modules that it imports as it runs, and their variables whose names it mentions."""
        mentioned = {name for code in code_within(function.__code__) for name in code.co_names}
        for module_name in imported_names(function.__code__, function.__globals__.get("__package__")):
            self.imports.add(module_name)
            module = sys.modules.get(module_name)
            if module is not None and is_own_module(module):
                for name in sorted(mentioned):
                    self._note_variable(vars(module), name, None)

    def _note_variable(self, namespace: dict[str, Any], name: str, attribute: str | None) -> None:
        if name not in namespace or name.startswith("__"):  # It is built in, or says where the file lies.
            return
        value = namespace[name]
        module_name = str(namespace.get("__name__"))
        if isinstance(value, ModuleType) and attribute and self._is_followed(value.__name__):
            self._note_variable(vars(value), attribute, None)
            return
        label = name if module_name == "__main__" else f"{module_name}.{name}"
        is_importable = getattr(sys.modules.get(module_name), "__dict__", None) is namespace
        if is_importable and module_name != "__main__":
            if _is_setting(value, module_name):
                self.module_settings[Place(module_name, "", name)] = value
            else:
                self.left_to_import.add(label)
        if isinstance(value, _NAMESPACES) and attribute and label not in self.left_to_import:
            # Parsed arguments also hold those of the command, such as whether to resume.
            self._note_value(f"{label}.{attribute}", getattr(value, attribute, None))
        else:
            self._note_value(label, value)

    def _note_value(self, label: str, value: Any) -> None:
        if label in self.variables:
            return
        self.variables[label] = ""  # A function may call itself.
        is_short = type(value) in _SCALARS and len(repr(value)) <= _LONGEST_VALUE
        self.variables[label] = repr(value) if is_short else self._digest_of(value)
