"""A policy of your own. Try it: throwdown evaluate memory agents/my_policy.py:Matcher"""

import numpy as np

import throwdown_env as td


class Matcher:
    """Turns the partner of the card that is up if it has seen it, and otherwise any card."""

    def __init__(self, game: str) -> None:
        self.game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        parts = td.unflatten(observations, self.game)
        face_up = np.einsum("nc,ncf->nf", parts["face_up"], parts["faces"])
        partner = np.einsum("nf,ncf->nc", face_up, parts["faces"]) * masks
        weights = np.where(partner.any(1, keepdims=True), partner, masks)
        return weights / weights.sum(1, keepdims=True)
