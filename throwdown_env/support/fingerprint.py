"""This module gives functions and other objects digests that are equal from one process to the next.

A hash of their pickle would not be: it holds line numbers, the names of notebook cells, and ids that are drawn anew.
Users' runs store these digests on disk, so a change to any description here makes their code look edited.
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


def _is_written_by_user(module_name: str | None) -> bool:
    """Tell whether the user wrote this module. A script, a notebook and code from `exec` count."""
    module = sys.modules.get(str(module_name))
    return module is None or module_name == "__main__" or is_own_module(module)


def _is_setting(value: object, module_name: str) -> bool:
    """Tell whether this variable of a module is a hyperparameter.

    That is plain data, or code from another module, as in `ACTIVATION = torch.nn.ReLU`. A file, a network or a random
    generator is neither.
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
    """A place says where a variable lies, in a module that another process can import."""

    module: str
    owner: str  # The class that has it, or empty if the module itself has.
    name: str


def _globals_read(code: CodeType) -> Iterator[tuple[str, str | None]]:
    """Yield each global name that this code reads, with the attribute that it then takes, if any."""
    for inner in code_within(code):
        for instruction, following in pairwise(instructions_of(inner)):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                takes_attribute = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                attribute = following.argval if takes_attribute else None
                yield instruction.argval, attribute


def _enclosed_values(function: FunctionType) -> list[object]:
    """List the values of the variables in this function's closure."""
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # The variable has no value yet.
            values.append(None)
    return values


class Fingerprint:
    """A fingerprint digests an object, with the code and the global variables that it reaches.

    Compare `whole` to notice any edit, or `digest` and `variables` to tell what was edited. The other attributes say
    what another process needs besides the object's pickle, and `experiments/algorithm.py` sends that to its workers.
    Only the first attribute of a module is followed: `config.RATE` is, and `package.config.RATE` is not.

    Args:
        value: The object.
        is_followed: It tells by a module's name whether that module's code counts. Other code counts by its name alone.

    Attributes:
        digest: Of the object itself. It covers the names of its global variables, but not their values.
        variables: By name, each global variable's digest, or its value if that is short.
        module_settings: The hyperparameters that lie in an importable module, or in one of its classes. The program
            may have changed them since the import, so another process must be sent their values.
        left_to_import: The names of the other variables of importable modules. Another process imports them anew.
        script_definitions: By name, the functions and classes that `__main__` defines, which no import can give.
        imports: The modules that the reached functions import as they run.
    """

    def __init__(self, value: object, is_followed: Callable[[str | None], bool] = _is_written_by_user) -> None:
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
        """Return one digest of the object and of all its variables."""
        return short_digest(repr([self.digest, sorted(self.variables.items())]))

    def _digest_of(self, value: object) -> str:
        if id(value) in self._enclosing:
            return "itself"
        self._enclosing.append(id(value))
        try:
            return short_digest(repr(self._description(value)))
        finally:
            self._enclosing.pop()

    def _description(self, value: Any) -> object:
        """Return plain data whose `repr` stands for the value. Its parts are there as their digests."""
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
            return self._describe_function(value)
        if isinstance(value, type):
            return self._describe_class(value)
        if isinstance(value, property):
            return self._digest_of([value.fget, value.fset])
        try:
            return self._describe_instance(value)
        except Exception:  # It cannot be copied, as an open file cannot, so its kind is all that can be told.
            return type(value).__qualname__

    def _describe_instance(self, value: Any) -> object:
        """Describe an array by its content, and any other object by the parts that `pickle` would store."""
        if hasattr(value, "__wrapped__"):  # It is a static method, or a function that is cached or compiled.
            return self._digest_of(value.__wrapped__)
        if hasattr(type(value), "detach") and hasattr(value, "numpy"):  # A tensor's pickle holds its address.
            value = value.detach().cpu().double().numpy()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced
        digests = []
        for part in reduced:
            content = list(part) if isinstance(part, Iterator) else part
            digests.append(self._digest_of(content))
        return digests

    def _note_if_defined_by_script(self, value: type | FunctionType) -> None:
        if value.__module__ == "__main__" and getattr(sys.modules["__main__"], value.__qualname__, None) is value:
            self.script_definitions[value.__qualname__] = value

    def _describe_class(self, kind: type) -> object:
        if not self._is_followed(kind.__module__):
            return kind.__module__, kind.__qualname__
        self._note_if_defined_by_script(kind)
        members = {name: member for name, member in vars(kind).items() if name not in _BOOKKEEPING}
        self._note_class_settings(kind, members)
        return kind.__qualname__, self._digest_of(kind.__bases__), self._digest_of(members)

    def _note_class_settings(self, kind: type, members: dict[str, object]) -> None:
        """Note the public settings among the members, if another process can import this class."""
        module_name = kind.__module__
        is_importable = getattr(sys.modules.get(module_name), kind.__qualname__, None) is kind
        if not is_importable or module_name == "__main__" or issubclass(kind, Enum):
            return
        for name, member in members.items():
            if name.startswith("_") or callable(member):
                continue
            if _is_setting(member, module_name):
                self.module_settings[Place(module_name, kind.__qualname__, name)] = member
                self._note_value(f"{module_name}.{kind.__qualname__}.{name}", member)

    def _describe_function(self, function: FunctionType) -> object:
        enclosed = _enclosed_values(function)
        self._note_if_defined_by_script(function)
        module_name = function.__globals__.get("__name__")
        if not self._is_followed(module_name):
            return module_name, function.__qualname__, self._digest_of(enclosed)
        self._note_imports(function)
        for name, attribute in _globals_read(function.__code__):
            self._note_variable(function.__globals__, name, attribute)
        return self._digest_of([function.__code__, function.__defaults__, function.__kwdefaults__, enclosed])

    def _note_imports(self, function: FunctionType) -> None:
        """Note the modules that the function imports as it runs, and their variables whose names it mentions."""
        mentioned: set[str] = set()
        for code in code_within(function.__code__):
            mentioned.update(code.co_names)
        for module_name in imported_names(function.__code__, function.__globals__.get("__package__")):
            self.imports.add(module_name)
            module = sys.modules.get(module_name)
            if module is not None and is_own_module(module):
                for name in sorted(mentioned):
                    self._note_variable(vars(module), name, None)

    def _note_variable(self, namespace: dict[str, object], name: str, attribute: str | None) -> None:
        """Note a global variable that some code reads. Of a module or a namespace, note only the attribute taken."""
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
        is_imported_anew = label in self.left_to_import
        if isinstance(value, _NAMESPACES) and attribute and not is_imported_anew:
            # Only `args.rate` counts, since `args` also holds flags of the user's script, such as `--resume`.
            self._note_value(f"{label}.{attribute}", getattr(value, attribute, None))
        else:
            self._note_value(label, value)

    def _note_value(self, label: str, value: object) -> None:
        if label in self.variables:
            return
        self.variables[label] = ""  # This placeholder ends the recursion above, if a function calls itself.
        is_short = type(value) in _SCALARS and len(repr(value)) <= _LONGEST_VALUE
        self.variables[label] = repr(value) if is_short else self._digest_of(value)
