"""The games, as plainly as they can be written. Nothing here imports the package.

`play` returns each seat's reward, and `sees` the facts that one seat may know.
"""

from itertools import product
from math import prod


def win_rewards(points):
    n = len(points)
    winners = [seat for seat in range(n) if points[seat] == max(points)]
    shares = [1 / len(winners) if seat in winners else 0 for seat in range(n)]
    return [(n * share - 1) / (n - 1) for share in shares]


def margin_rewards(gains):
    return [own - (sum(gains) - own) / (len(gains) - 1) for own in gains]


def rewards(rules, points_before):
    if rules.reward == "margin":
        return margin_rewards([now - then for now, then in zip(rules.points, points_before, strict=True)])
    return win_rewards(rules.points) if rules.over else [0] * len(rules.points)


class Pairing:
    def __init__(self, hands, open_hands=True, reward="win"):
        self.hands, self.open_hands, self.reward = hands, open_hands, reward
        self.n = len(hands[0])
        self.points = [0, 0]
        self.mover = 0
        self.over = False
        # A piece on the table is (seat, slot).
        self.active = None
        self.offer = []
        self.reveals = []
        self.choices = []

    def value(self, piece):
        seat, slot = piece
        return self.hands[seat][slot]

    def unrevealed(self, seat):
        return [slot for slot in range(self.n) if (seat, slot) not in self.reveals]

    def legal(self):
        if self.over:
            return []
        return [self.n, self.n + 1] if len(self.offer) == 2 else self.unrevealed(self.mover)

    def play(self, action):
        assert action in self.legal()
        before = list(self.points)
        if action >= self.n:
            self.choices.append(action - self.n)
            self.meet(self.active, self.offer.pop(action - self.n))
            self.activate(self.offer.pop())
        elif self.active is None:
            self.activate(self.reveal(self.mover, action))
        else:
            self.offer.append(self.reveal(self.mover, action))
            if len(self.offer) == 2:
                self.mover = self.active[0]
        return rewards(self, before)

    def reveal(self, seat, slot):
        self.reveals.append((seat, slot))
        return seat, slot

    def activate(self, piece):
        self.active = piece
        self.mover = 1 - piece[0]
        left = self.unrevealed(self.mover)
        if len(left) == 1:
            self.meet(piece, self.reveal(self.mover, left[0]))
            self.active = None
            self.over = True

    def meet(self, one, other):
        if self.value(one) != self.value(other):
            seat, _ = max(one, other, key=self.value)
            self.points[seat] += 1

    def phase(self):
        if self.over:
            return None
        return "opening" if self.active is None else ["first", "second", "pairing"][len(self.offer)]

    def sees(self, seat, history):
        other = 1 - seat
        facts = {
            "seat": seat,
            "to_move": not self.over and self.mover == seat,
            "phase": self.phase(),
            "points": [self.points[seat], self.points[other]],
            "hand": list(self.hands[seat]),
            "unrevealed": self.unrevealed(seat),
            "first_offered": [slot for owner, slot in self.offer[:1] if owner == seat],
            "opponent_revealed": sorted(self.value(piece) for piece in self.reveals if piece[0] == other),
            "active": [self.value(self.active)] if self.active else [],
            "offer": [self.value(piece) for piece in self.offer],
        }
        if self.open_hands:
            facts["opponent_unrevealed"] = sorted(self.hands[other][slot] for slot in self.unrevealed(other))
        if history:
            facts["reveals"] = [self.value(piece) for piece in self.reveals]
            facts["revealed_slots"] = [slot for owner, slot in self.reveals if owner == seat]
            facts["pairings"] = list(self.choices)
        return facts


class Matchup(Pairing):
    def __init__(self, matrix, first_player=0, reward="margin"):
        super().__init__([range(len(matrix))] * 2, reward="margin")
        self.matrix, self.mover, self.pays_win, self.pairings = matrix, first_player, reward == "win", []

    def chance(self, seat, own, other):
        return 1 - self.matrix[other][own] if seat else self.matrix[own][other]

    def meet(self, one, other):
        (_, row), (_, column) = sorted([one, other])
        self.pairings.append((row, column))
        self.points = [self.points[0] + self.matrix[row][column], self.points[1] + 1 - self.matrix[row][column]]

    def play(self, action):
        paid = super().play(action)
        if not self.pays_win:
            return paid
        result = 0
        for wins in product([True, False], repeat=self.n) if self.over else ():
            chances = [self.matrix[row][column] for row, column in self.pairings]
            chance = prod(each if has_won else 1 - each for each, has_won in zip(chances, wins, strict=True))
            result += chance * ((2 * sum(wins) > self.n) - (2 * sum(wins) < self.n))
        return [result, -result]

    def status(self, piece):
        on_table = [self.active, *self.offer]
        return 0 if piece not in self.reveals else 1 + on_table.index(piece) if piece in on_table else 4

    def sees(self, seat):
        """As the flat observation."""
        members = range(self.n)
        pairs = [pair[:: -1 if seat else 1] for pair in self.pairings]
        return [
            *(self.chance(seat, own, other) for own in members for other in members),
            *(
                self.status((team, each)) == status
                for team in (seat, 1 - seat)
                for each in members
                for status in range(5)
            ),
            *((own, other) in pairs for own in members for other in members),
            *(self.phase() == phase for phase in ("opening", "first", "second", "pairing")),
            not self.over and self.mover == seat,
        ]


class Memory:
    def __init__(self, layout, first_player, n_players=2, stall_limit=None, reward="margin"):
        self.layout, self.reward = layout, reward
        self.stall_limit = stall_limit or 20 * len(layout) // 2
        self.points = [0] * n_players
        self.mover = first_player
        self.over = False
        self.taken = set()
        self.face_up = None
        self.flips = []  # (seat, cell)
        self.idle_turns = 0

    def legal(self):
        if self.over:
            return []
        return [cell for cell in range(len(self.layout)) if cell not in self.taken and cell != self.face_up]

    def play(self, cell):
        assert cell in self.legal()
        self.flips.append((self.mover, cell))
        if self.face_up is None:
            self.face_up = cell
            return [0] * len(self.points)
        before = list(self.points)
        turned, self.face_up = {self.face_up, cell}, None
        is_pair = len({self.layout[each] for each in turned}) == 1
        all_known = turned <= {each for _, each in self.flips[:-2]}
        self.idle_turns = self.idle_turns + 1 if all_known and not is_pair else 0
        if is_pair:
            self.taken |= turned
            self.points[self.mover] += 1
        else:
            self.mover = (self.mover + 1) % len(self.points)
        self.over = len(self.taken) == len(self.layout) or self.idle_turns == self.stall_limit
        if len(self.points) == 1:
            return [1 if is_pair else -1]
        return rewards(self, before)

    def sees(self, seat, recall, history, last_flip=False):
        if last_flip:
            turned = self.flips[-1][1] if self.flips else None
            face = self.layout[turned] if self.flips else None
            return {"turned": turned, "face": face, "taken": sorted(self.taken), "face_up": self.face_up}
        flips_ago = {}
        for age, (flipper, cell) in enumerate(reversed(self.flips)):
            flips_ago.setdefault(cell, age)
            if flipper == seat and not recall:
                break
        facts = {
            "faces": {cell: self.layout[cell] for cell in flips_ago},
            "taken": sorted(self.taken),
            "face_up": self.face_up,
            "points": self.points[seat:] + self.points[:seat],
            "to_move": None if self.over else (self.mover - seat) % len(self.points),
        }
        if recall:
            facts["stall"] = self.idle_turns
        if history:
            facts["age"] = {cell: min(age, 255) for cell, age in flips_ago.items()}
        return facts


class Sealed:
    def __init__(self, matrix):
        self.matrix = matrix
        self.n = len(matrix)
        self.mover = 0
        self.over = False
        self.points = [0, 0]
        self.left = [list(range(self.n)), list(range(self.n))]
        self.choices = [[], []]  # this round's, by seat

    @property
    def phase(self):
        return len(self.choices[1])

    def chance(self, seat, own, other):
        return 1 - self.matrix[other][own] if seat else self.matrix[own][other]

    def legal(self):
        if self.phase == 3:
            return sorted(self.choices[1 - self.mover][1:3])
        return [member for member in self.left[self.mover] if member not in self.choices[self.mover]]

    def meet(self, row, column):
        self.left[0].remove(row)
        self.left[1].remove(column)
        self.points = [self.points[0] + self.chance(0, row, column), self.points[1] + self.chance(1, column, row)]

    def play(self, action):
        before = self.points
        self.choices[self.mover].append(action)
        self.mover = 1 - self.mover
        if self.phase == 4:
            ours, theirs = self.choices
            is_last = len(self.left[0]) <= 4
            self.meet(ours[0], ours[3])
            self.meet(theirs[3], theirs[0])
            if is_last:
                self.meet(
                    *(next(each for each in self.choices[seat][1:3] if each in self.left[seat]) for seat in (0, 1))
                )
            if is_last and self.left[0]:
                self.meet(self.left[0][0], self.left[1][0])
            self.choices = [[], []]
            self.over = is_last
        return margin_rewards([now - then for now, then in zip(self.points, before, strict=True)])

    def status(self, team, member, seat):
        known = self.choices[team][: 3 if team == seat else (0, 1, 1, 3)[self.phase]]
        if member not in self.left[team]:
            return 3
        if member in known:
            return 1 if member == known[0] else 2
        return 0

    def sees(self, seat):
        """As the flat observation."""
        members = range(self.n)
        statuses = [self.status(team, member, seat) for team in (seat, 1 - seat) for member in members]
        return [
            *(self.chance(seat, own, other) for own in members for other in members),
            *(status == each for status in statuses for each in range(4)),
            *(phase == self.phase and not self.over for phase in range(4)),
        ]
