"""The speed of frozen features for `dat-bench speed`, beside a plain float32 loop."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

from ..networks.image_models import ImageArchitecture
from ..networks.pretrained import build_pretrained, pretrained
from ..training.frozen_features import TextEncoder, extracted
from ..training.plain_task import plain_loader
from .speed_probes import peak_bytes, use_torch_defaults
from .worker import open_gpu

_PLAIN_BATCH = 32
_IMAGES, _TEXTS = {"cpu": 64, "cuda": 4096}, {"cpu": 256, "cuda": 4096}
_WORDS = ("the", "a", "new", "film", "was", "late", "market", "team", "said", "of", "good", "year")


def time_features(
    name: str, device: torch.device, precision: str, seconds: float
) -> dict[str, float]:
    """The seconds for one sample, and the peak memory."""
    if device.type == "cuda":
        open_gpu(device)
    architecture, samples = pretrained(name).architecture, _samples(name, device)
    if isinstance(architecture, ImageArchitecture):
        body = build_pretrained(name, (3, *samples.shape[1:3]))

        def extract(some: Any) -> object:
            return [*extracted(body, some, architecture.values, device, precision)]
    else:
        extract = partial(TextEncoder.named(name), device=device, precision=precision)
    return {"seconds": _timed(extract, samples, seconds), "peak_bytes": peak_bytes(device)}


def time_plain_features(name: str, device: torch.device, seconds: float) -> float:
    """The seconds for one sample, in batches of 32 as they come."""
    use_torch_defaults()
    is_for_images = isinstance(pretrained(name).architecture, ImageArchitecture)
    extract = (_plain_images if is_for_images else _plain_texts)(name, device)
    with torch.no_grad():
        return _timed(extract, _samples(name, device), seconds)


def _plain_images(name: str, device: torch.device) -> Callable[[Any], object]:
    loaded: Any = pretrained(name)
    model, wanted = loaded.model.to(device).eval(), loaded.architecture
    steps = [
        Image.fromarray,
        transforms.Resize(wanted.scale, transforms.InterpolationMode(wanted.filter)),
        transforms.CenterCrop(wanted.side),
        transforms.ToTensor(),
        transforms.Normalize(wanted.mean, wanted.deviation),
    ]
    collate = partial(_transformed, transforms.Compose(steps))

    def extract(images: Any) -> object:
        loader = plain_loader(images, device, batch_size=_PLAIN_BATCH, collate_fn=collate)
        return [model(batch.to(device)).cpu() for batch in loader]

    return extract


def _transformed(transform: Callable[[Any], torch.Tensor], images: list[Any]) -> torch.Tensor:
    return torch.stack([transform(each) for each in images])


def _plain_texts(name: str, device: torch.device) -> Callable[[Any], object]:
    encoder = TextEncoder.named(name).to(device).eval()

    def extract(texts: Sequence[str]) -> object:
        batches = map(encoder.architecture.tokens, batched(texts, _PLAIN_BATCH, strict=False))
        return [encoder.body(encoder.words(torch.tensor(e, device=device))).cpu() for e in batches]

    return extract


def _samples(name: str, device: torch.device) -> Any:
    """Images of CIFAR's size, or texts of about 50 words, whose lengths vary as in AG News."""
    rng = np.random.default_rng(0)
    if isinstance(pretrained(name).architecture, ImageArchitecture):
        return rng.integers(256, size=(_IMAGES[device.type], 32, 32, 3), dtype=np.uint8)
    lengths = rng.lognormal(np.log(50), 0.3, _TEXTS[device.type]).round().astype(int)
    return [" ".join(rng.choice(_WORDS, each)) for each in lengths]


def _timed(extract: Callable[[Any], object], samples: Any, seconds: float) -> float:
    extract(samples[: len(samples) // 8])  # This sets kernels up.
    started, done = time.perf_counter(), 0
    while not done or time.perf_counter() - started < seconds:
        extract(samples)
        done += len(samples)
    return (time.perf_counter() - started) / done
