"""Image files, decoded once and in parallel into the cache."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from ...utils.errors import UsageError
from ...utils.hashing import digest
from ...utils.parallel import parallel_map
from ..cache import Inputs, cached
from .pixels import Resizing, decode_many, deep_pixels, is_deep, opened

_SAMPLED = 200
_FILES_AT_ONCE = 256
# Below this, starting processes costs more than they save.
_PARALLEL_BYTES = 4_000_000
_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)
_MOST_FAULTS_SHOWN = 5


def fitted(files: Sequence[str | bytes], largest: Resizing, exact: bool) -> Resizing:
    """The resizing that suits a sample of the images. Unless `exact`, it does not enlarge them."""
    sizes, ranges = set(), []
    for file in files[:: -(-len(files) // _SAMPLED)]:
        with suppress(Exception), opened(file) as image:  # Decoding names a bad file.
            if is_deep(image):
                ranges.append(_usual_range(deep_pixels(file)))
            turned = image.getexif().get(_ORIENTATION) in _TURNED
            sizes.add(image.size if turned else image.size[::-1])
    largest = replace(largest, window=_window(ranges) if ranges else None)
    if exact:
        return largest
    if len(sizes) == 1 and max(size := min(sizes)) <= largest.height:
        return replace(largest, height=size[0], width=size[1])
    side = min(largest.height, max(map(min, sizes), default=largest.height))
    return replace(largest, height=side, width=side)


def _usual_range(pixels: NDArray[Any]) -> tuple[int, int]:
    """The darkest and brightest values, leaving out a sensor's few hot and dead pixels."""
    spare = min(2 + pixels.size // 10_000, pixels.size // 4)
    low, high = np.partition(pixels.ravel(), [spare, -1 - spare])[[spare, -1 - spare]]
    return int(low), int(high)


def _window(ranges: list[tuple[int, int]]) -> tuple[int, int]:
    """The values for black and white. Cameras seldom use all 16 bits, so this finds how many."""
    lows, highs = np.sort(np.array(ranges).T)
    spare = (len(ranges) + 80) // 100  # One odd image in a hundred decides nothing.
    low, high = int(lows[spare]), int(highs[-1 - spare])
    black = low if low < 0 or (high > 255 and 2 * low > high) else 0
    return black, black + 2 ** max(8, (high - black).bit_length()) - 1


def decoded(
    files: Sequence[str | bytes], resizing: Resizing, where: Callable[[int], str]
) -> Inputs:
    stamps, total, faults = hashlib.sha256(), 0, {}
    for position, file in enumerate(files):
        if isinstance(file, bytes):
            stamps.update(hashlib.sha256(file).digest())
            total += len(file)
            continue
        try:
            about = os.stat(file)  # noqa: PTH116 - pathlib is slow in bulk
        except OSError, ValueError:
            faults[position] = "there is no such file"
            continue
        # The change time moves even where a tool puts the modification time back.
        stamps.update(b"%d %d %d " % (about.st_size, about.st_mtime_ns, about.st_ctime_ns))
        total += about.st_size

    def named(position: int) -> str:
        place, file = where(position), files[position]
        return place if isinstance(file, bytes) or file.endswith(place) else f"{place} ({file})"

    def refuse_faults() -> None:
        if faults:
            lines = [f"{named(at)}: {why}" for at, why in faults.items()]
            raise UsageError(
                f"{len(faults):,} of {len(files):,} images cannot be read. Replace or remove them:"
                + "".join(f"\n  {line}" for line in lines[:_MOST_FAULTS_SHOWN])
            )

    def pieces() -> Iterator[tuple[NDArray[np.uint8], bytes]]:
        starts = range(0, len(files), _FILES_AT_ONCE)
        batches = [(files[at : at + _FILES_AT_ONCE], resizing) for at in starts]
        console = Console(stderr=True, quiet=total < _PARALLEL_BYTES)
        console.print(f"Decoding {len(files):,} images, once.", highlight=False)
        results = parallel_map(
            decode_many, batches, len(batches) if total >= _PARALLEL_BYTES else 1
        )
        hidden = not console.is_terminal
        shown = track(results, "", len(batches), console=console, transient=True, disable=hidden)
        for at, (pixels, hashes, found) in enumerate(shown):
            faults.update({starts[at] + position: why for position, why in found.items()})
            yield pixels, repr(resizing.key).encode() * (at == 0) + hashes
        refuse_faults()

    refuse_faults()
    shape = (len(files), resizing.height, resizing.width, resizing.channels)
    names = files if isinstance(files[0], str) else stamps.hexdigest()
    return cached(digest([names, resizing.key]), stamps.hexdigest()[:12], shape, "u1", pieces)
