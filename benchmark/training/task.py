"""The training loop, and the task through which a method gets its batches and moves weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from ..config.recipe import Recipe
from ..data.splits import split_by_group
from ..methods import Batch, Method, Network, Predictor, Privilege
from ..methods.contract import Votes
from ..networks.backbones import backbone_named, build_head
from ..networks.precision import at_precision, joined
from ..results.rows import CURVES, RUN_COLUMNS
from ..utils.errors import as_usage_error, match_name
from ..utils.hashing import random_stream, torch_seed
from .batches import SMALLEST_BATCH, Samples, shuffled_batches
from .executors import Executor
from .optimizer import CONFIGURABLE, OWN_FIELDS, Optimizer, trainable
from .scoring import Diverged, outputs
from .state import TrainingState

_OWN = "_made_by_the_method"


def fit(method: Method, task: TrainingTask) -> Iterator[float | None]:
    """Train a started method, from its checkpoint if it has one, and yield each epoch's mean loss.

    At each yield, the networks are in evaluation mode.
    """
    for epoch in range(task.state.resume(method, task), task.epochs):
        task.start_epoch(epoch)
        losses = list(task.executor(method.steps(epoch)))
        # This is the only wait for the device in an epoch.
        loss = float(f"{torch.stack(losses).mean().item():.5g}") if losses else None
        if loss is not None and not math.isfinite(loss):
            raise Diverged(f"the loss became {loss} in epoch {epoch + 1}")
        task.modules.eval()
        yield loss
        task.state.end_epoch(epoch + 1, method, task)


class TrainingTask:
    """Implements `dat_bench.methods.Task`. It holds only the `privileges` that were declared."""

    _optimizer_class = Optimizer

    def __init__(
        self,
        samples: Samples,
        num_classes: int,
        recipe: Recipe,
        seed: int,
        executor: Executor,
        privileges: dict[Privilege, Any],
        state: TrainingState,
    ) -> None:
        self.samples = samples
        self.labels = samples.labels
        self.num_classes = num_classes
        self.epochs = recipe.epochs
        self.batch_size = recipe.batch_size
        self.steps_per_epoch = recipe.steps_per_epoch(len(samples))
        self.executor = executor
        self.modules = nn.ModuleList()
        self.optimizer = self._optimizer_class(recipe, samples.scaling.dtype)
        self.state = state
        self.rehearsals = 0
        self._recipe = recipe
        self._backbone = backbone_named(recipe.network)
        self.num_features = self._backbone.features
        self._seed = seed
        self._privileges = privileges
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        self.epoch = epoch
        self.optimizer.start_epoch(epoch)
        self._main_order = random_stream(self._seed, "batches", epoch)
        self._side_order = random_stream(self._seed, "stream", epoch)
        self.modules.train()
        # By name, a sum and a count. On the device, so that a recorded step can add to them.
        self._logged: dict[str, tuple[Tensor, Tensor]] = {}

    def _privileged(self, privilege: Privilege) -> Any:
        if privilege not in self._privileges:
            raise PermissionError(f"the method did not declare the privilege {privilege!r}")
        return self._privileges[privilege]

    @property
    def noise_rate(self) -> float | None:
        return self._privileged("noise_rate")

    @property
    def transition(self) -> Tensor:
        return self._privileged("transition")

    @property
    def votes(self) -> Votes:
        return self._privileged("votes")

    @property
    def trusted_labels(self) -> Tensor:
        return self._privileged("trusted").labels

    def network(self) -> Network:
        shape = tuple(self.samples.inputs(slice(1)).shape[1:])
        body = self._create(partial(self._backbone.build, shape))
        return joined(body, self.head())

    def head(self, outputs: int | None = None) -> nn.Module:
        sizes = self.num_features, outputs or self.num_classes
        return self._create(partial(build_head, self._recipe.head, *sizes))

    def module[M: nn.Module](self, build: Callable[[], M]) -> M:
        return cast(M, self._create(build, own=True))

    def configure(self, module: nn.Module, **fields: Any) -> None:
        fields = {match_name("optimiser field", k, CONFIGURABLE): v for k, v in fields.items()}
        with as_usage_error("optimiser"):
            checked = Recipe(**self._recipe.model_dump() | fields)
        for each in module.modules():
            setattr(each, OWN_FIELDS, tuple((name, getattr(checked, name)) for name in fields))

    def _create(self, build: Callable[[], nn.Module], own: bool = False) -> nn.Module:
        # A method's own modules are counted apart, so that its networks stay paired with others'.
        number = sum(hasattr(each, _OWN) == own for each in self.modules)
        # Drawn on the CPU from a stream of its own: the same weights on any device and method.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(
                torch_seed(self._seed, "own" if own else "init", number)
            )
            module = (build() if own else self._prepare(build())).to(self.labels.device)
        if own:
            setattr(module, _OWN, True)
        self.modules.append(module)
        return module

    def _prepare(self, module: nn.Module) -> nn.Module:
        return at_precision(module, self.samples.scaling.dtype)

    def batches(self, among: Tensor | None = None, size: int | None = None) -> Iterator[Batch]:
        batches = self._pass(self.samples, among, size or self.batch_size, self._main_order)
        return islice(batches, self._recipe.max_batches)

    def stream(self, among: Tensor | None = None, size: int | None = None) -> Iterator[Batch]:
        return self._endless(self.samples, among, size or self.batch_size)

    def trusted_stream(self, size: int | None = None) -> Iterator[Batch]:
        return self._endless(self._privileged("trusted"), None, size or self.batch_size)

    def _endless(self, samples: Samples, among: Tensor | None, size: int) -> Iterator[Batch]:
        while len(samples if among is None else among) >= SMALLEST_BATCH:
            yield from self._pass(samples, among, size, self._side_order)

    def _pass(
        self, samples: Samples, among: Tensor | None, size: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        return shuffled_batches(samples, among, size, self._recipe.augment, rng)

    def descend(self, loss: Tensor, *modules: nn.Module) -> Tensor:
        parameters, own = trainable(modules)
        if parameters:
            self.optimizer.descend(loss, parameters, own)
        return loss.detach()

    def virtual_step(self, loss: Tensor, network: nn.Module, lr: float | None = None) -> Predictor:
        weights = {name: each for name, each in network.named_parameters() if each.requires_grad}
        slopes = torch.autograd.grad(
            loss, [*weights.values()], create_graph=True, allow_unused=True
        )
        rate = self.optimizer.lr if lr is None else lr
        pairs = zip(weights.items(), slopes, strict=True)
        moved = {name: each - rate * slope for (name, each), slope in pairs if slope is not None}
        # Copies, so that BatchNorm's statistics stay as they are.
        moved |= {name: each.clone() for name, each in network.named_buffers()}
        return partial(torch.func.functional_call, network, moved)

    def split(self, order: Tensor, at: int | Sequence[int]) -> tuple[Tensor, ...]:
        if (groups := self.samples.groups) is None:
            return order.tensor_split(at)
        parts = split_by_group(order.cpu().numpy(), at, groups[self.samples.rows.cpu().numpy()])
        return tuple(torch.from_numpy(each).to(order.device) for each in parts)

    def logits(self, network: nn.Module, among: Tensor | None = None) -> Tensor:
        return outputs([network], self.samples if among is None else self.samples[among])[0]

    def features(self, network: Network, among: Tensor | None = None) -> Tensor:
        return self.logits(network.body, among)

    def trusted_logits(self, network: nn.Module) -> Tensor:
        return outputs([network], self._privileged("trusted"))[0]

    def audit(self) -> tuple[Tensor, Tensor, Tensor]:
        from .label_audit import audit_labels  # It imports SciPy, which other methods can skip.

        return audit_labels(self, self._recipe, torch_seed(self._seed, "audit"))

    def log(self, **values: float | Tensor) -> None:
        for name, value in values.items():
            if name not in self._logged:
                if name in CURVES or name in RUN_COLUMNS:
                    raise ValueError(
                        f"{name!r} is a column of curves.csv already: log another name"
                    )
                total = torch.zeros((), dtype=torch.float64, device=self.labels.device)
                self._logged[name] = total, total.clone()
            total, count = self._logged[name]
            total += value.detach().double().mean() if isinstance(value, Tensor) else float(value)
            count += 1

    def logged_means(self) -> dict[str, float | None]:
        """The means of this epoch's logged values. One that is not finite is None."""
        means = {name: float(total / count) for name, (total, count) in self._logged.items()}
        return {name: float(f"{e:.5g}") if math.isfinite(e) else None for name, e in means.items()}

    def rehearse(
        self,
        method: Method,
        among: Tensor,
        judge: Callable[[], float] | None = None,
        epochs: int | None = None,
    ) -> None:
        self.rehearsals += 1
        seed = torch_seed(self._seed, "rehearsal", self.rehearsals)
        state = self.state.for_rehearsal(self.rehearsals)
        recipe = self._recipe.model_copy(update={"epochs": epochs or self.epochs})
        task = type(self)(
            self.samples[among], self.num_classes, recipe, seed, self.executor, {}, state
        )
        method.start(task)
        for _ in fit(method, task):
            if judge:
                state.keep_if_best(judge(), task)
        state.restore_best(task)
