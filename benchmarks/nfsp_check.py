"""Our NFSP beside OpenSpiel's, on a small game and with equal steps, so that a weak baseline is not our fault."""

import argparse
from types import SimpleNamespace
from typing import Any

import torch
from open_spiel.python import rl_environment
from open_spiel.python.pytorch import nfsp as theirs

import throwdown_env as td
from benchmarks import machine
from throwdown_env.adapters.openspiel import load_game
from throwdown_env.experiments.keywords import keyword_defaults
from train import nfsp as ours

GAME = "pairing-hidden:n_pieces=3,deck_size=5"
# The same for both: the network, the anticipation, Adam's rate, and one minibatch of 128 for each 128 steps.
CONFIG = SimpleNamespace(**keyword_defaults(ours.nfsp) | {"n_games": 128, "minibatch_size": 128})


def our_policy(steps: int, seed: int) -> Any:
    latest: dict[str, Any] = {}
    run: Any = SimpleNamespace(game=GAME, budget=steps, seed=seed, config={})
    run.log = lambda steps, policy: latest.update(policy=policy)
    ours.nfsp(run, **vars(CONFIG))
    return latest["policy"]


def their_policy(steps: int, seed: int) -> Any:
    env = rl_environment.Environment(load_game(GAME), observation_type=rl_environment.ObservationType.OBSERVATION)
    env.seed(seed)
    sizes = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"], [128, 128]
    rates = {"rl_learning_rate": CONFIG.q_learning_rate, "sl_learning_rate": CONFIG.average_learning_rate}
    more = {"optimizer_str": "adam", "epsilon_start": CONFIG.exploration, "epsilon_end": 0.001, "learn_every": 128}
    more |= {"epsilon_decay_duration": steps // 2, "replay_buffer_capacity": CONFIG.replay_size}
    agents = [
        theirs.NFSP(seat, *sizes, steps, CONFIG.anticipation, **rates, **more, seed=10 * seed + seat)
        for seat in range(2)
    ]
    n_steps = 0
    while n_steps < steps:
        step = env.reset()
        while not step.last():
            step, n_steps = env.step([agents[step.current_player()].step(step).action]), n_steps + 1
        for agent in agents:
            agent.step(step)

    def logits(observations: torch.Tensor) -> torch.Tensor:
        is_second = torch.as_tensor(td.unflatten(observations, GAME)["seat"][:, 1:] != 0)
        return torch.where(is_second, agents[1]._avg_network(observations), agents[0]._avg_network(observations))

    return td.adapters.torch.as_policy(logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(1)
    results = {"game": GAME, "steps": args.steps, "random": td.exploit(GAME, "random").exploitability}
    for name, train in {"ours": our_policy, "openspiel": their_policy}.items():
        results[name] = [td.exploit(GAME, train(args.steps, seed)).exploitability for seed in range(args.seeds)]
        print(name, results[name], flush=True)
    machine.save(machine.RESULTS / "nfsp_check.json", {"machine": machine.describe("torch", "open-spiel"), **results})


if __name__ == "__main__":
    main()
