"""Any function from chat messages to text can be an AGENT. Its player holds a conversation for each game and seat."""

import os
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from copy import deepcopy
from functools import partial

import numpy as np

from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.player import Player, PlayerFactory, Undo
from throwdown_env.core.registry import spec_of
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.files import user_path
from throwdown_env.support.progress import is_listened_to, report, warn
from throwdown_env.support.signals import unwind_on_termination
from throwdown_env.support.user_code import Origin, blamed_on, name_of
from throwdown_env.text.dialogue import AGAIN, AT_RANDOM, MAX_RETRIES, Dialogue, Message, require_text
from throwdown_env.text.threads import work_with_pauses
from throwdown_env.text.transcripts import Conversation, GameLog, Transcripts

MAX_CONCURRENCY = 1024
LONGEST_REPLY_KEPT = 50_000  # Of a longer one, the conversation keeps the end.
NO_REPLY = "(no reply)"  # Some servers refuse an empty turn, and others two of the user's in a row.
_SECONDS_BETWEEN_LINES = 10
_FEWEST_GAMES_AT_ONCE = 8
_COUNTED = ("replies", "invalid_replies", "moves", "random_moves")

Generate = Callable[[list[Message]], str | None]


class TextAgent(PlayerFactory):
    """This AGENT asks `generate` for its moves. `text_agent` makes one, and describes its arguments.

    Attributes:
        name: What results call it. You may set it.
        counts: Its `replies`, `invalid_replies`, `moves` and `random_moves` so far, in all games.
    """

    def __init__(self, generate: Generate, retries: int, concurrency: int, transcripts: Transcripts | None) -> None:
        self.generate = generate
        self.retries = retries
        self.concurrency = concurrency
        self.transcripts = transcripts
        self.name = name_of(generate)
        self.counts = dict.fromkeys(_COUNTED, 0)
        self.advised: set[str] = set()  # the GAMEs for which `advise_once` has been called

    def __repr__(self) -> str:
        return f"<text agent {self.name}>"

    def new_player(self, name: str, game: Game, origin: Origin | None) -> "TextPlayer":
        return TextPlayer(self, name, game, origin)

    def advise_once(self, game: Game) -> None:
        """Warn if this game's settings are costly for a language model."""
        if game.name in self.advised:
            return
        advice = spec_of(game).warning_for_text(game)
        if advice:
            warn(f"warning: {advice}")
        self.advised.add(game.name)

    def write_transcripts(self, game: Game, log: GameLog) -> None:
        """Add one game's conversations to its file, if it has one."""
        if self.transcripts:
            self.transcripts.add(self.name, game, log)


class TextPlayer(Player):
    """This player hears the true states, and hands `generate` only what a seat's `Dialogue` says.

    It reads no observations. Other players keep a hidden state for each slot, a row that their caller assigns. This
    one keeps a log for each game, from which it knows whose turn it is.

    Attributes:
        counts: As the agent's, for this player alone.
        games_at_once: How many games a match should begin together: enough to keep its threads busy. If all began
            together, hardly any would be complete until near the match's end.
        progress: The share of the match that is done, for its reports.
        prints_progress: Whether to print a line now and then, where nothing else shows progress.
    """

    policy: TextAgent  # `Player` keeps the agent under this name.
    hears_moves = True
    gives_probabilities = False
    _may_hold_user_code = (*Player._may_hold_user_code, "_logs")  # `Player` pickles these attributes apart.

    def __init__(self, agent: TextAgent, name: str, game: Game, origin: Origin | None) -> None:
        super().__init__(agent, name, game, origin)
        require_text(game)
        self._logs: dict[int, GameLog] = {}  # by the game's number in its batch
        self.counts = Counter(dict.fromkeys(_COUNTED, 0))
        self.games_at_once = max(_FEWEST_GAMES_AT_ONCE, 2 * agent.concurrency)
        self.progress = 0.0
        self.prints_progress = False
        self._last_printed = time.monotonic()
        weakref.finalize(self, _write_and_clear, agent, game, self._logs)  # Its environment may just be dropped.
        if agent.transcripts:
            unwind_on_termination()

    def hear_deals(self, games: np.ndarray, states: np.ndarray, masks: np.ndarray) -> None:
        for number, state, mask in zip(games.tolist(), states, masks, strict=True):
            if number in self._logs:
                self.policy.write_transcripts(self.game, self._logs[number])
            self._logs[number] = GameLog(state.copy(), mask.copy(), int(state[MOVER]))

    def hear_moves(self, games: np.ndarray, actions: np.ndarray, states: np.ndarray) -> None:
        for number, action, state in zip(games.tolist(), actions.tolist(), states, strict=True):
            has_moved = action >= 0
            if not has_moved or number not in self._logs:
                continue
            log = self._logs[number]
            log.actions.append(action)
            log.mover = int(state[MOVER])
            for conversation in log.conversations.values():
                conversation.dialogue.hear(action)
            if state[OVER]:
                del self._logs[number]
                self.policy.write_transcripts(self.game, log)

    def stop(self) -> None:
        _write_and_clear(self.policy, self.game, self._logs)

    def save(self) -> Undo:
        return partial(self._restore, deepcopy(self._logs))

    def _restore(self, logs: dict[int, GameLog]) -> None:
        self._logs.clear()  # The finalizer holds this very dict.
        self._logs.update(logs)

    def choose(
        self,
        observations: np.ndarray,
        masks: np.ndarray,
        slots: np.ndarray | None,
        streams: np.ndarray,
        games: np.ndarray,
    ) -> np.ndarray:
        # `_ask` is passed only the slots, and needs the games' numbers.
        return super().choose(observations, masks, slots=games, streams=streams, games=games)

    def _ask(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        """Put all probability on the move that a reply names, or spread it evenly if the last try names none."""
        games = slots  # Through `choose` they are the games' numbers. A caller of `probabilities` may give none.
        if games is None or any(number not in self._logs for number in games.tolist()):
            raise InputError(
                f"the text agent {self.policy.name} must be told every move, which observations do not give. Play it "
                "in evaluate, tournament, analyze, play or watch, as an environment's opponent, or through make_text"
            )
        self.policy.advise_once(self.game)
        conversations = [self._movers_conversation(self._logs[number]) for number in games.tolist()]
        converse = partial(self._converse, counting=threading.Lock())
        with closing(work_with_pauses(converse, conversations, self.policy.concurrency)) as pauses:
            for _ in pauses:
                self._show_progress()

        actions = np.array([conversation.action for conversation in conversations])[:, None]
        one_hot = actions == np.arange(masks.shape[1])
        uniform = masks / masks.sum(1, keepdims=True)
        return np.where(actions == AT_RANDOM, uniform, one_hot)

    def _movers_conversation(self, log: GameLog) -> Conversation:
        if log.mover not in log.conversations:
            dialogue = Dialogue(self.game, log.mover, log.first_state, log.first_mask, self.policy.retries)
            for action in log.actions:
                dialogue.hear(action)
            log.conversations[log.mover] = Conversation(dialogue)
        return log.conversations[log.mover]

    def _converse(
        self, conversation: Conversation, stopped: threading.Event, counting: AbstractContextManager[object]
    ) -> None:
        """Ask until a reply names a move, or the tries are used up. This may run in a thread."""
        conversation.action = AGAIN
        while conversation.action == AGAIN and not stopped.is_set():
            conversation.say("user", conversation.dialogue.message())
            reply = self._generate(conversation.messages)
            kept_reply = reply.rstrip()[-LONGEST_REPLY_KEPT:]
            conversation.say("assistant", kept_reply or NO_REPLY)
            conversation.action = conversation.dialogue.read(reply)
            with counting:
                self._count_reply(conversation.action)

    def _generate(self, messages: list[Message]) -> str:
        agent = self.policy
        with blamed_on(f"the text agent {agent.name}"):
            reply = agent.generate([message.copy() for message in messages])
        if not isinstance(reply, str | None):
            raise InputError(f"the text agent {agent.name} must return text, not {type(reply).__name__}")
        return reply or ""

    def _count_reply(self, action: int) -> None:
        for counts in (self.counts, self.policy.counts):
            counts["replies"] += 1
            if action in (AGAIN, AT_RANDOM):
                counts["invalid_replies"] += 1
            if action != AGAIN:
                counts["moves"] += 1
            if action == AT_RANDOM:
                counts["random_moves"] += 1

    def _show_progress(self) -> None:
        doing = f"{self.policy.name}: {self.counts['replies']:,} replies, {self.counts['random_moves']:,} random moves"
        report(doing, self.progress)
        if not self.prints_progress or is_listened_to():
            return
        if time.monotonic() > self._last_printed + _SECONDS_BETWEEN_LINES:
            self._last_printed = time.monotonic()
            warn(doing)


def _write_and_clear(agent: TextAgent, game: Game, logs: dict[int, GameLog]) -> None:
    """Write the conversations of the games that are under way. It is no method, so that it can outlive its player."""
    while logs:
        oldest = next(iter(logs))
        agent.write_transcripts(game, logs.pop(oldest))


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
    file = None if transcripts is None else Transcripts(user_path(transcripts))
    return TextAgent(generate, retries, concurrency, file)
