"""Train one method on the user's data, and keep the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.labelling import draw_labelling
from ..execution.worker import Worker
from ..models.best_epoch import train_model
from ..models.file import MODEL_START
from ..planning.job import Job
from ..training.train_run import set_up
from ..utils.outputs import Output
from .single_run import plan_single_run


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
    single = plan_single_run(data, method, seed, options, quiet)
    output = Output(Path(out).expanduser(), MODEL_START).check(single.plan.input_files)
    about = (single.classes, single.data.preprocessing, single.samples.columns)
    extractor = single.data.extractor if single.job.spec.recipe.uses_ngrams else None

    def work(job: Job, dataset: Dataset, worker: Worker) -> tuple[bytes, dict[str, Any]]:
        run = set_up(job.spec, dataset, draw_labelling(job.spec, dataset, job.noise), worker.device)
        ngrams = extractor.ngrams() if extractor else None
        return train_model(run, worker.report, dataset.input_shape, *about, ngrams)

    [(content, scores)] = single.results(work, [single.job], quiet)
    output.write(content)
    return Trained(output.path, **scores)
