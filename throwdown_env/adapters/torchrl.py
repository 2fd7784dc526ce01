"""This adapter puts the games in TorchRL's PettingZoo wrapper, and cuts its rollouts into each seat's trajectories."""

import warnings
from itertools import pairwise
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, require_extra

require_extra("torchrl", "The TorchRL adapter", "torchrl")

import torch  # noqa: E402
from pettingzoo.utils import BaseWrapper  # noqa: E402
from tensordict import TensorDictBase  # noqa: E402
from torchrl.data import Categorical, Composite, Unbounded  # noqa: E402
from torchrl.envs import MarlGroupMapType, PettingZooWrapper  # noqa: E402

from throwdown_env.envs.aec import make  # noqa: E402

__all__ = ["make_env", "seat_trajectories"]

_ACTION = ("agents", "action")
_LAST_ACTION = ("agents", "last_action")
_NOT_MOVED = -1
# This asks the environment to draw a legal action. It is far from every action, so that no off-by-one error gives it.
_ANY_LEGAL = -100


class _WithoutInfos(BaseWrapper):
    """This hides the infos. TorchRL fails on a mask that is in both the observation and an info with other keys."""

    @property
    def infos(self) -> dict[str, dict[str, Any]]:
        return {agent: {} for agent in self.env.agents}


class _LegalActions(Categorical):
    """Without a mask, this action spec draws `_ANY_LEGAL`, which the environment's `_step` replaces by a legal action.

    Transforms, batched envs and collectors draw from copies of the spec, whose masks nobody updates. So a copy
    gets no mask.
    """

    def clone(self) -> "_LegalActions":
        return _LegalActions(self.n, self.shape, self.device, self.dtype)

    def rand(self, shape: torch.Size | None = None) -> torch.Tensor:
        actions = super().rand(shape)
        if self.mask is None:
            actions.fill_(_ANY_LEGAL)
        return actions

    def is_in(self, actions: torch.Tensor) -> bool:
        if (actions == _ANY_LEGAL).all():
            return True
        return super().is_in(actions)


class _GameWrapper(PettingZooWrapper):
    """This wrapper draws the random actions itself, and shows what each seat last played."""

    def _make_group_specs(self, group_name: str, agent_names: list[str]) -> tuple[Composite, ...]:
        observation_spec, action_spec, *other_specs = super()._make_group_specs(group_name, agent_names)
        usual = action_spec["action"]
        action_spec["action"] = _LegalActions(usual.n, usual.shape, usual.device, usual.dtype)
        observation_spec["last_action"] = Unbounded(usual.shape, device=usual.device, dtype=usual.dtype)
        return observation_spec, action_spec, *other_specs

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: Any) -> TensorDictBase:
        first = super()._reset(tensordict, **kwargs)
        first[_LAST_ACTION].fill_(_NOT_MOVED)
        self._last_actions = first[_LAST_ACTION].clone()
        return first

    def _draw_legal_action(self) -> int:
        mask = torch.as_tensor(self._env.unwrapped.action_masks())
        legal = mask.nonzero().flatten()
        return int(legal[torch.randint(len(legal), ())])

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions = tensordict[_ACTION]
        seat = self.possible_agents.index(self.agent_selection)
        if actions[seat] == _ANY_LEGAL:  # In place, so that the rollout holds what was played.
            actions.fill_(self._draw_legal_action())  # Every seat's entry held the placeholder.
        following = super()._step(tensordict)
        self._last_actions[seat] = actions[seat]
        if following["done"].any():  # No action is legal, and TorchRL cannot draw from an empty mask.
            self.full_action_spec[_ACTION].update_mask(None)
        last_actions = self._last_actions.to(following[_LAST_ACTION].device, copy=True)
        return following.set(_LAST_ACTION, last_actions)


def make_env(
    game: str, seed: int | None = None, *, device: torch.device | str | None = None, **settings: Any
) -> PettingZooWrapper:
    """Make GAME in TorchRL's `PettingZooWrapper`. All seats are in the group `"agents"`, so one network can play them.

    Random actions are legal, also under a transform, a batched environment or a collector.

    Args:
        game: A GAME, such as `"pairing-hidden"`.
        seed: The seed of the deals.
        device: Where the environment puts its tensors.
        **settings: The game's settings, `render_mode` and `illegal_action`.

    Returns:
        The environment. Besides the usual keys, the group has `"last_action"`, of shape (n_seats,): what each seat last
        played in this game, or -1. With `illegal_action="random"`, it is the action before any replacement.

    Raises:
        InputError: The game or a setting is unknown or invalid.
    """
    env = _WithoutInfos(make(game, **settings))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PettingZoo in TorchRL is tested using")
        return _GameWrapper(env, use_mask=True, group_map=MarlGroupMapType.ALL_IN_ONE_GROUP, seed=seed, device=device)


def _stretches(rollout: TensorDictBase) -> tuple[TensorDictBase, list[int]]:
    """Return the real steps in one row, and the index after each unbroken stretch of one game."""
    is_last = rollout["next", "done"].reshape(rollout.shape).clone()
    is_last[..., -1] = True
    is_last = is_last.flatten()
    steps = rollout.reshape(-1)

    trajectory_ids = steps.get(("collector", "traj_ids"), None)
    if trajectory_ids is not None:
        is_last[:-1] |= trajectory_ids[1:] != trajectory_ids[:-1]

    last_actions = steps.get(_LAST_ACTION, None)
    if last_actions is not None:  # Where rollouts were joined in mid-game, a step does not follow from the one before.
        last_actions_after = steps["next"][_LAST_ACTION]
        is_last[:-1] |= (last_actions[1:] != last_actions_after[:-1]).any(1)

    is_real = steps.get(("collector", "mask"), None)
    if is_real is not None:  # `split_trajs` pads.
        is_last[:-1] |= ~is_real[1:]
        steps = steps[is_real]
        is_last = is_last[is_real]

    ends = is_last.nonzero().flatten() + 1
    return steps, ends.tolist()


class _Transition(NamedTuple):
    """A transition covers the steps from one move of a seat up to its next. Its positions are indexes of steps."""

    seat: int
    move: int
    start: int  # of its rewards. For the first move in a stretch, that is the stretch's start.
    stop: int  # after its last step
    ends_trajectory: bool


def _transitions(steps: TensorDictBase, stretch_ends: list[int]) -> list[_Transition]:
    """List the transitions stretch by stretch, and within a stretch seat by seat."""
    is_acting = steps["agents", "mask"]
    last_actions = steps.get(_LAST_ACTION, torch.full(is_acting.shape, _NOT_MOVED))
    has_moved = last_actions != _NOT_MOVED
    transitions = []
    for start, end in pairwise([0, *stretch_ends]):
        for seat in range(is_acting.shape[1]):
            moves = (start + is_acting[start:end, seat].nonzero().flatten()).tolist()
            # Rewards that belong to no move in this stretch get a row that is no move.
            never_moves = not moves
            waits_after_earlier_move = has_moved[start, seat] and not is_acting[start, seat]
            if never_moves or waits_after_earlier_move:
                moves.insert(0, start)
            bounds = [start, *moves[1:], end]  # The first row's rewards begin with the stretch, even before its move.
            for move, (first, stop) in zip(moves, pairwise(bounds), strict=True):
                transitions.append(_Transition(seat, move, first, stop, ends_trajectory=stop == end))
    return transitions


def seat_trajectories(rollout: TensorDictBase) -> TensorDictBase:
    """Turn a rollout into one trajectory for each seat of each game, laid end to end, ready for `GAE`.

    Args:
        rollout: Steps of `make_env`, of shape (T,) or (..., T). Games may be cut at either end.

    Returns:
        A tensordict of shape (M,), with the keys of the group `"agents"` and `"seat"`. Its `"mask"`, which is not the
        action mask, tells two kinds of row apart. Where it is true, the row is one move. Its `"next"` is what that seat
        observes at its following move, or else at the end, and the reward is all that it earned until then. A game's
        first move also gets what came before it. Where it is false, the row is no move, so leave it out of the policy's
        loss. It holds the rewards of a seat that does not move in the rollout, or those that are still due for a move
        made before the rollout. A trajectory that is cut ends as done and truncated.

    Raises:
        InputError: The rollout has no steps, or is not from `make_env`.
    """
    has_steps = rollout.ndim > 0 and rollout.shape.numel() > 0
    if not has_steps or rollout.get(("next", "agents", "reward"), None) is None:
        raise InputError("seat_trajectories takes a rollout of make_env with at least one step, and time last")
    steps, stretch_ends = _stretches(rollout)
    transitions = _transitions(steps, stretch_ends)
    seats = [transition.seat for transition in transitions]
    moves = [transition.move for transition in transitions]
    last_steps = [transition.stop - 1 for transition in transitions]
    final_rows = [row for row, transition in enumerate(transitions) if transition.ends_trajectory]
    step_rewards = steps["next", "agents", "reward"]
    rewards = [step_rewards[transition.start : transition.stop, transition.seat].sum(0) for transition in transitions]

    trajectories = steps["agents"][moves, seats]
    trajectories["seat"] = torch.tensor(seats, device=steps["agents", "mask"].device)
    following = steps["next", "agents"][last_steps, seats]
    following.set("reward", torch.stack(rewards))
    following["done"][final_rows] = True
    following["truncated"][final_rows] = ~following["terminated"][final_rows]
    if "last_action" in following:  # An environment in another process cannot write its draw into the rollout.
        actions = trajectories["action"]
        drawn = following["last_action"].clamp(min=0)
        trajectories["action"] = actions.where(actions != _ANY_LEGAL, drawn)
    return trajectories.set("next", following)
