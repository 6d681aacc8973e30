"""From a spec to a method's task and the benchmark's scorer: where true labels part ways."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dat_bench.data.dataset import Dataset, Integers
from dat_bench.data.labelling import Labelling, label
from dat_bench.data.noise import count_pairs
from dat_bench.hashing import array_digest, random_stream, torch_seed
from dat_bench.methods import Method, Predictor
from dat_bench.training.backbones import backbone_named
from dat_bench.training.batches import DTYPES, Samples, Scaling, as_tensor
from dat_bench.training.graphs import GraphExecutor
from dat_bench.training.journal import Journal
from dat_bench.training.loop import eagerly, fit
from dat_bench.training.scoring import Scorer, doubt, mean_logits, networks_called, ranking_skill
from dat_bench.training.spec import RunSpec
from dat_bench.training.task import TrainingTask

# Enough to measure memorisation to about a point, and channel statistics far closer.
_PROBE_SIZE = 2000
# Of a card's memory. Up to four workers each hold a copy, beside their networks.
_RESIDENT_SHARE = 1 / 8
# A noise matrix is stored with every run up to the first count, and with seed 0 up to the second.
_FEW_CLASSES, _MANY_CLASSES = 20, 100


@dataclass(frozen=True)
class Run:
    """The method holds `task`, and none of the rest."""

    spec: RunSpec
    method: Method
    task: TrainingTask
    scorer: Scorer
    true_labels: Integers
    facts: dict[str, Any]

    def start(self) -> "Run":
        """The method makes its networks, and does any training that comes before its own."""
        torch.manual_seed(torch_seed(self.spec.seed, "training"))
        self.method.start(self.task)
        return self

    def predictors(self) -> Sequence[Predictor]:
        found = self.method.predictors()
        return [partial(mean_logits, found)] if self.spec.recipe.ensemble else found

    def epochs(self) -> Iterator[dict[str, float | None]]:
        """Train to the end, yielding each epoch's scores."""
        for loss in fit(self.method, self.task):
            logged = self.task.logged_means()
            yield {"loss": loss, **self.scorer(self.predictors()), **logged}

    def is_ensemble(self) -> bool:
        """Whether a score rests on several networks at once."""
        inputs = self.task.samples.inputs(slice(2))
        return any(len(networks_called([each], inputs)) > 1 for each in self.predictors())

    def detection(self) -> dict[str, float]:
        wrong = self.task.labels.cpu().numpy() != self.true_labels
        if (own := self.method.label_scores()) is None:
            return ranking_skill(wrong, doubt(self.method.predictors(), self.task.samples))
        if own.shape != wrong.shape or not own.isfinite().all():
            raise ValueError("label_scores must give one finite number for each training sample")
        return ranking_skill(wrong, own.detach().double().cpu().numpy())


def fits_on(device: torch.device, dataset: Dataset) -> bool:
    if device.type == "cpu":
        return True
    room = _RESIDENT_SHARE * torch.cuda.get_device_properties(device).total_memory
    return dataset.train_inputs.nbytes + dataset.test_inputs.nbytes <= room


@lru_cache(maxsize=1)
def _resident(dataset: Dataset, device: torch.device) -> tuple[Tensor, Tensor]:
    """One upload for all of a worker's runs on a data set. On the CPU, no copy at all."""
    home = device if fits_on(device, dataset) else torch.device("cpu")
    return as_tensor(dataset.train_inputs).to(home), as_tensor(dataset.test_inputs).to(home)


def labelling_of(spec: RunSpec, dataset: Dataset) -> Labelling:
    return label(
        dataset, spec.noise, spec.seed, spec.subset, spec.recipe.val_fraction, spec.trusted
    )


def set_up(
    spec: RunSpec,
    method_class: type[Method],
    dataset: Dataset,
    device: torch.device,
    task_class: type[TrainingTask] = TrainingTask,
    labelling: Labelling | None = None,
    journal: Journal | None = None,
) -> Run:
    labelling = labelling or labelling_of(spec, dataset)
    true, given, split = dataset.truth, labelling.given, labelling.split
    shuffled = random_stream(spec.seed, "probe").permutation(split.train)
    wrong = shuffled[given[shuffled] != true[shuffled]]

    # Data that streams to the GPU cannot be gathered in a recorded step. The results are the same.
    replays = spec.execution == "graph" and fits_on(device, dataset)
    train_inputs, test_inputs = _resident(dataset, device)
    probe = train_inputs[torch.from_numpy(shuffled[: _PROBE_SIZE * spec.recipe.normalise])]
    probe = probe.to(device)
    scaling = Scaling.fit(probe, DTYPES[spec.precision], spec.recipe.normalise)

    enlarged = backbone_named(spec.recipe.network).enlarged

    def samples(rows: Integers, labels: Integers, stored: Tensor = train_inputs) -> Samples:
        on_device = (torch.tensor(each, device=device) for each in (rows, labels[rows]))
        groups = dataset.groups if stored is train_inputs else None
        return Samples(stored, next(on_device), next(on_device), scaling, enlarged, groups)

    method = method_class(**spec.settings)
    secrets: dict[str, Callable[[], Any]] = {
        "noise_rate": lambda: labelling.noise_rate,
        "transition": lambda: torch.tensor(labelling.transition).float().to(device),
        "trusted": lambda: samples(split.trusted, true),
    }
    task = task_class(
        samples(split.train, given),
        labelling.num_classes,
        spec.recipe,
        spec.seed,
        executor=GraphExecutor() if replays else eagerly,
        told={privilege: secrets[privilege]() for privilege in method.privileges()},
        journal=journal or Journal(),
    )
    scored = np.flatnonzero(dataset.test_labels < labelling.num_classes)
    scorer = Scorer(
        test=samples(scored, dataset.test_labels, test_inputs),
        val=samples(split.val, given),
        mislabelled=samples(wrong[:_PROBE_SIZE], given),
    )
    classes, measurable = dataset.num_classes, dataset.knows_truth or len(wrong)
    facts: dict[str, Any] = {
        "actual_rate": round(len(wrong) / len(split.train), 6) if measurable else None,
        "classes": labelling.num_classes,
        "n_train": len(split.train),
        "n_val": len(split.val),
        "n_test": len(scored),
        # Equal for runs that are paired: the same split with the same given labels.
        "pairing": array_digest(split.train, split.val, given[split.train], given[split.val]),
    }
    if measurable and classes <= (_FEW_CLASSES if spec.seed else _MANY_CLASSES):
        facts["noise_counts"] = count_pairs(true[split.train], given[split.train], classes).tolist()
        facts["class_names"] = list(dataset.class_names)
    return Run(spec, method, task, scorer, true[split.train], facts)
