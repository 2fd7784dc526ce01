"""Reading settings, given as Python values or as text."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from throwdown_env.errors import InputError, InputTypeError, known_name

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    if isinstance(value, str):
        try:
            value = int(value)
        except ValueError:
            raise InputError(f"{name} must be a whole number, not {value!r}") from None
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be {allowed}, not {number}")
    return number


def finite_number(name: str, value: Any) -> float:
    """Whole numbers stay `int`, so that none loses digits."""
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().lstrip("+-").isdigit() else float(value)
        except ValueError:
            raise InputError(f"{name} must hold numbers, not {value!r}") from None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputTypeError(f"{name} must hold numbers, not {value!r}")
    if isinstance(value, Integral):
        return int(value)
    if not math.isfinite(value):
        raise InputError(f"{name} must hold finite numbers, not {value!r}")
    return float(value)


def truth(name: str, value: Any) -> bool:
    text = str(value).strip().lower()
    if text not in _TRUTH:
        raise InputError(f"{name} must be true or false, not {value!r}")
    return _TRUTH[text]


def items(name: str, value: Any) -> list[Any]:
    """A sequence, or text with spaces between the items."""
    if isinstance(value, str):
        return value.strip().removeprefix("[").removesuffix("]").split()
    is_scalar_array = isinstance(value, np.ndarray) and value.ndim == 0
    if is_scalar_array or isinstance(value, Mapping | set | frozenset) or not isinstance(value, Iterable):
        raise InputTypeError(f"{name} must be a list, not {value!r}")
    return list(value)


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() == "none")


def split_settings(text: str) -> list[tuple[str, str]]:
    """`a=1,b=2` as pairs of key and value."""
    pairs = []
    for part in filter(str.strip, text.split(",")):
        key, equals, value = part.partition("=")
        if not equals:
            raise InputError(
                f"cannot read {part.strip()!r} in {text!r}: write key=value, with commas between "
                "settings and spaces between the items of a list"
            )
        pairs.append((key.strip(), value.strip()))
    return pairs


def named_settings(pairs: Iterable[tuple[str, Any]], names: Iterable[str], owner: str) -> dict[str, Any]:
    """The pairs under their proper keys. Unknown and repeated keys are refused."""
    names = list(names)
    settings: dict[str, Any] = {}
    for key, value in pairs:
        name = known_name(key, names, f"{owner} setting")
        if name in settings:
            raise InputError(f"the setting {name} is given twice")
        settings[name] = value
    return settings


def setting_text(value: Any) -> str:
    """A setting's value as GAME text writes it."""
    if isinstance(value, tuple) and isinstance(value[0], tuple):
        return "/".join(" ".join(map(str, part)) for part in value)
    if isinstance(value, tuple):
        return f"[{value[0]}]" if len(value) == 1 else " ".join(map(str, value))
    return str(value).lower()
