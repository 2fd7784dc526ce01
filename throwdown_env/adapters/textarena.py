"""Importing this adapter registers each preset with TextArena, as in `Throwdown-MemorySoloNoRecall-v0`."""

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
    """This puts a `make_text` environment behind TextArena's interface. A player's reward is its return.

    Args:
        game: A GAME.
        **arguments: Those of `make_text`: `regret`, `retries` and the game's settings.

    Raises:
        InputError: An argument is invalid.
    """

    def __init__(self, game: str, **arguments: Any) -> None:
        self._env = make_text(game, **arguments)
        self._seat_names = self._env.possible_agents

    def reset(self, num_players: int | None = None, seed: int | None = None) -> None:
        """Deal a game.

        Args:
            num_players: It must be the game's number of seats.
            seed: Without one, the stream of deals goes on.

        Raises:
            InputError: The game has another number of seats.
        """
        n_seats = len(self._seat_names)
        if num_players not in (None, n_seats):
            raise InputError(f"this game has {n_seats} players, not {num_players}")
        self._env.reset(seed=seed)
        self.state = ta.State(n_seats)  # With a seed, it would seed Python's global generator.
        self.state.standard_resets(game_state={}, role_mapping=dict(enumerate(self._seat_names)))
        self._returns = dict.fromkeys(range(n_seats), 0.0)
        self._prompt_mover()

    def _prompt_mover(self) -> None:
        name = self._env.agent_selection
        seat = self._seat_names.index(name)
        has_been_prompted = any(player == seat for player, _ in self.state.logs)
        kind = ta.ObservationType.GAME_MESSAGE if has_been_prompted else ta.ObservationType.PROMPT
        self.state.current_player_id = seat
        self.state.add_observation(self._env.observe(name), kind, to_id=seat)

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        """Reply for the player to move. No other player is shown the reply, since its reasoning may tell its hand.

        Args:
            action: Any text.

        Returns:
            Whether the game is over, and that player's info from `make_text`.

        Raises:
            OrderError: No game has been dealt, or it is over.
        """
        if not hasattr(self, "state"):
            raise OrderError(NO_GAME)
        state = self.state
        if state.done:
            raise OrderError(GAME_OVER)
        mover = state.current_player_id
        self._env.step(action)
        state.logs.append((mover, action))
        state.turn += 1
        state.game_info[mover]["turn_count"] += 1
        self._book_rewards_and_infos()
        state.done = all(self._env.terminations.values())
        if state.done:
            self._announce_result()
        else:
            self._prompt_mover()
        return state.done, dict(self._env.infos[self._seat_names[mover]])

    def _book_rewards_and_infos(self) -> None:
        for seat, name in enumerate(self._seat_names):
            self._returns[seat] += self._env.rewards[name]
            info = self._env.infos[name]
            game_info = self.state.game_info[seat]
            game_info["invalid_replies"] = info["invalid_replies"]
            game_info["random_moves"] = info["random_moves"]
            game_info["invalid_move"] = info["random_moves"] > 0

    def _announce_result(self) -> None:
        self.state.rewards = self._returns
        for seat, name in enumerate(self._seat_names):
            message = self._env.observe(name)
            last_line = message.rpartition("\n")[2]
            self.state.game_info[seat]["reason"] = last_line
            self.state.add_observation(message, ta.ObservationType.GAME_MESSAGE, to_id=seat)


class _OneGameAtATime(ta.wrappers.LLMObservationWrapper):
    """This wrapper forgets the text of earlier games, which TextArena's own keeps."""

    def reset(self, num_players: int | None = None, seed: int | None = None) -> None:
        self.env.reset(num_players=num_players, seed=seed)
        self.full_observations.clear()


def _register() -> dict[str, str]:
    """Register the ids that TextArena lacks, and return the GAME of every id."""
    games = {}
    for spec in specs():
        if not spec.has("text"):
            continue
        for preset in spec.presets:
            camel_case = preset.title().replace("-", "")
            games[f"Throwdown-{camel_case}-v{spec.version}"] = f"{preset}-v{spec.version}"
    for env_id in games.keys() - ENV_REGISTRY.keys():
        wrappers = {"default": [_OneGameAtATime], "-train": [_OneGameAtATime]}
        register_with_versions(env_id, ThrowdownEnv, wrappers, game=games[env_id])
    return games


ENV_IDS = _register()
"""This maps each TextArena id to its GAME. With `-raw` after it, an id has no wrapper."""
