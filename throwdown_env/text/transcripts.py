"""A text agent's conversations are kept while their games go on, and added to a JSON Lines file as they end."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.errors import InputError
from throwdown_env.support.files import require_writable_folder
from throwdown_env.support.signals import interruptible
from throwdown_env.text.dialogue import AGAIN, Dialogue, Message

FORMAT_VERSION = 1
_KIND = "throwdown transcript"
_START_OF_A_LINE = json.dumps({"kind": _KIND}).removesuffix("}").encode()


@dataclass
class Conversation:
    """A conversation keeps all that one seat was told and has replied in one game, which its dialogue does not."""

    dialogue: Dialogue
    messages: list[Message] = field(default_factory=list)
    action: int = AGAIN  # of its last reply

    def say(self, role: str, content: str) -> None:
        self.messages.append({"role": role, "content": content})


@dataclass
class GameLog:
    """A log holds one game's deal and moves. A seat's conversation begins when the agent is first asked for it."""

    first_state: np.ndarray
    first_mask: np.ndarray
    mover: int
    actions: list[int] = field(default_factory=list)
    conversations: dict[int, Conversation] = field(default_factory=dict)  # by seat


class Transcripts:
    """This file gets a line for each conversation. Lines are only ever added."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        require_writable_folder(self._path.parent)
        if not path.exists():
            return
        if not path.is_file() or not os.access(path, os.W_OK):
            raise InputError(f"cannot write transcripts to {path}")
        with path.open("rb") as file:
            start = file.read(len(_START_OF_A_LINE))
        if not _START_OF_A_LINE.startswith(start):  # The file may be empty, or cut short.
            raise InputError(f"{path} holds something other than transcripts: name another file")

    def add(self, agent_name: str, game: Game, log: GameLog) -> None:
        """Write the conversations of one game, finished or not. Each finished one first gets its closing message."""
        for seat, conversation in log.conversations.items():
            dialogue = conversation.dialogue
            if dialogue.is_over:
                conversation.say("user", dialogue.message())
            transcript = {
                "kind": _KIND,
                "format_version": FORMAT_VERSION,
                "agent": agent_name,
                "game": game.name,
                "seat": seat,
                "finished": dialogue.is_over,
                "return": dialogue.paid,
                "invalid_replies": dialogue.invalid_replies,
                "random_moves": dialogue.random_moves,
                "deal": game.deal_of(log.first_state),
                "actions": log.actions,
                "messages": conversation.messages,
            }
            self._append(json.dumps(transcript).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with interruptible(False), self._path.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A full disk may have cut the last line short.
                    line = b"\n" + line
            file.write(line)
