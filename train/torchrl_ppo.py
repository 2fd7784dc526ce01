"""This script is masked PPO in self-play with TorchRL, through its PettingZoo wrapper.

Run: python train/torchrl_ppo.py [--game GAME] [--seconds S] [--seed N]    (extra: torchrl)
"""

import argparse
import time

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl.envs import EnvBase, ExplorationType
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import throwdown_env as td
from throwdown_env.adapters.torch import as_policy
from throwdown_env.adapters.torchrl import make_env, seat_trajectories

OBSERVATION = ("observation", "observation")
GAMES_PER_UPDATE = 12
EPOCHS = 6
MOST_MOVES = 10**6  # A rollout needs a limit, and every game ends before this one.


def masked_actor(network: torch.nn.Module, group: tuple[str, ...] = ()) -> ProbabilisticActor:
    """Make an actor that samples among the legal actions.

    The env keeps its keys under a `group`. The seats' trajectories have none.
    """
    logits_module = TensorDictModule(network, [(*group, *OBSERVATION)], [(*group, "logits")])
    return ProbabilisticActor(
        logits_module,
        in_keys={"logits": (*group, "logits"), "mask": (*group, "action_mask")},
        out_keys=[(*group, "action")],
        distribution_class=MaskedCategorical,
        default_interaction_type=ExplorationType.RANDOM,
        return_log_prob=True,
    )


@torch.no_grad()
def collect(env: EnvBase, network: torch.nn.Module, n_games: int) -> TensorDictBase:
    """Play whole games, and return each seat's own moves as a trajectory."""
    actor = masked_actor(network, group=("agents",))
    games = [env.rollout(MOST_MOVES, actor) for _ in range(n_games)]
    return seat_trajectories(torch.cat(games))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    # The wrapper is slow, so few games are played. A reward at every point and a short horizon teach most from them.
    env = make_env(args.game, args.seed, reward="margin")
    n_inputs = env.observation_spec["agents"][OBSERVATION].shape[-1]
    n_actions = env.observation_spec["agents", "action_mask"].shape[-1]

    network = MLP(n_inputs, n_actions, num_cells=[64])
    actor = masked_actor(network)
    critic = ValueOperator(MLP(n_inputs, 1, num_cells=[64]), [OBSERVATION])
    add_advantages = GAE(gamma=0.5, lmbda=0.7, value_network=critic, deactivate_vmap=True)
    # With less entropy, self-play settles into one line of play, and loses to anyone who leaves it.
    ppo_loss = ClipPPOLoss(actor, critic, normalize_advantage=True, entropy_coeff=0.15)
    optimizer = torch.optim.Adam(ppo_loss.parameters(), 5e-3)

    deadline = time.monotonic() + args.seconds
    while time.monotonic() < deadline:
        trajectories = collect(env, network, GAMES_PER_UPDATE)
        with torch.no_grad():
            trajectories = add_advantages(trajectories)
        moves = trajectories[trajectories["mask"]]  # It is true where the seat moved. Other rows hold only rewards.
        for _ in range(EPOCHS):
            losses = ppo_loss(moves)
            loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    evaluation = td.evaluate(args.game, as_policy(network), optimum=False)
    for match in evaluation.by_opponent:
        half_width = match.ci95[1] - match.mean_return
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {half_width:.3f}")


if __name__ == "__main__":
    main()
