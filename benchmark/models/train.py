"""Train one method on the user's data, and keep the model."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dat_bench import __version__
from dat_bench.data.dataset import Dataset
from dat_bench.errors import UsageError
from dat_bench.inputs.collection import Columns
from dat_bench.inputs.preprocessing import Preprocessing
from dat_bench.methods import Network
from dat_bench.models.file import MODEL_START, Description, model_bytes
from dat_bench.models.model import Model, tensors_of
from dat_bench.runner.job import Job
from dat_bench.runner.single import plan_single
from dat_bench.runner.worker import Worker
from dat_bench.store.outputs import Output
from dat_bench.training.backbones import backbone_named
from dat_bench.training.loop import fit
from dat_bench.training.pretrained import pretrained
from dat_bench.training.run import Run, set_up
from dat_bench.training.scoring import accuracy, evaluating, mean_logits, networks_called


@dataclass(frozen=True)
class Trained:
    """The saved epoch, and its scores in percent. None where there was nothing to score on."""

    path: Path
    epoch: int
    epochs: int
    # Against noisy labels that were held out.
    val_acc: float | None
    test_acc: float | None
    balanced_acc: float | None


def train(
    data: Any,
    out: str | Path,
    *,
    method: str = "gce",
    seed: int = 0,
    quiet: bool = False,
    **options: Any,
) -> Trained:
    """Save the epoch that is best on noisy validation labels, or without any the last.

    `options` are the flags of `dat-bench train`, with underscores.
    """
    single = plan_single(data, method, seed, options, quiet)
    output = Output(Path(out).expanduser(), MODEL_START).check(single.plan.input_files)
    preprocessing, columns = single.material.preprocessing, single.origin.train.columns
    work = partial(_train, classes=single.classes, preprocessing=preprocessing, columns=columns)
    [(content, scores)] = single.carry_out(work, [single.job], quiet)
    output.write(content)
    return Trained(output.path, **scores)


@evaluating()
def _predicting_networks(run: Run) -> list[Network]:
    """A model file holds only networks, so the predictors must amount to them."""
    inputs, predictors = run.task.samples.inputs(slice(32)), run.method.predictors()
    networks = networks_called(predictors, inputs)
    expected = mean_logits(predictors, inputs)
    # The mean of the networks' logits, or their sum.
    found = mean_logits(networks, inputs) if networks else expected + 1
    if not any(torch.allclose(found * n, expected, atol=1e-4) for n in (1, len(networks))):
        raise UsageError(
            f"{run.spec.method} cannot be saved: its predictors must be networks, or their sum."
        )
    return networks


def _train(
    job: Job,
    dataset: Dataset,
    worker: Worker,
    classes: list[str],
    preprocessing: Preprocessing,
    columns: Columns,
) -> tuple[bytes, dict[str, Any]]:
    spec, recipe = job.spec, job.spec.recipe
    run = set_up(spec, job.method, dataset, worker.device).start()
    extractor, framing = None, preprocessing.framing
    if recipe.frozen and framing:
        extractor = backbone_named(recipe.extractor).build(framing.input_shape)

    def described(networks: list[Network]) -> tuple[Description, dict[str, Tensor]]:
        description = Description(
            classes=classes,
            preprocessing=preprocessing,
            input_shape=dataset.input_shape,
            networks=len(networks),
            backbone=recipe.network,
            features=job.backbone.features,
            head=recipe.head,
            architecture=pretrained(recipe.extractor).architecture
            if recipe.is_pretrained
            else None,
            frozen=recipe.frozen,
            precision=spec.precision,
            label_column=columns.label,
            true_label_column=columns.true_label,
            training={},
        )
        return description, tensors_of(networks, run.task.samples.scaling, extractor)

    # A model that could not be loaded again should fail now, not after its training.
    Model(*described(_predicting_networks(run)), torch.device("cpu"), "fp32")
    best: dict[str, Any] = {}
    for epoch, _ in enumerate(fit(run.method, run.task), 1):
        networks = _predicting_networks(run)
        predictors = [partial(mean_logits, networks)]
        val_acc = accuracy(predictors, run.scorer.val)
        # Of equal epochs the later wins: on a small split, early ones tie by luck.
        if (val_acc or 0) >= (best.get("val_acc") or 0):
            scores = run.scorer(predictors)
            best = {"epoch": epoch, "epochs": recipe.epochs}
            best |= {name: scores[name] for name in ("val_acc", "test_acc", "balanced_acc")}
            description, tensors = described(networks)
        worker.report_progress(epoch / recipe.epochs)
    training = best | {"spec": spec.as_dict(), "dat_bench": __version__}
    return model_bytes(description.model_copy(update={"training": training}), tensors), best
