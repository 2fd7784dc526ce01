"""`as_policy` makes a JAX network one of our policies. Users get it from `adapters.jax`."""

from collections.abc import Callable, Mapping

import jax
import numpy as np

from throwdown_env.adapters.network_output import NetworkOutput
from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.core.settings import true_or_false
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.user_code import name_of

Network = Callable[[jax.Array], jax.Array]  # from observations (N, D) to logits (N, A)

_FEWEST_ROWS_AT_ONCE = 16
_MOST_ROWS_AT_ONCE = 4096


class JaxPolicy:
    """This policy plays a function from observations to logits. `as_policy` makes one."""

    def __init__(
        self, logits: Network, deterministic: bool, view: Mapping[str, bool] | None, output: str | None
    ) -> None:
        self._logits = logits
        self._deterministic = deterministic
        self._output = NetworkOutput(output, deterministic)
        self.view = view
        self.name = name_of(logits)

    def _call_padded(self, observations: np.ndarray, n_actions: int) -> np.ndarray:
        """Call the network with the last row repeated up to a power of two, since JAX compiles anew for every shape."""
        n_rows = len(observations)
        next_power_of_two = 1 << (n_rows - 1).bit_length()
        n_padded = max(_FEWEST_ROWS_AT_ONCE, next_power_of_two)
        rows = np.arange(n_padded).clip(max=n_rows - 1)
        outputs = np.asarray(self._logits(jax.numpy.asarray(observations[rows])), np.float64)
        if outputs.shape != (n_padded, n_actions):
            raise InputError(
                f"the logits must have shape (N, {n_actions}), but for N = {n_padded} have {outputs.shape}"
            )
        return outputs[:n_rows]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(masks), _MOST_ROWS_AT_ONCE):
            parts.append(self._call_padded(observations[start : start + _MOST_ROWS_AT_ONCE], masks.shape[1]))
        logits = self._output.logits(np.concatenate(parts), masks)
        logits = np.where(masks, logits, -np.inf)
        if not np.isfinite(logits.max(1)).all():
            raise InputError("the logits of the legal actions hold NaN or infinity")
        if self._deterministic:
            return np.eye(masks.shape[1])[logits.argmax(1)]
        return masked_softmax(logits, masks)


def as_policy(
    logits: Network,
    deterministic: bool = False,
    view: Mapping[str, bool] | None = None,
    *,
    output: str | None = None,
) -> JaxPolicy:
    """Make a function from observations to logits a policy that keeps to the legal actions.

    Args:
        logits: It maps float32 (N, D) to (N, A), and treats each row on its own. Jit it for speed.
        deterministic: Take the best legal action instead of sampling.
        view: Such as `{"history": True}`, if it was trained on another view than that of the game it is to play.
        output: `"probabilities"` if the function ends in a softmax. By default its rows are read as `"logits"`, which
            suits log-probabilities too, and the policy refuses rows that could as well be probabilities.

    Returns:
        A policy for `evaluate`, `exploit`, `analyze` and wherever else an AGENT goes.

    Raises:
        InputTypeError: `logits` is no function.
        InputError: `output` is neither of the two.
    """
    if not callable(logits):
        raise InputTypeError(f"as_policy takes a function from observations to logits, not {type(logits).__name__}")
    return JaxPolicy(logits, true_or_false("deterministic", deterministic), view, output)
