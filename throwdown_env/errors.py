"""This module has the errors that a user's input causes, and the checks of extras and names that raise them."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from gymnasium.error import ResetNeeded

NO_GAME = "there is no game yet: call reset() first"
GAME_OVER = "the game is over: call reset() to start another"


class ThrowdownError(Exception):
    """This is the base of all errors that a caller's input causes. The command line prints one without a traceback."""


class InputError(ThrowdownError, ValueError):
    """A game, setting, action, agent, file or other value cannot be used. The message names the cause."""


class InputTypeError(InputError, TypeError):
    """A value has the wrong type."""


class OrderError(ThrowdownError, ResetNeeded, RuntimeError):
    """A call came before `reset`, or after the end of the game."""


class MissingExtraError(ThrowdownError, ImportError):
    """An optional dependency is not installed. The message gives the command that installs it."""


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Check that an optional dependency is installed, without importing it.

    Args:
        extra: The package's extra that brings it.
        purpose: What needs it, as the subject of the message.
        *modules: The import names to look for.

    Raises:
        MissingExtraError: One of `modules` is missing.
    """
    for module in modules:
        if not _is_installed(module):
            raise MissingExtraError(
                f"{purpose} needs {module}, which comes with throwdown-env[{extra}]. "
                f'In a clone of the project, run: pip install ".[{extra}]"'
            )


def _normalised(name: str) -> str:
    """Return the name in lower case, without spaces, and with `_` for `-`."""
    return "".join(name.lower().replace("-", "_").split())


def known_name(given: object, names: Iterable[str], what: str, advice: str = "") -> str:
    """Look up a name that a user typed, forgiving case, spaces, and `-` for `_`.

    Args:
        given: What was typed.
        names: The valid names.
        what: The kind of name, such as "game", for the message.
        advice: Text to end the message with.

    Returns:
        The one of `names` that is meant.

    Raises:
        InputError: None of them is meant. The message suggests the nearest, and lists all.
    """
    names_by_key = {_normalised(name): name for name in names}
    key = _normalised(str(given))
    if key in names_by_key:
        return names_by_key[key]

    problem = f"unknown {what} {given!r}"
    if not names_by_key:
        raise InputError(f"{problem}: there are none")
    choices = f"Choose from: {', '.join(names_by_key.values())}{advice}"
    nearest_keys = get_close_matches(key, names_by_key, n=1, cutoff=0.5)
    if not nearest_keys:
        raise InputError(f"{problem}. {choices}")
    suggestion = names_by_key[nearest_keys[0]]
    raise InputError(f"{problem}; did you mean {suggestion!r}? {choices}")
