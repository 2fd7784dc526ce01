"""`NetworkOutput` turns what a user's network returns into logits. The PyTorch and JAX adapters share it."""

import numpy as np

from throwdown_env.errors import InputError, known_name

LOGITS = "logits"
PROBABILITIES = "probabilities"
_SUM_TOLERANCE = 0.02  # A softmax in bfloat16 sums to 1 only this closely.


def _are_distributions(rows: np.ndarray) -> bool:
    if not (rows >= 0).all():
        return False
    sums_to_one = abs(rows.sum(1) - 1) <= _SUM_TOLERANCE
    return bool(sums_to_one.all())


class NetworkOutput:
    """This reads what one network returns: logits or probabilities. Log-probabilities count as logits.

    Args:
        kind: What the user says that it returns. Without that, it is taken to return logits unless its rows could as
            well be probabilities.
        deterministic: Only the best action counts, which is the same in both readings.
    """

    def __init__(self, kind: str | None, deterministic: bool) -> None:
        if kind is not None:
            kind = known_name(kind, (LOGITS, PROBABILITIES), "output")
        elif deterministic:
            kind = LOGITS
        self._kind = kind

    def logits(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Turn the network's rows (N, A) into logits, whose softmax over the legal actions is its policy."""
        if self._kind is None:
            self._infer_kind(rows)
        if self._kind != PROBABILITIES or np.isnan(rows).any():  # NaN is passed on, to be reported.
            return rows
        if (rows < 0).any():
            raise InputError(
                f'output="{PROBABILITIES}" was given, but the network returned {rows.min():.3g}. For logits or '
                "log-probabilities, leave it out"
            )
        on_legal_actions = rows * (masks != 0)
        if not on_legal_actions.any(1).all():
            raise InputError(
                "the network gave a probability of 0 to every legal action. If its softmax rounds them away, pass "
                "as_policy the logits before it"
            )
        with np.errstate(divide="ignore"):
            return np.log(rows)

    def _infer_kind(self, rows: np.ndarray) -> None:
        """Take the rows for logits, or refuse them if they could as well be probabilities.

        One row that is no distribution rules out a softmax for good, so later logits may sum to 1 by chance.
        """
        if not _are_distributions(rows):
            self._kind = LOGITS
        elif (rows != rows[:, :1]).any():  # Equal entries are the same policy in both readings.
            raise InputError(
                "the network's rows are not negative and sum to 1, so they may be probabilities or logits. If it ends "
                f'in a softmax, pass as_policy output="{PROBABILITIES}"; if they are logits, output="{LOGITS}"'
            )
