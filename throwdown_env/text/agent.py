"""Any function from chat messages to text as an agent, and its transcripts."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from throwdown_env.agents.lookup import name_of
from throwdown_env.core.game import Game
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.files import require_writable_folder, user_path
from throwdown_env.support.signals import interruptible
from throwdown_env.text.conversations import Conversations
from throwdown_env.text.dialogue import MAX_RETRIES

FORMAT_VERSION = 1
_KIND = "throwdown transcript"
_START = json.dumps({"kind": _KIND})[:-1].encode()
MAX_CONCURRENCY = 1024


class Transcripts:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        require_writable_folder(self._path.parent)
        if path.exists():
            if not path.is_file() or not os.access(path, os.W_OK):
                raise InputError(f"cannot write transcripts to {path}")
            with path.open("rb") as file:
                if not _START.startswith(file.read(len(_START))):
                    raise InputError(f"{path} holds something other than transcripts: name another file")

    def add(self, fields: dict[str, Any]) -> None:
        line = json.dumps({"kind": _KIND, "format_version": FORMAT_VERSION, **fields}).encode() + b"\n"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with interruptible(False), self._path.open("a+b") as file:
            if file.tell():  # A full disk may have cut the last line short.
                file.seek(-1, os.SEEK_END)
                line = b"\n" * (file.read(1) != b"\n") + line
            file.write(line)


class TextAgent:
    """An AGENT that plays by text. `text_agent` makes one.

    Attributes:
        name: What results call it. You may set it.
        counts: Its `replies`, `invalid_replies`, `moves` and `random_moves` so far, in all games.
    """

    def __init__(
        self, generate: Callable[..., str | None], retries: int, concurrency: int, transcripts: Transcripts | None
    ):
        self.generate, self.retries, self.concurrency, self.transcripts = generate, retries, concurrency, transcripts
        self.name, self.advised = name_of(generate), set[str]()
        self.counts = dict.fromkeys(("replies", "invalid_replies", "moves", "random_moves"), 0)

    def __repr__(self) -> str:
        return f"<text agent {self.name}>"

    def conversations(self, game: Game) -> Conversations:
        """For the engine, which tells them of every deal and move.

        Args:
            game: The one that they are about.
        """
        return Conversations(self, game)


def text_agent(
    generate: Callable[[list[dict[str, str]]], str | None],
    retries: int = 1,
    concurrency: int = 1,
    transcripts: str | os.PathLike[str] | None = None,
) -> TextAgent:
    """Make an AGENT of a language model, for `evaluate`, `tournament`, `analyze`, `play`, `watch` and as an opponent.

    Each game and seat has a conversation of its own, with the messages of `make_text`.

    Args:
        generate: It gets the conversation so far, as dicts with `role` ("user" or "assistant") and `content`, and
            returns the reply. `None` counts as an empty one.
        retries: How often a reply with no legal move gets the reason and another try. Then a random move is made.
        concurrency: How many games may wait for `generate` at once, each in a thread.
        transcripts: A JSON Lines file, to which each conversation is added as it ends, also by an error, Ctrl-C
            or SIGTERM.

    Returns:
        The agent.

    Raises:
        InputError: An argument is invalid, or `transcripts` cannot be written or holds something else.
    """
    if not callable(generate):
        raise InputTypeError(f"generate must be a function from messages to text, not {type(generate).__name__}")
    if not isinstance(transcripts, str | os.PathLike | None):
        raise InputTypeError(f"transcripts must be the path of a file, not {transcripts!r}")
    retries = whole_number("retries", retries, 0, MAX_RETRIES)
    concurrency = whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)
    return TextAgent(
        generate, retries, concurrency, None if transcripts is None else Transcripts(user_path(transcripts))
    )
