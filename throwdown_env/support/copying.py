"""Objects that stay usable after they are copied or sent to another process."""

from typing import Any, ClassVar

import numpy as np


class OwnsArrays:
    """joblib and Ray deliver arrays read-only or shared, and kernels write to theirs without a check."""

    transient: ClassVar[tuple[str, ...]] = ()  # Attributes that are not copied; `bind` makes them anew.

    def bind(self) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self.transient}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = np.require(value, requirements=["C", "W", "O", "E"]) if is_array else value
        self.bind()
