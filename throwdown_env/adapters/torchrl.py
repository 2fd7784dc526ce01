"""TorchRL's PettingZoo wrapper, and each seat's own trajectory out of its rollouts."""

import warnings
from itertools import pairwise
from typing import Any

from throwdown_env.errors import InputError, require_extra

require_extra("torchrl", "The TorchRL adapter", "torchrl")

import torch  # noqa: E402
from pettingzoo.utils import BaseWrapper  # noqa: E402
from torchrl.envs import MarlGroupMapType, PettingZooWrapper  # noqa: E402

from throwdown_env.envs.aec import make  # noqa: E402

__all__ = ["make_env", "seat_trajectories"]


class _WithoutInfos(BaseWrapper):
    """TorchRL fails on a mask that is in both the observation and an info with other keys."""

    @property
    def infos(self) -> dict[str, dict[str, Any]]:
        return {agent: {} for agent in self.env.agents}


def make_env(game: str, seed: int | None = None, **settings: Any) -> Any:
    """GAME in TorchRL's wrapper, with all seats in the group `"agents"`, so that one network can play them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PettingZoo in TorchRL is tested using")
        return PettingZooWrapper(
            _WithoutInfos(make(game, **settings)), use_mask=True, group_map=MarlGroupMapType.ALL_IN_ONE_GROUP, seed=seed
        )


def seat_trajectories(rollout: Any) -> Any:
    """A rollout of whole games as one trajectory for each seat of each game, laid end to end.

    A row is one move, with the keys of the group `"agents"`. Its `"next"` is what that seat sees at its
    following move or at the end, and the reward is all that it earned until then. The first move also gets
    what came before it. A seat that never moves has one row, in which `"mask"` is false.
    """
    ends = rollout["next", "done"].flatten().nonzero().flatten().tolist()
    if rollout.ndim != 1 or not ends or ends[-1] != len(rollout) - 1:
        raise InputError("seat_trajectories takes a rollout of one env that ends with the end of a game")
    acting, paid = rollout["agents", "mask"], rollout["next", "agents", "reward"]
    rows: list[int] = []
    last_rows, seats, rewards = [], [], []
    for start, end in zip([0, *(end + 1 for end in ends)], ends, strict=False):
        for seat in range(acting.shape[1]):
            moves = (start + acting[start : end + 1, seat].nonzero().flatten()).tolist() or [start]
            bounds = [start, *moves[1:], end + 1]
            rewards += [paid[first:stop, seat].sum(0) for first, stop in pairwise(bounds)]
            rows += moves
            last_rows += [stop - 1 for stop in bounds[1:]]
            seats += [seat] * len(moves)
    trajectories = rollout["agents"][rows, seats]
    trajectories["seat"] = torch.tensor(seats)
    trajectories["next"] = rollout["next", "agents"][last_rows, seats].set("reward", torch.stack(rewards))
    return trajectories
