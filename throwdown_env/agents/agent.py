"""An AGENT becomes a checked `Player` for the package (`make_player`), or an `Agent` for a user (`make_agent`)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.agents.agent_like import AgentLike, OneOrMoreAgents, listed_agents
from throwdown_env.agents.consistency import require_declared_memory
from throwdown_env.agents.lookup import find_player
from throwdown_env.agents.views import require_fitting_view
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.compiling import entry_point, small_kernel
from throwdown_env.core.player import Player, RecurrentPlayer, no_move_error
from throwdown_env.core.policy import LibraryPolicy, Policy, UniformPolicy
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.copying import OwnsArrays

# The dtype and byte strides of an observation, and those of a mask. Environments give float32, even of uint8 entries.
_USUAL_ARRAYS = (np.dtype(np.float32), (4,), np.dtype(np.int8), (1,))


@small_kernel
def _read_one(
    observation: np.ndarray, mask: np.ndarray, to_move: int, observations: np.ndarray, masks: np.ndarray
) -> bool:
    """Convert one observation and mask into a batch of one.

    Tell whether the observation holds only 0 and 1, its seat is to move, and the mask allows an action.
    """
    # Written for the processor: the loops have no branches.
    is_binary = True
    for index in range(len(observation)):
        observations[0, index] = observation[index] != 0
        is_binary &= (observation[index] == 0) | (observation[index] == 1)
    has_move = False
    for action in range(len(mask)):
        masks[0, action] = mask[action] != 0
        has_move |= mask[action] != 0
    return is_binary and has_move and observation[to_move] != 0


class _KernelsForOne(NamedTuple):
    """These entry points serve the usual call of `act`, which is for one game."""

    read: Callable[..., bool]
    draw: Callable[..., int]


class Agent(OwnsArrays):
    """An agent samples a policy's actions, for one game at a time or for a batch. `make_agent` makes one."""

    transient = ("_kernels_for_one",)  # Copies and pickles leave it out.

    def __init__(self, player: Player, seed: int | None) -> None:
        game = player.game
        self._player = player
        self._stream = streams(seed, 1, Purpose.AGENTS)
        self._slots: np.ndarray | None = None  # one for each game that it remembers
        self._is_uniform = type(player.policy) is UniformPolicy
        # This entry is 1 if the observer is to move. It has the same offset in every view that has it.
        self._to_move = game.largest_view.layout.starts.get("to_move")

        self._views: dict[int, Game] = {}  # those that have all the flags that it needs, by their length
        for view in game.views.values():
            has_needed_flags = player.view.items() <= view.view_flags.items()
            if has_needed_flags:
                self._views[view.layout.size] = view

        # The shapes of an observation and a mask for which `act` tries its shorter path.
        self._usual_shapes: set[tuple[tuple[int], tuple[int]]] = set()
        is_all_ours = player.is_trusted and not player.runs_user_code  # A trusted policy may wrap a picker.
        if is_all_ours and self._to_move is not None and game.observation_dtype == np.uint8:
            for size, view in self._views.items():
                if "to_move" in view.layout.starts:
                    self._usual_shapes.add(((size,), (game.n_actions,)))

    @cached_property
    def _has_trusted_policy(self) -> bool:
        return any(member.is_trusted for member in self._player.members_or_self)

    @cached_property
    def _kernels_for_one(self) -> _KernelsForOne:
        # Only the types of these arrays matter.
        observation = np.zeros(1, np.float32)
        mask = np.zeros(1, np.int8)
        observations = np.zeros((1, 1), np.uint8)
        masks = np.zeros((1, 1), np.int8)
        probabilities = np.zeros((1, 1))
        return _KernelsForOne(
            read=entry_point(_read_one, observation, mask, 0, observations, masks),
            draw=entry_point(sampling.draw_restricted, probabilities, masks, self._stream),
        )

    @property
    def name(self) -> str:
        """What results call it."""
        return self._player.name

    @property
    def view(self) -> dict[str, bool]:
        """What to pass to `observe`, so that this agent gets the view that it needs."""
        return dict(self._player.view)

    def __repr__(self) -> str:
        return f"<agent {self.name} for {self._player.game.name}>"

    def act(self, observation: Any, action_mask: ArrayLike | None = None) -> Any:
        """Sample a legal action.

        Args:
            observation: The dict that `observe` returns, or a flat observation: (D,), or (N, D) for a batch.
            action_mask: (A,) or (N, A), beside a flat observation.

        Returns:
            An `int`, or int64 (N,) for a batch.

        Raises:
            ValueError: A shape is wrong, the observation lacks the agent's `view`, or a mask allows no action.
            TypeError: No mask is given.
        """
        if action_mask is None:
            try:
                action_mask = observation["action_mask"]
                observation = observation["observation"]
            except (KeyError, IndexError, TypeError):
                raise InputTypeError(
                    "act takes a dict with 'observation' and 'action_mask', or an observation and its mask"
                ) from None

        if (
            type(observation) is np.ndarray
            and type(action_mask) is np.ndarray
            and (observation.shape, action_mask.shape) in self._usual_shapes
        ):
            action = self._act_once(observation, action_mask)
            if action != sampling.NONE:
                return action

        observation = np.asarray(observation)
        observations, masks = self._as_batch(observation, np.asarray(action_mask))
        actions = self._act_in_batch(observations, masks)
        return int(actions[0]) if observation.ndim == 1 else actions

    def _act_once(self, observation: np.ndarray, mask: np.ndarray) -> int:
        """Draw the action that a batch of one would get, but faster. Return `NONE` for anything unusual."""
        if (observation.dtype, observation.strides, mask.dtype, mask.strides) != _USUAL_ARRAYS:
            return sampling.NONE
        read, draw = self._kernels_for_one
        observations = np.empty((1, len(observation)), np.uint8)
        masks = np.empty((1, len(mask)), np.int8)
        if not read(observation, mask, self._to_move, observations, masks):
            return sampling.NONE

        player = self._player
        if self._is_uniform:
            probabilities = np.zeros(masks.shape)  # Without any weight, the draw is uniform.
        elif isinstance(player, RecurrentPlayer):
            self._ensure_slots(1)
            probabilities, player.hidden_state = player.policy.step(observations, masks, player.hidden_state)
        else:
            policy: Policy = player.policy  # type: ignore[assignment]  # No other kind of player has usual shapes.
            probabilities = policy.probabilities(observations, masks)
        return draw(probabilities, masks, self._stream)

    def _act_in_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self._is_uniform:
            actions = np.empty(len(masks), np.int64)
            stuck_row = sampling.draw_legal(masks, self._stream, actions)
            if stuck_row != sampling.NONE:
                self._require_moves(masks)
            return actions

        is_live = self._live_rows(observations, masks)
        self._ensure_slots(len(masks))
        if is_live is None:  # All are live.
            return self._choose(observations, masks, self._slots)
        self._player.reset(np.flatnonzero(~is_live))  # The next observation of these rows is a new game's.
        actions = masks.argmax(1)  # A finished game is shown with one legal action.
        actions[is_live] = self._choose(observations[is_live], masks[is_live], np.flatnonzero(is_live))
        return actions

    def _choose(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        stream_of_each_row = np.zeros(len(masks), np.int64)  # All rows draw from the agent's one stream.
        return self._player.choose(observations, masks, slots, self._stream, stream_of_each_row)

    def probabilities(self, observations: ArrayLike, masks: ArrayLike) -> np.ndarray:
        """Return each action's probability.

        Args:
            observations: (D,), or (N, D) for a batch.
            masks: (A,) or (N, A).

        Returns:
            float64, in the shape of `masks`.

        Raises:
            ValueError: As for `act`, or the agent has a hidden state or is a mixture.
        """
        if self._player.members:
            raise InputError(
                f"{self.name} keeps the member that it drew for a whole game, so no observation fixes its "
                "probabilities. Ask the members themselves"
            )
        if self._player.is_stateful:
            raise InputError(f"{self.name} has a hidden state, so no observation fixes its probabilities")
        given = np.asarray(observations)
        observations, masks = self._as_batch(given, np.asarray(masks))
        self._require_moves(masks)

        is_live = None if self._is_uniform else self._live_rows(observations, masks)
        if is_live is None:
            probabilities = self._player.probabilities(observations, masks)
        else:
            probabilities = masks / masks.sum(1, keepdims=True)
            probabilities[is_live] = self._player.probabilities(observations[is_live], masks[is_live])
        return probabilities[0] if given.ndim == 1 else probabilities

    def reset(self, done: ArrayLike | None = None) -> None:
        """Reset the agent's hidden state, if it has one. A mixture then draws a new member.

        Args:
            done: bool (N,): the games to reset. By default, all.

        Raises:
            ValueError: The agent remembers another number of games than `done` has flags.
        """
        if done is None or self._slots is None:
            self._slots = None  # The next `act` starts the player afresh.
            return
        is_done = np.atleast_1d(done)
        if is_done.shape != self._slots.shape:
            raise InputError(f"done must have one flag for each of {len(self._slots)} games, not {is_done.shape}")
        self._player.reset(np.flatnonzero(is_done))

    def _live_rows(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray | None:
        """Tell which rows to ask the policy about, or return `None` for all.

        The single-agent environments show a finished game with one legal action; our policies know no such position.
        """
        if not self._has_trusted_policy:
            return None
        view = self._views[observations.shape[1]]
        is_live = view.is_to_move(observations, masks)
        return None if is_live.all() else is_live

    def _ensure_slots(self, n_games: int) -> None:
        """Start a stateful player at the first call after a reset. From then on, refuse another number of games."""
        if not self._player.is_stateful:
            return
        if self._slots is None:
            self._player.start(n_games)
            self._slots = np.arange(n_games)
        if len(self._slots) != n_games:
            raise InputError(
                f"{self.name} remembers {len(self._slots)} games but was given {n_games}; call reset() first"
            )

    def _require_moves(self, masks: np.ndarray) -> None:
        stuck_rows = np.flatnonzero(~masks.any(1))
        if len(stuck_rows):
            raise no_move_error(self.name, stuck_rows[0], len(masks))

    def _as_batch(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Check a caller's observations and masks, and return them as a player takes them."""
        game = self._player.game
        if observations.ndim not in (1, 2):
            raise InputError(f"observations must have shape (D,) or (N, D), not {observations.shape}")
        if observations.shape[-1] not in self._views:
            given_flags = game.view_of_size(observations.shape[-1]).view_flags
            raise InputError(
                f"{self.name} needs the view {self._player.view}, but this observation has {given_flags}; "
                "ask the environment for it with observe(**agent.view), on env.unwrapped if it is wrapped"
            )
        expected_shape = (*observations.shape[:-1], game.n_actions)
        if masks.shape != expected_shape:
            raise InputError(f"the action mask must have shape {expected_shape}, not {masks.shape}")
        if masks.dtype.kind == "f" and (masks < 0).any():  # A mask to add to logits would be read as its opposite.
            raise InputError("an action mask is 1 for a legal action and else 0, but this one has negative entries")

        if observations.ndim == 1:
            observations = observations[None]
            masks = masks[None]
        masks = masks.astype(bool, order="C").view(np.int8)
        if self._is_uniform:  # It reads no observation, and finds an empty mask itself.
            return observations, masks
        self._require_moves(masks)
        if game.observation_dtype != np.uint8:
            return np.ascontiguousarray(observations, game.observation_dtype), masks

        # Kernels index by what they read, so every entry must be 0 or 1.
        if observations.dtype == np.uint8 and observations.max(initial=0) <= 1:
            return np.ascontiguousarray(observations), masks
        binary = np.ascontiguousarray(observations != 0).view(np.uint8)
        if not np.array_equal(binary, observations):
            raise InputError(f"every entry of an observation is 0 or 1, but {self.name} was given others")
        return binary, masks


def unwrapped(agent: AgentLike) -> AgentLike:
    """Return the player of an `Agent`, which `find_player` takes, and any other AGENT as it is."""
    return agent._player if isinstance(agent, Agent) else agent


def unchecked_player(agent: AgentLike, game: Game) -> Player:
    """Make a new player for an AGENT or an `Agent`, without playing its policy on trial as `make_player` does."""
    player = find_player(unwrapped(agent), game)
    for member in player.members_or_self:
        if isinstance(member.policy, LibraryPolicy):
            member.policy.require_fit(game)
    return player


def make_player(agent: AgentLike, game: Game) -> Player:
    """Make a new player for an AGENT or an `Agent`, and check that it can play many games at once."""
    player = unchecked_player(agent, game)
    for member in player.members_or_self:
        if isinstance(member.policy, LibraryPolicy):
            require_fitting_view(member)
        elif member.gives_probabilities and not member.is_trusted:
            require_declared_memory(member)
    return player


def make_opponents(opponent: OneOrMoreAgents | None, game: Game) -> list[Player]:
    """Make the players from which each game draws its opponent: of one AGENT, a list, or `None` for the usual ones."""
    has_opponents = game.n_seats > 1
    agents: list[AgentLike] = []
    if opponent is not None:
        agents.extend(listed_agents(opponent))
    elif has_opponents:
        agents.extend(game.usual_opponents)
    if has_opponents and not agents:
        raise InputError("the list of opponents is empty")
    return [make_player(agent, game) for agent in agents]


def make_agent(agent: AgentLike, game: str | Game, seed: int | None = None, **settings: Any) -> Agent:
    """Make an agent that samples actions from observations.

    Args:
        agent: An AGENT: a policy, a picker, a mixture, or text. The text is a built-in name, an agent file,
            `file.py:name`, `module:name`, `file.py:name@FILE`, `pickle:FILE`, `sb3_pickle:FILE` or
            `best_response:AGENT`.
        game: A GAME, such as `"pairing-hidden"`.
        seed: For the agent's draws.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The agent.

    Raises:
        ValueError: There is no such agent, or it cannot play this game.
    """
    # There is no trial: the caller chooses which games to ask about, so a policy may remember one on `self`.
    player = unchecked_player(agent, resolve_game(game, **settings))
    return Agent(player, seed)
