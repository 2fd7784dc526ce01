"""What a game provides. Its spec loads each part on first use, so `import throwdown_env` stays quick."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from re import Pattern
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from throwdown_env.errors import InputTypeError

if TYPE_CHECKING:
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


class MissingPartError(InputTypeError):
    """The game lacks an optional part. It is a `TypeError`, on which SB3's `make_vec_env` does without frames."""


class Rules(NamedTuple):
    """A game's kernels, each for one game. `state` is its row, and `mask` the mover's legal actions.

    Attributes:
        deal: `(setup, state, mask, streams, game)` starts a game in a row that may hold an old one, so it writes all
            of `state` and `mask`. Only this kernel may use chance: it passes `streams, game` to `below` or
            `fraction` of `kernels/rng.py`.
        move: `(setup, state, mask, rewards, action)` plays a legal action, and adds to `rewards`, by seat. At the end
            it sets `OVER` and leaves `mask` all zero. It may return false only if the game goes on, and no points or
            rewards changed.
        observe: `(offsets, state, seat, out)` writes what the seat may know into `out`, which holds zeros.
        update: For speed: `(offsets, state, out)` turns the last mover's observation into the new mover's. It returns
            false to have `observe` called instead.
        choose: For speed: `(setup, style, state, mask, notes, streams, game)` returns the move of the handcrafted
            agent with that `style`, or `NONE` for a uniform one. A test must show that it plays as its policy does.
    """

    deal: Callable[[Any, Array, Array, Array, int], None]
    move: Callable[[Any, Array, Array, Array, int], bool]
    observe: Callable[[Any, Array, int, Array], None]
    update: Callable[[Any, Array, Array], bool] | None = None
    choose: Callable[[Any, int, Array, Array, Array, Array, int], int] | None = None


class Resampling(Protocol[G_contra]):
    """States that fit what a seat knows, for `States.resample` and `sample_states`."""

    def resample(self, game: G_contra, rows: Array, masks: Array, seats: Array, generator: np.random.Generator) -> None:
        """Deal again, in place, what each row's seat has not seen."""

    def from_observations(
        self, game: G_contra, observations: Array, generator: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """State rows, their masks, and which of them are positions that the kernels can safely play."""

    def could_observe(self, game: G_contra, observations: Array) -> bool | None:
        """In a view that `from_observations` refuses, whether all of them can occur. In any other, `None`."""


class Text(Protocol[G_contra]):
    """The game for a language model. It says only what the seat's observations show."""

    MOVE: Pattern[str]  # finds a move in a reply

    def spelled(self, move: str) -> str:
        """One spelling for all that `MOVE` finds of the same move."""

    def example(self, game: G_contra) -> str:
        """A move, to show the form of an answer."""

    def rules(self, game: G_contra, seat: int) -> list[str]: ...

    def news(self, game: G_contra, before: Array, action: int, after: Array, seat: int) -> list[str]:
        """What the seat sees of a move, between two state rows."""

    def situation(self, game: G_contra, state: Array, seat: int) -> list[str]: ...


class Training(NamedTuple):
    """The game's own networks and hyperparameters. Without them, `train` uses a plain MLP.

    Attributes:
        networks: By the name that agent files store. The recipe `memoryless` trains the first.
        recipe: From the game, whether it is self-play, and the value of `--network` if any.
        training_game: A variant of the game that has the same best moves, and is quicker to learn.
    """

    networks: Mapping[str, type["Network"]]
    recipe: Callable[[Any, bool, str | None], "Recipe"]
    training_game: Callable[[Any, "Recipe"], "Game"] = lambda game, recipe: game


class JaxRules(Protocol[G_contra]):
    """The rules in JAX, on a position: a named tuple of arrays, with `mover`, `over` and `points`."""

    @property
    def AGENTS(self) -> Mapping[str, Callable[..., Any]]:
        """The handcrafted agents: from the game and a position to probabilities."""

    def deal(self, game: G_contra, key: Any) -> Any: ...

    def lay(self, game: G_contra, position: Any, given: Mapping[str, Any]) -> Any:
        """The position with what the options of `reset` fix."""

    def legal(self, game: G_contra, position: Any) -> Any: ...

    def move(self, game: G_contra, position: Any, action: Any) -> tuple[Any, Any]:
        """The next position, and every seat's reward."""

    def observe(self, game: G_contra, position: Any, seat: Any) -> Any: ...

    def worst_rest(self, game: G_contra, position: Any, seat: Any) -> Any:
        """At most the least that the seat can still get."""


class Preset(NamedTuple):
    """Settings that have a name."""

    purpose: str
    settings: Mapping[str, Any] = {}


class AgentSetting(NamedTuple):
    """A whole number from 0 on, as in `forgetful:span=6`."""

    default: int
    highest: int


class AgentSpec(NamedTuple):
    """A handcrafted agent, as `throwdown list` describes it.

    One that `needs_solver` is slow or refused in a large game, so it plays only where it is named.
    """

    plays: str
    settings: Mapping[str, AgentSetting] = {}
    needs_solver: bool = False


RANDOM = AgentSpec("any legal move, uniformly")


class GameSpec(ABC, Generic[G]):
    """One version of one game. Only the abstract methods are required; a command that needs another says so.

    Attributes:
        name: Such as "memory". It must be one of the presets too.
        presets: By name.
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
        """The class of its settings."""

    @abstractmethod
    def rules(self) -> Rules: ...

    @abstractmethod
    def agent(self, game: G, name: str, settings: Mapping[str, int]) -> "Policy | RecurrentPolicy":
        """One of `agents`, other than `random`."""

    def solver(self, game: G) -> "Solver[G]":
        raise self._lacks("solver")

    def resampling(self) -> Resampling[G]:
        raise self._lacks("resampling")

    def scene(self, game: G, state: Array, seat: int | None, in_person: bool = False) -> "Scene":
        """What a seat may know of a state row, or with `None` a spectator. `in_person` is for a human player."""
        raise self._lacks("scene")

    def paint(self, scene: Any, notes: "Notes") -> "Picture":
        """A picture of one of this game's scenes."""
        raise self._lacks("paint")

    def text(self) -> Text[G]:
        raise self._lacks("text")

    def warning_for_text(self, game: G) -> str | None:
        """What makes these settings costly for a language model, if anything."""
        return None

    def training(self) -> Training:
        raise self._lacks("training")

    def torch_module(self, game: G, recipe: "Recipe") -> Any:
        """For a feed-forward network that is more than ReLU layers: a module from features to logits and values.

        Its `state_dict`, without `critic.*`, is the network's weights.
        """
        raise self._lacks("training")

    def picker(self, game: G, function: Callable[..., Any], name: str) -> "Policy":
        """A user's plain function as a policy."""
        raise self._lacks("picker")

    def jax(self) -> JaxRules[G]:
        raise self._lacks("jax")

    def openspiel(self) -> Any:
        """A subclass of `adapters.openspiel_state.GameState`. The game needs a setting `reward`."""
        raise self._lacks("openspiel")

    def sb3_policies(self) -> Mapping[str, type]:
        """Its own policies for Stable-Baselines3, by name."""
        return {}

    def has(self, part: Part) -> bool:
        return getattr(type(self), part) is not getattr(GameSpec, part)

    def require(self, *parts: Part) -> None:
        for part in parts:
            if not self.has(part):
                raise self._lacks(part)

    def _lacks(self, part: Part) -> MissingPartError:
        words = {"scene": "frames", "paint": "pictures", "text": "text for language models", "jax": "rules in JAX"}
        return MissingPartError(f"the game {self.name} has no {words.get(part, part)}")

    @property
    def usual_agents(self) -> list[str]:
        """The handcrafted agents that a match or a tournament has unless others are named."""
        return [name for name, agent in self.agents.items() if not agent.needs_solver]

    @property
    def class_name(self) -> str:
        return f"{self.name.title()}Env" + (f"V{self.version}" if self.version else "")
