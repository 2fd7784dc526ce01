"""This adapter makes the games Pgx environments, and JAX networks our policies."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from throwdown_env.agents.agent_like import AgentLike, OneOrMoreAgents, listed_agents
from throwdown_env.errors import InputError, InputTypeError, require_extra

require_extra("jax", "The JAX adapter", "jax", "pgx")

# ruff: noqa: E402
import jax
import jax.numpy as jnp
import numpy as np
import pgx

from throwdown_env.adapters.jax_policy import as_policy
from throwdown_env.adapters.jax_state import DRAWN_OPPONENT, LEARNERS_SEAT, Position, State
from throwdown_env.agents.names import BuiltinName, read_agent_name
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.game import Game
from throwdown_env.core.jax_tools import Array, one_hot, pick, uniform_over
from throwdown_env.core.registry import resolve_game, spec_of

__all__ = ["Env", "SingleAgentEnv", "as_policy", "make"]


class _Move(NamedTuple):
    """This is what an action brings about. Only a legal move in a live game changes the position."""

    is_legal: Array
    position: Position
    rewards: Array


class _Replies(NamedTuple):
    """The loop over the opponents' moves carries these."""

    position: Position
    reward: Array  # the learner's, summed over those moves
    n_moves: Array | int


def _select(condition: Array, if_true: Position, if_false: Position) -> Position:
    return jax.tree.map(partial(jnp.where, condition), if_true, if_false)


def _draw_action(probabilities: Array, key: Array) -> Array:
    cumulative = jnp.cumsum(probabilities)
    threshold = jax.random.uniform(key) * cumulative[-1]
    is_past_threshold = (cumulative > threshold) & (probabilities > 0)
    return is_past_threshold.argmax().astype(jnp.int32)


def _is_live(state: State) -> Array:
    return ~(state.terminated | state.truncated)


def _is_traced(value: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


class Env(pgx.Env):
    """In this environment the caller plays all seats. Player ids are seats, and `observation` is the mover's.

    In a live game, observations, masks and rewards are those of the other environments, with the mask as bool. A
    finished game stays as it is, with a mask of all true. An illegal action ends the game, and pays its seat a lower
    bound on the rest of its return, so that it never beats a legal action.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._rules = spec_of(game).jax()  # `JaxRules` in `core/spec.py` describes them.
        self._arguments: tuple[object, ...] = (game,)

    def __reduce__(self) -> tuple[type["Env"], tuple[object, ...]]:
        return type(self), self._arguments

    @property
    def id(self) -> str:
        """This is `throwdown/` and the GAME."""
        return f"throwdown/{self._game.name}"

    @property
    def version(self) -> str:
        """This is the environment's version, as in `v0`."""
        return f"v{spec_of(self._game).version}"

    @property
    def num_players(self) -> int:
        """This is the length of `rewards`."""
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
        position = self._deal(key, options)
        no_seating = jnp.zeros(2, jnp.int32)  # Only `SingleAgentEnv` reads its two entries.
        return self._first_state(position, seating=no_seating, unpaid=jnp.float32(0))

    def _deal(self, key: Array, options: Mapping[str, Any] | None) -> Position:
        position = self._rules.deal(self._game, key)
        if options is None:
            return position
        if not isinstance(options, Mapping):
            raise InputTypeError(f"options must be a dict, not {options!r}")
        traced = {}
        concrete = {}
        for name, value in options.items():
            if _is_traced(value):
                traced[name] = jnp.asarray(value)
            elif isinstance(value, jax.Array):
                concrete[name] = np.asarray(value).tolist()
            else:
                concrete[name] = value
        return self._rules.lay(self._game, position, traced | self._checked_options(concrete))

    def _checked_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options as lists. The engine's own code checks them, and reads those that are text or a file."""
        row: np.ndarray = np.zeros(self._game.state_width, self._game.state_dtype)
        # `arrangement` checks them. Writing them to a state row and reading that back turns them into lists.
        for column, values in self._game.arrangement(options).items():
            row[column : column + len(values)] = values
        whole_deal = self._game.deal_of(row)
        return {name: value for name, value in whole_deal.items() if options.get(name) is not None}

    def _first_state(self, position: Position, seating: Array, unpaid: Array) -> State:
        has_ended = jnp.bool_(False)
        state = State(
            current_player=None,
            observation=None,
            rewards=jnp.zeros(self.num_players, jnp.float32),
            terminated=has_ended,
            truncated=has_ended,
            legal_action_mask=None,
            _step_count=jnp.int32(0),
            _x=position,
            _seats=seating,
            _unpaid=unpaid,
            _env_id=self.id,
        )
        return self._with_observation(state)

    def _with_observation(self, state: State) -> State:
        """Fill in what a policy gets to see: the player to move, its observation and its mask."""
        mask = self._rules.legal(self._game, state._x) | state.terminated
        return state.replace(current_player=state._x.mover, observation=self.observe(state), legal_action_mask=mask)

    def observe(self, state: State, player_id: Array = None) -> Array:
        """Return what a seat sees.

        Args:
            state: One game.
            player_id: By default, the seat to move.

        Returns:
            The observation, as float32 (D,).
        """
        seat = state._x.mover if player_id is None else player_id
        return self._rules.observe(self._game, state._x, seat)

    def _try_move(self, state: State, action: Array) -> _Move:
        game = self._game
        before = state._x
        is_legal = pick(state.legal_action_mask, action)
        after, rewards = self._rules.move(game, before, action)

        # For an illegal action, the other seats share evenly what the mover loses.
        n_others = max(game.n_seats - 1, 1)
        shares = jnp.where(one_hot(before.mover, game.n_seats), 1, -1 / n_others)
        forfeit = self._rules.worst_rest(game, before, before.mover) * shares
        rewards = jnp.where(is_legal, rewards, forfeit)

        is_made = is_legal & ~(state.terminated | state.truncated | before.over)
        return _Move(is_legal, _select(is_made, after, before), rewards.astype(jnp.float32))

    def _next_state(self, state: State, move: _Move) -> State:
        is_live = _is_live(state)
        rewards = move.rewards * is_live
        ends_now = is_live & (move.position.over | ~move.is_legal)
        after = state.replace(
            rewards=rewards,
            terminated=state.terminated | ends_now,
            _step_count=state._step_count + is_live,
            _x=move.position,
            _unpaid=jnp.float32(0),
        )
        return self._with_observation(after)

    def step(self, state: State, action: Array, key: Array = None) -> State:
        """Make one move.

        Args:
            state: One game. Use `jax.vmap` for many.
            action: The mover's, as a scalar.
            key: Not needed, as all chance is in the deal.

        Returns:
            The next state, whose `rewards` are every seat's for this move.
        """
        move = self._try_move(state, jnp.asarray(action, jnp.int32))
        return self._next_state(state, move)

    # Pgx requires these, but nothing calls them, since this class overrides `init`, `step` and `observe`.
    _init = init
    _step = step
    _observe = observe

    def _policy(self, agent: AgentLike) -> Callable[[Position], Array]:
        """Return a handcrafted agent as a function from a position to probabilities."""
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
        """Return a handcrafted agent as a pure function.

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
    """This environment has one learner, who is always player 0. `rewards` has one entry.

    A step is its move and the opponents' replies, and its reward is the sum over those moves. The first step's reward
    includes those from before the learner's first turn. If a game ends before the learner moves, the first mask allows
    action 0 alone.
    """

    def __init__(self, game: Game, opponent: OneOrMoreAgents, seat: int | str | None) -> None:
        super().__init__(game)
        self._arguments = (game, opponent, seat)
        if game.n_seats == 1:
            raise InputError(f"{game.name} has one seat, so it takes no opponent")
        agents = listed_agents(opponent)
        if not agents:
            raise InputError("the list of opponents is empty")
        self._policies = [self._policy(agent) for agent in agents]
        self._fixed_seat = None if seat is None else seat_number(seat, game.n_seats)

    @property
    def num_players(self) -> int:
        """This is 1, since only the learner counts."""
        return 1

    def _play_opponents(self, position: Position, seating: Array, key: Array, is_live: Array) -> _Replies:
        """Play up to the learner's turn."""

        def is_opponents_turn(so_far: _Replies) -> Array:
            goes_on = is_live & ~so_far.position.over
            return goes_on & (so_far.position.mover != seating[LEARNERS_SEAT])

        def reply(so_far: _Replies) -> _Replies:
            by_opponent = jnp.stack([policy(so_far.position) for policy in self._policies])
            probabilities = pick(by_opponent, seating[DRAWN_OPPONENT])
            action = _draw_action(probabilities, jax.random.fold_in(key, so_far.n_moves))
            after, rewards = self._rules.move(self._game, so_far.position, action)
            reward = pick(rewards, seating[LEARNERS_SEAT]).astype(jnp.float32)
            return _Replies(after, so_far.reward + reward, so_far.n_moves + 1)

        return jax.lax.while_loop(is_opponents_turn, reply, _Replies(position, jnp.float32(0), 0))

    def init(self, key: Array, options: Mapping[str, Any] | None = None) -> State:
        """Deal a game, draw the seat and the opponent, and play up to the learner's turn.

        Args:
            key: Fixes all of that.
            options: As for `Env.init`.

        Returns:
            The first state.
        """
        deal_key, seat_key, reply_key = jax.random.split(key, 3)
        n_choices = jnp.array([self._game.n_seats, len(self._policies)])
        seating = jax.random.randint(seat_key, (2,), 0, n_choices, jnp.int32)
        if self._fixed_seat is not None:
            seating = seating.at[LEARNERS_SEAT].set(self._fixed_seat)
        position = self._deal(deal_key, options)
        replies = self._play_opponents(position, seating, reply_key, is_live=jnp.bool_(True))
        return self._first_state(replies.position, seating, unpaid=replies.reward)

    def observe(self, state: State, player_id: Array = None) -> Array:
        """Return what the learner sees.

        Args:
            state: One game.
            player_id: Not used.

        Returns:
            The observation, as float32 (D,).
        """
        return self._rules.observe(self._game, state._x, state._seats[LEARNERS_SEAT])

    def _with_observation(self, state: State) -> State:
        shown = super()._with_observation(state)
        ended_before_first_move = state._x.over & ~state.terminated
        mask = jnp.where(ended_before_first_move, one_hot(0, self._game.n_actions), shown.legal_action_mask)
        return shown.replace(current_player=jnp.int32(0), legal_action_mask=mask)

    def step(self, state: State, action: Array, key: Array = None) -> State:
        """Make the learner's move, and the opponents' replies.

        Args:
            state: One game.
            action: The learner's, as a scalar.
            key: For the opponents' draws.

        Returns:
            The next state.

        Raises:
            InputError: There is no key.
        """
        if key is None:
            raise InputError("with an opponent, step needs its key: step(state, action, key)")
        move = self._try_move(state, jnp.asarray(action, jnp.int32))
        replies = self._play_opponents(move.position, state._seats, key, is_live=move.is_legal & _is_live(state))
        # In a game that ended before the learner's first move, the action earns nothing.
        reward_of_move = pick(move.rewards, state._seats[LEARNERS_SEAT]) * ~state._x.over
        reward = state._unpaid + reward_of_move + replies.reward
        return self._next_state(state, _Move(move.is_legal, replies.position, reward[None]))


def make(game: str, opponent: OneOrMoreAgents | None = None, seat: int | str | None = None, **settings: Any) -> Env:
    """Make a `pgx.Env`, whose `init` and `step` can be jitted and vmapped.

    Args:
        game: A GAME.
        opponent: A handcrafted agent, or a list from which each game draws one. It fills all seats but the learner's,
            and `step` then needs its key. Without it, the caller plays all seats.
        seat: With an opponent, the learner's seat. Default: drawn for each game.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        A `SingleAgentEnv` with an opponent, and else an `Env`.

    Raises:
        InputError: An argument is invalid, or the opponent is not handcrafted.
    """
    resolved = resolve_game(game, **settings)
    if opponent is not None:
        return SingleAgentEnv(resolved, opponent, seat)
    if seat is not None:
        raise InputError("seat goes with an opponent")
    return Env(resolved)
