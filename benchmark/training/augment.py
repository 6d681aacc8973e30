"""Augmentation of a whole batch at once, with a separate draw for each sample."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..networks.text_models import PADDING

# The largest rotation (radians), shears, shifts (in half-sides), and changes of brightness,
# contrast and colour. Each image gets two of the eight.
_REACH = (0.52, 0.3, 0.3, 0.4, 0.4, 0.5, 0.5, 0.9)
_SWAPPED_SHARE = 0.2


def crop_and_flip(images: Tensor, pad: int) -> Tensor:
    """A random shift of up to `pad` pixels and a mirror, of (B, H, W, C) images in one gather."""
    count, height, width, channels = images.shape
    device = images.device
    padded = F.pad(images, (0, 0, pad, pad, pad, pad))
    down, right = torch.randint(2 * pad + 1, (2, count, 1), device=device)
    rows = down + torch.arange(height, device=device)
    columns = right + torch.arange(width, device=device)
    columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    rows = rows + torch.arange(count, device=device)[:, None] * (height + 2 * pad)
    pixels = rows[:, :, None] * (width + 2 * pad) + columns[:, None, :]
    return padded.view(-1, channels).index_select(0, pixels.flatten()).view_as(images)


def distort(stored: Tensor) -> Tensor:
    """The strong view, in floats on the stored scale: in the manner of RandAugment and Cutout.

    A vector has a fifth of its values swapped for another sample's.
    """
    samples, count, device = stored.float(), len(stored), stored.device
    if samples.ndim == 2:
        donors = torch.randint(count, samples.shape, device=device)
        swapped = torch.rand_like(samples) < _SWAPPED_SHARE
        return torch.where(swapped, samples.gather(0, donors), samples)

    picks, sizes = torch.rand(2, len(_REACH), count, device=device)
    strengths = (picks.argsort(0) < 2) * (2 * sizes - 1)
    turn, shear_x, shear_y, right, down, *tones = (
        reach * strength for reach, strength in zip(_REACH, strengths, strict=True)
    )
    cos, sin = turn.cos(), turn.sin()
    images = _warp(samples, [cos, shear_x - sin, right], [shear_y + sin, cos, down])
    brightness, contrast, colour = (1 + each[:, None, None, None] for each in tones)
    images = images.mean(3, keepdim=True).lerp(images, colour)
    images = images.mean((1, 2, 3), keepdim=True).lerp(images, contrast) * brightness
    return _cut_out(images.clamp(0, 255) if stored.dtype == torch.uint8 else images)


def drop_tokens(tokens: Tensor, columns: Tensor) -> Tensor:
    """The strong view of a text hides a fifth of its tokens, but never the first."""
    hidden = torch.rand_like(tokens) < _SWAPPED_SHARE
    hidden[:, 0] = False
    return torch.cat([tokens.masked_fill(hidden, PADDING), distort(columns)], 1)


def _warp(images: Tensor, across: list[Tensor], down: list[Tensor]) -> Tensor:
    """Sample each image through its own affine map, given as the two rows of a 2x3 matrix."""
    y, x = (_centres(side, images.device) for side in images.shape[1:3])
    grid = [
        a[:, None, None] * x + (b[:, None] * y + c[:, None])[..., None]
        for a, b, c in (across, down)
    ]
    warped = F.grid_sample(images.movedim(-1, 1), torch.stack(grid, -1), align_corners=False)
    return warped.movedim(1, -1).contiguous()


def _cut_out(images: Tensor) -> Tensor:
    """Blank a square of half the side, which may hang over the edge."""
    spots = 2 * torch.rand(2, len(images), 1, device=images.device) - 1
    rows, columns = (
        (_centres(side, images.device) - spot).abs() < 0.5
        for side, spot in zip(images.shape[1:3], spots, strict=True)
    )
    return images.masked_fill(rows[:, :, None, None] & columns[:, None, :, None], 0)


def _centres(side: int, device: torch.device) -> Tensor:
    """Pixel centres, from -1 at one edge to 1 at the other."""
    return (2 * torch.arange(side, device=device) + 1) / side - 1
