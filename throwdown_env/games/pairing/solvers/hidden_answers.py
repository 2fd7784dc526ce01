"""This module asks the agent what it would do at nodes of the public tree, with each hand that it may hold there.

No game is played on the engine. For each question, a state row is built from the node and the hand, and then observed.
"""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent, MixtureMember
from throwdown_env.games.pairing.solvers.public_tree import Nodes
from throwdown_env.games.pairing.solvers.rows import observe, seat_of_reveal
from throwdown_env.games.pairing.solvers.subsets import all_subsets
from throwdown_env.games.reveals import ACTIVE, FIRST_OFFERED_SLOT, N_REVEALED, PAIRING, PHASE
from throwdown_env.games.reveals.rows import choices_of, hands_of, offers_of, points_of
from throwdown_env.games.reveals.state import is_revealed, piece_in, reveal_number, set_piece, set_reveal_number

_QUESTIONS_AT_ONCE = 4096
# These limit the probabilities that are kept for one depth of the tree. Past that, all of the depth's are dropped.
_ANSWERS_KEPT_OF_A_MEMBER = 20_000_000
_MOST_ANSWERS_KEPT = 500_000_000


@inlined
def _make_room(n: int, state: np.ndarray, seat: int, n_filled: int, rank: int) -> int:
    """Move the pieces above `rank` one slot up in a sorted hand of `n_filled`, and return the slot that is freed."""
    slot = n_filled
    while slot > 0 and piece_in(n, state, seat, slot - 1) > rank:
        set_piece(n, state, seat, slot, piece_in(n, state, seat, slot - 1))
        set_reveal_number(n, state, seat, slot, reveal_number(n, state, seat, slot - 1))
        slot -= 1
    return slot


@kernel
def _lay_hands(
    n: int,
    seat: int,
    reveals: np.ndarray,
    unspent: np.ndarray,
    hands: np.ndarray,
    questions: np.ndarray,
    states: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Complete each question's state row with the seat's sorted hand and the other's revealed pieces, and its mask.

    A question is node * len(hands) + hand. `hands` are places in a node's row of `unspent` ranks.
    """
    n_held = hands.shape[1]
    for index in range(len(states)):
        node, hand = divmod(questions[index], len(hands))
        state = row(states, index)
        for slot in range(n_held):
            place = row(hands, hand)[slot]
            set_piece(n, state, seat, slot, as_int64(row(unspent, node)[place]))

        for n_earlier in range(reveals.shape[1]):
            rank = as_int64(row(reveals, node)[n_earlier])
            owner = seat_of_reveal(n_earlier + 1)
            n_own_earlier = n_earlier // 2
            if owner == seat:
                slot = _make_room(n, state, seat, n_held + n_own_earlier, rank)
                state[FIRST_OFFERED_SLOT] = slot  # It shows only at a second reveal, where the last write is right.
            else:
                slot = n_own_earlier
            set_piece(n, state, owner, slot, rank)
            set_reveal_number(n, state, owner, slot, n_earlier + 1)

        mask = row(masks, index)
        is_pairing = state[PHASE] == PAIRING
        for slot in range(n):
            mask[slot] = not (is_pairing | is_revealed(n, state, seat, slot))
        mask[n] = is_pairing
        mask[n + 1] = is_pairing


@kernel
def _keep_legal(probabilities: np.ndarray, masks: np.ndarray, questions: np.ndarray, answers: np.ndarray) -> None:
    """Copy the probabilities of each question's legal actions, in order, into its row of `answers`."""
    legal = scratch(masks.shape[1], np.float64)
    for index in range(len(questions)):
        n_legal = 0
        # To spare the processor a branch, every action is written. An illegal one is overwritten by the next.
        for action in range(masks.shape[1]):
            legal[n_legal] = row(probabilities, index)[action]
            n_legal += row(masks, index)[action]
        for place in range(answers.shape[1]):
            row(answers, questions[index])[place] = legal[place]


class _KeptAnswers:
    """These are the answers at the nodes of one depth, with a row for each node's key."""

    def __init__(self, keys: np.ndarray, answers: np.ndarray) -> None:
        self._keys = keys
        self._row_of_key = np.arange(len(keys))
        self.answers = answers

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """Return the rows of these keys, which must differ. A new key gets a row of zeros."""
        n_old = len(self._keys)
        self._keys, places = np.unique(np.concatenate([self._keys, keys]), return_inverse=True)
        row_of_key = np.full(len(self._keys), -1)
        row_of_key[places[:n_old]] = self._row_of_key
        is_new = row_of_key == -1
        row_of_key[is_new] = np.arange(n_old, len(row_of_key))
        self._row_of_key = row_of_key
        # It grows in place, since a copy would double the RAM that a large mixture takes. That is safe since no
        # caller of `ask` keeps a view of an answer until it asks again at the same depth.
        self.answers = np.require(self.answers, requirements=["OWNDATA"])
        self.answers.resize((len(row_of_key), *self.answers.shape[1:]), refcheck=False)
        return row_of_key[places[n_old:]]


class Answers:
    """This class asks the agent in one seat. A mixture's hands are those of its first member, then of the next."""

    def __init__(self, game: Pairing, agent: ExploitedAgent, agent_seat: int) -> None:
        self._game = game
        self._agent = agent
        self._agent_seat = agent_seat
        self._kept: dict[tuple[int, int], _KeptAnswers] = {}
        self._most_kept = min(_ANSWERS_KEPT_OF_A_MEMBER * len(agent.members), _MOST_ANSWERS_KEPT)

    def ask(self, nodes: Nodes, is_needed: np.ndarray) -> np.ndarray:
        """Return the agent's probabilities (nodes, hands, legal actions), at least where needed, and else zeros.

        A large tree is walked in parts, and these meet the same observations. So the answers of each depth are kept.
        """
        if self._agent.observed.history:
            return self._ask_anew(nodes, is_needed)
        depth = (nodes.n_reveals, nodes.n_pairings)
        keys, _ = nodes.keys(self._game.deck_size)
        kept = self._kept.get(depth)
        if kept is None or kept.answers.size > self._most_kept:
            answers = self._ask_anew(nodes, is_needed)
            self._kept[depth] = _KeptAnswers(keys, answers)
            return answers
        rows = kept.rows_of(keys)
        answers = kept.answers[rows]
        is_unknown = np.einsum("nha->nh", answers) == 0
        answers += self._ask_anew(nodes, is_needed & is_unknown)
        kept.answers[rows] = answers
        return answers

    def _ask_anew(self, nodes: Nodes, is_needed: np.ndarray) -> np.ndarray:
        members = self._agent.members
        answers = []
        for member, is_needed_of_member in zip(members, np.split(is_needed, len(members), 1), strict=True):
            answers.append(self._ask_member(member, nodes, is_needed_of_member))
        return np.concatenate(answers, 1) if len(answers) > 1 else answers[0]

    def _public_rows(self, nodes: Nodes) -> np.ndarray:
        """Return a state row for each node, with all but the pieces that `_lay_hands` adds."""
        game = self._game
        n = game.n_pieces
        rows = np.zeros((len(nodes), game.state_width), np.uint8)
        rows[:, MOVER] = self._agent_seat
        rows[:, PHASE] = nodes.phase
        rows[:, N_REVEALED] = nodes.n_reveals
        rows[:, ACTIVE] = nodes.active
        points_of(rows)[:] = nodes.points
        offers_of(rows)[:, : nodes.on_offer.shape[1]] = nodes.on_offer
        choices_of(n, rows)[:, : nodes.n_pairings] = nodes.pairings
        # The agent cannot see the other's hidden pieces, but the kernel that draws its view expects a possible hand.
        responder = 1 - self._agent_seat
        _, n_hidden = nodes.holding(game, responder)
        hands_of(n, rows)[:, responder, n - n_hidden :] = nodes.unspent(responder, game.deck_size)[:, :n_hidden]
        return rows

    def _ask_member(self, member: MixtureMember, nodes: Nodes, is_needed: np.ndarray) -> np.ndarray:
        game = self._game
        seat = self._agent_seat
        public_rows = self._public_rows(nodes)
        unspent = nodes.unspent(seat, game.deck_size)
        n_unspent, n_held = nodes.holding(game, seat)
        hands = all_subsets(n_unspent, n_held)
        n_legal = 2 if nodes.phase == PAIRING else n_held

        answers = np.zeros((is_needed.size, n_legal))
        all_questions = np.flatnonzero(is_needed)
        for start in range(0, len(all_questions), _QUESTIONS_AT_ONCE):
            questions = all_questions[start : start + _QUESTIONS_AT_ONCE]
            states = public_rows.take(questions // len(hands), 0)
            masks = np.empty((len(questions), game.n_actions), np.int8)
            _lay_hands(game.n_pieces, seat, nodes.reveals, unspent, hands, questions, states, masks)
            observations = observe(member.observed, states, np.arange(len(questions)), seat)
            probabilities, _ = member.ask(observations, masks, None)
            _keep_legal(probabilities, masks, questions, answers)
        return answers.reshape(*is_needed.shape, -1)
