"""`exploit` of a user's 256 × 256 MLP on one core, beside the network's bare forward passes over as many rows."""

import argparse
import resource
import sys
import time

import torch
from torch import nn

import throwdown_env as td
from benchmarks import machine

ROWS_AT_ONCE = (512, 2048, 8192)  # The bare passes take whichever is fastest.


def mlp(game: str) -> nn.Sequential:
    batch = td.make_batch(game, 1)
    layers = nn.Linear(batch.observation.shape[1], 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(256, batch.action_mask.shape[1]))


@torch.no_grad()
def seconds_for_a_row(network: nn.Module, game: str, n_rows: int, at_once: int) -> float:
    observations, n_calls = torch.tensor(td.make_batch(game, at_once).observation).float(), n_rows // at_once + 1
    start = time.perf_counter()
    for _ in range(n_calls):
        network(observations)
    return (time.perf_counter() - start) / (n_calls * at_once)


def measure(game: str) -> dict[str, float]:
    torch.manual_seed(0)
    network, sizes = mlp(game), []
    with network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0]))):
        start = time.perf_counter()
        td.exploit(game, td.adapters.torch.as_policy(network))
        seconds = time.perf_counter() - start
    bare = sum(sizes) * min(seconds_for_a_row(network, game, sum(sizes) // 4, each) for each in ROWS_AT_ONCE)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    figures = {"seconds": round(seconds, 2), "bare_seconds": round(bare, 2), "ratio": round(seconds / bare, 2)}
    return figures | {"rows": sum(sizes), "peak_megabytes": round(peak_bytes / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run a tiny game, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    torch.set_num_threads(1)
    measure("pairing-hidden:n_pieces=4,deck_size=5")  # so that compiling is not timed
    if not args.check:
        results = sorted((measure("pairing-hidden") for _ in range(3)), key=lambda each: each["ratio"])[1]
        print(results)
        machine.save(machine.RESULTS / "own_network.json", {"machine": machine.describe("torch"), **results})


if __name__ == "__main__":
    main()
