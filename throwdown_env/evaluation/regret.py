"""Playing a match in which the oracle prices each of one agent's decisions."""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.seating import LEARNER, Seating
from throwdown_env.core.game import OVER, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.compiling import kernel
from throwdown_env.core.player import Player, no_move_error
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import RowOracle
from throwdown_env.evaluation.matches import conversing, in_groups, rotations
from throwdown_env.support.progress import report
from throwdown_env.support.statistics import Interval, regret_interval

Array = np.ndarray

_ROUNDING = 1e-9  # Values that differ by less are equal.
_KEPT_OF_A_KIND = 3


class Decision(NamedTuple):
    regret: float
    kind: int
    row: Array
    mask: Array
    values: Array
    probabilities: Array


@kernel
def _price(values: Array, probabilities: Array, regrets: Array, largest: Array) -> None:
    """Each decision's regret, and that of its worst action. NaN fails every comparison."""
    for index in range(len(values)):
        best, worst, regret = -np.inf, np.inf, 0.0
        for value in values[index]:
            best, worst = value if value > best else best, value if value < worst else worst
        for action in range(values.shape[1]):
            shortfall = best - values[index, action]
            regret += probabilities[index, action] * (shortfall if shortfall > _ROUNDING else 0.0)
        regrets[index], largest[index] = regret, best - worst


@kernel
def _book(
    values: Array, probabilities: Array, kinds: Array, tolerance: float, totals: Array, main_kinds: Array
) -> None:
    """Add to each kind's regret and expected mistakes, and find the kind of each decision's costliest action."""
    for index in range(len(values)):
        best, most = -np.inf, 0.0
        for value in values[index]:
            best = value if value > best else best
        for action in range(values.shape[1]):
            shortfall, probability = best - values[index, action], probabilities[index, action]
            if shortfall > _ROUNDING:
                kind = min(max(kinds[index, action], 0), len(totals) - 1)
                totals[kind, 0] += probability * shortfall
                totals[kind, 1] += probability * (shortfall > tolerance)
                if probability * shortfall > most:
                    most, main_kinds[index] = probability * shortfall, kind


def _plays_perfectly(game: Game, player: Player) -> bool:
    return isinstance(player.policy, OptimalPolicy) and player.policy.reward == getattr(game, "reward", 0)


class RegretTally:
    """Sums over all games, unless they are by deal.

    Attributes:
        regrets: For each deal, the mean over the agent's seats. So are `returns`.
        by_kind: (kinds, 2): the regret, and the expected number of mistakes.
    """

    def __init__(self, game: Game, oracle: RowOracle, agent: Player, n_deals: int) -> None:
        self._game, self._oracle = game, oracle
        self._is_perfect = all(_plays_perfectly(game, each) for each in agent.members_or_self)
        self.regrets, self.returns = np.zeros(n_deals), np.zeros(n_deals)
        self.by_kind = np.zeros((len(oracle.mistake_kinds), 2))
        self.games = self.decisions = self.stalled = self._n_risky = 0
        self.points = self._at_risk = 0.0
        self._kept: list[dict[complex, Decision]] = [{} for _ in self.by_kind]
        self._least_kept = np.full(len(self.by_kind), max(oracle.tolerance, _ROUNDING))

    @property
    def ci95(self) -> Interval:
        """Any agent but `optimal` may have a mistake that these games missed, as costly as the mean worst move."""
        unseen = 0 if self._is_perfect else self._at_risk / max(self._n_risky, 1) / self._game.n_seats
        return regret_interval(self.regrets, unseen)

    @property
    def costliest(self) -> list[Decision]:
        """A few of each kind, the worst first."""
        return sorted((each for kept in self._kept for each in kept.values()), key=lambda each: -each.regret)

    def add(self, rows: Array, masks: Array, probabilities: Array) -> Array:
        """Book one decision in each of these positions, and return their regrets."""
        values, (regrets, largest) = self._oracle.values(rows, masks), np.empty((2, len(rows)))
        _price(values, probabilities, regrets, largest)
        self.decisions += len(rows)
        self._n_risky += int(np.count_nonzero(largest > _ROUNDING))
        self._at_risk += float(largest.sum())
        if len(costly := np.flatnonzero(regrets)):
            parts = rows, masks, values, probabilities
            self._sort(regrets[costly], *(parts if len(costly) == len(rows) else (each[costly] for each in parts)))
        return regrets

    def _sort(self, regrets: Array, rows: Array, masks: Array, values: Array, probabilities: Array) -> None:
        kinds = np.ascontiguousarray(self._oracle.mistakes(rows, values), np.int64)
        main_kinds = np.zeros(len(rows), np.int64)
        _book(values, probabilities, kinds, float(self._oracle.tolerance), self.by_kind, main_kinds)
        is_notable = regrets > self._least_kept[main_kinds]
        for kind in np.unique(main_kinds[is_notable]).tolist():
            notable = np.flatnonzero(is_notable & (main_kinds == kind))
            # Positions with equal regret and equal values teach the same. Complex numbers sort by their real part.
            marks, firsts = np.unique((regrets[notable] + 1j * np.nansum(values[notable], 1)).round(9), True)
            kept = self._kept[kind]
            for mark, at in zip(marks[-_KEPT_OF_A_KIND:], notable[firsts[-_KEPT_OF_A_KIND:]], strict=True):
                parts = (each[at].copy() for each in (rows, masks, values, probabilities))
                kept.setdefault(mark, Decision(float(regrets[at]), kind, *parts))
            self._kept[kind] = kept = dict(sorted(kept.items(), key=lambda item: -item[0].real)[:_KEPT_OF_A_KIND])
            if len(kept) == _KEPT_OF_A_KIND:
                self._least_kept[kind] = min(each.regret for each in kept.values())


def _play_seat(seating: Seating, agent: Player, seat: int, tally: RegretTally, games: Array, regrets: Array) -> None:
    batch = seating.batch
    seating.deal(games, occupants=np.where(np.arange(batch.game.n_seats) == seat, LEARNER, 0))
    # A mixture's decisions are priced as those of the member that makes them, never by the members' mean.
    agent.draw_members(games, seating.streams, games)
    while True:
        games = games[batch.states[games, OVER] == 0]
        if not len(games):
            return
        rows = batch.states.take(games, 0)
        masks = batch.masks.take(games, 0)
        probabilities = agent.probabilities(batch.observe(agent.observed, games), masks, games)
        probabilities = np.ascontiguousarray(probabilities, float)
        actions = np.empty(len(games), np.int64)
        stuck = sampling.draw_weighted(probabilities, seating.streams, games, actions)
        if stuck != sampling.NONE:
            raise no_move_error(agent.name, stuck, len(games))
        regrets[games] += tally.add(rows, masks, probabilities)
        seating.move(games, actions)
        assert seating.progress
        report(*seating.progress)


def play_for_regret(
    game: Game, oracle: RowOracle, agent: Player, opponent: Player | None, n_deals: int, seed: int
) -> RegretTally:
    """The agent plays each deal once from each seat."""
    tally, players = RegretTally(game, oracle, agent, n_deals), [agent, opponent]
    for seating, seat, deals in rotations(game, [opponent] if opponent else [], n_deals, seed, learner=agent):
        batch, regrets = seating.batch, np.zeros(seating.batch.n_games)
        agent.start(batch.n_games)
        with conversing(players):
            for games in in_groups(seating, players, tally.games, n_deals * game.n_seats):
                _play_seat(seating, agent, seat, tally, games, regrets)
        tally.regrets[deals] += regrets / game.n_seats
        tally.returns[deals] += seating.rewards[:, seat] / game.n_seats
        tally.games += batch.n_games
        tally.stalled += int(game.is_cut_short(batch.states).sum())
        tally.points += float(batch.points[:, seat].sum())
    return tally
