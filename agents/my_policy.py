"""This is a policy of your own.

Try it: throwdown evaluate memory agents/my_policy.py:Matcher
"""

import numpy as np

import throwdown_env as td


class Matcher:
    """This policy turns the partner of the card that is up if it has seen it, and otherwise any card."""

    def __init__(self, game: str) -> None:
        self.game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        parts = td.unflatten(observations, self.game)
        faces = parts["faces"]  # (games, cards, faces): one-hot for each card that has been seen
        face_that_is_up = np.einsum("nc,ncf->nf", parts["face_up"], faces)
        has_that_face = np.einsum("nf,ncf->nc", face_that_is_up, faces)
        partners = has_that_face * masks
        knows_a_partner = partners.any(axis=1, keepdims=True)
        weights = np.where(knows_a_partner, partners, masks)
        return weights / weights.sum(axis=1, keepdims=True)
