"""Importing this adapter registers `throwdown_pairing`, `throwdown_memory` and `throwdown_sealed` with OpenSpiel."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_agent
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.game import Game
from throwdown_env.core.registry import default_game, resolve_game, spec_of, specs
from throwdown_env.core.settings import setting_text
from throwdown_env.errors import InputError, require_extra

require_extra("openspiel", "The OpenSpiel adapter", "pyspiel")

import pyspiel  # noqa: E402
from open_spiel.python.policy import Policy  # noqa: E402

from throwdown_env.adapters.openspiel_state import GameState, observation_as_text  # noqa: E402

__all__ = ["as_openspiel_policy", "as_policy", "load_game"]

_UNSET = -1  # OpenSpiel's parameters cannot be None.

_Parameters = dict[str, object]


def _state_class(game: Game) -> type[GameState]:
    return spec_of(game).openspiel()


def _parameters(game: Game, settings: Mapping[str, object]) -> _Parameters:
    """Turn a game's settings into the kinds of value that OpenSpiel takes."""
    parameters: _Parameters = {}
    for name, value in settings.items():
        if name in _state_class(game).text_settings:
            parameters[name] = setting_text(value)
        elif value is None:
            parameters[name] = _UNSET
        elif isinstance(value, tuple):  # Memory's `symbols` or `colors`: which ones they are changes only the looks.
            parameters[name] = len(value)
        else:
            parameters[name] = value
    return parameters


def _short_name(game: Game) -> str:
    preset = default_game(spec_of(game))
    return f"throwdown_{preset.replace('-', '_')}"


def _game_type(game: Game) -> pyspiel.GameType:
    state_class = _state_class(game)
    fewest_seats, most_seats = state_class.seat_range
    if state_class.has_perfect_information(game):
        information = pyspiel.GameType.Information.PERFECT_INFORMATION
    else:
        information = pyspiel.GameType.Information.IMPERFECT_INFORMATION
    if game.n_seats == 1:
        utility = pyspiel.GameType.Utility.GENERAL_SUM
    else:
        utility = pyspiel.GameType.Utility.ZERO_SUM
    defaults = {field.name: field.default for field in fields(game) if field.metadata}  # Only settings have metadata.
    return pyspiel.GameType(
        short_name=_short_name(game),
        long_name=f"throwdown {spec_of(game).name}",
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
        chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
        information=information,
        utility=utility,
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        max_num_players=most_seats,
        min_num_players=fewest_seats,
        provides_information_state_string=True,
        provides_information_state_tensor=state_class.has_information_tensor,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game, defaults),
    )


def _game_info(game: Game) -> pyspiel.GameInfo:
    bounds = _state_class(game).bounds(game)
    if game.n_seats == 1:
        highest_return = bounds.most_points
        lowest_return = -bounds.most_steps / 2  # Only Memory has one seat. A turn of two flips costs at most 1.
        sum_of_returns = None
    else:
        highest_return = bounds.most_points if game.settings()["reward"] == "margin" else 1
        lowest_return = -highest_return
        sum_of_returns = 0.0
    return pyspiel.GameInfo(
        num_distinct_actions=game.n_actions,
        max_chance_outcomes=bounds.most_outcomes,
        num_players=game.n_seats,
        min_utility=lowest_return,
        max_utility=highest_return,
        utility_sum=sum_of_returns,
        max_game_length=bounds.most_steps,
    )


class _Observer:
    """OpenSpiel reads a player's observation from this, or with `perfect_recall` its information state."""

    def __init__(self, view: Game, perfect_recall: bool) -> None:
        self._view = view
        self._perfect_recall = perfect_recall
        self.tensor = np.zeros(view.layout.size, np.float32)
        parts = view.layout.split(self.tensor)
        self.dict = {name: part for name, part in parts.items() if part.size}

    def set_from(self, state: GameState, player: int) -> None:
        self.tensor[:] = state.observation_of(player, self._view)

    def string_from(self, state: GameState, player: int) -> str:
        if self._perfect_recall:
            return state.information(player)
        return observation_as_text(player, state.observation_of(player, self._view))


def _is_one_players_whole_view(observation_type: pyspiel.IIGObservationType | None) -> bool:
    if observation_type is None:
        return True
    return observation_type.public_info and observation_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER


class _SpielGame(pyspiel.Game):
    """OpenSpiel gets a subclass of this for each of our games, with that game's default `preset`."""

    preset: str

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = params or {}
        settings = {name: value for name, value in params.items() if value != _UNSET}
        self.game = resolve_game(self.preset, **settings)
        super().__init__(_game_type(self.game), _game_info(self.game), params)

    def __reduce__(self) -> tuple[Callable[..., pyspiel.Game], tuple[str, _Parameters]]:
        # OpenSpiel's own pickle restores only the C++ half of a game.
        return _load, (_short_name(self.game), self.get_parameters())

    def new_initial_state(self) -> GameState:
        state_class = spec_of(self.game).openspiel()
        return state_class(self, self.game.name)

    def make_py_observer(
        self, iig_obs_type: pyspiel.IIGObservationType | None = None, params: _Parameters | None = None
    ) -> _Observer:
        if isinstance(iig_obs_type, dict):  # OpenSpiel passes the parameters first when it names no type.
            params = iig_obs_type
            iig_obs_type = None
        if params or not _is_one_players_whole_view(iig_obs_type):
            raise InputError("these games offer only one player's whole observation and information state")
        perfect_recall = iig_obs_type is not None and iig_obs_type.perfect_recall
        view = self.game
        if perfect_recall and "history" in self.game.view_settings:
            view = self.game.in_view({"history": True})
        return _Observer(view, perfect_recall)


def _load(short_name: str, parameters: _Parameters) -> pyspiel.Game:
    """Load a game. A pickle names this function, so that the process that reads it registers the games."""
    return pyspiel.load_game(short_name, parameters)


def _register_games() -> None:
    for spec in specs():
        if spec.has("openspiel"):
            preset = default_game(spec)
            game_class = type("SpielGame", (_SpielGame,), {"preset": preset})
            pyspiel.register_game(_game_type(resolve_game(preset)), game_class)


_register_games()


def load_game(game: str) -> pyspiel.Game:
    """Return a game as a `pyspiel.Game`.

    Args:
        game: A GAME, such as `"pairing-hidden:n_pieces=4"`.

    Returns:
        The game. It and its states can be copied and pickled.

    Raises:
        InputError: The game or a setting is unknown or invalid.
    """
    resolved = resolve_game(game)
    spec_of(resolved).require("openspiel")
    return _load(_short_name(resolved), _parameters(resolved, resolved.settings()))


class _OurAgent(Policy):
    """This OpenSpiel policy asks one of our agents."""

    def __init__(self, agent: AgentLike, spiel_game: pyspiel.Game) -> None:
        super().__init__(spiel_game, list(range(spiel_game.num_players())))
        self._agent = make_agent(agent, spiel_game.game)
        self._view = spiel_game.game.in_view(self._agent.view)

    def action_probabilities(self, state: GameState, player_id: int | None = None) -> dict[int, float]:
        observation = state.observation_of(state.current_player(), self._view)
        probabilities = self._agent.probabilities(observation, state.legal_actions_mask())
        return {action: float(probabilities[action]) for action in state.legal_actions()}


def as_openspiel_policy(agent: AgentLike, spiel_game: pyspiel.Game) -> Policy:
    """Make an AGENT an OpenSpiel policy.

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
    """This policy of ours asks an OpenSpiel policy, in a state that it rebuilds from each observation."""

    def __init__(self, policy: Policy, spiel_game: pyspiel.Game) -> None:
        self._policy = policy
        self._spiel_game = spiel_game
        self.name = type(policy).__name__
        game = spiel_game.game
        self.view = {"history": True} if _state_class(game).has_information_tensor else game.view_flags

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        distinct, index_in_distinct = np.unique(observations, axis=0, return_inverse=True)
        probabilities = np.zeros((len(distinct), masks.shape[1]))
        for index, observation in enumerate(distinct):
            state = self._spiel_game.new_initial_state()
            state.enter(observation)
            for action, probability in self._policy.action_probabilities(state).items():
                probabilities[index, action] = probability
        return probabilities[index_in_distinct.ravel()]


def as_policy(policy: Policy, spiel_game: pyspiel.Game) -> _TheirPolicy:
    """Make an OpenSpiel policy one of ours.

    Args:
        policy: Anything with `action_probabilities(state)`. In Memory and the sealed game it must play from the
            observation, not from the information state.
        spiel_game: Its game, from `load_game`.

    Returns:
        A policy, which pickles if `policy` does.
    """
    return _TheirPolicy(policy, spiel_game)
