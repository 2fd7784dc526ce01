"""The config of a run: the arguments of `train`, checked, with their defaults filled in."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from throwdown_env.agents.agent_file import networks_of
from throwdown_env.agents.lookup import name_of
from throwdown_env.agents.names import (
    BEST_RESPONSE,
    BestResponseName,
    BuiltinName,
    CodeName,
    names_code,
    read_agent_name,
)
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.network import Network
from throwdown_env.core.recipe import (
    MEANINGS,
    MEMORYLESS,
    MLP,
    OTHER_NETWORKS,
    OWN,
    OWN_RECURRENT,
    Recipe,
    raw_recipe,
    recipe_from_json,
    setting_as_text,
)
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.core.settings import named_settings, whole_number
from throwdown_env.errors import InputError, require_extra
from throwdown_env.support.files import Tensors

if TYPE_CHECKING:
    from throwdown_env.agents.own_network import NetworkCode

MAX_PAST_COPIES = 16


@dataclass(frozen=True)
class Config:
    """The fields that count for equality never change once the run has started."""

    game: Game
    opponents: tuple[str, ...]
    self_play: bool
    past_copies: int
    seed: int
    recipe: Recipe
    own_network: str | None = None  # as `file.py:name`. It is only a record: the caller names the code.
    code: "NetworkCode | None" = field(default=None, compare=False)
    objects: Mapping[str, Any] = field(default_factory=dict, compare=False)  # the opponents that are no text, by name
    network_digest: str | None = field(default=None, compare=False)  # of the user's own, whose code may be edited
    steps: int | None = field(default=None, compare=False)  # more of them, as of this call
    seconds: float | None = field(default=None, compare=False)
    device: str = field(default="cpu", compare=False)
    snapshots: bool = field(default=False, compare=False)
    callback: Callable[[Any], Any] | None = field(default=None, compare=False)

    def agent(self, name: str) -> Any:
        return self.objects.get(name, name)

    @property
    def network(self) -> Callable[[Game, Tensors], Network]:
        if self.code:
            return self.code.network
        known, name = networks_of(self.game), self.recipe.network
        return next(iter(known.values())) if name == MEMORYLESS else known[name]

    @property
    def training_game(self) -> Game:
        return _training_game(self.game.without_history, self.recipe)  # A network must not be shown the past.

    @property
    def needs_torch(self) -> bool:
        return self.recipe.recurrent or not getattr(self.network, "is_layers", False)

    def agent_name(self, path: Path) -> str:
        """The AGENT of a file that this run writes."""
        return f"{self.code.label}@{path}" if self.code else str(path)

    @property
    def evaluation_opponents(self) -> tuple[str, ...]:
        """The opponents that progress is measured against."""
        return () if self.game.n_seats == 1 else self.opponents or self.game.usual_opponents

    @property
    def final_opponents(self) -> list[str]:
        """Those of the final table: the evaluation opponents, and the other handcrafted agents."""
        names = self.evaluation_opponents
        return list(dict.fromkeys([*names, *spec_of(self.game).usual_agents])) if names else []

    @property
    def names_code(self) -> bool:
        return any(names_code(name, self.game) for name in self.opponents)

    def command(self, folder: Path) -> list[str]:
        """The words of a command that starts this run, without its budget."""
        words = ["throwdown", "train", self.game.name, "--out", str(folder), "--seed", str(self.seed)]
        words += [word for name in self.opponents for word in ("--opponent", name)] + ["--self-play"] * self.self_play
        words += ["--past-copies", str(self.past_copies)] * bool(self.past_copies)
        words += ["--network", self.own_network or self.recipe.network]
        usual = _usual_recipe(self.game, self.self_play, self.recipe.network)
        for name, value in self.recipe.settings().items():
            if value != getattr(usual, name):
                words += ["--set", f"{name}={setting_as_text(value)}"]
        return words

    def resume_command(self, folder: Path) -> str:
        if self.objects or (self.code and not self.code.origin):
            return f"the same call of train, with out={str(folder)!r} and resume=True"
        code = [word for name in self.opponents if self.names_code for word in ("--opponent", name)]
        code += ["--network", self.code.label] if self.code else []
        return shlex.join(["throwdown", "train", self.game.name, *code, "--out", str(folder), "--resume"])

    def as_json(self) -> dict[str, Any]:
        return {
            "game": self.game.name,
            "settings": self.game.settings(),
            "opponents": self.opponents,
            "self_play": self.self_play,
            "past_copies": self.past_copies,
            "seed": self.seed,
            "recipe": self.recipe.as_json(),
            "own_network": self.own_network,
            "network_digest": self.network_digest,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Config":
        game, opponents = resolve_game(saved["game"]), tuple(saved["opponents"])
        recipe, own_network = recipe_from_json(saved["recipe"]), saved.get("own_network")
        if (recipe.network in (OWN, OWN_RECURRENT)) != isinstance(own_network, str):
            raise ValueError("own_network does not fit the recipe")
        fixed = game, opponents, saved["self_play"], saved["past_copies"], saved["seed"], recipe, own_network
        return cls(*fixed, network_digest=saved.get("network_digest"))


def _expanded(text: str) -> str:
    """`~/file.py:name` is the same opponent whether or not a shell has expanded it."""
    return os.path.expanduser(text.strip())


def _spelled_out(text: str, game: Game) -> str:
    meant = read_agent_name(text, game)
    if isinstance(meant, BestResponseName):
        return f"{BEST_RESPONSE}:{_spelled_out(meant.target, game)}"
    return meant.label if isinstance(meant, BuiltinName) else str(meant) if isinstance(meant, Path) else _expanded(text)


def _read_opponents(given: Any, game: Game) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Their names, checked and properly spelled, and by name those that are objects. These count as code."""
    names: list[str] = []
    objects: dict[str, Any] = {}
    for each in [] if given is None else given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, str | os.PathLike):
            names.append(_spelled_out(os.fspath(each), game))
        else:
            names.append(f"<object {len(objects) + 1}>:" + re.sub(r"\W|^(?=\d)", "_", name_of(each), flags=re.ASCII))
            objects[names[-1]] = each
    return tuple(names), objects


def _read_network(given: Any) -> tuple[str | None, "NetworkCode | None"]:
    """The network's name in a recipe, and its code if it is the user's own."""
    if isinstance(given, str):
        source, colon, name = (part.strip() for part in _expanded(given).rpartition(":"))
        if name.lower() in (OWN, OWN_RECURRENT) and not colon:
            raise InputError("name your own network by its class, as in file.py:MyNetwork")
        if not colon and not name.endswith(".py"):
            return name, None
        if not (source and name.isidentifier()):
            raise InputError(f"the network {given} must end in the name of a class, as in file.py:MyNetwork")
        given = CodeName(source, name)
    if given is None:
        return None, None
    require_extra("train", "A network of your own", "torch")
    from throwdown_env.agents.own_network import network_code

    code = network_code(given)
    return code.network_name, code


def _usual_recipe(game: Game, self_play: bool, network: str | None) -> Recipe:
    if (name := (network or "").lower()) in (MLP, OWN, OWN_RECURRENT):
        return raw_recipe(game, self_play, name)
    if spec_of(game).has("training"):
        return spec_of(game).training().recipe(game, self_play, network)
    if network:
        raise InputError(f"unknown network {network!r}. Choose from: {OTHER_NETWORKS.removeprefix(', ')}")
    return raw_recipe(game, self_play, MLP)


def recipe_settings(pairs: Collection[tuple[str, Any]], game: Game) -> dict[str, Any]:
    """The pairs under their proper keys. Unknown and repeated keys are refused."""
    for name, value in pairs:
        if name in ("steps", "seconds", "seed", "seeds", "jobs", "network", "device"):
            raise InputError(f"{name} has a flag of its own: --{name} {value}")
        if name in game.meanings():
            advice = "; the recipe's is train_stall_limit" * (name == "stall_limit")
            raise InputError(
                f"{name} is a setting of the game, so it goes into GAME: {spec_of(game).name}:{name}=...{advice}"
            )
    return named_settings(pairs, MEANINGS, "recipe")


def _training_game(game: Game, recipe: Recipe) -> Game:
    return spec_of(game).training().training_game(game, recipe) if spec_of(game).has("training") else game


def _changed(recipe: Recipe, settings: Mapping[str, Any], game: Game) -> Recipe:
    settings = recipe_settings(settings.items(), game)
    for name in sorted(settings.keys() & {"hidden", "critic"}) if recipe.network in (OWN, OWN_RECURRENT) else ():
        raise InputError(f"{name} sizes a built-in network; your own has its sizes in its code")
    recipe = recipe.changed(settings)
    if "train_stall_limit" in settings and recipe.train_stall_limit and _training_game(game, recipe) is game:
        raise InputError(f"train_stall_limit does not apply: {game.name} has no stall rule that training may shorten")
    return recipe


def make_config(
    game: Game,
    saved: Config | None = None,
    *,
    opponent: Any = None,
    self_play: bool = False,
    past_copies: int | None = None,
    seed: int | None = None,
    network: Any = None,
    recipe: Mapping[str, Any] | None = None,
    **options: Any,
) -> Config:
    """From the arguments of `train`. To resume, they must agree with the `saved` config, which gives the rest."""
    if saved and game != saved.game:
        raise InputError(f"cannot resume with another game: the run plays {saved.game.name}, not {game.name}")
    names, objects = _read_opponents(opponent, game)
    network, code = _read_network(network)
    if saved:
        _require_same_code(saved, names, code)
        _require_same_settings(saved, names, self_play, past_copies, seed, network, recipe or {})
        return replace(saved, code=code, objects=objects, **options)
    if game.n_seats == 1 and (names or self_play):
        raise InputError(f"{game.name} has one seat, so it takes neither --opponent nor --self-play")
    if (past_copies := whole_number("--past-copies", past_copies or 0, 0, MAX_PAST_COPIES)) and not self_play:
        raise InputError("--past-copies goes with --self-play")
    if not names and not self_play and game.n_seats > 1:
        names = game.usual_opponents
    chosen = _changed(_usual_recipe(game, self_play, network), recipe or {}, game)
    fixed = game, names, self_play, past_copies, seed_or_drawn(seed), chosen, code and code.label
    return Config(*fixed, code, objects, **options)


def _class_name(label: str) -> str:
    return label.rpartition(":")[2]


def _require_same_code(saved: Config, names: tuple[str, ...], code: "NetworkCode | None") -> None:
    if not names and saved.names_code:  # Only the caller may name code, never a file.
        raise InputError(
            f"this run's opponents include code ({', '.join(saved.opponents)}); "
            "to let it run, name each again with --opponent"
        )
    if saved.own_network and not code:
        raise InputError(
            f"this run trains someone's own network ({saved.own_network}); to let its code run, name it with --network"
        )
    # The file may have moved. The weights' shapes are checked as they are restored.
    if code and saved.own_network and _class_name(code.label) != _class_name(saved.own_network):
        raise InputError(f"cannot resume with another network: the run has {saved.own_network}, not {code.label}")


def _require_same_settings(
    saved: Config,
    names: tuple[str, ...],
    self_play: bool,
    past_copies: int | None,
    seed: int | None,
    network: str | None,
    settings: Mapping[str, Any],
) -> None:
    game = saved.game
    given = {
        "--opponent": (sorted(names) or None, sorted(map(_expanded, saved.opponents))),
        "--self-play": (self_play or None, saved.self_play),
        "--past-copies": (past_copies, saved.past_copies),
        "--seed": (seed, saved.seed),
        "--network": (network and _usual_recipe(game, saved.self_play, network).network, saved.recipe.network),
    }
    recipe = _changed(saved.recipe, settings, game)
    for name in recipe.settings():
        given[name] = setting_as_text(getattr(recipe, name)), setting_as_text(getattr(saved.recipe, name))
    for flag, (wanted, used) in given.items():
        if wanted is not None and wanted != used:
            raise InputError(f"cannot resume with another recipe: the run has {flag} {used}, not {wanted}")
