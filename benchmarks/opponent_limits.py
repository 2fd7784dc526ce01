"""Time the vector environment beside the arithmetic that its opponent cannot avoid, with nothing else around it."""

from functools import reduce

import gymnasium
import numpy as np

import throwdown_env as td
from benchmarks import contenders
from benchmarks.formatting import Results
from benchmarks.race import Contender, Pace, race
from throwdown_env.agents.agent_file import load_agent_file, shipped_file
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.values import table_values

_STEPS_COUNTED = 200


class _CountingOpponent:
    """This plays as an agent does, and counts its moves that leave it a choice."""

    def __init__(self, agent: td.Agent) -> None:
        self._agent = agent
        self.n_choices = 0

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        self.n_choices += int(np.count_nonzero(masks.sum(1) > 1))
        return self._agent.probabilities(observations, masks)


def _count_play(game: str, opponent: str, n_envs: int) -> tuple[int, int, int]:
    """Play for a while, and count the learner's steps, the opponent's choices and the games."""
    counting = _CountingOpponent(td.make_agent(opponent, game))
    env = gymnasium.make_vec(contenders.env_id(game), n_envs, game=game, opponent=counting)
    generator = np.random.default_rng(0)
    _, infos = env.reset(seed=0)
    n_games = 0
    for _ in range(_STEPS_COUNTED):
        masks = infos["action_mask"]
        _, _, terminated, _, infos = env.step((masks * generator.random(masks.shape)).argmax(1))
        n_games += int(np.count_nonzero(terminated))
    n_steps = _STEPS_COUNTED * n_envs - n_games  # A step after a game's end only deals.
    return n_steps, counting.n_choices, n_games


def _matrix_products(preset: str, n_envs: int) -> Contender:
    """Multiply through the shipped network's layers, and count the steps that so many of its choices serve."""
    game = resolve_game(preset)
    weights = load_agent_file(shipped_file(game), game).weights
    matrices = [weights[f"layers.{layer}.weights"] for layer in range(len(weights) // 2)]
    features = np.random.default_rng(0).random((n_envs, len(matrices[0])), np.float32)
    n_steps, n_choices, _ = _count_play(preset, "ppo", n_envs)

    def multiply() -> int:
        reduce(np.matmul, matrices, features)
        return round(n_envs * n_steps / n_choices)

    return multiply


def _solutions(preset: str, n_envs: int) -> Contender:
    """Solve each table once, and count the steps of that many games."""
    game = resolve_game(preset)
    assert isinstance(game, Matchup)
    generator = np.random.default_rng(1)
    n_steps, _, n_games = _count_play(preset, "optimal", n_envs)

    def solve() -> int:
        tables = generator.integers(1, 10, (n_envs, game.n_pieces, game.n_pieces)) / 10  # new, so none is remembered
        table_values(game, tables)
        return round(n_envs * n_steps / n_games)

    return solve


_CELLS = (
    ("pairing-hidden", "ppo", _matrix_products),
    ("matchup-large", "optimal", _solutions),
)


def measure(pace: Pace, n_envs: int) -> Results:
    """Return the environment's rate as a share of its limit, for each cell that such arithmetic dominates."""
    shares = {}
    for preset, opponent, limit in _CELLS:
        ours = contenders.over_whole_games(contenders.vector_env(preset, opponent, n_envs))
        field = {"ours": ours, "limit": limit(preset, n_envs)}
        shares[preset] = race(field, pace, ("limit",))
    return shares
