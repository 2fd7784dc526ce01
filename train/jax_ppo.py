"""This script is masked PPO in JAX, compiled from end to end and vmapped over seeds. It needs the extra jax.

A seat may move several times in a row, so a move is credited with that seat's own rewards up to its next move. Flipping
the sign at every step, as for games in which the players alternate, would be wrong.

Run: python train/jax_ppo.py [--game GAME] [--self-play] [--steps N] [--seeds N] [--record DIR]
"""

import argparse
import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
import pgx
from jax import Array

import throwdown_env as td
from throwdown_env.adapters.jax import as_policy, make
from throwdown_env.adapters.jax_policy import JaxPolicy
from throwdown_env.errors import ThrowdownError

N_GAMES = 512
ROLLOUT_STEPS = 16
STEPS_PER_UPDATE = N_GAMES * ROLLOUT_STEPS
MINIBATCHES = 8
WIDTH = 64
LEARNING_RATE = 5e-3  # It decays linearly to 0.
ENTROPY = (0.1, 0.01)  # The bonus's weight falls geometrically from the first to the second.
GAE_LAMBDA = 0.8
CLIP_RANGE = 0.2
MAX_GRADIENT_NORM = 0.5
N_SNAPSHOTS = 10  # The actor is kept at the end of this many equal parts of the run.
PICKERS = ["first", "random", "max", "just_max", "thrifty"]  # the pairing game's handcrafted agents


# The networks


class Layer(NamedTuple):
    """A layer computes `inputs @ weights + bias`."""

    weights: Array
    bias: Array


class Params(NamedTuple):
    """The actor and the critic are separate MLPs."""

    actor: list[Layer]
    critic: list[Layer]


def init_mlp(key: Array, n_inputs: int, n_outputs: int, last_gain: float) -> list[Layer]:
    shapes = [(n_inputs, WIDTH), (WIDTH, WIDTH), (WIDTH, n_outputs)]
    gains = [2**0.5, 2**0.5, last_gain]
    keys = jax.random.split(key, len(shapes))
    layers = []
    for layer_key, shape, gain in zip(keys, shapes, gains, strict=True):
        # These have the variance of orthogonal weights, whose QR decompositions can deadlock XLA when they are vmapped.
        weights = gain * jax.random.normal(layer_key, shape) / math.sqrt(max(shape))
        layers.append(Layer(weights, bias=jnp.zeros(shape[1])))
    return layers


def forward(layers: list[Layer], inputs: Array) -> Array:
    *hidden_layers, last = layers
    for layer in hidden_layers:
        inputs = jax.nn.relu(inputs @ layer.weights + layer.bias)
    return inputs @ last.weights + last.bias


def actor_critic(params: Params, observations: Array, masks: Array) -> tuple[Array, Array]:
    """Return the log-probabilities of all actions, and the values for the seats that are to move."""
    logits = jnp.where(masks, forward(params.actor, observations), -1e8)
    values = forward(params.critic, observations)[..., 0]
    return jax.nn.log_softmax(logits), values


def pick(rows: Array, indexes: Array) -> Array:
    """Return the entry of each row that its index names."""
    return (rows * jax.nn.one_hot(indexes, rows.shape[-1])).sum(-1)


# Playing


class Step(NamedTuple):
    """A step is one move in each game. In a rollout, each field has time as its first axis."""

    observations: Array
    masks: Array
    movers: Array
    actions: Array
    log_probabilities: Array
    values: Array
    rewards: Array  # every seat's
    dones: Array


def deal(env: pgx.Env, key: Array) -> pgx.State:
    return jax.vmap(env.init)(jax.random.split(key, N_GAMES))


def restart_finished(states: pgx.State, fresh_deals: pgx.State, key: Array) -> pgx.State:
    """Replace each finished game by one of the deals that were made in bulk for this rollout."""
    # The offset keeps a slot that ends twice from always getting the same deal. A deal may still be used again.
    offset = jax.random.randint(key, (), 0, N_GAMES)
    chosen = (jnp.arange(N_GAMES) + offset) % N_GAMES
    replacements = jax.tree.map(lambda field: field[chosen], fresh_deals)

    def restart_one(state: pgx.State, replacement: pgx.State) -> pgx.State:
        return jax.tree.map(lambda new, old: jnp.where(state.terminated, new, old), replacement, state)

    return jax.vmap(restart_one)(states, replacements)


def collect(env: pgx.Env, params: Params, states: pgx.State, key: Array) -> tuple[pgx.State, Step]:
    """Play a rollout. Return the states that it ends in, and its steps."""
    deal_key, play_key = jax.random.split(key)
    fresh_deals = deal(env, deal_key)

    def move(states: pgx.State, key: Array) -> tuple[pgx.State, Step]:
        action_key, step_key, restart_key = jax.random.split(key, 3)
        log_policy, values = actor_critic(params, states.observation, states.legal_action_mask)
        actions = jax.random.categorical(action_key, log_policy)
        next_states = jax.vmap(env.step)(states, actions, jax.random.split(step_key, N_GAMES))
        step = Step(
            observations=states.observation,
            masks=states.legal_action_mask,
            movers=states.current_player,
            actions=actions,
            log_probabilities=pick(log_policy, actions),
            values=values,
            rewards=next_states.rewards,
            dones=next_states.terminated,
        )
        return restart_finished(next_states, fresh_deals, restart_key), step

    return jax.lax.scan(move, states, jax.random.split(play_key, ROLLOUT_STEPS))


# Learning


class Future(NamedTuple):
    """This is what lies ahead of each game and seat, while GAE walks a rollout backwards."""

    returns: Array  # the seat's λ-return from here
    is_known: Array  # whether the rollout reaches the seat's next move, or the game's end


def seat_advantages(steps: Step, last_movers: Array, last_values: Array) -> Array:
    """Return GAE along each seat's own moves. It is 0 where the rollout ends before that seat's next move."""
    seats = jnp.arange(steps.rewards.shape[-1])

    def step_back(future: Future, step: Step) -> tuple[Future, Array]:
        is_done = step.dones[:, None]
        returns = future.returns * ~is_done + step.rewards
        is_known = future.is_known | is_done
        advantages = pick((returns - step.values[:, None]) * is_known, step.movers)

        # Only the mover's return passes through the critic. The other seats go on adding up rewards.
        is_mover = step.movers[:, None] == seats
        movers_returns = step.values + GAE_LAMBDA * advantages
        returns = jnp.where(is_mover, movers_returns[:, None], returns)
        return Future(returns, is_known | is_mover), advantages

    is_last_mover = last_movers[:, None] == seats
    after_rollout = Future(returns=last_values[:, None] * is_last_mover, is_known=is_last_mover)
    _, advantages = jax.lax.scan(step_back, after_rollout, steps, reverse=True)
    return advantages


def ppo_loss(params: Params, steps: Step, advantages: Array, entropy_weight: Array) -> Array:
    log_policy, values = actor_critic(params, steps.observations, steps.masks)
    ratios = jnp.exp(pick(log_policy, steps.actions) - steps.log_probabilities)
    clipped_ratios = ratios.clip(1 - CLIP_RANGE, 1 + CLIP_RANGE)
    normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    surrogate = jnp.minimum(ratios * normalised, clipped_ratios * normalised)
    entropy = -(jnp.exp(log_policy) * log_policy).sum(-1)
    value_errors = values - steps.values - advantages  # The target is the old value plus the advantage.
    return (0.5 * value_errors**2 - surrogate - entropy_weight * entropy).mean()


class Learner(NamedTuple):
    """A learner is all that a gradient step changes."""

    params: Params
    optimizer_state: optax.OptState


def into_minibatches(field: Array) -> Array:
    """Reshape (time, games, ...) to (minibatches, rows, ...). Each minibatch has its own games."""
    return field.swapaxes(0, 1).reshape(MINIBATCHES, -1, *field.shape[2:])


def learn(
    optimizer: optax.GradientTransformation, learner: Learner, steps: Step, advantages: Array, entropy_weight: Array
) -> Learner:
    """Pass over a rollout once, with a gradient step for each minibatch."""

    def gradient_step(learner: Learner, minibatch: tuple[Step, Array]) -> tuple[Learner, None]:
        steps, advantages = minibatch
        gradients = jax.grad(ppo_loss)(learner.params, steps, advantages, entropy_weight)
        changes, optimizer_state = optimizer.update(gradients, learner.optimizer_state)
        return Learner(optax.apply_updates(learner.params, changes), optimizer_state), None

    minibatches = jax.tree.map(into_minibatches, (steps, advantages))
    learner, _ = jax.lax.scan(gradient_step, learner, minibatches)
    return learner


# One seed's run


class RunState(NamedTuple):
    """This is what one update hands to the next."""

    learner: Learner
    states: pgx.State
    snapshots: list[Layer]  # the actor, with a first axis for the parts of the run


class Schedule(NamedTuple):
    """A schedule holds what differs from one update to the next."""

    key: Array
    entropy_weight: Array
    snapshot_index: Array  # The update overwrites that snapshot, so the last update of each part stays.


def snapshot_of_each_update(n_updates: int) -> list[int]:
    return [update * N_SNAPSHOTS // n_updates for update in range(n_updates)]


def train(env: pgx.Env, n_updates: int, key: Array) -> list[Layer]:
    """Train one seed, and return the snapshots of its actor, stacked."""
    learning_rate = optax.linear_schedule(LEARNING_RATE, 0, n_updates * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), optax.adam(learning_rate, eps=1e-5))

    actor_key, critic_key, deal_key, updates_key = jax.random.split(key, 4)
    states = deal(env, deal_key)
    n_inputs = states.observation.shape[1]
    n_actions = states.legal_action_mask.shape[1]
    params = Params(
        actor=init_mlp(actor_key, n_inputs, n_actions, last_gain=0.01),
        critic=init_mlp(critic_key, n_inputs, 1, last_gain=1),
    )
    snapshots = jax.tree.map(lambda array: jnp.stack([array] * N_SNAPSHOTS), params.actor)
    start = RunState(Learner(params, optimizer.init(params)), states, snapshots)

    def update(run: RunState, now: Schedule) -> tuple[RunState, None]:
        states, steps = collect(env, run.learner.params, run.states, now.key)
        _, last_values = actor_critic(run.learner.params, states.observation, states.legal_action_mask)
        advantages = seat_advantages(steps, states.current_player, last_values)
        learner = learn(optimizer, run.learner, steps, advantages, now.entropy_weight)
        actor = learner.params.actor
        snapshots = jax.tree.map(lambda stack, array: stack.at[now.snapshot_index].set(array), run.snapshots, actor)
        return RunState(learner, states, snapshots), None

    schedule = Schedule(
        key=jax.random.split(updates_key, n_updates),
        entropy_weight=jnp.geomspace(*ENTROPY, n_updates),
        snapshot_index=jnp.array(snapshot_of_each_update(n_updates)),
    )
    end, _ = jax.lax.scan(update, start, schedule)
    return end.snapshots


# The command


def policy_of(snapshots: list[Layer], seed: int, snapshot_index: int) -> JaxPolicy:
    """Make a policy of one actor among all seeds' snapshots."""
    actor = jax.tree.map(lambda stack: stack[seed, snapshot_index], snapshots)
    return as_policy(jax.jit(partial(forward, actor)))


def print_strength(game: str, policy: td.Policy) -> None:
    print(td.evaluate(game, policy, optimum=False))
    try:
        print(td.exploit(game, policy), end="\n\n")
    except ThrowdownError:  # In Memory this network has no exact exploitability, but an exact regret for each move.
        print(f"Regret: {td.analyze(game, policy).regret:.4f} a game\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing-hidden")
    parser.add_argument("--self-play", action="store_true", help="take all seats")
    parser.add_argument(
        "--opponent", nargs="+", default=PICKERS, help="each game draws one; the default suits the pairing game"
    )
    parser.add_argument("--steps", type=int, default=2_000_000, help="of each seed")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--record", metavar="DIR", help="write exact learning curves here, for `throwdown compare`")
    args = parser.parse_args()
    if min(args.steps, args.seeds) < 1:
        parser.error("--steps and --seeds must be at least 1")
    try:
        is_solo = make(args.game).num_players == 1
        takes_all_seats = args.self_play or is_solo
        env = make(args.game, opponent=None if takes_all_seats else args.opponent)
    except ThrowdownError as error:
        parser.error(str(error))
    if args.record and not takes_all_seats:
        parser.error("--record needs --self-play: recorded steps count all seats' moves, and this env hides some")

    n_updates = math.ceil(args.steps / STEPS_PER_UPDATE)
    steps_by_snapshot = {}
    for update, snapshot in enumerate(snapshot_of_each_update(n_updates)):
        steps_by_snapshot[snapshot] = (update + 1) * STEPS_PER_UPDATE  # The last update of each part stays.

    # The recorders come first, so that a folder that is taken is refused before the training.
    recorders = []
    if args.record:
        budget = n_updates * STEPS_PER_UPDATE
        config = {"self_play": args.self_play, "learning_rate": LEARNING_RATE, "entropy": ENTROPY}
        for seed in range(args.seeds):
            folder = f"{args.record}/seed-{seed}"
            recorders.append(td.Recorder(args.game, folder, name="jax_ppo", seed=seed, budget=budget, config=config))

    keys = jax.vmap(jax.random.key)(jnp.arange(args.seeds))
    train_all_seeds = jax.jit(jax.vmap(partial(train, env, n_updates)))
    snapshots = train_all_seeds(keys)

    for recorder in recorders:
        with recorder:
            for snapshot, steps in steps_by_snapshot.items():
                recorder.log(steps, policy_of(snapshots, recorder.seed, snapshot))
    last_snapshot = max(steps_by_snapshot)
    for seed in range(args.seeds):
        policy = policy_of(snapshots, seed, last_snapshot)
        policy.name = f"seed {seed}"
        print_strength(args.game, policy)


if __name__ == "__main__":
    main()
