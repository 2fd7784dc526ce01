"""Brute force for tiny Memory boards, through the AEC env alone. Any flip is allowed, however foolish."""

import throwdown_env as td
from tests.playing import is_over, legal
from throwdown_env.core.registry import resolve_game


def value(game, opponent=None, first_player=0, own=None):
    """The best return of seat 0: alone, against `opponent`, or without one against the best play.

    With `own`, it is the return of that function of an observation, a mask, and whether a known card was put up.
    """
    start = [cell // 2 for cell in range(resolve_game(game).n_cells)]
    return searcher(game, opponent, first_player, own)(start, [], 0)  # All first flips are alike.


def searcher(game, opponent=None, first_player=0, own=None):
    """A function that gives seat 0's return still to come, if after `flips` the mover turns `cell`."""
    env, known_values = td.make(game), {}
    agent = opponent and td.make_agent(opponent, game)

    def replay(layout, flips):
        env.reset(options={"layout": layout, "first_player": first_player})
        for cell in flips:
            env.step(cell)

    def after_flip(layout, flips, cell):
        """A card that nobody has seen is, with equal chance, any of the unseen ones."""
        places = [cell] if cell in flips else [place for place in range(len(layout)) if place not in flips]
        total = 0
        for place in places:
            swapped = list(layout)
            swapped[cell], swapped[place] = layout[place], layout[cell]
            replay(swapped, [*flips, cell])
            total += env.rewards["player_0"] + (0 if is_over(env) else from_here(swapped, [*flips, cell]))
        return total / len(places)

    def from_here(layout, flips):
        mover = env.agent_selection
        seen = env.observe(mover)
        parts = td.unflatten(seen["observation"], game)
        # Positions that differ only in where the cards lie, or in the names of their faces, are searched once.
        states = list(
            zip(parts["faces"].any(1).tolist(), parts["taken"].tolist(), parts["face_up"].tolist(), strict=True)
        )
        pairs = [
            tuple(sorted(state for state, its in zip(states, layout, strict=True) if its == face)) for face in layout
        ]
        is_fresh = len(flips) % 2 and flips[-1] not in flips[:-1]  # The card that is up then resets the stall count.
        key = mover, is_fresh, tuple(sorted(pairs)), parts["points"].tobytes(), parts["stall"].tobytes()
        if key not in known_values:
            cells = legal(seen["action_mask"])
            if own if mover == "player_0" else agent:
                asked = seen["observation"], seen["action_mask"]
                is_known = bool(len(flips) % 2 and not is_fresh)
                weights = own(*asked, is_known) if mover == "player_0" else agent.probabilities(*asked)
                result = sum(weights[cell] * after_flip(layout, flips, cell) for cell in legal(weights))
            else:
                distinct = {(states[cell], pairs[cell]) if cell in flips else None: cell for cell in cells}.values()
                result = (max if mover == "player_0" else min)(after_flip(layout, flips, cell) for cell in distinct)
            known_values[key] = result
        return known_values[key]

    return after_flip
