"""Pickers and policies as a user would write them. Tests also load this file by its name."""

import numpy as np

import throwdown_env as td


def picker_last(active, revealed, type="pair", exclude=None):
    if type == "pair":
        return 1
    return max(index for index in range(len(active)) if index != exclude)


def certain(actions, masks):
    return np.eye(masks.shape[1])[actions]


class Last:
    """Plays its highest legal action, as `picker_last` does."""

    def __init__(self, game=None):
        self.game = game

    def probabilities(self, observations, masks):
        return certain((masks * np.arange(1, masks.shape[1] + 1)).argmax(1), masks)


last = Last()


class Steady:
    """A built-in agent made deterministic, so that its games can be replayed elsewhere."""

    def __init__(self, game):
        self.agent = td.make_agent("thrifty" if game.startswith("pairing") else "greedy", game)
        self.view = self.agent.view

    def probabilities(self, observations, masks):
        return certain(self.agent.probabilities(observations, masks).argmax(1), masks)


class Counting:
    """Its hidden state is the number of moves that it has made. It notes each count with what it then saw."""

    def __init__(self, game=None, view=None):
        self.view = view
        self.notes = []

    def initial_state(self, n_games):
        return np.zeros(n_games, int)

    def step(self, observations, masks, state):
        self.notes += zip(state.tolist(), observations, strict=True)
        return masks / masks.sum(1, keepdims=True), state + 1
