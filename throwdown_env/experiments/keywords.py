"""The settings of a benchmark's algorithm, which its function takes as keywords."""

import ast
import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from throwdown_env.core.settings import finite_number, truth
from throwdown_env.errors import InputError

_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf"), "-inf": float("-inf")}


class SettingText(str):
    """A value as it was typed after `--set`. The keyword's default tells how to read it."""


def _parameters_after_run(function: Callable[..., Any]) -> list[Parameter]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # A compiled function may not tell.
        return [Parameter("settings", Parameter.VAR_KEYWORD)]
    if not parameters or parameters[0].kind in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD):
        raise InputError("the function that trains must take the run as its first argument, as in def train(run):")
    return parameters[1:]


def _keywords(function: Callable[..., Any]) -> dict[str, Parameter]:
    kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return {each.name: each for each in _parameters_after_run(function) if each.kind in kinds}


def keyword_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: each.default for name, each in _keywords(function).items() if each.default is not Parameter.empty}


def _literal(text: str) -> Any:
    """Read a Python literal. Anything else is text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _read_text(key: str, text: str, default: Any) -> Any:
    """Read a value as one of the default's kind. `none` is `None` for every kind but text."""
    if isinstance(default, str):
        return text
    value = _literal(text)
    if value is None:
        return None
    if isinstance(default, bool):
        return truth(key, text)
    if isinstance(default, int | float):
        number = value if type(value) in (int, float) else finite_number(key, text)
        is_whole = isinstance(default, int) and float(number).is_integer()
        return int(number) if is_whole else float(number)
    if isinstance(default, list | tuple):
        texts = [item.strip(" '\"") for item in text.strip("()[] ").split(",") if item.strip()]
        if default and isinstance(default[0], str | int | float):
            items = [_read_text(key, item, default[0]) for item in texts]
        elif isinstance(value, list | tuple):
            items = list(value)
        else:
            items = [_literal(item) for item in texts]
        return items if isinstance(default, list) else tuple(items)
    return value


def checked_settings(function: Callable[..., Any], name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Check that the function takes these keywords and needs no others, and read those that were typed as text."""
    keywords = _keywords(function)
    takes_any = any(each.kind == Parameter.VAR_KEYWORD for each in _parameters_after_run(function))
    defaults = keyword_defaults(function)
    checked = {}
    for key, value in settings.items():
        if key not in keywords and not takes_any:
            known = f"Its keywords are: {', '.join(keywords)}"
            how_to_add = f"It has none: add one after the run, as in def {name}(run, {key}=...)"
            raise InputError(f"{name} has no keyword {key!r}. {known if keywords else how_to_add}")
        checked[key] = _read_text(key, str(value), defaults.get(key)) if isinstance(value, SettingText) else value
    missing = [key for key in keywords if key not in defaults and key not in checked]
    if missing:
        raise InputError(f"{name} has no default for {', '.join(missing)}: give it with --set {missing[0]}=VALUE")
    return checked
