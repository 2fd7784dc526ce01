"""A reply to a row of `text_positions` gets an exact reward, from the regrets that the row holds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.text.env import INVALID_REPLY_COST
from throwdown_env.text.replies import find_move

LONGEST_COMPLETION = 500_000  # characters

_cached_game = lru_cache(maxsize=64)(resolve_game)


def _reply_in(completion: object) -> str:
    """Return a completion's text: of a chat the last message, whose content may be a list of parts."""
    if isinstance(completion, list | tuple):
        completion = completion[-1] if completion else None
    if isinstance(completion, Mapping):
        if "role" not in completion and "content" not in completion:  # A call of a tool may have no content.
            raise InputTypeError(f"a message has a role and a content, not the keys {list(completion)}")
        completion = completion.get("content")
    if isinstance(completion, list):
        if not all(isinstance(part, Mapping) for part in completion):
            raise InputTypeError('the parts of a message are dicts, such as {"type": "text", "text": "[3]"}')
        completion = "".join(part["text"] for part in completion if part.get("type") == "text")
    if not isinstance(completion, str | None):
        raise InputTypeError(f"a completion is text or a list of messages, not {type(completion).__name__}")
    return completion or ""


def regret_of(completion: object, game: str, moves: Sequence[str], costs: Sequence[float]) -> tuple[float, bool]:
    """Return a completion's regret in a row with these legal moves and regrets, and whether it names one of them."""
    if len(moves) != len(costs) or not len(moves):
        raise InputError(f"a row needs a regret for each legal move, not {len(moves)} moves and {len(costs)} regrets")
    text = spec_of(_cached_game(game)).text()
    reply = _reply_in(completion)
    regret_by_move = {text.spelled(move): float(cost) for move, cost in zip(moves, costs, strict=True)}
    if len(reply) < LONGEST_COMPLETION:
        with suppress(InputError, KeyError):  # It names no move, or one that is not legal.
            return regret_by_move[find_move(reply, text.MOVE, text.spelled)], True
    return max(regret_by_move.values()) + INVALID_REPLY_COST, False


def text_reward(
    completions: Sequence[object],
    game: str | Sequence[str],
    moves: Sequence[Sequence[str]],
    regrets: Sequence[Sequence[float]],
    **ignored: object,
) -> list[float]:
    """Reward each reply with minus its regret. TRL takes this function, and passes it the columns of `text_positions`.

    Args:
        completions: Each is text, or a list of chat messages whose last one counts.
        game: Each row's GAME, or one for all.
        moves: Each row's legal moves.
        regrets: The regrets of those.
        **ignored: The other columns, and whatever else a trainer passes.

    Returns:
        A reward for each completion: 0 for a best move. Without a legal move, or from 500,000 characters on, it is 1
        less than for the worst legal move.

    Raises:
        InputError: The columns differ in length, or a completion is neither text nor messages.
    """
    if isinstance(completions, str):
        raise InputTypeError("completions must be a list, with one for each row")
    games = [game] * len(completions) if isinstance(game, str) else game
    lengths = [len(column) for column in (completions, games, moves, regrets)]
    if len(set(lengths)) > 1:
        shown = ", ".join(map(str, lengths))
        raise InputError(f"completions, game, moves and regrets must be equally long, not {shown}")

    rewards = []
    for row in zip(completions, games, moves, regrets, strict=True):
        regret, _ = regret_of(*row)
        rewards.append(0 - regret)  # A plain minus would give a best move -0.0.
    return rewards
