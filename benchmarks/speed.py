"""Speed beside the peers, on one core. `make bench` runs this."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import throwdown_env as td
from benchmarks import contenders, footprint, machine
from benchmarks.chart import draw_speed
from benchmarks.race import Pace, race

GAMES = ("pairing", "memory")
N_GAMES = 4096
TEN_TIMES = {"pairing": "pairing:n_pieces=50", "memory": "memory:n_rows=10,n_cols=16"}
PEER_LIBRARIES = ("pettingzoo", "pgx", "jax", "open-spiel", "popgym", "torch", "sb3-contrib")


def aec(pace: Pace) -> dict[str, Any]:
    from benchmarks import peers

    peer = "PettingZoo tic-tac-toe"
    field = {game: contenders.aec_loop(td.make(game)) for game in GAMES}
    field[peer] = contenders.aec_loop(peers.pettingzoo_tic_tac_toe())
    field["OpenSpiel tic-tac-toe, its own API"] = peers.open_spiel_tic_tac_toe()
    field["POPGym Concentration, its own API"] = peers.popgym_concentration()
    return race(field, pace, (peer,))


def batch(pace: Pace) -> dict[str, Any]:
    from benchmarks import peers

    pgx = {
        "Pgx tic-tac-toe, stored resets": peers.pgx_tic_tac_toe(N_GAMES, own_reset=True),
        "Pgx tic-tac-toe, its auto_reset": peers.pgx_tic_tac_toe(N_GAMES, own_reset=False),
    }
    return race({game: contenders.batch(game, N_GAMES) for game in GAMES} | pgx, pace, tuple(pgx))


def training(pace: Pace) -> dict[str, Any]:
    from benchmarks import training_speed

    return training_speed.measure(Pace(min(pace.rounds, 3), pace.seconds * 40))


def picker_games(pace: Pace) -> dict[str, Any]:
    return race({game: contenders.picker_games(game, 100_000) for game in ("pairing", "pairing-hidden")}, pace)


def single_agent(pace: Pace) -> dict[str, Any]:
    field = {
        f"{api} {game} against {opponent}": contenders.single_agent(api, game, opponent, 1024)
        for api in ("vector", "sb3")
        for game, opponent in zip(GAMES, ("max", "greedy"), strict=True)
    }
    return race(field, Pace(min(pace.rounds, 5), pace.seconds))


def batch_sizes(pace: Pace) -> dict[str, Any]:
    sizes = [16**power for power in range(5)]
    short = Pace(min(pace.rounds, 5), pace.seconds / 2)
    return {game: race({str(size): contenders.batch(game, size) for size in sizes}, short) for game in GAMES}


def two_threads(pace: Pace) -> dict[str, Any]:
    machine.use_cores(2)
    results = {}
    for game in GAMES:
        field = {"one": contenders.threads(game, 16_384, 1), "two": contenders.threads(game, 16_384, 2)}
        results[game] = race(field, Pace(min(pace.rounds, 5), pace.seconds), ("one",))
    machine.use_cores(1)
    return results


def ten_times(pace: Pace) -> dict[str, Any]:
    results = {}
    for game in GAMES:
        cases = {
            "usual": (game, N_GAMES),
            "larger game": (TEN_TIMES[game], N_GAMES),
            "more games": (game, 10 * N_GAMES),
        }
        field = {name: contenders.batch(*case) for name, case in cases.items()}
        rates = race(field, Pace(min(pace.rounds, 5), 2 * pace.seconds), ("usual",))
        results[game] = {name: rates[name] | footprint.bytes_per_game(*case) for name, case in cases.items()}
    return results


def start_up(pace: Pace) -> dict[str, Any]:
    return {game: footprint.seconds_to_first_step(game) for game in GAMES}


PARTS: dict[str, Callable[[Pace], dict[str, Any]]] = {
    part.__name__: part
    for part in (aec, batch, training, picker_games, single_agent, batch_sizes, two_threads, ten_times, start_up)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="measure only these parts anew, and keep the others")
    parser.add_argument("--check", action="store_true", help="run everything for a few steps, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)  # Before JAX and torch load, so that they size their thread pools for one core.
    pace = Pace(1, 1e-4) if args.check else Pace(15, 0.25)
    earlier = machine.RESULTS / "speed.json"
    results = json.loads(earlier.read_text()) if args.only else {}
    results["machine"] = machine.describe(*PEER_LIBRARIES)
    for name in args.only or PARTS:
        results[name] = PARTS[name](pace)
        print(name, "ran" if args.check else json.dumps(results[name]), file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if args.check else machine.RESULTS
        machine.save(folder / "speed.json", results)
        draw_speed(results, folder / "speed.png")


if __name__ == "__main__":
    main()
