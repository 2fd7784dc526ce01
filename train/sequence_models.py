"""Three generic sequence models that learn to remember cards: the baselines of the suite `memory`.

To try a layer of your own, copy this file, and change `MyLayer`:

    throwdown benchmark memory sequence_models.py:my_layer --task reward-2x4 --seeds 2 --jobs 2

No model knows anything of cards or matching. One thing is built by hand: its input is a *token* for each flip, which
holds the cell that was turned last, the face that it showed, and which cells are taken or face up.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import throwdown_env as td

State = tuple[Tensor, ...]
N_HEADS = 2


class Lstm(nn.Module):
    """A layer maps inputs (games, flips, width) to outputs of that shape, and never looks at a later flip.

    Its state is a tuple of tensors, each with the games first. Play calls it with one flip and a state, and keeps the
    state that it returns. Training calls it with whole games.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm, self.out = nn.LSTM(width, 2 * width // 3, batch_first=True), nn.Linear(2 * width // 3, width)

    def initial_state(self, n_games: int) -> State:
        return torch.zeros(n_games, self.lstm.hidden_size), torch.zeros(n_games, self.lstm.hidden_size)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        outputs, (hidden, cell) = self.lstm(inputs, (state[0][None], state[1][None]))
        return self.out(outputs), (hidden[0], cell[0])


class Heads(nn.Module):
    """What both kinds of attention share. Neither is told positions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.size, self.project, self.out = width // N_HEADS, nn.Linear(width, 3 * width), nn.Linear(width, width)

    def split(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values: (games, heads, flips, size)."""
        return self.project(inputs).unflatten(2, (3, N_HEADS, self.size)).permute(2, 0, 3, 1, 4).unbind()

    def join(self, outputs: Tensor) -> Tensor:
        return self.out(outputs.transpose(1, 2).flatten(2))


class LinearAttention(Heads):
    """Its state is the sum of the outer products of all keys and values so far."""

    def initial_state(self, n_games: int) -> State:
        return (torch.zeros(n_games, N_HEADS, self.size, self.size),)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        queries, keys, values = self.split(inputs)
        if inputs.shape[1] > 1:  # A whole game, whose last state nobody needs.
            outputs = (queries @ keys.mT).tril() @ values
        else:
            outputs = queries @ state[0].addcmul_(keys.mT, values)  # This changes the state in place.
        return self.join(functional.layer_norm(outputs, (self.size,))), state


class Attention(Heads):
    """Softmax attention. Its state is the keys and values of the latest flips, and how many of those are real."""

    def __init__(self, width: int, window: int = 128) -> None:
        super().__init__(width)
        self.window = window

    def initial_state(self, n_games: int) -> State:
        return torch.zeros(n_games, 2, N_HEADS, self.window, self.size), torch.zeros(n_games, dtype=torch.long)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        queries, keys, values = self.split(inputs)
        kept, n_seen = state
        if inputs.shape[1] > 1:  # A whole game, whose last state nobody needs.
            ages = torch.arange(inputs.shape[1])[:, None] - torch.arange(inputs.shape[1])
            visible = (ages >= 0) & (ages < self.window)
            return self.join(functional.scaled_dot_product_attention(queries, keys, values, visible)), state
        kept[torch.arange(len(kept)), :, :, n_seen % self.window] = torch.stack([keys, values], 1)[..., 0, :]
        visible = torch.arange(min(self.window, int(n_seen.max()) + 1)) <= n_seen[:, None, None, None]
        keys, values = kept[..., : visible.shape[-1], :].unbind(1)
        return self.join(functional.scaled_dot_product_attention(queries, keys, values, visible)), (kept, n_seen + 1)


class MyLayer(LinearAttention):
    """Yours goes here: a constructor that takes the width, `initial_state` and `forward`."""


class Network(nn.Module):
    """Residual blocks, each a layer and then an MLP. It gives a logit for each cell."""

    def __init__(self, layer: Callable[[int], Any], n_inputs: int, n_cells: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed, self.head = (
            nn.Linear(n_inputs, width),
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, n_cells)),
        )
        nn.init.normal_(self.embed.weight, std=0.3)
        self.layers: Any = nn.ModuleList(layer(width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(depth))
        self.mlps = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
            for _ in range(depth)
        )

    def initial_state(self, n_games: int) -> tuple[State, ...]:
        return tuple(layer.initial_state(n_games) for layer in self.layers)

    def forward(self, tokens: Tensor, masks: Tensor, states: tuple[State, ...]) -> tuple[Tensor, tuple[State, ...]]:
        """Log-probabilities (games, flips, cells), and the next states."""
        hidden, after = self.embed(tokens), []
        for norm, layer, mlp, state in zip(self.norms, self.layers, self.mlps, states, strict=True):
            outputs, state = layer(norm(hidden), state)
            hidden = hidden + outputs
            hidden = hidden + mlp(hidden)
            after.append(state)
        return self.head(hidden).masked_fill(~masks, -1e8).log_softmax(2), tuple(after)


@dataclass(frozen=True)
class Config:
    width: int = 64
    depth: int = 2
    n_games: int = 256  # in a batch
    flips_for_a_cell: int = 3  # A training game is cut off after this many flips for each cell.
    learning_rate: float = 1e-3  # It falls to 0 over the last third of the budget.
    flat: bool = False  # the game's own observation, in place of the token
    # With labels, it imitates the oracle on games that the oracle plays:
    imitation_minibatch: int = 8  # games
    random_share: float = 0.15  # of their moves
    any_best: float = 0.9  # the share of the loss that is content with any one of the best moves
    # Without, it is PPO with no critic, on the +1 of a match:
    ppo_minibatch: int = 16  # games
    clip: float = 0.2
    gamma: float = 0.5
    entropy: float = 0.02  # It falls with the learning rate.


class Policy:
    """The network as an agent. Its hidden state also holds the last observation, which tells which cell was turned."""

    def __init__(self, game: str, layer: Callable[[int], Any], config: Config) -> None:
        self.game, self.flat = game, config.flat
        example = td.make_batch(game, 1)
        self.blank, n_cells = example.observation.astype(np.float32), example.action_mask.shape[1]
        self.network = Network(layer, self.tokens(self.blank, self.blank).shape[2], n_cells, config.width, config.depth)
        self.network.eval()  # A layer's dropout is for the updates alone.

    def tokens(self, before: np.ndarray, observations: np.ndarray) -> Tensor:
        """(games, 1, inputs)."""
        if self.flat:
            return torch.tensor(observations)[:, None]
        old, new = td.unflatten(before, self.game), td.unflatten(observations, self.game)
        second_card = new["faces"].any(2) & (old["taken"] + old["face_up"] == 0)
        turned = np.where(old["face_up"].any(1, keepdims=True), second_card, new["face_up"])
        face = (turned[:, None] @ new["faces"])[:, 0]
        return torch.tensor(np.concatenate([turned, face, new["taken"], new["face_up"]], 1))[:, None]

    def initial_state(self, n_games: int) -> Any:
        return self.blank.repeat(n_games, 0), self.network.initial_state(n_games)

    @torch.no_grad()
    def step(self, observations: np.ndarray, masks: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        logs, after = self.network(self.tokens(state[0], observations), torch.tensor(masks != 0)[:, None], state[1])
        return logs[:, 0].exp().numpy(), (observations, after)


def draw(chances: Tensor) -> Tensor:
    """An action for each row, several times as fast as `multinomial`."""
    sums = chances.cumsum(1)
    return (sums < (1 - torch.rand(len(sums), 1)) * sums[:, -1:]).sum(1)


@torch.no_grad()
def play(batch: td.Batch, policy: Policy, oracle: td.Oracle | None, config: Config) -> dict[str, Tensor]:
    """One game in each place, as tensors (games, flips, ...). `is_real` is false after a game's end."""
    (before, state), flips, going = policy.initial_state(batch.n_games), [], torch.ones(batch.n_games, dtype=torch.bool)
    for _ in range(config.flips_for_a_cell * batch.action_mask.shape[1]):
        observations, masks = batch.observation.astype(np.float32), torch.tensor(batch.action_mask != 0)
        tokens, before = policy.tokens(before, observations), observations
        flip = {"tokens": tokens[:, 0], "masks": masks, "is_real": going}
        if oracle:
            values = torch.tensor(oracle.action_values(batch.get_state())).nan_to_num(-1e9)
            flip["best"] = functional.normalize((values >= values.amax(1, True) - oracle.tolerance).float(), 1)
            actions = draw(flip["best"].lerp(masks / masks.sum(1, True), config.random_share))
        else:
            logs, state = policy.network(tokens, masks[:, None], state)
            actions = draw(logs[:, 0].exp())
            flip["actions"], flip["old_logs"] = actions[:, None], logs[:, 0].gather(1, actions[:, None])
        rewards, done = batch.step(actions.numpy())
        flips.append(flip | {"matches": torch.tensor(rewards[:, 0] > 0) * going.float()})
        if (going := going & torch.tensor(~done)).float().mean() < 0.1:  # The finished games would waste steps.
            break
    return {name: torch.stack([flip[name] for flip in flips], 1) for name in flips[0]}


def advantages(games: dict[str, Tensor], gamma: float) -> Tensor:
    """The discounted count of matches, less each time step's mean."""
    returns, is_real = games["matches"].clone(), games["is_real"]
    for t in reversed(range(returns.shape[1] - 1)):
        returns[:, t] += gamma * returns[:, t + 1]
    returns -= returns.sum(0) / is_real.sum(0)
    return returns / returns[is_real].std().clamp(1e-8)


def imitation_losses(logs: Tensor, best: Tensor, config: Config) -> Tensor:
    cross_entropy, of_any_best = -(best * logs).sum(2), -logs.masked_fill(best == 0, -1e8).logsumexp(2)
    return cross_entropy.lerp(of_any_best, config.any_best)


def ppo_losses(logs: Tensor, games: dict[str, Tensor], clip: float, entropy: float) -> Tensor:
    ratios, gains = (logs.gather(2, games["actions"]) - games["old_logs"])[..., 0].exp(), games["advantages"]
    surrogate = torch.minimum(ratios * gains, ratios.clamp(1 - clip, 1 + clip) * gains)
    return entropy * (logs.exp() * logs).sum(2) - surrogate


@torch.no_grad()
def check(layer: Any, width: int, n_games: int = 3) -> None:
    """A layer that plays otherwise than it trains would just seem to learn nothing."""
    inputs, state, played = torch.randn(n_games, 8, width), layer.initial_state(n_games), []
    if not isinstance(state, tuple) or any(len(part) != n_games for part in state):
        raise ValueError("the layer's initial_state must return a tuple of tensors, each with the games first")
    for flip in inputs.split(1, 1):
        outputs, state = layer(flip, state)
        played.append(outputs)
    if not torch.allclose(torch.cat(played, 1), layer(inputs, layer.initial_state(n_games))[0], atol=1e-3):
        raise ValueError(
            "the layer gives other outputs flip by flip than on a whole game: it must return its new state, "
            "and never look at a later flip"
        )


def train(run: td.Recorder, layer: Callable[[int], Any], config: Config) -> None:
    check(layer(config.width).eval(), config.width)
    torch.manual_seed(run.seed)
    policy, generator, steps = Policy(run.game, layer, config), np.random.default_rng(run.seed), 0
    network, minibatch = policy.network, config.imitation_minibatch if run.oracle else config.ppo_minibatch
    run.config.update(asdict(config), parameters=sum(each.numel() for each in network.parameters()))
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    while steps < run.budget:
        left = min(1, 3 * (1 - steps / run.budget))
        optimizer.param_groups[0]["lr"] = config.learning_rate * left
        batch = td.make_batch(run.game, config.n_games, seed=int(generator.integers(2**32)))
        games = play(batch, policy, run.oracle, config)
        games["advantages"] = advantages(games, config.gamma)
        steps += games["is_real"].numel()  # Moves after a game's end were drawn too.
        network.train()
        for rows in torch.arange(config.n_games).split(minibatch):
            some = {name: each[rows] for name, each in games.items()}
            logs, _ = network(some["tokens"], some["masks"], network.initial_state(len(rows)))
            if run.oracle:
                losses = imitation_losses(logs, some["best"], config)
            else:
                losses = ppo_losses(logs, some, config.clip, config.entropy * left)
            loss = losses[some["is_real"]].mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimizer.step()
        network.eval()
        run.log(steps, policy, loss=loss.item())


# Each one's layer, and its tuned learning rates: from the reward, and from labels.
BASELINES: dict[str, tuple[Callable[[int], Any], float, float]] = {
    "lstm": (Lstm, 1e-3, 1e-3),
    "transformer": (Attention, 2e-3, 1e-3),
    "linear-attention": (LinearAttention, 2e-3, 2e-3),
}


def train_like(run: td.Recorder, baseline: str, flat: bool = False) -> None:
    layer, from_reward, from_labels = BASELINES[baseline]
    train(run, layer, Config(learning_rate=from_labels if run.oracle else from_reward, flat=flat))


def lstm(run: td.Recorder) -> None:
    train_like(run, "lstm")


def transformer(run: td.Recorder) -> None:
    train_like(run, "transformer")


def linear_attention(run: td.Recorder) -> None:
    train_like(run, "linear-attention")


def linear_attention_flat(run: td.Recorder) -> None:
    train_like(run, "linear-attention", flat=True)


def my_layer(run: td.Recorder) -> None:
    train(run, MyLayer, Config(learning_rate=2e-3))
