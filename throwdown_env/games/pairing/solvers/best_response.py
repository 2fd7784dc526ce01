"""The exact best response to a pairing agent, by whichever search suits the game."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.core.solving import TooLargeError, cached, require_within
from throwdown_env.games.pairing.agents import BatchedPicker
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers import hidden_search, minimax
from throwdown_env.games.pairing.solvers.engine_search import EngineSearch
from throwdown_env.games.pairing.solvers.equilibrium import count_endings
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.oracle import OptimalOpen
from throwdown_env.games.pairing.solvers.plan import PlanBuilder, Responder
from throwdown_env.games.pairing.solvers.target import Mix, Target
from throwdown_env.support.files import Tensors
from throwdown_env.support.progress import listening

MAX_POSITIONS = 2_000_000_000
MAX_POSITIONS_AT_ONCE = 50_000_000
# What `evaluate` will search without being asked to: seconds of work, and only once for each game.
_POSITIONS_IN_PASSING = 100_000_000


def _suits_public_tree(game: Pairing, target: Target) -> bool:
    is_sorted = not game.shuffle or target.ignores_slots
    return not hands_are_known(game) and game.n_pieces > 1 and is_sorted and not target.is_stateful


def count_positions(game: Pairing, target: Target) -> int:
    """How many positions the search for one seat may visit."""
    on_engine = max(EngineSearch(game, target, seat).count_positions()[0] for seat in range(2))
    if _suits_public_tree(game, target):
        return min(on_engine, hidden_search.count_positions(game, target))
    return on_engine


def _perfect_play(game: Pairing) -> OptimalOpen | None:
    if not hands_are_known(game) or minimax.count_positions(game) > _POSITIONS_IN_PASSING:
        return None
    with listening(None):  # It is a small part of the search, whose progress is shown.
        return OptimalOpen(game)


def _require_small_enough(game: Pairing, target: Target) -> None:
    task, advice = (
        "for an exact best response to this agent",
        "With --estimate, or estimate=True, you get a lower bound",
    )
    require_within(count_positions(game, target), MAX_POSITIONS, game, task, advice)
    for seat in () if _suits_public_tree(game, target) else (1, 0):
        at_once = EngineSearch(game, target, seat).count_positions()[1]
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
        searches = [EngineSearch(game, target, agent, plan) for agent in (1, 0)]
        for each in searches:
            each.require_ram()
        perfect = _perfect_play(game)
        returns = [each.value(perfect.table if perfect else None) for each in searches]
    target.finish()
    return np.array(returns), perfect


def _is_handcrafted(player: Player) -> bool:
    return isinstance(player.policy, BatchedPicker | UniformPolicy)


def _target(players: Sequence[Player]) -> Target:
    return Mix(players) if len(players) > 1 else Target(players[0])


def best_response(game: Pairing, *players: Player) -> tuple[float, float]:
    """Its return when it moves first, and when it moves second. Of several handcrafted agents, each game draws one."""

    def search() -> Tensors:
        return {"returns": _search(game, _target(players))[0]}

    styles = [player.policy.style if isinstance(player.policy, BatchedPicker) else "random" for player in players]
    question = game.settings() | {"history": False, "agent": sorted(map(str, styles)) if styles[1:] else styles[0]}
    found = cached("best-reply", question, search) if all(map(_is_handcrafted, players)) else search()
    first, second = found["returns"].tolist()
    return first, second


def best_response_policy(game: Pairing, player: Player) -> Responder:
    """A policy for either seat, which wins what `best_response` says."""
    _, perfect = _search(game, Target(player), plan := PlanBuilder(game))
    return Responder(game, f"best response to {player.name}", plan.finished(), perfect)


def quick_optimum(game: Pairing, *players: Player) -> float | None:
    limit = _POSITIONS_IN_PASSING * len(players)
    if all(map(_is_handcrafted, players)) and count_positions(game, _target(players)) <= limit:
        with suppress(TooLargeError):
            return sum(best_response(game, *players)) / 2
    return None


def effort(game: Pairing, player: Player | None) -> float:
    if player:
        _require_small_enough(game, target := Target(player))
        return count_positions(game, target) / 30  # Most positions share their observation with others.
    return minimax.count_positions(game) / 100 if hands_are_known(game) else count_endings(game) / 10
