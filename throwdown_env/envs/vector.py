"""The Gymnasium vector face, on the engine."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from throwdown_env.agents.agent import make_opponents
from throwdown_env.engine.opponents import LearnerTable
from throwdown_env.engine.seeds import checked_seed
from throwdown_env.envs.common import flat_space
from throwdown_env.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer, checked_render_mode
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.presets import resolve_game


class VectorEnv(gymnasium.vector.VectorEnv):
    """Many learners' games. `autoreset_mode` is `"NextStep"`, as usual in Gymnasium, or `"SameStep"`."""

    def __init__(
        self,
        num_envs: int,
        game: str,
        opponent: Any = None,
        seat: int | str | None = None,
        illegal_action: str = "random",
        render_mode: str | None = None,
        autoreset_mode: Any = "NextStep",
        **settings: Any,
    ) -> None:
        resolved = resolve_game(game, **settings)
        self.render_mode = checked_render_mode(render_mode)
        self._renderer = Renderer(resolved)
        mode = known_name(getattr(autoreset_mode, "value", autoreset_mode), ("NextStep", "SameStep"), "autoreset_mode")
        self._resets_at_once = mode == "SameStep"
        modes = getattr(gymnasium.vector, "AutoresetMode", str)  # The enum exists from Gymnasium 1.1.
        self.metadata = {
            "render_modes": RENDER_MODES,
            "render_fps": RENDER_FPS,
            "autoreset_mode": modes(mode),
        }
        opponents = make_opponents(opponent, resolved)
        # Gymnasium's batched space holds two bounds and two flags for every entry.
        self._learner = LearnerTable(resolved, num_envs, opponents, seat, illegal_action, bytes_per_entry=36)
        self.num_envs = self._learner.n_games
        self._ended = np.zeros(self.num_envs, bool)
        self.single_observation_space = flat_space(resolved)
        self.single_action_space = spaces.Discrete(resolved.n_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """One seed serves all games, and each gets a stream of its own from it."""
        arrangement = self._learner.table.arrangement(options)
        if options and "reset_mask" in options:
            raise InputError("reset_mask is not supported: finished games are dealt again by themselves")
        seed = checked_seed(seed)
        self._learner.reset(seed, arrangement)
        super().reset(seed=seed)
        self._ended[:] = False
        if self.render_mode == "human":
            self.render()
        return self._learner.observations(), self._infos()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        learner = self._learner
        final: dict[str, Any] = {}
        with learner.undone_on_failure():
            rewards, over = learner.step(actions)
            terminated = over & ~self._ended
            if self._resets_at_once and over.any():
                final = self._final_infos(over)
            learner.deal(np.flatnonzero(over if self._resets_at_once else self._ended))
        if not self._resets_at_once:
            self._ended = terminated.copy()
        if self.render_mode == "human":
            self.render()
        return learner.observations(), rewards, terminated, np.zeros_like(over), self._infos() | final

    def action_masks(self) -> np.ndarray:
        return self._learner.action_masks()

    def _infos(self, present: np.ndarray | None = None) -> dict[str, Any]:
        infos = self._learner.infos()
        present = np.ones(self.num_envs, bool) if present is None else present
        return infos | {f"_{key}": present.copy() for key in infos}

    def _final_infos(self, over: np.ndarray) -> dict[str, Any]:
        games = np.flatnonzero(over)
        observations = np.full(self.num_envs, None, object)
        observations[games] = np.fromiter(self._learner.observations(games), object, len(games))
        return {
            "final_obs": observations,
            "_final_obs": over.copy(),
            "final_info": self._infos(over),
            "_final_info": over.copy(),
        }

    def render(self) -> Any:
        """A frame for each game. The window of `human` shows the first game."""
        if self.render_mode is None:
            return None
        self._learner.require_reset()
        games = zip(self._learner.table.states, self._learner.seats.tolist(), strict=True)
        frames = (self._renderer.render(self.render_mode, *game, self.metadata["render_fps"]) for game in games)
        return next(frames) if self.render_mode == "human" else tuple(frames)

    def close_extras(self, **_: Any) -> None:
        self._renderer.close()
