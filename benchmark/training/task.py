"""The engine's side of the method contract."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from dat_bench.hashing import random_stream, torch_seed
from dat_bench.methods import Batch, Network
from dat_bench.training.backbones import BACKBONES, build_head
from dat_bench.training.batches import SMALLEST_BATCH, Samples, shuffled_batches
from dat_bench.training.optimizer import Optimizer
from dat_bench.training.recipes import Recipe


class _AtPrecision(nn.Module):
    """Computes in `dtype` and answers in float32, so that every loss is in float32."""

    def __init__(self, inner: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.inner = inner
        self.dtype = dtype

    def forward(self, inputs: Tensor) -> Tensor:
        if self.dtype == torch.float32:
            return self.inner(inputs)
        # Each weight is used once, and a cached cast would go stale in a recorded step.
        with torch.autocast(inputs.device.type, self.dtype, cache_enabled=False):
            return self.inner(inputs).float()


class TrainingTask:
    """Implements `dat_bench.methods.Task`. A privilege that was not declared is not held."""

    _optimizer_class = Optimizer

    def __init__(
        self,
        samples: Samples,
        num_classes: int,
        recipe: Recipe,
        seed: int,
        noise_rate: float | None = None,
        trusted: Samples | None = None,
    ) -> None:
        self.num_classes = num_classes
        self.epochs = recipe.epochs
        self.labels = samples.labels
        self.modules = nn.ModuleList()
        self._samples = samples
        self._recipe = recipe
        self._seed = seed
        self._noise_rate = noise_rate
        self._trusted = trusted
        self._optimizer = self._optimizer_class(recipe)
        self._parameters: dict[tuple[nn.Module, ...], list[Tensor]] = {}
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        self._optimizer.start_epoch(epoch)
        self._main_order = random_stream(self._seed, "batches", epoch)
        self._side_order = random_stream(self._seed, "stream", epoch)
        self.modules.train()

    @property
    def noise_rate(self) -> float:
        if self._noise_rate is None:
            raise PermissionError("the method did not declare the privilege 'noise_rate'")
        return self._noise_rate

    def network(self) -> Network:
        shape = tuple(self._samples.inputs(slice(1)).shape[1:])
        body = self._create(partial(BACKBONES[self._recipe.backbone].build, shape))
        return Network(body, self.head())

    def head(self) -> nn.Module:
        features = BACKBONES[self._recipe.backbone].features
        return self._create(partial(build_head, self._recipe.head, features, self.num_classes))

    def _create(self, build: Callable[[], nn.Module]) -> nn.Module:
        # Drawn on the CPU from a stream of its own: the same weights on any device and method.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(torch_seed(self._seed, "init", len(self.modules)))
            module = self._prepare(build()).to(self.labels.device)
        self.modules.append(module)
        return module

    def _prepare(self, module: nn.Module) -> nn.Module:
        module.to(memory_format=torch.channels_last)
        return _AtPrecision(module, self._samples.scaling.dtype)

    def batches(self, among: Tensor | None = None) -> Iterator[Batch]:
        batches = self._pass(self._samples, among, self._main_order)
        return islice(batches, self._recipe.max_batches)

    def stream(self, among: Tensor | None = None) -> Iterator[Batch]:
        return self._endless(self._samples, among)

    def trusted_stream(self) -> Iterator[Batch]:
        if self._trusted is None:
            raise PermissionError("the method did not declare the privilege 'trusted'")
        return self._endless(self._trusted, None)

    def _endless(self, samples: Samples, among: Tensor | None) -> Iterator[Batch]:
        while len(samples if among is None else among) >= SMALLEST_BATCH:
            yield from self._pass(samples, among, self._side_order)

    def _pass(
        self, samples: Samples, among: Tensor | None, rng: np.random.Generator
    ) -> Iterator[Batch]:
        return shuffled_batches(samples, among, self._recipe.batch_size, self._recipe.augment, rng)

    def descend(self, loss: Tensor, *modules: nn.Module) -> Tensor:
        if modules not in self._parameters:
            found = nn.ModuleList(modules).parameters()
            self._parameters[modules] = [each for each in found if each.requires_grad]
        self._optimizer.descend(loss, self._parameters[modules])
        return loss.detach()
