"""The games in TextArena. Importing this registers each preset, as in `Throwdown-MemorySoloNoRecall-v0`."""

from typing import Any

from throwdown_env.errors import InputError, require_extra

require_extra("textarena", "The TextArena adapter", "textarena")

import textarena as ta  # noqa: E402
from textarena.envs.registration import ENV_REGISTRY, register_with_versions  # noqa: E402

from throwdown_env.core.registry import specs  # noqa: E402
from throwdown_env.errors import GAME_OVER, NO_GAME, OrderError  # noqa: E402
from throwdown_env.text.env import make_text  # noqa: E402

__all__ = ["ENV_IDS", "ThrowdownEnv"]


class ThrowdownEnv(ta.Env):
    """A `make_text` environment behind TextArena's interface. A player's reward is its return.

    Args:
        game: A GAME.
        **arguments: Those of `make_text`: `regret`, `retries` and the game's settings.

    Raises:
        InputError: An argument is invalid.
    """

    def __init__(self, game: str, **arguments: Any) -> None:
        self._env = make_text(game, **arguments)
        self._seats = self._env.possible_agents

    def reset(self, num_players: int | None = None, seed: int | None = None) -> None:
        """Deal a game.

        Args:
            num_players: It must be the game's number of seats.
            seed: Without one, the stream of deals goes on.

        Raises:
            InputError: The game has another number of seats.
        """
        if num_players not in (None, len(self._seats)):
            raise InputError(f"this game has {len(self._seats)} players, not {num_players}")
        self._env.reset(seed=seed)
        self.state = ta.State(len(self._seats))  # With a seed, it would seed Python's global generator.
        self.state.standard_resets(game_state={}, role_mapping=dict(enumerate(self._seats)))
        self._returns = dict.fromkeys(range(len(self._seats)), 0.0)
        self._prompt()

    def _prompt(self) -> None:
        state, seat = self.state, self._seats.index(self._env.agent_selection)
        is_first = not any(player == seat for player, _ in state.logs)
        kind = ta.ObservationType.PROMPT if is_first else ta.ObservationType.GAME_MESSAGE
        state.current_player_id = seat
        state.add_observation(self._env.observe(self._seats[seat]), kind, to_id=seat)

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        """Reply for the player to move. No other player is shown the reply, since its reasoning may tell its hand.

        Args:
            action: Any text.

        Returns:
            Whether the game is over, and that player's info from `make_text`.
        """
        if not hasattr(self, "state") or self.state.done:
            raise OrderError(GAME_OVER if hasattr(self, "state") else NO_GAME)
        env, state, seat = self._env, self.state, self.state.current_player_id
        env.step(action)
        state.logs.append((seat, action))
        state.turn += 1
        state.game_info[seat]["turn_count"] += 1
        for player, name in enumerate(self._seats):
            self._returns[player] += env.rewards[name]
            state.game_info[player] |= {key: env.infos[name][key] for key in ("invalid_replies", "random_moves")}
            state.game_info[player]["invalid_move"] = env.infos[name]["random_moves"] > 0
        state.done = all(env.terminations.values())
        if state.done:
            state.rewards = self._returns
            for player, name in enumerate(self._seats):
                state.game_info[player]["reason"] = env.observe(name).rpartition("\n")[2]
                state.add_observation(env.observe(name), ta.ObservationType.GAME_MESSAGE, to_id=player)
        else:
            self._prompt()
        return state.done, dict(env.infos[self._seats[seat]])


class _OneGameAtATime(ta.wrappers.LLMObservationWrapper):
    """TextArena's own wrapper keeps the text of earlier games."""

    def reset(self, num_players: int | None = None, seed: int | None = None) -> None:
        self.env.reset(num_players=num_players, seed=seed)
        self.full_observations.clear()


def _register() -> dict[str, str]:
    games = {
        f"Throwdown-{preset.title().replace('-', '')}-v{spec.version}": f"{preset}-v{spec.version}"
        for spec in specs()
        if spec.has("text")
        for preset in spec.presets
    }
    for env_id in games.keys() - ENV_REGISTRY.keys():
        wrappers = {"default": [_OneGameAtATime], "-train": [_OneGameAtATime]}
        register_with_versions(env_id, ThrowdownEnv, wrappers, game=games[env_id])
    return games


ENV_IDS = _register()
"""The GAME of each id. With `-raw` after it, an id has no wrapper."""
