"""The exact best response to a pairing agent, by whichever search suits the game."""

from contextlib import suppress

import numpy as np

from throwdown_env.agents.agent import unchecked_player
from throwdown_env.core.player import Player
from throwdown_env.core.policy import Mixture, UniformPolicy
from throwdown_env.core.solving import TooLargeError, cached, require_within
from throwdown_env.games.pairing.agents import BatchedPicker
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers import hidden_search, minimax
from throwdown_env.games.pairing.solvers.equilibrium import count_endings
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.mixture_search import search_on_engine
from throwdown_env.games.pairing.solvers.oracle import OptimalOpen
from throwdown_env.games.pairing.solvers.plan import PlanBuilder, Responder
from throwdown_env.games.pairing.solvers.target import Target
from throwdown_env.support.files import Tensors
from throwdown_env.support.progress import listening

MAX_POSITIONS = 2_000_000_000  # for each member of a mixture
MAX_POSITIONS_AT_ONCE = 50_000_000
# What `evaluate` will search without being asked to: seconds of work, and only once for each game.
_POSITIONS_IN_PASSING = 100_000_000


def _suits_public_tree(game: Pairing, target: Target) -> bool:
    is_sorted = not game.shuffle or target.ignores_slots
    return not hands_are_known(game) and game.n_pieces > 1 and is_sorted and not target.is_stateful


def count_positions(game: Pairing, target: Target) -> int:
    """How many positions the search for one seat may visit."""
    on_engine = max(search_on_engine(game, target, seat).count_positions()[0] for seat in range(2))
    if _suits_public_tree(game, target):
        return min(on_engine, hidden_search.count_positions(game, target))
    return on_engine


def _perfect_play(game: Pairing) -> OptimalOpen | None:
    if not hands_are_known(game) or minimax.count_positions(game) > _POSITIONS_IN_PASSING:
        return None
    with listening(None):  # It is a small part of the search, whose progress is shown.
        return OptimalOpen(game)


def _require_small_enough(game: Pairing, target: Target) -> None:
    task = "for an exact best response to this agent"
    advice = "With --estimate, or estimate=True, you get a lower bound"
    require_within(count_positions(game, target), MAX_POSITIONS * len(target.members), game, task, advice)
    for seat in () if _suits_public_tree(game, target) else (1, 0):
        at_once = search_on_engine(game, target, seat).count_positions()[1]
        require_within(at_once, MAX_POSITIONS_AT_ONCE, game, f"{task}, in one deal", advice)


def is_within_reach(game: Pairing, player: Player) -> bool:
    with suppress(TooLargeError):
        _require_small_enough(game, Target(player))
        return True
    return False


def _search(game: Pairing, target: Target, plan: PlanBuilder | None = None) -> tuple[np.ndarray, OptimalOpen | None]:
    """The returns from both seats, and the agent to which the search left the games that it is sure to win."""
    _require_small_enough(game, target)
    if _suits_public_tree(game, target):
        perfect, returns = None, [hidden_search.HiddenSearch(game, target, agent, plan).value() for agent in (1, 0)]
    else:
        searches = [search_on_engine(game, target, agent, plan) for agent in (1, 0)]
        for each in searches:
            each.require_ram()
        perfect = _perfect_play(game)
        returns = [each.value(perfect.table if perfect else None) for each in searches]
    target.finish()
    return np.array(returns), perfect


def _handcrafted_styles(player: Player) -> list[int | str] | None:
    """Return what names each member in the cache, or `None` unless all are handcrafted."""
    styles: list[int | str] = []
    for member in player.members_or_self:
        if isinstance(member.policy, BatchedPicker):
            styles.append(member.policy.style)
        elif isinstance(member.policy, UniformPolicy):
            styles.append("random")
        else:
            return None
    return styles


def best_response(game: Pairing, player: Player) -> tuple[float, float]:
    """Return what the best response wins when it moves first, and when it moves second."""

    def search() -> Tensors:
        returns, _ = _search(game, Target(player))
        return {"returns": returns}

    styles = _handcrafted_styles(player)
    if styles is None:
        found = search()
    else:
        agent = sorted(zip(map(str, styles), player.weights, strict=True)) if player.members else styles[0]
        found = cached("best-reply", game.settings() | {"history": False, "agent": agent}, search)
    first, second = found["returns"].tolist()
    return first, second


def best_response_policy(game: Pairing, player: Player) -> Responder:
    """Return a policy for either seat, which wins what `best_response` says."""
    plan = PlanBuilder(game)
    _, perfect = _search(game, Target(player), plan)
    return Responder(game, f"best response to {player.name}", plan.finished(), perfect)


def quick_optimum(game: Pairing, *players: Player) -> float | None:
    styles: set[int | str] = set()
    for player in players:
        own_styles = _handcrafted_styles(player)
        if own_styles is None:
            return None
        styles.update(own_styles)
    player = players[0]
    if len(players) > 1:
        player = unchecked_player(Mixture(players, [1.0] * len(players)), game)
    if count_positions(game, Target(player)) <= _POSITIONS_IN_PASSING * len(styles):
        with suppress(TooLargeError):
            return sum(best_response(game, player)) / 2
    return None


def effort(game: Pairing, player: Player | None) -> float:
    if player:
        target = Target(player)
        _require_small_enough(game, target)
        return count_positions(game, target) / 30  # Most positions share their observation with others.
    return minimax.count_positions(game) / 100 if hands_are_known(game) else count_endings(game) / 10
