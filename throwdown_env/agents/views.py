"""When a policy fails on the view that it is given, this module finds the one that it was made for."""

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.settings import setting_text
from throwdown_env.errors import InputError

_N_GAMES = 2


def _error_at_the_first_move(player: Player, view: Game) -> InputError | None:
    """Ask the policy about the first move of a few games in this view, and return its error if it has one."""
    batch = BatchState(player.game, _N_GAMES)
    batch.seed(0)
    batch.deal(batch.all_games)
    try:
        player.start(_N_GAMES)
        player.probabilities(batch.observe(view, batch.all_games), batch.masks, batch.all_games)
    except InputError as error:
        return error
    return None


def require_fitting_view(player: Player) -> None:
    """Refuse a policy that raises on the observations that it gets, but answers those of another view.

    Raises:
        InputError: Another view fits. The message names it, and how to ask for it.
    """
    given = player.observed
    error = _error_at_the_first_move(player, given)
    # An exception in a user's code becomes the cause of our error. Without one, the policy answered, though wrongly.
    if error is None or error.__cause__ is None:
        return
    fitting = _smallest_fitting_view(player)
    if fitting is None:
        return

    games_flags = player.game.view_flags
    changed_flags = {name: flag for name, flag in fitting.view_flags.items() if flag != games_flags[name]}
    flags = changed_flags or fitting.view_flags
    settings = ",".join(f"{name}={setting_text(flag)}" for name, flag in flags.items())
    raise InputError(
        f"{player.name} takes the {fitting.layout.size} entries of the view {settings}, but is given "
        f"{given.layout.size} in {player.game.name}. Set policy.view = {flags}, or put {settings} into the GAME. "
        f"As it is, {error}"
    ) from error


def _smallest_fitting_view(player: Player) -> Game | None:
    """Find a view, other than the one that it is given, in which the policy answers."""
    for view in sorted(player.game.views.values(), key=lambda view: view.layout.size):
        is_other = view.view_flags != player.observed.view_flags
        if is_other and _error_at_the_first_move(player, view) is None:
            return view
    return None
