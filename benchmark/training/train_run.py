"""One run, from its spec and its data to its record, in this process."""

import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import __version__
from ..config.spec import RunSpec
from ..data.dataset import Dataset, Integers
from ..data.labelling import Labelling, draw_labelling
from ..data.noise import Noise
from ..methods import METHODS, Method, Predictor
from ..networks.backbones import backbone_named
from ..results.record import Record, StoredSpec
from ..utils.hashing import random_stream, torch_seed
from .batches import DTYPES, Samples, Scaling, stored_inputs
from .checkpointer import Checkpointer
from .device_votes import DeviceVotes
from .diagnostics import DIAGNOSTICS
from .executors import GraphExecutor, eagerly
from .scoring import (
    Scorer,
    detection_scores,
    log_odds_against_labels,
    mean_logits,
    networks_called,
)
from .state import TrainingState
from .task import TrainingTask, fit

CPU = torch.device("cpu")
# Enough samples to measure memorisation to about a point, and channel statistics far closer.
_MEASURED_SAMPLES = 2000


class Monitor:
    """Subclass it to follow a run while it trains."""

    def watch_steps(self, losses: Iterator[Tensor]) -> Iterator[Tensor]:
        return losses

    def update(self, record: Record) -> None:
        """Called when the record is made, and each time that it gains an epoch."""


def train_run(
    spec: RunSpec,
    dataset: Dataset,
    noise: Noise,
    device: torch.device = CPU,
    diagnostics: Iterable[str] = (),
    checkpointer: Checkpointer | None = None,
    monitor: Monitor | None = None,
) -> Record:
    checkpointer, monitor = checkpointer or Checkpointer(), monitor or Monitor()
    record = new_record(spec, dataset)
    record.environment = _environment(spec, device)
    if checkpointer.resumed:
        record.environment["resumed"] = True
    record.curves = checkpointer.curves
    monitor.update(record)

    # Every method that runs with this seed gets the same noisy labels and the same split.
    labelling = draw_labelling(spec, dataset, noise)
    record.data = labelling.facts(dataset, spec.seed)

    # The method's task has only the given labels. The true ones and the test set stay in `run`.
    run = set_up(spec, dataset, labelling, device, checkpointer.state)
    execute = run.task.executor
    run.task.executor = lambda steps: monitor.watch_steps(execute(steps))

    # The method builds its networks, and then trains. Every epoch is scored, so that the rule
    # for choosing one can wait for the report.
    run.start()
    for loss in fit(run.method, run.task):
        record.add_epoch(run.scores(loss))
        monitor.update(record)
    record.seconds = checkpointer.seconds

    record.ensemble = run.is_ensemble()
    record.detection = run.detection() if dataset.knows_truth else {}
    record.diagnostics = {name: DIAGNOSTICS[name](run) for name in sorted(diagnostics)}
    record.status = "ok"
    return record


def new_record(spec: RunSpec, dataset: Dataset) -> Record:
    """A record with no scores, which counts as failed until its run has finished."""
    method = METHODS[spec.method](**spec.settings)
    return Record(
        run_id=spec.run_id,
        status="failed",
        spec=StoredSpec(**spec.as_dict()),
        # Without true labels, there is no noise rate that a method could be told.
        privileges=sorted(e for e in method.privileges() if dataset.knows_truth or e == "votes"),
        paper_uses=list(method.paper_uses),
        noisy_test=dataset.noisy_test,
    )


def hardware_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"


def _environment(spec: RunSpec, device: torch.device) -> dict[str, Any]:
    return {
        "device": str(device),
        "hardware": hardware_name(device),
        "threads": torch.get_num_threads(),
        "dat_bench": __version__,
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "python": platform.python_version(),
        **{each: version(each) for each in METHODS[spec.method].requires},
    }


@dataclass(frozen=True)
class Run:
    """A method with its task, and what scores it. The method holds `task`, and none of the rest."""

    spec: RunSpec
    method: Method
    task: TrainingTask
    scorer: Scorer
    true_labels: Integers

    def start(self) -> Run:
        """The method makes its networks, and does any training that comes before its own."""
        torch.manual_seed(torch_seed(self.spec.seed, "training"))
        self.method.start(self.task)
        return self

    def predictors(self) -> Sequence[Predictor]:
        found = self.method.predictors()
        return [partial(mean_logits, found)] if self.spec.recipe.ensemble else found

    def scores(self, loss: float | None) -> dict[str, float | None]:
        """Score the epoch that has just ended. `loss` is its mean loss."""
        logged = self.task.logged_means()
        return {"loss": loss, **self.scorer(self.predictors()), **logged}

    def is_ensemble(self) -> bool:
        """Whether a score rests on several networks at once."""
        inputs = self.task.samples.inputs(slice(2))
        return any(len(networks_called([each], inputs)) > 1 for each in self.predictors())

    def detection(self) -> dict[str, float]:
        """How well the trained method singles out the wrong labels."""
        wrong = self.task.labels.cpu().numpy() != self.true_labels
        if (own := self.method.label_scores()) is None:
            scores = log_odds_against_labels(self.method.predictors(), self.task.samples)
            return detection_scores(wrong, scores)
        if own.shape != wrong.shape or not own.isfinite().all():
            raise ValueError("label_scores must give one finite number for each training sample")
        return detection_scores(wrong, own.detach().double().cpu().numpy())


def set_up(
    spec: RunSpec,
    dataset: Dataset,
    labelling: Labelling,
    device: torch.device,
    state: TrainingState | None = None,
    task_class: type[TrainingTask] = TrainingTask,
    scaling: Scaling | None = None,
) -> Run:
    """Put the data on the device, and divide it between the method's task and the scorer."""
    true, given, split = dataset.truth, labelling.given, labelling.split
    shuffled = random_stream(spec.seed, "probe").permutation(split.train)
    wrong = shuffled[given[shuffled] != true[shuffled]]

    train_inputs, test_inputs = stored_inputs(dataset, device)
    measured = torch.from_numpy(shuffled[: _MEASURED_SAMPLES * spec.recipe.normalise])
    scaling = scaling or Scaling.fit(
        train_inputs[measured].to(device), DTYPES[spec.precision], spec.recipe.normalise
    )
    backbone = backbone_named(spec.recipe.network)
    scaling = replace(scaling, words=backbone.words and backbone.words().to(device))

    def samples(rows: Integers, labels: Integers, stored: Tensor = train_inputs) -> Samples:
        at, named = (torch.tensor(each, device=device) for each in (rows, labels[rows]))
        groups = dataset.groups if stored is train_inputs else None
        padding = spec.recipe.crop_padding
        return Samples(stored, at, named, scaling, backbone.enlarged, groups, padding)

    method = METHODS[spec.method](**spec.settings)
    privileged: dict[str, Callable[[], Any]] = {
        "noise_rate": lambda: labelling.noise_rate,
        "transition": lambda: torch.tensor(labelling.transition).float().to(device),
        "trusted": lambda: samples(split.trusted, true),
        "votes": lambda: dataset.votes and DeviceVotes(dataset.votes.of(split.train), device),
    }
    # Data that streams to the GPU cannot be gathered in a CUDA graph. The results are the same.
    use_graphs = spec.execution == "graph" and train_inputs.device.type == device.type
    use_graphs &= method.recordable
    task = task_class(
        samples(split.train, given),
        labelling.num_classes,
        spec.recipe,
        spec.seed,
        executor=GraphExecutor() if use_graphs else eagerly,
        privileges={each: privileged[each]() for each in method.privileges()},
        state=state or TrainingState(),
    )
    scorer = Scorer(
        test=samples(labelling.test_rows(dataset), dataset.test_labels, test_inputs),
        val=samples(split.val, given),
        mislabelled=samples(wrong[:_MEASURED_SAMPLES], given),
    )
    return Run(spec, method, task, scorer, true[split.train])
