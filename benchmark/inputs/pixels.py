"""One image file as pixels of a fixed shape. Light to import, since each decoder process does."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

# Pillow hands EPS to Ghostscript, which would run code from a data file.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_BACKDROP = (128, 128, 128)  # Neither black nor white marks vanish on it.


@dataclass(frozen=True)
class Framing:
    height: int
    width: int
    channels: int = 3
    # What becomes of another aspect ratio, in timm's words.
    crop: Literal["center", "squash", "border"] = "center"
    filter: Literal["bicubic", "bilinear"] = "bicubic"

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width


def opened(content: bytes | str) -> Image.Image:
    Image.init()
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    return Image.open(source, formats=[each for each in _FORMATS if each in Image.OPEN])


def decode(content: bytes, framing: Framing) -> NDArray[np.uint8]:
    image, size = opened(content), (framing.width, framing.height)
    image.draft(None, (2 * max(size),) * 2)  # A large JPEG decodes far quicker at a smaller scale.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        raise ValueError("its pixels are floats of unknown range")
    if image.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, _BACKDROP), image.convert("RGBA")
        )
    image = image.convert("L" if framing.channels == 1 else "RGB")
    if image.size != size:
        resample = Image.Resampling[framing.filter.upper()]
        if framing.crop == "border":
            image = ImageOps.pad(image, size, resample, color="gray")
        elif framing.crop == "center":
            image = ImageOps.fit(image, size, resample)
        else:
            image = image.resize(size, resample)
    return np.asarray(image).reshape(framing.height, framing.width, framing.channels)


def decode_many(
    files: list[str], framing: Framing
) -> tuple[NDArray[np.uint8], bytes, dict[int, str]]:
    """The pixels, a hash of the files, and by position why any could not be read."""
    pixels = np.zeros((len(files), framing.height, framing.width, framing.channels), np.uint8)
    hashes, faults = b"", {}
    for position, file in enumerate(files):
        try:
            content = Path(file).read_bytes()
            hashes += hashlib.sha256(content).digest()
            pixels[position] = decode(content, framing)
        except UnidentifiedImageError:
            faults[position] = "it is no image of a known format"
        except Exception as error:  # Pillow's decoders raise all kinds.
            faults[position] = str(error)
    return pixels, hashes, faults
