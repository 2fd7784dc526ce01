"""Cutting a rollout into sequences, for truncated backpropagation through time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import (
    MaskableDictRolloutBuffer,
    MaskableRolloutBuffer,
    MaskableRolloutBufferSamples,
)

State = tuple[torch.Tensor, ...]  # Each part has one row for each env.


def each_part(function: Any, observations: Any) -> Any:
    """Apply `function` to an observation, or to each part of a dict of them."""
    if isinstance(observations, dict):
        return {key: function(part) for key, part in observations.items()}
    return function(observations)


class Sequences(NamedTuple):
    """T steps of N envs. A sequence runs on over the end of an episode, so only a rollout's last is padded."""

    observations: Any  # (T, N, ...)
    state: State  # before the first step
    starts: torch.Tensor  # (T, N): true where an episode begins
    is_real: torch.Tensor  # (T, N): false for padding


def _cuts(n_real: np.ndarray, at_once: int) -> list[int]:
    """Where minibatches end. None gets a lone step, whose advantage MaskablePPO would normalize to NaN."""
    steps_before = [0, *n_real.cumsum().tolist()]
    cuts = [0]
    for cut in range(at_once, len(n_real), at_once):
        if steps_before[cuts[-1]] + 1 < steps_before[cut] < steps_before[-1] - 1:
            cuts.append(cut)
    return cuts[1:]


class _SequenceSampling:
    """For sb3-contrib's buffers. A sample's observations are `Sequences`; its other fields list the real steps."""

    def __init__(self, *args: Any, sequence_length: int, **kwargs: Any) -> None:
        self.sequence_length = sequence_length
        self.first_states: list[State] = []  # of each sequence
        super().__init__(*args, **kwargs)

    def reset(self) -> None:
        self.first_states = []
        super().reset()  # type: ignore[misc]

    def note_state(self: Any, state: State) -> None:
        """Call before each `add`, with the hidden state that the step began in."""
        if self.pos % self.sequence_length == 0:
            self.first_states.append(state)

    def get(self: Any, batch_size: int | None = None) -> Iterator[Any]:
        assert self.full
        length = min(self.sequence_length, self.buffer_size)
        states = [torch.cat(parts) for parts in zip(*self.first_states, strict=True)]
        order = np.random.permutation(len(self.first_states) * self.n_envs)  # noqa: NPY002 (SB3 seeds this one.)
        at_once = len(order) if batch_size is None else max(1, batch_size // length)
        n_real = np.minimum(length, self.buffer_size - order // self.n_envs * length)
        for chosen in np.split(order, _cuts(n_real, at_once)):
            yield self._sample(chosen, length, tuple(part[chosen] for part in states))

    def _sample(self: Any, chosen: np.ndarray, length: int, state: State) -> MaskableRolloutBufferSamples:
        steps = chosen // self.n_envs * length + np.arange(length)[:, None]
        is_real = steps < self.buffer_size
        rows = np.minimum(steps, self.buffer_size - 1) * self.n_envs + chosen % self.n_envs

        def take(array: np.ndarray, rows: np.ndarray = rows) -> torch.Tensor:
            return self.to_torch(array.reshape(-1, *array.shape[2:])[rows], copy=False)

        observations = each_part(take, self.observations)
        sequences: Any = Sequences(observations, state, take(self.episode_starts) != 0, self.to_torch(is_real))
        fields = (self.actions, self.values, self.log_probs, self.advantages, self.returns, self.action_masks)
        return MaskableRolloutBufferSamples(sequences, *(take(field, rows[is_real]) for field in fields))


class SequenceBuffer(_SequenceSampling, MaskableRolloutBuffer):  # type: ignore[misc]
    pass


class DictSequenceBuffer(_SequenceSampling, MaskableDictRolloutBuffer):  # type: ignore[misc]
    pass
