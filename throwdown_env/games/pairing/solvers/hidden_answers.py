"""What an agent would do at nodes of the public tree, with each hand that it may hold there."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import kernel, row, scratch
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.public_tree import Nodes
from throwdown_env.games.pairing.solvers.subsets import all_subsets
from throwdown_env.games.pairing.solvers.target import Member, Target
from throwdown_env.games.reveals import ACTIVE, FIRST_OFFERED_SLOT, HANDS, N_REVEALED, OFFER, PAIRING, PHASE

_QUESTIONS_AT_ONCE = 4096
# Entries, for one level. Past these, questions are put again.
_ANSWERS_KEPT_OF_A_MEMBER = 20_000_000
_MOST_ANSWERS_KEPT = 500_000_000


@kernel
def _lay_hands(
    n: int,
    seat: int,
    reveals: np.ndarray,
    unspent: np.ndarray,
    hands: np.ndarray,
    asked: np.ndarray,
    states: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Complete the state rows: the seat's sorted hand, and the other's revealed pieces."""
    for index in range(len(states)):
        node, hand = divmod(asked[index], len(hands))
        state, shown, mask = row(states, index), row(reveals, node), row(masks, index)
        is_revealing = state[PHASE] != PAIRING
        own, other, n_own = HANDS + seat * n, HANDS + (1 - seat) * n, hands.shape[1]
        for slot in range(n_own):
            state[own + slot] = row(unspent, node)[row(hands, hand)[slot]]
        for order in range(reveals.shape[1]):
            place = other
            if (order + 1) // 2 % 2 == seat:
                place = own + n_own
                n_own += 1
                while place > own and state[place - 1] > shown[order]:
                    state[place], state[place + 2 * n] = state[place - 1], state[place - 1 + 2 * n]
                    place -= 1
                state[FIRST_OFFERED_SLOT] = place - own
            else:
                other += 1
            state[place], state[place + 2 * n] = shown[order], order + 1
        for slot in range(n):
            mask[slot] = is_revealing & (state[own + 2 * n + slot] == 0)
        mask[n] = mask[n + 1] = not is_revealing


@kernel
def _keep_legal(probabilities: np.ndarray, masks: np.ndarray, asked: np.ndarray, answers: np.ndarray) -> None:
    legal = scratch(masks.shape[1], np.float64)
    for index in range(len(asked)):
        kept = 0
        for action in range(masks.shape[1]):
            legal[kept] = row(probabilities, index)[action]
            kept += row(masks, index)[action]
        for action in range(answers.shape[1]):
            row(answers, asked[index])[action] = legal[action]


class _KeptAnswers:
    """The answers at the nodes of one level, with a row for each node's key."""

    def __init__(self, keys: np.ndarray, answers: np.ndarray) -> None:
        self._keys = keys
        self._rows = np.arange(len(keys))
        self.answers = answers

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """Return the rows of these keys. A new key gets a row of zeros."""
        n_old = len(self._keys)
        self._keys, places = np.unique(np.concatenate([self._keys, keys]), return_inverse=True)
        rows = np.full(len(self._keys), -1)
        rows[places[:n_old]] = self._rows
        rows[rows == -1] = np.arange(n_old, len(rows))
        self._rows = rows
        # It grows in place, since a copy would double the RAM that a large mixture takes. No view of it is left.
        self.answers = np.require(self.answers, requirements="O")
        self.answers.resize((len(rows), *self.answers.shape[1:]), refcheck=False)
        return rows[places[n_old:]]


class Answers:
    def __init__(self, game: Pairing, target: Target, agent_seat: int) -> None:
        self._game = game
        self._target = target
        self._agent = agent_seat
        self._n = game.n_pieces
        self._deck = game.deck_size
        self._kept: dict[tuple[int, int], _KeptAnswers] = {}
        self._most_kept = min(_ANSWERS_KEPT_OF_A_MEMBER * len(target.members), _MOST_ANSWERS_KEPT)

    def ask(self, nodes: Nodes, needed: np.ndarray) -> np.ndarray:
        """Return the agent's probabilities (nodes, hands, legal actions), at least where `needed`, and else zeros.

        A large tree is walked in parts, and these meet the same observations. So the answers of each level are kept.
        """
        if self._target.observed.history:
            return self._ask_anew(nodes, needed)
        level = nodes.reveals.shape[1], nodes.pairings.shape[1]
        keys, _ = nodes.keys(self._deck)
        kept = self._kept.get(level)
        if kept is None or kept.answers.size > self._most_kept:
            answers = self._ask_anew(nodes, needed)
            self._kept[level] = _KeptAnswers(keys, answers)
            return answers
        rows = kept.rows_of(keys)
        answers = kept.answers[rows]
        is_unknown = np.einsum("nha->nh", answers) == 0
        answers += self._ask_anew(nodes, needed & is_unknown)
        kept.answers[rows] = answers
        return answers

    def _ask_anew(self, nodes: Nodes, needed: np.ndarray) -> np.ndarray:
        parts = zip(self._target.members, np.split(needed, len(self._target.members), 1), strict=True)
        answers = [self._ask_member(member, nodes, part) for member, part in parts]
        return np.concatenate(answers, 1) if len(answers) > 1 else answers[0]

    def _ask_member(self, member: Member, nodes: Nodes, needed: np.ndarray) -> np.ndarray:
        n, seat, observed = self._n, self._agent, member.observed
        n_reveals, n_pairings = nodes.reveals.shape[1], nodes.pairings.shape[1]
        phase = n_reveals - 2 * n_pairings
        public = np.zeros((len(nodes), observed.state_width), np.uint8)
        public[:, MOVER], public[:, PHASE], public[:, N_REVEALED] = seat, phase, n_reveals
        public[:, ACTIVE], public[:, observed.points_columns] = nodes.active, nodes.points
        public[:, OFFER : OFFER + max(0, phase - 1)] = nodes.reveals[:, 1 + 2 * n_pairings :]
        public[:, HANDS + 4 * n : HANDS + 4 * n + n_pairings] = nodes.pairings
        # The agent cannot see the other's hidden pieces, but the kernel that draws its view expects a possible hand.
        end, n_hidden = HANDS + (2 - seat) * n, nodes.holding(self._game, 1 - seat)[1]
        public[:, end - n_hidden : end] = nodes.unspent(1 - seat, self._deck)[:, :n_hidden]
        unspent, hands = nodes.unspent(seat, self._deck), all_subsets(*nodes.holding(self._game, seat))
        answers = np.zeros((needed.size, 2 if phase == PAIRING else hands.shape[1]))
        questions = np.flatnonzero(needed)
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            asked = questions[start : start + _QUESTIONS_AT_ONCE]
            states, masks = public.take(asked // len(hands), 0), np.empty((len(asked), n + 2), np.int8)
            _lay_hands(n, seat, nodes.reveals, unspent, hands, asked, states, masks)
            observations = np.zeros((len(asked), observed.layout.size), np.uint8)
            kernels_of(observed).observe_many(
                observed.offsets, states, np.arange(len(asked)), np.full(len(asked), seat), observations
            )
            probabilities, _ = member.ask(observations, masks, None)
            _keep_legal(probabilities, masks, asked, answers)
        return answers.reshape(*needed.shape, -1)
