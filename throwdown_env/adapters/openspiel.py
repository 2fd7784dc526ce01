"""Importing this registers `throwdown_pairing`, `throwdown_memory` and `throwdown_sealed` with OpenSpiel."""

from dataclasses import fields
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_agent
from throwdown_env.core.game import Game
from throwdown_env.core.registry import default_game, resolve_game, spec_of, specs
from throwdown_env.core.settings import setting_text
from throwdown_env.errors import InputError, require_extra

require_extra("openspiel", "The OpenSpiel adapter", "pyspiel")

import pyspiel  # noqa: E402
from open_spiel.python.policy import Policy  # noqa: E402

from throwdown_env.adapters.openspiel_state import GameState, marks  # noqa: E402

__all__ = ["as_openspiel_policy", "as_policy", "load_game"]

_UNSET = -1  # OpenSpiel's parameters cannot be None.


def _parameters(game: Game, settings: dict[str, Any]) -> dict[str, Any]:
    def parameter(name: str, value: Any) -> Any:
        if name in spec_of(game).openspiel().text_settings:
            return setting_text(value)
        return _UNSET if value is None else len(value) if isinstance(value, tuple) else value  # A list is its count.

    return {name: parameter(name, value) for name, value in settings.items()}


def _short_name(game: Game) -> str:
    return f"throwdown_{default_game(spec_of(game)).replace('-', '_')}"


def _game_type(game: Any) -> Any:
    kinds, state, is_solo = pyspiel.GameType, spec_of(game).openspiel(), game.n_seats == 1
    hides = not state.has_perfect_information(game)
    defaults = {each.name: each.default for each in fields(game) if each.metadata}
    return kinds(
        short_name=_short_name(game),
        long_name=f"throwdown {spec_of(game).name}",
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION if hides else kinds.Information.PERFECT_INFORMATION,
        utility=kinds.Utility.GENERAL_SUM if is_solo else kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=state.seat_range[1],
        min_num_players=state.seat_range[0],
        provides_information_state_string=True,
        provides_information_state_tensor=state.has_information_tensor,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game, defaults),
    )


def _game_info(game: Any) -> Any:
    (n_outcomes, most, length), is_solo = spec_of(game).openspiel().bounds(game), game.n_seats == 1
    most = most if is_solo or game.reward == "margin" else 1
    return pyspiel.GameInfo(
        num_distinct_actions=game.n_actions,
        max_chance_outcomes=n_outcomes,
        num_players=game.n_seats,
        min_utility=-length / 2 if is_solo else -most,
        max_utility=most,
        utility_sum=None if is_solo else 0.0,
        max_game_length=length,
    )


class _Observer:
    def __init__(self, view: Game, recalls_all: bool) -> None:
        self._view, self._recalls_all = view, recalls_all
        self.tensor = np.zeros(view.layout.size, np.float32)
        self.dict = {name: part for name, part in view.layout.split(self.tensor).items() if part.size}

    def set_from(self, state: GameState, player: int) -> None:
        self.tensor[:] = state.observation_of(player, self._view)

    def string_from(self, state: GameState, player: int) -> str:
        return (
            state.information(player) if self._recalls_all else marks(player, state.observation_of(player, self._view))
        )


class _SpielGame(pyspiel.Game):
    preset: str

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = params or {}
        self.game = resolve_game(self.preset, **{name: value for name, value in params.items() if value != _UNSET})
        super().__init__(_game_type(self.game), _game_info(self.game), params)

    def __reduce__(self) -> tuple[Any, ...]:
        # OpenSpiel's own pickle restores only the C++ half of a game.
        return _load, (_short_name(self.game), self.get_parameters())

    def new_initial_state(self) -> GameState:
        return spec_of(self.game).openspiel()(self, self.game.name)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> _Observer:
        if isinstance(iig_obs_type, dict):  # OpenSpiel passes the parameters first when it names no type.
            iig_obs_type, params = None, iig_obs_type
        is_usual = iig_obs_type is None or (
            iig_obs_type.public_info and iig_obs_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        )
        if params or not is_usual:
            raise InputError("these games offer only one player's whole observation and information state")
        recalls_all = bool(iig_obs_type and iig_obs_type.perfect_recall)
        wants_history = recalls_all and "history" in self.game.view_settings
        return _Observer(self.game.in_view({"history": True}) if wants_history else self.game, recalls_all)


def _load(short_name: str, parameters: dict[str, Any]) -> Any:
    """A pickle names this, so that the process that reads it registers the games."""
    return pyspiel.load_game(short_name, parameters)


for _preset in [default_game(spec) for spec in specs() if spec.has("openspiel")]:
    pyspiel.register_game(_game_type(resolve_game(_preset)), type("SpielGame", (_SpielGame,), {"preset": _preset}))


def load_game(game: str) -> Any:
    """GAME as a `pyspiel.Game`.

    Args:
        game: GAME.

    Returns:
        The game. It and its states can be copied and pickled.

    Raises:
        InputError: The game or a setting is unknown or invalid.
    """
    resolved = resolve_game(game)
    spec_of(resolved).require("openspiel")
    return _load(_short_name(resolved), _parameters(resolved, resolved.settings()))


class _OurAgent(Policy):
    def __init__(self, agent: Any, spiel_game: Any) -> None:
        super().__init__(spiel_game, list(range(spiel_game.num_players())))
        self._agent = make_agent(agent, spiel_game.game)
        self._view = spiel_game.game.in_view(self._agent.view)

    def action_probabilities(self, state: GameState, player_id: int | None = None) -> dict[int, float]:
        chances = self._agent.probabilities(
            state.observation_of(state.current_player(), self._view), state.legal_actions_mask()
        )
        return {action: float(chances[action]) for action in state.legal_actions()}


def as_openspiel_policy(agent: Any, spiel_game: Any) -> Any:
    """An AGENT as an OpenSpiel policy.

    Args:
        agent: Any AGENT without a hidden state.
        spiel_game: A game from `load_game`.

    Returns:
        An `open_spiel.python.policy.Policy` for all seats.

    Raises:
        InputError: The agent is unknown, or does not play this game.
    """
    return _OurAgent(agent, spiel_game)


class _TheirPolicy:
    def __init__(self, policy: Any, spiel_game: Any) -> None:
        self._policy, self._spiel_game, self.name = policy, spiel_game, type(policy).__name__
        game = spiel_game.game
        self.view = {"history": True} if spec_of(game).openspiel().has_information_tensor else game.view_flags

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        distinct, same_as = np.unique(observations, axis=0, return_inverse=True)
        probabilities = np.zeros((len(distinct), masks.shape[1]))
        for index, observation in enumerate(distinct):
            state = self._spiel_game.new_initial_state()
            state.enter(observation)
            for action, chance in self._policy.action_probabilities(state).items():
                probabilities[index, action] = chance
        return probabilities[same_as.ravel()]


def as_policy(policy: Any, spiel_game: Any) -> _TheirPolicy:
    """An OpenSpiel policy as one of ours.

    Args:
        policy: Anything with `action_probabilities(state)`. In Memory and the sealed game it must play from the
            observation, not from the information state.
        spiel_game: Its game, from `load_game`.

    Returns:
        A policy, which pickles if `policy` does.
    """
    return _TheirPolicy(policy, spiel_game)
