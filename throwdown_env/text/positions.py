"""`text_positions` plays games, and makes a data set of their decisions, each with the exact regret of every move."""

import json
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, seed_or_drawn, streams
from throwdown_env.core.engine.states import rows_of, states_of
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, solver_of, spec_of
from throwdown_env.core.settings import whole_number
from throwdown_env.core.solving import regrets
from throwdown_env.errors import InputError, known_name
from throwdown_env.support.progress import report
from throwdown_env.text.dialogue import Dialogue, Message, require_text

MAX_ROWS = 1_000_000
# Games are played in rounds, each twice as large as the last, up to a limit.
_GAMES_IN_THE_FIRST_ROUND = 32
_MOST_GAMES_IN_A_ROUND = 2048
_MOST_ROUNDS_TO_WAIT = 1000  # If the missing rows would take more, it gives up.
_TEST_ONE_IN = 5  # deals, or prompts
_DEALS_TO_TRY = 256
_ROUNDING = 1e-9  # Values that differ by less are equal.
_HASH_MULTIPLIER = np.uint64(2**40 + 435)  # FNV's 64-bit prime

Row = dict[str, Any]


class _Played(NamedTuple):
    """This is the record of one game, in which the agent held `seat`.

    Attributes:
        decisions: Those that are to be rows, as `{index in actions: the regret of each action there}`.
    """

    first_state: np.ndarray
    first_mask: np.ndarray
    seat: int
    actions: list[int]
    decisions: dict[int, np.ndarray]


def _split_of(text: str) -> str:
    return "test" if zlib.crc32(text.encode()) % _TEST_ONE_IN == 0 else "train"


def _deal_text(game: Game, state: np.ndarray) -> str:
    """Write out a deal, without the seeds that two equal deals may differ in."""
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
    """Tell whether every seat sees the whole deal from the start, so that no two deals lead to one prompt.

    It tries some deals: `resample` draws anew what a seat cannot see, so it must change nothing. For a game that
    cannot resample, "no" is the safe answer.
    """
    if not spec_of(game).has("resampling"):
        return False
    states = states_of(_some_deals(game))
    dealt, _ = rows_of(states, game)
    for seat in range(game.n_seats):
        dealt_again, _ = rows_of(states.resample(seat), game)
        if not np.array_equal(dealt, dealt_again):
            return False
    return True


class _Collector:
    """A collector plays rounds of games, and notes each decision that is new and has a move worse than the best.

    Text is slow to make, so a hash of all that the seat has observed tells which decisions are new.
    """

    def __init__(self, game: Game, players: list[Player], seed: int, split: str | None) -> None:
        """Take the agent and, unless it plays alone, its opponent as `players`."""
        self._game = game
        self._players = players
        self._seed = seed
        self._split = split
        self._oracle = solver_of(game).oracle()
        self._seen_hashes: set[int] = set()
        self._n_rounds = 0

    @property
    def are_rounds_full(self) -> bool:
        """Whether the last round was as large as rounds get."""
        size_of_next_round = _GAMES_IN_THE_FIRST_ROUND * 2**self._n_rounds  # if there were no limit
        return size_of_next_round > _MOST_GAMES_IN_A_ROUND

    def play_round(self) -> list[_Played]:
        """Play the next round, and return its games that have new decisions."""
        game = self._game
        n_games = min(_MOST_GAMES_IN_A_ROUND, _GAMES_IN_THE_FIRST_ROUND * 2**self._n_rounds)
        batch = BatchState(game, n_games)
        batch.seed(self._seed, self._n_rounds)
        batch.deal(batch.all_games)
        agent_streams = streams(self._seed, n_games, Purpose.AGENTS, self._n_rounds)
        self._n_rounds += 1
        for player in self._players:
            player.start(n_games)

        seats = batch.all_games % game.n_seats
        played = []
        for state, mask, seat in zip(batch.states.copy(), batch.masks.copy(), seats.tolist(), strict=True):
            played.append(_Played(state, mask, seat, actions=[], decisions={}))
        hashes = seats.astype(np.uint64)
        rewards = np.zeros((n_games, game.n_seats))

        games = self._games_in_the_split(batch)
        games = games[~batch.over[games]]
        while len(games):
            hashes[games] = _extended_hashes(hashes[games], batch.observe(game, games, seats[games]))
            is_agents_turn = batch.movers[games] == seats[games]
            self._note_decisions(batch, games[is_agents_turn], hashes, played)
            actions = self._choose(batch, games, is_agents_turn, agent_streams)
            batch.move(games, actions, rewards)
            for number, action in zip(games.tolist(), actions.tolist(), strict=True):
                played[number].actions.append(action)
            games = games[~batch.over[games]]
        return [record for record in played if record.decisions]

    def _games_in_the_split(self, batch: BatchState) -> np.ndarray:
        if self._split is None:
            return batch.all_games
        is_in_split = [_split_of(_deal_text(self._game, state)) == self._split for state in batch.states]
        return batch.all_games[is_in_split]

    def _note_decisions(self, batch: BatchState, games: np.ndarray, hashes: np.ndarray, played: list[_Played]) -> None:
        """Add to `played` the decisions that are worth a row. The agent is to move in all of `games`."""
        costs = regrets(self._oracle.values(batch.states[games], batch.masks[games]), _ROUNDING)
        worst_costs = np.fmax.reduce(costs, 1)  # Illegal actions have NaN.
        has_real_mistake = worst_costs > self._oracle.tolerance  # A smaller regret may be the solver's own error.
        for index in np.flatnonzero(has_real_mistake):
            number = games[index]
            observed_hash = int(hashes[number])
            if observed_hash not in self._seen_hashes:
                self._seen_hashes.add(observed_hash)
                n_moves_before = len(played[number].actions)
                played[number].decisions[n_moves_before] = costs[index]

    def _choose(
        self, batch: BatchState, games: np.ndarray, is_agents_turn: np.ndarray, agent_streams: np.ndarray
    ) -> np.ndarray:
        """Ask the mover of each of these games for its action. A player has one slot for each game."""
        actions = np.empty(len(games), np.int64)
        for player, is_its_turn in zip(self._players, (is_agents_turn, ~is_agents_turn), strict=False):
            its_games = games[is_its_turn]
            if len(its_games):
                observations = batch.observe(player.observed, its_games)
                masks = batch.masks[its_games]
                actions[is_its_turn] = player.choose(observations, masks, its_games, agent_streams, its_games)
        return actions


def _extended_hashes(hashes: np.ndarray, observations: np.ndarray) -> np.ndarray:
    """Mix one more observation into each game's hash. The arithmetic is meant to wrap around at 64 bits."""
    observed_bytes = observations.view(np.uint8)
    random_factors = streams(0, observed_bytes.shape[1], Purpose.DEALS)  # Any fixed random numbers would do.
    return hashes * _HASH_MULTIPLIER + observed_bytes @ random_factors


def _rows_of(game: Game, played: _Played) -> Iterator[Row]:
    """Replay a game as a conversation, and yield a row at each of its noted decisions."""
    dialogue = Dialogue(game, played.seat, played.first_state, played.first_mask, retries=1)  # as in `make_text`
    prompt: list[Message] = []
    last_decision = max(played.decisions)
    for n_moves_before, action in enumerate(played.actions[: last_decision + 1]):
        if dialogue.is_to_move:
            prompt.append({"role": "user", "content": dialogue.message()})
            if n_moves_before in played.decisions:
                yield _row(dialogue, prompt, played.decisions[n_moves_before])
            prompt.append({"role": "assistant", "content": f"<answer>[{dialogue.name_of(action)}]</answer>"})
            dialogue.mark_as_told()
        dialogue.hear(action)


def _row(dialogue: Dialogue, prompt: list[Message], costs: np.ndarray) -> Row:
    legal = np.flatnonzero(~np.isnan(costs))
    regret_by_move = dict(zip(dialogue.names_of(legal.tolist()), costs[legal].tolist(), strict=True))
    best_move = min(regret_by_move, key=lambda move: regret_by_move[move])
    return {
        "prompt": [message.copy() for message in prompt],
        "game": dialogue.game.name,
        "moves": list(regret_by_move),
        "regrets": list(regret_by_move.values()),
        "best": f"[{best_move}]",
    }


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
    collector = _Collector(game, players, seed, split)
    # The collector keeps to the split's deals. Where a part of a deal is hidden, a deal for training and one for tests
    # can lead to the same prompt, so a row must also have a prompt of the split. Other decisions are in neither split.
    splits_prompts = split is not None and not _shows_the_deal(game)
    rows: dict[str, Row] = {}  # by their prompts
    waiting: list[_Played] = []  # Text is slow to make, so it waits until there may be enough.
    n_waiting = 0
    while len(rows) < n:
        new_games = collector.play_round()
        n_new = sum(len(played.decisions) for played in new_games)
        waiting += new_games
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
        is_hopeless = n - n_reached > n_new * _MOST_ROUNDS_TO_WAIT  # at the last round's yield
        if collector.are_rounds_full and is_hopeless:
            raise _too_few_error(game, n, n_reached, split)
    return list(rows.values())[:n]


def text_positions(
    game: str,
    n: int = 1000,
    seed: int | None = 0,
    player: AgentLike = "random",
    opponent: AgentLike = "optimal",
    split: str | None = None,
) -> list[dict[str, Any]]:
    """Collect decisions from played games, as plain rows for `datasets.Dataset.from_list`.

    The rows are distinct, and each has a move that is worse than the best. A prompt shows only what its seat may know.

    Args:
        game: A GAME that can be solved.
        n: How many rows, up to a million.
        seed: Fixes the rows. `None` draws one.
        player: The AGENT whose games these are. It takes each seat in turn. A prompt's earlier replies are its moves,
            good or bad.
        opponent: The AGENT in the other seat, if there is one. Neither of the two can be a text agent.
        split: `"train"` or `"test"`. The two share no deal and no prompt, whatever the seeds and agents. A fifth
            of all deals is for tests, and so is a fifth of all prompts in a game that hides a part of its deal.

    Returns:
        Dicts with the `prompt`, a conversation as `make_text` has it; the `game`; the legal `moves`, such as `"3"`;
        the exact `regrets` of those; and the `best` move as a reply, in brackets: `"[3]"`.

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
    players = [make_player(player, resolved)]
    if resolved.n_seats > 1:
        players.append(make_player(opponent, resolved))
    chosen = _distinct_rows(resolved, players, n, seed, split)
    return [chosen[index] for index in np.random.default_rng(seed).permutation(n)]
