"""One game, played move by move, with all that its record needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from throwdown_env.agents.player import Player
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.rendering.scene import Scene
from throwdown_env.support.signals import interruptible


class GameSession:
    def __init__(self, game: Game, players: Sequence[str], seed: int, deal: dict[str, Any] | None = None) -> None:
        """`players` only names who holds each seat. `deal` lays down what the seed would otherwise decide."""
        self.game, self.players = game, tuple(players)
        self._batch = batch = BatchState(game, 1)
        batch.seed(seed)
        batch.deal(batch.all_games, batch.arrangement(deal))
        self.state, self.mask = batch.states[0], batch.masks[0]
        self.deal = game.deal_of(self.state)
        self._streams = streams(seed, game.n_seats, Purpose.AGENTS)
        self.actions: list[int] = []
        self.text_agents: list[Player] = []

    def seat(self, agents: Sequence[Player | None]) -> None:
        """Before the first move. Text agents are told of each."""
        self.text_agents = [agent for agent in agents if agent and agent.listener]
        for agent in self.text_agents:
            agent.listener.dealt(self._batch.all_games, self._batch.states, self._batch.masks)

    @property
    def mover(self) -> int | None:
        """`None` once the game is over."""
        return None if self._batch.over[0] else int(self._batch.movers[0])

    @property
    def points(self) -> list[float]:
        return self._batch.points[0].tolist()

    def observation(self, view: Game) -> np.ndarray:
        return self._batch.observe(view, self._batch.all_games)[0]

    def scene(self, seat: int | None = None, in_person: bool = False) -> Scene:
        return self.game.part("scene").scene(self.game, self.state, seat, in_person)

    def ask(self, agent: Player) -> tuple[int, np.ndarray]:
        """The agent's move, and the probabilities that it was drawn from."""
        observation, action = self.observation(agent.observed)[None], np.empty(1, np.int64)
        probabilities = agent.probabilities(observation, self.mask[None].copy(), np.zeros(1, np.int64))
        sampling.draw_weighted(probabilities, self._streams, self._batch.movers, action)
        return int(action[0]), probabilities[0]

    def play(self, action: int) -> None:
        assert self.mask[action]
        with interruptible(False):  # A record's points must fit its actions.
            self._batch.move(self._batch.all_games, np.array([action]), np.zeros((1, self.game.n_seats)))
            self.actions.append(action)
        for agent in self.text_agents:
            agent.listener.moved(self._batch.all_games, np.array([action]), self._batch.states)
