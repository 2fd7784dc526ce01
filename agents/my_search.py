"""An own search. Try it: throwdown evaluate pairing-hidden agents/my_search.py:Rollouts"""

import numpy as np

import throwdown_env as td


class Rollouts:
    """Tries each legal move on some deals that fit what it sees, plays on at random, and takes the best mean return."""

    def __init__(self, game: str, n_deals: int = 32, depth: int = 12, seed: int = 0) -> None:
        self.game, self.n_deals, self.depth, self.rng = game, n_deals, depth, np.random.default_rng(seed)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        seeds = self.rng.integers(2**63, size=2).tolist()
        fitting = td.sample_states(self.game, observations, seed=seeds[0])
        deals = fitting[np.arange(len(masks)).repeat(self.n_deals)].resample(seed=seeds[1])
        tried, actions = masks.repeat(self.n_deals, 0).nonzero()
        states, returns = deals[tried].step(actions)
        for _ in range(self.depth):
            legal = states.action_mask
            states, rewards = states.step((self.rng.uniform(1, 2, legal.shape) * legal).argmax(1))
            returns += rewards
        totals = np.where(masks, 0.0, -np.inf)
        np.add.at(totals, (tried // self.n_deals, actions), returns[np.arange(len(tried)), deals.player[tried]])
        best = totals == totals.max(1, keepdims=True)
        return best / best.sum(1, keepdims=True)
