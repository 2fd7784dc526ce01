"""Policies that give a search nothing to take for granted."""

import numpy as np


def _by_hash(observations, masks, salt=0):
    """Every entry of the observation matters, slots and the order of an offer among them. Some moves get nothing."""
    codes = np.random.default_rng(0).integers(0, 1000, (observations.shape[1], masks.shape[1]))
    hashes = (observations.astype(np.int64) @ codes + salt * (1 + np.arange(masks.shape[1]))) % 13
    weights = masks * (hashes + 1.0) ** 3
    weights *= weights > weights.max(1, keepdims=True) / 20
    return weights / weights.sum(1, keepdims=True)


class Erratic:
    def __init__(self, history=False, salt=0):
        self.view = {"history": history}
        self.salt = salt

    def probabilities(self, observations, masks):
        return _by_hash(observations, masks, self.salt)


class Brooding:
    """Its play depends on all that it has seen before."""

    def initial_state(self, n_games):
        return np.zeros(n_games, np.int64)

    def step(self, observations, masks, state):
        following = (3 * state + observations.astype(np.int64) @ np.arange(observations.shape[1])) % 101
        return _by_hash(observations, masks, state[:, None]), following
