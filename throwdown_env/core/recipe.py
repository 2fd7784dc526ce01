"""A recipe: the hyperparameters of a training run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from numbers import Number
from typing import Any

from throwdown_env.core.game import Game
from throwdown_env.core.settings import finite_number, is_unset, items, whole_number
from throwdown_env.errors import InputError

Schedule = tuple[float, float]  # at the start and at the end of the budget

MEMORYLESS = "memoryless"  # the game's own feed-forward network
MLP, OWN, OWN_RECURRENT = "mlp", "own", "own-recurrent"  # on the raw observation of any game
OTHER_NETWORKS = f", {MLP}; or give your own as file.py:name"  # ends a list of a game's networks
_FEED_FORWARD_ONLY = (
    "critic",
    "averaged_share",
    "magnet_weight",
    "magnet_rate",
    "random_start_share",
    "random_start_moves",
)
_MOST_LAYERS, _WIDEST_LAYER, _MOST_STEPS, _MOST_STALL_TURNS = 32, 16_384, 10**9, 10_000


def _number(name: str, value: Any, high: float | None = None, may_be_zero: bool = True) -> float:
    number = finite_number(name, value)
    if number < 0 or (number == 0 and not may_be_zero) or number > (high or 1e30):
        allowed = ("at least 0" if may_be_zero else "above 0") + (f" and at most {high}" if high else "")
        raise InputError(f"{name} must be {allowed}, not {number}")
    return float(number)


def _schedule(name: str, value: Any, high: float | None = None, may_be_zero: bool = True) -> Schedule:
    ends = value.split(":") if isinstance(value, str) else [value] if isinstance(value, Number) else items(name, value)
    if len(ends) not in (1, 2) or (isinstance(value, str) and "," in value):
        raise InputError(f"{name} must be a number, or a start and an end as in {name}=0.2:0.05, not {value!r}")
    start, end = (_number(name, each, high) for each in (ends[0], ends[-1]))
    if not (start or end or may_be_zero):
        raise InputError(f"{name} must be above 0 at its start or its end")
    return start, end


def _widths(name: str, value: Any) -> tuple[int, ...]:
    widths = (
        [value] if isinstance(value, Number) else items(name, value.replace(",", " ") if type(value) is str else value)
    )
    if not 1 <= len(widths) <= _MOST_LAYERS:
        raise InputError(f"{name} must hold 1 to {_MOST_LAYERS} widths, as in {name}=64,64")
    return tuple(whole_number(f"a width in {name}", each, 1, _WIDEST_LAYER) for each in widths)


def _count(name: str, value: Any, low: int = 1) -> int:
    return whole_number(name, value, low, _MOST_STEPS)


def _count_or_none(name: str, value: Any) -> int | None:
    return None if is_unset(value) else whole_number(name, value, 2, _MOST_STALL_TURNS)


def _settable(default: Any, read: Callable[..., Any], meaning: str, **limits: Any) -> Any:
    return field(default=default, metadata={"read": partial(read, **limits), "meaning": meaning})


@dataclass(frozen=True)
class Recipe:
    name: str
    steps: int  # the budget when none is given
    network: str = MEMORYLESS
    recurrent: bool = False
    hidden: tuple[int, ...] = _settable(
        (64, 64), _widths, "the widths of the actor's layers; if recurrent, of that part and then of both heads"
    )
    n_games: int = _settable(512, _count, "games played at once")
    rollout_steps: int = _settable(16, _count, "learner steps in each of them between two updates")
    batch_size: int = _settable(1024, _count, "steps in a minibatch, at most", low=2)
    epochs: int = _settable(1, _count, "passes over a rollout")
    learning_rate: tuple[float, float] = _settable(
        (3e-3, 1e-4), _schedule, "Adam's; a schedule falls in a line", high=1, may_be_zero=False
    )
    entropy: tuple[float, float] = _settable(
        (0.05, 0.002), _schedule, "the entropy bonus's weight; a schedule is exponential, unless it touches 0"
    )
    gamma: float = _settable(1.0, _number, "the discount for each of a seat's own moves", high=1)
    gae_lambda: float = _settable(0.8, _number, "GAE's lambda", high=1)
    clip_range: float = _settable(0.2, _number, "PPO's clipping of the probability ratio", may_be_zero=False)
    value_weight: float = _settable(0.5, _number, "the weight of the critic's loss")
    max_grad_norm: float = _settable(0.5, _number, "a gradient is clipped to this norm", may_be_zero=False)
    train_stall_limit: int | None = _settable(None, _count_or_none, "the stall rule in training, for each two seats")
    critic: tuple[int, ...] = _settable((64, 64), _widths, "the widths of the critic's layers")
    averaged_share: float = _settable(
        0.0, _number, "the agent is the mean of the weights over this last share of the budget", high=1
    )
    magnet_weight: float = _settable(0.0, _number, "the weight of a KL pull toward the magnet, a slowly moving copy")
    magnet_rate: float = _settable(
        0.05, _number, "how far the magnet's weights move to the learner's at each update", high=1
    )
    random_start_share: float = _settable(0.0, _number, "the share of games that start with random moves", high=1)
    random_start_moves: int = _settable(6, _count, "those games get from 1 to this many, which are not learned from")

    def settings(self) -> dict[str, Any]:
        """The fields that a user may set."""
        return {name: getattr(self, name) for name in MEANINGS if not (self.recurrent and name in _FEED_FORWARD_ONLY)}

    def changed(self, settings: Mapping[str, Any]) -> "Recipe":
        """With these fields set, from values or text, and checked."""
        readers = {each.name: each.metadata["read"] for each in fields(self) if each.metadata}
        for name in settings.keys() - self.settings():
            raise InputError(f"{name} is a setting of a feed-forward network, and {self.network} is a recurrent one")
        recipe = replace(self, **{name: readers[name](name, value) for name, value in settings.items()})
        if recipe.n_games * recipe.rollout_steps < 2:
            raise InputError("n_games × rollout_steps must be at least 2")
        if recipe.recurrent and len(recipe.hidden) != 2:
            raise InputError(f"hidden must hold 2 widths for {self.network}: the recurrent part's, and the heads'")
        return recipe

    @property
    def minibatch_size(self) -> int:
        return min(self.batch_size, self.n_games * self.rollout_steps)

    def rates(self, progress: float) -> tuple[float, float]:
        """The learning rate and the entropy bonus's weight, with this share of the budget spent."""
        (rate, last_rate), (first, last) = self.learning_rate, self.entropy
        entropy = first * (last / first) ** progress if first and last else first + (last - first) * progress
        return rate + (last_rate - rate) * progress, entropy

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("recurrent", "name", "steps", "network", *self.settings())}


MEANINGS = {each.name: each.metadata["meaning"] for each in fields(Recipe) if each.metadata}


def raw_recipe(game: Game, self_play: bool, network: str) -> Recipe:
    """For a network on the raw observation. Mixed strategies need a large entropy bonus, and averaging to converge."""
    is_mixing = self_play and game.has_private_information
    entropy = (0.2, 0.03) if game.has_private_information or self_play else (0.05, 0.002)
    if network == OWN_RECURRENT:
        gamma = 1.0 if game.n_seats > 1 else 0.97
        return Recipe("raw-recurrent", 2_000_000, network, recurrent=True, n_games=256, entropy=entropy, gamma=gamma)
    recipe = Recipe("raw", 2_000_000, network, hidden=(128, 128), entropy=entropy)
    return replace(recipe, name="raw-mixing", averaged_share=0.25, magnet_weight=0.2) if is_mixing else recipe


def setting_as_text(value: Any) -> str:
    """A field's value as `--set` takes it."""
    if isinstance(value, tuple):
        return ("," if isinstance(value[0], int) else ":").join(map(str, value))
    return str(value).lower()


def recipe_from_json(saved: Mapping[str, Any]) -> Recipe:
    """Also as earlier formats stored it: with fewer fields, and with `network` only if it is recurrent."""
    values = dict(saved)
    is_recurrent = values.pop("recurrent", "network" in values)
    if "stall_limit" in values:
        values["train_stall_limit"] = values.pop("stall_limit")
    recipe = Recipe(values.pop("name"), values.pop("steps"), values.pop("network", MEMORYLESS), is_recurrent)
    return recipe.changed({name: values[name] for name in values if not (is_recurrent and name in _FEED_FORWARD_ONLY)})
