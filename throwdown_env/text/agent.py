"""Any function from chat messages to text as an agent: its conversations in a batch of games, and its transcripts."""

import json
import os
import queue
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from throwdown_env.agents.lookup import name_of
from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.registry import spec_of
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.files import require_writable_folder, user_path
from throwdown_env.support.progress import is_listened_to, report, warn
from throwdown_env.support.signals import interruptible, unwind_on_termination
from throwdown_env.support.user_code import blamed_on
from throwdown_env.text.dialogue import AGAIN, AT_RANDOM, MAX_RETRIES, Dialogue, require_text

T = TypeVar("T")
_SECONDS_BETWEEN_CHECKS = 0.2
LONGEST_REPLY_KEPT = 50_000  # Of a longer one, the conversation keeps the end.
NO_REPLY = "(no reply)"  # Some servers refuse an empty turn, and others two of the user's in a row.
_SECONDS_BETWEEN_LINES = 10
_FEWEST_GAMES_AT_ONCE = 8
FORMAT_VERSION = 1
_KIND = "throwdown transcript"
_START = json.dumps({"kind": _KIND})[:-1].encode()
MAX_CONCURRENCY = 1024


def as_they_finish(
    work: Callable[[T, threading.Event], None], tasks: Sequence[T], at_once: int
) -> Generator[None, None, None]:
    """Yields now and then, until all are done. `work` should return soon after its event is set.

    After an error no task begins, and those under way are waited for, since they are paid for. Ctrl-C does not wait,
    which is why this is no `ThreadPoolExecutor`: Python joins that one's threads as it exits.
    """
    stopped, waiting = threading.Event(), queue.SimpleQueue[T]()
    if at_once == 1:
        for task in tasks:
            work(task, stopped)
            yield
        return
    errors: list[BaseException] = []

    def take_tasks() -> None:
        while not stopped.is_set():
            try:
                work(waiting.get_nowait(), stopped)
            except queue.Empty:
                return
            except BaseException as error:
                errors.append(error)
                stopped.set()

    for task in tasks:
        waiting.put(task)
    threads = [threading.Thread(target=take_tasks, daemon=True) for _ in range(min(at_once, len(tasks)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(_SECONDS_BETWEEN_CHECKS)
                yield
    finally:
        stopped.set()
    if errors:
        raise errors[0]


@dataclass
class _Chat:
    dialogue: Dialogue
    messages: list[dict[str, str]] = field(default_factory=list)
    action: int = AGAIN  # of its last reply

    def say(self, role: str, content: str) -> None:
        self.messages.append({"role": role, "content": content})


@dataclass
class _GameChats:
    """One game. A seat's chat begins when the agent is first asked for that seat."""

    first_state: np.ndarray
    first_mask: np.ndarray
    mover: int
    actions: list[int] = field(default_factory=list)
    chats: dict[int, _Chat] = field(default_factory=dict)


def _write(agent: "TextAgent", game: Game, table: _GameChats) -> None:
    for seat, chat in table.chats.items() if agent.transcripts else ():
        dialogue = chat.dialogue
        if dialogue.is_over:
            chat.say("user", dialogue.message())
        assert agent.transcripts
        agent.transcripts.add(
            {
                "agent": agent.name,
                "game": game.name,
                "seat": seat,
                "finished": dialogue.is_over,
                "return": dialogue.paid,
                "invalid_replies": dialogue.invalid_replies,
                "random_moves": dialogue.random_moves,
                "deal": game.deal_of(table.first_state),
                "actions": table.actions,
                "messages": chat.messages,
            }
        )


def _write_all(agent: "TextAgent", game: Game, tables: dict[int, _GameChats]) -> None:
    while tables:
        _write(agent, game, tables.pop(next(iter(tables))))


class Conversations:
    """It gets true states, and hands `generate` only what a seat's `Dialogue` says. See `Listener`."""

    def __init__(self, agent: "TextAgent", game: Game) -> None:
        require_text(game)
        self._agent, self._game = agent, game
        self.tables: dict[int, _GameChats] = {}
        self.counts = Counter(dict.fromkeys(agent.counts, 0))
        self.games_at_once, self.progress = max(_FEWEST_GAMES_AT_ONCE, 2 * agent.concurrency), 0.0
        self.prints_progress, self._last_line = False, time.monotonic()
        weakref.finalize(self, _write_all, agent, game, self.tables)  # As in an environment that is dropped.
        if agent.transcripts:
            unwind_on_termination()

    def dealt(self, games: np.ndarray, states: np.ndarray, masks: np.ndarray) -> None:
        for game, state, mask in zip(games.tolist(), states, masks, strict=True):
            if game in self.tables:
                _write(self._agent, self._game, self.tables[game])
            self.tables[game] = _GameChats(state.copy(), mask.copy(), int(state[MOVER]))

    def moved(self, games: np.ndarray, actions: np.ndarray, states: np.ndarray) -> None:
        for game, action, state in zip(games.tolist(), actions.tolist(), states, strict=True):
            if action >= 0 and (table := self.tables.get(game)):
                table.actions.append(action)
                table.mover = int(state[MOVER])
                for chat in table.chats.values():
                    chat.dialogue.hear(action)
                if state[OVER]:
                    _write(self._agent, self._game, self.tables.pop(game))

    def stop(self) -> None:
        _write_all(self._agent, self._game, self.tables)

    def _chat_of(self, game: int) -> _Chat:
        table = self.tables[game]
        if table.mover not in table.chats:
            dialogue = Dialogue(self._game, table.mover, table.first_state, table.first_mask, self._agent.retries)
            for action in table.actions:
                dialogue.hear(action)
            table.chats[table.mover] = _Chat(dialogue)
        return table.chats[table.mover]

    def _advise(self) -> None:
        agent = self._agent
        if self._game.name not in agent.advised and (advice := spec_of(self._game).warning_for_text(self._game)):
            warn(f"warning: {advice}")
        agent.advised.add(self._game.name)

    def _count(self, lock: Any, **amounts: int) -> None:
        with lock:
            for name, amount in amounts.items():
                self.counts[name] += amount
                self._agent.counts[name] += amount

    def _ask(self, chat: _Chat, stopped: threading.Event, lock: Any) -> None:
        agent, chat.action = self._agent, AGAIN
        while chat.action == AGAIN and not stopped.is_set():
            chat.say("user", chat.dialogue.message())
            with blamed_on(f"the text agent {agent.name}"):
                reply = agent.generate([message.copy() for message in chat.messages])
            if not isinstance(reply, str | None):
                raise InputError(f"the text agent {agent.name} must return text, not {type(reply).__name__}")
            chat.say("assistant", (reply or "").rstrip()[-LONGEST_REPLY_KEPT:] or NO_REPLY)
            chat.action = action = chat.dialogue.read(reply or "")
            self._count(
                lock, replies=1, invalid_replies=action < 0, moves=action != AGAIN, random_moves=action == AT_RANDOM
            )

    def _show_progress(self) -> None:
        doing = f"{self._agent.name}: {self.counts['replies']:,} replies, {self.counts['random_moves']:,} random moves"
        report(doing, self.progress)
        if (
            self.prints_progress
            and not is_listened_to()
            and time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES
        ):
            self._last_line = time.monotonic()
            warn(doing)

    def probabilities(self, masks: np.ndarray, games: np.ndarray | None) -> np.ndarray:
        """All on the move that a reply names, or else uniform."""
        if games is None or not all(game in self.tables for game in games.tolist()):
            raise InputError(
                f"the text agent {self._agent.name} must be told every move, which observations do not give. Play it "
                "in evaluate, tournament, analyze, play or watch, as an environment's opponent, or through make_text"
            )
        self._advise()
        chats, lock = list(map(self._chat_of, games.tolist())), threading.Lock()
        with closing(as_they_finish(partial(self._ask, lock=lock), chats, self._agent.concurrency)) as waiting:
            for _ in waiting:
                self._show_progress()
        actions = np.array([chat.action for chat in chats])[:, None]
        return np.where(actions == AT_RANDOM, masks / masks.sum(1, keepdims=True), actions == np.arange(masks.shape[1]))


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
