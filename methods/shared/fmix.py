"""FMix's blend of two samples through a mask of large, smooth patches. Harris et al., 2020."""

import torch
from torch import Tensor

_DECAY = 3


def fmix_mask(samples: Tensor, share: Tensor) -> Tensor:
    """True on `share` of an image's pixels, or of a vector's values, alike for all `samples`."""
    shape, device = samples.shape[2:] or samples.shape[1:], samples.device
    axes = torch.meshgrid([torch.fft.fftfreq(side, device=device) for side in shape], indexing="ij")
    frequencies = torch.stack(axes).norm(dim=0).clamp(min=1 / max(shape))
    spectrum = torch.randn(shape, dtype=torch.complex64, device=device) / frequencies**_DECAY
    heights = torch.fft.ifftn(spectrum).real.flatten()
    return (heights.argsort().argsort() < share * len(heights)).view(shape)
