"""This module makes a run's config: the arguments of `train`, checked, and with their defaults filled in."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from throwdown_env.agents.agent_file import networks_of
from throwdown_env.agents.agent_like import AgentLike, OneOrMoreAgents
from throwdown_env.agents.names import names_code
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.network import Network
from throwdown_env.core.recipe import (
    MEANINGS,
    MEMORYLESS,
    MLP,
    OWN,
    OWN_NETWORKS,
    OWN_RECURRENT,
    Recipe,
    raw_recipe,
    recipe_from_json,
    recipe_value_text,
)
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.core.settings import named_settings, whole_number
from throwdown_env.errors import InputError
from throwdown_env.support.files import JsonObject, Tensors
from throwdown_env.support.shell import shell_words
from throwdown_env.training.arguments import read_network, read_opponents, with_home_expanded

if TYPE_CHECKING:
    from throwdown_env.agents.own_network import NetworkCode
    from throwdown_env.training.results import Callback

MAX_PAST_COPIES = 16
_NAMES_WITH_A_FLAG = ("steps", "seconds", "seed", "seeds", "jobs", "network", "device")


@dataclass(frozen=True)
class Config:
    """A config says what a run trains, against whom, and how."""

    # These fields never change once the run has started. They alone count for equality.
    game: Game
    opponents: tuple[str, ...]
    self_play: bool
    past_copies: int
    seed: int
    recipe: Recipe
    own_network: str | None = None  # as `file.py:name`. It is only a record, and is never loaded.

    # These may differ from one call of `train` to the next.
    code: "NetworkCode | None" = field(default=None, compare=False)  # of the user's own network
    objects: Mapping[str, AgentLike] = field(default_factory=dict, compare=False)  # opponents that are no text, by name
    # The user's code may be edited. This has the digest of each version that the run has trained, joined by "+".
    network_digest: str | None = field(default=None, compare=False)
    steps: int | None = field(default=None, compare=False)  # to train on top of those that are spent
    seconds: float | None = field(default=None, compare=False)  # likewise
    device: str = field(default="cpu", compare=False)
    snapshots: bool = field(default=False, compare=False)
    callback: "Callback | None" = field(default=None, compare=False)

    def agent(self, name: str) -> AgentLike:
        """Return the AGENT that an opponent's name stands for: the caller's object, or else the name itself."""
        return self.objects.get(name, name)

    @property
    def make_network(self) -> Callable[[Game, Tensors], Network]:
        """Return what makes a network that plays, from a game and this run's weights."""
        if self.code:
            return self.code.network
        networks = networks_of(self.game)
        if self.recipe.network == MEMORYLESS:
            return next(iter(networks.values()))  # The game's own feed-forward network comes first.
        return networks[self.recipe.network]

    @property
    def training_game(self) -> Game:
        """Return the game as the learner plays it: with no list of past moves in view, and the recipe's stall rule."""
        return _training_game(self.game.without_history, self.recipe)

    @property
    def needs_torch(self) -> bool:
        """Tell whether the network learns in torch. A plain stack of layers can learn in NumPy."""
        return self.recipe.recurrent or not getattr(self.make_network, "has_plain_layers", False)

    def agent_name(self, path: Path) -> str:
        """Return the AGENT that names a file which this run writes."""
        return f"{self.code.label}@{path}" if self.code else str(path)

    @property
    def evaluation_opponents(self) -> tuple[str, ...]:
        """Return the opponents that progress is measured against."""
        if self.game.n_seats == 1:
            return ()
        return self.opponents or self.game.usual_opponents

    @property
    def final_opponents(self) -> list[str]:
        """Return the opponents of the final table: the evaluation opponents, and the other handcrafted agents."""
        if not self.evaluation_opponents:
            return []
        names = [*self.evaluation_opponents, *spec_of(self.game).usual_agents]
        return list(dict.fromkeys(names))

    @property
    def names_code(self) -> bool:
        """Tell whether any opponent is a user's code."""
        return any(names_code(name, self.game) for name in self.opponents)

    def _opponent_flags(self) -> list[str]:
        words = []
        for name in self.opponents:
            words += ["--opponent", name]
        return words

    def command(self, folder: Path) -> list[str]:
        """Return the words of a command that starts this run, without its budget. See `fits_command_line`."""
        words = ["throwdown", "train", self.game.name, "--out", str(folder), "--seed", str(self.seed)]
        words += self._opponent_flags()
        if self.self_play:
            words.append("--self-play")
        if self.past_copies:
            words += ["--past-copies", str(self.past_copies)]
        words += ["--network", self.own_network or self.recipe.network]
        usual = _usual_recipe(self.game, self.self_play, self.recipe.network)
        for name, value in self.recipe.settings().items():
            if value != getattr(usual, name):
                words += ["--set", f"{name}={recipe_value_text(value)}"]
        return words

    @property
    def fits_command_line(self) -> bool:
        """Tell whether a command can name this run's opponents and network. It cannot name objects."""
        has_network_object = self.code is not None and not self.code.origin
        return not self.objects and not has_network_object

    def resume_command(self, folder: Path) -> str:
        """Say how to go on with this run. The command names all code again, since a run folder's is never loaded."""
        if not self.fits_command_line:
            return f"the same call of train, with out={str(folder)!r} and resume=True, and without steps or seconds"
        words = ["throwdown", "train", self.game.name]
        if self.names_code:
            words += self._opponent_flags()
        if self.code:
            words += ["--network", self.code.label]
        if self.device != "cpu":
            words += ["--device", self.device]
        words += ["--out", str(folder), "--resume"]
        return shell_words(*words)

    def as_json(self) -> JsonObject:
        """Return what `run.json` and the checkpoint store of this config."""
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
    def from_json(cls, saved: JsonObject) -> "Config":
        """Read what `as_json` returned. No code is loaded."""
        game = resolve_game(saved["game"])
        opponents = tuple(saved["opponents"])
        recipe = recipe_from_json(saved["recipe"])
        own_network = saved.get("own_network")
        if _is_for_own_network(recipe) != isinstance(own_network, str):
            raise ValueError("own_network does not fit the recipe")
        return cls(
            game=game,
            opponents=opponents,
            self_play=saved["self_play"],
            past_copies=saved["past_copies"],
            seed=saved["seed"],
            recipe=recipe,
            own_network=own_network,
            network_digest=saved.get("network_digest"),
        )


def _is_for_own_network(recipe: Recipe) -> bool:
    return recipe.network in (OWN, OWN_RECURRENT)


def _training_game(game: Game, recipe: Recipe) -> Game:
    """Return the game with the recipe's shorter stall rule, or the very same object if that does not apply."""
    spec = spec_of(game)
    if not spec.has("training"):
        return game
    return spec.training().training_game(game, recipe)


def _usual_recipe(game: Game, self_play: bool, network: str | None) -> Recipe:
    """Return the recipe that this game and network have if the caller changes nothing."""
    name = (network or "").lower()
    spec = spec_of(game)
    is_games_own = spec.has("training") and name in spec.training().networks
    if name in (MLP, OWN, OWN_RECURRENT) and not is_games_own:
        return raw_recipe(game, self_play, name)  # These networks take any game's raw observation.
    if spec.has("training"):  # The game's own recipes know its networks, and refuse other names.
        return spec.training().recipe(game, self_play, network)
    if network:
        raise InputError(f"unknown network {network!r}. Choose from: {MLP}{OWN_NETWORKS}")
    return raw_recipe(game, self_play, MLP)


def recipe_settings(pairs: Collection[tuple[str, object]], game: Game) -> dict[str, Any]:
    """Return the pairs' values under the recipe's proper keys. Unknown and repeated keys are refused."""
    for name, value in pairs:
        if name in _NAMES_WITH_A_FLAG:
            raise InputError(f"{name} has a flag of its own: --{name} {value}")
        if name in game.meanings():
            message = f"{name} is a setting of the game, so it goes into GAME: {spec_of(game).name}:{name}=..."
            if name == "stall_limit":
                message += "; the recipe's is train_stall_limit"
            raise InputError(message)
    return named_settings(pairs, MEANINGS, "recipe")


def _changed_recipe(recipe: Recipe, settings: Mapping[str, object], game: Game) -> Recipe:
    """Return the recipe with the caller's settings. Refuse those that would have no effect."""
    settings = recipe_settings(settings.items(), game)
    if _is_for_own_network(recipe):
        sizes = sorted(settings.keys() & {"hidden", "critic"})
        if sizes:
            raise InputError(f"{sizes[0]} sizes a built-in network; your own has its sizes in its code")
    recipe = recipe.changed(settings)
    asks_for_stall_limit = "train_stall_limit" in settings and bool(recipe.train_stall_limit)
    if asks_for_stall_limit and _training_game(game, recipe) is game:
        raise InputError(f"train_stall_limit does not apply: {game.name} has no stall rule that training may shorten")
    return recipe


def make_config(
    game: Game,
    saved: Config | None = None,
    *,
    opponent: OneOrMoreAgents | None = None,
    self_play: bool = False,
    past_copies: int | None = None,
    seed: int | None = None,
    network: str | type | None = None,
    recipe: Mapping[str, object] | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    device: str = "cpu",
    snapshots: bool = False,
    callback: "Callback | None" = None,
) -> Config:
    """Make a config from the arguments of `train`. To resume, they must agree with `saved`, which gives the rest."""
    if saved and game != saved.game:
        raise InputError(f"cannot resume with another game: the run plays {saved.game.name}, not {game.name}")
    opponents, objects = read_opponents(opponent, game)
    network_name, code = read_network(network)
    settings = recipe or {}

    if saved:
        _require_same_code(saved, opponents, code)
        _require_same_settings(saved, opponents, self_play, past_copies, seed, network_name, settings)
        config = saved
    else:
        if game.n_seats == 1 and (opponents or self_play):
            raise InputError(f"{game.name} has one seat, so it takes neither --opponent nor --self-play")
        past_copies = whole_number("--past-copies", past_copies or 0, 0, MAX_PAST_COPIES)
        if past_copies and not self_play:
            raise InputError("--past-copies goes with --self-play")
        if not opponents and not self_play and game.n_seats > 1:
            opponents = game.usual_opponents
        usual_recipe = _usual_recipe(game, self_play, network_name)
        config = Config(
            game=game,
            opponents=opponents,
            self_play=self_play,
            past_copies=past_copies,
            recipe=_changed_recipe(usual_recipe, settings, game),
            seed=seed_or_drawn(seed),
            own_network=code.label if code else None,
        )

    return replace(
        config,
        code=code,
        objects=objects,
        steps=steps,
        seconds=seconds,
        device=device,
        snapshots=snapshots,
        callback=callback,
    )


def _class_name(label: str) -> str:
    return label.rpartition(":")[2]


def _require_same_code(saved: Config, opponents: tuple[str, ...], code: "NetworkCode | None") -> None:
    """Refuse to resume unless the caller names the run's code again. A run folder's is never loaded."""
    if not opponents and saved.names_code:
        raise InputError(
            f"this run's opponents include code ({', '.join(saved.opponents)}); "
            "to let it run, name each again with --opponent"
        )
    if not saved.own_network:
        return
    if not code:
        raise InputError(
            f"this run trains someone's own network ({saved.own_network}); to let its code run, name it with --network"
        )
    # The file may have moved. The weights' shapes are checked as they are restored.
    if _class_name(code.label) != _class_name(saved.own_network):
        raise InputError(f"cannot resume with another network: the run has {saved.own_network}, not {code.label}")


def _require_same(flag: str, given: object, saved: object) -> None:
    if given != saved:
        raise InputError(f"cannot resume with another recipe: the run has {flag} {saved}, not {given}")


def _require_same_settings(
    saved: Config,
    opponents: tuple[str, ...],
    self_play: bool,
    past_copies: int | None,
    seed: int | None,
    network: str | None,
    settings: Mapping[str, object],
) -> None:
    """Refuse each argument that is given and differs from the saved run's. An invalid one is refused first."""
    if network:
        network = _usual_recipe(saved.game, saved.self_play, network).network  # That is its proper spelling.
    recipe = _changed_recipe(saved.recipe, settings, saved.game)

    if opponents:
        saved_opponents = [with_home_expanded(name) for name in saved.opponents]
        _require_same("--opponent", sorted(opponents), sorted(saved_opponents))
    if self_play:
        _require_same("--self-play", self_play, saved.self_play)
    if past_copies is not None:
        _require_same("--past-copies", past_copies, saved.past_copies)
    if seed is not None:
        _require_same("--seed", seed, saved.seed)
    if network is not None:
        _require_same("--network", network, saved.recipe.network)
    for name in recipe.settings():
        given_text = recipe_value_text(getattr(recipe, name))
        saved_text = recipe_value_text(getattr(saved.recipe, name))
        _require_same(name, given_text, saved_text)
