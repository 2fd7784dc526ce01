"""Finding the move in a reply, by one rule that knows no language. A reply is only ever searched, never evaluated."""

import re
import unicodedata
from collections.abc import Callable

from throwdown_env.errors import InputError

# A server that drops special tokens leaves gpt-oss's channels as the bare words "analysis" and "assistantfinal".
_REASONING = re.compile(
    r"(?P<opens><(?:think|thinking|thought|reasoning)>|\[THINK\]|<\|channel\|>\s*analysis|\A(?-i:analysis)(?=[^\s:]))"
    r"|</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>\s*final|assistantfinal",
    re.IGNORECASE,
)
_ANSWER = re.compile(r"<answer>|\\boxed\s*\{", re.IGNORECASE)
_NOT_WORDS = re.compile(
    r"<\|\w+\|>|\\(?:text\w*|math\w*|left|right|quad|[ ,;!()\[\]])|[{}$]|(?<![^\W_])_|_(?![^\W_])", re.ASCII
)
_SAME_SIGNS = str.maketrans({"\u2212": "-", "\u060c": ",", "\u3001": ",", "\u3002": "."})
_MARKUP = "*`'\"#>-•.!"
_LONGEST_LABEL = 24


def _without_reasoning(reply: str) -> str:
    kept, start, is_inside = [], 0, False
    for tag in _REASONING.finditer(reply):
        if tag["opens"] and not is_inside:
            kept.append(reply[start : tag.start()])
        elif not is_inside:  # A chat template may have opened it.
            kept.clear()
        start, is_inside = tag.end(), bool(tag["opens"])
    if is_inside:
        raise InputError("your reply ended inside its reasoning, before any answer")
    return "\n".join([*kept, reply[start:]])


def _last_answer(text: str) -> str | None:
    *_, opening = None, *_ANSWER.finditer(text)
    if opening is None:
        return None
    rest, depth = text[opening.end() :], 1
    if opening[0].startswith("<"):  # As a stop sequence, the closing tag is not returned.
        return re.split("</answer>", rest, maxsplit=1, flags=re.IGNORECASE)[0]
    for brace in re.finditer("[{}]", rest):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return rest[: brace.start()]
    raise InputError("your reply ended inside its answer")


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_SAME_SIGNS)
    return _NOT_WORDS.sub(" ", re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text))


def _is_markup(text: str) -> bool:
    brackets_and_quotes = ("Ps", "Pe", "Pi", "Pf")
    return all(each.isspace() or each in _MARKUP or unicodedata.category(each) in brackets_and_quotes for each in text)


def _move_alone_in(line: str, pattern: re.Pattern[str]) -> str | None:
    if not (move := pattern.search(line)):
        return None
    label, _, before = line[: move.start()].rpartition(":")
    is_short = len(label.strip(_MARKUP + " ")) <= _LONGEST_LABEL
    return move[0] if is_short and _is_markup(before + line[move.end() :]) else None


def find_move(reply: str, pattern: re.Pattern[str], spelled: Callable[[str], str]) -> str:
    """The move that a reply makes, legal or not. The manual's page on language models states the rule.

    Args:
        reply: Any text.
        pattern: Matches a move of the game.
        spelled: Gives such a match in the game's own spelling, so that equal moves are equal text.

    Raises:
        InputError: The reply names none, or several. The message is addressed to its writer.
    """
    if not reply.strip():
        raise InputError("your reply is empty, or was cut off")
    answer = _last_answer(text := _without_reasoning(reply))
    text, what = (_plain(text), "reply") if answer is None else (_plain(answer), "answer")
    named = {spelled(move[0]) for move in pattern.finditer(text)}
    if not named:
        raise InputError(f"your {what} names no move")
    if len(named) > 1:
        named = {spelled(move) for line in text.splitlines() if (move := _move_alone_in(line, pattern))}
    if len(named) != 1:
        raise InputError(f"your {what} names several moves, and does not say which one to make")
    return named.pop()
