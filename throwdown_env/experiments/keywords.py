"""A benchmark's algorithm takes its settings as keywords, which are read and checked here."""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter
from typing import Any

from throwdown_env.core.settings import finite_number, true_or_false
from throwdown_env.errors import InputError

_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf"), "-inf": float("-inf")}


class SettingText(str):
    """This is a value as it was typed after `--set`. The keyword's default tells how to read it."""


def _parameters_after_run(function: Callable[..., object]) -> list[Parameter]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # A compiled function may not tell.
        return [Parameter("settings", Parameter.VAR_KEYWORD)]
    if not parameters or parameters[0].kind in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD):
        raise InputError("the function that trains must take the run as its first argument, as in def train(run):")
    return parameters[1:]


def _keywords(function: Callable[..., object]) -> dict[str, Parameter]:
    kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return {parameter.name: parameter for parameter in _parameters_after_run(function) if parameter.kind in kinds}


def keyword_defaults(function: Callable[..., object]) -> dict[str, Any]:
    keywords = _keywords(function).values()
    return {keyword.name: keyword.default for keyword in keywords if keyword.default is not Parameter.empty}


def _literal(text: str) -> Any:
    """Read a Python literal. Anything else is text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _read_text(key: str, text: str, default: object) -> object:
    """Read a value as one of the default's kind. `none` is `None` for every kind but text, and 0.5 is never an int."""
    if isinstance(default, str):
        return text
    value = _literal(text)
    if value is None:
        return None
    if isinstance(default, bool):
        return true_or_false(key, text)
    if isinstance(default, int | float):
        number = value if type(value) in (int, float) else finite_number(key, text)
        is_whole = isinstance(default, int) and float(number).is_integer()
        return int(number) if is_whole else float(number)
    if isinstance(default, list | tuple):
        items = _read_items(key, text, default)
        return items if isinstance(default, list) else tuple(items)
    return value


def _read_items(key: str, text: str, default: Sequence[object]) -> list[object]:
    """Read items between commas, with or without brackets, as of the kind of the default's first."""
    between_commas = text.strip("()[] ").split(",")
    item_texts = [part.strip(" '\"") for part in between_commas if part.strip()]
    if default and isinstance(default[0], str | int | float):
        return [_read_text(key, item, default[0]) for item in item_texts]
    value = _literal(text)
    if isinstance(value, list | tuple):
        return list(value)
    return [_literal(item) for item in item_texts]


def _unknown_keyword(name: str, key: str, keywords: Collection[str]) -> InputError:
    if keywords:
        advice = f"Its keywords are: {', '.join(keywords)}"
    else:
        advice = f"It has none: add one after the run, as in def {name}(run, {key}=...)"
    return InputError(f"{name} has no keyword {key!r}. {advice}")


def checked_settings(function: Callable[..., object], name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Check that the function takes these keywords and needs no others, and read those that were typed as text."""
    keywords = _keywords(function)
    takes_any = any(parameter.kind == Parameter.VAR_KEYWORD for parameter in _parameters_after_run(function))
    defaults = keyword_defaults(function)
    checked = {}
    for key, value in settings.items():
        if key not in keywords and not takes_any:
            raise _unknown_keyword(name, key, keywords)
        if isinstance(value, SettingText):
            checked[key] = _read_text(key, str(value), defaults.get(key))
        else:
            checked[key] = value
    missing = [key for key in keywords if key not in defaults and key not in checked]
    if missing:
        raise InputError(f"{name} has no default for {', '.join(missing)}: give it with --set {missing[0]}=VALUE")
    return checked
