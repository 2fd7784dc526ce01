"""These functions read settings, given as Python values or as text. A `name` is what their errors call the setting."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from throwdown_env.errors import InputError, InputTypeError, known_name

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Read a whole number from `low` to `high`, both included."""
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


def finite_number(name: str, value: object) -> float:
    """Read a finite number. Whole numbers stay `int`, so that none loses digits."""
    if isinstance(value, str):
        is_whole = value.strip().lstrip("+-").isdigit()
        try:
            value = int(value) if is_whole else float(value)
        except ValueError:
            raise InputError(f"{name} must hold numbers, not {value!r}") from None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputTypeError(f"{name} must hold numbers, not {value!r}")
    if isinstance(value, Integral):
        return int(value)
    if not math.isfinite(value):
        raise InputError(f"{name} must hold finite numbers, not {value!r}")
    return float(value)


def true_or_false(name: str, value: object) -> bool:
    """Read a flag: true, yes or 1, or else false, no or 0."""
    text = str(value).strip().lower()
    if text not in _TRUTH:
        raise InputError(f"{name} must be true or false, not {value!r}")
    return _TRUTH[text]


def listed_items(name: str, value: object) -> list[Any]:
    """Read a list from a sequence, or from text with spaces between the items."""
    if isinstance(value, str):
        return value.strip().removeprefix("[").removesuffix("]").split()
    is_scalar_array = isinstance(value, np.ndarray) and value.ndim == 0
    if is_scalar_array or isinstance(value, Mapping | set | frozenset) or not isinstance(value, Iterable):
        raise InputTypeError(f"{name} must be a list, not {value!r}")
    return list(value)


def is_unset(value: object) -> bool:
    """Tell whether this is `None`, or text that says so."""
    return value is None or (isinstance(value, str) and value.strip().lower() == "none")


def split_settings(text: str) -> list[tuple[str, str]]:
    """Split `a=1,b=2` into pairs of key and value."""
    pairs = []
    for part in text.split(","):
        if not part.strip():
            continue
        key, equals, value = part.partition("=")
        if not equals:
            raise InputError(
                f"cannot read {part.strip()!r} in {text!r}: write key=value, with commas between "
                "settings and spaces between the items of a list"
            )
        pairs.append((key.strip(), value.strip()))
    return pairs


def named_settings(pairs: Iterable[tuple[str, Any]], names: Iterable[str], owner: str) -> dict[str, Any]:
    """Return the values under their proper keys, which are `names`. Unknown and repeated keys are refused."""
    names = list(names)
    settings: dict[str, Any] = {}
    for key, value in pairs:
        name = known_name(key, names, f"{owner} setting")
        if name in settings:
            raise InputError(f"the setting {name} is given twice")
        settings[name] = value
    return settings


def setting_text(value: object) -> str:
    """Write a setting's value as GAME text does."""
    if not isinstance(value, tuple):
        return str(value).lower()
    if isinstance(value[0], tuple):
        rows = [" ".join(map(str, row)) for row in value]
        return "/".join(rows)
    if len(value) == 1:  # Without brackets it would not read as a list.
        return f"[{value[0]}]"
    return " ".join(map(str, value))
