"""Write the manual's measured figures, and the shipped agents' cards, from stored results. It measures nothing.

A page marks the place of a figure, or of a table, as `<!--figure name-->…<!--end-->`, and this rewrites what lies
between. To add one, give it a name in one of the functions below, mark its place, and run `make figures`.
"""

import json
import re
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import machine
from benchmarks.card_pages import card
from benchmarks.formatting import Results, machine_of, number, rate, spread, table, two_digits
from benchmarks.preset_figures import peer_solvers, presets
from benchmarks.speed_figures import speed
from benchmarks.suite_figures import memory_suite, mixing_suite, pictures, suites

ROOT = Path(__file__).parents[1]
MARKED = re.compile(r"(<!--figure (\w+)-->)(.*?)(<!--end-->)", re.DOTALL)

# For each task of benchmarks/strength.py: its name in the manual, and its target.
_TASKS = {
    "pairing against random": ("`pairing` against `random`, return", "within 0.005"),
    "pairing-hidden against max": ("`pairing-hidden` against `max`, return", "within 0.01"),
    "pairing-hidden by self-play": ("`pairing-hidden` by self-play, exploitability", "0.015"),
    "pairing-open by self-play": ("`pairing-open` by self-play, exploitability", "0.02"),
    "matchup by self-play": ("`matchup` by self-play, exploitability", "0.15"),
    "matchup, mlp": ("the same", "0.15"),
    "memory-solo": ("`memory-solo`, turns", "12.45"),
    "memory against greedy": ("`memory` against `greedy`, margin", "1.55"),
    "memory against ppo": ("`memory` against `ppo`, which passes, margin", "−0.05"),
    "memory by self-play": ("`memory` by self-play, loss to `optimal`", "0.05"),
    "memory, equivariant": ("the same", "0.2"),
    "memory-solo-no-recall": ("`memory-solo-no-recall`, turns", "12.45"),
    "the same on 6 × 6": ("the same on 6 × 6", "within 1%"),
    "memory-no-recall against greedy": ("`memory-no-recall` against `greedy`, margin", "0.5"),
    "memory-no-recall by self-play": ("`memory-no-recall` by self-play, loss to `optimal`", "0.3"),
}
_BY_HAND = ("ranks", "cells", "board")


def solvers(results: Results) -> dict[str, str]:
    rows = (
        [f"`{command}`", f"{cost['seconds']:.1f}", str(cost["peak_megabytes"])]
        for command, cost in results["commands"].items()
    )
    return {
        "solvers_machine": machine_of(results),
        "table_times": table(
            ["reward", "members", "milliseconds"],
            ([f"`{reward}`", n, f"{ms:,g}"] for reward, sizes in results["tables"].items() for n, ms in sizes.items()),
        ),
        "solver_times": table(["`throwdown …`", "seconds", "peak MB"], rows),
    }


def strength(results: Results) -> dict[str, str]:
    def column(task: str, key: str) -> list[Any]:
        return [run[key] for _, run in sorted(results["runs"][task].items())]

    def row(task: str) -> list[str]:
        seconds, within = column(task, "seconds"), max(column(task, "within"))
        figures = ", ".join(number(each, ".3f" if within else ".4f") for each in column(task, "figure"))
        network = column(task, "recipe")[0]["network"]
        network = ("ranks" if task.startswith("pairing") else "cells") if network == "memoryless" else network
        return [
            _TASKS[task][0],
            f"`{network}`",
            "yes" if network in _BY_HAND else "no",
            _TASKS[task][1],
            f"{sum(column(task, 'reached'))} of {len(seconds)}",
            spread(median(seconds), seconds, ".0f" if min(seconds) >= 1 else ".1f"),
            figures + (f" (±{within:.3f})" if within else " (exact)"),
        ]

    head = ["task, and its measure", "network", "features built by hand", "target", "seeds that reach it"]
    return {
        "strength_machine": machine_of(results),
        "strength": table([*head, "seconds: median (range)", "result of each seed"], map(row, _TASKS)),
        "seconds_to_beat_max": f"{median(column('pairing-hidden against max', 'seconds')):.0f}",
    }


def _as_printed(text: str) -> str:
    return f"\n\n```text\n{text.rstrip()}\n```\n\n"


def language_model(results: Results) -> dict[str, str]:
    minutes = f"{results['seconds'] / 60:.0f} minutes on one core ({machine_of(results)})"
    return {"trl_minutes": minutes, "trl_table": _as_printed(results["table"])}


def outputs(results: Results) -> dict[str, str]:
    return {name: _as_printed(example["output"]) for name, example in results["examples"].items()}


def own_network(results: Results) -> dict[str, str]:
    text = "{ratio:.1f} times the network's bare forward passes over its {rows:,} rows, and {peak_megabytes:,} MB"
    return {"own_network": text.format(**results)}


def views(results: Results) -> dict[str, str]:
    rows = []
    for board, timed in results["boards"].items():
        others = dict(timed)
        last_flip = others.pop("last_flip")
        row = [board, f"{1000 * last_flip['microseconds']:,.0f} ns ({last_flip['entries']:,})"]
        for view in others.values():
            ratio = float(f"{view['ratio']:.2g}")
            row.append(f"{ratio:,g}× ({view['entries']:,})")
        rows.append(row)
    return {
        "views_method": f"{results['n_games']} games, on one core ({machine_of(results)})",
        "view_times": table(["board", "`last_flip`", *others], rows),
    }


def mixture(results: Results) -> dict[str, str]:
    ratios = [f"{each['ratio']:.1f} on `{game}`" for game, each in results["games"].items()]
    return {"mixture": ", ".join(ratios)}


def sealed(results: Results) -> dict[str, str]:
    rows = [[n_members, f"{seconds:g}"] for n_members, seconds in results["solve_seconds"].items()]
    text = "{ratio:.1f} times the network's bare forward passes over its {rows:,} rows, and {peak_megabytes:,} MB"
    return {
        "sealed_machine": machine_of(results),
        "sealed_times": table(["members", "seconds"], rows),
        "sealed_network": text.format(**results["exploit"]),
    }


def nfsp_check(results: Results) -> dict[str, str]:
    ours, theirs = (" and ".join(map(number, results[name])) for name in ("ours", "openspiel"))
    return {
        "nfsp_check": f"After {results['steps']:,} steps of `{results['game']}`, two seeds of ours have an "
        f"exploitability of {ours}, and two of OpenSpiel's {theirs}. Random play has {number(results['random'])}."
    }


def baselines(results: Results) -> dict[str, str]:
    exact = results["exploitability"]
    hidden = exact["pairing-hidden"]
    names = dict.fromkeys([*sorted(hidden, key=hidden.__getitem__), *exact["memory"], *exact["sealed-six"]])
    return {
        "exploitabilities": table(
            ["agent", *(f"`{game}`" for game in exact)],
            ([f"`{name}`", *(two_digits(of[name]) if name in of else "" for of in exact.values())] for name in names),
        ),
        "game_values": table(
            ["", *(f"`{game}`" for game in results["values"])],
            [["value for the first mover", *map(number, results["values"].values())]],
        ),
        "ppo_exploitability": number(hidden["ppo"]),
        "handcrafted_exploitability": number(min(figure for name, figure in hidden.items() if name != "ppo")),
        "memory_ppo_exploitability": two_digits(exact["memory"]["ppo"]),
        "greedy_exploitability": number(exact["memory"]["greedy"]),
        "cards": ", ".join(f"[`{preset}`](../agents/{preset}.md)" for preset in results["agents"]),
    }


def analysis(results: Results) -> dict[str, str]:
    def variance_ratio(row: Results) -> str:
        ratio = float(format(row["return_variance"] / row["regret_variance"], ".2g"))
        return f"{ratio:,.{int(ratio < 10)}f}"

    def rates(call: str) -> list[str]:
        rows = [of_game[call] for of_game in states.values()]
        return [rate(row) + f" ({row['ratio']:.2f} of the batch)" * call.startswith("step") for row in rows]

    states, values = results["states"], results["action_values"]
    return {
        "analysis_machine": machine_of(results),
        "regret_against_return": table(
            [
                "game",
                "agent",
                "regret",
                "the return's variance ÷ the regret's",
                f"seconds for {results['games']:,} games",
            ],
            (
                [f"`{game}`", f"`{agent}`", two_digits(row["regret"]), variance_ratio(row), f"{row['seconds']:.1f}"]
                for game, agents in results["analyze"].items()
                for agent, row in agents.items()
            ),
        ),
        "states_speed": table(
            ["states a second, 4,096 at once", *(f"`{game}`" for game in states)],
            [
                ["`make_batch`, with its observations", *rates("make_batch")],
                ["`step`", *rates("step")],
                ["`step` and `observe`", *rates("step and observe")],
                ["`resample`", *rates("resample")],
                ["`sample_states`", *rates("sample_states")],
                ["`action_values`", *(rate(values[game]) for game in states)],
            ],
        ),
    }


def load(folder: Path = machine.RESULTS) -> dict[str, Results]:
    return {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in folder.glob("*.json")}


def figures(results: dict[str, Results]) -> dict[str, str]:
    """The text of every figure and table, by name."""
    return (
        speed(results["speed"])
        | presets(results["presets"])
        | solvers(results["solvers"])
        | peer_solvers(results["peer_solvers"])
        | strength(results["strength"])
        | baselines(results["cards"])
        | analysis(results["analysis"])
        | language_model(results["language_model"])
        | outputs(results["outputs"])
        | own_network(results["own_network"])
        | views(results["views"])
        | mixture(results["mixture"])
        | sealed(results["sealed"])
        | nfsp_check(results["nfsp_check"])
        | suites()
        | memory_suite(results["tuning"]["memory"])
        | mixing_suite(results["tuning"]["mixing"])
    )


def pages(results: dict[str, Results]) -> dict[Path, str]:
    """Each page and card as it must read."""
    texts = figures(results)
    manual = {
        path: MARKED.sub(lambda mark: mark[1] + texts[mark[2]] + mark[4], path.read_text(encoding="utf-8"))
        for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    }
    cards = results["cards"]
    return manual | {ROOT / "agents" / f"{preset}.md": card(preset, cards) for preset in cards["agents"]}


def main() -> None:
    for name, png in pictures().items():
        (ROOT / f"docs/pictures/{name}.png").write_bytes(png)
    for path, text in pages(load()).items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
            print("rewrote", path.relative_to(ROOT))


if __name__ == "__main__":
    main()
