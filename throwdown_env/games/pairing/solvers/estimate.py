"""This module learns a response with PPO, where the game is too large for any exact search.

What that response wins is a lower bound on the agent's exploitability. The module is the game's `Estimator`.
"""

from typing import cast

import numpy as np

from throwdown_env.agents.agent import Agent, make_player
from throwdown_env.core.player import Player
from throwdown_env.core.policy import Policy, RecurrentPolicy
from throwdown_env.evaluation.matches import play_match
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.support.progress import report
from throwdown_env.training.config import make_config
from throwdown_env.training.ppo import FeedForwardLearner

_STEPS_FOR_A_DEAL = 60  # of learning, for each deal that measures


def default_deals(game: Pairing, player: Player, seed: int) -> int:
    return 50_000 if game.n_pieces <= 10 else 5000


def _train_against(game: Pairing, player: Player, budget: int, seed: int) -> FeedForwardLearner:
    config = make_config(game, opponent=Agent(player, None), seed=seed)
    learner = FeedForwardLearner(config, seed)
    steps = 0
    while steps < budget:
        report(f"learning to beat {player.name}", steps / budget)
        steps += learner.improve(steps / budget)
    return learner


def fit(game: Pairing, player: Player, n_deals: int, seed: int) -> Policy | RecurrentPolicy:
    """Return a policy that exploits the player.

    Against a nearly perfect agent, a short training may do worse than a handcrafted agent. So a trial decides.
    """
    learning_seed, trial_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    learner = _train_against(game, player, _STEPS_FOR_A_DEAL * n_deals, learning_seed)
    candidates = [make_player(agent, game) for agent in (learner.policy(), "thrifty", "just_max")]
    n_trials = max(2, n_deals // 10)

    def return_in_trial(candidate: Player) -> float:
        return play_match(game, candidate, player, n_trials, trial_seed, match=0).returns.mean()

    best = max(candidates, key=return_in_trial)
    return cast(Policy | RecurrentPolicy, best.policy)


def measure(game: Pairing, policy: Policy | RecurrentPolicy, player: Player, n_deals: int, seed: int) -> np.ndarray:
    """Return the policy's returns (2, deals) against the player, moving first and moving second."""
    return play_match(game, make_player(policy, game), player, n_deals, seed, match=0).by_seat
