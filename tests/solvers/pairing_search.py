"""Brute force for tiny pairing games, through the environment alone. Returns are the first seat's."""

from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import combinations, permutations, product

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import dok_matrix, hstack

import throwdown_env as td
from tests.playing import is_over, legal
from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.games.reveals import HANDS


class Node:
    def __init__(self, env, hands, actions=()):
        self._line = env, hands, actions
        env.reset(options={"hands": hands})
        self.payoff = 0
        for action in actions:
            env.step(action)
            self.payoff += env.rewards["player_0"]
        self.is_over = is_over(env)
        mover = env.agent_selection
        self.seat, self.mask = env.possible_agents.index(mover), env.action_masks()
        self.state = env._state.copy()
        self.seen = {history: env.observe(mover, history=history)["observation"] for history in (False, True)}
        self.knowledge = self.seen[True].tobytes()  # The history view has perfect recall.

    @cached_property
    def children(self):
        env, hands, actions = self._line
        return {action: Node(env, hands, (*actions, action)) for action in legal(self.mask)}


def _deals(game):
    """All are equally likely."""
    hands = list((permutations if game.shuffle else combinations)(game.deck, game.n_pieces))
    return [game.hands] if game.hands else list(product(hands, hands))


@lru_cache(maxsize=1)
def roots(game):
    env = td.make(game)
    return [Node(env, deal) for deal in _deals(resolve_game(game))]


def responder_to(game, agent):
    game = resolve_game(game)
    return solver_of(game).best_response_policy(make_player(agent, game))


def mean_return(game, seat, agent, opponent, watch=None):
    """What `agent` wins in this seat, over every line of play. `watch` gets its rows, masks and their chances."""
    game, deals = resolve_game(game), _deals(resolve_game(game))
    players = [make_player(each, game) for each in ((opponent, agent) if seat else (agent, opponent))]
    batch = BatchState(game, len(deals))
    batch.deal(batch.all_games, {HANDS: np.array([game.arrangement({"hands": deal})[HANDS] for deal in deals])})
    chances, rewards = np.full(len(deals), 1 / len(deals)), np.zeros((len(deals), 2))
    for player in players:
        player.start(len(deals))
    while not batch.states[0, OVER]:
        mover, lines = batch.states[0, MOVER], np.arange(len(chances))
        if watch and mover == seat:
            watch(batch.states, batch.masks, chances)
        weights = players[mover].probabilities(batch.observe(players[mover].observed, lines), batch.masks, lines)
        lines, actions = np.divmod(np.flatnonzero(weights), game.n_actions)
        chances, rewards = chances[lines] * weights[lines, actions], rewards[lines]
        batch.states, batch.masks = batch.states[lines], batch.masks[lines]
        for player in players:
            player.hidden_state = player.hidden_state[lines] if player.is_stateful else None
        batch.move(np.arange(len(lines)), actions, rewards)
    return chances @ rewards[:, seat]


def returns(game, agent, opponent):
    """Moving first, and second."""
    return tuple(mean_return(game, seat, agent, opponent) for seat in range(2))


def _asking(game, agent):
    """A function from a node and the agent's state to its probabilities and next state; and the first state."""
    own_view = resolve_game(game).history
    if hasattr(agent, "initial_state"):

        def step(node, state):
            probabilities, state = agent.step(node.seen[own_view][None], node.mask[None], state)
            return probabilities[0], state

        return step, agent.initial_state(1)
    made, answers = td.make_agent(agent, game), {}
    history = made.view.get("history", own_view)

    def ask(node, _):
        seen = node.seen[history]
        if (key := seen.tobytes()) not in answers:
            answers[key] = made.probabilities(seen, node.mask)
        return answers[key], None

    return ask, None


def best_response(game, *agents, shares=(1,)):
    """The best response's return when it moves first, and second. Each game draws one agent, by these `shares`."""
    starts = []
    for agent, share in zip(agents, shares, strict=True):
        ask, fresh = _asking(game, agent)
        starts += [(root, share / len(roots(game)), ask, fresh) for root in roots(game)]

    def value(seat, lines):
        total, lookalikes = 0, defaultdict(list)
        while lines:
            node, chance, ask, state = line = lines.pop()
            if node.is_over:
                total += chance * node.payoff * (1 - 2 * seat)
            elif node.seat == seat:
                lookalikes[node.knowledge].append(line)
            else:
                weights, state = ask(node, state)
                lines += [(node.children[action], chance * weights[action], ask, state) for action in legal(weights)]
        for group in lookalikes.values():
            total += max(
                value(seat, [(node.children[action], *rest) for node, *rest in group])
                for action in group[0][0].children
            )
        return total

    return tuple(value(seat, starts.copy()) for seat in range(2))


def value(game):
    """By the sequence-form linear program (Koller, Megiddo and von Stengel, 1996)."""
    sequences, parents, payoffs = [{None: 0}, {None: 0}], [{}, {}], defaultdict(float)

    def walk(node, last):
        if node.is_over:
            payoffs[tuple(last)] += node.payoff / len(roots(game))
            return
        own = sequences[node.seat]
        numbers = [own.setdefault((node.knowledge, action), len(own)) for action in node.children]
        parents[node.seat][node.knowledge] = last[node.seat], numbers
        for number, child in zip(numbers, node.children.values(), strict=True):
            walk(child, [number if seat == node.seat else last[seat] for seat in range(2)])

    for root in roots(game):
        walk(root, [0, 0])
    flows = [dok_matrix((1 + len(parents[seat]), len(sequences[seat]))) for seat in range(2)]
    for flow, choices in zip(flows, parents, strict=True):
        flow[0, 0] = 1
        for row, (parent, numbers) in enumerate(choices.values(), 1):
            flow[row, parent] = -1
            for number in numbers:
                flow[row, number] = 1
    matrix = dok_matrix((len(sequences[0]), len(sequences[1])))
    for place, payoff in payoffs.items():
        matrix[place] = payoff
    (n_rules, n_own), n_duals = flows[0].shape, flows[1].shape[0]
    return -linprog(
        -np.eye(1, n_own + n_duals, n_own)[0],
        A_ub=hstack([-matrix.T, flows[1].T]),
        b_ub=np.zeros(len(sequences[1])),
        A_eq=hstack([flows[0], dok_matrix((n_rules, n_duals))]),
        b_eq=np.eye(1, n_rules)[0],
        bounds=[(0, None)] * n_own + [(None, None)] * n_duals,
    ).fun
