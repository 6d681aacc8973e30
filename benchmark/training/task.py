"""The engine's side of the method contract."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dat_bench.data.splits import split_by_group
from dat_bench.hashing import random_stream, torch_seed
from dat_bench.methods import Batch, Method, Network, Privilege
from dat_bench.store.rows import CURVES, RUN_COLUMNS
from dat_bench.training.backbones import backbone_named, build_head
from dat_bench.training.batches import SMALLEST_BATCH, Samples, shuffled_batches
from dat_bench.training.journal import Journal
from dat_bench.training.loop import Executor, fit
from dat_bench.training.optimizer import Optimizer, trainable
from dat_bench.training.precision import at_precision, joined
from dat_bench.training.recipes import Recipe
from dat_bench.training.scoring import outputs


class TrainingTask:
    """Implements `dat_bench.methods.Task`. `told` holds the declared privileges and no other."""

    _optimizer_class = Optimizer

    def __init__(
        self,
        samples: Samples,
        num_classes: int,
        recipe: Recipe,
        seed: int,
        executor: Executor,
        told: dict[Privilege, Any],
        journal: Journal,
    ) -> None:
        self.samples = samples
        self.labels = samples.labels
        self.num_classes = num_classes
        self.epochs = recipe.epochs
        self.batch_size = recipe.batch_size
        self.steps_per_epoch = recipe.steps_per_epoch(len(samples))
        self.executor = executor
        self.modules = nn.ModuleList()
        self.optimizer = self._optimizer_class(recipe)
        self.journal = journal
        self.rehearsals = 0
        self._recipe = recipe
        self._backbone = backbone_named(recipe.network)
        self._seed = seed
        self._told = told
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        self.optimizer.start_epoch(epoch)
        self._main_order = random_stream(self._seed, "batches", epoch)
        self._side_order = random_stream(self._seed, "stream", epoch)
        self.modules.train()
        self.logged: dict[str, list[float]] = {}

    def _privileged(self, privilege: Privilege) -> Any:
        if privilege not in self._told:
            raise PermissionError(f"the method did not declare the privilege {privilege!r}")
        return self._told[privilege]

    @property
    def noise_rate(self) -> float | None:
        return self._privileged("noise_rate")

    @property
    def transition(self) -> Tensor:
        return self._privileged("transition")

    def network(self) -> Network:
        shape = tuple(self.samples.inputs(slice(1)).shape[1:])
        body = self._create(partial(self._backbone.build, shape))
        return joined(body, self.head())

    def head(self) -> nn.Module:
        features = self._backbone.features
        return self._create(partial(build_head, self._recipe.head, features, self.num_classes))

    def _create(self, build: Callable[[], nn.Module]) -> nn.Module:
        # Drawn on the CPU from a stream of its own: the same weights on any device and method.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(torch_seed(self._seed, "init", len(self.modules)))
            module = self._prepare(build()).to(self.labels.device)
        self.modules.append(module)
        return module

    def _prepare(self, module: nn.Module) -> nn.Module:
        return at_precision(module, self.samples.scaling.dtype)

    def batches(self, among: Tensor | None = None, size: int | None = None) -> Iterator[Batch]:
        batches = self._pass(self.samples, among, size or self.batch_size, self._main_order)
        return islice(batches, self._recipe.max_batches)

    def stream(self, among: Tensor | None = None, size: int | None = None) -> Iterator[Batch]:
        return self._endless(self.samples, among, size or self.batch_size)

    def trusted_stream(self) -> Iterator[Batch]:
        return self._endless(self._privileged("trusted"), None, self.batch_size)

    def _endless(self, samples: Samples, among: Tensor | None, size: int) -> Iterator[Batch]:
        while len(samples if among is None else among) >= SMALLEST_BATCH:
            yield from self._pass(samples, among, size, self._side_order)

    def _pass(
        self, samples: Samples, among: Tensor | None, size: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        return shuffled_batches(samples, among, size, self._recipe.augment, rng)

    def descend(self, loss: Tensor, *modules: nn.Module) -> Tensor:
        if parameters := trainable(modules):
            self.optimizer.descend(loss, parameters)
        return loss.detach()

    def split(self, order: Tensor, at: int | Sequence[int]) -> tuple[Tensor, ...]:
        if (groups := self.samples.groups) is None:
            return order.tensor_split(at)
        parts = split_by_group(order.cpu().numpy(), at, groups[self.samples.rows.cpu().numpy()])
        return tuple(torch.from_numpy(each).to(order.device) for each in parts)

    def logits(self, network: nn.Module, among: Tensor | None = None) -> Tensor:
        return outputs([network], self.samples if among is None else self.samples[among])[0]

    def log(self, **values: float) -> None:
        for name, value in values.items():
            if name in CURVES or name in RUN_COLUMNS:
                raise ValueError(f"{name!r} is a column of curves.csv already: log another name")
            self.logged.setdefault(name, []).append(float(value))

    def rehearse(
        self, method: Method, among: Tensor, judge: Callable[[], float] | None = None
    ) -> None:
        self.rehearsals += 1
        seed = torch_seed(self._seed, "rehearsal", self.rehearsals)
        journal = self.journal.of_rehearsal(self.rehearsals)
        task = type(self)(
            self.samples[among], self.num_classes, self._recipe, seed, self.executor, {}, journal
        )
        method.start(task)
        for _ in fit(method, task):
            if judge:
                journal.offer(judge(), task)
        journal.return_to_best(task)
