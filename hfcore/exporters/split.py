"""Which of an export's frames are held out for validation."""

from __future__ import annotations

from hfcore.exporters.pieces import Piece
from hfcore.exporters.recipe import Recipe
from hfcore.model.split import validation_names


def _training_sizes(sizes: dict[str, int], recipe: Recipe, held_out: bool | None) -> dict[str, int]:
    """How many of each episode's first frames are for training."""
    if held_out is not None:
        return dict.fromkeys(sizes, 0) if held_out else sizes
    if recipe.split_by == "time" or (recipe.split_by is None and len(sizes) == 1):
        return {name: size - round(size * recipe.validation) for name, size in sizes.items()}
    return sizes | dict.fromkeys(validation_names(list(sizes), recipe.validation, recipe.seed), 0)


def split_pieces(
    groups: dict[str, list[Piece]], recipe: Recipe, unbroken: bool, all_validation: bool | None
) -> list[Piece]:
    """Hold out whole episodes or blocks of time, because neighbouring frames are nearly alike.

    A format that needs `unbroken` episodes gets two pieces where the split falls inside one.
    """
    if not recipe.validation:
        return [piece for group in groups.values() for piece in group]
    sizes = {name: sum(map(len, group)) for name, group in groups.items()}
    pieces = []
    for name, training in _training_sizes(sizes, recipe, all_validation).items():
        for piece in groups[name]:
            piece.validation[max(training, 0) :] = True
            if unbroken and 0 < training < len(piece):
                pieces.append(piece.part(slice(training), "train"))
                pieces.append(piece.part(slice(training, None), "val"))
            else:
                pieces.append(piece)
            training -= len(piece)
    return pieces
