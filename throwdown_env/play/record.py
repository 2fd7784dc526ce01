"""A game as a small JSON file: its settings, its deal and its actions."""

import json
from pathlib import Path
from typing import Any

from throwdown_env.errors import InputError
from throwdown_env.files import write_under_free_name
from throwdown_env.games.presets import resolve_game
from throwdown_env.games.values import whole_number
from throwdown_env.play.sitting import Sitting

FORMAT_VERSION = 1
MAX_BYTES = 2**25
_KIND = "throwdown game record"
_FIELDS = {"game": str, "settings": dict, "players": list, "deal": dict, "actions": list, "points": list}


def write_record(path: Path, sitting: Sitting) -> Path:
    """Write the game so far. It may have taken long enough for another to be saved at `path`, and that one stays.

    Returns:
        The file that was written.
    """
    game = sitting.game
    record = {
        "kind": _KIND,
        "format_version": FORMAT_VERSION,
        "env_version": game.env_version,
        "game": game.name,
        "settings": game.settings(),
        "players": sitting.players,
        "deal": sitting.deal,
        "actions": sitting.actions,
        "points": sitting.points,
        "finished": sitting.mover is None,
    }
    fields = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    return write_under_free_name(path, f"{{\n{fields}\n}}\n")


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the record {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large for a game record: the limit is {MAX_BYTES // 2**20} MiB")
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, damaged or no game record ({error})") from None
    if not isinstance(record, dict) or record.get("kind") != _KIND:
        raise InputError(f'{path} is no game record: it lacks "kind": "{_KIND}"')
    for key, newest in (("format_version", FORMAT_VERSION), ("env_version", 0)):
        if type(record.get(key)) is not int:
            raise InputError(f"{path} is damaged: its {key} is missing, or is not a whole number")
        if record[key] > newest:
            raise InputError(
                f"{path} has the newer {key} {record[key]}, and this release reads up to {newest}: "
                "upgrade throwdown-env"
            )
    return record


def _dealt(record: dict[str, Any]) -> Sitting:
    for key, kind in _FIELDS.items():
        if not isinstance(record.get(key), kind):
            raise InputError(f"its field {key!r} is missing, or is not a {kind.__name__}")
    game, players = resolve_game(record["game"], **record["settings"]), record["players"]
    if len(players) != game.n_seats or not all(isinstance(name, str) for name in players):
        raise InputError(f"its players must be {game.n_seats} names")
    sitting = Sitting(game, players, 0, record["deal"])
    for key in sitting.deal:
        if record["deal"].get(key) is None:
            raise InputError(f"its deal has no {key}")
    return sitting


def _check_by_playing(record: dict[str, Any]) -> list[int]:
    sitting = _dealt(record)
    for number, entry in enumerate(record["actions"], 1):
        if sitting.mover is None:
            raise InputError(f"the game is over before action {number} of {len(record['actions'])}")
        action = whole_number(f"action {number}", entry, 0, sitting.game.n_actions - 1)
        if not sitting.mask[action]:
            raise InputError(f"action {number} ({action}) is not a legal move there")
        sitting.play(action)
    if record.get("finished") != (sitting.mover is None):
        outcome = "finish" if sitting.mover is None else "do not finish"
        raise InputError(f"its actions {outcome} the game, which does not fit its field 'finished'")
    if record["points"] != sitting.points:
        raise InputError(f"its actions give the points {sitting.points}, not those that it states")
    return sitting.actions


def read_record(path: Path) -> tuple[Sitting, list[int]]:
    """The game as it was dealt, and its actions, all found legal. The players' names are never run."""
    record = _parsed(path)
    try:
        return _dealt(record), _check_by_playing(record)
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None
