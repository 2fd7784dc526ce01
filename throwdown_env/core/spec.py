"""A game fills in these interfaces. Its spec loads each part on first use, so `import throwdown_env` stays quick."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from re import Pattern
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from throwdown_env.errors import InputTypeError

if TYPE_CHECKING:
    from jax import Array as JaxArray
    from torch import nn

    from throwdown_env.core.canvas import Picture
    from throwdown_env.core.game import Game
    from throwdown_env.core.network import Network
    from throwdown_env.core.policy import Policy, RecurrentPolicy
    from throwdown_env.core.recipe import Recipe
    from throwdown_env.core.scene import Notes, Scene
    from throwdown_env.core.solving import Solver

Array = np.ndarray
G = TypeVar("G", bound="Game")
G_contra = TypeVar("G_contra", bound="Game", contravariant=True)
Part = Literal["solver", "resampling", "scene", "paint", "text", "training", "picker", "jax", "openspiel"]
# What a message calls a part, where its name does not serve.
_WORDS_FOR_PART = {"scene": "frames", "paint": "pictures", "text": "text for language models", "jax": "rules in JAX"}


class MissingPartError(InputTypeError):
    """The game lacks an optional part. It is a `TypeError`, on which SB3's `make_vec_env` does without frames."""


class Rules(NamedTuple):
    """These are a game's kernels, each for one game. `state` is its row, and `mask` the mover's legal actions.

    Python calls the first three too, so each is a `small_kernel`. The other two may be `inlined`. `OVER` is in
    `game.py`, and `NONE` in `kernels/sampling.py`.

    Attributes:
        deal: `(setup, state, mask, streams, game)` starts a game in a row that may hold an old one, so it writes all
            of `state` and `mask`, except for what `Game.arrangement` always fixes: that it must leave as it is. Of the
            rules, only this kernel may use chance: it passes `streams` and `game`, the index of its own stream, to
            `below` or `fraction` of `kernels/rng.py`.
        move: `(setup, state, mask, rewards, action)` plays a legal action, and adds to `rewards`, by seat. At the end
            it sets `OVER` and leaves `mask` all zero. It returns whether it may have ended the game, or changed any
            points or rewards. True is always safe.
        observe: `(offsets, state, seat, out)` writes what the seat may know into `out`, which holds zeros.
        update: For speed: `(offsets, state, out)` turns the last mover's observation into the new mover's. It returns
            false to have `observe` called instead, as it must after a deal, when `out` is of the old game.
        choose: For speed: `(setup, style, state, mask, notes, streams, game)` returns the move of the handcrafted
            agent with that `style`, or `NONE` for a uniform one. A test must show that it plays as its policy does.
            It may keep `notes` from move to move: `state_width` int32, which are stale if the first is 0.
    """

    deal: Callable[[Any, Array, Array, Array, int], None]
    move: Callable[[Any, Array, Array, Array, int], bool]
    observe: Callable[[Any, Array, int, Array], None]
    update: Callable[[Any, Array, Array], bool] | None = None
    choose: Callable[[Any, int, Array, Array, Array, Array, int], int] | None = None


class FittingStates(NamedTuple):
    """These states were made to fit observations."""

    rows: Array
    masks: Array
    is_possible: Array  # which of them are positions that the kernels can safely play


class Resampling(Protocol[G_contra]):
    """This makes states that fit what a seat knows, for `States.resample` and `sample_states`."""

    def resample(self, game: G_contra, rows: Array, masks: Array, seats: Array, generator: np.random.Generator) -> None:
        """Deal again, in place, what each row's seat has not seen."""

    def from_observations(self, game: G_contra, observations: Array, generator: np.random.Generator) -> FittingStates:
        """Return a state that fits each observation. Refuse a view that shows too little, as one without recall."""

    def could_observe(self, game: G_contra, observations: Array) -> bool | None:
        """Tell whether all of these observations can occur, in a view that `from_observations` refuses.

        In other views, return `None`: the caller then finds out by sampling states.
        """


class Text(Protocol[G_contra]):
    """This puts the game into words for a language model. It says only what the seat's observations show."""

    MOVE: Pattern[str]  # finds a move in a reply

    def spelled(self, move: str) -> str:
        """Return one spelling for all that `MOVE` finds of the same move."""

    def example(self, game: G_contra) -> str:
        """Return a move, to show the form of an answer."""

    def rules(self, game: G_contra, seat: int) -> list[str]:
        """Explain the game to a seat."""

    def news(self, game: G_contra, before: Array, action: int, after: Array, seat: int) -> list[str]:
        """Tell what the seat sees of a move, between two state rows."""

    def situation(self, game: G_contra, state: Array, seat: int) -> list[str]:
        """Describe the position, as the seat knows it."""


def _same_game(game: "Game", recipe: "Recipe") -> "Game":
    return game


class Training(NamedTuple):
    """These are the game's own networks and hyperparameters. Without them, `train` uses a plain MLP.

    Attributes:
        networks: By the name that agent files store. The recipe `memoryless` trains the first. A game that has
            recipes of its own for `mlp` lists that too.
        recipe: Makes the recipe from the game, whether it is self-play, and the value of `--network` if any.
        training_game: Returns a variant of the game that has the same best moves, and is quicker to learn.
    """

    networks: Mapping[str, type["Network"]]
    recipe: Callable[[Any, bool, str | None], "Recipe"]
    training_game: Callable[[Any, "Recipe"], "Game"] = _same_game


class JaxRules(Protocol[G_contra]):
    """These are the rules in JAX, for one game.

    A position is the game's own named tuple of arrays, which has at least `mover`, `over` and `points`.
    """

    @property
    def AGENTS(self) -> Mapping[str, Callable[..., "JaxArray"]]:
        """These are the handcrafted agents, each a function from the game and a position to probabilities."""

    def deal(self, game: G_contra, key: "JaxArray") -> Any:
        """Return the position at the start of a game."""

    def lay(self, game: G_contra, position: Any, given: Mapping[str, Any]) -> Any:
        """Return a dealt position with what the options of `reset` fix."""

    def legal(self, game: G_contra, position: Any) -> "JaxArray":
        """Return the mask of the seat to move."""

    def move(self, game: G_contra, position: Any, action: "JaxArray") -> tuple[Any, "JaxArray"]:
        """Return the next position, and every seat's reward."""

    def observe(self, game: G_contra, position: Any, seat: "JaxArray") -> "JaxArray":
        """Return the seat's observation."""

    def worst_rest(self, game: G_contra, position: Any, seat: "JaxArray") -> "JaxArray":
        """Return a lower bound on the reward that the seat gets in the rest of the game, however it is played."""


class Preset(NamedTuple):
    """A preset has the settings that a name such as `pairing-hidden` stands for, and tells users what they are for."""

    purpose: str
    settings: Mapping[str, Any] = {}


class AgentSetting(NamedTuple):
    """A handcrafted agent's setting is a whole number from 0 on, as in `forgetful:span=6`."""

    default: int
    highest: int


class AgentSpec(NamedTuple):
    """This describes a handcrafted agent, as `throwdown list` shows it.

    One that `needs_solver` is slow or refused in a large game, so it plays only where it is named.
    """

    plays: str
    settings: Mapping[str, AgentSetting] = {}
    needs_solver: bool = False


RANDOM = AgentSpec("any legal move, uniformly")


class GameSpec(ABC, Generic[G]):
    """A spec provides the parts of one version of one game.

    Only the abstract methods are required; a command that needs another says so.

    Attributes:
        name: Such as "memory". It must be one of the presets too.
        presets: By the name with which a GAME begins.
        agents: The handcrafted agents, in the order in which they are listed.
        version: The env version.
        weights: A folder with `PRESET.safetensors` for each preset that has a trained agent, `ppo`.
        is_simultaneous: Whether its two seats choose at the same time. They still move in strict turn, and `player_1`
            is shown nothing of the move that `player_0` has just made.
    """

    name: ClassVar[str]
    presets: ClassVar[Mapping[str, Preset]]
    agents: ClassVar[Mapping[str, AgentSpec]]
    version: ClassVar[int] = 0
    weights: ClassVar[Path | None] = None
    is_simultaneous: ClassVar[bool] = False

    @abstractmethod
    def game(self) -> type[G]:
        """Return the class of its settings."""

    @abstractmethod
    def rules(self) -> Rules:
        """Return its kernels."""

    @abstractmethod
    def agent(self, game: G, name: str, settings: Mapping[str, int]) -> "Policy | RecurrentPolicy":
        """Make one of `agents`, other than `random`."""

    def solver(self, game: G) -> "Solver[G]":
        """Make the solver, which gives values, the oracle, `optimal` and best responses."""
        raise self._lacks("solver")

    def resampling(self) -> Resampling[G]:
        """Return what deals the hidden cards again, for search."""
        raise self._lacks("resampling")

    def scene(self, game: G, state: Array, seat: int | None, in_person: bool = False) -> "Scene":
        """Return what a seat may know of a state row, or with `None` a spectator. `in_person` is for a human player."""
        raise self._lacks("scene")

    def paint(self, scene: Any, notes: "Notes") -> "Picture":
        """Paint a picture of one of this game's scenes."""
        raise self._lacks("paint")

    def text(self) -> Text[G]:
        """Return the game's words for a language model."""
        raise self._lacks("text")

    def warning_for_text(self, game: G) -> str | None:
        """Say what makes these settings costly for a language model, if anything."""
        return None

    def training(self) -> Training:
        """Return the game's own networks and recipes."""
        raise self._lacks("training")

    def torch_module(self, game: G, recipe: "Recipe") -> "nn.Module":
        """Make a module from features to logits and values, for a feed-forward network that is more than ReLU layers.

        Its `state_dict`, without `critic.*`, is the network's weights.
        """
        raise self._lacks("training")

    def picker(self, game: G, function: Callable[..., Any], name: str) -> "Policy":
        """Turn a picker, which is a user's plain function from piece values to a choice, into a policy."""
        raise self._lacks("picker")

    def jax(self) -> JaxRules[G]:
        """Return the rules in JAX, which `adapters.jax` plays."""
        raise self._lacks("jax")

    def openspiel(self) -> Any:
        """Return a subclass of `adapters.openspiel_state.GameState`. The game needs a setting `reward`."""
        raise self._lacks("openspiel")

    def sb3_policies(self) -> Mapping[str, type]:
        """Return its own policies for Stable-Baselines3, by name."""
        return {}

    def has(self, part: Part) -> bool:
        """Tell whether the game has this optional part, which it does by overriding the method of that name."""
        return getattr(type(self), part) is not getattr(GameSpec, part)

    def require(self, *parts: Part) -> None:
        """Raise a `MissingPartError` unless the game has all of these parts."""
        for part in parts:
            if not self.has(part):
                raise self._lacks(part)

    def _lacks(self, part: Part) -> MissingPartError:
        return MissingPartError(f"the game {self.name} has no {_WORDS_FOR_PART.get(part, part)}")

    @property
    def usual_agents(self) -> list[str]:
        """These are the handcrafted agents that a match or a tournament has unless others are named."""
        return [name for name, agent in self.agents.items() if not agent.needs_solver]

    @property
    def class_name(self) -> str:
        """This is the name of its AEC environment's class, such as `MemoryEnv`."""
        suffix = f"V{self.version}" if self.version else ""
        return f"{self.name.title()}Env{suffix}"
