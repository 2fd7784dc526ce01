"""Members as people name them: by a name from the captain's file, or by a label from A1 to B16."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import TypeVar

from throwdown_env.errors import InputError
from throwdown_env.support.display import listed

K = TypeVar("K")
TEAMS = "AB"
Names = tuple[tuple[str, ...], tuple[str, ...]]  # of both teams' members


def label(team: int, member: int) -> str:
    return f"{TEAMS[team]}{member + 1}"


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _without_accents(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))


def find_member(typed: str, names: Mapping[K, Sequence[str]], advice: str = "") -> K | None:
    """The member of whose `names` this is one, or else the start of one, or a part. Case does not matter.

    Raises:
        InputError: It fits several. They are shown by their first name.
    """
    text = folded(typed)
    ways = (
        lambda name: name == text,
        lambda name: _without_accents(name) == _without_accents(text),
        lambda name: not text.isdigit() and _without_accents(name).startswith(_without_accents(text)),
        lambda name: not text.isdigit() and _without_accents(text) in _without_accents(name),
    )
    for fits in ways if text else ():
        if found := [key for key, own in names.items() if any(fits(folded(name)) for name in own)]:
            if len(found) > 1:
                raise InputError(f"{typed.strip()[:40]!r} fits {listed([names[key][0] for key in found])}{advice}")
            return found[0]
    return None
