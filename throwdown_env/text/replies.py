"""Finding the move in a reply, as language models write them. A reply is only ever searched, never evaluated."""

import re
import unicodedata
from collections.abc import Iterator

from throwdown_env.errors import InputError

CHARACTERS_READ = 4000  # the last ones
_THOUGHTS = re.compile(r"</?(?:think|thinking|thought|reasoning)>", re.IGNORECASE)
_MARKED = re.compile(
    r"<answer>((?:(?!<answer>).){0,400}?)(?:</answer>|$)|\\boxed\s*\{((?:[^{}]|\{[^{}]*\}){0,200})\}", re.I | re.S
)
_LATEX = re.compile(r"\\(?:text\w*|math\w*|left|right|quad|[ ,;!()\[\]])|[{}$]")
_DECORATION = " \t*_`'\"#>()[].!:"
_ENCLOSED = r"\[\s*\(?{move}\)?\s*\]|\*\*\W{{0,3}}{move}\W{{0,3}}\*\*|`\W?{move}\W?`"
_ANNOUNCED = (
    r"(?:\b(?:answer|move|choice|action)(?: is| will be)?\W{{1,6}}|\b(?:so|therefore)\W{{1,3}}|"
    r"(?<!if )(?<!could )(?<!would )(?<!not )(?<!n't )(?<!if I )(?<!they )(?<!you )"
    r"\b(?:choose|pick|play|reveal|offer|open with|put up|turn|flip|select|go with)"
    r"(?: (?:over|my|the|a|card|cell|piece|member|number|position|at|in))*\W{{1,4}}|"
    r"\bpair (?:\w+ ){{0,3}}with (?:the |their )?\W?){move}"
)
_PLAN = re.compile(r"\b(?:later|next|afterwards|then|keep\w*|sav(?:e|es|ing)|if)\b", re.IGNORECASE)
_CHANGE_OF_MIND = re.compile(
    r"\[|\b(?:so|instead|actually|better|wait|final|answer|move(?: is|\W*:))(?!\w)", re.IGNORECASE
)


def _without_thoughts(reply: str) -> str:
    tags = list(_THOUGHTS.finditer(reply))
    if tags and not tags[-1][0].startswith("</"):
        raise InputError("your reply ended inside its reasoning, before any answer")
    return reply[tags[-1].end() :] if tags else reply


def _stated(text: str, move: str) -> Iterator[tuple[int, str]]:
    """Each move that is put forward, and not only mentioned, with where it ends."""
    for template in (_ENCLOSED, _ANNOUNCED):
        for found in re.finditer(template.format(move=f"(?:{move})"), text, re.IGNORECASE):
            *_, last = re.finditer(move, found[0], re.IGNORECASE)
            yield found.start() + last.end(), last[0]


def _without_plans(text: str, move: str) -> str:
    """A reply that opens with its move may go on about later ones."""
    first, *rest = re.split(r"(?<=[.!?]\s)|(?<=\n)", text.strip())
    is_alone = re.fullmatch(rf"\W*(?:{move})\W*", text.strip().partition("\n")[0], re.IGNORECASE)
    if not (is_alone or (not _PLAN.search(first) and re.search(_ANNOUNCED.format(move=f"(?:{move})"), first, re.I))):
        return text
    return first + "".join(each for each in rest if _CHANGE_OF_MIND.search(each) or not _PLAN.search(each))


def _in_prose(text: str, move: str) -> str:
    mentions = list(re.finditer(move, text, re.IGNORECASE))
    if not mentions:
        return text.strip().splitlines()[-1].strip(_DECORATION)
    last, stated = mentions[-1], max(_stated(text, move), default=None)
    if len(mentions) > 1 and re.fullmatch(
        r"[\W_]*(?:and|then|or)?[\W_]*", between := text[mentions[-2].end() : last.start()]
    ):
        is_line_of_its_own = "\n" in between and not text[last.end() :].strip(_DECORATION + "\n")
        is_listed = stated is None or stated[0] >= mentions[-2].end()
        if is_listed and not is_line_of_its_own and last[0] != mentions[-2][0] and not re.search(r"[.:!]", between):
            raise InputError("your reply names several moves, and only one can be made at a time")
    is_at_end = not re.search(r"\w", text[last.end() :])
    if stated and not (is_at_end and re.search(r"[.!?]\s|\n", text[stated[0] : last.start()])):
        return stated[1]
    if is_at_end or len({each[0] for each in mentions}) == 1:
        return last[0]
    raise InputError("your reply mentions several moves, and does not say which one to make")


def find_move(reply: str, move: str) -> str:
    """The part of a reply that names its move.

    An answer in tags or in a box counts first. Otherwise it is the last move that is bracketed, set off, announced or
    at the very end. Plans for later moves do not count after a reply that opens with its move.

    Args:
        reply: Any text.
        move: A regular expression for a move of the game, legal or not.

    Raises:
        InputError: The reply names none, or several. The message is addressed to its writer.
    """
    text = unicodedata.normalize("NFKC", _without_thoughts(reply).rstrip()[-CHARACTERS_READ:]).replace("\u2212", "-")
    if marked := list(_MARKED.finditer(text)):
        text = marked[-1][1] or marked[-1][2] or ""
    if not (text := _LATEX.sub(" ", text.replace("\\boxed", ""))).strip():
        raise InputError("your reply is empty" if not reply.strip() else "your answer is empty")
    return _in_prose(_without_plans(text, move), move)
