"""This module has the base class of objects whose arrays must survive a copy to another process."""

from typing import ClassVar

import numpy as np


class OwnsArrays:
    """An object of this class has writable arrays of its own after it is copied or unpickled.

    joblib and Ray deliver arrays read-only or shared, and Numba kernels write to theirs without a check.
    """

    transient: ClassVar[tuple[str, ...]] = ()  # These attributes are not copied.

    def bind(self) -> None:
        """Make the `transient` attributes. This runs after each copy, and a subclass calls it itself at first."""

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in self.transient}

    def __setstate__(self, state: dict[str, object]) -> None:
        attributes = vars(self)
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                attributes[name] = np.require(
                    value, requirements=["C_CONTIGUOUS", "WRITEABLE", "OWNDATA", "ENSUREARRAY"]
                )
            else:
                attributes[name] = value
        self.bind()
