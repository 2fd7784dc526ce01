"""What a cell of a captain's table says."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from throwdown_env.errors import InputError

# These stand for cells of a workbook that have no usable value.
A_DATE, NOT_CALCULATED = "a date or a time", "a formula that was never calculated"

_NUMBER = re.compile(
    r"([+\-]|±(?= ?0[.,]?0*%?$))? ?((?:\d{1,12}(?:[.,]\d{0,20})?|[.,]\d{1,20})(?:[eE][+-]?\d{1,2})?) ?(%?)"
)
_FRACTION = re.compile(r"(\d{1,6}) ?([/\u2044]) ?(\d{1,6})")  # The second slash comes of a sign such as ½.
_TWO_NUMBERS = re.compile(r"\d+(?:[.,]\d+)?%? ?(?:[-:/]|to|\.\.) ?\d+(?:[.,]\d+)?%?")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MEANT_AS_A_RATING = re.compile(r"[^\w]*\d[\W\d]*|[-?+=/]+|#.*[!?A]")
_SAME_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2013\u2014\u2010", "-"))


class Rating(NamedTuple):
    value: float
    unit: str = ""  # "%", or "/10" for 6/10


def _plain(text: str) -> str:
    """An apostrophe in front makes a spreadsheet keep a sign, and is sometimes saved with it."""
    spaced = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text[:60])
    return unicodedata.normalize("NFKC", spaced).translate(_SAME_SIGNS).removeprefix("'")


@lru_cache(4096)
def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(plain := _plain(text)) or _FRACTION.fullmatch(plain))


@lru_cache(4096)
def looks_like_a_rating(text: str) -> bool:
    """Whether or not it can be read. A name does not."""
    return text in (A_DATE, NOT_CALCULATED) or is_number(text) or bool(_MEANT_AS_A_RATING.fullmatch(_plain(text)))


def read_rating(text: str) -> Rating:
    """Raises `InputError` with the cause, which goes after the cell's name."""
    plain, shown = _plain(text), repr(text[:30])
    if number := _NUMBER.fullmatch(plain):
        if _WITH_THOUSANDS.fullmatch(number[2]):
            raise InputError(
                f"holds {shown}: is its comma a decimal one, or for thousands? Write it with a point, or without"
            )
        return Rating(float(number[2].replace(",", ".")) * (-1 if number[1] == "-" else 1), number[3])
    if (fraction := _FRACTION.fullmatch(plain)) and (above := int(fraction[1])) <= (below := int(fraction[3])) > 0:
        return Rating(above, f"/{below}") if fraction[2] == "/" else Rating(above / below)
    if not text:
        raise InputError("is empty. Every pairing needs a rating")
    if text == NOT_CALCULATED:
        raise InputError(f"holds {text}. Open the file in a spreadsheet, recalculate it, and save it")
    if text == A_DATE:
        raise InputError(f"holds {text}, which a spreadsheet makes of entries such as 10-12. Write one number")
    if _TWO_NUMBERS.fullmatch(plain):
        raise InputError(f"holds {shown}: is that a range or a score? Write one number")
    raise InputError(f"holds {shown}, which is not a number")


@lru_cache(4096)
def value_or_nan(text: str) -> float:
    try:
        return read_rating(text).value
    except InputError:
        return float("nan")
