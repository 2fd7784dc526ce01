"""People name a member by a name from the captain's file, or by a label from A1 to B16."""

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import product
from typing import TypeVar

from throwdown_env.errors import InputError
from throwdown_env.support.display import listed

Key = TypeVar("Key")
TEAMS = "AB"
Names = tuple[tuple[str, ...], tuple[str, ...]]  # of both teams' members


def label(team: int, member: int) -> str:
    """Return a label such as A1, for a team and a member that are counted from 0."""
    return f"{TEAMS[team]}{member + 1}"


def folded(name: str) -> str:
    """Return a name in the form in which names are compared, where case and spacing make no difference."""
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return " ".join(words)


def _without_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _is_equal(text: str, name: str) -> bool:
    return text == name


def _is_equal_but_for_accents(text: str, name: str) -> bool:
    return _without_accents(text) == _without_accents(name)


def _is_start(text: str, name: str) -> bool:
    return _without_accents(name).startswith(_without_accents(text))


def _is_part(text: str, name: str) -> bool:
    return _without_accents(text) in _without_accents(name)


def find_member(
    typed: str,
    names: Mapping[Key, Sequence[str]],
    title_of: Callable[[Key], str],
    due_members: Collection[Key],
    advice: str = "",
) -> Key | None:
    """Return the member that a person means, or `None` if the text fits nobody.

    A whole name counts first, then the start of one, and then any part. A number must be a whole name. Case does not
    matter, and accents only if they tell two whole names apart.

    Args:
        typed: What the person typed.
        names: All the names of each member.
        title_of: Returns what the error calls a member.
        due_members: These come before the others, but a part of their names does not come before a whole name.
        advice: The end of the error's message.

    Raises:
        InputError: It fits several.
    """
    text = folded(typed)
    if not text:
        return None
    groups = (due_members, names.keys())
    attempts = list(product(groups, [_is_equal, _is_equal_but_for_accents]))
    if not text.isdigit():
        attempts += product(groups, [_is_start, _is_part])

    for members, fits in attempts:
        found = []
        for member in members:
            if any(fits(text, folded(name)) for name in names[member]):
                found.append(member)
        if len(found) > 1:
            titles = [title_of(member) for member in found]
            raise InputError(f"{typed.strip()[:40]!r} fits {listed(titles)}{advice}")
        if found:
            return found[0]
    return None
