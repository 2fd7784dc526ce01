"""One rule finds the move in a reply, in whichever language that is written. The manual's "How a reply is read" has it.

1. Drop the reasoning, such as `<think>...</think>`.
2. Take the last `<answer>` or `\\boxed`, or else all that is left.
3. That text must name exactly one move, however often.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from throwdown_env.errors import InputError


def _brackets(category: str, pointed: str) -> str:
    """Make a character class of the brackets on one side. Unicode files the `pointed` ones under other categories."""
    characters = map(chr, range(0x3100))  # NFKC folds the later brackets into these.
    brackets = [character for character in characters if unicodedata.category(character) == category]
    return f"[{re.escape(''.join(brackets) + pointed)}]"


_LEFT = _brackets("Ps", "<\u2039«◁◀⊲")
_RIGHT = _brackets("Pe", ">\u203a»▷▶⊳")
_MARKER = re.compile(
    rf"""
    \\(?:text|math|section|emph)\w*\{{  # LaTeX is matched to be skipped, so a bold "Reasoning" is no marker.
    | {_LEFT} (?P<left_bar>\|)?
      (?P<name>
          /[\w :▁-]{{1,64}}                           # </think>, ◁/think▷
        | (?:begin|start|end)\ (?:of\ )?\w{{1,64}}    # [Start thinking]
        | [\w:▁-]{{1,64}}                             # <think>, <|begin▁of▁thinking|>
      )
      (?:\ [\w-]{{1,64}}="[^"]{{0,1000}}")*           # <think effort="high">
      (?P<right_bar>\|)? {_RIGHT}
    | (?P<bare> \A(?-i:analysis)(?=[^\s:]) | assistantfinal )  # gpt-oss, from a server that drops special tokens
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These are looked for in a marker's name, or just after it.
_REASONING = re.compile(r"(think|thought|reason)(?!abl|ful)")  # "(reasonable)" is prose.
_REASONING_CHANNEL = re.compile(r"\s*(?:analysis|think|thought|reason)", re.IGNORECASE)
_ENDING = re.compile(
    r"""
    ^/                                                             # /think
    | (?<![a-z])(?:end|stop)(?:$|[^a-z]|of|think|thought|reason)   # end_of_thought, endthought; not extended_thinking
    | (?:think|thought|reason|ing)end$                             # thinkend, thinkingend
    """,
    re.VERBOSE,
)
_CHANNEL = "channel"
_ANSWER = re.compile(r"<answer>|\\boxed\s*\{", re.IGNORECASE)
_END_OF_ANSWER = re.compile("</answer>", re.IGNORECASE)
# It matches special tokens, LaTeX, and Markdown's underscores: those that are not between two letters or digits.
_MARKUP = re.compile(
    r"<\|\w+\|>|\\(?:text\w*|math\w*|left|right|quad|[ ,;!()\[\]])|[{}$]|(?<![^\W_])_|_(?![^\W_])", re.ASCII
)
_SAME_SIGNS = str.maketrans({"\u2212": "-", "\u060c": ",", "\u3001": ",", "\u3002": "."})
_CUT_OFF_ANSWER = "your reply ended inside its answer"


class _Marker(NamedTuple):
    """A marker is a place in a reply where reasoning opens or closes."""

    start: int
    end: int
    kind: str  # "think", "thought", "reason" or "channel"
    opens: bool  # If not, it closes. A channel that is not for reasoning counts as closing.


def _markers(reply: str) -> Iterator[_Marker]:
    """Find the markers of reasoning, in whichever brackets the model writes them."""
    for found in _MARKER.finditer(reply):
        if found["bare"]:
            yield _Marker(*found.span(), _CHANNEL, opens=found["bare"] == "analysis")
            continue
        name = (found["name"] or "").lower()
        has_closing_bar = found["right_bar"] and not found["left_bar"]  # as in <channel|>
        closes = bool(has_closing_bar or _ENDING.search(name))
        if name.removeprefix("/") == _CHANNEL:
            # A channel's name follows its marker: `<|channel|>analysis`. But in `<channel|>Reasoning is done`, whose
            # marker closes, that word belongs to the answer.
            names_reasoning = _REASONING_CHANNEL.match(reply, found.end()) is not None
            end = found.end()
            if reply.startswith("final", end):  # Or this name would stick to the move, in `<|channel|>final3`.
                end += len("final")
            yield _Marker(found.start(), end, _CHANNEL, opens=names_reasoning and not closes)
            continue
        word = _REASONING.search(name)
        if word:
            yield _Marker(*found.span(), word[1], opens=not closes)


def _without_reasoning(reply: str) -> str:
    """Drop the reasoning. Only a marker of the kind that opened it can close it."""
    kept: list[str] = []
    start = 0
    opening = None
    for marker in _markers(reply):
        if opening is None and marker.opens:
            kept.append(reply[start : marker.start])
            opening = marker
        elif opening is None:  # It closes what a chat template opened, so all before it was reasoning.
            kept.clear()
            start = marker.end
        elif marker.kind == opening.kind and not marker.opens:
            opening = None
            start = marker.end
    if opening is not None:
        shown = reply[opening.start : opening.end][:40]
        raise InputError(f"your reply ended inside its reasoning, which {shown} opens, before any answer")
    return "\n".join([*kept, reply[start:]])


def _plain(text: str) -> str:
    """Write in ASCII the digits and signs that NFKC leaves, and take out the markup that could stick to a move."""
    text = text.translate(_SAME_SIGNS)
    text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
    return _MARKUP.sub(" ", text)


def _inside_braces(rest: str) -> str:
    """Cut the text after an opening brace at the one that closes it."""
    depth = 1
    for brace in re.finditer("[{}]", rest):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return rest[: brace.start()]
    raise InputError(_CUT_OFF_ANSWER)


def _last_answer(text: str, move_pattern: re.Pattern[str]) -> str | None:
    """Return what the last `<answer>` or `\\boxed` holds, or `None` if the whole text has to be read instead."""
    end = len(text)
    for opening in reversed(list(_ANSWER.finditer(text))):
        rest = text[opening.end() : end]
        if not opening[0].startswith("<"):
            return _inside_braces(rest)
        closing = _END_OF_ANSWER.search(rest)
        if closing:
            return rest[: closing.start()]
        if rest.count("[") > rest.count("]"):  # "<answer>[2,"
            raise InputError(_CUT_OFF_ANSWER)
        remainder, n_moves = move_pattern.subn("", _plain(rest))
        has_words = any(character.isalpha() for character in remainder)
        if n_moves and has_words:  # "In the <answer> tag goes 2,3" only speaks of the tag.
            return None
        if n_moves:  # "<answer>[2,3]": its end was a stop sequence, which a server does not return.
            return rest
        end = opening.start()  # No move follows this tag, so an earlier one may count.
    return None


def find_move(reply: str, pattern: re.Pattern[str], spelled: Callable[[str], str]) -> str:
    """Find the move that a reply makes, legal or not.

    Args:
        reply: Any text.
        pattern: Matches a move of the game.
        spelled: Gives such a match in the game's own spelling, so that equal moves are equal text.

    Raises:
        InputError: The reply names none, or several. The message is addressed to its writer.
    """
    if not reply.strip():
        raise InputError("your reply is empty, or was cut off")
    text = _without_reasoning(unicodedata.normalize("NFKC", reply))
    what = "reply"
    answer = _last_answer(text, pattern)
    if answer is not None:
        text = answer
        what = "answer"
    named = {spelled(move[0]) for move in pattern.finditer(_plain(text))}
    if not named:
        raise InputError(f"your {what} names no move")
    if len(named) > 1:
        raise InputError(f"your {what} names several moves, and does not say which one to make")
    return named.pop()
