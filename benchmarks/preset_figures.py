"""Write the manual's figures from benchmarks/results/presets.json and peer_solvers.json."""

from collections.abc import Callable
from statistics import median

from benchmarks.formatting import OPPONENTS, Results, machine_of, rate, ratio, table

_WITH_OPPONENTS = {"single": "`gymnasium.make`", "vector": "`make_vec`", "sb3": "`make_sb3_env`"}
_OTHER_INTERFACES = {
    "aec": "AEC loop",
    "batch": "`make_batch`",
    "rgb_array": "`rgb_array`",
    "ansi": "`ansi`",
    "text": "`make_text`",
    "evaluate": "`evaluate`, games",
    "analyze": "`analyze`, games",
}


def _by_game(games: Results, heads: dict[str, str], text_of: Callable[[Results, str], str]) -> str:
    rows = [[f"`{game}`", *(text_of(cells, column) for column in heads)] for game, cells in games.items()]
    return table(["game", *heads.values()], rows)


def _rate_if_any(cells: Results, name: str) -> str:
    return rate(cells[name]) if name in cells else ""


def _single_rate(cells: Results, opponent: str) -> str:
    return _rate_if_any(cells, f"single, {opponent}")


def _vector_rates(cells: Results, opponent: str) -> str:
    if f"vector, {opponent}" not in cells:
        return ""
    return f"{rate(cells[f'vector, {opponent}'])} ({rate(cells[f'sb3, {opponent}'])})"


def _slowest_presets(games: Results) -> str:
    """List the slowest preset for each single-agent interface and opponent."""
    presets = [game for game in games if ":" not in game]
    rows = []
    for interface in ("single", "vector"):
        for opponent, opponent_label in OPPONENTS.items():
            name = f"{interface}, {opponent}"
            cells = {preset: games[preset][name] for preset in presets if name in games[preset]}
            preset, slowest = min(cells.items(), key=lambda item: item[1]["ratio"])
            labels = [_WITH_OPPONENTS[interface], opponent_label, f"`{preset}`"]
            rows.append([*labels, rate(slowest), ratio(slowest["ratio"])])
    return table(["API", "opponent", "slowest preset", "steps a second", "times CartPole"], rows)


def presets(results: Results) -> dict[str, str]:
    games = results["games"]
    cartpole = median(cells["CartPole"]["per_second"] for cells in games.values())
    frame_ratios = [cells["rgb_array"]["ratio"] for game, cells in games.items() if ":" not in game]
    return {
        "presets_machine": machine_of(results),
        "cartpole_rate": rate({"per_second": cartpole}),
        "single_rates": _by_game(games, OPPONENTS, _single_rate),
        "vector_rates": _by_game(games, OPPONENTS, _vector_rates),
        "other_rates": _by_game(games, _OTHER_INTERFACES, _rate_if_any),
        "slowest_presets": _slowest_presets(games),
        "frame_ratios": f"{ratio(min(frame_ratios))} to {ratio(max(frame_ratios))}",
        "share_of_products": ratio(results["limits"]["pairing-hidden"]["ours"]["ratio"]),
        "share_of_solutions": ratio(results["limits"]["matchup-large"]["ours"]["ratio"]),
        "first_training": "{cold:.0f} seconds the first time, and {warm:.0f} after that".format(
            **results["first_training"]
        ),
    }


def _times_as_long(game: Results, peer: str, question: str) -> float:
    answers = game["answers"]
    return answers[peer][f"{question}_seconds"] / answers["throwdown"][f"{question}_seconds"]


def peer_solvers(results: Results) -> dict[str, str]:
    peers = ("OpenSpiel", "LiteEFG")
    questions = {"exploit": "the exploitability of random play", "solve": "an equilibrium"}
    rows = []
    for game in results["games"]:
        for question, label in questions.items():
            seconds = {name: answers[f"{question}_seconds"] for name, answers in game["answers"].items()}
            theirs = [f"{seconds[peer]:.3g} ({ratio(_times_as_long(game, peer, question))}×)" for peer in peers]
            rows.append([f"`{game['game']}`", f"{game['nodes']:,}", label, f"{seconds['throwdown']:.2g}", *theirs])

    texts = {
        "peer_solver_times": table(["game", "nodes", "seconds for", "ours", *peers], rows),
        "peer_solvers_gap": "{gap:g}".format(**results),
        "peer_solvers_machine": "{}, OpenSpiel {open-spiel}, LiteEFG {liteefg}".format(
            machine_of(results), **results["machine"]
        ),
    }
    for peer in peers:
        for question in questions:
            ratios = sorted(_times_as_long(game, peer, question) for game in results["games"])
            texts[f"{peer.lower()}_{question}_ratios"] = " to ".join(dict.fromkeys(map(ratio, ratios)))
    return texts
