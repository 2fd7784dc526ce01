"""This module plays a match in which the oracle prices each of one agent's decisions.

An action's *shortfall* is the best action value minus its own. A decision's *regret* is the expected shortfall.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.game import OVER, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.compiling import kernel
from throwdown_env.core.kernels.seated_loops import LEARNER
from throwdown_env.core.player import Player, no_move_error
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.core.solving import RowOracle
from throwdown_env.evaluation.matches import conversing, in_groups, rounds
from throwdown_env.support.progress import report
from throwdown_env.support.statistics import Interval, regret_interval

Array = np.ndarray

# A smaller shortfall is an error of floating point, and adds no regret. One within the oracle's `tolerance`, which is
# the error of its solver, adds regret but counts as no mistake.
ROUNDING = 1e-9
_KEPT_OF_A_KIND = 3


class Decision(NamedTuple):
    """A decision is one position in which the agent had to move, with what its choice cost."""

    regret: float
    kind: int  # of mistake, as an index into the oracle's `mistake_kinds`
    row: Array  # the state row
    mask: Array
    values: Array  # of each action
    probabilities: Array


class _Decisions(NamedTuple):
    """These arrays have a row for each of many decisions."""

    regrets: Array
    rows: Array
    masks: Array
    values: Array
    probabilities: Array

    def subset(self, indices: Array) -> "_Decisions":
        return _Decisions(*[array[indices] for array in self])

    def copy_of(self, index: int, kind: int) -> Decision:
        """Return one decision, which keeps none of these arrays alive."""
        return Decision(
            regret=float(self.regrets[index]),
            kind=kind,
            row=self.rows[index].copy(),
            mask=self.masks[index].copy(),
            values=self.values[index].copy(),
            probabilities=self.probabilities[index].copy(),
        )


class _Fingerprint(NamedTuple):
    """Decisions with equal fingerprints count as alike. Reordering a position's actions changes neither figure."""

    regret: float
    sum_of_values: float


@kernel
def _price(values: Array, probabilities: Array, regrets: Array, largest_shortfalls: Array) -> None:
    """Write each decision's regret, and the shortfall of its worst action."""
    # Written for the processor: the conditional expressions need no branch.
    # A masked action's value is NaN, which fails every comparison.
    for decision in range(len(values)):
        best = -np.inf
        worst = np.inf
        for value in values[decision]:
            best = value if value > best else best
            worst = value if value < worst else worst

        regret = 0.0
        for action in range(values.shape[1]):
            shortfall = best - values[decision, action]
            counted_shortfall = shortfall if shortfall > ROUNDING else 0.0
            regret += probabilities[decision, action] * counted_shortfall
        regrets[decision] = regret
        largest_shortfalls[decision] = best - worst


@kernel
def _add_by_kind(
    values: Array,
    probabilities: Array,
    action_kinds: Array,
    tolerance: float,
    regret_by_kind: Array,
    mistakes_by_kind: Array,
    main_kinds: Array,
) -> None:
    """Add to each kind's regret and expected mistakes. Write the kind of each decision's costliest action."""
    last_kind = len(regret_by_kind) - 1
    for decision in range(len(values)):
        best = -np.inf
        for value in values[decision]:
            best = value if value > best else best

        largest_cost = 0.0
        for action in range(values.shape[1]):
            shortfall = best - values[decision, action]
            if shortfall > ROUNDING:  # That of a masked action is NaN.
                kind = min(max(action_kinds[decision, action], 0), last_kind)  # Guard against a faulty oracle.
                probability = probabilities[decision, action]
                cost = probability * shortfall
                regret_by_kind[kind] += cost
                mistakes_by_kind[kind] += probability if shortfall > tolerance else 0.0
                if cost > largest_cost:
                    largest_cost = cost
                    main_kinds[decision] = kind


def _costliest_distinct(regrets: Array, values: Array) -> dict[_Fingerprint, int]:
    """Find the few costliest of these decisions of which no two are alike. Return their indices, the cheapest first."""
    regrets = regrets.round(9)
    sums = np.nansum(values, axis=1).round(9)
    order = np.lexsort((sums, regrets))  # by regret, and then by sum; equal ones stay in their order
    sorted_regrets = regrets[order]
    sorted_sums = sums[order]

    differs_from_previous = np.ones(len(order), bool)
    differs_from_previous[1:] = (sorted_regrets[1:] != sorted_regrets[:-1]) | (sorted_sums[1:] != sorted_sums[:-1])
    costliest = order[differs_from_previous][-_KEPT_OF_A_KIND:]
    return {_Fingerprint(regrets[index], sums[index]): index for index in costliest}


class _CostliestDecisions:
    """This keeps the few costliest decisions of each kind of mistake, of which no two are alike."""

    def __init__(self, n_kinds: int, least_regret: float) -> None:
        self._kept_by_kind: list[dict[_Fingerprint, Decision]] = [{} for _ in range(n_kinds)]
        self._regret_to_beat = np.full(n_kinds, least_regret)

    def offer(self, decisions: _Decisions, kinds: Array) -> None:
        """Keep those of these decisions that are among the costliest of their kind so far."""
        is_candidate = decisions.regrets > self._regret_to_beat[kinds]
        for kind in np.unique(kinds[is_candidate]).tolist():
            candidates = np.flatnonzero(is_candidate & (kinds == kind))
            chosen = _costliest_distinct(decisions.regrets[candidates], decisions.values[candidates])
            for fingerprint, index in chosen.items():
                self._kept_by_kind[kind].setdefault(fingerprint, decisions.copy_of(candidates[index], kind))
            self._drop_the_cheapest(kind)

    def _drop_the_cheapest(self, kind: int) -> None:
        kept = self._kept_by_kind[kind]
        worst_first = sorted(kept, key=lambda fingerprint: -fingerprint.regret)  # In a tie, the one kept earlier wins.
        kept = {fingerprint: kept[fingerprint] for fingerprint in worst_first[:_KEPT_OF_A_KIND]}
        self._kept_by_kind[kind] = kept
        if len(kept) == _KEPT_OF_A_KIND:
            self._regret_to_beat[kind] = min(decision.regret for decision in kept.values())

    def worst_first(self) -> list[Decision]:
        """Return the kept decisions of all kinds."""
        decisions: list[Decision] = []
        for kept in self._kept_by_kind:
            decisions.extend(kept.values())
        return sorted(decisions, key=lambda decision: -decision.regret)


def _plays_perfectly(game: Game, player: Player) -> bool:
    """Tell whether this is `optimal`, solved for the game's own reward."""
    return isinstance(player.policy, OptimalPolicy) and player.policy.reward == getattr(game, "reward", None)


class RegretTally:
    """This tally holds an agent's regret in one match, and where it comes from.

    Attributes:
        regrets: For each deal, the mean regret over the agent's seats.
        returns: For each deal, the mean return over the agent's seats.
        regret_by_kind: The regret from each kind of mistake, in all games together.
        mistakes_by_kind: The expected number of mistakes of each kind, in all games together.
        games: How many were played.
        decisions: The agent's moves in all games together.
        stalled: Games that the stall rule ended.
        points: The agent's points in all games together.
    """

    def __init__(self, game: Game, oracle: RowOracle, agent: Player, n_deals: int) -> None:
        n_kinds = len(oracle.mistake_kinds)
        self.regrets = np.zeros(n_deals)
        self.returns = np.zeros(n_deals)
        self.regret_by_kind = np.zeros(n_kinds)
        self.mistakes_by_kind = np.zeros(n_kinds)
        self.games = 0
        self.decisions = 0
        self.stalled = 0
        self.points = 0.0

        self._game = game
        self._oracle = oracle
        self._is_perfect = all(_plays_perfectly(game, member) for member in agent.members_or_self)
        self._n_risky_decisions = 0  # those in which a mistake was possible
        self._sum_of_largest_shortfalls = 0.0
        self._costliest = _CostliestDecisions(n_kinds, least_regret=max(oracle.tolerance, ROUNDING))

    @property
    def ci95(self) -> Interval:
        """Return the 95% interval of the mean regret.

        Any agent but `optimal` may have a mistake that these games missed, as costly as the mean worst move. The
        upper end allows for one such. A deal's regret is a mean over the seats, so it would add only a share of that.
        """
        if self._is_perfect:
            return regret_interval(self.regrets, unseen=0)
        mean_largest_shortfall = self._sum_of_largest_shortfalls / max(self._n_risky_decisions, 1)
        return regret_interval(self.regrets, unseen=mean_largest_shortfall / self._game.n_seats)

    @property
    def costliest(self) -> list[Decision]:
        """Return the few costliest decisions of each kind, the worst first."""
        return self._costliest.worst_first()

    def add(self, rows: Array, masks: Array, probabilities: Array) -> Array:
        """Count one decision in each of these positions, and return their regrets."""
        values = self._oracle.values(rows, masks)
        regrets = np.empty(len(rows))
        largest_shortfalls = np.empty(len(rows))
        _price(values, probabilities, regrets, largest_shortfalls)
        self.decisions += len(rows)
        self._n_risky_decisions += int(np.count_nonzero(largest_shortfalls > ROUNDING))
        self._sum_of_largest_shortfalls += float(largest_shortfalls.sum())

        costly = np.flatnonzero(regrets)
        if len(costly):
            decisions = _Decisions(regrets, rows, masks, values, probabilities)
            if len(costly) < len(rows):  # Otherwise the copy is spared.
                decisions = decisions.subset(costly)
            self._add_mistakes(decisions)
        return regrets

    def _add_mistakes(self, decisions: _Decisions) -> None:
        """Count these decisions by their kind of mistake, and keep the costliest. Each has some regret."""
        action_kinds = np.ascontiguousarray(self._oracle.mistakes(decisions.rows, decisions.values), np.int64)
        main_kinds = np.zeros(len(decisions.rows), np.int64)
        _add_by_kind(
            decisions.values,
            decisions.probabilities,
            action_kinds,
            float(self._oracle.tolerance),
            self.regret_by_kind,
            self.mistakes_by_kind,
            main_kinds,
        )
        self._costliest.offer(decisions, main_kinds)


def _play_games(seating: Seating, agent: Player, seat: int, games: Array, tally: RegretTally, regrets: Array) -> None:
    """Deal these games of the batch and play them out, with the agent in this seat. Add to each one's `regrets`."""
    batch = seating.batch
    occupants = np.zeros(batch.game.n_seats, np.int64)  # The opponent is the seating's only player.
    # `deal` and `move` play the opponent's moves, and return when a `LEARNER` seat is to move or the game is over.
    occupants[seat] = LEARNER
    seating.deal(games, occupants=occupants)
    # A mixture's decisions are priced as those of the member that makes them, never by the members' mean.
    agent.draw_members(slots=games, streams=seating.streams, games=games)

    while True:
        games = games[batch.states[games, OVER] == 0]
        if not len(games):
            return
        rows = batch.states.take(games, axis=0)
        masks = batch.masks.take(games, axis=0)
        observations = batch.observe(agent.observed, games)
        probabilities = np.ascontiguousarray(agent.probabilities(observations, masks, games), float)

        actions = np.empty(len(games), np.int64)
        row_without_action = sampling.draw_weighted(probabilities, seating.streams, games, actions)
        if row_without_action != sampling.NONE:
            raise no_move_error(agent.name, row_without_action, len(games))
        regrets[games] += tally.add(rows, masks, probabilities)
        seating.move(games, actions)
        assert seating.progress  # `in_groups` has set it.
        report(*seating.progress)


def play_for_regret(
    game: Game, oracle: RowOracle, agent: Player, opponent: Player | None, n_deals: int, seed: int
) -> RegretTally:
    """Play the agent in each seat of each deal, and price all of its decisions."""
    tally = RegretTally(game, oracle, agent, n_deals)
    players = [agent, opponent]
    seated = [opponent] if opponent else []
    for seating, seat, deals in rounds(game, seated, n_deals, seed, learner=agent):
        batch = seating.batch
        regrets = np.zeros(batch.n_games)
        agent.start(batch.n_games)
        with conversing(players):
            for group in in_groups(seating, players, tally.games, n_deals * game.n_seats):
                _play_games(seating, agent, seat, group, tally, regrets)
        tally.regrets[deals] += regrets / game.n_seats
        tally.returns[deals] += seating.rewards[:, seat] / game.n_seats  # They are summed since each game's deal.
        tally.games += batch.n_games
        tally.stalled += int(game.is_cut_short(batch.states).sum())
        tally.points += float(batch.points[:, seat].sum())
    return tally
