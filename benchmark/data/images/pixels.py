"""One image file as pixels of a fixed shape. Light to import, since each decoder process does."""

import hashlib
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

# Pillow hands EPS to Ghostscript, which would run code from a data file.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_BACKDROP = (128, 128, 128)  # Neither black nor white marks vanish on it.


@dataclass(frozen=True)
class Resizing:
    height: int
    width: int
    channels: int = 3
    # What becomes of another aspect ratio, in timm's words.
    crop: Literal["center", "squash", "border"] = "center"
    filter: Literal["bicubic", "bilinear"] = "bicubic"
    # The values of 16-bit images that become black and white. None if training had no such image.
    window: tuple[int, int] | None = None

    @property
    def key(self) -> tuple[Any, ...]:
        """What the cache, and the fingerprint of the data, know it by."""
        return astuple(self) if self.window else astuple(self)[:-1]

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width


def content_of(file: str | bytes) -> bytes:
    return file if isinstance(file, bytes) else Path(file).read_bytes()


def opened(content: bytes | str) -> Image.Image:
    Image.init()
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    return Image.open(source, formats=[each for each in _FORMATS if each in Image.OPEN])


def deep_pixels(content: bytes | str) -> NDArray[Any]:
    """All 16 bits of the pixels of an image that `is_deep`, turned upright."""
    with opened(content) as image, opened(content) as again:
        if image.mode.startswith("I"):
            return np.asarray(ImageOps.exif_transpose(image))
        # Pillow keeps only the high bytes of colour. Told the other byte order, it keeps the low.
        again.tile = [_with_other_byte_order(each) for each in again.tile]  # type: ignore[attr-defined]
        high, low = (np.asarray(ImageOps.exif_transpose(e))[..., :3] for e in (image, again))
        return high.astype(np.uint16) << 8 | low


def _raw_mode(tile: Any) -> str:
    return str(tile[3][0] if isinstance(tile[3], tuple) else tile[3])


def is_deep(image: Any) -> bool:
    """Whether the image has more than 8 bits a channel."""
    raw = _raw_mode(image.tile[0]) if image.format in ("PNG", "TIFF") and image.tile else ""
    return bool(image.mode.startswith("I") or re.fullmatch("RGBA?;16.", raw))


def _with_other_byte_order(tile: Any) -> Any:
    mode = _raw_mode(tile)
    order = sys.byteorder[0].upper() if mode.endswith("N") else mode[-1]
    other = mode[:-1] + ("L" if order == "B" else "B")
    arguments = (other, *tile[3][1:]) if isinstance(tile[3], tuple) else other
    return tile._replace(args=arguments)


def decode(content: bytes, resizing: Resizing) -> NDArray[np.uint8]:
    image, size = opened(content), (resizing.width, resizing.height)
    image.draft(None, (2 * max(size),) * 2)  # A large JPEG decodes far quicker at a smaller scale.
    if image.mode == "F":
        raise ValueError("its pixels are floats of unknown range")
    if is_deep(image):  # Pillow would clip 16 bits, not scale them.
        deep = deep_pixels(content)
        black, white = resizing.window or (0, 255 if deep.max() <= 255 else 65_535)
        scaled = (deep.astype(np.float32) - black) * (255 / (white - black))
        image = Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))
    else:
        ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, _BACKDROP), image.convert("RGBA")
        )
    image = image.convert("L" if resizing.channels == 1 else "RGB")
    if image.size != size:
        resample = Image.Resampling[resizing.filter.upper()]
        if resizing.crop == "border":
            image = ImageOps.pad(image, size, resample, color="gray")
        elif resizing.crop == "center":
            image = ImageOps.fit(image, size, resample)
        else:
            image = image.resize(size, resample)
    return np.asarray(image).reshape(resizing.height, resizing.width, resizing.channels)


def decode_many(
    files: Sequence[str | bytes], resizing: Resizing
) -> tuple[NDArray[np.uint8], bytes, dict[int, str]]:
    """The pixels, a hash of the files, and by position why any could not be read."""
    pixels = np.zeros((len(files), resizing.height, resizing.width, resizing.channels), np.uint8)
    hashes, faults = b"", {}
    for position, file in enumerate(files):
        try:
            content = content_of(file)
            hashes += hashlib.sha256(content).digest()
            pixels[position] = decode(content, resizing)
        except UnidentifiedImageError:
            faults[position] = "it is no image of a known format"
        except Exception as error:  # Pillow's decoders raise all kinds.
            faults[position] = str(error)
    return pixels, hashes, faults
