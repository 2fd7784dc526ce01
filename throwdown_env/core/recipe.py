"""A recipe holds the hyperparameters of a training run. Each field that a user may set has a reader that checks it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from numbers import Number
from typing import Any, TypeVar

from throwdown_env.core.game import Game
from throwdown_env.core.settings import finite_number, is_unset, listed_items, whole_number
from throwdown_env.errors import InputError

Schedule = tuple[float, float]  # a value at the start of the budget, and at its end
T = TypeVar("T")

# These are the names of networks that every game has.
MEMORYLESS = "memoryless"  # the game's own feed-forward network
MLP = "mlp"  # ReLU layers on the raw observation
OWN = "own"  # a user's feed-forward module, on the raw observation
OWN_RECURRENT = "own-recurrent"  # a user's recurrent policy, on the raw observation

# These end the message that lists a game's networks.
OWN_NETWORKS = "; or give your own as file.py:name"
OTHER_NETWORKS = f", {MLP}{OWN_NETWORKS}"

_FEED_FORWARD_ONLY = (
    "critic",
    "averaged_share",
    "magnet_weight",
    "magnet_rate",
    "random_start_share",
    "random_start_moves",
)
_MOST_LAYERS = 32
_WIDEST_LAYER = 16_384
_LARGEST_COUNT = 10**9
_LARGEST_NUMBER = 1e30
_MOST_STALL_TURNS = 10_000


def _read_number(name: str, value: object, high: float | None = None, may_be_zero: bool = True) -> float:
    """Read a number that is not negative."""
    number = finite_number(name, value)
    is_too_low = number < 0 if may_be_zero else number <= 0
    limit = high or _LARGEST_NUMBER
    is_too_high = number > limit
    if is_too_low or is_too_high:
        allowed = "at least 0" if may_be_zero else "above 0"
        if high or is_too_high:
            allowed += f" and at most {limit}"
        raise InputError(f"{name} must be {allowed}, not {number}")
    return float(number)


def _read_schedule(name: str, value: object, high: float | None = None, may_be_zero: bool = True) -> Schedule:
    """Read one number, a pair of numbers, or text such as `0.2:0.05`."""
    ends: list[object]
    if isinstance(value, str):
        ends = list(value.split(":"))
    elif isinstance(value, Number):
        ends = [value]
    else:
        ends = listed_items(name, value)
    has_comma = isinstance(value, str) and "," in value
    if len(ends) not in (1, 2) or has_comma:
        raise InputError(f"{name} must be a number, or a start and an end as in {name}=0.2:0.05, not {value!r}")

    start = _read_number(name, ends[0], high)
    end = _read_number(name, ends[-1], high)
    if start == 0 and end == 0 and not may_be_zero:
        raise InputError(f"{name} must be above 0 at its start or its end")
    return start, end


def _read_widths(name: str, value: object) -> tuple[int, ...]:
    """Read the widths of layers from one number, a sequence, or text such as `64,64`."""
    if isinstance(value, str):
        widths = listed_items(name, value.replace(",", " "))
    elif isinstance(value, Number):
        widths = [value]
    else:
        widths = listed_items(name, value)
    if not 1 <= len(widths) <= _MOST_LAYERS:
        raise InputError(f"{name} must hold 1 to {_MOST_LAYERS} widths, as in {name}=64,64")
    return tuple(whole_number(f"a width in {name}", width, 1, _WIDEST_LAYER) for width in widths)


def _read_count(name: str, value: object, low: int = 1) -> int:
    return whole_number(name, value, low, _LARGEST_COUNT)


def _read_stall_limit(name: str, value: object) -> int | None:
    if is_unset(value):
        return None
    return whole_number(name, value, 2, _MOST_STALL_TURNS)


def _settable(default: T, read: Callable[..., T], meaning: str, **limits: float) -> T:
    """Declare a field that a user may set. `read` gets its name, the user's value and `limits`."""
    return field(default=default, metadata={"read": partial(read, **limits), "meaning": meaning})


@dataclass(frozen=True)
class Recipe:
    """A recipe says which network PPO trains, and with which hyperparameters."""

    name: str
    steps: int  # the budget when none is given
    network: str = MEMORYLESS
    recurrent: bool = False
    hidden: tuple[int, ...] = _settable(
        (64, 64), _read_widths, "the widths of the actor's layers; if recurrent, the recurrent part's and the heads'"
    )
    n_games: int = _settable(512, _read_count, "games played at once")
    rollout_steps: int = _settable(16, _read_count, "learner steps in each of them between two updates")
    batch_size: int = _settable(1024, _read_count, "steps in a minibatch, at most", low=2)
    epochs: int = _settable(1, _read_count, "passes over a rollout")
    learning_rate: tuple[float, float] = _settable(
        (3e-3, 1e-4), _read_schedule, "Adam's; a schedule falls in a line", high=1, may_be_zero=False
    )
    entropy: tuple[float, float] = _settable(
        (0.05, 0.002), _read_schedule, "the entropy bonus's weight; a schedule is exponential, unless it touches 0"
    )
    gamma: float = _settable(1.0, _read_number, "the discount for each of a seat's own moves", high=1)
    gae_lambda: float = _settable(0.8, _read_number, "GAE's lambda", high=1)
    clip_range: float = _settable(0.2, _read_number, "PPO's clipping of the probability ratio", may_be_zero=False)
    value_weight: float = _settable(0.5, _read_number, "the weight of the critic's loss")
    max_grad_norm: float = _settable(0.5, _read_number, "a gradient is clipped to this norm", may_be_zero=False)
    train_stall_limit: int | None = _settable(
        None, _read_stall_limit, "Memory's stall_limit in training, with two seats; more seats get more in proportion"
    )
    critic: tuple[int, ...] = _settable((64, 64), _read_widths, "the widths of the critic's layers")
    averaged_share: float = _settable(
        0.0, _read_number, "the agent is the mean of the weights over this last share of the budget", high=1
    )
    magnet_weight: float = _settable(
        0.0, _read_number, "the weight of a KL pull toward the magnet, a slowly moving copy"
    )
    magnet_rate: float = _settable(
        0.05, _read_number, "how far the magnet's weights move to the learner's at each update", high=1
    )
    random_start_share: float = _settable(0.0, _read_number, "the share of games that start with random moves", high=1)
    random_start_moves: int = _settable(
        6, _read_count, "those games get from 1 to this many, which are not learned from"
    )

    def settings(self) -> dict[str, Any]:
        """Return the fields that a user may set for this recipe's network, by name."""
        return {name: getattr(self, name) for name in MEANINGS if self._applies(name)}

    def _applies(self, setting: str) -> bool:
        """Tell whether a setting means anything for this recipe's network."""
        return not (self.recurrent and setting in _FEED_FORWARD_ONLY)

    def changed(self, settings: Mapping[str, object]) -> "Recipe":
        """Return a copy with these fields set, from values or from text, and checked."""
        settable = self.settings()
        for name in settings:
            if name not in MEANINGS:
                raise InputError(f"a recipe has no setting {name}")
            if name not in settable:
                raise InputError(
                    f"{name} is a setting of a feed-forward network, and {self.network} is a recurrent one"
                )

        values = {name: _READERS[name](name, value) for name, value in settings.items()}
        recipe = replace(self, **values)
        if recipe.n_games * recipe.rollout_steps < 2:
            raise InputError("n_games × rollout_steps must be at least 2")
        if recipe.recurrent and len(recipe.hidden) != 2:
            raise InputError(f"hidden must hold 2 widths for {self.network}: the recurrent part's, and the heads'")
        return recipe

    @property
    def minibatch_size(self) -> int:
        """The steps in a full minibatch, which cannot be more than a rollout has."""
        return min(self.batch_size, self.n_games * self.rollout_steps)

    def rates(self, progress: float) -> tuple[float, float]:
        """Return the learning rate and the entropy bonus's weight, once this share of the budget is spent."""
        return _linear_value(self.learning_rate, progress), _exponential_value(self.entropy, progress)

    def as_json(self) -> dict[str, Any]:
        """Return the recipe as a run folder stores it. `recipe_from_json` reads that."""
        fixed = {"recurrent": self.recurrent, "name": self.name, "steps": self.steps, "network": self.network}
        return fixed | self.settings()


_SETTABLE_FIELDS = [setting for setting in fields(Recipe) if setting.metadata]
_READERS = {setting.name: setting.metadata["read"] for setting in _SETTABLE_FIELDS}
MEANINGS = {setting.name: setting.metadata["meaning"] for setting in _SETTABLE_FIELDS}


def _linear_value(schedule: Schedule, progress: float) -> float:
    start, end = schedule
    return start + (end - start) * progress


def _exponential_value(schedule: Schedule, progress: float) -> float:
    start, end = schedule
    if start == 0 or end == 0:  # No exponential curve touches 0.
        return _linear_value(schedule, progress)
    return start * (end / start) ** progress


def raw_recipe(game: Game, self_play: bool, network: str) -> Recipe:
    """Return the recipe for a network on the raw observation of any game."""
    steps = 2_000_000
    # Mixed strategies need a large entropy bonus.
    if game.has_private_information or self_play:
        entropy = (0.2, 0.03)
    else:
        entropy = (0.05, 0.002)

    if network == OWN_RECURRENT:
        gamma = 1.0 if game.n_seats > 1 else 0.97
        return Recipe("raw-recurrent", steps, network, recurrent=True, n_games=256, entropy=entropy, gamma=gamma)

    recipe = Recipe("raw", steps, network, hidden=(128, 128), entropy=entropy)
    if self_play and game.has_private_information:  # Self-play converges to a mixed strategy only with averaging.
        return replace(recipe, name="raw-mixing", averaged_share=0.25, magnet_weight=0.2)
    return recipe


def recipe_value_text(value: object) -> str:
    """Write a field's value as `--set` takes it: widths with commas, and a schedule with a colon."""
    if not isinstance(value, tuple):
        return str(value).lower()
    holds_widths = isinstance(value[0], int)
    separator = "," if holds_widths else ":"
    return separator.join(str(number) for number in value)


def recipe_from_json(saved: Mapping[str, Any]) -> Recipe:
    """Read a stored recipe. Earlier formats have fewer fields, and name the `network` only if it is recurrent."""
    values = dict(saved)
    is_recurrent = values.pop("recurrent", "network" in values)
    if "stall_limit" in values:  # This is its name in earlier formats.
        values["train_stall_limit"] = values.pop("stall_limit")
    recipe = Recipe(
        name=values.pop("name"),
        steps=values.pop("steps"),
        network=values.pop("network", MEMORYLESS),
        recurrent=is_recurrent,
    )
    settings = {name: value for name, value in values.items() if recipe._applies(name)}
    return recipe.changed(settings)
