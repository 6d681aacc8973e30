"""Small data sets and runs that take a fraction of a second."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..config.recipe import Recipe
from ..config.spec import RunSpec
from ..data.builtin import data_folder
from ..data.crowds.votes import Votes
from ..data.dataset import Dataset, Integers
from ..data.labelling import Labelling, draw_labelling
from ..data.noise import Noise
from ..data.noise_types import parse_noise
from ..training.state import TrainingState
from ..training.task import fit
from ..training.train_run import Run, set_up


def blobs(
    classes: int = 4,
    count: int = 200,
    shape: tuple[int, ...] = (8, 8, 1),
    seed: int = 0,
    shares: Sequence[float] | None = None,
) -> Dataset:
    """Each class is a fixed pattern plus a little noise. `shares` skews the training set."""
    rng = np.random.default_rng(seed)
    patterns = rng.random((classes, *shape))
    train, test = rng.choice(classes, count, p=shares), rng.choice(classes, 97)
    inputs = [
        patterns[each] + 0.15 * rng.standard_normal((len(each), *shape)) for each in (train, test)
    ]
    dataset = Dataset(inputs[0], train, inputs[1], test, True, {0: 1}).checked("blobs")
    return replace(dataset, votes=_crowd(train, classes, rng))


def _crowd(true: Integers, classes: int, rng: np.random.Generator) -> Votes:
    """Up to four of six annotators vote on each sample, and guess on a tenth to a half."""
    samples = np.repeat(np.arange(len(true)), rng.integers(1, 5, len(true)))
    annotators = np.arange(len(samples)) % 6
    guessed = rng.random(len(samples)) < np.linspace(0.1, 0.5, 6)[annotators]
    labels = np.where(guessed, rng.integers(classes, size=len(samples)), true[samples])
    return Votes(samples, annotators, labels, classes)


def toy_noise(dataset: Dataset, setting: str = "sym:0.3") -> Noise:
    return parse_noise([setting])[0].on(dataset, data_folder(None))


def toy_spec(
    method: str, settings: dict[str, Any], dataset: Dataset, noise: Noise, **changes: Any
) -> RunSpec:
    """`changes` are fields of the spec or of its recipe."""
    fields: dict[str, Any] = {
        "trusted": 20,
        "subset": None,
        "precision": "fp32",
        "execution": "eager",
        "seed": 0,
    }
    fields |= {name: changes.pop(name) for name in list(changes) if name in fields}
    return RunSpec(
        dataset=dataset.name,
        data_fingerprint="0",
        noise=noise.kind,
        rate=noise.rate,
        noise_code=noise.code,
        recipe_name="toy",
        recipe=Recipe.model_validate({"backbone": "mlp", "epochs": 3, "batch_size": 32} | changes),
        backbone_code="",
        method=method,
        method_code="0",
        settings=settings,
        **fields,
    )


def toy_run(
    method: str = "ce",
    settings: dict[str, Any] | None = None,
    dataset: Dataset | None = None,
    device: str = "cpu",
    labelling: Labelling | None = None,
    state: TrainingState | None = None,
    noise: str = "sym:0.3",
    **changes: Any,
) -> Run:
    """A started run."""
    dataset = dataset or blobs()
    model = toy_noise(dataset, noise)
    spec = toy_spec(method, settings or {}, dataset, model, **changes)
    labelling = labelling or draw_labelling(spec, dataset, model)
    return set_up(spec, dataset, labelling, torch.device(device), state).start()


def weights(module: nn.Module) -> Tensor:
    return torch.cat([each.detach().flatten() for each in module.parameters()])


def epochs(run: Run) -> Iterator[dict[str, Any]]:
    return map(run.scores, fit(run.method, run.task))


def finish(run: Run) -> tuple[list[dict[str, Any]], Tensor]:
    """The scores of each epoch, and the final weights of all the method's networks."""
    return list(epochs(run)), weights(run.task.modules)
