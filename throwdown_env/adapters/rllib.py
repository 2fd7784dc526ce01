"""This adapter gives RLlib the games as a `MultiAgentEnv` and masked PPO on it, and makes a trained module a policy."""

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from throwdown_env.agents.agent import make_opponents
from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.engine.actions import ActionCheck, one_action
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.engine.seeds import Purpose, checked_seed, streams
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.kernels.seated_loops import LEARNER
from throwdown_env.core.policy import masked_logits
from throwdown_env.core.registry import resolve_game
from throwdown_env.envs.common import flat_space
from throwdown_env.errors import InputError, InputTypeError, OrderError, known_name, require_extra

require_extra("rllib", "The RLlib adapter", "ray", "torch", "tree")  # Ray without its own RLlib extra lacks `tree`.

import torch  # noqa: E402
from ray.rllib.algorithms.algorithm import Algorithm  # noqa: E402
from ray.rllib.algorithms.ppo import PPOConfig  # noqa: E402
from ray.rllib.algorithms.ppo.ppo_catalog import PPOCatalog  # noqa: E402
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule  # noqa: E402
from ray.rllib.core.columns import Columns  # noqa: E402
from ray.rllib.core.rl_module import MultiRLModule, RLModule, RLModuleSpec  # noqa: E402
from ray.rllib.env.multi_agent_env import MultiAgentEnv  # noqa: E402

from throwdown_env.adapters.torch import Preprocess, TorchPolicy, missing_preprocess  # noqa: E402

if TYPE_CHECKING:
    from ray.rllib.env.env_runner import EnvRunner

__all__ = ["MaskedPPOModule", "RLlibEnv", "as_policy", "ppo_config"]

_CONFIG_KEYS = ("game", "opponent", "seat", "illegal_action")
_MODULE_ID = "learner"
_DEFAULT_CONNECTORS = (
    "AddObservationsFromEpisodesToBatch",
    "AddTimeDimToBatchAndZeroPad",
    "AddStatesFromEpisodesToBatch",
    "AgentToModuleMapping",
    "BatchIndividualItems",
    "NumpyToTensor",
)

_BySeat = dict[str, Any]  # by the seat's name
_Columns = dict[str, Any]  # RLlib's batch, or a module's output for one


class RLlibEnv(MultiAgentEnv):
    """This is a game as an RLlib `MultiAgentEnv`, whose agents are the seats `player_0`, `player_1` and so on.

    An observation is a dict of `"observations"` (D,) and `"action_mask"` (A,), both float32.
    RLlib drops a reward that follows no action. So a seat's rewards are held until it observes again after a move,
    and a seat that never moved is given one step after the game, in which only action 0 is legal.

    Args:
        config: RLlib's `env_config`, with these keys:

            - `game`: a GAME. It is required.
            - `opponent`: an AGENT, or a list to draw one from for each game. It fills all seats but one. Without it,
              RLlib plays every seat.
            - `seat`: RLlib's seat against an opponent. By default it is drawn for each game.
            - `illegal_action`: "raise", or by default "random", since RLlib's check of an env ignores masks.

    Raises:
        InputError: A key is unknown, `game` is missing, or a value cannot be used.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        given = {known_name(key, _CONFIG_KEYS, "key of env_config"): value for key, value in config.items()}
        if "game" not in given:
            raise InputError('env_config must name a game, as in {"game": "pairing"}')
        game = resolve_game(given["game"])
        opponent = given.get("opponent")
        seat = given.get("seat")
        if opponent is None and seat is not None:
            raise InputError("a seat needs an opponent: without one RLlib plays every seat")

        self._action_check = ActionCheck(given.get("illegal_action", "random"))
        self._batch = BatchState(game, 1)
        if opponent is None:
            self._seating = Seating(self._batch, [], self_play_share=1)
        else:
            self._seating = Seating(self._batch, make_opponents(opponent, game), seat)
        self._runner_index = getattr(config, "worker_index", None) or 0
        self._is_seeded = False
        self._is_under_way = False

        self.possible_agents = [f"player_{number}" for number in range(game.n_seats)]
        self.agents = self.possible_agents.copy()
        mask_space = spaces.Box(0, 1, (game.n_actions,), np.float32)
        space = spaces.Dict(observations=flat_space(game), action_mask=mask_space)
        self.observation_spaces = dict.fromkeys(self.possible_agents, space)
        self.action_spaces = {agent: spaces.Discrete(game.n_actions) for agent in self.possible_agents}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[_BySeat, _BySeat]:
        """Deal a game.

        Args:
            seed: Each env runner derives its own from it.
            options: Fixes the deal, as for the AEC environment.

        Returns:
            The observation and the info of the seat to move, each under the seat's name.

        Raises:
            InputError: The seed or the options cannot be used, or an opponent fails.
        """
        batch = self._batch
        arrangement = batch.arrangement(options)
        if seed is not None or not self._is_seeded:
            self._seed_runner(seed)
        self._seating.deal(batch.all_games, arrangement)
        self._is_seeded = True
        self._is_under_way = True
        self._learners_seats = np.flatnonzero(self._seating.occupants[0] == LEARNER).tolist()
        self.agents = [self.possible_agents[seat] for seat in self._learners_seats]
        self._yet_to_move = self._learners_seats.copy()  # those that have made no move in this game
        self._illegal_moves = [0] * batch.game.n_seats
        return self._observations_and_infos(self._seats_to_act())

    def _seed_runner(self, seed: int | None) -> None:
        # RLlib adds the indexes of runner and env to one seed. Runner 1's env 1 would then deal as runner 2's env 0.
        stream = streams(checked_seed(seed), 1, Purpose.DEALS, self._runner_index)[0]
        runners_seed = int(stream >> np.uint64(1))  # It has 63 bits.
        self._seating.seed(runners_seed)
        self._action_check.seed(runners_seed)

    def step(self, action_dict: _BySeat) -> tuple[_BySeat, _BySeat, _BySeat, _BySeat, _BySeat]:
        """Play one move, and then the opponents' moves up to RLlib's next turn.

        Args:
            action_dict: The action of the seat to move, under its name.

        Returns:
            Observations, rewards, terminations, truncations and infos, by seat.

        Raises:
            InputError: The action is missing or cannot be played, or an opponent fails.
            OrderError: No game is under way.
        """
        if not self._is_under_way:
            raise OrderError("no game is under way: call reset() first")
        if self._batch.over[0]:  # This is the step after the game, for the seats that never moved.
            self._yet_to_move.clear()
        else:
            self._move(int(self._batch.movers[0]), action_dict)
        to_act = self._seats_to_act()
        self._is_under_way = bool(to_act)
        observers = to_act if self._is_under_way else self._learners_seats
        rewards = self._pay_out(observers)
        observations, infos = self._observations_and_infos(observers)
        terminations = dict.fromkeys([*observations, "__all__"], not self._is_under_way)
        truncations = {"__all__": False}
        return observations, rewards, terminations, truncations, infos

    def _seats_to_act(self) -> list[int]:
        """Return the mover, or after the game the seats that never moved."""
        if self._batch.over[0]:
            return self._yet_to_move
        return self._batch.movers.tolist()

    def _move(self, seat: int, action_dict: _BySeat) -> None:
        name = self.possible_agents[seat]
        if name not in action_dict:
            raise InputError(f"{name} is to move, but the actions are for {list(action_dict)}")
        action = one_action(action_dict[name], self._batch.game.n_actions)
        actions = np.array([action])
        replaced = self._action_check.approve(self._batch, actions)  # It replaces an illegal action in place.
        if replaced is not None:
            self._illegal_moves[seat] += 1
        self._yet_to_move = [other for other in self._yet_to_move if other != seat]
        self._seating.move(self._batch.all_games, actions)

    def _pay_out(self, seats: list[int]) -> _BySeat:
        """Return the rewards that were held for these seats. Those of a seat that has yet to move stay held."""
        held = self._seating.rewards[0]
        rewards = {}
        for seat in seats:
            if seat not in self._yet_to_move:
                rewards[self.possible_agents[seat]] = float(held[seat])
                held[seat] = 0
        return rewards

    def _observations_and_infos(self, seats: list[int]) -> tuple[_BySeat, _BySeat]:
        batch = self._batch
        observations = {}
        infos = {}
        for seat in seats:
            name = self.possible_agents[seat]
            mask = batch.masks[0].astype(np.float32)
            if batch.over[0]:  # The game's own mask is then empty.
                mask[0] = 1
            observation = observation_of(batch.game, batch.states[0], seat).astype(np.float32)
            observations[name] = {"observations": observation, "action_mask": mask}
            infos[name] = {"points": batch.points.item(seat), "illegal_moves": self._illegal_moves[seat]}
        return observations, infos


class _CatalogWithoutMask(PPOCatalog):
    """This catalog builds RLlib's usual network for the observations alone."""

    def __init__(
        self, observation_space: spaces.Dict, action_space: spaces.Discrete, model_config_dict: dict[str, Any]
    ) -> None:
        super().__init__(observation_space["observations"], action_space, model_config_dict)


def _without_mask(batch: _Columns) -> _Columns:
    return {**batch, Columns.OBS: batch[Columns.OBS]["observations"]}


def _with_masked_logits(outputs: _Columns, batch: _Columns) -> _Columns:
    logits = masked_logits(outputs[Columns.ACTION_DIST_INPUTS], batch[Columns.OBS]["action_mask"])
    return {**outputs, Columns.ACTION_DIST_INPUTS: logits}


class MaskedPPOModule(DefaultPPOTorchRLModule):
    """This is RLlib's own PPO network for `RLlibEnv`, with no probability on masked actions.

    Args:
        **settings: The arguments of an `RLModule`, which an `RLModuleSpec` passes. `model_config` shapes the network
            as usual.
    """

    def __init__(self, **settings: Any) -> None:
        settings["catalog_class"] = _CatalogWithoutMask
        super().__init__(**settings)

    def _forward(self, batch: _Columns, **kwargs: Any) -> _Columns:
        outputs = super()._forward(_without_mask(batch), **kwargs)
        return _with_masked_logits(outputs, batch)

    def _forward_train(self, batch: _Columns, **kwargs: Any) -> _Columns:
        outputs = super()._forward_train(_without_mask(batch), **kwargs)
        return _with_masked_logits(outputs, batch)

    def compute_values(self, batch: _Columns, embeddings: torch.Tensor | None = None) -> torch.Tensor:
        """Return the critic's values.

        Args:
            batch: B steps, with the observation dicts of `RLlibEnv` under `"obs"`.
            embeddings: The encoder's output for them, if it is already computed.

        Returns:
            Shape (B,).
        """
        return super().compute_values(_without_mask(batch), embeddings)


def _module_for(*_: object, **__: object) -> str:
    """Map every seat to the one module."""
    return _MODULE_ID


def ppo_config(game: str, opponent: OneOrMoreAgents | None = None, seat: int | str | None = None) -> PPOConfig:
    """Configure masked PPO on GAME, with one module, "learner", for all of RLlib's seats.

    Args:
        game: A GAME, such as `"pairing-hidden"`.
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
    """This policy plays an `RLModule`, which takes the observation dicts of `RLlibEnv`."""

    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        observations = {"observations": inputs, "action_mask": torch.tensor(masks, dtype=torch.float32)}
        outputs = self._network.forward_inference({Columns.OBS: observations})
        return outputs[Columns.ACTION_DIST_INPUTS]


def _module_and_connectors(runner: "EnvRunner") -> tuple[RLModule, list[str]]:
    """Return an env runner's module, and the names of the connectors before it that are not RLlib's defaults."""
    names = [type(connector).__name__ for connector in runner._env_to_module.connectors]
    return runner.module, [name for name in names if name not in _DEFAULT_CONNECTORS]


def _ask_a_runner(algorithm: Algorithm) -> tuple[RLModule, list[str]]:
    """Return `_module_and_connectors` of the local env runner, or else of the first remote one that answers."""
    if algorithm.env_runner is not None:
        return _module_and_connectors(algorithm.env_runner)
    group = algorithm.env_runner_group
    for runner_id in group.healthy_worker_ids():
        answers = group.foreach_env_runner(_module_and_connectors, remote_worker_ids=[runner_id])
        if answers:
            return answers[0]
    raise InputError("no env runner of this algorithm is alive: pass RLModule.from_checkpoint(path)")


def _only_module(modules: MultiRLModule) -> RLModule:
    ids = sorted(modules.keys())
    if len(ids) != 1:
        raise InputError(f"there are several modules, {ids}: pass one, as in algorithm.get_module({ids[0]!r})")
    return modules[ids[0]]


def as_policy(trained: Algorithm | RLModule, *, preprocess: Preprocess | None = None) -> TorchPolicy:
    """Make a copy of a trained module a policy, in evaluation mode.

    Args:
        trained: An `RLModule`, or an `Algorithm` or `MultiRLModule` that has only one.
        preprocess: A function from the game's observations (N, D) to the module's. It stands in for env-to-module
            connectors. It is required with a module alone, which does not know them: `lambda x: x` if there are none.

    Returns:
        A picklable policy, which needs no running Ray.

    Raises:
        InputTypeError: `trained` is something else.
        InputError: There are several modules, the module is recurrent, or `preprocess` is missing for a connector.
    """
    if isinstance(trained, Algorithm):
        module, connectors = _ask_a_runner(trained)
    else:
        module = trained
        connectors = None  # They are not known.
    if isinstance(module, MultiRLModule):
        module = _only_module(module)
    if not isinstance(module, RLModule):
        raise InputTypeError(f"as_policy takes an Algorithm or an RLModule, not a {type(module).__name__}")
    if module.is_stateful():
        raise InputError("as_policy takes no recurrent module")
    if preprocess is None and connectors is None:
        raise missing_preprocess(culprit="a connector, which a module alone does not know of,")
    if preprocess is None and connectors:
        raise missing_preprocess(" and ".join(connectors))
    return _ModulePolicy(deepcopy(module).cpu(), deterministic=False, name="rllib", preprocess=preprocess)
