"""Masked PPO in JAX, compiled from end to end and vmapped over seeds. Needs the extra jax.

A seat may move several times in a row, so a move is credited with that seat's own rewards up to its next move. Flipping
the sign at every step, as for games in which the players alternate, would be wrong.

Run: python train/jax_ppo.py [--game GAME] [--self-play] [--steps N] [--seeds N] [--record DIR]
"""

import argparse
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

import throwdown_env as td
from throwdown_env.adapters.jax import as_policy, make
from throwdown_env.errors import ThrowdownError

Array = Any
N_GAMES, ROLLOUT_STEPS, MINIBATCHES, WIDTH = 512, 16, 8, 64
LEARNING_RATE, ENTROPY, GAE_LAMBDA, CLIP_RANGE = 5e-3, (0.1, 0.01), 0.8, 0.2
N_KEPT = 10  # actors along the way
PICKERS = ["first", "random", "max", "just_max", "thrifty"]


class Step(NamedTuple):
    observations: Array
    masks: Array
    movers: Array
    actions: Array
    log_probabilities: Array
    values: Array
    rewards: Array  # every seat's
    dones: Array


def init_layers(key: Array, widths: list[int], last_gain: float) -> list[tuple[Array, Array]]:
    gains, keys = [2**0.5] * (len(widths) - 2) + [last_gain], jax.random.split(key, len(widths) - 1)
    layers = zip(keys, pairwise(widths), gains, strict=True)
    return [(jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1])) for key, shape, gain in layers]


def forward(layers: list[tuple[Array, Array]], inputs: Array) -> Array:
    for weights, bias in layers[:-1]:
        inputs = jax.nn.relu(inputs @ weights + bias)
    return inputs @ layers[-1][0] + layers[-1][1]


def judge(params: Any, observations: Array, masks: Array) -> tuple[Array, Array]:
    logits = jnp.where(masks, forward(params["actor"], observations), -1e8)
    return jax.nn.log_softmax(logits), forward(params["critic"], observations)[..., 0]


def of(values: Array, indexes: Array) -> Array:
    return (values * jax.nn.one_hot(indexes, values.shape[-1])).sum(-1)


def seat_advantages(steps: Step, last_movers: Array, last_values: Array) -> Array:
    """GAE along each seat's own moves. It is 0 where the rollout ends before that seat's next move."""
    seats = jnp.arange(steps.rewards.shape[-1])

    def back(carried: tuple[Array, Array], step: Step) -> tuple[Any, Array]:
        future, is_known = carried  # for each game and seat: its λ-return from here
        future, is_known = future * ~step.dones[:, None] + step.rewards, is_known | step.dones[:, None]
        advantage, moves = of((future - step.values[:, None]) * is_known, step.movers), step.movers[:, None] == seats
        return (jnp.where(moves, (step.values + GAE_LAMBDA * advantage)[:, None], future), is_known | moves), advantage

    is_known = last_movers[:, None] == seats
    return jax.lax.scan(back, (last_values[:, None] * is_known, is_known), steps, reverse=True)[1]


def loss(params: Any, steps: Step, advantages: Array, entropy_weight: Array) -> Array:
    logs, values = judge(params, steps.observations, steps.masks)
    ratios = jnp.exp(of(logs, steps.actions) - steps.log_probabilities)
    scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = jnp.minimum(ratios * scaled, ratios.clip(1 - CLIP_RANGE, 1 + CLIP_RANGE) * scaled)
    entropy = -(jnp.exp(logs) * logs).sum(-1)
    return (0.5 * (values - steps.values - advantages) ** 2 - gain - entropy_weight * entropy).mean()


def train(env: Any, n_updates: int, key: Array) -> Any:
    """The actor's layers at the end of each tenth of the run, stacked."""
    schedule = optax.linear_schedule(LEARNING_RATE, 0, n_updates * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule, eps=1e-5))

    def deal(key: Array) -> Any:
        return jax.vmap(env.init)(jax.random.split(key, N_GAMES))

    def play(params: Any, fresh: Any, state: Any, key: Array) -> tuple[Any, Step]:
        action_key, step_key, deal_key = jax.random.split(key, 3)
        logs, values = judge(params, state.observation, state.legal_action_mask)
        actions = jax.random.categorical(action_key, logs)
        after = jax.vmap(env.step)(state, actions, jax.random.split(step_key, N_GAMES))
        seen = state.observation, state.legal_action_mask, state.current_player
        step = Step(*seen, actions, of(logs, actions), values, after.rewards, after.terminated)
        # A finished game gets one of the deals that were made in bulk for this rollout.
        chosen = (jnp.arange(N_GAMES) + jax.random.randint(deal_key, (), 0, N_GAMES)) % N_GAMES
        renew = jax.vmap(lambda done, *both: jax.tree.map(partial(jnp.where, done), *both))
        return renew(after.terminated, jax.tree.map(lambda part: part[chosen], fresh), after), step

    def descend(entropy_weight: Array, carried: Any, minibatch: Any) -> tuple[Any, None]:
        params, moments = carried
        changes, moments = optimizer.update(jax.grad(loss)(params, *minibatch, entropy_weight), moments)
        return (optax.apply_updates(params, changes), moments), None

    def update(carried: Any, inputs: tuple[Array, ...]) -> tuple[Any, None]:
        (params, moments, state, kept), (key, entropy_weight, tenth) = carried, inputs
        deal_key, play_key = jax.random.split(key)
        state, steps = jax.lax.scan(
            partial(play, params, deal(deal_key)), state, jax.random.split(play_key, ROLLOUT_STEPS)
        )
        _, last_values = judge(params, state.observation, state.legal_action_mask)
        rollout = steps, seat_advantages(steps, state.current_player, last_values)
        # Each minibatch has its own games.
        minibatches = jax.tree.map(lambda part: part.swapaxes(0, 1).reshape(MINIBATCHES, -1, *part.shape[2:]), rollout)
        (params, moments), _ = jax.lax.scan(partial(descend, entropy_weight), (params, moments), minibatches)
        kept = jax.tree.map(lambda stack, part: stack.at[tenth].set(part), kept, params["actor"])
        return (params, moments, state, kept), None

    actor_key, critic_key, deal_key, key = jax.random.split(key, 4)
    state = deal(deal_key)
    widths, n_actions = [state.observation.shape[1], WIDTH, WIDTH], state.legal_action_mask.shape[1]
    params = {
        "actor": init_layers(actor_key, [*widths, n_actions], 0.01),
        "critic": init_layers(critic_key, [*widths, 1], 1),
    }
    inputs = jax.random.split(key, n_updates), jnp.geomspace(*ENTROPY, n_updates), jnp.array(tenths(n_updates))
    kept = jax.tree.map(lambda part: jnp.stack([part] * N_KEPT), params["actor"])
    return jax.lax.scan(update, (params, optimizer.init(params), state, kept), inputs)[0][3]


def tenths(n_updates: int) -> list[int]:
    return [update * N_KEPT // n_updates for update in range(n_updates)]


def policy_of(actors: Any, seed: int, tenth: int) -> Any:
    return as_policy(jax.jit(partial(forward, jax.tree.map(lambda part: part[seed, tenth], actors))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing-hidden")
    parser.add_argument("--self-play", action="store_true", help="take all seats")
    parser.add_argument("--opponent", nargs="+", default=PICKERS, help="each game draws one; default: the pickers")
    parser.add_argument("--steps", type=int, default=2_000_000, help="of each seed")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--record", metavar="DIR", help="write exact learning curves here, for `throwdown compare`")
    args = parser.parse_args()
    if min(args.steps, args.seeds) < 1:
        parser.error("--steps and --seeds must be at least 1")
    try:
        is_solo = make(args.game).num_players == 1
        env = make(args.game, None if args.self_play or is_solo else args.opponent)
    except ThrowdownError as error:
        parser.error(str(error))
    if args.record and not (args.self_play or is_solo):
        parser.error("--record needs --self-play: a recorded step is a move of any seat, and JAX counts no opponent's")

    keys, n_updates = jax.vmap(jax.random.key)(jnp.arange(args.seeds)), -(-args.steps // (N_GAMES * ROLLOUT_STEPS))
    runs, config = [], {"self_play": args.self_play, "learning_rate": LEARNING_RATE, "entropy": ENTROPY}
    steps_at = {tenth: (update + 1) * N_GAMES * ROLLOUT_STEPS for update, tenth in enumerate(tenths(n_updates))}
    for seed in range(args.seeds if args.record else 0):
        folder = f"{args.record}/seed-{seed}"
        runs.append(
            td.Recorder(args.game, folder, name="jax_ppo", seed=seed, budget=max(steps_at.values()), config=config)
        )
    actors = jax.jit(jax.vmap(partial(train, env, n_updates)))(keys)
    for run in runs:
        with run:
            for tenth, steps in steps_at.items():
                run.log(steps, policy_of(actors, run.seed, tenth))
    for seed in range(args.seeds):
        policy = policy_of(actors, seed, max(steps_at))
        policy.name = f"seed {seed}"
        print(td.evaluate(args.game, policy, optimum=False))
        try:
            print(td.exploit(args.game, policy), end="\n\n")
        except ThrowdownError:  # In Memory this network has no exact exploitability, but an exact regret for each move.
            print(f"Regret: {td.analyze(args.game, policy).regret:.4f} a game\n")


if __name__ == "__main__":
    main()
