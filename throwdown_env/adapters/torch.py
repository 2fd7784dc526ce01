"""Any PyTorch network as one of our policies."""

import inspect
import io
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.errors import InputError, InputTypeError, require_extra

require_extra("torch", "The PyTorch adapter", "torch")

import torch  # noqa: E402
from torch.nn.modules.module import register_module_forward_pre_hook  # noqa: E402

__all__ = ["as_policy"]

Network = Callable[[torch.Tensor], torch.Tensor]
Preprocess = Callable[[np.ndarray], np.ndarray]

_ROWS_AT_ONCE = 512  # On a CPU, so that the activations stay in its cache.
_MODE_LOCK = threading.RLock()  # Or one thread would restore training mode in the middle of another's call.


def missing_preprocess(culprit: str) -> InputError:
    return InputError(
        f"{culprit} may change what the network observes: pass as_policy a function from the game's observations "
        "(N, D) to the network's as preprocess=, or preprocess=lambda x: x if nothing does"
    )


def legal_probabilities(scores: torch.Tensor, masks: np.ndarray, deterministic: bool) -> np.ndarray:
    """(N, A): the softmax of `scores` over the legal actions, or if `deterministic`, all weight on the best one."""
    if scores.shape != masks.shape:
        raise InputError(f"the network returned shape {tuple(scores.shape)}, not one score an action {masks.shape}")
    logits = scores.cpu().double().numpy()
    if deterministic and not np.isnan(logits[masks != 0]).any():  # NaN is passed on, to be reported.
        return np.eye(masks.shape[1])[np.where(masks, logits, -np.inf).argmax(1)]
    return masked_softmax(logits, masks)


def _modules_in(network: Any) -> list[torch.nn.Module]:
    """The module itself, or those that a method, partial, function or callable object refers to directly."""
    if isinstance(network, torch.nn.Module):
        return [network]
    held = [getattr(network, "__self__", None), *getattr(network, "__dict__", {}).values()]
    if isinstance(network, partial):
        held += [*_modules_in(network.func), *network.args, *network.keywords.values()]
    with suppress(TypeError, ValueError):  # It is no Python function, or a variable that it uses is unset.
        variables = inspect.getclosurevars(network)
        held += [*variables.nonlocals.values(), *variables.globals.values(), *(network.__defaults__ or ())]
    return [each for each in held if isinstance(each, torch.nn.Module)]


@contextmanager
def _evaluation_mode(network: Any) -> Iterator[None]:
    """No gradients, and evaluation mode for each module that `network` uses. Every `training` flag is restored."""
    thread = threading.get_ident()

    def switch(module: torch.nn.Module, *_: Any) -> None:
        if threading.get_ident() == thread and any(part.training for part in module.modules()):
            for part in module.modules():
                undo.callback(setattr, part, "training", part.training)
            undo.callback(module.train, module.training)  # A module may do more in `train` than set its flag.
            module.eval()

    with _MODE_LOCK, torch.no_grad(), ExitStack() as undo:
        for module in _modules_in(network):
            switch(module)
        if not isinstance(network, torch.nn.Module):  # A function may reach modules in any way.
            undo.enter_context(register_module_forward_pre_hook(switch))
        yield


class NetworkPolicy:
    """What the policies of all PyTorch libraries share. It plays the network itself, not a copy."""

    def __init__(self, network: Any, deterministic: bool, name: str, preprocess: Preprocess | None = None) -> None:
        if not (preprocess is None or callable(preprocess)):
            raise InputTypeError(f"preprocess must be a function of observations, not a {type(preprocess).__name__}")
        self._network, self._deterministic, self.name, self._preprocess = network, deterministic, name, preprocess

    @contextmanager
    def _evaluating(self, observations: np.ndarray) -> Iterator[torch.Tensor]:
        """Yields the network's input, while the network is in evaluation mode."""
        if self._preprocess is not None:
            observations = self._preprocess(observations)
        device = next((each.device for module in _modules_in(self._network) for each in module.parameters()), None)
        with _evaluation_mode(self._network):
            yield torch.tensor(np.ascontiguousarray(observations), dtype=torch.float32, device=device)

    # As bytes, since pickle refuses lambdas, and multiprocessing refuses the tensors that training leaves behind.
    def __getstate__(self) -> bytes:
        torch.save(vars(self), file := io.BytesIO(), pickle_module=cloudpickle)
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        device = None if torch.cuda.is_available() else "cpu"
        vars(self).update(torch.load(io.BytesIO(state), device, weights_only=False))


class TorchPolicy(NetworkPolicy):
    """A feed-forward network as a policy."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Each action's probability.

        Args:
            observations: Shape (N, D).
            masks: Shape (N, A), nonzero for legal actions.

        Returns:
            Shape (N, A), zero for illegal actions.

        Raises:
            InputError: The network does not fit the observations or the actions.
        """
        with self._evaluating(observations) as inputs:
            if not inputs.is_cpu or len(inputs) <= _ROWS_AT_ONCE:
                return legal_probabilities(self._scores(inputs, masks), masks, self._deterministic)
            parts = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(inputs), _ROWS_AT_ONCE)]
            scores = torch.cat([self._scores(inputs[rows], masks[rows]) for rows in parts])
            return legal_probabilities(scores, masks, self._deterministic)

    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        return self._network(inputs)


def as_policy(network: Network, deterministic: bool = False) -> TorchPolicy:
    """A PyTorch network as a policy over the legal actions.

    Each call runs in evaluation mode, and leaves every module in the mode that it had.

    Args:
        network: A module, a method or a function from observations (N, D) to logits or Q-values (N, A).
        deterministic: Take the best legal action instead of sampling.

    Returns:
        A picklable policy, which follows later changes to the network's weights.
    """
    return TorchPolicy(network, deterministic, type(network).__name__)
