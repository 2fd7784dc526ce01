"""Tiny training runs, sized in rollouts so that they do not depend on the recipes."""

import csv

from tests.cli.running import json_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import make_config

TINY = "pairing:n_pieces=3,deck_size=4"


def rollout(game=TINY, self_play=False):
    """The steps between two updates."""
    recipe = make_config(resolve_game(game), self_play=self_play).recipe
    return recipe.n_games * recipe.rollout_steps


def train(folder, *flags, game=TINY, rollouts=1):
    steps = [] if rollouts is None else ["--steps", rollouts * rollout(game, "--self-play" in flags)]
    return json_of("train", game, "--out", folder, *steps, *flags)


def metrics_of(folder):
    with (folder / "metrics.csv").open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def updates_in(checkpoint):
    """How many steps the optimizer has taken."""
    return int(checkpoint.tensors["optimizer.0.step"])
