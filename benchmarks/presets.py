"""Time every preset, and a small and a large size of each game, through each interface and against each opponent.

All that is timed for one game takes turns with CartPole, on one core.
"""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import gymnasium

import throwdown_env as td
from benchmarks import contenders, footprint, machine, opponent_limits
from benchmarks.formatting import Results
from benchmarks.race import Contender, Pace, race
from throwdown_env.core.registry import resolve_game, specs

PRESETS = [preset for spec in specs() for preset in spec.presets]
OTHER_SIZES = [
    "pairing-hidden:n_pieces=3,deck_size=4",
    "pairing:n_pieces=40,deck_size=60",
    "memory:n_rows=2,n_cols=3",
    "memory:n_rows=10,n_cols=10",
    "matchup:n_pieces=3",
    "matchup:n_pieces=10",
    "sealed:n_pieces=3",
    "sealed:n_pieces=7",
]
N_ENVS = 256
N_GAMES_EVALUATED = 2000
N_GAMES_ANALYSED = 2000
CARTPOLE = "CartPole"
CARTPOLE_WITH_FRAMES = "CartPole with rgb_array"

Makers = dict[str, Callable[[], Contender]]  # by the name of a cell


def _handcrafted_agent(game: str) -> str:
    return "max" if game.startswith("pairing") else "greedy"


def _with_opponents(game: str) -> Makers:
    """Return the single-agent interfaces, against each kind of opponent."""
    opponents: dict[str, object] = {"handcrafted": None}
    if resolve_game(game).n_seats > 1:
        opponents = {
            "handcrafted": _handcrafted_agent(game),
            "optimal": "optimal",
            "ppo": "ppo",
            "own": contenders.OwnPolicy(),
        }
    makers: Makers = {}
    for kind, opponent in opponents.items():
        makers[f"single, {kind}"] = partial(_single, game, opponent)
        makers[f"vector, {kind}"] = partial(_many, contenders.vector_env, game, opponent)
        makers[f"sb3, {kind}"] = partial(_many, contenders.sb3_env, game, opponent)
    return makers


def _single(game: str, opponent: object) -> Contender:
    return contenders.single_env(contenders.make_single(game, opponent=opponent))


def _many(make: Callable[[str, object, int], Contender], game: str, opponent: object) -> Contender:
    return contenders.over_whole_games(make(game, opponent, N_ENVS))


def _frames(game: str, render_mode: str) -> Contender:
    return contenders.frames(contenders.make_single(game, render_mode=render_mode))


def _other_interfaces(game: str) -> Makers:
    agent = _handcrafted_agent(game)
    has_opponent = resolve_game(game).n_seats > 1
    return {
        "aec": lambda: contenders.aec_loop(td.make(game)),
        "batch": partial(contenders.batch, game, N_ENVS),
        "text": partial(contenders.text_replies, game),
        "ansi": partial(_frames, game, "ansi"),
        "evaluate": partial(contenders.evaluation, game, agent, agent if has_opponent else None, N_GAMES_EVALUATED),
        "analyze": partial(contenders.analysis, game, agent, "optimal" if has_opponent else None, N_GAMES_ANALYSED),
    }


def _those_that_run(makers: Makers) -> dict[str, Contender]:
    """Make the contenders, and leave out what is refused: a game may be too large to solve, or have no `ppo`."""
    field = {}
    for name, make in makers.items():
        with suppress(ValueError):
            contender = make()
            contender()
            field[name] = contender
    return field


def measure(game: str, pace: Pace, only: str = "") -> Results:
    """Time the cells of one game whose names hold the text `only`."""
    makers = _with_opponents(game) | _other_interfaces(game)
    field = _those_that_run({name: make for name, make in makers.items() if only in name})
    field[CARTPOLE] = contenders.single_env(gymnasium.make("CartPole-v1"))
    cells = race(field, pace, (CARTPOLE,))
    if only in "rgb_array":
        with_frames = {
            "rgb_array": _frames(game, "rgb_array"),
            CARTPOLE_WITH_FRAMES: contenders.frames(gymnasium.make("CartPole-v1", render_mode="rgb_array")),
        }
        cells |= race(with_frames, pace, (CARTPOLE_WITH_FRAMES,))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="time only these anew, and keep the other stored figures")
    parser.add_argument("--only", default="", help="time only the cells whose names hold this text")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--check", action="store_true", help="run one small game for a few steps, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    if args.check:
        measure("matchup:n_pieces=3", Pace(1, 1e-4))
        return

    path = machine.RESULTS / "presets.json"
    results = json.loads(path.read_text(encoding="utf-8")) | {"machine": machine.describe("gymnasium")}
    for game in args.games or PRESETS + OTHER_SIZES:
        cells = measure(game, Pace(args.rounds, 0.1), args.only)
        results["games"].setdefault(game, {}).update(cells)
        rates = {name: cell["per_second"] for name, cell in cells.items()}
        print(game, json.dumps(rates), file=sys.stderr)
    results["limits"] = opponent_limits.measure(Pace(15, 0.25), N_ENVS)
    results["first_training"] = footprint.seconds_of_first_training()
    machine.save(path, results)


if __name__ == "__main__":
    main()
