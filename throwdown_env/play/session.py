"""A session is one game, played move by move. Its record is a small JSON file of its settings, deal and actions."""

import json
from collections.abc import Sequence
from pathlib import Path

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
from throwdown_env.support.files import JsonObject, require_known_version, write_under_free_name
from throwdown_env.support.signals import interruptible

FORMAT_VERSION = 1
MAX_BYTES = 2**25
_KIND = "throwdown game record"
_FIELD_TYPES = {"game": str, "settings": dict, "players": list, "deal": dict, "actions": list, "points": list}


class GameSession:
    """A session is a batch of one game, which keeps its deal and its actions.

    Attributes:
        game: The game that is played.
        players: The name of whoever holds each seat.
        state: The state row, which each move changes in place.
        mask: The mover's mask, likewise.
        deal: The options that lay down this deal again.
        actions: Those played so far.
        agents: The seated agents, without the people.
    """

    def __init__(self, game: Game, players: Sequence[str], seed: int, deal: JsonObject | None = None) -> None:
        """Deal the game. `deal` lays down what the seed would otherwise decide."""
        batch = BatchState(game, 1)
        batch.seed(seed)
        batch.deal(batch.all_games, batch.arrangement(deal))
        self._batch = batch
        self._streams = streams(seed, game.n_seats, Purpose.AGENTS)  # one for each seat
        self.game = game
        self.players = tuple(players)
        self.state = batch.states[0]
        self.mask = batch.masks[0]
        self.deal = game.deal_of(self.state)
        self.actions: list[int] = []
        self.agents: list[Player] = []

    def seat(self, agents: Sequence[Player | None]) -> None:
        """Seat these agents before the first move, so that they hear the deal and each move."""
        self.agents = [agent for agent in agents if agent is not None]
        for agent in self.agents:
            agent.hear_deals(self._batch.all_games, self._batch.states, self._batch.masks)

    @property
    def mover(self) -> int | None:
        """This is the seat to move, or `None` once the game is over."""
        if self._batch.over[0]:
            return None
        return int(self._batch.movers[0])

    @property
    def points(self) -> list[float]:
        return self._batch.points[0].tolist()

    def observation(self, view: Game) -> np.ndarray:
        """Return what the mover observes in this view."""
        return self._batch.observe(view, self._batch.all_games)[0]

    def scene(self, seat: int | None = None, in_person: bool = False) -> Scene:
        """Return what a seat sees, or without one a spectator."""
        return spec_of(self.game).scene(self.game, self.state, seat, in_person)

    def ask(self, agent: Player) -> tuple[int, np.ndarray]:
        """Return the agent's move, and the probabilities that it was drawn from."""
        observations = self.observation(agent.observed)[None]
        masks = self.mask[None].copy()
        slots = np.zeros(1, np.int64)
        agent.draw_members(slots, self._streams, self._batch.movers)
        probabilities = agent.probabilities(observations, masks, slots)
        actions = np.empty(1, np.int64)
        sampling.draw_weighted(probabilities, self._streams, self._batch.movers, actions)
        return int(actions[0]), probabilities[0]

    def play(self, action: int) -> None:
        """Make a legal move, and tell the agents of it."""
        assert self.mask[action]
        batch = self._batch
        rewards = np.zeros((1, self.game.n_seats))
        with interruptible(False):  # A record's points must fit its actions.
            batch.move(batch.all_games, np.array([action]), rewards)
            self.actions.append(action)
        for agent in self.agents:
            agent.hear_moves(batch.all_games, np.array([action]), batch.states)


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
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]  # one for each field
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    return write_under_free_name(path, text)


def read_record(path: Path) -> tuple[GameSession, list[int]]:
    """Return the game as it was dealt, and its actions, all found legal. The players' names are never run."""
    record = _read_json(path)
    try:
        session = _deal_again(record)
        actions = _check_by_playing(record)
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return session, actions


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
    newest_env_version = max(spec.version for spec in specs())
    require_known_version(path, record, newest_env_version, "env_version")
    return record


def _deal_again(record: JsonObject) -> GameSession:
    """Return a new session with the record's deal, or refuse a record that does not lay down all of it."""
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


def _check_by_playing(record: JsonObject) -> list[int]:
    """Return the record's actions, if they are legal and lead to the end that it states."""
    session = _deal_again(record)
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
