"""`score` measures an agent on a task, and finds out what kind of agent it is."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.agent import make_agent, unchecked_player
from throwdown_env.agents.agent_file import FORMAT_VERSION
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.game import Game
from throwdown_env.core.network import Network
from throwdown_env.core.player import Player
from throwdown_env.core.policy import BuiltinPolicy, UniformPolicy
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.caveats import larger_view
from throwdown_env.evaluation.measures import EXPLOITABILITY, FOR_A_POINT, MEAN_RETURN, REGRET, Measures, count_games
from throwdown_env.experiments.suites import REGRET_PER_PAIR, SEED, Task
from throwdown_env.support.files import read_tensor_file
from throwdown_env.support.statistics import Interval


class TaskScore(NamedTuple):
    """A score is an agent's measurement on a task.

    Attributes:
        figures: The task's metric and the mean return, by name.
        ci95: The metric's 95% interval over deals, or `None` if it is exact.
        built_in: Whether the agent is one of the package's own.
        view: The view that it observed.
        larger_view: The settings by which that view is larger than the task's own.
        stalled: With a regret, the share of the games that a stall rule ended. Else `None`.
    """

    figures: dict[str, float]
    ci95: Interval | None
    built_in: bool
    view: dict[str, bool]
    larger_view: list[str]
    stalled: float | None


def _are_equal(weights: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray]) -> bool:
    if weights.keys() != others.keys():
        return False
    return all(np.array_equal(weights[name], others[name]) for name in weights)


def _has_shipped_weights(network: Network) -> bool:
    folder = spec_of(network.game).weights
    if folder is None:
        return False
    for path in folder.glob("*.safetensors"):
        _, shipped = read_tensor_file(path, "agent", FORMAT_VERSION)
        if _are_equal(shipped, network.weights):
            return True
    return False


def is_built_in(player: Player) -> bool:
    """Tell whether the package supplies this agent: by hand, from a solver or as shipped weights.

    A mixture counts if any member does but `random`, with which many a population starts.
    """
    if player.members:
        return any(is_built_in(member) and not isinstance(member.policy, UniformPolicy) for member in player.members)
    if isinstance(player.policy, Network):
        return _has_shipped_weights(player.policy)
    return isinstance(player.policy, BuiltinPolicy)


def _games_for(game: Game) -> int:
    """Return how many games to play for a point of a curve. A game too large for that gets the 2 of an interval."""
    return count_games(game, FOR_A_POINT) or 2


def task_for(game: Game, budget: int) -> Task:
    """Make the task of a run outside of any suite, with the strictest metric that its game has."""
    metric = Measures(game, _games_for(game), SEED).strictest_metric()
    return Task("", game.name, budget, metric)


def score(task: Task, agent: AgentLike) -> TaskScore:
    """Measure an agent on a task, on that task's fixed deals.

    Raises:
        InputError: The agent fails, or asks for a view that does its remembering for it.
    """
    game = resolve_game(task.game)
    agent = make_agent(agent, game)  # A file is then loaded once.
    player = unchecked_player(agent, game)
    built_in = is_built_in(player)
    larger = larger_view(game, player)
    if task.metric == REGRET_PER_PAIR and larger and not built_in:
        raise InputError(
            f"{player.name} was made for the view with {' and '.join(larger)}, "
            f"and in {task.name} an agent must do its own remembering"
        )

    measures = Measures(game, task.games or _games_for(game), SEED, exploit_games=task.games)
    opponents = game.usual_opponents if game.n_seats > 1 else ()
    stalled = None
    if task.metric == MEAN_RETURN:
        figure = measures.mean_return(agent, opponents)
        mean_return = figure
    elif task.metric == EXPLOITABILITY:
        figure = measures.exploitability(agent)
        mean_return = measures.mean_return(agent, opponents)
    else:
        figure = measures.regret(agent)
        assert figure.games and figure.mean_return  # A regret comes from played games, so it has both.
        mean_return = measures.mean_return(agent, opponents) if opponents else figure.mean_return
        stalled = figure.stalled / figure.games

    figures = {figure.metric: figure.mean}
    ci95 = figure.ci95
    if task.metric == REGRET_PER_PAIR:
        assert ci95
        for_each_pair = 2 / game.n_actions  # 1 over the number of pairs, since each card is an action
        figures[REGRET_PER_PAIR] = figures[REGRET] * for_each_pair
        low, high = ci95
        ci95 = (low * for_each_pair, high * for_each_pair)
    figures[MEAN_RETURN] = mean_return.mean
    return TaskScore(figures, ci95, built_in, player.observed.view_flags, larger, stalled)
