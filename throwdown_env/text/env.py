"""The games as PettingZoo AEC environments whose observations and actions are text."""

import string
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from throwdown_env.agents.agent import make_opponents
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.core.settings import truth, whole_number
from throwdown_env.core.solving import regrets
from throwdown_env.envs.aec import make
from throwdown_env.errors import GAME_OVER, NO_GAME, InputError, InputTypeError, OrderError
from throwdown_env.text.dialogue import AGAIN, AT_RANDOM, MAX_RETRIES, Dialogue, require_text

_LONGEST_MESSAGE = 2**27  # Another seat may make millions of moves in a row.
_LONGEST_SAMPLED_REPLY = 4000  # `step` takes any length.
_ONLY_GAME = np.zeros(1, np.int64)
INVALID_REPLY_COST = 1.0  # beyond the regret of the worst legal move


class TextEnv(AECEnv):
    """One game as text. `make_text` makes one, and describes it."""

    def __init__(
        self, game: Game, regret: bool, retries: int, render_mode: str | None, opponent: Any = None, seat: Any = None
    ) -> None:
        require_text(game)
        if opponent is None and seat is not None:
            raise InputError("seat goes with opponent: without one, the model holds every seat")
        if opponent is not None and game.n_seats == 1:
            raise InputError(f"{game.name} has one seat, so it takes no opponent")
        self._opponents = [] if opponent is None else make_opponents(opponent, game)
        self._seat = None if seat is None else seat_number(seat, game.n_seats)
        self._game, self._retries = game, whole_number("retries", retries, 0, MAX_RETRIES)
        self._oracle = solver_of(game).oracle() if truth("regret", regret) else None
        self._env = make(game, render_mode=render_mode)  # type: ignore[arg-type]
        self.metadata = self._env.metadata | {"name": self._env.metadata["name"].replace("_v", "_text_v")}
        self.render_mode, self.possible_agents = self._env.render_mode, self._env.possible_agents
        if self._seat is not None:
            self.possible_agents = [self.possible_agents[self._seat]]
        self.agents: list[str] = []
        self._dialogues: dict[str, Dialogue] = {}
        self.observation_spaces, self.action_spaces = (
            {agent: spaces.Text(length, min_length=0, charset=string.printable) for agent in self.possible_agents}
            for length in (_LONGEST_MESSAGE, _LONGEST_SAMPLED_REPLY)
        )

    def observation_space(self, agent: str) -> spaces.Text:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Text:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game, as the numeric environment does with the same arguments.

        Args:
            seed: Without one, the stream of deals goes on.
            options: A fixed deal.
        """
        self._env.reset(seed, options)
        if seed is not None or not self._dialogues:
            self._stream = streams(seed, 1, Purpose.REPLACEMENTS)
            self._generator = np.random.default_rng(streams(seed, 1, Purpose.SEATING))
        states, masks = rows_of(self._env.get_state(), self._game)
        self.agents = self.possible_agents.copy()
        if self._opponents:
            self.agents = [self.agents[self._generator.integers(len(self.agents))]]
            self._opponent = self._opponents[self._generator.integers(len(self._opponents))]
            self._opponent.start(self._game.n_seats)
            if self._opponent.listener:
                self._opponent.listener.dealt(_ONLY_GAME, states, masks)
        self._dialogues = {
            agent: Dialogue(self._game, self._env.possible_agents.index(agent), states[0], masks[0], self._retries)
            for agent in self.agents
        }
        self._regrets, self._cumulative_rewards = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, 0.0)
        self._play(None)

    def _opponents_move(self) -> int | None:
        env = self._env
        if env.agent_selection in self._dialogues or any(env.terminations.values()):
            return None
        (state,), masks = rows_of(env.get_state(), self._game)
        observations = observation_of(self._opponent.observed, state, seat := int(state[MOVER]))[None]
        return int(self._opponent.choose(observations, masks, np.array([seat]), self._stream, _ONLY_GAME)[0])

    def _play(self, move: int | None) -> None:
        """Make this move, if any, and the opponent's replies."""
        env, rewards = self._env, dict.fromkeys(self.agents, 0.0)
        while (move := self._opponents_move() if move is None else move) is not None:
            env.step(move)
            rewards = {agent: total + env.rewards[agent] for agent, total in rewards.items()}
            for dialogue in self._dialogues.values():
                dialogue.hear(move)
            if self._opponents and self._opponent.listener:
                self._opponent.listener.moved(_ONLY_GAME, np.array([move]), rows_of(env.get_state(), self._game)[0])
            move = None
        self.rewards, self.agent_selection = rewards, self.agents[0] if self._opponents else env.agent_selection
        self.terminations, self.truncations = (
            {agent: flags[agent] for agent in self.agents} for flags in (env.terminations, env.truncations)
        )
        self.infos = {
            agent: {
                "legal_moves": dialogue.legal_moves(),
                "points": env.infos[agent]["points"],
                "invalid_replies": dialogue.invalid_replies,
                "random_moves": dialogue.random_moves,
                **({"regret": self._regrets[agent]} if self._oracle else {}),
            }
            for agent, dialogue in self._dialogues.items()
        }
        self._accumulate_rewards()

    def observe(self, agent: str) -> str:
        """What a seat has not been told before its last reply, and if it is to move, what it is to do.

        Args:
            agent: The seat's name.
        """
        if not self._dialogues:
            raise OrderError(NO_GAME)
        if (name := self._env.possible_agents[seat_number(agent, self._game.n_seats)]) not in self._dialogues:
            raise InputError(f"{name} is the opponent's seat in this game")
        return self._dialogues[name].message()

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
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
        agent, reply = self.agent_selection, action
        if self.terminations[agent] or self.truncations[agent]:
            if reply is not None:
                raise InputError("the game is over, so the only action left is None")
            self._was_dead_step(None)
            return
        if not isinstance(reply, str):
            raise InputTypeError(f"a reply must be text, not {type(reply).__name__}")
        move, self._cumulative_rewards[agent] = self._dialogues[agent].read(reply), 0.0
        rows, masks = rows_of(self._env.get_state(), self._game)
        if self._oracle:
            costs = regrets(self._oracle.values(rows, masks)[0], 1e-9)
            self._regrets[agent] = float(np.nanmax(costs) + INVALID_REPLY_COST if move < 0 else costs[move])
        if move == AT_RANDOM:
            sampling.draw_legal(masks, self._stream, drawn := np.empty(1, np.int64))
            move = int(drawn[0])
        self._play(None if move == AGAIN else move)

    def get_state(self) -> States:
        """A copy of the position, hidden cards included, as one row of `States`."""
        return self._env.get_state()

    def render(self, seat: int | str | None = None) -> Any:
        """As in the numeric environment.

        Args:
            seat: A number or a name. By default, the seat to move.
        """
        return self._env.render(seat)

    def close(self) -> None:
        self._env.close()


def make_text(
    game: str | Game,
    *,
    opponent: Any = None,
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
