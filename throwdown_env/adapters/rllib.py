"""RLlib: both games as a `MultiAgentEnv`, masked PPO on it, and the way back to our own tools."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces

from throwdown_env.agents.agent import make_opponents
from throwdown_env.engine.opponents import seat_number
from throwdown_env.engine.seeds import Purpose, checked_seed, streams
from throwdown_env.envs.aec import make
from throwdown_env.envs.common import flat_space
from throwdown_env.errors import InputError, InputTypeError, OrderError, known_name, require_extra
from throwdown_env.games.presets import resolve_game

require_extra("rllib", "the RLlib adapter", "ray", "torch", "tree")  # Ray without its own RLlib extra lacks `tree`.

import torch  # noqa: E402
from ray.rllib.algorithms.algorithm import Algorithm  # noqa: E402
from ray.rllib.algorithms.ppo import PPOConfig  # noqa: E402
from ray.rllib.algorithms.ppo.ppo_catalog import PPOCatalog  # noqa: E402
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule  # noqa: E402
from ray.rllib.core.columns import Columns  # noqa: E402
from ray.rllib.core.rl_module import MultiRLModule, RLModule, RLModuleSpec  # noqa: E402
from ray.rllib.env.multi_agent_env import MultiAgentEnv  # noqa: E402

from throwdown_env.adapters.torch import Preprocess, TorchPolicy  # noqa: E402

__all__ = ["MaskedPPOModule", "RLlibEnv", "as_policy", "ppo_config"]

_CONFIG_KEYS = ("game", "opponent", "seat", "illegal_action")
_MODULE_ID = "learner"
_MASKED_LOGIT = -1e9  # Finite, or the entropy and the KL term would be NaN.
_DEFAULT_CONNECTORS = (
    "AddObservationsFromEpisodesToBatch",
    "AddTimeDimToBatchAndZeroPad",
    "AddStatesFromEpisodesToBatch",
    "AgentToModuleMapping",
    "BatchIndividualItems",
    "NumpyToTensor",
)

_BySeat = dict[str, Any]


class RLlibEnv(MultiAgentEnv):
    """A game for RLlib, set up by `env_config`.

    - `game`: GAME.
    - `opponent`: an AGENT, or a list to draw one from for each game. It fills all seats but one, which is `seat`, or
      drawn for each game. Without it RLlib plays every seat.
    - `illegal_action`: by default "random", since RLlib's check of an env ignores masks.

    RLlib drops a reward that follows no action. So a seat's rewards are held until it observes again after a move,
    and a seat that never moved is given one step after the game, in which only action 0 is legal.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        given = {known_name(key, _CONFIG_KEYS, "key of env_config"): value for key, value in config.items()}
        if "game" not in given:
            raise InputError('env_config must name a game, as in {"game": "pairing"}')
        game = resolve_game(given["game"])
        opponent, seat = given.get("opponent"), given.get("seat")
        if opponent is None and seat is not None:
            raise InputError("a seat needs an opponent: without one RLlib plays every seat")
        self._aec = make(game.name, illegal_action=given.get("illegal_action", "random"))
        self._opponents = [] if opponent is None else make_opponents(opponent, game)
        self._fixed_seat = None if seat is None else seat_number(seat, game.n_seats)
        self._runner_index = getattr(config, "worker_index", None) or 0
        self._seating: np.random.Generator | None = None
        self._unpaid: dict[str, float] = {}
        self.possible_agents = self._aec.possible_agents.copy()
        self.agents = self.possible_agents.copy()
        mask_space = spaces.Box(0, 1, (game.n_actions,), np.float32)
        seen = spaces.Dict(observations=flat_space(game), action_mask=mask_space)
        self.observation_spaces = dict.fromkeys(self.possible_agents, seen)
        self.action_spaces = dict(self._aec.action_spaces)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[_BySeat, _BySeat]:
        if seed is not None or self._seating is None:
            seed = self._seed(seed)
        assert self._seating is not None
        self._aec.reset(seed, options)
        self.agents = self.possible_agents.copy()
        if self._opponents:
            seat = self._seating.integers(len(self.agents)) if self._fixed_seat is None else self._fixed_seat
            self._opponent = self._opponents[self._seating.integers(len(self._opponents))]
            self._opponent.sit(len(self.agents))
            self.agents = [self.agents[seat]]
        self._unpaid = dict.fromkeys(self.agents, 0.0)
        self._yet_to_move = self.agents.copy()
        self._play_opponents()
        return self._show(self._seats_to_act())

    def step(self, action_dict: _BySeat) -> tuple[_BySeat, _BySeat, _BySeat, _BySeat, _BySeat]:
        if not self._unpaid:
            raise OrderError("no game is under way: call reset() first")
        if self._is_over():
            self._yet_to_move.clear()
        else:
            mover = self._aec.agent_selection
            if mover not in action_dict:
                raise InputError(f"{mover} is to move, but the actions are for {list(action_dict)}")
            self._play(action_dict[mover])
            if mover in self._yet_to_move:
                self._yet_to_move.remove(mover)
            self._play_opponents()
        to_act = self._seats_to_act()
        has_ended = not to_act
        shown = to_act or self.agents
        rewards = {seat: self._unpaid[seat] for seat in shown if seat not in self._yet_to_move}
        self._unpaid = {} if has_ended else self._unpaid | dict.fromkeys(rewards, 0.0)
        observations, infos = self._show(shown)
        return observations, rewards, dict.fromkeys([*shown, "__all__"], has_ended), {"__all__": False}, infos

    def _seed(self, seed: int | None) -> int:
        """Returns the seed of the deals."""
        # RLlib adds the indexes of runner and env to one seed, so that runners would share most of their deals.
        own = int(streams(checked_seed(seed), 1, Purpose.DEALS, self._runner_index)[0] >> np.uint64(1))
        self._seating = np.random.default_rng(streams(own, 2, Purpose.SEATING))
        for index, opponent in enumerate(self._opponents):
            opponent.stream = streams(own, 1, Purpose.AGENTS, index)
        return own

    def _is_over(self) -> bool:
        return self._aec.terminations[self._aec.agent_selection]

    def _seats_to_act(self) -> list[str]:
        return self._yet_to_move if self._is_over() else [self._aec.agent_selection]

    def _play(self, action: Any) -> None:
        self._aec.step(action)
        for seat in self._unpaid:
            self._unpaid[seat] += self._aec.rewards[seat]

    def _play_opponents(self) -> None:
        while not self._is_over() and (mover := self._aec.agent_selection) not in self.agents:
            seen = self._aec.observe(mover, **self._opponent.view)
            slot = np.array([self.possible_agents.index(mover)])
            actions = self._opponent.choose(seen["observation"][None].astype(np.uint8), seen["action_mask"][None], slot)
            self._play(int(actions[0]))

    def _show(self, seats: list[str]) -> tuple[_BySeat, _BySeat]:
        observations, infos = {}, {}
        for seat in seats:
            seen = self._aec.observe(seat)
            mask = seen["action_mask"].astype(np.float32)
            if self._is_over():
                mask[0] = 1
            observations[seat] = {"observations": seen["observation"], "action_mask": mask}
            infos[seat] = {key: self._aec.infos[seat][key] for key in ("points", "illegal_moves")}
        return observations, infos


class _CatalogWithoutMask(PPOCatalog):
    def __init__(self, observation_space: spaces.Dict, action_space: spaces.Discrete, model_config_dict: Any) -> None:
        super().__init__(observation_space["observations"], action_space, model_config_dict)


def _without_mask(batch: dict[str, Any]) -> dict[str, Any]:
    return {**batch, Columns.OBS: batch[Columns.OBS]["observations"]}


def _masked(outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Any]:
    logits = outputs[Columns.ACTION_DIST_INPUTS].masked_fill(batch[Columns.OBS]["action_mask"] == 0, _MASKED_LOGIT)
    return {**outputs, Columns.ACTION_DIST_INPUTS: logits}


class MaskedPPOModule(DefaultPPOTorchRLModule):
    """RLlib's own PPO network, shaped by the usual `model_config`, with no weight on masked actions."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings | {"catalog_class": _CatalogWithoutMask})

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _masked(super()._forward(_without_mask(batch), **kwargs), batch)

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return _masked(super()._forward_train(_without_mask(batch), **kwargs), batch)

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return super().compute_values(_without_mask(batch), embeddings)


def _module_for(*_: Any, **__: Any) -> str:
    return _MODULE_ID


def ppo_config(game: str, opponent: Any = None, seat: int | str | None = None) -> PPOConfig:
    """Masked PPO on GAME, with one module, "learner", for all of RLlib's seats.

    Args:
        game: GAME.
        opponent: An AGENT, or a list to draw one from for each game. `None` means self-play.
        seat: RLlib's seat against an opponent. `None` draws it for each game.

    Returns:
        An ordinary `PPOConfig`.

    Raises:
        InputError: The game, the opponent or the seat is invalid.
    """
    env_config = {"game": game, "opponent": opponent, "seat": seat, "illegal_action": "raise"}
    RLlibEnv(env_config)  # A mistake is reported here, not from inside a remote runner.
    return (
        PPOConfig()
        # RLlib's check plays a masked action, and leaves every env seeded with 42.
        .environment(RLlibEnv, env_config=env_config, disable_env_checking=True)
        .multi_agent(policies={_MODULE_ID}, policy_mapping_fn=_module_for)
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedPPOModule))
        .training(gamma=1.0)
    )


class _ModulePolicy(TorchPolicy):
    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        batch = {Columns.OBS: {"observations": inputs, "action_mask": torch.tensor(masks, dtype=torch.float32)}}
        return self._network.forward_inference(batch)[Columns.ACTION_DIST_INPUTS]


def _module_and_connectors(runner: Any) -> tuple[Any, list[str]]:
    """An env runner's module, and the names of the connectors before it that are not RLlib's defaults."""
    names = [type(each).__name__ for each in runner._env_to_module.connectors]
    return runner.module, [name for name in names if name not in _DEFAULT_CONNECTORS]


def _ask_a_runner(algorithm: Algorithm) -> tuple[Any, list[str]]:
    if algorithm.env_runner is not None:
        return _module_and_connectors(algorithm.env_runner)
    group = algorithm.env_runner_group
    for runner in group.healthy_worker_ids():
        for answer in group.foreach_env_runner(_module_and_connectors, remote_worker_ids=[runner]):
            return answer
    raise InputError("no env runner of this algorithm is alive: pass RLModule.from_checkpoint(path)")


def as_policy(trained: Any, *, preprocess: Preprocess | None = None) -> TorchPolicy:
    """A copy of a trained module as a policy, in evaluation mode.

    Args:
        trained: An `RLModule`, or an `Algorithm` or `MultiRLModule` that has only one.
        preprocess: A function from the game's observations (N, D) to the module's. It stands in for env-to-module
            connectors. A module alone shows only those that changed the bounds of its observation space.

    Returns:
        A picklable policy, which needs no running Ray.

    Raises:
        InputTypeError: `trained` is something else.
        InputError: There are several modules, the module is recurrent, or `preprocess` is missing for a connector.
    """
    connectors: list[str] = []
    if isinstance(trained, Algorithm):
        trained, connectors = _ask_a_runner(trained)
    if isinstance(trained, MultiRLModule):
        ids = sorted(trained.keys())
        if len(ids) != 1:
            raise InputError(f"there are several modules, {ids}: pass one, as in algorithm.get_module({ids[0]!r})")
        trained = trained[ids[0]]
    if not isinstance(trained, RLModule):
        raise InputTypeError(f"as_policy takes an Algorithm or an RLModule, not a {type(trained).__name__}")
    if trained.is_stateful():
        raise InputError("as_policy takes no recurrent module")
    space = trained.observation_space["observations"] if isinstance(trained, MaskedPPOModule) else None
    is_rescaled = space is not None and not ((space.low == 0).all() and (space.high == 1).all())
    if preprocess is None and (connectors or is_rescaled):
        raise InputError(
            f"{' and '.join(connectors) or 'a connector'} may change what the module observes: pass as_policy a "
            "function from the game's observations (N, D) to the module's as preprocess=, or lambda x: x if none does"
        )
    return _ModulePolicy(deepcopy(trained).cpu(), False, "rllib", preprocess)
