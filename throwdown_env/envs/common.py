"""The environments share these spaces, buffers and base classes."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from throwdown_env.agents.agent import make_opponents
from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.engine.single_agent import SingleAgentBatch
from throwdown_env.core.engine.states import States, states_of
from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of
from throwdown_env.envs.rendering import RENDER_FPS, Frame, Renderer, render_metadata
from throwdown_env.support.copying import OwnsArrays

Seeds = int | list[int | None] | None  # one for all games, or one for each

_BLOCK_BYTES = 8192  # A block is small, since an array that the caller keeps also keeps its block alive.
_LEAST_ROWS = 8  # Fewer do not repay the block.


def flat_space(game: Game) -> spaces.Box:
    """Return the space of a game's observations, without the mask."""
    low, high = game.observation_bounds
    return spaces.Box(low, high, (game.layout.size,), np.float32)


def blank_arrays(size: int, dtype: type) -> Iterator[np.ndarray]:
    """Return an endless supply of new arrays of zeros.

    Small ones are the rows of a block, at half the cost of allocating each. For speed it is made of `map` and `chain`,
    which unlike a generator run no Python code.
    """
    entry_type = np.dtype(dtype)
    n_rows = _BLOCK_BYTES // (size * entry_type.itemsize)
    if n_rows < _LEAST_ROWS:
        return map(np.zeros, repeat(size), repeat(entry_type))
    blocks = map(np.zeros, repeat((n_rows, size)), repeat(entry_type))
    return chain.from_iterable(blocks)


class LearnerEnv(OwnsArrays):
    """This is the base of the environments that have one learner in each game, and play the other seats for it."""

    def _set_up(
        self,
        game: Game,
        n_games: int,
        opponent: OneOrMoreAgents | None,
        seat: int | str | None,
        illegal_action: str,
        render_mode: str | None,
        **batch_options: int,
    ) -> None:
        """Make the renderer and `_learner`, which is the learner's side of all games.

        Its `batch` holds the positions, and its `seating` plays the opponents.
        """
        self._renderer = Renderer(game, render_mode)
        self.render_mode = self._renderer.mode
        self.metadata = render_metadata(spec_of(game))
        self._opponent = opponent
        opponents = make_opponents(opponent, game)
        self._learner = SingleAgentBatch(game, n_games, opponents, seat, illegal_action, **batch_options)

    @property
    def opponent(self) -> OneOrMoreAgents | None:
        """The opponent reads back as it was given. Setting it calls `set_opponent`."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: OneOrMoreAgents | None) -> None:
        self.set_opponent(opponent)

    def set_opponent(self, opponent: OneOrMoreAgents | None) -> None:
        """Play against another opponent, from each game's next deal.

        Args:
            opponent: An AGENT, such as `"random"` or your own policy; a list to draw one from for each game; or `None`
                for the game's usual ones.

        Raises:
            ValueError: It cannot play this game. The opponent then stays as it was.
        """
        players = make_opponents(opponent, self._learner.game)
        with self._learner.batch.lock:
            self._learner.seating.set_players(players)
        self._opponent = opponent

    @property
    def n_moves(self) -> int:
        """This counts all moves so far in all games, the opponents' too. A benchmark suite counts these as steps."""
        return int(self._learner.seating.n_moves.sum())

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """Return what the learner sees now, in any view.

        Args:
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"`, float32 (N, D), and `"action_mask"`, int8 (N, A).
        """
        self._learner.require_reset()
        return {"observation": self._learner.observations(**view), "action_mask": self._learner.action_masks()}

    def action_masks(self) -> np.ndarray:
        """Return the learner's legal actions, as int8 (N, A). A finished game allows action 0 alone."""
        return self._learner.action_masks()

    def get_state(self) -> States:
        """Return a copy of the positions, hidden cards included, as `States` with a row for each game."""
        self._learner.require_reset()
        return states_of(self._learner.batch)

    def _frame(self, game: int) -> Frame:
        """Draw what the learner may know of one game."""
        self._learner.require_reset()
        state = self._learner.batch.states[game]
        seat = int(self._learner.seating.seats[game])
        fps = self.metadata.get("render_fps", RENDER_FPS)
        return self._renderer.render(self.render_mode, state, seat, fps)

    def _render_if_watched(self) -> None:
        if self.render_mode == "human":
            self._frame(0)

    def _frames(self) -> tuple[Frame, ...] | None:
        """Return a frame for each game. With `human`, show the first game in the window instead."""
        if self.render_mode == "human":
            self._frame(0)
            return None
        return tuple(self._frame(game) for game in range(self._learner.n_games))


def _first_seed(seed: Seeds) -> int | None:
    """Return the seed, or the first of a list of seeds that is not `None`."""
    if seed is None:
        return None
    for candidate in np.array(seed, object).ravel():
        if candidate is not None:
            return int(candidate)
    return None


class GymnasiumLearnerEnv(LearnerEnv):
    """This base adds Gymnasium's way of seeding.

    The deals come from the engine's own streams. A reset with a seed starts them from that. Without one they go on,
    except in two cases, in which a seed is drawn from `np_random`: until a reset has succeeded, and whenever the
    caller has set `np_random`.
    """

    np_random: np.random.Generator
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def _has_callers_generator(self) -> bool:
        return self._np_random_seed == -1  # Gymnasium notes this when `np_random` is set.

    def _reset_games(self, seed: Seeds, options: dict[str, Any] | None, games: np.ndarray | None = None) -> None:
        """Deal `games`, by default all. A seed also seeds `np_random`, as Gymnasium expects."""
        arrangement = self._learner.batch.arrangement(options)
        if seed is None and (self._has_callers_generator or not self._learner.is_ready):
            drawn_seed = int(self.np_random.integers(2**62))
            self._learner.reset(drawn_seed, arrangement, games)
            return
        self._learner.reset(seed, arrangement, games)
        first_seed = _first_seed(seed)
        if first_seed is not None:
            self._np_random, self._np_random_seed = seeding.np_random(first_seed)
