"""The method contract served as a usual script would: the yardstick for the engine's speed."""

import multiprocessing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from ..config.recipe import Recipe
from ..methods import Batch
from .batches import Samples
from .optimizer import Fields, Optimizer
from .task import TrainingTask

_LOADERS_FOR_A_GPU = 4


def plain_loader(samples: Any, device: torch.device, **options: Any) -> DataLoader[Any]:
    # On a CPU, loader processes would take their cores from the network.
    loaders = min(_LOADERS_FOR_A_GPU, joblib.cpu_count() - 1) if device.type == "cuda" else 0
    # Where it can be had, "fork" starts them soonest.
    context = min(multiprocessing.get_all_start_methods()) if loaders else None
    return DataLoader(samples, num_workers=loaders, multiprocessing_context=context, **options)


class _Pictures(Dataset[tuple[int, Tensor, int]]):
    """One PIL image at a time, through torchvision's transforms."""

    def __init__(self, samples: Samples, augment: bool) -> None:
        self._images = samples.stored[samples.rows].squeeze(-1).cpu().numpy()
        self._labels = samples.labels.tolist()
        crop = transforms.RandomCrop(self._images.shape[1:3], padding=samples.crop_padding)
        weak = [crop, transforms.RandomHorizontalFlip()] if augment else []
        self._weak = transforms.Compose([*weak, transforms.ToTensor()])
        strong = [transforms.RandAugment(), transforms.ToTensor(), transforms.RandomErasing(1)]
        self._strong = transforms.Compose([*weak, *strong])

    def view(self, index: int, strong: bool = False) -> Tensor:
        return (self._strong if strong else self._weak)(Image.fromarray(self._images[index]))

    def __getitem__(self, index: int) -> tuple[int, Tensor, int]:
        return index, self.view(index), self._labels[index]


@dataclass(frozen=True)
class _LoadedBatch:
    pictures: _Pictures
    indices: Tensor
    inputs: Tensor
    labels: Tensor

    def weak_view(self) -> Tensor:
        return self._views(strong=False)

    def strong_view(self) -> Tensor:
        return self._views(strong=True)

    def _views(self, strong: bool) -> Tensor:
        views = [self.pictures.view(index, strong) for index in self.indices.tolist()]
        return torch.stack(views).to(self.inputs.device)


class _PlainOptimizer(Optimizer):
    """A torch.optim.Adam, as it comes, for each group of parameters that moves together."""

    def __init__(self, recipe: Recipe, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(recipe, dtype)
        self._groups: dict[tuple[int, ...], torch.optim.Optimizer] = {}

    def descend(self, loss: Tensor, parameters: list[Tensor], own: dict[int, Fields]) -> None:
        if (group := tuple(map(id, parameters))) not in self._groups:
            self._groups[group] = torch.optim.Adam(parameters, lr=self._recipe.lr)
        optimizer = self._groups[group]
        optimizer.zero_grad()
        loss.backward(inputs=parameters)
        optimizer.step()


class PlainTask(TrainingTask):
    """A DataLoader, per-sample transforms, torch.optim.Adam, NCHW and float32, eagerly."""

    _optimizer_class = _PlainOptimizer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pictures: dict[Samples, _Pictures] = {}

    def _prepare(self, module: nn.Module) -> nn.Module:
        return module

    def _pass(
        self, samples: Samples, among: Tensor | None, size: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        if samples not in self._pictures:
            self._pictures[samples] = _Pictures(samples, self._recipe.augment)
        order = rng.permutation(len(samples) if among is None else among.cpu().numpy()).tolist()
        device = samples.rows.device
        size = min(size, max(2, len(order)))
        loader = plain_loader(
            self._pictures[samples], device, batch_size=size, sampler=order, drop_last=True
        )
        for tensors in loader:
            yield _LoadedBatch(self._pictures[samples], *(each.to(device) for each in tensors))
