"""The games as Pgx environments, and JAX networks as our policies."""

import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from throwdown_env.errors import InputError, InputTypeError, require_extra

require_extra("jax", "The JAX adapter", "jax", "pgx")

# ruff: noqa: E402
import jax
import jax.numpy as jnp
import numpy as np
import pgx
from pgx._src import struct

from throwdown_env.adapters.jax_policy import as_policy
from throwdown_env.agents.names import BuiltinName, read_agent_name
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.game import Game
from throwdown_env.core.jax_tools import Array, one_hot, pick, uniform_over
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.support.files import write_atomically

__all__ = ["Env", "SingleAgentEnv", "as_policy", "make"]


@struct.dataclass  # Pgx's own, which also registers a state with `flax.serialization`.
class State(pgx.State):
    """Pgx's fields. Those with an underscore hold the true position, so give a policy only the others."""

    _x: Any
    _seats: Array  # with an opponent: the learner's seat, and which opponent the game drew
    _unpaid: Array  # what the learner got before its first move
    _env_id: str = struct.field(pytree_node=False)

    @property
    def env_id(self) -> Any:
        return self._env_id

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """The whole position, hidden cards included, as its named arrays. Pgx can draw only its own games' boards."""
        leaves = jax.tree_util.tree_leaves_with_path(self._x)
        named = (f"{jax.tree_util.keystr(path)[1:]} = {np.asarray(leaf).tolist()}" for path, leaf in leaves)
        lines = [part for line in (self.env_id, *named) for part in textwrap.wrap(line, 100, max_lines=20)]
        ink, paper = ("white", "black") if color_theme == "dark" else ("black", "white")
        width, height = 9 * max(map(len, lines)) + 20, 20 * len(lines) + 10
        texts = "".join(f'<text x="10" y="{20 * row}">{escape(line)}</text>' for row, line in enumerate(lines, 1))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width * (scale or 1)}">'
            f'<rect width="100%" height="100%" fill="{paper}"/>'
            f'<g font-family="monospace" font-size="14" fill="{ink}">{texts}</g></svg>'
        )

    def save_svg(self, filename: Any, **style: Any) -> None:
        write_atomically(Path(filename), self.to_svg(**style))


def _either(condition: Array, one: Any, other: Any) -> Any:
    return jax.tree.map(lambda first, second: jnp.where(condition, first, second), one, other)


def _draw(probabilities: Array, key: Array) -> Array:
    below = jnp.cumsum(probabilities)
    return ((below > jax.random.uniform(key) * below[-1]) & (probabilities > 0)).argmax().astype(jnp.int32)


class Env(pgx.Env):
    """A game in which the caller plays all seats. Player ids are seats, and `observation` is the mover's.

    In a live game, observations, masks and rewards are those of the other environments, with the mask as bool. A
    finished game stays as it is, with a mask of all true. An illegal action ends the game, and pays its seat no more
    than the worst that legal play could still bring.
    """

    def __init__(self, game: Game) -> None:
        self._game, self._rules = game, spec_of(game).jax()
        self._arguments: tuple[Any, ...] = (game,)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    @property
    def id(self) -> Any:
        """`throwdown/` and the GAME."""
        return f"throwdown/{self._game.name}"

    @property
    def version(self) -> str:
        """The environment's version, as in `v0`."""
        return f"v{spec_of(self._game).version}"

    @property
    def num_players(self) -> int:
        """The length of `rewards`."""
        return self._game.n_seats

    def init(self, key: Array, options: Mapping[str, Any] | None = None) -> State:
        """Deal a game.

        Args:
            key: Fixes the deal.
            options: A given deal, as for `reset`: `hands`, `layout` and `first_player`, or `matrix`. Traced arrays
                are taken too, but cannot be checked.

        Returns:
            The first state.

        Raises:
            InputError: The deal is invalid.
        """
        return self._first(self._dealt(key, options), jnp.zeros(2, jnp.int32), jnp.float32(0))

    def _dealt(self, key: Array, options: Mapping[str, Any] | None) -> Any:
        position = self._rules.deal(self._game, key)
        if options is None:
            return position
        if not isinstance(options, Mapping):
            raise InputTypeError(f"options must be a dict, not {options!r}")
        known = {
            name: np.asarray(value).tolist() if isinstance(value, jax.Array) else value
            for name, value in options.items()
            if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
        }
        traced = {name: jnp.asarray(value) for name, value in options.items() if name not in known}
        return self._rules.lay(self._game, position, traced | self._as_lists(known))

    def _as_lists(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Checked, and read from text or a file, by the engine's own code."""
        row: np.ndarray = np.zeros(self._game.state_width, self._game.state_dtype)
        for column, values in self._game.arrangement(options).items():
            row[column : column + len(values)] = values
        return {name: value for name, value in self._game.deal_of(row).items() if options.get(name) is not None}

    def _first(self, position: Any, seats: Array, unpaid: Array) -> State:
        no, rewards = jnp.bool_(False), jnp.zeros(self.num_players, jnp.float32)
        return self._showing(State(None, None, rewards, no, no, None, jnp.int32(0), position, seats, unpaid, self.id))

    def _showing(self, state: State) -> State:
        mask = self._rules.legal(self._game, state._x) | state.terminated
        return state.replace(current_player=state._x.mover, observation=self.observe(state), legal_action_mask=mask)

    def observe(self, state: State, player_id: Array = None) -> Array:
        """What a seat sees.

        Args:
            state: One game.
            player_id: By default, the seat to move.

        Returns:
            The observation, as float32 (D,).
        """
        return self._rules.observe(self._game, state._x, state._x.mover if player_id is None else player_id)

    def _moved(self, state: State, action: Array) -> tuple[Array, Any, Array]:
        """Whether the action is legal, the next position, and the rewards. Only a legal move in a live game is made."""
        game, n, position, is_legal = self._game, self._game.n_seats, state._x, pick(state.legal_action_mask, action)
        after, rewards = self._rules.move(game, position, action)
        shares = jnp.where(one_hot(position.mover, n), 1, -1 / max(n - 1, 1))
        rewards = jnp.where(is_legal, rewards, self._rules.worst_rest(game, position, position.mover) * shares)
        is_made = is_legal & ~(state.terminated | state.truncated | position.over)
        return is_legal, _either(is_made, after, position), rewards.astype(jnp.float32)

    def _settled(self, state: State, is_legal: Array, position: Any, rewards: Array) -> State:
        is_live = ~(state.terminated | state.truncated)
        after = state.replace(
            rewards=rewards * is_live,
            terminated=state.terminated | (is_live & (position.over | ~is_legal)),
            _step_count=state._step_count + is_live,
            _x=position,
            _unpaid=jnp.float32(0),
        )
        return self._showing(after)

    def step(self, state: State, action: Array, key: Array = None) -> State:
        """Make one move.

        Args:
            state: One game. Use `jax.vmap` for many.
            action: A whole number.
            key: Not needed, as all chance is in the deal.

        Returns:
            The next state, whose `rewards` are every seat's for this move.
        """
        return self._settled(state, *self._moved(state, jnp.asarray(action, jnp.int32)))

    _init, _step, _observe = init, step, observe

    def _policy(self, agent: Any) -> Callable[[Any], Array]:
        game = self._game
        rules = self._rules
        known = [name for name in spec_of(game).agents if name == "random" or name in rules.AGENTS]
        meant = read_agent_name(agent, game) if isinstance(agent, str) else None
        if not isinstance(meant, BuiltinName) or meant.name not in known:
            raise InputError(
                f"in JAX only the handcrafted agents without a hidden state play ({', '.join(known)}), not {agent!r}"
            )
        if meant.name == "random":
            return lambda position: uniform_over(rules.legal(game, position))
        return partial(rules.AGENTS[meant.name], game, **meant.settings)

    def opponent(self, agent: str) -> Callable[[State], Array]:
        """A handcrafted agent as a pure function.

        Args:
            agent: Such as `"thrifty"` or `"forgetful:span=4"`.

        Returns:
            A function from a state to the probabilities (A,) of its mover's actions.

        Raises:
            InputError: The game has no such handcrafted agent.
        """
        policy = self._policy(agent)
        return lambda state: policy(state._x)


class SingleAgentEnv(Env):
    """A game for one learner, who is always player 0. `rewards` has one entry.

    A step is its move and the opponents' replies, and pays all that fell meanwhile; the first also pays what fell
    before it. If a game ends before the learner moves, the first mask allows action 0 alone.
    """

    def __init__(self, game: Game, opponent: Any, seat: int | str | None) -> None:
        super().__init__(game)
        self._arguments = game, opponent, seat
        if game.n_seats == 1:
            raise InputError(f"{game.name} has one seat, so it takes no opponent")
        if not (agents := opponent if isinstance(opponent, list | tuple) else [opponent]):
            raise InputError("the list of opponents is empty")
        self._policies, self._seat = (
            list(map(self._policy, agents)),
            None if seat is None else seat_number(seat, game.n_seats),
        )

    @property
    def num_players(self) -> int:
        """1."""
        return 1

    def _replied(self, position: Any, seats: Array, key: Array, is_live: Array) -> tuple[Any, Array]:
        """Play up to the learner's turn. Returns its reward too."""

        def reply(carried: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
            position, paid, count = carried
            probabilities = pick(jnp.stack([policy(position) for policy in self._policies]), seats[1])
            position, rewards = self._rules.move(
                self._game, position, _draw(probabilities, jax.random.fold_in(key, count))
            )
            return position, paid + pick(rewards, seats[0]).astype(jnp.float32), count + 1

        def is_theirs(carried: tuple[Any, ...]) -> Array:
            return is_live & ~carried[0].over & (carried[0].mover != seats[0])

        return jax.lax.while_loop(is_theirs, reply, (position, jnp.float32(0), 0))[:2]

    def init(self, key: Array, options: Mapping[str, Any] | None = None) -> State:
        """Deal a game, draw the seat and the opponent, and play up to the learner's turn.

        Args:
            key: Fixes all of that.
            options: As for `Env.init`.

        Returns:
            The first state.
        """
        deal_key, seat_key, key = jax.random.split(key, 3)
        seats = jax.random.randint(seat_key, (2,), 0, jnp.array([self._game.n_seats, len(self._policies)]), jnp.int32)
        seats = seats if self._seat is None else seats.at[0].set(self._seat)
        position, paid = self._replied(self._dealt(deal_key, options), seats, key, jnp.bool_(True))
        return self._first(position, seats, paid)

    def observe(self, state: State, player_id: Array = None) -> Array:
        """What the learner sees.

        Args:
            state: One game.
            player_id: Not used.

        Returns:
            The observation, as float32 (D,).
        """
        return self._rules.observe(self._game, state._x, state._seats[0])

    def _showing(self, state: State) -> State:
        shown = super()._showing(state)
        mask = jnp.where(state._x.over & ~state.terminated, one_hot(0, self._game.n_actions), shown.legal_action_mask)
        return shown.replace(current_player=jnp.int32(0), legal_action_mask=mask)

    def step(self, state: State, action: Array, key: Array = None) -> State:
        """Make the learner's move, and the opponents' replies.

        Args:
            state: One game.
            action: A whole number.
            key: For the opponents' draws.

        Returns:
            The next state.

        Raises:
            InputError: There is no key.
        """
        if key is None:
            raise InputError("with an opponent, step needs its key: step(state, action, key)")
        is_legal, position, rewards = self._moved(state, jnp.asarray(action, jnp.int32))
        position, paid = self._replied(position, state._seats, key, is_legal & ~(state.terminated | state.truncated))
        reward = state._unpaid + pick(rewards, state._seats[0]) * ~state._x.over + paid
        return self._settled(state, is_legal, position, reward[None])


def make(game: str, opponent: Any = None, seat: int | str | None = None, **settings: Any) -> Env:
    """Make a `pgx.Env`, whose `init` and `step` can be jitted and vmapped.

    Args:
        game: A GAME.
        opponent: A handcrafted agent, or a list from which each game draws one. It fills all seats but the learner's,
            and `step` then needs its key. Without it, the caller plays all seats.
        seat: With an opponent, the learner's seat. Default: drawn for each game.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The environment.

    Raises:
        InputError: An argument is invalid, or the opponent is not handcrafted.
    """
    resolved = resolve_game(game, **settings)
    if opponent is None and seat is not None:
        raise InputError("seat goes with an opponent")
    return Env(resolved) if opponent is None else SingleAgentEnv(resolved, opponent, seat)
