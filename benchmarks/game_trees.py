"""Write the pairing game with hidden hands as a game file, so that other solvers can play it without calling Python.

The tree is built from the rules, and uses nothing of the package. It is as small as the rules allow: the two pieces of
an offer are one action, and a move that leaves no choice is no node.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

Pieces = tuple[int, ...]


class Deal(NamedTuple):
    name: str
    n_children: int


class Decision(NamedTuple):
    name: str
    n_children: int
    seat: int
    information_set: int  # Those of a seat are numbered from 1.


class Leaf(NamedTuple):
    name: str
    payoff: int  # of the first seat


Node = Deal | Decision | Leaf


@dataclass(frozen=True)
class _Position:
    unrevealed: tuple[Pieces, Pieces]
    mover: int = 0
    active: int | None = None
    offer: Pieces = ()
    lead: int = 0  # of the first seat
    shown: tuple[Pieces, ...] = ()  # each move so far, as both seats saw it

    @property
    def is_over(self) -> bool:
        return not self.offer and not any(self.unrevealed)

    def moves(self) -> list[Pieces]:
        """List the offered pieces that the mover may pair with, or else what it may reveal."""
        if self.offer:
            return list(combinations(self.offer, 1))
        hand = self.unrevealed[self.mover]
        n_revealed = 1 if self.active is None else min(2, len(hand))
        return list(combinations(hand, n_revealed))

    def after(self, move: Pieces) -> "_Position":
        position = replace(self, shown=(*self.shown, move))
        if self.offer:
            (refused,) = set(self.offer) - set(move)
            return replace(position._paired(self.mover, move[0]), active=refused, offer=())

        position = replace(position._without(move), mover=1 - self.mover)
        if self.active is None:
            return replace(position, active=move[0])
        if len(move) == 1:  # A last piece meets the active one at once.
            return position._paired(position.mover, move[0])
        return replace(position, offer=move)

    def _without(self, pieces: Pieces) -> "_Position":
        hands = list(self.unrevealed)
        hands[self.mover] = tuple(piece for piece in hands[self.mover] if piece not in pieces)
        return replace(self, unrevealed=(hands[0], hands[1]))

    def _paired(self, active_seat: int, other_piece: int) -> "_Position":
        assert self.active is not None
        gain = _sign(self.active - other_piece)
        return replace(self, lead=self.lead + (-gain if active_seat else gain))


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _child(name: str, index: int) -> str:
    return f"{name}_{index}"


def nodes(n_pieces: int, deck_size: int) -> Iterator[Node]:
    """Yield each node of the game before its children."""
    information_sets: tuple[dict[object, int], ...] = ({}, {})

    def below(position: _Position, name: str) -> Iterator[Node]:
        if position.is_over:
            yield Leaf(name, _sign(position.lead))
            return
        moves = position.moves()
        if len(moves) == 1:
            yield from below(position.after(moves[0]), name)
            return
        known = information_sets[position.mover]
        seen = (position.unrevealed[position.mover], position.shown)
        number = known.setdefault(seen, len(known) + 1)
        yield Decision(name, len(moves), position.mover, number)
        for index, move in enumerate(moves):
            yield from below(position.after(move), _child(name, index))

    hands = list(combinations(range(deck_size), n_pieces))
    root = Deal("deal", len(hands) ** 2)
    yield root
    for index, deal in enumerate(product(hands, hands)):
        yield from below(_Position(deal), _child(root.name, index))


def write_for_gambit(tree: Iterable[Node], path: Path) -> None:
    """Write Gambit's EFG format, which OpenSpiel reads."""
    lines = ['EFG 2 R "pairing-hidden" { "player_0" "player_1" } ""']
    for node in tree:
        if isinstance(node, Deal):
            outcomes = " ".join(f'"{index}" 1/{node.n_children}' for index in range(node.n_children))
            lines.append(f'c "" 1 "" {{ {outcomes} }} 0')
        elif isinstance(node, Decision):
            actions = " ".join(f'"{index}"' for index in range(node.n_children))
            lines.append(f'p "" {node.seat + 1} {node.information_set} "" {{ {actions} }} 0')
        else:
            outcome = node.payoff + 2  # Outcomes are numbered from 1.
            lines.append(f't "" {outcome} "" {{ {node.payoff} {-node.payoff} }}')
    path.write_text("\n".join(lines) + "\n", encoding="ascii")


def write_for_liteefg(tree: Iterable[Node], path: Path) -> None:
    """Write the format of LiteEFG's `FileEnv`, in the dialect that it makes of OpenSpiel's games."""
    lines = ["# Opt {", "#     openspiel,", "#     players: 2,", "# }"]
    members = defaultdict(list)
    for node in tree:
        if isinstance(node, Leaf):
            lines.append(f"node {node.name} leaf payoffs 1={node.payoff} 2={-node.payoff}")
            continue
        children = [_child(node.name, index) for index in range(node.n_children)]
        if isinstance(node, Deal):
            outcomes = " ".join(f"{child}={1 / node.n_children}" for child in children)
            lines.append(f"node {node.name} chance actions {outcomes}")
        else:
            lines.append(f"node {node.name} player {node.seat + 1} actions {' '.join(children)}")
            members[f"pl{node.seat + 1}_{node.information_set}"].append(node.name)
    lines += [f"infoset {name} nodes {' '.join(names)}" for name, names in members.items()]
    path.write_text("\n".join(lines) + "\n", encoding="ascii")
