"""Memory policies as a user would write them."""

import numpy as np

import throwdown_env as td


class Sloppy:
    """As `greedy`, but one flip in ten is any legal cell."""

    def __init__(self, game):
        self.greedy = td.make_agent("greedy", game)

    def probabilities(self, observations, masks):
        return 0.9 * self.greedy.probabilities(observations, masks) + 0.1 * masks / masks.sum(1, keepdims=True)


class Moody:
    """Treats like cells alike, but each score, stall count and number of known cards has odd chances of its own."""

    def __init__(self, game):
        self.game = game

    def weights(self, seen, masks):
        faces = seen["faces"]
        n_known = np.einsum("ncf,nf->nc", faces, faces.sum(1) + 2 * np.einsum("nc,ncf->nf", seen["face_up"], faces))
        points, stall = seen["points"].argmax(2), seen["stall"] @ 2 ** np.arange(seen["stall"].shape[1])
        mood = 3 * points[:, 0] + 5 * points[:, -1] + 7 * stall + (n_known * masks).sum(1)
        weights = masks * ((mood[:, None] + 2) * (n_known + 1) % 11 + 1) ** 3.0
        return weights * (weights > weights.max(1, keepdims=True) / 30)

    def probabilities(self, observations, masks):
        weights = self.weights(td.unflatten(observations.astype(int), self.game), masks)
        return weights / weights.sum(1, keepdims=True)


class Patient(Moody):
    """Passes whenever it can, until the last turns before the stall limit."""

    def weights(self, seen, masks):
        matches = np.einsum("ncf,ndf,nd->nc", seen["faces"], seen["faces"], seen["face_up"])
        passing = masks * seen["faces"].any(2) * (1 - matches) * (seen["stall"][:, 1:].sum(1, keepdims=True) == 0)
        return np.where(passing.any(1, keepdims=True), passing, super().weights(seen, masks))
