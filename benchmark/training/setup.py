"""From a spec to a method's task and the benchmark's scorer: where true labels part ways."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dat_bench.data.dataset import Dataset, Integers
from dat_bench.data.splits import make_split
from dat_bench.hashing import array_digest, random_stream, torch_seed
from dat_bench.methods import Method
from dat_bench.training.batches import Samples, Scaling
from dat_bench.training.scoring import Scorer
from dat_bench.training.spec import RunSpec
from dat_bench.training.task import TrainingTask

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
# Enough to measure memorisation to about a point, and channel statistics far closer.
_PROBE_SIZE = 2000


@dataclass(frozen=True)
class Run:
    """A run that is ready to train. The method holds `task` and none of the rest."""

    spec: RunSpec
    method: Method
    task: TrainingTask
    scorer: Scorer
    train: Samples
    true_labels: Integers
    facts: dict[str, Any]


@lru_cache(maxsize=1)
def _resident(dataset: Dataset, device: torch.device) -> tuple[Tensor, Tensor]:
    """One upload for all of a worker's runs on a data set. On the CPU, no copy at all."""
    return (
        torch.from_numpy(dataset.train_inputs).to(device),
        torch.from_numpy(dataset.test_inputs).to(device),
    )


def set_up(
    spec: RunSpec,
    method_class: type[Method],
    dataset: Dataset,
    device: torch.device,
    task_class: type[TrainingTask] = TrainingTask,
) -> Run:
    recipe, true = spec.recipe, dataset.train_labels
    given = spec.noise.corrupt(dataset, spec.seed)
    split = make_split(true, spec.seed, spec.subset, recipe.val_fraction, spec.trusted)
    shuffled = random_stream(spec.seed, "probe").permutation(split.train)
    wrong = shuffled[given[shuffled] != true[shuffled]]

    train_inputs, test_inputs = _resident(dataset, device)
    probe = train_inputs[torch.from_numpy(shuffled[:_PROBE_SIZE])]
    scaling = Scaling.fit(probe, DTYPES[spec.precision], recipe.normalise)

    def samples(rows: Integers, labels: Integers, stored: Tensor = train_inputs) -> Samples:
        on_device = (torch.tensor(each, device=device) for each in (rows, labels[rows]))
        return Samples(stored, next(on_device), next(on_device), scaling)

    method = method_class(**spec.settings)
    told = method.privileges()
    task = task_class(
        samples(split.train, given),
        dataset.num_classes,
        recipe,
        spec.seed,
        noise_rate=spec.noise.expected_rate(dataset) if "noise_rate" in told else None,
        trusted=samples(split.trusted, true) if "trusted" in told else None,
    )
    scorer = Scorer(
        test=samples(np.arange(len(test_inputs)), dataset.test_labels, test_inputs),
        val=samples(split.val, given),
        mislabelled=samples(wrong[:_PROBE_SIZE], given),
    )
    facts = {
        "actual_rate": round(len(wrong) / len(split.train), 6),
        "n_train": len(split.train),
        "n_val": len(split.val),
        "n_test": len(test_inputs),
        # Equal for runs that are paired: the same split with the same given labels.
        "pairing": array_digest(split.train, split.val, given[split.train], given[split.val]),
    }
    torch.manual_seed(torch_seed(spec.seed, "training"))
    method.start(task)
    if spec.execution == "compile":
        for module in task.modules:
            module.compile(dynamic=False)
    return Run(spec, method, task, scorer, samples(split.train, given), true[split.train], facts)
