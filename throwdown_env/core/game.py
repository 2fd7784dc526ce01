"""What the engine needs to know of a game: its settings, and the layout of its observations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, ClassVar, TypeVar

import numpy as np

from throwdown_env.core.settings import named_settings, truth
from throwdown_env.errors import InputError, InputTypeError

ABSENT = -1
# The first two columns of every game's state row.
MOVER = 0
OVER = 1
REWARDS = ("win", "margin")
# Values to write into a dealt state row, by the column at which they start.
Arrangement = dict[int, np.ndarray]
G = TypeVar("G", bound="Game")


class Layout:
    """Where each part lies. Parts follow each other in the order given."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.starts: dict[str, int] = {}
        self.size = 0
        for name, shape in shapes.items():
            self.starts[name] = self.size
            self.size += prod(shape)

    def span(self, name: str) -> slice:
        return slice(self.starts[name], self.starts[name] + prod(self.shapes[name]))

    def part(self, observations: Any, name: str) -> Any:
        """One part of one or many observations, in its own shape."""
        return observations[..., self.span(name)].reshape(*observations.shape[:-1], *self.shapes[name])

    def split(self, observations: Any) -> dict[str, Any]:
        return {name: self.part(observations, name) for name in self.shapes}

    def offsets(self, kind: Any, **sizes: int) -> Any:
        """The starts as a named tuple for kernels; `ABSENT` for a part that this view lacks."""
        known = self.starts | sizes
        return kind(*(known.get(name, ABSENT) for name in kind._fields))


def setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Game(ABC):
    """One game with all of its settings, checked. It holds no position.

    A position is one row of `state_width` numbers. Subclasses add their settings as fields, made with `setting`.
    """

    state_dtype: ClassVar[type]  # A float type allows fractional points.
    observation_dtype: ClassVar[type] = np.uint8  # inside the engine. With uint8, every entry must be 0 or 1.
    observation_bounds: ClassVar[tuple[float, float]] = (0, 1)
    view_settings: ClassVar[tuple[str, ...]] = ()  # The flags that change only what a seat observes.
    smaller_views: ClassVar[tuple[str, ...]] = ()  # Those of them that show less, and exclude all others.
    essential_settings: ClassVar[tuple[str, ...]] = ()  # A trained agent plays only if these are as in its training.
    usual_opponents: ClassVar[tuple[str, ...]] = ("random",)  # The strongest comes last.
    seats_setting: ClassVar[str | None] = None  # the one that sets the number of seats
    moves_in_a_turn: ClassVar[int] = 1
    secrets: ClassVar[str] = "hidden hands"  # what messages call its private information, if it has any

    name: str = field(compare=False, repr=False)  # the GAME text that names these settings

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def inherited(cls, preset: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a preset's settings that still hold beside the `given` ones."""
        return dict(preset)

    @classmethod
    def meanings(cls) -> dict[str, str]:
        return {each.name: each.metadata["meaning"] for each in fields(cls) if each.metadata}

    def settings(self) -> dict[str, Any]:
        """Return the settings as files store them."""
        return {name: getattr(self, name) for name in self.meanings()}

    def is_essentially(self, other: "Game") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in self.essential_settings)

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

    @property
    def enlarging_flags(self) -> dict[str, bool]:
        """The view flags that show a seat more when they are on."""
        return {name: flag for name, flag in self.view_flags.items() if name not in self.smaller_views}

    def in_view(self: G, view: Mapping[str, Any]) -> G:
        """Return the same game as seen through another view.

        A flag that `view` does not name stays as it is, unless one that it turns on excludes it.
        """
        if not view:
            return self
        if not isinstance(view, Mapping):
            raise InputTypeError(f"a view is a dict such as {{'history': True}}, not {view!r}")
        flags = self.view_flags
        if not view.keys() <= flags.keys():  # Forgiving a spelling is slow, and a loop may ask at every move.
            view = named_settings(view.items(), self.view_settings, f"{self.name.partition(':')[0]} view")
        asked = {name: truth(name, value) for name, value in view.items()}
        for name, is_on in asked.items():
            if is_on:
                excluded = self.view_settings if name in self.smaller_views else self.smaller_views
                for other in excluded:
                    flags[other] = False
        flags.update(asked)
        return self.views.get(tuple(flags.values())) or self._with_flags(flags)  # The game says why it refuses them.

    def _with_flags(self: G, flags: dict[str, Any]) -> G:
        if flags == self.view_flags:
            return self
        return replace(self, **flags)

    @cached_property
    def views(self: G) -> dict[tuple[bool, ...], G]:
        """This game in each view that it has, by the values of `view_settings`."""
        views = {}
        for values in product((False, True), repeat=len(self.view_settings)):
            flags = dict(zip(self.view_settings, values, strict=True))
            with suppress(InputError):  # A game may refuse some combinations.
                views[values] = self._with_flags(flags)
        return views

    @cached_property
    def largest_view(self: G) -> G:
        """This game in the view that shows a seat the most. It is the same from every view."""
        return self.in_view(dict.fromkeys(self.enlarging_flags, True))

    def view_of_size(self: G, size: int) -> G:
        """The view that an observation of this length belongs to: no two views have the same."""
        for view in self.views.values():
            if view.layout.size == size:
                return view
        raise InputError(f"an observation of {self.name} has {self.layout.size} entries, and no view of it has {size}")

    def is_to_move(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Tell which of these observations (N, D) are of the seat to move, in a game that goes on."""
        if "to_move" not in self.layout.starts:
            return np.ones(len(masks), bool)
        return observations[:, self.layout.starts["to_move"]] != 0

    @property
    def without_history(self: G) -> G:
        return self.in_view({"history": False} if "history" in self.view_settings else {})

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

    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        """The parts of the deal that `reset(options=...)` fixes. Unknown options are ignored."""
        return {}

    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        """The `reset` options that repeat the deal of this freshly dealt state row. Game records need them."""
        raise InputError(f"the game {self.name} cannot be recorded")

    @property
    def has_private_information(self) -> bool:
        """Whether one seat observes something that another does not."""
        return False

    def scores(self, states: np.ndarray) -> np.ndarray:
        """(..., seats): who has the highest at the end has won."""
        return states[..., self.points_columns]

    def is_cut_short(self, states: np.ndarray) -> np.ndarray:
        """Which of these finished games a limit ended before they were played out."""
        return np.zeros(len(states), bool)

    @property
    def global_state_size(self) -> int:
        return self.n_seats * self.layout.size

    def global_state(
        self, state: np.ndarray, observe: Callable[["Game", np.ndarray, int], np.ndarray]
    ) -> list[np.ndarray]:
        """The whole of a state row in flat parts, for centralised critics. By default, every seat's observation."""
        return [observe(self, state, seat) for seat in range(self.n_seats)]

    def mean_turns(self, mean_points: float, mean_return: float) -> float | None:
        """The turns that a solo game takes, where they follow from its result."""
        return None
