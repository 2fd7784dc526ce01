"""Opponent modelling fits a response to any agent, for `--estimate`. This module is Memory's `Estimator`.

Over a few rounds of games against the response so far, the agent's probabilities are averaged by position, and the
recursion responds to that table. Unlike `probing.py`, this takes agents that have a hidden state or tell like cells
apart. But the table misses whatever else the agent goes by, so what the response wins from it is a lower bound.
"""

from dataclasses import dataclass

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState, bytes_per_game
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels import sampling
from throwdown_env.core.player import Player, player_of
from throwdown_env.core.policy import Policy, RecurrentPolicy
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.limits import require_small_enough
from throwdown_env.games.memory.solvers.oracle import OptimalMemory
from throwdown_env.games.memory.solvers.positions import (
    N_CARDS_UP,
    NO_CARD,
    PAIR_UP,
    SINGLE_UP,
    columns_of,
    read_states,
)
from throwdown_env.games.memory.solvers.recursion import NewestCardResponder, respond
from throwdown_env.games.memory.solvers.tables import EXPLORE, N_OPTIONS, TAKE, WAIT, AgentTable, Grid, sum_by_option
from throwdown_env.support.progress import report

_EXPLORATION = (0.3, 0.1, 0.05, 0.02)  # in each round of learning: the responder's chance of a random flip
# Each round has deals of its own, by its number. The rounds of learning are counted from 1.
_MEASURING_ROUND = 0
_TRIAL_ROUND = len(_EXPLORATION) + 1
_PILOT_ROUND = _TRIAL_ROUND + 1
_BLOCKS_IN_A_ROUND = 2**32
_SHARE_OF_DEALS_IN_A_ROUND = 1 / 8  # A round of learning, or the trial, has this many for each deal that is measured.

_PILOT_DEALS = 32
_FLIPS_BY_DEFAULT = 6_000_000
_DEALS_ROUNDED_TO = 500  # which is also the fewest by default
_MOST_DEALS_BY_DEFAULT = 50_000
_MOST_DEALS_AT_ONCE = 4096
_BYTES_AT_ONCE = 2**24

_N_STALL_COUNTS = 4  # Higher counts are pooled with the last.
_PRIOR_FLIPS = 5  # A mean is drawn to that of a wider group, as if by this many flips.
_RESPONDERS_SEAT = 0
_AGENTS_SEAT = 1


class _OpponentModel:
    """The model sums up the agent's probabilities over the flips that it has made in each position."""

    def __init__(self, game: Memory) -> None:
        self._game = game
        self._grid = Grid(game.n_pairs)
        # The axes are the number in the grid, the stall count, `is_new`, `card_up` and the option.
        self._sums = np.zeros((self._grid.size, _N_STALL_COUNTS, 2, N_CARDS_UP, N_OPTIONS))

    @property
    def n_flips(self) -> float:
        return float(self._sums.sum())

    def add(self, states: np.ndarray, probabilities: np.ndarray) -> None:
        """Count one flip in each of these state rows."""
        positions, kinds = read_states(self._game, states)
        columns = columns_of(positions)
        stalls = np.minimum(columns.stall, _N_STALL_COUNTS - 1)
        indexes = (self._grid.numbers(positions), stalls, columns.is_new, columns.card_up)
        flat_positions = np.ravel_multi_index(indexes, self._sums.shape[:-1])
        flat_options = flat_positions[:, None] * N_OPTIONS + np.arange(N_OPTIONS)
        by_option = sum_by_option(probabilities, positions, kinds)
        np.add.at(self._sums.reshape(-1), flat_options.ravel(), by_option.ravel())

    def table(self) -> AgentTable:
        """Estimate the agent's table, also for positions that were met seldom or never.

        The estimate begins as uniform, and is refined in groups of positions that grow narrower: those with the same
        options on offer, then with the same counts, also the same stall count, and also the same score.
        """
        positions = self._grid.positions()
        is_offered = _offered_options(positions)
        _, same_offer = np.unique(is_offered.reshape(len(positions), -1), axis=0, return_inverse=True)
        numbers = np.arange(len(positions))  # As labels, these put each position in a group of its own.
        same_counts = numbers - columns_of(positions).points  # the number of the same counts with 0 points
        sums_over_stalls = self._sums.sum(1, keepdims=True)

        uniform = is_offered / np.maximum(is_offered.sum(-1, keepdims=True), 1)
        estimate = _refined(uniform[:, None, None], same_offer.ravel(), sums_over_stalls)
        estimate = _refined(estimate, same_counts, sums_over_stalls)
        estimate = _refined(estimate, same_counts, self._sums)
        estimate = _refined(estimate, numbers, self._sums)
        usual = np.ascontiguousarray(estimate[:, :, 0])
        after_new = np.ascontiguousarray(estimate[:, :, 1])
        return AgentTable(usual, after_new)


def _offered_options(positions: np.ndarray) -> np.ndarray:
    """Tell which options (N, `card_up`, option) some cell offers with these counts."""
    columns = columns_of(positions)
    has_unseen_card = columns.unseen_pairs + columns.singles > 0
    has_single = columns.singles > 0
    has_known_pair = columns.known_pairs > 0
    can_pass = columns.singles + columns.known_pairs > 1

    is_offered = np.zeros((len(positions), N_CARDS_UP, N_OPTIONS), bool)
    is_offered[:, NO_CARD, EXPLORE] = has_unseen_card
    is_offered[:, NO_CARD, WAIT] = has_single
    is_offered[:, NO_CARD, TAKE] = has_known_pair
    is_offered[:, SINGLE_UP, EXPLORE] = has_single & has_unseen_card
    is_offered[:, SINGLE_UP, WAIT] = has_single & can_pass
    is_offered[:, PAIR_UP, EXPLORE] = has_known_pair & has_unseen_card
    is_offered[:, PAIR_UP, WAIT] = has_known_pair & can_pass
    is_offered[:, PAIR_UP, TAKE] = has_known_pair
    return is_offered


def _refined(prior: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return each position's mean probabilities over its group, drawn towards the prior. `groups` has their labels."""
    sums_by_group = np.zeros_like(sums)
    np.add.at(sums_by_group, groups, sums)
    estimate = sums_by_group[groups] + _PRIOR_FLIPS * prior
    estimate /= np.maximum(estimate.sum(-1, keepdims=True), 1)
    return estimate


@dataclass(frozen=True)
class _Round:
    """A round is a number of deals between a response and the agent. Each is played twice, so that both begin once."""

    game: Memory
    agent: Player
    n_deals: int
    seed: int
    number: int
    activity: str  # what the progress bar says
    model: _OpponentModel | None = None  # If there is one, it learns from the agent's flips.
    exploration: float = 0  # with a model: the responder's chance of a random flip

    def play(self, response: Policy | RecurrentPolicy) -> np.ndarray:
        """Return what the response wins (2, deals), moving first and moving second."""
        game = self.game
        players = [player_of(response, "the response", game), self.agent]
        returns = np.zeros((2, self.n_deals))
        deals_at_once = max(1, min(_MOST_DEALS_AT_ONCE, _BYTES_AT_ONCE // bytes_per_game(game, 1)))
        first_block = self.number * _BLOCKS_IN_A_ROUND
        for block, start in enumerate(range(0, self.n_deals, deals_at_once), first_block):
            n_games = min(deals_at_once, self.n_deals - start)
            batch = BatchState(game, n_games)
            agents_streams = streams(self.seed, n_games, Purpose.AGENTS, block)
            for first_player in range(2):
                batch.seed(self.seed, block)
                batch.deal(batch.all_games, game.arrangement({"first_player": first_player}))
                share_done = (start + first_player * n_games / 2) / self.n_deals
                rewards = self._play_out(batch, players, agents_streams, share_done)
                returns[first_player, start : start + n_games] = rewards[:, _RESPONDERS_SEAT]
        return returns

    def _play_out(
        self, batch: BatchState, players: list[Player], agents_streams: np.ndarray, share_done: float
    ) -> np.ndarray:
        """Play the dealt games to their ends, and return each seat's rewards (games, 2)."""
        for player in players:
            player.start(batch.n_games)
            player.draw_members(batch.all_games, agents_streams, batch.all_games)
        rewards = np.zeros((batch.n_games, 2))
        unfinished = batch.all_games
        while len(unfinished):
            movers = batch.states[unfinished, MOVER]
            for seat, player in enumerate(players):
                games = unfinished[movers == seat]
                if len(games) == 0:
                    continue
                probabilities = player.probabilities(batch.observe(player.observed, games), batch.masks[games], games)
                report(self.activity, share_done)
                if self.model is not None and seat == _AGENTS_SEAT:
                    self.model.add(batch.states[games], probabilities)
                elif self.model is not None:
                    masks = batch.masks[games]
                    uniform = masks / masks.sum(1, keepdims=True)
                    probabilities += self.exploration * (uniform - probabilities)
                actions = np.empty(len(games), np.int64)
                sampling.draw_weighted(probabilities, agents_streams, games, actions)
                batch.move(games, actions, rewards)
            unfinished = unfinished[batch.states[unfinished, OVER] == 0]
        return rewards


def default_deals(game: Memory, player: Player, seed: int) -> int:
    """Return how many deals to measure. It is fewer where games are long: passes can make them ten times as long."""
    require_small_enough(game)
    model = _OpponentModel(game)
    pilot = _Round(game, player, _PILOT_DEALS, seed, _PILOT_ROUND, f"watching {player.name}", model)
    pilot.play(OptimalMemory(game))
    flips_in_a_deal = 2 * max(model.n_flips, 1) / _PILOT_DEALS  # The model has one seat's.
    n_deals = round(_FLIPS_BY_DEFAULT / flips_in_a_deal / _DEALS_ROUNDED_TO) * _DEALS_ROUNDED_TO
    return int(np.clip(n_deals, _DEALS_ROUNDED_TO, _MOST_DEALS_BY_DEFAULT))


def fit(game: Memory, player: Player, n_deals: int, seed: int) -> Policy | RecurrentPolicy:
    """Return a policy that exploits the agent. It is fitted on none of the `n_deals` that `measure` will play."""
    require_small_enough(game)
    model = _OpponentModel(game)
    deals_in_a_round = int(np.ceil(n_deals * _SHARE_OF_DEALS_IN_A_ROUND))
    optimal = OptimalMemory(game)
    response: Policy | RecurrentPolicy = optimal
    for number, exploration in enumerate(_EXPLORATION, 1):
        activity = f"learning how {player.name} plays, round {number} of {len(_EXPLORATION)}"
        _Round(game, player, deals_in_a_round, seed, number, activity, model, exploration).play(response)
        response = NewestCardResponder(game, respond(game, model.table()))

    # Against a nearly perfect agent, the table's errors can cost more than it gains.
    trial = _Round(game, player, deals_in_a_round, seed, _TRIAL_ROUND, "trying the response")
    responses_mean = trial.play(response).mean()
    optimals_mean = trial.play(optimal).mean()
    return optimal if optimals_mean > responses_mean else response


def measure(game: Memory, policy: Policy | RecurrentPolicy, player: Player, n_deals: int, seed: int) -> np.ndarray:
    """Return what the policy wins from the agent (2, deals), moving first and moving second."""
    activity = f"playing the response against {player.name}"
    return _Round(game, player, n_deals, seed, _MEASURING_ROUND, activity).play(policy)
