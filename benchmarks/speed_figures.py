"""The manual's figures from benchmarks/results/speed.json."""

from benchmarks.formatting import Results, machine_of, number, rate, table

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
_KINDS = {"handcrafted": "`max` or `greedy`", "ppo": "`ppo`", "optimal": "`optimal`", "own": "a policy of your own"}


def _ratio(value: float) -> str:
    return format(value, ".0f" if value >= 10 else ".1f" if value >= 1 else ".2g" if value < 0.1 else ".2f")


def _both_ratios(part: Results) -> str:
    return " to ".join(dict.fromkeys(map(_ratio, sorted(part[game]["ratio"] for game in GAMES))))


def _beside(label: str, part: Results) -> list[str]:
    peer = next(name for name, row in part.items() if name not in GAMES and row.get("ratio_range", [1, 1]) == [1, 1])
    ours = (
        f"{rate(row)}; **{_ratio(row['ratio'])}×** ({' to '.join(map(_ratio, row['ratio_range']))})"
        for row in map(part.__getitem__, GAMES)
    )
    return [label, peer, rate(part[peer]), *ours]


def _peers(results: Results) -> dict[str, str]:
    labels = {
        "single": "`gymnasium.make`, against the default opponents",
        "vector": "`make_vec`, 1,024 games against `max` or `greedy`",
        "sb3": "`make_sb3_env`, the same",
        "aec": "AEC loop",
        "aec_beside_open_spiel": "the same",
        "batch": "`make_batch`, 4,096 games",
        "jax": "[in JAX](jax.md), 4,096 games with `auto_reset`",
        "training": "`throwdown train`, batched",
    }
    compared = [_beside(label, results[part]) for part, label in labels.items()]
    shown, training = {*GAMES, *(row[1] for row in compared)}, results["training"]
    headlines = {f"{part}_ratios": _both_ratios(results[part]) for part in ("single", "vector", "aec", "batch")}
    return headlines | {
        "speed_beside_peers": table(["API", "peer", "peer's steps a second", *_HEADS], compared),
        "other_peers": table(
            ["other peer", "steps a second"],
            ([name, rate(row)] for name, row in (results["aec"] | results["batch"]).items() if name not in shown),
        ),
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
    opponents, act = results["opponents"], results["act"]
    columns = [(game, api) for api in ("single", "vector") for game in GAMES]

    def time_of(row: Results) -> str:
        return f"{1e6 / row['per_second']:.1f} µs ({_ratio(1 / row['ratio'])} AEC steps)"

    return {
        "opponent_rates": table(
            ["learner steps a second against", *(f"{_APIS[api]}, `{game}`" for game, api in columns)],
            ([label, *(rate(opponents[game][api][kind]) for game, api in columns)] for kind, label in _KINDS.items()),
        ),
        "act_times": table(
            ["`act` on one observation", *_HEADS],
            ([label, *(time_of(act[game][kind]) for game in GAMES)] for kind, label in list(_KINDS.items())[:3]),
        ),
        **{f"{game}_games": rate(results["ten_times"][game]["evaluate"]["usual"]) for game in GAMES},
    }


def _sizes(results: Results) -> dict[str, str]:
    larger, sizes, threads = results["ten_times"], results["batch_sizes"], results["two_threads"]

    def slower(game: str, api: str, size: str) -> str:
        return _ratio(1 / larger[game][api][size]["ratio"]) if size in larger[game][api] else ""

    def share(game: str, size: str) -> str:
        return _ratio(sizes[game][size]["per_second"] / sizes[game]["4096"]["per_second"])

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
