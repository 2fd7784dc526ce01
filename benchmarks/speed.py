"""Speed beside the peers, on one core. `make bench` runs this."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

import gymnasium

import throwdown_env as td
from benchmarks import contenders, empty, footprint, machine
from benchmarks.chart import draw_speed
from benchmarks.race import Contender, Pace, race
from throwdown_env.core.engine import batch_state

GAMES = ("pairing", "memory")
N_GAMES, N_ENVS, N_FOR_THREADS = 4096, 1024, 65_536
OPPONENTS = {"pairing": "max", "memory": "greedy"}
TEN_TIMES = {"pairing": "pairing:n_pieces=50", "memory": "memory:n_rows=10,n_cols=16"}
PEER_LIBRARIES = ("gymnasium", "pettingzoo", "pgx", "jax", "open-spiel", "popgym", "torch", "sb3-contrib")
PGX_WITH_REPLY = "Pgx tic-tac-toe against random"


def _brief(pace: Pace, stretch: float = 1) -> Pace:
    return Pace(min(pace.rounds, 5), pace.seconds * stretch)


def _single(game: str, **arguments: Any) -> Contender:
    return contenders.single_env(contenders.make_single(game, **arguments))


def _against_each(make: Callable[[str, Any], Contender]) -> dict[str, Contender]:
    others = {"optimal": "optimal", "ppo": "ppo", "own": contenders.OwnPolicy()}
    field = {game: make(game, OPPONENTS[game]) for game in GAMES}
    return field | {f"{game} against {kind}": make(game, each) for kind, each in others.items() for game in GAMES}


def single(pace: Pace) -> dict[str, Any]:
    peer = {"CartPole-v1": contenders.single_env(gymnasium.make("CartPole-v1"))}
    return race(_against_each(lambda game, opponent: _single(game, opponent=opponent)) | peer, pace, tuple(peer))


def _beside_pgx(make: Callable[..., Contender], pace: Pace) -> dict[str, Any]:
    from benchmarks import peers

    peer = {PGX_WITH_REPLY: peers.pgx_tic_tac_toe(N_ENVS, own_reset=True, with_reply=True)}
    return race(_against_each(lambda game, opponent: make(game, opponent, N_ENVS)) | peer, pace, tuple(peer))


def vector(pace: Pace) -> dict[str, Any]:
    return _beside_pgx(contenders.vector_env, pace)


def sb3(pace: Pace) -> dict[str, Any]:
    return _beside_pgx(contenders.sb3_env, pace)


def limits(pace: Pace) -> dict[str, Any]:
    """Beside environments without a game, whose games last as long as ours do on average."""
    results = {}
    for game in GAMES:
        loops = contenders.aec_loop(td.make(game)), _single(game, opponent=OPPONENTS[game])
        n_moves, n_steps = (round(mean(play() for _ in range(200))) for play in loops)
        fields = {
            "aec": (loops[0], contenders.aec_loop(empty.EmptyAec(game, n_moves))),
            "sb3": (
                contenders.sb3_env(game, OPPONENTS[game], N_ENVS),
                contenders.sb3_loop(empty.EmptyVecEnv(game, N_ENVS, n_steps), game),
            ),
        }
        results[game] = {api: race({"ours": a, "empty": b}, pace, ("empty",)) for api, (a, b) in fields.items()}
    return results


def aec(pace: Pace) -> dict[str, Any]:
    from benchmarks import peers

    field = {game: contenders.aec_loop(td.make(game)) for game in GAMES}
    field["PettingZoo tic-tac-toe"] = contenders.aec_loop(peers.pettingzoo_tic_tac_toe())
    field["POPGym Concentration, its own API"] = peers.popgym_concentration()
    return race(field, pace, ("PettingZoo tic-tac-toe",))


def aec_beside_open_spiel(pace: Pace) -> dict[str, Any]:
    from benchmarks import peers

    peer = {"OpenSpiel tic-tac-toe, its own API": peers.open_spiel_tic_tac_toe()}
    return race({game: contenders.aec_loop(td.make(game)) for game in GAMES} | peer, pace, tuple(peer))


def batch(pace: Pace) -> dict[str, Any]:
    from benchmarks import peers

    pgx = {
        "Pgx tic-tac-toe, stored resets": peers.pgx_tic_tac_toe(N_GAMES, own_reset=True),
        "Pgx tic-tac-toe, its auto_reset": peers.pgx_tic_tac_toe(N_GAMES, own_reset=False),
    }
    return race({game: contenders.batch(game, N_GAMES) for game in GAMES} | pgx, pace, tuple(pgx))


def jax(pace: Pace) -> dict[str, Any]:
    from benchmarks import peers
    from throwdown_env.adapters.jax import make

    peer = {"Pgx tic-tac-toe, its auto_reset": peers.pgx_tic_tac_toe(N_GAMES, own_reset=False)}
    return race(
        {game: peers.pgx_loop(make(game), N_GAMES, own_reset=False) for game in GAMES} | peer, pace, tuple(peer)
    )


def training(pace: Pace) -> dict[str, Any]:
    from benchmarks import training_speed

    return training_speed.measure(Pace(min(pace.rounds, 3), pace.seconds * 40))


def act(pace: Pace) -> dict[str, Any]:
    results = {}
    for game in GAMES:
        names = {"handcrafted": OPPONENTS[game], "ppo": "ppo", "optimal": "optimal"}
        field = {kind: contenders.acting(game, name) for kind, name in names.items()}
        results[game] = race(field | {"AEC step": contenders.aec_loop(td.make(game))}, _brief(pace), ("AEC step",))
    return results


def batch_sizes(pace: Pace) -> dict[str, Any]:
    sizes = [16**power for power in range(5)]
    return {game: race({str(n): contenders.batch(game, n) for n in sizes}, _brief(pace, 0.5)) for game in GAMES}


def _many(game: str, n_games: int, n_envs: int, n_threads: int | None = None) -> dict[str, Callable[[], Contender]]:
    """The APIs for many games."""
    opponent = OPPONENTS[game.partition(":")[0]]
    return {
        "batch": lambda: contenders.batch(game, n_games, n_threads),
        "vector": lambda: contenders.vector_env(game, opponent, n_envs, n_threads),
        "sb3": lambda: contenders.sb3_env(game, opponent, n_envs, n_threads),
    }


def two_threads(pace: Pace) -> dict[str, Any]:
    machine.use_cores(2)
    results: dict[str, Any] = {}
    for game in GAMES:
        one, two = (_many(game, N_FOR_THREADS, N_FOR_THREADS, n_threads) for n_threads in (1, 2))
        results[game] = {api: race({"one": one[api](), "two": two[api]()}, pace, ("one",)) for api in one}
    machine.use_cores(1)
    return results


def _at_size(game: str) -> dict[str, Callable[[], Contender]]:
    opponent = OPPONENTS[game.partition(":")[0]]
    return _many(game, N_GAMES, N_ENVS) | {
        "single": lambda: _single(game),
        "aec": lambda: contenders.aec_loop(td.make(game)),
        "act": lambda: contenders.acting(game, opponent),
        "evaluate": lambda: contenders.evaluation(game, opponent, opponent, 10_000),
    }


def ten_times(pace: Pace) -> dict[str, Any]:
    results: dict[str, Any] = {game: {} for game in GAMES}
    for game in GAMES:
        sizes = {"usual": _at_size(game), "larger game": _at_size(TEN_TIMES[game])}
        sizes["more games"] = _many(game, 10 * N_GAMES, 10 * N_ENVS)
        for api in sizes["usual"]:
            field = {size: makers[api]() for size, makers in sizes.items() if api in makers}
            results[game][api] = race(field, _brief(pace), ("usual",))
    return results


def ram(pace: Pace) -> dict[str, Any]:
    return {each: footprint.bytes_per_game(each, N_GAMES) for game in GAMES for each in (game, TEN_TIMES[game])}


def start_up(pace: Pace) -> dict[str, Any]:
    return {game: footprint.seconds_to_first_step(game) for game in GAMES}


_BESIDE_PEERS = (single, vector, sb3, aec, aec_beside_open_spiel, batch, jax, training)
PARTS: dict[str, Callable[[Pace], dict[str, Any]]] = {
    part.__name__: part for part in (*_BESIDE_PEERS, limits, act, batch_sizes, two_threads, ten_times, ram, start_up)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="measure only these parts anew, and keep the others")
    parser.add_argument("--check", action="store_true", help="run everything for a few steps, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)  # Before JAX and torch load, so that they size their thread pools for one core.
    pace = Pace(1, 1e-4) if args.check else Pace(15, 0.25)
    if args.check:  # The tests cover the kernels that are compiled for each setting, which would take a minute here.
        batch_state.SPECIALISED_FROM = sys.maxsize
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
