"""Errors that a user's input causes, and the name lookup that explains them."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from gymnasium.error import ResetNeeded

NO_GAME = "there is no game yet: call reset() first"
GAME_OVER = "the game is over: call reset() to start another"


class ThrowdownError(Exception):
    """The base of all errors that a caller's input causes. The command line prints one without a traceback."""


class InputError(ThrowdownError, ValueError):
    """A game, setting, action, agent, file or other value cannot be used. The message names the cause."""


class InputTypeError(InputError, TypeError):
    """A value has the wrong type."""


class OrderError(ThrowdownError, ResetNeeded, RuntimeError):
    """A call came before `reset`, or after the end of the game."""


class MissingExtraError(ThrowdownError, ImportError):
    """An optional dependency is not installed. The message gives the command that installs it."""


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
        try:
            found = find_spec(module) is not None
        except (ImportError, ValueError):
            found = False
        if not found:
            raise MissingExtraError(
                f"{purpose} needs {module}, which comes with throwdown-env[{extra}]. "
                f'In a clone of the project, run: pip install ".[{extra}]"'
            )


def _plain(name: str) -> str:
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
        InputError: None is. The message suggests the nearest, and lists all.
    """
    by_plain = {_plain(name): name for name in names}
    plain = _plain(str(given))
    if plain in by_plain:
        return by_plain[plain]
    message = f"unknown {what} {given!r}"
    if not by_plain:
        raise InputError(f"{message}: there are none")
    nearest = get_close_matches(plain, by_plain, n=1, cutoff=0.5)
    message += f"; did you mean {by_plain[nearest[0]]!r}?" if nearest else "."
    raise InputError(f"{message} Choose from: {', '.join(by_plain.values())}{advice}")
