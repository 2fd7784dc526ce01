"""`make_text` makes a game into a PettingZoo AEC environment whose observations and actions are text."""

import string
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from throwdown_env.agents.agent import make_opponents
from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.core.settings import true_or_false, whole_number
from throwdown_env.core.solving import regrets
from throwdown_env.envs.aec import make
from throwdown_env.errors import GAME_OVER, NO_GAME, InputError, InputTypeError, OrderError
from throwdown_env.text.dialogue import AGAIN, AT_RANDOM, MAX_RETRIES, Dialogue, require_text

_LONGEST_MESSAGE = 2**27  # In Memory, a seat may be told of a very long run of other seats' moves at once.
_LONGEST_SAMPLED_REPLY = 4000  # It bounds the action space, and so its `sample()`. `step` takes any length.
_ROUNDING = 1e-9  # Values that differ by less are equal.
_ONLY_GAME = np.zeros(1, np.int64)
INVALID_REPLY_COST = 1.0  # beyond the regret of the worst legal move


def _text_spaces(agents: list[str], max_length: int) -> dict[str, spaces.Text]:
    return {agent: spaces.Text(max_length, min_length=0, charset=string.printable) for agent in agents}


class TextEnv(AECEnv):
    """This environment plays one game as text, on top of the numeric one. `make_text` makes one, and describes it."""

    def __init__(
        self,
        game: Game,
        regret: bool,
        retries: int,
        render_mode: str | None,
        opponent: OneOrMoreAgents | None = None,
        seat: int | str | None = None,
    ) -> None:
        require_text(game)
        if opponent is None and seat is not None:
            raise InputError("seat goes with opponent: without one, the model holds every seat")
        if opponent is not None and game.n_seats == 1:
            raise InputError(f"{game.name} has one seat, so it takes no opponent")
        self._game = game
        self._opponents = [] if opponent is None else make_opponents(opponent, game)
        fixed_seat = None if seat is None else seat_number(seat, game.n_seats)
        self._retries = whole_number("retries", retries, 0, MAX_RETRIES)
        self._oracle = solver_of(game).oracle() if true_or_false("regret", regret) else None
        self._env = make(game, render_mode=render_mode)  # type: ignore[arg-type]
        self._opponent: Player | None = None  # the one that this game has drawn
        self._dialogues: dict[str, Dialogue] = {}  # for the seats that the caller holds
        # The first `reset` seeds these.
        self._move_stream: np.ndarray  # draws the opponent's moves, and those that replace invalid replies
        self._seating_generator: np.random.Generator  # draws each game's seat and opponent

        self.metadata = self._env.metadata | {"name": self._env.metadata["name"].replace("_v", "_text_v")}
        self.render_mode = self._env.render_mode
        self.possible_agents = self._env.possible_agents
        if fixed_seat is not None:
            self.possible_agents = [self.possible_agents[fixed_seat]]
        self.agents: list[str] = []
        self.observation_spaces = _text_spaces(self.possible_agents, _LONGEST_MESSAGE)
        self.action_spaces = _text_spaces(self.possible_agents, _LONGEST_SAMPLED_REPLY)

    def observation_space(self, agent: str) -> spaces.Text:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Text:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game, as the numeric environment does with the same arguments.

        Args:
            seed: Without one, the stream of deals goes on.
            options: A fixed deal, with the game's own keys, such as `hands` or `layout`.
        """
        self._env.reset(seed, options)
        self._stop_opponent()
        is_first_game = not self._dialogues
        if seed is not None or is_first_game:
            self._move_stream = streams(seed, 1, Purpose.REPLACEMENTS)
            self._seating_generator = np.random.default_rng(streams(seed, 1, Purpose.SEATING))
        states, masks = self._rows()

        self.agents = self.possible_agents.copy()
        if self._opponents:
            self.agents = [self.agents[self._seating_generator.integers(len(self.agents))]]
            opponent = self._opponents[self._seating_generator.integers(len(self._opponents))]
            self._opponent = opponent
            opponent.start(n_slots=self._game.n_seats)  # It has a hidden state for each seat.
            opponent.hear_deals(_ONLY_GAME, states, masks)

        self._dialogues = {}
        for agent in self.agents:
            seat = self._env.possible_agents.index(agent)
            self._dialogues[agent] = Dialogue(self._game, seat, states[0], masks[0], self._retries)
        self._regrets = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._play(None)

    def _stop_opponent(self) -> None:
        """Tell the opponent that its game will not go on. A text agent then writes its transcript."""
        if self._opponent:
            self._opponent.stop()

    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the state row and the mask, as a batch of one."""
        return rows_of(self._env.get_state(), self._game)

    def _play(self, action: int | None) -> None:
        """Play the caller's action, if there is one, and the opponent's replies. Then set what `last` returns."""
        env = self._env
        rewards = dict.fromkeys(self.agents, 0.0)
        if action is not None:
            self._move(action, rewards)
        while self._opponent and env.agent_selection not in self._dialogues and not any(env.terminations.values()):
            self._move(self._action_of(self._opponent), rewards)

        self.rewards = rewards
        self.agent_selection = self.agents[0] if self._opponent else env.agent_selection
        self.terminations = {agent: env.terminations[agent] for agent in self.agents}
        self.truncations = {agent: env.truncations[agent] for agent in self.agents}
        self.infos = {agent: self._info_of(agent) for agent in self._dialogues}
        self._accumulate_rewards()

    def _action_of(self, opponent: Player) -> int:
        states, masks = self._rows()
        seat = int(states[0, MOVER])
        observations = observation_of(opponent.observed, states[0], seat)[None]
        actions = opponent.choose(observations, masks, np.array([seat]), self._move_stream, _ONLY_GAME)
        return int(actions[0])

    def _move(self, action: int, rewards: dict[str, float]) -> None:
        """Play any seat's action, add what it pays to `rewards`, and tell those who follow the game."""
        self._env.step(action)
        for agent in rewards:
            rewards[agent] += self._env.rewards[agent]
        for dialogue in self._dialogues.values():
            dialogue.hear(action)
        if self._opponent and self._opponent.hears_moves:
            states, _ = self._rows()
            self._opponent.hear_moves(_ONLY_GAME, np.array([action]), states)

    def _info_of(self, agent: str) -> dict[str, Any]:
        dialogue = self._dialogues[agent]
        info = {
            "legal_moves": dialogue.legal_moves(),
            "points": self._env.infos[agent]["points"],
            "invalid_replies": dialogue.invalid_replies,
            "random_moves": dialogue.random_moves,
        }
        if self._oracle:
            info["regret"] = self._regrets[agent]
        return info

    def observe(self, agent: str) -> str:
        """Say what has happened since a seat's last reply, and if it is to move, what it is to do.

        Args:
            agent: The seat's name.
        """
        if not self._dialogues:
            raise OrderError(NO_GAME)
        name = self._env.possible_agents[seat_number(agent, self._game.n_seats)]
        if name not in self._dialogues:
            raise InputError(f"{name} is the opponent's seat in this game")
        return self._dialogues[name].message()

    def last(self, observe: bool = True) -> tuple[str | None, float, bool, bool, dict[str, Any]]:
        self._require_game()
        return super().last(observe)

    def _require_game(self) -> None:
        if not self.agents:
            raise OrderError(GAME_OVER if self._dialogues else NO_GAME)

    def step(self, action: str | None) -> None:
        """Reply for the seat in `agent_selection`.

        Args:
            action: Any text, or `None` once the game is over.

        Raises:
            InputTypeError: It is not text. The game has not changed, and no try is used up.
        """
        self._require_game()
        agent = self.agent_selection
        reply = action
        if self.terminations[agent] or self.truncations[agent]:
            if reply is not None:
                raise InputError("the game is over, so the only action left is None")
            self._was_dead_step(None)
            return
        if not isinstance(reply, str):
            raise InputTypeError(f"a reply must be text, not {type(reply).__name__}")
        self._cumulative_rewards[agent] = 0.0
        self._play(self._action_in(reply, agent))

    def _action_in(self, reply: str, agent: str) -> int | None:
        """Read a reply and note its regret. Return the action to play, or `None` if the seat may try again."""
        action = self._dialogues[agent].read(reply)
        states, masks = self._rows()
        if self._oracle:
            costs = regrets(self._oracle.values(states, masks)[0], _ROUNDING)
            if action in (AGAIN, AT_RANDOM):
                self._regrets[agent] = float(np.nanmax(costs) + INVALID_REPLY_COST)
            else:
                self._regrets[agent] = float(costs[action])

        if action == AGAIN:
            return None
        if action == AT_RANDOM:
            drawn = np.empty(1, np.int64)
            sampling.draw_legal(masks, self._move_stream, drawn)
            return int(drawn[0])
        return action

    def get_state(self) -> States:
        """Return a copy of the position, hidden cards included, as one row of `States`."""
        return self._env.get_state()

    def render(self, seat: int | str | None = None) -> str | np.ndarray | None:
        """Render the game as the numeric environment does.

        Args:
            seat: A number or a name. By default, the seat to move.
        """
        return self._env.render(seat)

    def close(self) -> None:
        self._stop_opponent()
        self._env.close()


def make_text(
    game: str | Game,
    *,
    opponent: OneOrMoreAgents | None = None,
    seat: int | str | None = None,
    regret: bool = False,
    retries: int = 1,
    render_mode: str | None = None,
    **settings: Any,
) -> TextEnv:
    """Make a PettingZoo AEC environment whose observations and actions are text.

    A seat's first observation has the rules and how to answer. Each has what happened since its last reply, and what it
    may know now. Its info has `legal_moves`, `points`, and the counts `invalid_replies` and `random_moves`.

    Args:
        game: A GAME.
        opponent: An AGENT, or a list from which each game draws one. It takes all seats but one, which is then the only
            one in `agents`. By default the caller replies for every seat.
        seat: With an opponent, the seat that is left. By default each game draws it.
        regret: Add to each seat's info the exact `regret` of its last step. It is never in the text. A reply without
            a legal move has 1 more than the worst legal move.
        retries: How often a seat that names no legal move is told why and asked again. Then a random move is made.
        render_mode: As for `make`.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The environment. Call `reset` first.

    Raises:
        InputError: An argument is invalid, or `regret` is asked of a game that cannot be solved exactly.
    """
    return TextEnv(resolve_game(game, **settings), regret, retries, render_mode, opponent, seat)
