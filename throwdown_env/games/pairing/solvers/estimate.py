"""Where the game is too large to search, a response is learned with PPO. What it wins is a lower bound."""

from typing import Any

import numpy as np

from throwdown_env.agents.agent import Agent, make_player
from throwdown_env.core.player import Player
from throwdown_env.evaluation.matches import play_match
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.support.progress import report
from throwdown_env.training.config import make_config
from throwdown_env.training.ppo import FeedForwardLearner

_STEPS_FOR_A_DEAL = 60  # of learning, for each deal that measures


def default_deals(game: Pairing, player: Player, seed: int) -> int:
    return 50_000 if game.n_pieces <= 10 else 5000


def fit(game: Pairing, player: Player, n_deals: int, seed: int) -> Any:
    """Against a nearly perfect agent, a short training may do worse than a picker. So they all meet it in a trial."""
    learning_seed, trial_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    config = make_config(game, opponent=Agent(player, None), seed=learning_seed)
    learner, steps, budget = FeedForwardLearner(config, learning_seed), 0, _STEPS_FOR_A_DEAL * n_deals
    while steps < budget:
        report(f"learning to beat {player.name}", steps / budget)
        steps += learner.improve(steps / budget)
    candidates = [make_player(each, game) for each in (learner.policy(), "thrifty", "just_max")]
    n_trials = max(2, n_deals // 10)
    return max(
        candidates, key=lambda each: play_match(game, each, player, n_trials, trial_seed, 0).returns.mean()
    ).policy


def measure(game: Pairing, policy: Any, player: Player, n_deals: int, seed: int) -> np.ndarray:
    return play_match(game, make_player(policy, game), player, n_deals, seed, 0).by_seat
