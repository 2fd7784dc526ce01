"""One game, played move by move, and its record: a small JSON file of its settings, its deal and its actions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, spec_of, specs
from throwdown_env.core.scene import Scene
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.support.files import require_known_version, write_under_free_name
from throwdown_env.support.signals import interruptible

FORMAT_VERSION = 1
MAX_BYTES = 2**25
_KIND = "throwdown game record"
_FIELDS = {"game": str, "settings": dict, "players": list, "deal": dict, "actions": list, "points": list}


class GameSession:
    def __init__(self, game: Game, players: Sequence[str], seed: int, deal: dict[str, Any] | None = None) -> None:
        """`players` only names who holds each seat. `deal` lays down what the seed would otherwise decide."""
        self.game, self.players = game, tuple(players)
        self._batch = batch = BatchState(game, 1)
        batch.seed(seed)
        batch.deal(batch.all_games, batch.arrangement(deal))
        self.state, self.mask = batch.states[0], batch.masks[0]
        self.deal = game.deal_of(self.state)
        self._streams = streams(seed, game.n_seats, Purpose.AGENTS)
        self.actions: list[int] = []
        self.agents: list[Player] = []

    def seat(self, agents: Sequence[Player | None]) -> None:
        """Seat these agents before the first move, so that they hear the deal and each move."""
        self.agents = [agent for agent in agents if agent]
        for agent in self.agents:
            agent.hear_deals(self._batch.all_games, self._batch.states, self._batch.masks)

    @property
    def mover(self) -> int | None:
        """`None` once the game is over."""
        return None if self._batch.over[0] else int(self._batch.movers[0])

    @property
    def points(self) -> list[float]:
        return self._batch.points[0].tolist()

    def observation(self, view: Game) -> np.ndarray:
        return self._batch.observe(view, self._batch.all_games)[0]

    def scene(self, seat: int | None = None, in_person: bool = False) -> Scene:
        return spec_of(self.game).scene(self.game, self.state, seat, in_person)

    def ask(self, agent: Player) -> tuple[int, np.ndarray]:
        """The agent's move, and the probabilities that it was drawn from."""
        observation = self.observation(agent.observed)[None]
        slot = np.zeros(1, np.int64)
        agent.draw_members(slot, self._streams, self._batch.movers)
        probabilities = agent.probabilities(observation, self.mask[None].copy(), slot)
        action = np.empty(1, np.int64)
        sampling.draw_weighted(probabilities, self._streams, self._batch.movers, action)
        return int(action[0]), probabilities[0]

    def play(self, action: int) -> None:
        assert self.mask[action]
        with interruptible(False):  # A record's points must fit its actions.
            self._batch.move(self._batch.all_games, np.array([action]), np.zeros((1, self.game.n_seats)))
            self.actions.append(action)
        for agent in self.agents:
            agent.hear_moves(self._batch.all_games, np.array([action]), self._batch.states)


def write_record(path: Path, session: GameSession) -> Path:
    """Write the game so far. It may have taken long enough for another to be saved at `path`, and that one stays.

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
    require_known_version(path, record, FORMAT_VERSION)
    require_known_version(path, record, max(spec.version for spec in specs()), "env_version")
    return record


def _dealt(record: dict[str, Any]) -> GameSession:
    for key, kind in _FIELDS.items():
        if not isinstance(record.get(key), kind):
            raise InputError(f"its field {key!r} is missing, or is not a {kind.__name__}")
    game, players = resolve_game(record["game"], **record["settings"]), record["players"]
    if len(players) != game.n_seats or not all(isinstance(name, str) for name in players):
        raise InputError(f"its players must be {game.n_seats} names")
    session = GameSession(game, players, 0, record["deal"])
    for key in session.deal:
        if record["deal"].get(key) is None:
            raise InputError(f"its deal has no {key}")
    return session


def _check_by_playing(record: dict[str, Any]) -> list[int]:
    session = _dealt(record)
    for number, entry in enumerate(record["actions"], 1):
        if session.mover is None:
            raise InputError(f"the game is over before action {number} of {len(record['actions'])}")
        action = whole_number(f"action {number}", entry, 0, session.game.n_actions - 1)
        if not session.mask[action]:
            raise InputError(f"action {number} ({action}) is not a legal move there")
        session.play(action)
    if record.get("finished") != (session.mover is None):
        outcome = "finish" if session.mover is None else "do not finish"
        raise InputError(f"its actions {outcome} the game, which does not fit its field 'finished'")
    if record["points"] != session.points:
        raise InputError(f"its actions give the points {session.points}, not those that it states")
    return session.actions


def read_record(path: Path) -> tuple[GameSession, list[int]]:
    """The game as it was dealt, and its actions, all found legal. The players' names are never run."""
    record = _parsed(path)
    try:
        return _dealt(record), _check_by_playing(record)
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None
