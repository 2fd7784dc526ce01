"""The manual's figures from benchmarks/results/speed.json."""

from benchmarks.formatting import OPPONENTS, Results, machine_of, number, rate, ratio, table

GAMES = ("pairing", "memory")
_HEADS = [f"`{game}`" for game in GAMES]
_APIS = {
    "single": "`gymnasium.make`",
    "vector": "`make_vec`",
    "sb3": "`make_sb3_env`",
    "aec": "AEC loop",
    "batch": "`make_batch`",
    "act": "`act` on one observation",
    "evaluate": "`evaluate`, whole games",
}


def _both_ratios(part: Results) -> str:
    return " to ".join(dict.fromkeys(map(ratio, sorted(part[game]["ratio"] for game in GAMES))))


def _beside(labels: list[str], part: Results, kind: str = "handcrafted") -> list[str]:
    peer = next(name for name, row in part.items() if row.get("ratio_range", [1, 1]) == [1, 1] and name not in GAMES)
    ours = (
        f"{rate(row)}; **{ratio(row['ratio'])}×** ({' to '.join(map(ratio, row['ratio_range']))})"
        for row in (part[game if kind == "handcrafted" else f"{game} against {kind}"] for game in GAMES)
    )
    return [*labels, *ours, f"{peer}: {rate(part[peer])}" if kind == "handcrafted" else "the same"]


def _peers(results: Results) -> dict[str, str]:
    with_opponents = {"single": "`gymnasium.make`", "vector": "`make_vec`, 1,024 games", "sb3": "`make_sb3_env`, 1,024"}
    without = {
        "aec": "AEC loop",
        "aec_beside_open_spiel": "AEC loop",
        "batch": "`make_batch`, 4,096 games",
        "jax": "[JAX](jax.md), 4,096 games",
        "training": "`throwdown train`",
    }
    compared = [
        _beside([api if kind == "handcrafted" else "", opponent], results[part], kind)
        for part, api in with_opponents.items()
        for kind, opponent in OPPONENTS.items()
    ]
    compared += [
        _beside([api, "usual" if part == "training" else "none"], results[part]) for part, api in without.items()
    ]
    training = results["training"]
    headlines = {f"{part}_ratios": _both_ratios(results[part]) for part in ("single", "vector", "aec", "batch")}
    against_optimal = {game: results["single"][f"{game} against optimal"] for game in GAMES}
    return headlines | {
        "single_optimal_ratios": _both_ratios(against_optimal),
        **{
            f"{api}_shares": " and ".join(ratio(results["limits"][game][api]["ours"]["ratio"]) for game in GAMES)
            for api in ("aec", "sb3")
        },
        "speed_beside_peers": table(["API", "opponent", *_HEADS, "peer"], compared),
        "popgym_rate": rate(results["aec"]["POPGym Concentration, its own API"]),
        "early_returns": table(
            [
                f"return after {training['pairing']['seconds']:.0f} seconds",
                "`pairing` against the five pickers",
                "`memory` against `greedy`",
            ],
            (
                [label, *(number(training[game][key], "+.2f") for game in GAMES)]
                for label, key in (("`throwdown train`", "return"), ("MaskablePPO's defaults", "return_of_defaults"))
            ),
        ),
    }


def _agents(results: Results) -> dict[str, str]:
    act = results["act"]

    def time_of(row: Results) -> str:
        return f"{1e6 / row['per_second']:.1f} µs ({ratio(1 / row['ratio'])} AEC steps)"

    return {
        "act_times": table(
            ["`act` on one observation", *_HEADS],
            ([label, *(time_of(act[game][kind]) for game in GAMES)] for kind, label in list(OPPONENTS.items())[:3]),
        ),
        **{f"{game}_games": rate(results["ten_times"][game]["evaluate"]["usual"]) for game in GAMES},
    }


def _sizes(results: Results) -> dict[str, str]:
    larger, sizes, threads = results["ten_times"], results["batch_sizes"], results["two_threads"]

    def slower(game: str, api: str, size: str) -> str:
        return ratio(1 / larger[game][api][size]["ratio"]) if size in larger[game][api] else ""

    def share(game: str, size: str) -> str:
        return ratio(sizes[game][size]["per_second"] / sizes[game]["4096"]["per_second"])

    def start_up(cache: str) -> list[str]:
        return [cell for game in GAMES for cell in (f"{results['start_up'][game][cache]:.1f}", "")]

    return {
        "ten_times": table(
            ["times as long", "50 pieces", "160 cards", *(f"ten times the games, {head}" for head in _HEADS)],
            (
                [label, *(slower(game, api, size) for size in ("larger game", "more games") for game in GAMES)]
                for api, label in _APIS.items()
            ),
        ),
        "other_sizes": table(
            ["games in the batch", *_HEADS],
            ([f"{size:,}", *(share(game, str(size)) for game in GAMES)] for size in (1, 16, 256, 65_536)),
        ),
        "two_threads": table(
            ["two threads against one, 65,536 games", *_HEADS],
            (
                [_APIS[api], *(f"{threads[game][api]['two']['ratio']:.2f}×" for game in GAMES)]
                for api in ("batch", "vector", "sb3")
            ),
        ),
        "footprint": table(
            ["", _HEADS[0], "50 pieces", _HEADS[1], "160 cards"],
            [
                ["entries in an observation", *(f"{each['observation_size']:,}" for each in results["ram"].values())],
                [
                    "bytes for each game of a batch",
                    *(f"{each['bytes_per_game']:,}" for each in results["ram"].values()),
                ],
                ["seconds from import to the first step, cold kernel cache", *start_up("cold")],
                ["the same, warm", *start_up("warm")],
            ],
        ),
    }


def speed(results: Results) -> dict[str, str]:
    return {"speed_machine": machine_of(results)} | _peers(results) | _agents(results) | _sizes(results)
