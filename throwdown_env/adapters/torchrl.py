"""TorchRL's PettingZoo wrapper, and each seat's own trajectory out of its rollouts."""

import warnings
from itertools import pairwise
from typing import Any

from throwdown_env.errors import InputError, require_extra

require_extra("torchrl", "The TorchRL adapter", "torchrl")

import torch  # noqa: E402
from pettingzoo.utils import BaseWrapper  # noqa: E402
from torchrl.data import Categorical, Unbounded  # noqa: E402
from torchrl.envs import MarlGroupMapType, PettingZooWrapper  # noqa: E402

from throwdown_env.envs.aec import make  # noqa: E402

__all__ = ["make_env", "seat_trajectories"]

_ACTION, _LAST_ACTION = ("agents", "action"), ("agents", "last_action")
_NOT_MOVED = -1
_ANY_LEGAL = -100  # Far from every action, so that no off-by-one error is taken for it.


class _WithoutInfos(BaseWrapper):
    """TorchRL fails on a mask that is in both the observation and an info with other keys."""

    @property
    def infos(self) -> dict[str, dict[str, Any]]:
        return {agent: {} for agent in self.env.agents}


class _LegalActions(Categorical):
    """Transforms, batched envs and collectors draw from copies of the spec, whose masks nobody updates.

    So a copy has no mask, and a spec without one leaves the draw to the environment.
    """

    def clone(self) -> "_LegalActions":
        return _LegalActions(self.n, self.shape, self.device, self.dtype)

    def rand(self, shape: Any = None) -> torch.Tensor:
        actions = super().rand(shape)
        return actions.fill_(_ANY_LEGAL) if self.mask is None else actions

    def is_in(self, actions: torch.Tensor) -> bool:
        return bool((actions == _ANY_LEGAL).all()) or super().is_in(actions)


class _GameWrapper(PettingZooWrapper):
    def _make_group_specs(self, group_name: str, agent_names: list[str]) -> tuple[Any, ...]:
        observations, actions, *rest = super()._make_group_specs(group_name, agent_names)
        usual = actions["action"]
        actions["action"] = _LegalActions(usual.n, usual.shape, usual.device, usual.dtype)
        observations["last_action"] = Unbounded(usual.shape, device=usual.device, dtype=usual.dtype)
        return observations, actions, *rest

    def _reset(self, tensordict: Any = None, **kwargs: Any) -> Any:
        first = super()._reset(tensordict, **kwargs)
        self._last_actions = first[_LAST_ACTION].fill_(_NOT_MOVED).clone()
        return first

    def _step(self, tensordict: Any) -> Any:
        actions, seat = tensordict[_ACTION], self.possible_agents.index(self.agent_selection)
        if actions[seat] == _ANY_LEGAL:  # In place, so that the rollout holds what was played.
            legal = torch.as_tensor(self._env.unwrapped.action_masks()).nonzero().flatten()
            actions.fill_(legal[torch.randint(len(legal), ())].item())
        following = super()._step(tensordict)
        self._last_actions[seat] = actions[seat]
        if following["done"].any():  # No action is legal, and TorchRL cannot draw from an empty mask.
            self.full_action_spec[_ACTION].update_mask(None)
        return following.set(_LAST_ACTION, self._last_actions.to(following[_LAST_ACTION].device, copy=True))


def make_env(game: str, seed: int | None = None, *, device: Any = None, **settings: Any) -> Any:
    """GAME in TorchRL's `PettingZooWrapper`, with all seats in the group `"agents"`, so that one network can play them.

    Random actions are legal, also under a transform, a batched environment or a collector.

    Args:
        game: GAME.
        seed: The seed of the deals.
        device: Where the environment puts its tensors.
        **settings: The game's settings, `render_mode` and `illegal_action`.

    Returns:
        The environment. Besides the usual keys, the group has `"last_action"`, of shape (n_seats,): what each seat last
        played in this game, or -1.

    Raises:
        InputError: The game or a setting is unknown or invalid.
    """
    env = _WithoutInfos(make(game, **settings))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PettingZoo in TorchRL is tested using")
        return _GameWrapper(env, use_mask=True, group_map=MarlGroupMapType.ALL_IN_ONE_GROUP, seed=seed, device=device)


def _stretches(rollout: Any) -> tuple[Any, list[int]]:
    """The real steps in one row, and the index after each unbroken stretch of one game."""
    ends = rollout["next", "done"].reshape(rollout.shape).clone()
    ends[..., -1] = True
    steps, ends = rollout.reshape(-1), ends.flatten()
    if (ids := steps.get(("collector", "traj_ids"), None)) is not None:
        ends[:-1] |= ids[1:] != ids[:-1]
    if (last := steps.get(_LAST_ACTION, None)) is not None:  # Rollouts that were joined in mid-game.
        ends[:-1] |= (last[1:] != steps["next"][_LAST_ACTION][:-1]).any(1)
    if (is_real := steps.get(("collector", "mask"), None)) is not None:  # `split_trajs` pads.
        ends[:-1] |= ~is_real[1:]
        steps, ends = steps[is_real], ends[is_real]
    return steps, (ends.nonzero().flatten() + 1).tolist()


def seat_trajectories(rollout: Any) -> Any:
    """A rollout as one trajectory for each seat of each game, laid end to end, ready for `GAE`.

    Args:
        rollout: Steps of `make_env`, of shape (T,) or (..., T). Games may be cut at either end.

    Returns:
        A tensordict of shape (M,), with the keys of the group `"agents"` and `"seat"`. A row is one move. Its `"next"`
        is what that seat observes at its following move, or else at the end, and the reward is all that it earned until
        then. A game's first move also gets what came before it. A trajectory that is cut ends as done and truncated.
        A row in which `"mask"` is false is no move: it holds the rewards of a seat that does not move in the rollout,
        or those that follow its last move before the rollout.

    Raises:
        InputError: The rollout has no steps, or is not from `make_env`.
    """
    if not (rollout.ndim and rollout.shape.numel()) or rollout.get(("next", "agents", "reward"), None) is None:
        raise InputError("seat_trajectories takes a rollout of make_env with at least one step, and time last")
    steps, ends = _stretches(rollout)
    acting, paid = steps["agents", "mask"], steps["next", "agents", "reward"]
    has_moved = steps.get(_LAST_ACTION, torch.full(acting.shape, _NOT_MOVED)) != _NOT_MOVED
    rows: list[int] = []
    last_rows, seats, rewards, finals = [], [], [], []
    for start, end in pairwise([0, *ends]):
        for seat in range(acting.shape[1]):
            moves = (start + acting[start:end, seat].nonzero().flatten()).tolist()
            if not moves or (has_moved[start, seat] and moves[0] != start):
                moves.insert(0, start)
            bounds = [start, *moves[1:], end]
            rewards += [paid[first:stop, seat].sum(0) for first, stop in pairwise(bounds)]
            rows += moves
            last_rows += [stop - 1 for stop in bounds[1:]]
            seats += [seat] * len(moves)
            finals.append(len(rows) - 1)
    trajectories = steps["agents"][rows, seats]
    trajectories["seat"] = torch.tensor(seats, device=acting.device)
    following = steps["next", "agents"][last_rows, seats].set("reward", torch.stack(rewards))
    following["done"][finals] = True
    following["truncated"][finals] = ~following["terminated"][finals]
    if "last_action" in following:  # An environment in another process cannot write its draw into the rollout.
        actions = trajectories["action"]
        trajectories["action"] = actions.where(actions != _ANY_LEGAL, following["last_action"].clamp(min=0))
    return trajectories.set("next", following)
