"""A `Game` tells the engine what it needs to know: the settings, and the layout of the observations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from throwdown_env.core.settings import named_settings, true_or_false
from throwdown_env.errors import InputError, InputTypeError

ABSENT = -1  # the offset of a part that a view lacks
# The first two columns of every game's state row.
MOVER = 0
OVER = 1

REWARDS = ("win", "margin")  # the values of the setting `reward`, in a game that has it
# Values to write into a dealt state row, by the column at which they start.
Arrangement = dict[int, np.ndarray]
G = TypeVar("G", bound="Game")
Offsets = TypeVar("Offsets", bound=NamedTuple)


class Layout:
    """A layout says where each named part lies in a flat observation. Parts follow each other in the order given."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.starts: dict[str, int] = {}
        self.size = 0
        for name, shape in shapes.items():
            self.starts[name] = self.size
            self.size += prod(shape)

    @cached_property
    def _spans(self) -> dict[str, slice]:
        return {name: slice(start, start + prod(self.shapes[name])) for name, start in self.starts.items()}

    def span(self, name: str) -> slice:
        """Return the entries that a part takes up."""
        return self._spans[name]

    def part(self, observations: Any, name: str) -> Any:
        """Return one part of one or many observations, in its own shape. They may be an array or a tensor."""
        leading_axes = observations.shape[:-1]
        entries = observations[..., self._spans[name]]
        return entries.reshape(*leading_axes, *self.shapes[name])

    def split(self, observations: Any) -> dict[str, Any]:
        """Return all parts of one or many observations, by name."""
        return {name: self.part(observations, name) for name in self.shapes}

    def offsets(self, kind: type[Offsets], **sizes: int) -> Offsets:
        """Fill a named tuple for kernels with the parts' starts and these `sizes`. A missing part gets `ABSENT`."""
        known = self.starts | sizes
        return kind._make(known.get(name, ABSENT) for name in kind._fields)


def setting(default: Any, meaning: str) -> Any:
    """Declare a field of a `Game` that users can set. `throwdown list` shows its `meaning`."""
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Game(ABC):
    """This is one game with all of its settings, checked. It holds no position.

    A position is one row of `state_width` numbers. Subclasses add their settings as fields, made with `setting`.
    """

    state_dtype: ClassVar[type]  # A float type allows fractional points.
    observation_dtype: ClassVar[type] = np.uint8  # inside the engine. With uint8, every entry must be 0 or 1.
    observation_bounds: ClassVar[tuple[float, float]] = (0, 1)
    view_settings: ClassVar[tuple[str, ...]] = ()  # The flags that change only what a seat observes.
    # Most of those show more, as `history` does. These show less, as Memory's `last_flip`, and exclude all others.
    smaller_views: ClassVar[tuple[str, ...]] = ()
    essential_settings: ClassVar[tuple[str, ...]] = ()  # A trained agent plays only if these are as in its training.
    usual_opponents: ClassVar[tuple[str, ...]] = ("random",)  # The strongest comes last.
    seats_setting: ClassVar[str | None] = None  # the one that sets the number of seats
    moves_in_a_turn: ClassVar[int] = 1  # as `throwdown play` counts turns: two flips in Memory
    secrets: ClassVar[str] = "hidden hands"  # what messages call its private information, if it has any

    name: str = field(compare=False, repr=False)  # the GAME text that it was resolved from; `in_view` keeps that

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached properties out of a pickle."""
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    @classmethod
    def inherited(cls, preset: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a preset's settings that still hold beside the `given` ones: by default, all.

        In the pairing game, for example, given `hands` bring their own size, so the preset's is dropped.
        """
        return dict(preset)

    @classmethod
    def meanings(cls) -> dict[str, str]:
        """Return what each setting means, by its name."""
        return {declared.name: declared.metadata["meaning"] for declared in fields(cls) if declared.metadata}

    def settings(self) -> dict[str, Any]:
        """Return the settings as files store them."""
        return {name: getattr(self, name) for name in self.meanings()}

    def is_essentially(self, other: "Game") -> bool:
        """Tell whether the two games agree in their `essential_settings`."""
        return all(getattr(self, name) == getattr(other, name) for name in self.essential_settings)

    def suits_an_agent_of(self, other: "Game") -> bool:
        """Tell whether what an agent has learned in the `other` game holds in this one."""
        return self.is_essentially(other)

    def _settle(self, **values: Any) -> None:
        """Set fields while the game is being made, which is frozen otherwise."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def labels(self) -> tuple[Any, ...]:
        """These are the values that one-hot entries stand for, if settings choose them, as the pairing game's deck.

        A user's policy that was made for one game is refused in a game with other labels.
        """
        return ()

    @property
    def view_flags(self) -> dict[str, bool]:
        """These are the values of `view_settings`, by name."""
        return {name: getattr(self, name) for name in self.view_settings}

    @property
    def enlarging_flags(self) -> dict[str, bool]:
        """These are the view flags that show a seat more when they are on."""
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
            preset, _, _ = self.name.partition(":")
            view = named_settings(view.items(), self.view_settings, f"{preset} view")
        asked = {name: true_or_false(name, value) for name, value in view.items()}
        for name, is_on in asked.items():
            if is_on:
                excluded = self.view_settings if name in self.smaller_views else self.smaller_views
                for other in excluded:
                    flags[other] = False
        flags.update(asked)
        known_view = self.views.get(tuple(flags.values()))
        if known_view is None:
            return self._with_flags(flags)  # The game then says why it refuses them.
        return known_view

    def _with_flags(self: G, flags: dict[str, Any]) -> G:
        if flags == self.view_flags:
            return self
        return replace(self, **flags)

    @cached_property
    def views(self: G) -> dict[tuple[bool, ...], G]:
        """This holds the game in each view that it has, by the values of `view_settings`."""
        views = {}
        for values in product((False, True), repeat=len(self.view_settings)):
            flags = dict(zip(self.view_settings, values, strict=True))
            with suppress(InputError):  # A game may refuse some combinations.
                views[values] = self._with_flags(flags)
        return views

    @cached_property
    def largest_view(self: G) -> G:
        """This is the game in the view that shows a seat the most. It is the same from every view."""
        return self.in_view({name: name not in self.smaller_views for name in self.view_settings})

    def view_of_size(self: G, size: int) -> G:
        """Return the view that an observation of this length belongs to: no two views have the same."""
        for view in self.views.values():
            if view.layout.size == size:
                return view
        raise InputError(f"an observation of {self.name} has {self.layout.size} entries, and no view of it has {size}")

    def is_to_move(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Tell which of these observations (N, D) are of the seat to move, in a game that goes on.

        In a view without the part `to_move` that cannot be seen, so all N count as such.
        """
        if "to_move" not in self.layout.starts:
            return np.ones(len(masks), bool)
        return observations[:, self.layout.starts["to_move"]] != 0

    @property
    def without_history(self: G) -> G:
        """This is the game with its history turned off, if it has one."""
        if "history" not in self.view_settings:
            return self
        return self.in_view({"history": False})

    @property
    @abstractmethod
    def n_seats(self) -> int: ...

    @property
    @abstractmethod
    def n_actions(self) -> int: ...

    @property
    @abstractmethod
    def state_width(self) -> int:
        """This is the number of columns in a state row."""

    @property
    @abstractmethod
    def points_columns(self) -> slice:
        """A state row keeps each seat's points in these columns."""

    @property
    @abstractmethod
    def setup(self) -> tuple[Any, ...]:
        """These are the settings, as the named tuple that the rule kernels take."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """This is the layout of an observation in this view."""

    @property
    @abstractmethod
    def offsets(self) -> tuple[int, ...]:
        """This is the layout, as the named tuple that the observation kernels take."""

    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        """Return the parts of the deal that `reset(options=...)` fixes. Unknown options are ignored."""
        return {}

    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        """Return the `reset` options that repeat the deal of this freshly dealt state row. Game records need them."""
        raise InputError(f"the game {self.name} cannot be recorded")

    @property
    def has_private_information(self) -> bool:
        """This tells whether one seat observes something that another does not."""
        return False

    def scores(self, states: np.ndarray) -> np.ndarray:
        """Return each seat's score, of shape (..., seats). Whoever has the highest at the end has won."""
        return states[..., self.points_columns]

    def is_cut_short(self, states: np.ndarray) -> np.ndarray:
        """Tell which of these finished games a limit ended before they were played out."""
        return np.zeros(len(states), bool)

    @property
    def global_state_size(self) -> int:
        """This is the number of entries in all parts of `global_state`."""
        return self.n_seats * self.layout.size

    def global_state(
        self, state: np.ndarray, observe: Callable[["Game", np.ndarray, int], np.ndarray]
    ) -> list[np.ndarray]:
        """Return a whole state row in flat parts, for centralised critics: by default, each seat's observation."""
        return [observe(self, state, seat) for seat in range(self.n_seats)]

    def mean_turns(self, mean_points: float, mean_return: float) -> float | None:
        """Return the turns that a solo game takes, where they follow from its result."""
        return None
