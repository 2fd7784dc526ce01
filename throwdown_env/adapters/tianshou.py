"""This adapter gives Tianshou's multi-agent DQN each seat's own transitions, and makes a trained one a policy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from throwdown_env.errors import InputError, require_extra

require_extra("tianshou", "The Tianshou adapter", "tianshou")

import torch  # noqa: E402
from tianshou.data import Batch, VectorReplayBuffer  # noqa: E402

from throwdown_env.adapters.torch import Preprocess, TorchPolicy, missing_preprocess  # noqa: E402

if TYPE_CHECKING:
    from tianshou.algorithm import DQN

__all__ = ["SeatReplayBuffer", "as_policy"]

_NO_ROW = -1


class SeatReplayBuffer(VectorReplayBuffer):
    """In this replay buffer, a transition runs from a seat's move to its next move, or to the end of the game.

    Tianshou's own leaves a seat's rewards and next observation on the rows of whoever moves in between.
    This one is for one-step targets: `n_step_return_horizon=1`. The reward of a seat that never moves stays on the
    game's last row. If you reset the environments in mid-game, reset the buffer too.

    Args:
        total_size: How many transitions it holds, over all environments.
        buffer_num: The number of environments.
    """

    def __init__(self, total_size: int, buffer_num: int) -> None:
        super().__init__(total_size, buffer_num)
        self._open_rows: dict[int, np.ndarray] = {}  # by env: each seat's row that still awaits its next move
        self._unclaimed: dict[int, np.ndarray] = {}  # by env: what each seat has earned before its first move

    def reset(self, keep_statistics: bool = False) -> None:
        """Empty the buffer.

        Args:
            keep_statistics: Keep the return and the length of the episodes under way.
        """
        super().reset(keep_statistics)
        self._open_rows = {}
        self._unclaimed = {}

    def add(self, batch: Batch, buffer_ids: np.ndarray | Sequence[int] | None = None) -> tuple[np.ndarray, ...]:
        """Store one step of each of N environments, and complete the earlier transitions that it ends.

        Args:
            batch: The steps, as a collector on `PettingZooEnv` gives them, with rewards of shape (N, seats).
            buffer_ids: The environment of each step, shape (N,). Default: all, in order.

        Returns:
            What `VectorReplayBuffer.add` does: each step's index, and its episode's return, length and first index.
        """
        added = super().add(batch, buffer_ids)
        rows = added[0]
        envs = range(self.buffer_num) if buffer_ids is None else buffer_ids
        for env, row in zip(envs, rows, strict=True):
            self._complete_transitions(int(env), row)
        return added

    def _complete_transitions(self, env: int, row: int) -> None:
        """Move a new row's rewards to each seat's open transition, and close those that end with this row."""
        stored = self._meta
        rewards = stored.rew
        n_seats = rewards.shape[1]
        open_rows = self._open_rows.setdefault(env, np.full(n_seats, _NO_ROW))
        unclaimed = self._unclaimed.setdefault(env, np.zeros(n_seats))
        unclaimed += rewards[row]
        rewards[row] = 0
        mover = _seat_number(stored.obs.agent_id[row])
        open_rows[mover] = row

        is_game_over = stored.done[row]
        for seat in np.flatnonzero(open_rows != _NO_ROW):
            open_row = open_rows[seat]
            rewards[open_row, seat] += unclaimed[seat]
            unclaimed[seat] = 0
            if is_game_over or seat == _seat_number(stored.obs_next.agent_id[row]):
                for part in stored.obs_next.values():
                    part[open_row] = part[row]
                # `done` stays as it is, since Tianshou finds the ends of episodes by it.
                stored.terminated[open_row] = stored.terminated[row]
                open_rows[seat] = _NO_ROW
        if is_game_over:  # What is left belongs to the seats that never moved.
            rewards[row] += unclaimed
            unclaimed[:] = 0

    def sample_indices(self, batch_size: int | None) -> np.ndarray:
        """Draw transitions, without those whose seat has not moved again yet.

        Args:
            batch_size: How many to draw; 0 takes all.

        Returns:
            Their indexes, which may be a few less than `batch_size`.
        """
        indices = super().sample_indices(batch_size)
        is_open = np.isin(indices, list(self._open_rows.values()))
        return indices[~is_open]


def _seat_number(agent_id: str) -> int:
    return int(agent_id.removeprefix("player_"))


class _QPolicy(TorchPolicy):
    """This policy plays a Tianshou network, which returns a hidden state beside its Q-values."""

    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        values, hidden_state = self._network(inputs)
        if hidden_state is not None:
            raise InputError("as_policy takes no recurrent network: write a policy with initial_state and step")
        return values


def as_policy(dqn: "DQN", *, preprocess: Preprocess | None = None) -> TorchPolicy:
    """Make a Tianshou `DQN` a policy that takes its best legal action, in evaluation mode.

    Args:
        dqn: The algorithm. Its network must not be recurrent.
        preprocess: A function from the game's observations (N, D) to the network's. The default is refused, since a
            `DQN` does not know its environment. Pass `lambda x: x` if no wrapper changed them, or for
            `VectorEnvNormObs`, `envs.get_obs_rms().norm`.

    Returns:
        A picklable policy, which follows further training. At its first move, it refuses a recurrent network.

    Raises:
        InputError: `preprocess` is missing, or is not a function.
    """
    if preprocess is None:
        raise missing_preprocess(culprit="a wrapper, which a DQN does not know of,")
    return _QPolicy(dqn.policy.model, deterministic=True, name=type(dqn).__name__, preprocess=preprocess)
