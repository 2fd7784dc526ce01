"""This adapter makes any PyTorch network one of our policies."""

import inspect
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from throwdown_env.adapters.network_output import NetworkOutput
from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.core.settings import true_or_false
from throwdown_env.errors import InputError, InputTypeError, require_extra

require_extra("torch", "The PyTorch adapter", "torch")

import torch  # noqa: E402
from torch.nn.modules.module import register_module_forward_pre_hook  # noqa: E402

__all__ = ["as_policy"]

Network = Callable[[torch.Tensor], torch.Tensor]
Preprocess = Callable[[np.ndarray], np.ndarray]

_ROWS_AT_ONCE = 512  # On a CPU, so that the activations stay in its cache.
_DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
_MODE_LOCK = threading.RLock()  # Or one thread would restore training mode in the middle of another's call.


def missing_preprocess(culprit: str) -> InputError:
    """Return the error for a network that may have been trained on changed observations."""
    return InputError(
        f"{culprit} may change what the network observes: pass as_policy a function from the game's observations "
        "(N, D) to the network's as preprocess=, or preprocess=lambda x: x if nothing does"
    )


def legal_probabilities(
    scores: torch.Tensor, masks: np.ndarray, deterministic: bool, output: NetworkOutput | None = None
) -> np.ndarray:
    """Take the softmax of `scores` over the legal actions, or if `deterministic`, put all weight on the best one.

    The scores (N, A) are logits, unless `output` reads them otherwise.
    """
    if not torch.is_tensor(scores):
        raise InputError(f"the network returned a {type(scores).__name__}, not a tensor with one score an action")
    if scores.shape != masks.shape:
        raise InputError(f"the network returned shape {tuple(scores.shape)}, not one score an action {masks.shape}")
    logits = scores.cpu().double().numpy()
    if output is not None:
        logits = output.logits(logits, masks)
    if deterministic and not np.isnan(logits[masks != 0]).any():  # NaN is passed on, to be reported.
        best_actions = np.where(masks, logits, -np.inf).argmax(1)
        return np.eye(masks.shape[1])[best_actions]
    return masked_softmax(logits, masks)


def _modules_in(network: Callable[..., object]) -> list[torch.nn.Module]:
    """Return the module itself, or those that a method, partial, function or callable object refers to directly."""
    if isinstance(network, torch.nn.Module):
        return [network]
    referents = [getattr(network, "__self__", None)]
    referents += getattr(network, "__dict__", {}).values()
    if isinstance(network, partial):
        referents += _modules_in(network.func)
        referents += network.args
        referents += network.keywords.values()
    with suppress(TypeError, ValueError):  # It is no Python function, or a variable that it uses is unset.
        variables = inspect.getclosurevars(network)
        referents += variables.nonlocals.values()
        referents += variables.globals.values()
        referents += network.__defaults__ or ()
    return [referent for referent in referents if isinstance(referent, torch.nn.Module)]


def _device_of(network: Callable[..., object]) -> torch.device | None:
    """Return the device of the network's first parameter, if one can be found."""
    for module in _modules_in(network):
        parameter = next(iter(module.parameters()), None)
        if parameter is not None:
            return parameter.device
    return None


@contextmanager
def _evaluation_mode(network: Callable[..., object]) -> Iterator[None]:
    """Turn gradients off, and evaluation mode on in each module that `network` uses. Restore every `training` flag."""
    thread = threading.get_ident()
    undo = ExitStack()  # It calls its callbacks in reverse order.

    def switch_to_evaluation(module: torch.nn.Module, *_: object) -> None:
        if threading.get_ident() != thread:  # As a hook, this is called for the modules of all threads.
            return
        parts = [part for part in module.modules() if hasattr(part, "training")]  # Frozen TorchScript has no flag.
        if not any(part.training for part in parts):
            return
        for part in parts:
            undo.callback(setattr, part, "training", part.training)
        undo.callback(module.train, module.training)  # A module may do more in `train` than set its flag.
        module.eval()

    with _MODE_LOCK, torch.no_grad(), undo:
        for module in _modules_in(network):
            switch_to_evaluation(module)
        if not isinstance(network, torch.nn.Module):  # A function may reach modules in any way.
            undo.enter_context(register_module_forward_pre_hook(switch_to_evaluation))
        yield


def _map_location() -> str | None:
    """Tell torch where to load tensors: on the device that they came from, unless this machine has no GPU."""
    return None if torch.cuda.is_available() else "cpu"


def _load_script(content: bytes) -> torch.jit.ScriptModule:
    return torch.jit.load(io.BytesIO(content), map_location=_map_location())


class _Pickler(cloudpickle.Pickler):
    """This pickler also takes TorchScript, which only `torch.jit` can save."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, torch.jit.ScriptModule | torch.jit.ScriptFunction):
            file = io.BytesIO()
            torch.jit.save(value, file)
            return _load_script, (file.getvalue(),)
        return super().reducer_override(value)


# `torch.save` takes its pickler from a module.
_PICKLE_MODULE = SimpleNamespace(__name__=cloudpickle.__name__, Pickler=_Pickler)


class NetworkPolicy:
    """This is the base of the policies of all PyTorch libraries. It plays the network itself, not a copy."""

    def __init__(self, network: Any, deterministic: bool, name: str, preprocess: Preprocess | None = None) -> None:
        if preprocess is not None and not callable(preprocess):
            raise InputTypeError(f"preprocess must be a function of observations, not a {type(preprocess).__name__}")
        self._network = network  # Each subclass calls it in its library's way.
        self._deterministic = deterministic
        self.name = name
        self._preprocess = preprocess

    @contextmanager
    def _evaluating(self, observations: np.ndarray) -> Iterator[torch.Tensor]:
        """Yield the network's input, while the network is in evaluation mode."""
        if self._preprocess is not None:
            observations = self._preprocess(observations)
        device = _device_of(self._network)
        with _evaluation_mode(self._network):
            yield torch.tensor(np.ascontiguousarray(observations), dtype=torch.float32, device=device)

    # The state is bytes, since `pickle` refuses lambdas, and `multiprocessing` refuses tensors that are still part of a
    # gradient's graph, which training leaves behind.
    def __getstate__(self) -> bytes:
        file = io.BytesIO()
        torch.save(self.__dict__, file, pickle_module=_PICKLE_MODULE)
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        attributes = torch.load(io.BytesIO(state), _map_location(), weights_only=False)
        self.__dict__.update(attributes)


class TorchPolicy(NetworkPolicy):
    """This policy plays a feed-forward network."""

    view: Mapping[str, bool]
    _output: NetworkOutput | None = None  # Without one, the scores are logits or Q-values.
    _dtype = torch.float32  # of the inputs that the network last took

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return each action's probability.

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
                scores = self._scores_in_any_dtype(inputs, masks)
            else:
                parts = []
                for start in range(0, len(inputs), _ROWS_AT_ONCE):
                    rows = slice(start, start + _ROWS_AT_ONCE)
                    parts.append(self._scores_in_any_dtype(inputs[rows], masks[rows]))
                scores = torch.cat(parts)
            return legal_probabilities(scores, masks, self._deterministic, self._output)

    def _scores_in_any_dtype(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        """Try each dtype until the network takes one. Its weights do not tell: a function may hide them, or convert."""
        first_error = None
        other_dtypes = [dtype for dtype in _DTYPES if dtype != self._dtype]
        for dtype in [self._dtype, *other_dtypes]:
            try:
                scores = self._scores(inputs.to(dtype), masks)
            except (RuntimeError, ValueError) as error:
                last_line = str(error).strip().rpartition("\n")[2]  # TorchScript quotes the code above it.
                is_about_dtype = "type" in last_line  # as in "mat1 and mat2 must have the same dtype"
                if not is_about_dtype:
                    raise
                if first_error is None:
                    first_error = error
            else:
                self._dtype = dtype
                return scores
        assert first_error is not None
        raise first_error

    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        return self._network(inputs)


def _call_method(module: torch.nn.Module, name: str, observations: torch.Tensor) -> torch.Tensor:
    return getattr(module, name)(observations)


def as_policy(
    network: Network,
    deterministic: bool = False,
    *,
    output: str | None = None,
    view: Mapping[str, bool] | None = None,
) -> TorchPolicy:
    """Make a PyTorch network a policy over the legal actions.

    Each call runs in evaluation mode, and leaves every module in the mode that it had.

    Args:
        network: A module, a method or a function from observations (N, D) to logits, log-probabilities or Q-values
            (N, A). It may be in any floating-point dtype, and in TorchScript.
        deterministic: Take the best legal action instead of sampling.
        output: `"probabilities"` if the network ends in a softmax. By default its rows are read as `"logits"`, and the
            policy refuses rows that could as well be probabilities.
        view: Such as `{"history": True}`, if it was trained on another view than that of the game it is to play.

    Returns:
        A picklable policy, which follows later changes to the network's weights.

    Raises:
        InputTypeError: `network` cannot be called.
        InputError: `output` is neither of the two.
    """
    if not callable(network):
        raise InputTypeError(f"as_policy takes a module or a function, not a {type(network).__name__}")
    deterministic = true_or_false("deterministic", deterministic)
    name = type(network).__name__
    if isinstance(network, torch.ScriptMethod):  # Only through its module can it be saved, or put in evaluation mode.
        module = torch.jit._recursive.wrap_cpp_module(network.owner)
        network = partial(_call_method, module, network.name)
    policy = TorchPolicy(network, deterministic, name)
    policy._output = NetworkOutput(output, deterministic)
    if view is not None:
        policy.view = view
    return policy
