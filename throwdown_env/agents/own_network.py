"""A user's own torch network becomes a policy here. Its file holds weights alone: the caller names the code."""

import hashlib
import inspect
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces

from throwdown_env.agents.names import CodeName
from throwdown_env.core.compiled_network import RawNetwork
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.core.network import Network, Shapes
from throwdown_env.core.policy import HiddenState
from throwdown_env.core.recipe import OWN, OWN_RECURRENT
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support import user_code
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import seed_generators

_ROWS_IN_A_TRIAL = 7
_SAMPLE_GAMES = 16

LogitsAndValues = tuple[torch.Tensor, torch.Tensor]


def _sample_observations(game: Game) -> torch.Tensor:
    """Observe a few games, each one move further than the last.

    Agent files store a network's outputs for these observations, so never change a line here.
    """
    batch = BatchState(game, _SAMPLE_GAMES)
    batch.seed(0)
    batch.deal(batch.all_games)
    rewards = np.zeros((_SAMPLE_GAMES, game.n_seats))
    for depth in range(1, _SAMPLE_GAMES):
        games = batch.all_games[(batch.all_games >= depth) & ~batch.over]
        actions = np.empty(len(games), np.int64)
        for row, number in enumerate(games):
            legal = np.flatnonzero(batch.masks[number])
            actions[row] = legal[number * depth % len(legal)]  # arbitrary, but fixed
        batch.move(games, actions, rewards)
    observations = batch.observe(game, batch.all_games[~batch.over])
    return torch.from_numpy(observations.astype(np.float32))


class NetworkCode(NamedTuple):
    """This holds the class of a user's network. Its methods call that, and blame it for what goes wrong.

    A feed-forward one is called with observations. A recurrent one has the methods of a `MaskableRecurrentPolicy`.
    """

    label: str  # as `file.py:name`
    kind: Any  # the subclass of `torch.nn.Module`, or of `MaskableRecurrentPolicy`, which this part may not import
    origin: user_code.Origin | None

    @property
    def is_recurrent(self) -> bool:
        return hasattr(self.kind, "unroll") and hasattr(self.kind, "restarted")

    @property
    def network_name(self) -> str:
        """What an agent file calls such a network."""
        return OWN_RECURRENT if self.is_recurrent else OWN

    def network(self, game: Game, weights: Tensors) -> Network:
        """Make the policy that plays with these weights."""
        if self.is_recurrent:
            return OwnRecurrentNetwork(game, weights, self)
        return OwnNetwork(game, weights, self)

    def running(self, doing: str = "") -> AbstractContextManager[None]:
        """Blame the network for any error in this block, as in "the network f.py:Net, in its backward pass, raised"."""
        return user_code.blamed_on(f"the network {self.label}{doing}")

    def build(self, game: Game) -> Any:
        """Make a new module, whose weights are drawn from torch's global generator."""
        if self.is_recurrent:
            observation_space = spaces.Box(*game.observation_bounds, (game.layout.size,), np.float32)
            with self.running():  # SB3's policies take a schedule of learning rates, which is of no use here.
                return self.kind(observation_space, spaces.Discrete(game.n_actions), lambda _progress: 0.0)
        with self.running(", called with (n_inputs, n_actions),"):
            return self.kind(game.layout.size, game.n_actions)

    def forward(self, module: torch.nn.Module, observations: torch.Tensor, n_actions: int) -> LogitsAndValues:
        """Compute a feed-forward network's logits and values, and check their shapes."""
        with self.running():
            outputs = module(observations.clone())  # It may change them in place.
        self._require_shapes(outputs, (len(observations),), n_actions)
        return outputs[0], outputs[1]

    def trial(self, module: Any, observations: torch.Tensor, n_actions: int) -> LogitsAndValues:
        """Compute logits and values, and check their shapes. A recurrent network sees each observation twice."""
        if not self.is_recurrent:
            return self.forward(module, observations, n_actions)
        n_games = len(observations)
        steps_by_games = (2, n_games)
        is_start = torch.zeros(steps_by_games, dtype=torch.bool)
        with self.running():
            first_state = module.initial_state(n_games)
            *outputs, last_state = module.unroll(observations.repeat(2, 1, 1), first_state, is_start)
        self._require_shapes(outputs, steps_by_games, n_actions)
        if not (_is_hidden_state(first_state, n_games) and _is_hidden_state(last_state, n_games)):
            raise InputError(f"the hidden state of {self.label} must be a tuple of tensors, each (N, ...)")
        return outputs[0], outputs[1]

    def _require_shapes(self, outputs: object, values_shape: tuple[int, ...], n_actions: int) -> None:
        logits_shape = (*values_shape, n_actions)
        parts = outputs if isinstance(outputs, tuple | list) else [outputs]
        found = [tuple(part.shape) if torch.is_tensor(part) else type(part).__name__ for part in parts]
        if found != [logits_shape, values_shape]:
            raise InputError(
                f"the network {self.label} must return logits of shape {logits_shape} and values of shape "
                f"{values_shape}, not {' and '.join(map(str, found))}"
            )

    def checked_logits(self, logits: torch.Tensor) -> np.ndarray:
        """Return logits as a float32 array. They may be minus infinity, which rules an action out."""
        array = logits.detach().float().contiguous().numpy()
        if not (array < np.inf).all():
            raise InputError(f"the network {self.label} gave logits with NaN or infinity")
        return array

    def require_trainable(self, game: Game) -> None:
        """Try the network on a few observations, before any work is done."""
        module = self.build(game).eval()
        try:
            self._try_to_train(module, game)
        except InputError as error:
            dtypes = {parameter.dtype for parameter in module.parameters() if parameter.is_floating_point()}
            other_dtypes = dtypes - {torch.float32}
            if not other_dtypes:
                raise
            names = " and ".join(sorted(str(dtype).removeprefix("torch.") for dtype in other_dtypes))
            raise InputError(
                f"the network {self.label} has parameters in {names}, but train works in float32: build it in that. "
                f"As it is, {error}"
            ) from error

    def _try_to_train(self, module: torch.nn.Module, game: Game) -> None:
        observations = _observations_at_the_deal(game)
        twin = self.build(game).eval()

        logits, values = self.trial(module, observations, game.n_actions)
        expected_logits = self.checked_logits(logits)
        if not values.isfinite().all():
            raise InputError(f"the network {self.label} gave values with NaN or infinity")
        if not logits.requires_grad:
            raise InputError(f"the logits of the network {self.label} depend on no parameter that can be trained")
        with self.running(", in its backward pass,"):
            (logits.sum() + values.sum()).backward()

        with self.running(", as its weights were copied,"):
            twin.load_state_dict({name: torch.tensor(value.numpy()) for name, value in module.state_dict().items()})
        twins_logits, _ = self.trial(twin, observations, game.n_actions)
        if not np.allclose(self.checked_logits(twins_logits), expected_logits, atol=1e-5):
            raise InputError(
                f"the network {self.label} gives other logits once it is rebuilt from its state_dict, so it cannot be "
                "saved. Keep every tensor as a parameter or a buffer, and draw nothing at random in evaluation mode"
            )

    def digest(self, game: Game) -> str:
        """Return a hash by which a resumed run notices that its network was changed. It seeds the global generators.

        It covers the shapes, the initial weights and what the network computes, but not the source text. Runs store it,
        so its arbitrary numbers must stay as they are.
        """
        seed_generators(0)
        module = self.build(game).train()
        parameters = list(module.parameters())
        shapes = [(tuple(parameter.shape), parameter.requires_grad) for parameter in parameters]
        initial_weights_norm = sum(parameter.detach().abs().sum() for parameter in parameters)

        generator = np.random.default_rng(0)
        for parameter in parameters:  # A last layer of zeros would hide all others.
            scale = 0.5
            if parameter.ndim > 1:
                fan_in = parameter[:1].numel()
                scale = fan_in**-0.5
            parameter.data.copy_(torch.tensor(generator.normal(0, scale, parameter.shape)))
        is_set = generator.random((_ROWS_IN_A_TRIAL, game.layout.size)) < 0.3
        logits, values = self.trial(module, torch.tensor(is_set, dtype=torch.float32), game.n_actions)
        logits_norm = logits.abs().sum()
        values_norm = values.abs().sum()
        (logits_norm + values_norm).backward()
        gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
        gradients_norm = sum(gradient.abs().sum() for gradient in gradients)

        # The L1 norms are rounded, so that other processors nearly always agree.
        norms = [f"{norm:.3g}" for norm in (initial_weights_norm, logits_norm, values_norm, gradients_norm)]
        return hashlib.sha256(repr([*shapes, *norms]).encode()).hexdigest()[:8]


def _observations_at_the_deal(game: Game) -> torch.Tensor:
    """Observe a few new games. Their number differs from that of the actions, so that swapped axes show."""
    n_games = _ROWS_IN_A_TRIAL
    if n_games == game.n_actions:
        n_games += 1
    batch = BatchState(game, n_games)
    batch.seed(0)
    batch.deal(batch.all_games)
    return torch.from_numpy(batch.observe(game, batch.all_games).astype(np.float32))


def _is_hidden_state(state: object, n_games: int) -> bool:
    if not isinstance(state, tuple):
        return False
    return all(torch.is_tensor(part) and part.shape[:1] == (n_games,) for part in state)


def network_code(given: object) -> NetworkCode:
    """Return the code of a network that is given as a class, or by the `CodeName` of one."""
    if isinstance(given, CodeName):
        loaded, origin = user_code.load(given.source, given.name)
        kind = _checked_class(loaded)
        return NetworkCode(f"{given.source or kind.__module__}:{given.name}", kind, origin)
    kind = _checked_class(given)
    source = getattr(inspect.getmodule(kind), "__file__", None) or kind.__module__
    return NetworkCode(f"{source}:{kind.__name__}", kind, None)


def _checked_class(kind: object) -> type[torch.nn.Module]:
    if isinstance(kind, type) and issubclass(kind, torch.nn.Module):
        return kind
    what = f"an instance of {type(kind).__name__}" if isinstance(kind, torch.nn.Module) else repr(kind)
    raise InputTypeError(f"a network is a name, or a subclass of torch.nn.Module, not {what}")


class _WithCode(OwnsArrays, Network):
    """This network plays through a module of the user's class, which it builds when it is first asked."""

    format_version = 4
    reads_all = True
    runs_user_code = True
    transient = ("_module", "_loaded")  # Copies and pickles leave these out.
    _module: torch.nn.Module | None = None
    _loaded: Tensors | None = None  # the weights that the module holds

    def __init__(self, game: Game, weights: Tensors, code: NetworkCode) -> None:
        super().__init__(game, weights)
        self.code = code

    def _built(self) -> torch.nn.Module:
        if self._module is None:
            with torch.random.fork_rng(devices=[]):  # The caller's generator stays as it was.
                self._module = self.code.build(self.game).eval()
        return self._module

    @property
    def module(self) -> Any:
        """The module, with the current `weights`."""
        if self._loaded is not self.weights:
            self._built().load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
            self._loaded = self.weights
        return self._module

    def shapes(self) -> Shapes:
        return {name: tuple(value.shape) for name, value in self._built().state_dict().items()}

    @torch.no_grad()
    def sample_outputs(self) -> np.ndarray:
        """Compute the logits and the value of some fixed observations, as a row of finite numbers for each."""
        logits, values = self.code.trial(self.module, _sample_observations(self.game), self.game.n_actions)
        outputs = torch.cat([logits.float(), values.float()[..., None]], -1)
        return outputs.flatten(0, -2).nan_to_num().numpy()


class OwnNetwork(_WithCode, RawNetwork):
    """This is a `RawNetwork` whose logits come from a user's module. Each action is a choice of its own."""

    name_in_files = OWN
    has_plain_layers = False
    forward = None

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> np.ndarray:
        logits, _ = self.code.forward(self.module, torch.from_numpy(features), self.n_choices)
        return self.code.checked_logits(logits)


class OwnRecurrentNetwork(_WithCode):
    """A user's recurrent network plays as this policy, with its hidden state in NumPy arrays."""

    name_in_files = OWN_RECURRENT

    @torch.no_grad()
    def initial_state(self, n_games: int) -> HiddenState:
        return tuple(part.detach().numpy().copy() for part in self.module.initial_state(n_games))

    @torch.no_grad()
    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        inputs = torch.tensor(observations, dtype=torch.float32)
        tensors = tuple(torch.tensor(part) for part in state)
        is_start = np.zeros(len(masks), bool)
        logits, _, next_tensors = self.module.step(inputs, tensors, is_start)
        probabilities = masked_softmax(self.code.checked_logits(logits), masks)
        return probabilities, tuple(part.numpy() for part in next_tensors)
