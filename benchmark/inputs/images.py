"""Image files, decoded once and in parallel into the cache."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, replace

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from dat_bench.errors import UsageError
from dat_bench.hashing import digest
from dat_bench.inputs.cache import Inputs, cached
from dat_bench.inputs.pixels import Framing, decode_many, opened
from dat_bench.parallel import spread

_SAMPLED = 200
_FILES_AT_ONCE = 256
# Below this, starting processes costs more than they save.
_PARALLEL_BYTES = 4_000_000
_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)
_MOST_FAULTS_SHOWN = 5


def fitted(files: list[str], largest: Framing) -> Framing:
    """No larger than the images themselves, as an even sample of them shows."""
    sizes = set()
    for file in files[:: -(-len(files) // _SAMPLED)]:
        with suppress(Exception), opened(file) as image:  # Decoding names a bad file.
            turned = image.getexif().get(_ORIENTATION) in _TURNED
            sizes.add(image.size if turned else image.size[::-1])
    if len(sizes) == 1 and max(size := min(sizes)) <= largest.height:
        return replace(largest, height=size[0], width=size[1])
    side = min(largest.height, max(map(min, sizes), default=largest.height))
    return replace(largest, height=side, width=side)


def decoded(files: list[str], framing: Framing, where: Callable[[int], str]) -> Inputs:
    stamps, total, faults = hashlib.sha256(), 0, {}
    for position, file in enumerate(files):
        try:
            about = os.stat(file)  # noqa: PTH116 - pathlib is slow in bulk
        except (OSError, ValueError):
            faults[position] = "there is no such file"
            continue
        # The change time moves even where a tool puts the modification time back.
        stamps.update(b"%d %d %d " % (about.st_size, about.st_mtime_ns, about.st_ctime_ns))
        total += about.st_size

    def refuse_faults() -> None:
        if faults:
            places = ((where(at), files[at], why) for at, why in faults.items())
            lines = [
                f"{place}{'' if file.endswith(place) else f' ({file})'}: {why}"
                for place, file, why in places
            ]
            raise UsageError(
                f"{len(faults):,} of {len(files):,} images cannot be read. Replace or remove them:"
                + "".join(f"\n  {line}" for line in lines[:_MOST_FAULTS_SHOWN])
            )

    def pieces() -> Iterator[tuple[NDArray[np.uint8], bytes]]:
        starts = range(0, len(files), _FILES_AT_ONCE)
        batches = [(files[at : at + _FILES_AT_ONCE], framing) for at in starts]
        console = Console(stderr=True, quiet=total < _PARALLEL_BYTES)
        console.print(f"Decoding {len(files):,} images, once.", highlight=False)
        results = spread(decode_many, batches, len(batches) if total >= _PARALLEL_BYTES else 1)
        hidden = not console.is_terminal
        shown = track(results, "", len(batches), console=console, transient=True, disable=hidden)
        for at, (pixels, hashes, found) in enumerate(shown):
            faults.update({starts[at] + position: why for position, why in found.items()})
            yield pixels, repr(astuple(framing)).encode() * (at == 0) + hashes
        refuse_faults()

    refuse_faults()
    shape = (len(files), framing.height, framing.width, framing.channels)
    return cached(digest([files, astuple(framing)]), stamps.hexdigest()[:12], shape, "u1", pieces)
