"""The format that a recipe asks for, and which of the recipe's settings that format uses."""

from __future__ import annotations

from dataclasses import fields, replace

from hfcore.errors import Advice
from hfcore.exporters.base import AlignedFormat, Format
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS

_CHOOSING = ("format", "channels", "start", "stop", "labels", "unaccepted")
_ALIGNING = (
    "target", "method", "methods", "tolerance", "tolerances", "required", "max_gap",
    "allow_extrapolate", "missing", "min_coverage", "every", "validation", "split_by", "seed",
)  # fmt: skip
_FLAGS = {
    "methods": "method",
    "tolerances": "tolerance",
    "align": "no-align",
    "bookkeeping": "no-bookkeeping",
}


def format_of(recipe: Recipe) -> Format:
    kind = FORMATS.choose(recipe.format or "")
    return kind.unaligned or kind if isinstance(kind, AlignedFormat) and not recipe.align else kind


def suffix_of(recipe: Recipe) -> str:
    kind = format_of(recipe)
    table = f".{recipe.table}"
    return table if table in kind.other_suffixes else kind.suffix


def used_settings(recipe: Recipe) -> set[str]:
    kind = format_of(recipe)
    used = {*_CHOOSING, *kind.settings}
    if isinstance(kind, AlignedFormat):
        return used | {*_ALIGNING, *(["align"] if kind.unaligned else [])}
    return used | {"align"}


def only_used(recipe: Recipe) -> Recipe:
    used = used_settings(recipe)
    defaults = {item.name: item.default for item in fields(recipe) if item.name not in used}
    return replace(recipe, **defaults)  # type: ignore[arg-type]


def ignored_notes(recipe: Recipe) -> list[str]:
    used = used_settings(recipe)
    ignored = (name for name in recipe.to_json() if name not in used)
    flags = list(dict.fromkeys(_FLAGS.get(name, name).replace("_", "-") for name in ignored))
    if not flags:
        return []
    listed = ", ".join(f"--{flag}" for flag in flags)
    what = (
        recipe.format if recipe.align or "no-align" in flags else f"{recipe.format} with --no-align"
    )
    return [Advice(f"The format {what} ignores {listed}.", *flags)]
