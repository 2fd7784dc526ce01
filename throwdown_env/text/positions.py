"""Decisions as a data set, and the exact reward of a reply to one."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, seed_or_drawn, streams
from throwdown_env.core.engine.states import rows_of, states_of
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, solver_of, spec_of
from throwdown_env.core.settings import whole_number
from throwdown_env.core.solving import RowOracle, regrets
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.support.progress import report
from throwdown_env.text.dialogue import Dialogue, require_text
from throwdown_env.text.env import INVALID_REPLY_COST
from throwdown_env.text.replies import find_move

MAX_ROWS = 1_000_000
LONGEST_COMPLETION = 500_000  # characters
_GAMES_IN_A_ROUND, _MOST_ROUNDS_LEFT = 2048, 1000
_TEST_SHARE = 5  # One deal or prompt in this many is for tests.
_DEALS_TO_TRY = 256

Row = dict[str, Any]


class _Played(NamedTuple):
    first_state: np.ndarray
    first_mask: np.ndarray
    seat: int
    actions: list[int]
    decisions: dict[int, np.ndarray]  # by the number of moves before it: the regrets of one that is to be a row


def _split_of(text: str) -> str:
    return "test" if zlib.crc32(text.encode()) % _TEST_SHARE == 0 else "train"


def _deal_text(game: Game, state: np.ndarray) -> str:
    deal = {name: value for name, value in game.deal_of(state).items() if not name.endswith("seed")}
    return json.dumps(deal)


def _prompt_text(row: Row) -> str:
    return "\0".join(message["content"] for message in row["prompt"])


def _some_deals(game: Game) -> BatchState:
    batch = BatchState(game, _DEALS_TO_TRY)
    batch.seed(0)
    batch.deal(batch.all_games)
    return batch


def _has_one_deal(game: Game) -> bool:
    return len({_deal_text(game, state) for state in _some_deals(game).states}) == 1


def _shows_the_deal(game: Game) -> bool:
    """Tell whether every seat sees the whole deal from the start, so that no two deals lead to one prompt."""
    if not spec_of(game).has("resampling"):
        return False
    states = states_of(_some_deals(game))
    dealt, _ = rows_of(states, game)
    for seat in range(game.n_seats):
        dealt_again, _ = rows_of(states.resample(seat), game)
        if not np.array_equal(dealt, dealt_again):
            return False
    return True


def _play_round(
    game: Game, oracle: RowOracle, players: list[Player], seed: int, number: int, split: str | None, seen: set[int]
) -> list[_Played]:
    """Games with new decisions. Text is slow to make, so a hash of all that the seat has observed tells those."""
    n_games = min(_GAMES_IN_A_ROUND, 32 * 2**number)
    (batch := BatchState(game, n_games)).seed(seed, number)
    batch.deal(games := batch.all_games)
    seats, draws = games % game.n_seats, streams(seed, n_games, Purpose.AGENTS, number)
    played = [
        _Played(*row, [], {}) for row in zip(batch.states.copy(), batch.masks.copy(), seats.tolist(), strict=True)
    ]
    if split:
        games = games[[_split_of(_deal_text(game, state)) == split for state in batch.states]]
    for player in players:
        player.start(n_games)
    keys, rewards, depth = seats.astype(np.uint64), np.zeros((n_games, game.n_seats)), 0
    while len(games := games[~batch.over[games]]):
        observed = batch.observe(game, games, seats[games]).view(np.uint8)
        keys[games] = keys[games] * np.uint64(2**40 + 435) + observed @ streams(0, observed.shape[1], Purpose.DEALS)
        is_own, actions = batch.movers[games] == seats[games], np.empty(len(games), np.int64)
        own = games[is_own]
        costs = regrets(oracle.values(batch.states[own], batch.masks[own]), 1e-9)
        for index in np.flatnonzero(np.fmax.reduce(costs, 1) > oracle.tolerance):
            if (key := int(keys[own[index]])) not in seen:
                seen.add(key)
                played[own[index]].decisions[depth] = costs[index]
        for player, is_turn in zip(players, (is_own, ~is_own), strict=False):
            if len(turns := games[is_turn]):
                actions[is_turn] = player.choose(
                    batch.observe(player.observed, turns), batch.masks[turns], turns, draws, turns
                )
        batch.move(games, actions, rewards)
        for index, action in zip(games.tolist(), actions.tolist(), strict=True):
            played[index].actions.append(action)
        depth += 1
    return [each for each in played if each.decisions]


def _rows_of(game: Game, played: _Played) -> Iterator[Row]:
    dialogue, prompt = Dialogue(game, played.seat, played.first_state, played.first_mask, retries=1), []
    for depth, action in enumerate(played.actions[: max(played.decisions) + 1]):
        if dialogue.is_to_move:
            prompt.append({"role": "user", "content": dialogue.message()})
            if (costs := played.decisions.get(depth)) is not None:
                legal = np.flatnonzero(~np.isnan(costs))
                by_move = dict(zip(dialogue.names_of(legal.tolist()), costs[legal].tolist(), strict=True))
                yield {
                    "prompt": [message.copy() for message in prompt],
                    "game": game.name,
                    "moves": list(by_move),
                    "regrets": list(by_move.values()),
                    "best": f"[{min(by_move, key=by_move.__getitem__)}]",
                }
            prompt.append({"role": "assistant", "content": f"<answer>[{dialogue.name_of(action)}]</answer>"})
            dialogue.mark_as_told()
        dialogue.hear(action)


def _too_few_error(game: Game, n: int, n_reached: int, split: str | None) -> InputError:
    subject = f"{game.name} has one deal, and" if _has_one_deal(game) else f"{game.name} has"
    where = f" in the split {split}" if split else ""
    if n_reached == 0:
        found = f"these agents have reached none{where} in which a move is worse than the best"
        advice = "Take a larger game"
    else:
        found = f"these agents have reached at most {n_reached:,}{where}, and find hardly any more"
        advice = "Ask for fewer, or take a game with more deals"
    return InputError(f"{subject} too few distinct decisions for {n:,} rows: {found}. {advice}")


def _distinct_rows(game: Game, players: list[Player], n: int, seed: int, split: str | None) -> list[Row]:
    """Play rounds of games until they hold `n` rows."""
    oracle = solver_of(game).oracle()
    splits_prompts = split is not None and not _shows_the_deal(game)
    rows: dict[str, Row] = {}
    seen: set[int] = set()
    waiting: list[_Played] = []  # Text is slow to make, so it waits until there may be enough.
    n_waiting = 0
    n_rounds = 0
    while len(rows) < n:
        more = _play_round(game, oracle, players, seed, n_rounds, split, seen)
        n_rounds += 1
        n_new = sum(len(each.decisions) for each in more)
        waiting += more
        n_waiting += n_new
        if len(rows) + n_waiting >= n:
            for played in waiting:
                if len(rows) >= n:
                    break
                for row in _rows_of(game, played):
                    prompt = _prompt_text(row)
                    if not splits_prompts or _split_of(prompt) == split:
                        rows.setdefault(prompt, row)
                report("writing the rows", len(rows) / n)
            waiting = []
            n_waiting = 0
        n_reached = len(rows) + n_waiting
        are_rounds_full = 32 * 2**n_rounds > _GAMES_IN_A_ROUND
        if are_rounds_full and n - n_reached > n_new * _MOST_ROUNDS_LEFT:
            raise _too_few_error(game, n, n_reached, split)
    return list(rows.values())[:n]


def text_positions(
    game: str,
    n: int = 1000,
    seed: int | None = 0,
    player: Any = "random",
    opponent: Any = "optimal",
    split: str | None = None,
) -> list[dict[str, Any]]:
    """Decisions from played games, as plain rows for `datasets.Dataset.from_list`.

    The rows are distinct, and each has a move that is worse than the best. A prompt shows only what its seat may know.

    Args:
        game: A GAME that can be solved.
        n: How many rows, up to a million.
        seed: Fixes the rows. `None` draws one.
        player: The AGENT whose games these are. It takes each seat in turn.
        opponent: The AGENT in the other seat, if there is one.
        split: `"train"` or `"test"`. The two share no deal and no prompt, whatever the seeds and agents. A fifth
            of all deals is for tests, and so is a fifth of all prompts in a game that hides a part of its deal.

    Returns:
        Dicts with the `prompt`, a conversation as `make_text` has it; the `game`; the legal `moves`; the exact
        `regrets` of those; and the `best` move, such as `"[3]"`.

    Raises:
        InputError: The game cannot be solved, these agents do not reach `n` distinct decisions in it, or it has one
            deal and so no `split`.
    """
    resolved = resolve_game(game)
    n = whole_number("n", n, 1, MAX_ROWS)
    seed = seed_or_drawn(seed)
    require_text(resolved)
    if split is not None:
        split = known_name(split, ("train", "test"), "split")
        if _has_one_deal(resolved):
            raise InputError(
                f"{resolved.name} has one deal, so it cannot be split into train and test, which share no deal. "
                "Leave out split, or take a game with more deals"
            )
    players = [make_player(each, resolved) for each in (player, opponent)[: resolved.n_seats]]
    chosen = _distinct_rows(resolved, players, n, seed, split)
    return [chosen[index] for index in np.random.default_rng(seed).permutation(n)]


def _reply_in(completion: Any) -> str:
    """Of a chat, the last message. Its content may be a list of parts."""
    if isinstance(completion, list | tuple):
        completion = completion[-1] if completion else None
    if isinstance(completion, Mapping):
        completion = completion.get("content")
    if isinstance(completion, list):
        completion = "".join(part["text"] for part in completion if part.get("type") == "text")
    if not isinstance(completion, str | None):
        raise InputTypeError(f"a completion is text or a list of messages, not {type(completion).__name__}")
    return completion or ""


_resolved = lru_cache(maxsize=64)(resolve_game)


def regret_of(completion: Any, game: str, moves: Sequence[str], costs: Sequence[float]) -> tuple[float, bool]:
    """And whether it names a legal move."""
    if len(moves) != len(costs) or not len(moves):
        raise InputError(f"a row needs a regret for each legal move, not {len(moves)} moves and {len(costs)} regrets")
    text, reply = spec_of(_resolved(game)).text(), _reply_in(completion)
    by_move = {text.spelled(move): float(cost) for move, cost in zip(moves, costs, strict=True)}
    with suppress(InputError, KeyError):
        if len(reply) < LONGEST_COMPLETION:
            return by_move[find_move(reply, text.MOVE, text.spelled)], True
    return max(by_move.values()) + INVALID_REPLY_COST, False


def text_reward(
    completions: Sequence[Any],
    game: str | Sequence[str],
    moves: Sequence[Sequence[str]],
    regrets: Sequence[Sequence[float]],
    **ignored: Any,
) -> list[float]:
    """Minus the regret of each reply. It is a reward function for TRL, which passes it the columns of `text_positions`.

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
        InputError: The columns differ in length.
    """
    if isinstance(completions, str):
        raise InputTypeError("completions must be a list, with one for each row")
    columns = completions, [game] * len(completions) if isinstance(game, str) else game, moves, regrets
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(str(len(column)) for column in columns)
        raise InputError(f"completions, game, moves and regrets must be equally long, not {lengths}")
    return [0 - regret_of(*row)[0] for row in zip(*columns, strict=True)]
