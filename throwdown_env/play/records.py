"""This module writes and reads a game's record, which is a small JSON file of its settings, deal and actions."""

import json
from pathlib import Path

from throwdown_env.core.registry import resolve_game, spec_of, specs
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.play.session import GameSession
from throwdown_env.support.files import JsonObject, require_known_version, write_under_free_name

FORMAT_VERSION = 1
MAX_BYTES = 2**25
_KIND = "throwdown game record"
_FIELD_TYPES = {"game": str, "settings": dict, "players": list, "deal": dict, "actions": list, "points": list}


def write_record(path: Path, session: GameSession) -> Path:
    """Write the game so far. Never overwrite: if a file has appeared at `path` during the game, use a free name.

    Returns:
        The file that was written.
    """
    game = session.game
    record = {
        "kind": _KIND,
        "format_version": FORMAT_VERSION,
        "env_version": spec_of(game).version,
        "game": game.name,
        "settings": game.settings(),
        "players": session.players,
        "deal": session.deal,
        "actions": session.actions,
        "points": session.points,
        "finished": session.mover is None,
    }
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]  # one for each field
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    return write_under_free_name(path, text)


def read_record(path: Path) -> tuple[GameSession, list[int]]:
    """Return the game as it was dealt, and its actions, all found legal. No agent is loaded by a player's name."""
    record = _read_json(path)
    try:
        unplayed = _new_session(record)
        actions = _check_by_playing(record, _new_session(record))
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return unplayed, actions


def _read_json(path: Path) -> JsonObject:
    """Return a file's fields, if it says that it is a record of a version that we know."""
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
    require_known_version(path, record, FORMAT_VERSION)
    # A game's name has its version too, so `resolve_game` refuses one that only other games have reached.
    newest_env_version = max(spec.version for spec in specs())
    require_known_version(path, record, newest_env_version, "env_version")
    return record


def _new_session(record: JsonObject) -> GameSession:
    """Return a new session of the record's game, players and deal. Refuse a record that gets one wrong or lacks it."""
    for key, field_type in _FIELD_TYPES.items():
        if not isinstance(record.get(key), field_type):
            raise InputError(f"its field {key!r} is missing, or is not a {field_type.__name__}")
    game = resolve_game(record["game"], **record["settings"])
    players = record["players"]
    if len(players) != game.n_seats or not all(isinstance(name, str) for name in players):
        raise InputError(f"its players must be {game.n_seats} names")
    session = GameSession(game, players, seed=0, deal=record["deal"])
    for key in session.deal:
        if record["deal"].get(key) is None:
            raise InputError(f"its deal has no {key}")
    return session


def _check_by_playing(record: JsonObject, session: GameSession) -> list[int]:
    """Play the record's actions in the session. Return them, if they are legal and lead to the end that it states."""
    for number, entry in enumerate(record["actions"], 1):
        if session.mover is None:
            raise InputError(f"the game is over before action {number} of {len(record['actions'])}")
        action = whole_number(f"action {number}", entry, 0, session.game.n_actions - 1)
        if not session.mask[action]:
            raise InputError(f"action {number} ({action}) is not a legal move there")
        session.play(action)
    is_finished = session.mover is None
    if record.get("finished") != is_finished:
        outcome = "finish" if is_finished else "do not finish"
        raise InputError(f"its actions {outcome} the game, which does not fit its field 'finished'")
    if record["points"] != session.points:
        raise InputError(f"its actions give the points {session.points}, not those that it states")
    return session.actions
