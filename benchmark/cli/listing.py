"""`dat-bench list`."""

import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from .options import plugin_option

if TYPE_CHECKING:
    from ..config.recipe import Recipe
    from ..data.dataset import Dataset


_SIZED = "; epochs, batches and optimiser follow the size of the data"


def describe_recipe(recipe: Recipe) -> str:
    probe = f"{recipe.probe} on frozen " * recipe.frozen
    parts = [
        f"{probe}{recipe.extractor} with a {recipe.head} head",
        f"{recipe.epochs} epochs",
        f"{recipe.optimizer} at {recipe.lr:g} ({recipe.schedule} schedule)",
        f"weight decay {recipe.weight_decay:g}",
        f"batches of {recipe.batch_size}",
        "crop and flip" if recipe.augment else "no augmentation",
        f"{100 * recipe.val_fraction:g}% for validation",
    ]
    return ", ".join(parts)


def describe_scoring(dataset: Dataset) -> str:
    scored = "held-out noisy labels" if dataset.noisy_test else "clean test labels"
    return (
        f"{dataset.name}: {len(dataset.train_labels):,} samples to learn from, "
        f"{'with' if dataset.knows_truth else 'without'} true labels. "
        f"Scores are on {len(dataset.test_labels):,} {scored}."
    )


def _summary(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def _methods() -> Iterator[tuple[str, str]]:
    from ..methods import METHODS
    from ..methods.settings import declared_settings
    from ..results.rows import as_words

    for name, method in sorted(METHODS.items()):
        yield name, _summary(method)
        for key, setting in declared_settings(method).items():
            value = setting.default
            shown = round(value, 5) if isinstance(value, float) else value
            yield f"  {as_words({key: shown})}", setting.help


@click.command("list")
@plugin_option
def list_command(plugins: tuple[str, ...]) -> None:
    """Show the methods with their settings, data sets, noise types, backbones and recipes."""
    from ..config.presets import RECIPES
    from ..data.builtin import DATASETS
    from ..data.noise_types import NOISE_TYPES
    from ..data.real_noise import REAL_NOISE
    from ..networks.backbones import BACKBONES
    from ..plugins import load_plugins

    load_plugins(plugins)
    sections = {
        "Methods (--methods), with their settings (--set METHOD.NAME=VALUE)": list(_methods()),
        "Data sets (--datasets)": [
            (name, f"{each.summary}; recipe {each.recipe}")
            for name, each in (DATASETS | REAL_NOISE).items()
        ]
        + [("PATH", "your own class folders, CSV, Excel, JSON Lines, Parquet or .npz")],
        "Noise types (--noise TYPE:RATES)": [
            (name, each.summary) for name, each in NOISE_TYPES.items()
        ],
        "Backbones (--backbone)": [(name, each.summary) for name, each in BACKBONES.items()]
        + [
            ("ngrams", "for text: word and character n-grams, which need no download"),
            ("timm:MODEL", "any pretrained model of timm, fine-tuned or --frozen"),
            ("hf:MODEL", "a text encoder or image model of the Hugging Face hub, or its folder"),
        ],
        "Recipes (--recipe)": [
            (name, f"{each.summary}: {describe_recipe(each.recipe)}{_SIZED * each.sized}")
            for name, each in RECIPES.items()
        ],
    }
    page = click.get_current_context().make_formatter()
    for heading, rows in sections.items():
        with page.section(heading):
            page.write_dl(rows)
    click.echo(page.getvalue(), nl=False)
