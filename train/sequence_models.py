"""Four generic sequence models that learn to remember cards: the baselines of the suite `memory`.

To try a layer of your own, copy this file to your working directory, and change `MyLayer`:

    throwdown benchmark memory sequence_models.py:my_layer --task reward-2x4 --seeds 2 --jobs 2

The models differ only in their layer, and none knows anything of cards or matching. Their input is the game's view
`last_flip`: the cell that was turned last, the face that it showed, and which cells are taken or face up. Only
`linear_attention_flat` sees the whole board instead.

The suite has two *tracks*. On that with *labels*, `run.oracle` tells the best moves, and a model imitates them. On that
with rewards, `run.oracle` is `None`, and a model learns by PPO.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import throwdown_env as td

State = tuple[Tensor, ...]  # one layer's hidden state
States = tuple[State, ...]  # those of all layers
N_HEADS = 2
MASKED_LOGIT = -1e8  # It is finite, or the entropy would be NaN.


@dataclass(frozen=True)
class Config:
    """The four baselines share all these hyperparameters but the learning rate."""

    width: int = 64
    depth: int = 2
    n_games: int = 256  # in a batch
    flips_for_a_cell: int = 3  # A training game is cut off after this many flips for each cell.
    learning_rate: float = 1e-3  # It falls to 0 over the last third of the budget.
    flat: bool = False  # the view of the whole board, in place of `last_flip`
    # With labels, it imitates the oracle on games that the oracle plays:
    imitation_minibatch: int = 8  # games
    random_share: float = 0.15  # of the moves in those games are random instead
    any_best: float = 0.9  # See `imitation_losses`.
    # Without, it is PPO with no critic, on the +1 of a match:
    ppo_minibatch: int = 16  # games
    clip: float = 0.2
    gamma: float = 0.5
    entropy: float = 0.02  # It falls with the learning rate.


class Layer(nn.Module):
    """A layer maps inputs (games, flips, width) to outputs of that shape, and never looks at a later flip.

    Its constructor takes the width. Its hidden state is a tuple of tensors, each with the games first. Play calls it
    with one flip and a hidden state, and keeps the one that it returns. Training calls it with whole games and the
    initial state, and drops the one that it returns. A layer may change the state that it is given in place.
    """

    def initial_state(self, n_games: int) -> State:
        raise NotImplementedError

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        raise NotImplementedError


class Lstm(Layer):
    """This is torch's LSTM, with a linear map back to the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        n_units = 2 * width // 3  # This gives it about as many weights as the other layers have.
        self.lstm = nn.LSTM(width, n_units, batch_first=True)
        self.out = nn.Linear(n_units, width)

    def initial_state(self, n_games: int) -> State:
        hidden = torch.zeros(n_games, self.lstm.hidden_size)
        cell = torch.zeros(n_games, self.lstm.hidden_size)
        return hidden, cell

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, cell = state
        outputs, (hidden, cell) = self.lstm(inputs, (hidden[None], cell[None]))
        return self.out(outputs), (hidden[0], cell[0])


class Gru(Layer):
    """This is torch's GRU, with a linear map back to the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        n_units = 3 * width // 4  # This gives it about as many weights as the other layers have.
        self.gru = nn.GRU(width, n_units, batch_first=True)
        self.out = nn.Linear(n_units, width)

    def initial_state(self, n_games: int) -> State:
        return (torch.zeros(n_games, self.gru.hidden_size),)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        (hidden,) = state
        outputs, hidden = self.gru(inputs, hidden[None])
        return self.out(outputs), (hidden[0],)


class Heads(Layer):
    """This base splits inputs into attention heads, and joins them. It adds no encoding of a flip's position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.size = width // N_HEADS
        self.project = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def split(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Compute the queries, the keys and the values, each (games, heads, flips, size)."""
        projected = self.project(inputs).unflatten(2, (3, N_HEADS, self.size))
        return projected.permute(2, 0, 3, 1, 4).unbind()

    def join(self, outputs: Tensor) -> Tensor:
        """Normalise each head's outputs, and mix the heads. Without the norm, softmax attention stalls in imitation."""
        normalised = functional.layer_norm(outputs, (self.size,))
        return self.out(normalised.transpose(1, 2).flatten(2))


class LinearAttention(Heads):
    """This is linear attention. Its hidden state is the sum of the outer products of all keys and values so far."""

    def initial_state(self, n_games: int) -> State:
        return (torch.zeros(n_games, N_HEADS, self.size, self.size),)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        queries, keys, values = self.split(inputs)
        if inputs.shape[1] > 1:  # These are whole games, whose last hidden state nobody needs.
            scores = (queries @ keys.mT).tril()
            return self.join(scores @ values), state
        (products,) = state
        products.addcmul_(keys.mT, values)  # In place, since a copy at every flip is slow.
        return self.join(queries @ products), (products,)


class Attention(Heads):
    """This is softmax attention. Its hidden state is the keys and values of the latest flips, and a count of flips."""

    def __init__(self, width: int, window: int = 128) -> None:
        super().__init__(width)
        self.window = window

    def initial_state(self, n_games: int) -> State:
        cache = torch.zeros(n_games, 2, N_HEADS, self.window, self.size)
        n_seen = torch.zeros(n_games, dtype=torch.long)
        return cache, n_seen

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        queries, keys, values = self.split(inputs)
        n_games, n_flips, _ = inputs.shape
        if n_flips > 1:  # These are whole games, whose last hidden state nobody needs.
            ages = torch.arange(n_flips)[:, None] - torch.arange(n_flips)
            is_visible = (ages >= 0) & (ages < self.window)
        else:
            cache, n_seen = state  # (games, 2, heads, window, size), for keys and values; and (games,)
            newest = torch.stack([keys, values], 1)[..., 0, :]  # (games, 2, heads, size)
            cache[torch.arange(n_games), :, :, n_seen % self.window] = newest  # It takes the place of the oldest.
            n_used = min(self.window, int(n_seen.max()) + 1)
            keys, values = cache[..., :n_used, :].unbind(1)
            is_visible = torch.arange(n_used) <= n_seen[:, None, None, None]  # (games, 1, 1, n_used)
            state = (cache, n_seen + 1)
        outputs = functional.scaled_dot_product_attention(queries, keys, values, is_visible)
        return self.join(outputs), state


class MyLayer(LinearAttention):
    """Yours goes here: a constructor that takes the width, `initial_state` and `forward`. `Layer` has the contract."""


class Network(nn.Module):
    """The network is residual blocks, each a layer and then an MLP. It gives a logit for each cell."""

    def __init__(self, layer: Callable[[int], Layer], n_inputs: int, n_cells: int, width: int, depth: int) -> None:
        super().__init__()
        # These lines draw the first weights, so reordering them changes what a seed gives.
        self.embed = nn.Linear(n_inputs, width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, n_cells))
        nn.init.normal_(self.embed.weight, std=0.3)
        self.layers = nn.ModuleList(layer(width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(depth))
        self.mlps = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
            for _ in range(depth)
        )

    def initial_state(self, n_games: int) -> States:
        return tuple(cast(Layer, layer).initial_state(n_games) for layer in self.layers)

    def forward(self, observations: Tensor, masks: Tensor, states: States) -> tuple[Tensor, States]:
        """Return the log-probabilities (games, flips, cells), and the next hidden states."""
        hidden = self.embed(observations)
        next_states = []
        for norm, layer, mlp, state in zip(self.norms, self.layers, self.mlps, states, strict=True):
            outputs, next_state = layer(norm(hidden), state)
            hidden = hidden + outputs
            hidden = hidden + mlp(hidden)
            next_states.append(next_state)
        logits = self.head(hidden).masked_fill(~masks, MASKED_LOGIT)
        return logits.log_softmax(2), tuple(next_states)


class Policy:
    """This is the network as an agent, which the suite can measure."""

    def __init__(self, game: str, layer: Callable[[int], Layer], config: Config) -> None:
        self.view = {"last_flip": not config.flat}  # The suite reads this, to know what to show it.
        example = td.make_batch(game, 1, last_flip=not config.flat)
        n_inputs = example.observation.shape[1]
        n_cells = example.action_mask.shape[1]
        self.network = Network(layer, n_inputs, n_cells, config.width, config.depth)
        self.network.eval()  # A layer's dropout is for the updates alone.

    def initial_state(self, n_games: int) -> States:
        return self.network.initial_state(n_games)

    @torch.no_grad()
    def step(self, observations: np.ndarray, masks: np.ndarray, states: States) -> tuple[np.ndarray, States]:
        one_flip = torch.tensor(observations)[:, None]
        its_masks = torch.tensor(masks != 0)[:, None]
        log_probs, states = self.network(one_flip, its_masks, states)
        return log_probs[:, 0].exp().numpy(), states


def draw(probabilities: Tensor) -> Tensor:
    """Draw an action for each row, several times as fast as `multinomial` does."""
    sums = probabilities.cumsum(1)
    thresholds = (1 - torch.rand(len(sums), 1)) * sums[:, -1:]
    return (sums < thresholds).sum(1)


def best_moves(batch: td.Batch, oracle: td.Oracle) -> Tensor:
    """Return probabilities (games, cells) that the best moves share equally."""
    values = torch.tensor(oracle.action_values(batch.get_state())).nan_to_num(-1e9)
    is_best = values >= values.amax(1, keepdim=True) - oracle.tolerance
    return functional.normalize(is_best.float(), p=1)


@torch.no_grad()
def play(batch: td.Batch, network: Network, oracle: td.Oracle | None, config: Config) -> dict[str, Tensor]:
    """Play one game in each slot, and return tensors (games, flips, ...). `is_real` is false after a game's end.

    It stops at the limit of flips, or once nine in ten games have ended. With an oracle the result has the `best`
    moves, and without one the `actions` and their `old_log_probs`.
    """
    rollout = defaultdict(list)
    states = network.initial_state(batch.n_games)
    is_real = torch.ones(batch.n_games, dtype=torch.bool)
    n_cells = batch.action_mask.shape[1]
    for _ in range(config.flips_for_a_cell * n_cells):
        observations = torch.tensor(batch.observation, dtype=torch.float32)
        masks = torch.tensor(batch.action_mask != 0)
        if oracle is not None:
            best = best_moves(batch, oracle)
            uniform = masks / masks.sum(1, keepdim=True)
            actions = draw(best.lerp(uniform, config.random_share))
            rollout["best"].append(best)
        else:
            log_probs, states = network(observations[:, None], masks[:, None], states)
            actions = draw(log_probs[:, 0].exp())
            rollout["actions"].append(actions[:, None])
            rollout["old_log_probs"].append(log_probs[:, 0].gather(1, actions[:, None]))
        rewards, done = batch.step(actions.numpy())
        is_match = torch.tensor(rewards[:, 0] > 0) & is_real
        rollout["observations"].append(observations)
        rollout["masks"].append(masks)
        rollout["matches"].append(is_match.float())
        rollout["is_real"].append(is_real)
        is_real = is_real & torch.tensor(~done)
        if is_real.float().mean() < 0.1:  # The finished games would waste steps.
            break
    return {name: torch.stack(flips, 1) for name, flips in rollout.items()}


def advantages(games: dict[str, Tensor], gamma: float) -> Tensor:
    """Compute the discounted count of matches, less each time step's mean, with a standard deviation of 1."""
    returns = games["matches"].clone()
    is_real = games["is_real"]
    for t in reversed(range(returns.shape[1] - 1)):
        returns[:, t] += gamma * returns[:, t + 1]
    returns -= returns.sum(0) / is_real.sum(0)
    return returns / returns[is_real].std().clamp(min=1e-8)


def imitation_losses(log_probs: Tensor, best: Tensor, any_best: float) -> Tensor:
    """Return -log P(some best move) with the weight `any_best`, and with the rest the cross-entropy to `best`."""
    cross_entropy = -(best * log_probs).sum(2)
    loss_of_any_best = -log_probs.masked_fill(best == 0, MASKED_LOGIT).logsumexp(2)
    return cross_entropy.lerp(loss_of_any_best, any_best)


def ppo_losses(log_probs: Tensor, games: dict[str, Tensor], clip: float, entropy_weight: float) -> Tensor:
    log_ratios = log_probs.gather(2, games["actions"]) - games["old_log_probs"]
    ratios = log_ratios[..., 0].exp()
    unclipped = ratios * games["advantages"]
    clipped = ratios.clamp(1 - clip, 1 + clip) * games["advantages"]
    surrogate = torch.minimum(unclipped, clipped)
    negative_entropy = (log_probs.exp() * log_probs).sum(2)
    return entropy_weight * negative_entropy - surrogate


@torch.no_grad()
def check(layer: Layer, width: int, n_games: int = 3) -> None:
    """Refuse a layer that plays otherwise than it trains. It would just seem to learn nothing."""
    inputs = torch.randn(n_games, 8, width)
    state = layer.initial_state(n_games)
    if not isinstance(state, tuple) or any(len(part) != n_games for part in state):
        raise ValueError("the layer's initial_state must return a tuple of tensors, each with the games first")
    flip_by_flip = []
    for flip in inputs.split(1, 1):
        outputs, state = layer(flip, state)
        flip_by_flip.append(outputs)
    at_once, _ = layer(inputs, layer.initial_state(n_games))
    if not torch.allclose(torch.cat(flip_by_flip, 1), at_once, atol=1e-3):
        raise ValueError(
            "the layer gives other outputs flip by flip than on a whole game: it must return its new state, "
            "and never look at a later flip"
        )


def train(run: td.Recorder, layer: Callable[[int], Layer], config: Config) -> None:
    """Train a network of these layers until the run's budget is spent: by imitation if it has an oracle, or by PPO."""
    check(layer(config.width).eval(), config.width)
    torch.manual_seed(run.seed)
    generator = np.random.default_rng(run.seed)
    policy = Policy(run.game, layer, config)
    network = policy.network
    optimizer = torch.optim.Adam(network.parameters(), config.learning_rate, betas=(0.9, 0.99), fused=True)
    minibatch_size = config.ppo_minibatch if run.oracle is None else config.imitation_minibatch

    run.config.update(asdict(config))
    run.config["parameters"] = sum(weights.numel() for weights in network.parameters())
    run.config["state_size"] = sum(part.numel() for state in network.initial_state(1) for part in state)

    steps = 0
    while steps < run.budget:
        annealing = min(1, 3 * (1 - steps / run.budget))
        optimizer.param_groups[0]["lr"] = config.learning_rate * annealing

        # Play a batch of games.
        seed = int(generator.integers(2**32))
        batch = td.make_batch(run.game, config.n_games, seed, last_flip=not config.flat)
        games = play(batch, network, run.oracle, config)
        games["advantages"] = advantages(games, config.gamma)
        steps += games["is_real"].numel()  # Moves after a game's end were drawn too.

        # Learn from each game once.
        network.train()
        for rows in torch.arange(config.n_games).split(minibatch_size):
            minibatch = {name: values[rows] for name, values in games.items()}
            log_probs, _ = network(minibatch["observations"], minibatch["masks"], network.initial_state(len(rows)))
            if run.oracle is None:
                losses = ppo_losses(log_probs, minibatch, config.clip, config.entropy * annealing)
            else:
                losses = imitation_losses(log_probs, minibatch["best"], config.any_best)
            loss = losses[minibatch["is_real"]].mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimizer.step()
        network.eval()
        run.log(steps, policy, loss=loss.item())


class Baseline(NamedTuple):
    """A baseline is a layer, with the learning rate that was tuned for each track."""

    layer: Callable[[int], Layer]
    reward_rate: float
    labels_rate: float


BASELINES = {
    "lstm": Baseline(Lstm, reward_rate=1e-3, labels_rate=1e-3),
    "gru": Baseline(Gru, reward_rate=2e-3, labels_rate=1e-3),
    "transformer": Baseline(Attention, reward_rate=2e-3, labels_rate=2e-3),
    "linear-attention": Baseline(LinearAttention, reward_rate=2e-3, labels_rate=2e-3),
}


def train_like(run: td.Recorder, name: str, learning_rate: float | None = None, flat: bool = False) -> None:
    """Train a baseline. Without a learning rate, it takes the tuned one of the task's track."""
    baseline = BASELINES[name]
    if learning_rate is None:
        learning_rate = baseline.reward_rate if run.oracle is None else baseline.labels_rate
    train(run, baseline.layer, Config(learning_rate=learning_rate, flat=flat))


def lstm(run: td.Recorder, learning_rate: float | None = None) -> None:
    train_like(run, "lstm", learning_rate)


def gru(run: td.Recorder, learning_rate: float | None = None) -> None:
    train_like(run, "gru", learning_rate)


def transformer(run: td.Recorder, learning_rate: float | None = None) -> None:
    train_like(run, "transformer", learning_rate)


def linear_attention(run: td.Recorder, learning_rate: float | None = None) -> None:
    train_like(run, "linear-attention", learning_rate)


def linear_attention_flat(run: td.Recorder, learning_rate: float | None = None) -> None:
    train_like(run, "linear-attention", learning_rate, flat=True)


def my_layer(run: td.Recorder, learning_rate: float = 2e-3) -> None:
    train(run, MyLayer, Config(learning_rate=learning_rate))
