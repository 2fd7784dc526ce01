"""One game, played move by move, with all that its record needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from throwdown_env.agents.player import Player
from throwdown_env.engine import sampling
from throwdown_env.engine.table import Table
from throwdown_env.games.base import Game
from throwdown_env.games.scene import Scene
from throwdown_env.signals import interruptible


class Sitting:
    def __init__(self, game: Game, players: Sequence[str], seed: int, deal: dict[str, Any] | None = None) -> None:
        """`players` only names who holds each seat. `deal` lays down what the seed would otherwise decide."""
        self.game, self.players = game, tuple(players)
        self._table = table = Table(game, 1)
        table.seed(seed)
        table.deal(table.all_games, table.arrangement(deal))
        self._state, self.mask = table.states[0], table.masks[0]
        self.deal = game.deal_of(self._state)
        self.actions: list[int] = []

    @property
    def mover(self) -> int | None:
        """`None` once the game is over."""
        return None if self._table.over[0] else int(self._table.movers[0])

    @property
    def points(self) -> list[int]:
        return self._table.points[0].tolist()

    def observation(self, view: Game) -> np.ndarray:
        return self._table.observe(view, self._table.all_games)[0]

    def scene(self, seat: int | None = None, in_person: bool = False) -> Scene:
        return self.game.module("scene").scene(self.game, self._state, seat, in_person)

    def ask(self, agent: Player) -> tuple[int, np.ndarray]:
        """The agent's move, and the chances that it was drawn from."""
        seen, action = self.observation(agent.sees)[None], np.empty(1, np.int64)
        chances = agent.probabilities(seen, self.mask[None].copy(), np.zeros(1, np.int64))
        sampling.draw_weighted(chances, agent.stream, action)
        return int(action[0]), chances[0]

    def play(self, action: int) -> None:
        assert self.mask[action]
        with interruptible(False):  # A record's points must fit its actions.
            self._table.play(self._table.all_games, np.array([action]), np.zeros((1, self.game.n_seats)))
            self.actions.append(action)
