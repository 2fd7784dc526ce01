"""Write the manual's figures and plots from the suites' stored baselines, and from benchmarks/results/tuning.json."""

from statistics import median

import throwdown_env as td
from benchmarks.formatting import Results, table

_BOARDS = ((2, 4), (4, 4), (6, 6), (4, 13))


def suites() -> dict[str, str]:
    tables = {name: td.benchmark(name).markdown().rpartition("|")[0] for name in ("equilibrium", "mixing", "memory")}
    boards = {f"{rows} × {columns}": f"memory-solo:n_rows={rows},n_cols={columns}" for rows, columns in _BOARDS}
    turns = ", ".join(f"{td.solve(game).turns:.3f} on {board}" for board, game in boards.items())
    return {f"{name}_suite": f"\n\n{text}|\n\n" for name, text in tables.items()} | {"fewest_turns": turns}


def memory_suite(tuning: Results) -> dict[str, str]:
    tasks = {task.name: task for task in td.benchmark("memory").tasks}
    largest = tasks["labels-4x13"]
    on_largest = {entry.name: entry.mean for entry in largest.entries}
    challenge = tasks["reward-6x6"]

    def learned(entry: td.Entry) -> list[str]:
        n_learned = sum(value < challenge.references["sweep"] for value in entry.values)
        figures = ", ".join(f"{value:.2f}" for value in sorted(entry.values))
        return [f"`{entry.name}`", f"{n_learned} of {len(entry.values)}", figures]

    def sizes(entry: td.Entry) -> list[str]:
        return [f"`{entry.name}`", f"{entry.config['parameters']:,}", f"{entry.config['state_size']:,}"]

    def tried(name: str, task: str) -> list[str]:
        return [f"`{name}`", f"`{task}`", *(f"{row[task]:.4f}" for row in tuning[name])]

    layers = ("linear-attention", "transformer", "gru", "lstm")
    rates = [f"{row['learning_rate']:g}" for row in tuning[layers[0]]]
    return {
        "linear_attention_regret": f"{on_largest['linear-attention']:.2g}",
        "transformer_regret": f"{on_largest['transformer']:.2g}",
        "sweep_regret_per_pair": f"{largest.references['sweep']:.0f}",
        "challenge_seeds": table(["", "seeds that beat `sweep`", "each seed"], map(learned, challenge.entries)),
        "sequence_model_sizes": table(
            ["", "weights, on 2 × 4", "numbers in the hidden state"], map(sizes, tasks["reward-2x4"].entries)
        ),
        "sequence_model_tuning": table(
            ["", "tuned on", *rates], (tried(name, task) for task in ("reward-2x4", "labels-6x6") for name in layers)
        ),
    }


def mixing_suite(tuning: Results) -> dict[str, str]:
    rows = []
    for name, tries in tuning.items():
        figures = [row["six"] for row in tries]
        rows.append([f"`{name}`", *(f"{statistic(figures):.3f}" for statistic in (min, median, max))])
    return {"mixing_tuning": table(["tries on `six`", "best", "median", "worst"], rows)}


def pictures() -> dict[str, bytes]:
    """Draw the manual's plots, by name."""
    drawn = {
        "equilibrium": td.benchmark("equilibrium")._curves(),
        "mixing": td.benchmark("mixing")._curves(),
        "forgetting": td.benchmark("memory")._forgetting(),
    }
    return {name: png for name, png in drawn.items() if png}
