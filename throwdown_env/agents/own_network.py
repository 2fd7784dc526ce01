"""A user's own torch network as a policy. Its file holds weights alone: the caller names the code."""

import hashlib
import inspect
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces

from throwdown_env.agents.names import CodeName
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.sampling import masked_softmax
from throwdown_env.core.network import Network, RawNetwork, Shapes
from throwdown_env.core.policy import HiddenState
from throwdown_env.core.recipe import OWN, OWN_RECURRENT
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support import user_code
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import OwnsArrays, seed_generators

_ROWS_IN_A_TRIAL = 7
_SAMPLE_GAMES = 16


def _sample_observations(game: Game) -> torch.Tensor:
    """Observe a few games, each one move further than the last. Agent files depend on every line: never change it."""
    batch = BatchState(game, _SAMPLE_GAMES)
    batch.seed(0)
    batch.deal(batch.all_games)
    rewards = np.zeros((_SAMPLE_GAMES, game.n_seats))
    for depth in range(1, _SAMPLE_GAMES):
        games = batch.all_games[(batch.all_games >= depth) & ~batch.over]
        actions = np.empty(len(games), np.int64)
        for row, number in enumerate(games):
            legal = np.flatnonzero(batch.masks[number])
            actions[row] = legal[number * depth % len(legal)]
        batch.move(games, actions, rewards)
    observations = batch.observe(game, batch.all_games[~batch.over])
    return torch.from_numpy(observations.astype(np.float32))


class NetworkCode(NamedTuple):
    label: str  # as `file.py:name`
    kind: Any
    origin: user_code.Origin | None

    @property
    def is_recurrent(self) -> bool:
        return hasattr(self.kind, "unroll") and hasattr(self.kind, "restarted")

    @property
    def network_name(self) -> str:
        return OWN_RECURRENT if self.is_recurrent else OWN

    def network(self, game: Game, weights: Tensors) -> Network:
        return (OwnRecurrentNetwork if self.is_recurrent else OwnNetwork)(game, weights, self)

    def running(self, doing: str = "") -> AbstractContextManager[None]:
        return user_code.blamed_on(f"the network {self.label}{doing}")

    def build(self, game: Game) -> Any:
        """A new module, whose weights are drawn from torch's global generator."""
        if self.is_recurrent:
            observations = spaces.Box(*game.observation_bounds, (game.layout.size,), np.float32)
            with self.running():
                return self.kind(observations, spaces.Discrete(game.n_actions), lambda _: 0.0)
        with self.running(", called with (n_inputs, n_actions),"):
            return self.kind(game.layout.size, game.n_actions)

    def _require_shapes(self, outputs: Any, rows: tuple[int, ...], n_actions: int) -> None:
        parts = outputs if isinstance(outputs, tuple | list) else [outputs]
        found = [tuple(each.shape) if torch.is_tensor(each) else type(each).__name__ for each in parts]
        if found != [(*rows, n_actions), rows]:
            raise InputError(
                f"the network {self.label} must return logits of shape {(*rows, n_actions)} and values of shape "
                f"{rows}, not {' and '.join(map(str, found))}"
            )

    def forward(self, module: Any, observations: torch.Tensor, n_actions: int) -> tuple[torch.Tensor, torch.Tensor]:
        with self.running():
            outputs = module(observations.clone())  # It may change them in place.
        self._require_shapes(outputs, (len(observations),), n_actions)
        return outputs[0], outputs[1]

    def checked_logits(self, logits: torch.Tensor) -> np.ndarray:
        array = logits.detach().float().contiguous().numpy()
        if not (array < np.inf).all():
            raise InputError(f"the network {self.label} gave logits with NaN or infinity")
        return array

    def trial(self, module: Any, observations: torch.Tensor, n_actions: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Compute logits and values, and check their shapes. A recurrent network sees each observation twice."""
        if not self.is_recurrent:
            return self.forward(module, observations, n_actions)
        rows = (2, len(observations))
        with self.running():
            state = module.initial_state(rows[1])
            *outputs, after = module.unroll(observations.repeat(2, 1, 1), state, torch.zeros(rows, dtype=torch.bool))
        self._require_shapes(outputs, rows, n_actions)
        for each in (state, after):
            if not isinstance(each, tuple) or not all(
                torch.is_tensor(part) and part.shape[:1] == rows[1:] for part in each
            ):
                raise InputError(f"the hidden state of {self.label} must be a tuple of tensors, each (N, ...)")
        return outputs[0], outputs[1]

    def require_trainable(self, game: Game) -> None:
        """Try it on a few observations, before any work is done."""
        module = self.build(game).eval()
        try:
            self._try_to_train(module, game)
        except InputError as error:
            dtypes = {each.dtype for each in module.parameters() if each.is_floating_point()} - {torch.float32}
            if not dtypes:
                raise
            names = " and ".join(sorted(str(each).removeprefix("torch.") for each in dtypes))
            raise InputError(
                f"the network {self.label} has parameters in {names}, but train works in float32: build it in that. "
                f"As it is, {error}"
            ) from error

    def _try_to_train(self, module: Any, game: Game) -> None:
        batch = BatchState(game, _ROWS_IN_A_TRIAL + (game.n_actions == _ROWS_IN_A_TRIAL))
        batch.seed(0)
        batch.deal(batch.all_games)
        observations = torch.from_numpy(batch.observe(game, batch.all_games).astype(np.float32))
        twin = self.build(game).eval()
        logits, values = self.trial(module, observations, game.n_actions)
        expected = self.checked_logits(logits)
        if not values.isfinite().all():
            raise InputError(f"the network {self.label} gave values with NaN or infinity")
        if not logits.requires_grad:
            raise InputError(f"the logits of the network {self.label} depend on no parameter that can be trained")
        with self.running(", in its backward pass,"):
            (logits.sum() + values.sum()).backward()
        with self.running(", as its weights were copied,"):
            twin.load_state_dict({name: torch.tensor(value.numpy()) for name, value in module.state_dict().items()})
        if not np.allclose(self.checked_logits(self.trial(twin, observations, game.n_actions)[0]), expected, atol=1e-5):
            raise InputError(
                f"the network {self.label} gives other logits once it is rebuilt from its state_dict, so it cannot be "
                "saved. Keep every tensor as a parameter or a buffer, and draw nothing at random in evaluation mode"
            )

    def digest(self, game: Game) -> str:
        """Tells networks apart by their shapes, their first weights and what they compute, and not by their text."""
        seed_generators(0)
        module, generator = self.build(game).train(), np.random.default_rng(0)
        facts: list[Any] = [(tuple(each.shape), each.requires_grad) for each in module.parameters()]
        facts.append(f"{sum(each.detach().abs().sum() for each in module.parameters()):.3g}")
        for each in module.parameters():  # A last layer of zeros would hide all others.
            each.data.copy_(
                torch.tensor(generator.normal(0, each[:1].numel() ** -0.5 if each.ndim > 1 else 0.5, each.shape))
            )
        observations = torch.tensor(generator.random((_ROWS_IN_A_TRIAL, game.layout.size)) < 0.3, dtype=torch.float32)
        sizes = [each.abs().sum() for each in self.trial(module, observations, game.n_actions)]
        (sizes[0] + sizes[1]).backward()
        slope = sum(each.grad.abs().sum() for each in module.parameters() if each.grad is not None)
        facts += [f"{each:.3g}" for each in (*sizes, slope)]  # Rounded, so that other processors agree.
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]


def network_code(given: Any) -> NetworkCode:
    """From a class, or from the name of one."""
    kind, origin = user_code.load(*given) if isinstance(given, CodeName) else (given, None)
    if not (isinstance(kind, type) and issubclass(kind, torch.nn.Module)):
        what = f"an instance of {type(kind).__name__}" if isinstance(kind, torch.nn.Module) else repr(kind)
        raise InputTypeError(f"a network is a name, or a subclass of torch.nn.Module, not {what}")
    source = given.source if isinstance(given, CodeName) else getattr(inspect.getmodule(kind), "__file__", None)
    name = given.name if isinstance(given, CodeName) else kind.__name__
    return NetworkCode(f"{source or kind.__module__}:{name}", kind, origin)


class _WithCode(OwnsArrays, Network):
    format_version = 4
    reads_all = runs_user_code = True
    transient = ("_module", "_loaded")
    _module: Any = None
    _loaded: Tensors | None = None

    def __init__(self, game: Game, weights: Tensors, code: NetworkCode) -> None:
        super().__init__(game, weights)
        self.code = code

    def _built(self) -> Any:
        if self._module is None:
            with torch.random.fork_rng(devices=[]):
                self._module = self.code.build(self.game).eval()
        return self._module

    @property
    def module(self) -> Any:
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
    network, is_layers = OWN, False

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.code.checked_logits(self.code.forward(self.module, torch.from_numpy(features), self.n_choices)[0])


class OwnRecurrentNetwork(_WithCode):
    network = OWN_RECURRENT

    @torch.no_grad()
    def initial_state(self, n_games: int) -> HiddenState:
        return tuple(part.detach().numpy().copy() for part in self.module.initial_state(n_games))

    @torch.no_grad()
    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        inputs, starts = torch.tensor(observations, dtype=torch.float32), np.zeros(len(masks), bool)
        logits, _, after = self.module.step(inputs, tuple(map(torch.tensor, state)), starts)
        return masked_softmax(self.code.checked_logits(logits), masks), tuple(part.numpy() for part in after)
