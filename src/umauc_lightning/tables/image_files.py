"""Images from folders."""

import logging
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.limits import MOST_IMAGE_PIXELS, require_memory

log = logging.getLogger(__name__)
_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_LITTER = (".", "~$", "__MACOSX", "Thumbs.db")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_DEFAULT_SIDE = 64


@dataclass(frozen=True)
class ImageFormat:
    """How files become (H, W, C) uint8 images.

    Attributes:
        crop, interpolation: the share of the shorter side that is kept, and how it is resized.
        levels: the values that stand for black and white in files of more than 8 bits.
        on_white: whether transparent parts become white. Otherwise they do so only where that saves a blank image.
    """

    height: int
    width: int
    channels: int
    crop: float = 1.0
    interpolation: str = "bicubic"
    levels: Sequence[float] | None = None
    on_white: bool = False


@dataclass(frozen=True)
class ImagePaths:
    """Image files that are yet to be read."""

    paths: Sequence[Path]

    @classmethod
    def among(cls, values: Any) -> "ImagePaths | None":
        """For a list or a column that holds nothing but the names of image files."""
        cells = values if isinstance(values, list | tuple) or getattr(values, "ndim", None) == 1 else ()
        are_names = all(isinstance(one, str | PathLike) and str(one).lower().endswith(_SUFFIXES) for one in cells)
        return cls([Path(one) for one in cells]) if len(cells) and are_names else None


def visible(paths: Iterator[Path], root: Path) -> list[Path]:
    """Sorted, and without the litter of operating systems and open spreadsheets."""
    return sorted(path for path in paths if not any(part.startswith(_LITTER) for part in path.relative_to(root).parts))


def find_images(folder: Path) -> list[Path]:
    files = [path for path in visible(folder.rglob("*"), folder) if path.is_file()]
    if not (images := [path for path in files if path.suffix.lower() in _SUFFIXES]):
        raise InputError(f"{folder} holds no images ({', '.join(_SUFFIXES)}).")
    if others := [path.name for path in files if path.suffix.lower() not in _SUFFIXES]:
        log.warning("%s: not images, so not read: %s.", folder, listing(others))
    return images


def choose_format(paths: Sequence[Path], side: int | None = None) -> ImageFormat:
    """Small images of one size stay as they are; others become squares. Grey stays grey."""
    sizes, whole, colour = set(), True, False
    extremes: list[float] = []
    for path in paths:
        with _opened(path) as image:
            colour |= image.mode == "LAB" or image.getbands()[0] not in "1LIF"
            if (pixels := _deep_pixels(image, path)) is not None:
                extremes += [float(pixels.min()), float(pixels.max())]
                whole &= image.mode != "F"
            sizes.add(_upright(image).size if max(image.size) <= _DEFAULT_SIDE else image.size)
    largest = max(map(max, sizes))
    width, height = (side or min(largest, _DEFAULT_SIDE),) * 2
    if side is None and len(sizes) == 1 and largest <= _DEFAULT_SIDE:
        width, height = sizes.pop()
    levels = _levels(min(extremes), max(extremes), whole) if extremes else None
    return ImageFormat(height, width, 3 if colour else 1, levels=levels, on_white=True)


def _levels(low: float, high: float, whole: bool) -> tuple[float, float]:
    """One scale for all the files, so that their brightness can still be compared."""
    if low < 0 or not (whole or high <= 255):
        return low, max(high, low + 1e-30)
    return 0, 1 if high <= 1 else 2 ** max(8, int(high).bit_length())


def read_images(paths: Sequence[Path], form: ImageFormat) -> np.ndarray:
    """(N, H, W, C) uint8: upright, and cropped about the centre to the form's shape."""
    require_memory(len(paths) * form.height * form.width * form.channels, f"Holding {len(paths):,} images")
    images = np.empty((len(paths), form.height, form.width, form.channels), dtype=np.uint8)

    def read(index: int) -> None:
        with _opened(paths[index]) as file:
            images[index] = in_format(_in_8_bits(file, form, paths[index]), form)

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
        list(pool.map(read, range(len(paths))))
    return images


def in_format(image: Image.Image, form: ImageFormat) -> np.ndarray:
    """(H, W, C) uint8."""
    resample, bleed = Image.Resampling[form.interpolation.upper()], (1 - form.crop) / 2
    fitted = ImageOps.fit(_opaque(image, form), (form.width, form.height), resample, bleed)
    return np.asarray(fitted).reshape(form.height, form.width, form.channels)


def _upright(image: Image.Image) -> Image.Image:
    """Turned by a copy that has no other EXIF tag: Pillow writes them back, and fails at one that is mistyped."""
    plain = image.convert("RGB" if image.mode == "LAB" else image.mode)
    plain.info = {key: value for key, value in image.info.items() if key == "transparency"}
    with suppress(SyntaxError, ValueError, struct.error):  # Tags that cannot be read at all.
        plain.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation)
    return ImageOps.exif_transpose(plain)


def _deep_pixels(image: Image.Image, path: Path) -> np.ndarray | None:
    """Of an image that is not loaded yet, if it has more than 8 bits."""
    if image.mode[0] in "IF":
        return np.nan_to_num(np.asarray(_upright(image), dtype=float), posinf=0, neginf=0)
    if not (raw := re.search(r"(RGB[AX]?;16)([BLN])", str(getattr(image, "tile", "")))):
        return None
    # Pillow keeps only a colour's high byte. Told that the bytes are in the other order, it gives the low one.
    other = raw[1] + ("L" if raw[2] == "B" else "B")
    with Image.open(path) as low:
        tiles: list[Any] = low.tile
        low.tile = [one._replace(args=other if one.args == raw[0] else (other, *one.args[1:])) for one in tiles]
        return (256.0 * np.asarray(_upright(image)) + np.asarray(_upright(low)))[..., :3]


def _in_8_bits(image: Image.Image, form: ImageFormat, path: Path) -> Image.Image:
    if (pixels := _deep_pixels(image, path)) is None:
        return _upright(image)
    low, high = form.levels or (0, 2**16 if image.mode != "F" else 1 if pixels.max() <= 1 else 256)
    scaled = (256 * (pixels - low) / (high - low)).clip(0, 255).astype(np.uint8)
    if form.levels is None and np.ptp(pixels) and not np.ptp(scaled):
        raise InputError(f"{path} would be blank on the model's scale, {low} to {high}. Fit on images like it.")
    return Image.fromarray(np.dstack([scaled, np.asarray(_upright(image))[..., 3]]) if image.mode == "RGBA" else scaled)


def _opaque(image: Image.Image, form: ImageFormat) -> Image.Image:
    flat = image.convert(_MODES[form.channels])
    has_alpha = form.channels in (1, 3) and ("A" in image.getbands() or "transparency" in image.info)
    if has_alpha and (form.on_white or flat.getcolors(1)):
        for ground in ("white", "black"):  # White ink needs the second.
            backdrop = Image.new("RGBA", image.size, ground)
            flat = Image.alpha_composite(backdrop, image.convert("RGBA")).convert(flat.mode)
            if not flat.getcolors(1):
                break
    return flat


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_IMAGE_PIXELS:
                raise InputError(f"{path} is larger than the limit of {MOST_IMAGE_PIXELS:,} pixels.")
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not an image that can be read: {error}.") from error
