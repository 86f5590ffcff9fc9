"""Images from folders."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.limits import MOST_IMAGE_PIXELS, MOST_IMAGE_SIDE, require_memory

log = logging.getLogger(__name__)
_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_DEFAULT_SIDE = 64


class ImageFormat(NamedTuple):
    height: int
    width: int
    channels: int


def visible(paths: Iterator[Path], root: Path) -> list[Path]:
    """Sorted, and without the litter of operating systems and open spreadsheets."""

    def is_litter(path: Path) -> bool:
        return any(part.startswith((".", "~$", "__MACOSX", "Thumbs.db")) for part in path.relative_to(root).parts)

    return sorted(path for path in paths if not is_litter(path))


def find_images(folder: Path) -> list[Path]:
    files = [path for path in visible(folder.rglob("*"), folder) if path.is_file()]
    if others := [path.name for path in files if path.suffix.lower() not in _SUFFIXES]:
        log.warning("%s: not images, so not read: %s.", folder, listing(others))
    if len(others) == len(files):
        raise InputError(f"{folder} holds no images ({', '.join(_SUFFIXES)}).")
    return [path for path in files if path.suffix.lower() in _SUFFIXES]


def choose_format(paths: Sequence[Path], side: int | None, colour: bool = False) -> ImageFormat:
    """Small images of one size stay as they are; others become squares. Grey stays grey."""
    if side is not None and not 1 <= side <= MOST_IMAGE_SIDE:
        raise InputError(f"--image-size must be from 1 to {MOST_IMAGE_SIDE}; got {side}.")
    sizes = set()
    for path in paths:
        with _opened(path) as image:
            sizes.add(image.size)
            colour |= image.getbands()[0] not in "1LIF"
    largest = max(map(max, sizes))
    width, height = (side or min(largest, _DEFAULT_SIDE),) * 2
    if side is None and len(sizes) == 1 and largest <= _DEFAULT_SIDE:
        width, height = sizes.pop()
    return ImageFormat(height, width, 3 if colour else 1)


def read_images(paths: Sequence[Path], form: ImageFormat) -> np.ndarray:
    """(N, H, W, C) uint8: upright, and cropped about the centre to the form's shape."""
    require_memory(len(paths) * form.height * form.width * form.channels, f"Holding {len(paths):,} images")
    images = np.empty((len(paths), form.height, form.width, form.channels), dtype=np.uint8)

    def read(index: int) -> None:
        with _opened(paths[index]) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):  # convert() would clip 16 bits to 8, not scale them.
                image = Image.fromarray((np.asarray(image).clip(0, 65_535) >> 8).astype(np.uint8))
            image = ImageOps.fit(image.convert(_MODES[form.channels]), (form.width, form.height))
            images[index] = np.asarray(image).reshape(images.shape[1:])

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
        list(pool.map(read, range(len(paths))))
    return images


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = InputError(f"{path} is larger than the limit of {MOST_IMAGE_PIXELS:,} pixels.")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_IMAGE_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path} is not an image that can be read: {error}.") from error
