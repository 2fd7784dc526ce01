"""The best response to an agent: exact up to a size, or else fitted to how it plays.

To fit one, the agent's probabilities are averaged by position over games against the response so far, and the recursion
responds to that table. It misses whatever else the agent goes by, so what it wins from the real agent is a lower bound.
"""

from collections.abc import Iterator
from decimal import Decimal
from math import comb
from typing import Any

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState, bytes_per_game
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels import sampling
from throwdown_env.core.player import Player, player_of
from throwdown_env.core.registry import solver_of
from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.induction import best_response_to_greedy, require_solvable, solve
from throwdown_env.games.memory.solvers.oracle import OptimalMemory
from throwdown_env.games.memory.solvers.positions import MATCH_KNOWN, SINGLE_UP, columns, read_rows
from throwdown_env.games.memory.solvers.probing import ignores_stall, is_greedy, require_table, tabulate
from throwdown_env.games.memory.solvers.recursion import (
    N_OPTIONS,
    AgentTable,
    Grid,
    NewestCardResponder,
    RecurrentResponder,
    Responder,
    by_option,
    options_of,
    respond,
)
from throwdown_env.support.progress import report

# Positions are counted at the start of a turn, with each stall count.
_MOST_CARDS = 100
_MOST_POSITIONS = 40_000_000  # 8 × 8 with its default stall limit
_MOST_POSITIONS_TO_ASK = 3_000_000  # 6 × 6
_MOST_ENTRIES_TO_ASK = 2_100_000_000  # of their observations, which grow with the square of the board
_ROUNDING = 1e-9
_EXPLORATION = (0.3, 0.1, 0.05, 0.02)  # in each round: the responder's chance of a random flip
_TRIAL_ROUND = len(_EXPLORATION) + 1
_DEALS_IN_A_ROUND = 1 / 8  # of those that measure the result
_FLIPS_BY_DEFAULT, _DEFAULT_DEALS = 6_000_000, (500, 50_000)
_PILOT_DEALS = 32
_N_STALL_COUNTS = 4  # Higher counts are pooled with the last.
_PRIOR_FLIPS = 5  # A mean is drawn to that of a wider group, as if by this many flips.
_MOST_DEALS_AT_ONCE, _BYTES_AT_ONCE = 4096, 2**24
_BLOCKS_IN_A_ROUND = 2**32  # Each round has deals of its own.


def _n_positions(game: Memory) -> int:
    """Each pair is unseen, half seen, known, or one of the two seats'."""
    return comb(game.n_pairs + 4, 4) * game.stall_limit


def _too_large(game: Memory, task: str, limit: str, advice: str) -> TooLargeError:
    size = f"about {Decimal(_n_positions(game)):.1e} positions"
    return TooLargeError(f"{game.name} is too large {task}: {size}, and the limit is {limit}", advice)


def require_small_enough(game: Memory) -> None:
    require_solvable(game)
    if game.n_cells > _MOST_CARDS or _n_positions(game) > _MOST_POSITIONS:
        advice = "A lower stall_limit makes fewer. " * (game.n_cells <= _MOST_CARDS)
        limit = f"{Decimal(_MOST_POSITIONS):.1e}, on at most {_MOST_CARDS} cards"
        raise _too_large(game, "for a best response", limit, f"{advice}`throwdown evaluate` works at any size")


def _table_of(game: Memory, player: Player) -> AgentTable:
    require_small_enough(game)
    require_table(game, player)
    limit = min(_MOST_POSITIONS_TO_ASK, _MOST_ENTRIES_TO_ASK // player.observed.layout.size)
    if not ignores_stall(player) and _n_positions(game) > limit:
        advice = "A lower stall_limit makes fewer. With --estimate, or estimate=True, you get a lower bound"
        raise _too_large(game, f"to ask {player.name} about all of it", f"{Decimal(limit):.1e}", advice)
    return tabulate(game, player)


def best_response(game: Memory, player: Player) -> tuple[float, float]:
    """Its return when it moves first, and when it moves second."""
    require_solvable(game)
    if isinstance(player.policy, OptimalMemory) and player.policy.reward == game.reward:
        value = solve(game).value
        return value, -value
    return best_response_to_greedy(game) if is_greedy(player) else respond(game, _table_of(game, player)).returns


def best_response_policy(game: Memory, player: Player) -> Responder | RecurrentResponder:
    """It has no hidden state, unless that would cost it something."""
    table = _table_of(game, player)
    best, stateless = respond(game, table), respond(game, table, is_stateless=True)
    if sum(stateless.returns) >= sum(best.returns) - _ROUNDING:
        return Responder(game, stateless)
    return RecurrentResponder(game, best)


def quick_optimum(game: Memory, *players: Player) -> float | None:
    return sum(best_response(game, players[0])) / 2 if all(map(is_greedy, players)) else None


def effort(game: Memory, player: Player | None) -> float:
    require_solvable(game)
    if player is None:
        return game.n_pairs**2 * (game.n_pairs * game.stall_limit if game.reward == "win" else 1) / 10
    require_small_enough(game)
    require_table(game, player)
    return _n_positions(game) / 50 if ignores_stall(player) else 20 * _n_positions(game)


class _Model:
    """The agent's flips so far, as the sums of its probabilities."""

    def __init__(self, game: Memory) -> None:
        self._game, self._grid = game, Grid(game.n_pairs)
        self._sums = np.zeros((self._grid.size, _N_STALL_COUNTS, 2, N_OPTIONS, N_OPTIONS))  # by `is_new` and `up`

    @property
    def n_flips(self) -> float:
        return float(self._sums.sum())

    def add(self, rows: np.ndarray, probabilities: np.ndarray) -> None:
        positions, kinds = read_rows(self._game, rows)
        stall = np.minimum(columns(positions).stall, _N_STALL_COUNTS - 1)
        where = self._grid.index(positions), stall, columns(positions).is_new, columns(positions).up
        entries = np.ravel_multi_index(where, self._sums.shape[:-1])[:, None] * N_OPTIONS + np.arange(N_OPTIONS)
        chances = by_option(probabilities, options_of(positions, kinds))
        np.add.at(self._sums.reshape(-1), entries.ravel(), chances.ravel())

    def table(self) -> AgentTable:
        """Groups grow narrower: by the options on offer, then the counts, the stall count and the score."""
        u, k, p, _ = (counts := self._grid.counts()).T
        offered = np.zeros((len(counts), 1, 1, N_OPTIONS, N_OPTIONS), bool)
        offered[:, 0, 0] = np.stack([u + k > 0, k > 0, p > 0], 1)[:, None]
        offered[:, 0, 0, SINGLE_UP] = np.stack([u + k > 0, k + p > 1, np.zeros_like(u)], 1) & (k > 0)[:, None]
        offered[:, 0, 0, MATCH_KNOWN] = np.stack([u + k > 0, k + p > 1, p > 0], 1) & (p > 0)[:, None]
        chances = offered / np.maximum(offered.sum(-1, keepdims=True), 1)
        alike = np.unique(offered.reshape(len(counts), -1), axis=0, return_inverse=True)[1].ravel()
        same_counts, any_stall = self._grid.starts[u, k, p], self._sums.sum(1, keepdims=True)
        for groups, sums in (
            (alike, any_stall),
            (same_counts, any_stall),
            (same_counts, self._sums),
            (np.arange(len(counts)), self._sums),
        ):
            np.add.at(pooled := np.zeros_like(sums), groups, sums)
            chances = pooled[groups] + _PRIOR_FLIPS * chances
            chances /= np.maximum(chances.sum(-1, keepdims=True), 1)
        return AgentTable(np.ascontiguousarray(chances[:, :, 0]), np.ascontiguousarray(chances[:, :, 1]))


def _flips(batch: BatchState, players: list[Player], draws: np.ndarray, rewards: np.ndarray) -> Iterator[Any]:
    """Play the dealt games to their ends. Before the flips, yield their seat, games and probabilities."""
    for player in players:
        player.start(batch.n_games)
        player.draw_members(batch.all_games, draws, batch.all_games)
    going_on = batch.all_games
    while len(going_on := going_on[batch.states[going_on, OVER] == 0]):
        movers = batch.states[going_on, MOVER]
        for seat, player in enumerate(players):
            if len(games := going_on[movers == seat]):
                probabilities = player.probabilities(batch.observe(player.observed, games), batch.masks[games], games)
                yield seat, games, probabilities
                sampling.draw_weighted(probabilities, draws, games, actions := np.empty(len(games), np.int64))
                batch.move(games, actions, rewards)


def _play(
    game: Memory,
    policy: Any,
    agent: Player,
    n_deals: int,
    seed: int,
    round_number: int,
    task: str,
    model: _Model | None = None,
    exploration: float = 0,
) -> np.ndarray:
    """(2, n_deals): the policy's returns, moving first and second."""
    players, returns = [player_of(policy, "the response", game), agent], np.zeros((2, n_deals))
    at_once = max(1, min(_MOST_DEALS_AT_ONCE, _BYTES_AT_ONCE // bytes_per_game(game, 1)))
    for block, start in enumerate(range(0, n_deals, at_once), round_number * _BLOCKS_IN_A_ROUND):
        batch = BatchState(game, min(at_once, n_deals - start))
        draws = streams(seed, batch.n_games, Purpose.AGENTS, block)
        for starter in range(2):
            batch.seed(seed, block)
            batch.deal(batch.all_games, game.arrangement({"first_player": starter}))
            rewards = np.zeros((batch.n_games, 2))
            for seat, games, probabilities in _flips(batch, players, draws, rewards):
                report(task, (start + starter * batch.n_games / 2) / n_deals)
                if model and seat:
                    model.add(batch.states[games], probabilities)
                elif model:
                    masks = batch.masks[games]
                    probabilities += exploration * (masks / masks.sum(1, keepdims=True) - probabilities)
            returns[starter, start : start + batch.n_games] = rewards[:, 0]
    return returns


def default_deals(game: Memory, player: Player, seed: int) -> int:
    """Fewer where games are long: two seats that pass can make them last ten times as long."""
    require_small_enough(game)
    model, task = _Model(game), f"watching {player.name}"
    _play(game, solver_of(game).optimal(), player, _PILOT_DEALS, seed, _TRIAL_ROUND + 1, task, model)
    flips_in_a_deal = 2 * max(model.n_flips, 1) / _PILOT_DEALS  # The model has one seat's.
    return int(np.clip(round(_FLIPS_BY_DEFAULT / flips_in_a_deal / 500) * 500, *_DEFAULT_DEALS))


def fit(game: Memory, player: Player, n_deals: int, seed: int) -> Any:
    """A policy that exploits the agent. It plays none of the deals of `measure`."""
    require_small_enough(game)
    model, n_deals = _Model(game), int(np.ceil(n_deals * _DEALS_IN_A_ROUND))
    safe = solver_of(game).optimal()
    policy: Any = safe
    for number, exploration in enumerate(_EXPLORATION, 1):
        task = f"learning how {player.name} plays, round {number} of {len(_EXPLORATION)}"
        _play(game, policy, player, n_deals, seed, number, task, model, exploration)
        policy = NewestCardResponder(game, respond(game, model.table()))
    # Against a nearly perfect agent, the table's errors can cost more than it gains.
    trial = n_deals, seed, _TRIAL_ROUND, "trying the response"
    return max((policy, safe), key=lambda each: _play(game, each, player, *trial).mean())


def measure(game: Memory, policy: Any, player: Player, n_deals: int, seed: int) -> np.ndarray:
    """(2, n_deals): the policy's returns against the agent, moving first and second."""
    return _play(game, policy, player, n_deals, seed, 0, f"playing the response against {player.name}")
