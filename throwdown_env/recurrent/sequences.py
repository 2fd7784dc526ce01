"""These buffers cut a rollout into sequences, for truncated backpropagation through time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import (
    MaskableDictRolloutBuffer,
    MaskableRolloutBuffer,
    MaskableRolloutBufferSamples,
)
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.type_aliases import PyTorchObs

HiddenTensors = tuple[torch.Tensor, ...]  # A hidden state in torch. Each part has one row for each env.
Part = TypeVar("Part", np.ndarray, torch.Tensor)


def each_part(function: Callable[[Part], torch.Tensor], observations: Part | dict[str, Part]) -> PyTorchObs:
    """Apply `function` to an array of observations, or to each array in a dict of them."""
    if isinstance(observations, dict):
        return {key: function(part) for key, part in observations.items()}
    return function(observations)


class Sequences(NamedTuple):
    """These are N sequences of T steps. Several may come from one env.

    A sequence runs on over an episode's end. So only those that end the rollout can be short, and are padded.
    """

    observations: PyTorchObs  # (T, N, ...)
    state: HiddenTensors  # before the first step
    starts: torch.Tensor  # (T, N): true where an episode begins
    is_real: torch.Tensor  # (T, N): false for padding


def _minibatch_cuts(lengths: np.ndarray, sequences_per_minibatch: int) -> list[int]:
    """Return where to cut a list of sequences of these lengths into minibatches.

    No minibatch gets a lone step, whose advantage MaskablePPO would normalize to NaN.
    """
    steps_before = [0, *lengths.cumsum().tolist()]
    n_steps = steps_before[-1]
    cuts = []
    last_cut = 0
    for cut in range(sequences_per_minibatch, len(lengths), sequences_per_minibatch):
        steps_in_minibatch = steps_before[cut] - steps_before[last_cut]
        steps_left = n_steps - steps_before[cut]
        if steps_in_minibatch > 1 and steps_left > 1:
            cuts.append(cut)
            last_cut = cut
    return cuts


class _SequenceSampling(RolloutBuffer):
    """This base makes one of sb3-contrib's buffers yield minibatches of whole sequences.

    A minibatch's observations are `Sequences`, and its other fields list the steps that are not padding.
    The rollout is cut into segments of `sequence_length` steps, and a sequence is one env's part of one segment.

    Attributes:
        first_states: For each segment, the hidden state of all envs before its first step.
    """

    action_masks: np.ndarray

    def __init__(self, *args: Any, sequence_length: int, **kwargs: Any) -> None:
        self.sequence_length = sequence_length
        self.first_states: list[HiddenTensors] = []
        super().__init__(*args, **kwargs)

    def reset(self) -> None:
        self.first_states = []
        super().reset()

    def note_state(self, state: HiddenTensors) -> None:
        """Keep the hidden state that a step began in, if that step begins a segment. Call this before each `add`."""
        if self.pos % self.sequence_length == 0:
            self.first_states.append(state)

    def get(self, batch_size: int | None = None) -> Iterator[MaskableRolloutBufferSamples]:  # type: ignore[override]
        """Yield all sequences in a random order, in minibatches of about `batch_size` steps."""
        assert self.full
        length = min(self.sequence_length, self.buffer_size)
        # Sequences are numbered by segment, and within a segment by env.
        n_sequences = len(self.first_states) * self.n_envs
        # Each part of the hidden state gets a row for each sequence.
        state_parts = [torch.cat(by_segment) for by_segment in zip(*self.first_states, strict=True)]
        order = np.random.permutation(n_sequences)  # noqa: NPY002 (SB3 seeds this one.)

        segments = order // self.n_envs
        first_steps = segments * length
        unpadded_lengths = np.minimum(length, self.buffer_size - first_steps)
        if batch_size is None:
            sequences_per_minibatch = n_sequences
        else:
            sequences_per_minibatch = max(1, batch_size // length)
        for numbers in np.split(order, _minibatch_cuts(unpadded_lengths, sequences_per_minibatch)):
            state = tuple(part[numbers] for part in state_parts)
            yield self._minibatch(numbers, length, state)

    def _minibatch(self, numbers: np.ndarray, length: int, state: HiddenTensors) -> MaskableRolloutBufferSamples:
        """Gather the sequences with these numbers, which begin in `state`."""
        segments, envs = np.divmod(numbers, self.n_envs)
        steps = segments * length + np.arange(length)[:, None]  # (T, N)
        is_real = steps < self.buffer_size
        padded_steps = np.minimum(steps, self.buffer_size - 1)  # Padding repeats the last step.
        rows = padded_steps * self.n_envs + envs
        real_rows = rows[is_real]

        sequences = Sequences(
            observations=each_part(lambda part: self._take(part, rows), self.observations),
            state=state,
            starts=self._take(self.episode_starts, rows) != 0,
            is_real=self.to_torch(is_real),
        )
        return MaskableRolloutBufferSamples(
            observations=sequences,  # type: ignore[arg-type]  # MaskablePPO only hands them to `evaluate_actions`.
            actions=self._take(self.actions, real_rows),
            old_values=self._take(self.values, real_rows),
            old_log_prob=self._take(self.log_probs, real_rows),
            advantages=self._take(self.advantages, real_rows),
            returns=self._take(self.returns, real_rows),
            action_masks=self._take(self.action_masks, real_rows),
        )

    def _take(self, array: np.ndarray, rows: np.ndarray) -> torch.Tensor:
        """Return some rows of one of the buffer's arrays (steps, envs, ...), with its first two axes as one."""
        flat = array.reshape(-1, *array.shape[2:])
        return self.to_torch(flat[rows], copy=False)


class SequenceBuffer(_SequenceSampling, MaskableRolloutBuffer):  # type: ignore[misc]
    """This buffer holds a rollout whose observations are arrays."""


class DictSequenceBuffer(_SequenceSampling, MaskableDictRolloutBuffer):  # type: ignore[misc]
    """This buffer holds a rollout whose observations are dicts of arrays."""
