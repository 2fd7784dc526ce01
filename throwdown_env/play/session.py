"""A session is one game, played move by move."""

from collections.abc import Sequence

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.player import Player
from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Scene
from throwdown_env.support.files import JsonObject
from throwdown_env.support.signals import interruptible


class GameSession:
    """A session is a batch of one game, which keeps its deal and its actions.

    Attributes:
        game: The game that is played.
        players: The name of whoever holds each seat.
        state: The state row, which each move changes in place.
        mask: The mover's mask, likewise.
        deal: The options of `reset` that repeat this deal, such as Memory's `layout` and `first_player`.
        actions: Those played so far.
        agents: The seated agents, without the people.
    """

    def __init__(self, game: Game, players: Sequence[str], seed: int, deal: JsonObject | None = None) -> None:
        """Deal the game. The options in `deal` fix what the seed would otherwise decide."""
        batch = BatchState(game, 1)
        batch.seed(seed)
        batch.deal(batch.all_games, batch.arrangement(deal))
        self._batch = batch
        self._streams = streams(seed, game.n_seats, Purpose.AGENTS)  # one for each seat
        self.game = game
        self.players = tuple(players)
        self.state = batch.states[0]
        self.mask = batch.masks[0]
        self.deal = game.deal_of(self.state)
        self.actions: list[int] = []
        self.agents: list[Player] = []

    def seat(self, agents: Sequence[Player | None]) -> None:
        """Seat these agents before the first move, so that they hear the deal and each move."""
        self.agents = [agent for agent in agents if agent is not None]
        for agent in self.agents:
            agent.hear_deals(self._batch.all_games, self._batch.states, self._batch.masks)

    @property
    def mover(self) -> int | None:
        """Return the seat to move, or `None` once the game is over."""
        if self._batch.over[0]:
            return None
        return int(self._batch.movers[0])

    @property
    def points(self) -> list[float]:
        return self._batch.points[0].tolist()

    def observation(self, view: Game) -> np.ndarray:
        """Return what the mover observes in this view, which is the same game with other settings for observations."""
        return self._batch.observe(view, self._batch.all_games)[0]

    def scene(self, seat: int | None = None, in_person: bool = False) -> Scene:
        """Return what a seat sees, or without one a spectator. `in_person` leaves the remembering to a human."""
        return spec_of(self.game).scene(self.game, self.state, seat, in_person)

    def ask(self, agent: Player) -> tuple[int, np.ndarray]:
        """Return the agent's move, and the probabilities that it was drawn from."""
        observations = self.observation(agent.observed)[None]
        masks = self.mask[None].copy()
        slots = np.zeros(1, np.int64)  # The agent has one hidden state, in slot 0.
        stream_indexes = self._batch.movers  # Each seat draws from its own stream.
        agent.draw_members(slots, self._streams, stream_indexes)  # A mixture of agents draws which of them plays.
        probabilities = agent.probabilities(observations, masks, slots)
        actions = np.empty(1, np.int64)
        sampling.draw_weighted(probabilities, self._streams, stream_indexes, actions)
        return int(actions[0]), probabilities[0]

    def play(self, action: int) -> None:
        """Make a legal move, and tell the agents of it."""
        assert self.mask[action]
        batch = self._batch
        rewards = np.zeros((1, self.game.n_seats))
        with interruptible(False):  # Ctrl-C in between would save a record whose points and actions disagree.
            batch.move(batch.all_games, np.array([action]), rewards)
            self.actions.append(action)
        for agent in self.agents:
            agent.hear_moves(batch.all_games, np.array([action]), batch.states)
