"""The recipe for a data set: a preset, fitted to the data, with the user's changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.experiment import Experiment, Grid
from ..config.presets import DINOV2, RECIPES, dinov2_side
from ..config.recipe import HUB, NGRAMS, PRETRAINED, TIMM, Recipe
from ..data.sources.source import Source
from ..networks.backbones import BACKBONES
from ..utils.errors import UsageError, as_usage_error, match_name
from .prepared_data import requirements
from .text_choice import choose_text_features


@dataclass(frozen=True)
class RecipeChoice:
    name: str
    recipe: Recipe
    # What it would be on this data without the user's changes.
    defaults: dict[str, Any]
    # What was chosen from the data, for the user to read.
    facts: list[str]


def choose_recipe(
    experiment: Experiment, grid: Grid, source: Source, changes: dict[str, Any]
) -> RecipeChoice:
    if "backbone" in changes:
        changes = changes | {"backbone": backbone_name(str(changes["backbone"]))}
    name = match_name("recipe", grid.recipe or _usual_recipe(source, changes), RECIPES)
    preset, facts = RECIPES[name], []
    usual = preset.sized_for(grid.subset or len(source.train)) if preset.sized else preset.recipe
    defaults = usual.model_dump() | (preset.for_short_runs if experiment.is_audit else {})
    if (defaults | changes)["backbone"] == DINOV2:
        defaults["image_size"] = dinov2_side(len(source.train))
    is_text = name.startswith("text") and source.train.kind == "text"
    if is_text and usual.frozen and not {"backbone", "ngrams", "frozen"} & _differing(changes):
        choice = choose_text_features(source, usual, experiment.hold_out)
        defaults, facts = defaults | choice.fields, [choice.reason]
    with as_usage_error():
        recipe = _checked(Recipe(**defaults | changes))
    if recipe.is_pretrained and not recipe.frozen and source.train.kind == "text":
        wanted = requirements(recipe, experiment.hold_out)
        if wanted.reads_text:
            defaults["beside_text"] = source.load(wanted).train.array.shape[1]
    recipe = recipe.model_copy(update={"beside_text": defaults["beside_text"]})
    return RecipeChoice(name, recipe, defaults, facts)


def _differing(changes: dict[str, Any]) -> set[str]:
    """--frozen says of text only what is so anyway."""
    return {name for name, value in changes.items() if (name, value) != ("frozen", True)}


def backbone_name(typed: str) -> str:
    """A name with a slash, or a folder's, is a Hugging Face model."""
    name = typed.strip()
    if name.lower().startswith((*PRETRAINED, "timm/")):
        prefix = HUB if name.lower().startswith(HUB) else TIMM
        return prefix + name[len(prefix) :]
    if "/" in name or (name not in BACKBONES and (Path(name) / "config.json").is_file()):
        return HUB + name
    return match_name("backbone", name, [*BACKBONES, NGRAMS])


def _usual_recipe(source: Source, changes: dict[str, Any]) -> str:
    backbone = changes.get("backbone", NGRAMS)
    if source.recipe == "text":
        if backbone != NGRAMS and not backbone.startswith(HUB):
            return "table"
        return "text-fine-tune" if changes.get("frozen") is False else "text"
    if changes.get("frozen"):
        return "frozen"
    return "fine-tune" if backbone.startswith(PRETRAINED) else source.recipe


def _checked(recipe: Recipe) -> Recipe:
    if recipe.backbone == NGRAMS:
        return recipe.model_copy(update={"frozen": True, "ngrams": False})
    if recipe.ngrams and not recipe.frozen:
        raise UsageError("N-grams can join a frozen text encoder only.")
    if recipe.frozen and not recipe.is_pretrained:
        raise UsageError(f"--frozen needs a pretrained backbone, such as {DINOV2}.")
    # A pretrained model normalises its inputs in its own way.
    tuned = recipe.is_pretrained and not recipe.frozen
    return recipe.model_copy(update={"normalise": False}) if tuned else recipe
