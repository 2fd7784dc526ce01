"""This is a search of your own.

Try it: throwdown evaluate pairing-hidden agents/my_search.py:Rollouts
"""

import numpy as np

import throwdown_env as td


class Rollouts:
    """This policy tries each legal move on some deals that fit what it sees, and plays on at random.

    It takes the move with the best mean return.
    """

    def __init__(self, game: str, n_deals: int = 32, depth: int = 12, seed: int = 0) -> None:
        self.game = game
        self.n_deals = n_deals
        self.depth = depth
        self.rng = np.random.default_rng(seed)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # Deal the hidden cards `n_deals` times for each observation.
        sampling_seed, dealing_seed = self.rng.integers(2**63, size=2).tolist()
        fitting_states = td.sample_states(self.game, observations, seed=sampling_seed)
        observation_of_deal = np.arange(len(observations)).repeat(self.n_deals)
        deals = fitting_states[observation_of_deal].resample(seed=dealing_seed)

        # Play one rollout for each deal and each legal first action.
        deal_of_rollout, first_actions = masks[observation_of_deal].nonzero()
        states, returns = deals[deal_of_rollout].step(first_actions)
        for _ in range(self.depth):
            states, rewards = states.step(self.random_actions(states.action_mask))
            returns += rewards

        # Add up what each first action earned for the seat that took it, and share the choice among the best.
        seats = deals.player[deal_of_rollout]
        own_returns = returns[np.arange(len(returns)), seats]
        totals = np.where(masks, 0.0, -np.inf)
        np.add.at(totals, (observation_of_deal[deal_of_rollout], first_actions), own_returns)
        is_best = totals == totals.max(axis=1, keepdims=True)
        return is_best / is_best.sum(axis=1, keepdims=True)

    def random_actions(self, masks: np.ndarray) -> np.ndarray:
        """Draw one legal action for each mask."""
        scores = self.rng.uniform(1, 2, masks.shape) * masks
        return scores.argmax(axis=1)
