"""`exploit` of a user's 256 × 256 MLP on one core, beside the network's bare forward passes over as many rows.

With --mixture: `exploit` of a mixture of ten such networks, beside that of one.
"""

import argparse
import copy
import resource
import sys
import time

import torch
from torch import nn

import throwdown_env as td
from benchmarks import machine
from throwdown_env.agents.agent_like import AgentLike

ROWS_AT_ONCE = (512, 2048, 8192)  # The bare passes take whichever is fastest.
_SHARE_TIMED, _N_PASSES = 0.1, 2
N_MEMBERS = 10
WIDTH = 256
# For each search: a game that takes seconds, and a tiny one that needs the same kernels.
MIXTURE_GAMES = {
    "pairing-hidden:deck_size=6": "pairing-hidden:n_pieces=4,deck_size=5",
    "pairing-open:deck_size=6": "pairing-open:n_pieces=3,deck_size=4",
    "matchup": "matchup:n_pieces=3",
}
_MATCHUP_GAMES = 10  # two on each table. The other games take no sample.


def mlp(game: str, width: int = WIDTH) -> nn.Sequential:
    batch = td.make_batch(game, 1)
    layers = nn.Linear(batch.observation.shape[1], width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(width, batch.action_mask.shape[1]))


class BarePasses:
    """A forward hook that times bare passes every few calls. Timed in between, they meet the same machine speed."""

    def __init__(self, network: nn.Module, game: str) -> None:
        self._network = copy.deepcopy(network)
        self._observations = torch.tensor(td.make_batch(game, max(ROWS_AT_ONCE)).observation).float()
        self.seconds, self.n_bare_rows, self.n_rows = dict.fromkeys(ROWS_AT_ONCE, 0.0), 0, 0

    def __call__(self, _: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        self.n_rows += len(inputs[0])
        if self.n_bare_rows < _SHARE_TIMED * self.n_rows:
            self.n_bare_rows += _N_PASSES * len(self._observations)
            for at_once in ROWS_AT_ONCE:
                start = time.process_time()
                for rows in _N_PASSES * self._observations.split(at_once):
                    self._network(rows)
                self.seconds[at_once] += time.process_time() - start


def measure(game: str, width: int = WIDTH) -> dict[str, float]:
    torch.manual_seed(0)
    network = mlp(game, width)
    with network.register_forward_pre_hook(passes := BarePasses(network, game)):
        start = time.process_time()
        td.exploit(game, td.adapters.torch.as_policy(network))
        seconds = time.process_time() - start - sum(passes.seconds.values())
    bare = min(passes.seconds.values()) * passes.n_rows / passes.n_bare_rows
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    figures = {"seconds": round(seconds, 2), "bare_seconds": round(bare, 2), "ratio": round(seconds / bare, 2)}
    return figures | {"rows": passes.n_rows, "peak_megabytes": round(peak_bytes / 1e6)}


def measure_mixture(game: str) -> dict[str, float]:
    """Time a mixture, and one member before and after it, so that both meet the same machine speed."""

    def cpu_seconds(agent: AgentLike) -> float:
        start = time.process_time()
        td.exploit(game, agent, games=_MATCHUP_GAMES)
        return time.process_time() - start

    torch.manual_seed(0)
    members = [td.adapters.torch.as_policy(mlp(game)) for _ in range(N_MEMBERS)]
    before = cpu_seconds(members[0])
    mixed = cpu_seconds(td.mixture(members))
    after = cpu_seconds(members[-1])
    alone = (before + after) / 2
    return {"one_seconds": round(alone, 2), "mixture_seconds": round(mixed, 2), "ratio": round(mixed / alone, 1)}


def run_mixtures(is_check: bool) -> None:
    results = {}
    for game, tiny_game in MIXTURE_GAMES.items():
        measure_mixture(tiny_game)  # so that compiling is not timed
        if not is_check:
            results[game] = measure_mixture(game)
            print(game, results[game])
    if not is_check:
        stored = {"machine": machine.describe("torch"), "n_members": N_MEMBERS, "games": results}
        machine.save(machine.RESULTS / "mixture.json", stored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run a tiny game, and keep nothing")
    parser.add_argument("--mixture", action="store_true", help="compare ten networks with one")
    args = parser.parse_args()
    machine.use_cores(1)
    torch.set_num_threads(1)
    if args.mixture:
        run_mixtures(args.check)
        return
    measure("pairing-hidden:n_pieces=4,deck_size=5")  # so that compiling is not timed
    if not args.check:
        results = sorted((measure("pairing-hidden") for _ in range(3)), key=lambda each: each["ratio"])[1]
        print(results)
        machine.save(machine.RESULTS / "own_network.json", {"machine": machine.describe("torch"), **results})


if __name__ == "__main__":
    main()
