"""What a cell of a captain's table says."""

import re
import unicodedata
from typing import NamedTuple

from throwdown_env.errors import InputError
from throwdown_env.games.matchup.advice.sheets import A_DATE

_NUMBER = re.compile(r"([+\-±]?) ?((?:\d{1,12}(?:[.,]\d{0,20})?|[.,]\d{1,20})(?:[eE][+-]?\d{1,2})?) ?(%?)")
_FRACTION = re.compile(r"(\d{1,6}) ?/ ?(\d{1,6})")
_TWO_NUMBERS = re.compile(r"\d+(?:[.,]\d+)?%? ?(?:[-:/]|to|\.\.) ?\d+(?:[.,]\d+)?%?")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MEANT_AS_A_RATING = re.compile(r"[^\w]*\d[\W\d]*|[-?+=/]+|#.*[!?A]")
_SAME_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2014": "-", "\u2010": "-", "\u2044": "/"})


class Rating(NamedTuple):
    value: float
    is_percent: bool


def _plain(text: str) -> str:
    """An apostrophe in front makes a spreadsheet keep a sign, and is sometimes saved with it."""
    return (
        unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text))
        .translate(_SAME_SIGNS)
        .removeprefix("'")
    )


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(text)) or _FRACTION.fullmatch(_plain(text)))


def looks_like_a_rating(text: str) -> bool:
    """Whether or not it can be read. A name does not."""
    return text == A_DATE or is_number(text) or bool(_MEANT_AS_A_RATING.fullmatch(_plain(text)[:40]))


def read_rating(text: str) -> Rating:
    """Raises `InputError` with the cause, which goes after the cell's name."""
    plain, shown = _plain(text), repr(text[:30])
    if (number := _NUMBER.fullmatch(plain)) and (number[1] != "±" or not float(number[2].replace(",", "."))):
        if _WITH_THOUSANDS.fullmatch(number[2]):
            raise InputError(
                f"holds {shown}: is its comma a decimal one, or for thousands? Write it with a point, or without"
            )
        return Rating(float(number[2].replace(",", ".")) * (-1 if number[1] == "-" else 1), bool(number[3]))
    if (fraction := _FRACTION.fullmatch(plain)) and int(fraction[1]) <= int(fraction[2]) > 0:
        return Rating(int(fraction[1]) / int(fraction[2]), False)
    if not text:
        raise InputError("is empty. Every pairing needs a rating, and a formula must have been calculated")
    if text == A_DATE:
        raise InputError(f"holds {A_DATE}, which a spreadsheet makes of entries such as 10-12. Write one number")
    if _TWO_NUMBERS.fullmatch(plain[:40]):
        raise InputError(f"holds {shown}: is that a range or a score? Write one number")
    raise InputError(f"holds {shown}, which is not a number")
