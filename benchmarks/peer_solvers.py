"""Time our exact answers beside those of OpenSpiel and LiteEFG, on the pairing game with hidden hands.

Each library finds the exploitability of random play, and then an equilibrium. The peers read the game from a file, so
they run wholly in C++. Neither reading it nor checking their gap counts for their time. Ours is the whole call, with
compiled kernels and an empty cache of solutions.
"""

import argparse
import json
import math
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple, Protocol, TypeVar

import throwdown_env as td
from benchmarks import game_trees, machine
from benchmarks.formatting import Results
from throwdown_env.games.pairing.solvers.equilibrium import TARGET_GAP

SIZES = ((4, 6), (4, 7))  # pieces, and the deck's size
TINY_SIZE = (3, 4)
ITERATIONS_BETWEEN_CHECKS = 5
N_OWN_TIMINGS = 5  # Ours are short, so one would be noisy.

T = TypeVar("T")


class Answers(NamedTuple):
    """These are a library's two answers, and the seconds that each took."""

    exploitability: float
    exploit_seconds: float
    value: float
    solve_seconds: float


class Peer(Protocol):
    def exploitability_of_random_play(self) -> float: ...

    def iterate(self) -> None: ...

    def gap(self) -> float:
        """Return what the best responses to the average policy win in both seats together."""

    def value(self) -> float:
        """Return what the average policy wins as the first seat, against itself."""


class OpenSpiel:
    """This is OpenSpiel's CFR+ in C++."""

    def __init__(self, tree: list[game_trees.Node], path: Path) -> None:
        import pyspiel

        game_trees.write_for_gambit(tree, path)
        self._library = pyspiel
        self._game = pyspiel.load_game("efg_game", {"filename": str(path)})
        self._random_play = pyspiel.UniformRandomPolicy(self._game)
        self._solver = pyspiel.CFRPlusSolver(self._game)

    def exploitability_of_random_play(self) -> float:
        return self._library.exploitability(self._game, self._random_play)

    def iterate(self) -> None:
        self._solver.evaluate_and_update_policy()

    def gap(self) -> float:
        return self._library.nash_conv(self._game, self._solver.average_policy())

    def value(self) -> float:
        root = self._game.new_initial_state()
        return self._library.expected_returns(root, self._solver.average_policy(), -1, True)[0]


class LiteEfg:
    """This is LiteEFG's discounted CFR, which is our algorithm too."""

    def __init__(self, tree: list[game_trees.Node], path: Path) -> None:
        import LiteEFG
        from LiteEFG.baselines import DCFR

        game_trees.write_for_liteefg(tree, path)
        self._graph = DCFR.graph()
        self._env = LiteEFG.FileEnv(str(path), traverse_type="Enumerate")
        self._env.set_graph(self._graph)
        self._average = self._graph.current_strategy("average-iterate")

    def exploitability_of_random_play(self) -> float:
        return self.gap() / 2  # The policy is uniform until the first iteration.

    def iterate(self) -> None:
        self._graph.update_graph(self._env)

    def gap(self) -> float:
        return sum(self._env.exploitability(self._average))

    def value(self) -> float:
        return self._env.utility(self._average)[0]


PEERS: dict[str, Callable[[list[game_trees.Node], Path], Peer]] = {"OpenSpiel": OpenSpiel, "LiteEFG": LiteEfg}


def _timed(function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    result = function()
    return result, time.process_time() - start


def answers_of_peer(peer: Peer) -> Answers:
    exploitability, exploit_seconds = _timed(peer.exploitability_of_random_play)
    solve_seconds = 0.0
    while True:
        for _ in range(ITERATIONS_BETWEEN_CHECKS):
            _, seconds = _timed(peer.iterate)
            solve_seconds += seconds
        if peer.gap() <= TARGET_GAP:
            return Answers(exploitability, exploit_seconds, peer.value(), solve_seconds)


def _timed_from_empty_cache(function: Callable[[], float]) -> tuple[float, float]:
    times = []
    for _ in range(N_OWN_TIMINGS):  # The median leaves out the first, which may load kernels.
        with tempfile.TemporaryDirectory() as cache:
            os.environ["THROWDOWN_CACHE"] = cache
            result, seconds = _timed(function)
        times.append(seconds)
    return result, median(times)


def own_answers(game: str) -> Answers:
    exploitability, exploit_seconds = _timed_from_empty_cache(lambda: td.exploit(game, "random").exploitability)
    value, solve_seconds = _timed_from_empty_cache(lambda: td.solve(game).value)
    return Answers(exploitability, exploit_seconds, value, solve_seconds)


def require_agreement(name: str, theirs: Answers, ours: Answers) -> None:
    """Stop unless the peer solved the same game. Each value lies within the gap of the true one."""
    is_same_exploitability = math.isclose(theirs.exploitability, ours.exploitability, abs_tol=1e-9)
    is_same_value = math.isclose(theirs.value, ours.value, abs_tol=2 * TARGET_GAP)
    if not (is_same_exploitability and is_same_value):
        raise SystemExit(f"{name} found {theirs}, and we {ours}")


def measure(n_pieces: int, deck_size: int, peers: list[str]) -> Results:
    game = f"pairing-hidden:n_pieces={n_pieces},deck_size={deck_size}"
    ours = own_answers(game)
    answers = {"throwdown": ours._asdict()}
    tree = list(game_trees.nodes(n_pieces, deck_size))
    for name in peers:
        with tempfile.TemporaryDirectory() as scratch:
            theirs = answers_of_peer(PEERS[name](tree, Path(scratch, "game")))
        require_agreement(name, theirs, ours)
        answers[name] = theirs._asdict()
    return {"game": game, "nodes": len(tree), "answers": answers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare a tiny game with OpenSpiel, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    if args.check:
        measure(*TINY_SIZE, peers=["OpenSpiel"])
        return

    games = [measure(*size, peers=list(PEERS)) for size in SIZES]
    print(json.dumps(games, indent=1))
    results = {"machine": machine.describe("open-spiel", "liteefg"), "gap": TARGET_GAP, "games": games}
    machine.save(machine.RESULTS / "peer_solvers.json", results)


if __name__ == "__main__":
    main()
