"""What the engine needs to know of a game."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from importlib import import_module
from itertools import product
from typing import Any, ClassVar, TypeVar

import numpy as np

from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.games.layout import Layout
from throwdown_env.games.values import named_settings, truth

# The first two columns of every game's state row.
MOVER = 0
OVER = 1

REWARDS = ("win", "margin")

# Values to write into a dealt state row, by the column at which they start.
Arrangement = dict[int, np.ndarray]
G = TypeVar("G", bound="Game")


@cache
def _module(kind: str, part: str) -> Any:
    return import_module(f"throwdown_env.games.{kind}.{part}")


def setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Game(ABC):
    """One game with all of its settings, checked. It holds no position."""

    kind: ClassVar[str]
    env_version: ClassVar[int] = 0
    view_settings: ClassVar[tuple[str, ...]]
    essential_settings: ClassVar[tuple[str, ...]]  # A trained agent plays only where these are its own.
    state_dtype: ClassVar[type]
    usual_opponents: ClassVar[tuple[str, ...]]

    # The GAME text that names these settings.
    name: str = field(default="", compare=False, repr=False)
    history: bool
    reward: str

    @classmethod
    def meanings(cls) -> dict[str, str]:
        described = {each.name: each.metadata["meaning"] for each in fields(cls) if each.metadata}
        return dict(sorted(described.items(), key=lambda item: item[0] in ("history", "reward")))

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.meanings()}

    def _settle(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def labels(self) -> tuple[Any, ...]:
        """What the one-hot entries of an observation stand for, where its layout does not say."""
        return ()

    @property
    def view_flags(self) -> dict[str, bool]:
        return {name: getattr(self, name) for name in self.view_settings}

    def in_view(self: G, view: Mapping[str, Any]) -> G:
        """The same game as seen through another view."""
        if not view:
            return self
        if not isinstance(view, Mapping):
            raise InputTypeError(f"a view is a dict such as {{'history': True}}, not {view!r}")
        named = named_settings(view.items(), self.view_settings, f"{self.kind} view")
        flags = tuple(truth(name, named.get(name, getattr(self, name))) for name in self.view_settings)
        return self.views[flags]

    @cached_property
    def views(self: G) -> dict[tuple[bool, ...], G]:
        """This game in each of its views, by the values of `view_settings`."""
        views = {}
        for flags in product((False, True), repeat=len(self.view_settings)):
            changes: dict[str, Any] = dict(zip(self.view_settings, flags, strict=True))
            views[flags] = self if changes == self.view_flags else replace(self, **changes)
        return views

    def view_of_size(self: G, size: int) -> G:
        """The view that an observation of this length belongs to: no two views have the same."""
        for view in self.views.values():
            if view.layout.size == size:
                return view
        raise InputError(f"an observation of {self.name} has {self.layout.size} entries, and no view of it has {size}")

    @property
    def rules(self) -> Any:
        """The kernels `deal`, `move`, `play` and `play_and_redeal`."""
        return _module(self.kind, "rules")

    @property
    def sight(self) -> Any:
        """The kernels `observe`, `observe_many` and `refresh`."""
        return _module(self.kind, "sight")

    def module(self, name: str) -> Any:
        """This game's `scene`, `text`, `picture` or `words`. Each loads only when it is asked for."""
        return _module(self.kind, name)

    def observation(self, state: np.ndarray, seat: int) -> np.ndarray:
        """What a seat sees of one state row, as uint8."""
        seen = np.zeros((1, self.layout.size), np.uint8)
        self.sight.observe_many(self.offsets, state[None], np.zeros(1, np.int64), np.array([seat], np.int64), seen)
        return seen[0]

    @property
    @abstractmethod
    def n_seats(self) -> int: ...

    @property
    @abstractmethod
    def n_actions(self) -> int: ...

    @property
    @abstractmethod
    def state_width(self) -> int: ...

    @property
    @abstractmethod
    def points_columns(self) -> slice:
        """Where a state row keeps each seat's points."""

    @property
    @abstractmethod
    def setup(self) -> Any:
        """The settings as the rule kernels take them."""

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def offsets(self) -> Any:
        """The layout as the observation kernels take it."""

    @abstractmethod
    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        """What `reset(options=...)` lays down in place of chance. Unknown options are ignored."""

    @abstractmethod
    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        """The `reset` options that lay down this freshly dealt state row again."""

    def stalled(self, states: np.ndarray) -> np.ndarray:
        """Which of these finished games the stall rule ended."""
        return np.zeros(len(states), bool)
