"""`dat-bench list`."""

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
        *[f"gradient norm cut at {recipe.clip_norm:g}"] * bool(recipe.clip_norm),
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


@click.command("list")
@click.argument("method", required=False)
@plugin_option
def list_command(method: str | None, plugins: tuple[str, ...]) -> None:
    """Show the methods, data sets, noise types, backbones and recipes.

    With METHOD, show its settings and its citation.
    """
    from ..config.presets import RECIPES
    from ..data.builtin import DATASETS
    from ..data.noise_types import NOISE_TYPES
    from ..data.real_noise import REAL_NOISE
    from ..methods import METHODS
    from ..networks.backbones import BACKBONES
    from ..plugins import load_plugins
    from ..utils.errors import match_name
    from .method_listing import write_method, write_methods

    load_plugins(plugins)
    page = click.get_current_context().make_formatter()
    if method:
        write_method(page, match_name("method", method, METHODS))
        click.echo(page.getvalue(), nl=False)
        return
    write_methods(page)
    sections = {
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
    for heading, rows in sections.items():
        with page.section(heading):
            page.write_dl(rows)
    click.echo(page.getvalue(), nl=False)
