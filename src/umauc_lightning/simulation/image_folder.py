"""A folder of images for each class, read as training goes."""

import zlib
from pathlib import Path

import numpy as np

from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.images import ImageFiles
from umauc_lightning.simulation.datasets import SampleSet, digest, text_bytes
from umauc_lightning.simulation.store import DataStore
from umauc_lightning.tables.image_files import choose_format, find_images, visible
from umauc_lightning.tables.limits import require_image_size

_TEST_FOLDERS = ("test", "val", "valid", "validation")


def load(store: DataStore, root: str | None, image_size: int | None) -> SampleSet:
    """``root`` holds ``train`` and ``test``, each with the classes; or the classes, and a quarter is for testing."""
    if root is None or not (folder := Path(str(root)).expanduser()).is_dir():
        raise InputError(f"dataset.root must name a folder of images; got {root}.")
    require_image_size("dataset.image_size", image_size)
    test_folder = next((folder / name for name in _TEST_FOLDERS if (folder / name).is_dir()), None)
    if (folder / "train").is_dir() and test_folder is not None:
        train, test = _labelled_files(folder / "train"), _labelled_files(test_folder)
    else:
        everything = _labelled_files(folder)
        train, test = everything[len(everything) // 4 :], everything[: len(everything) // 4]
    names, files = sorted({name for _, name in train + test}), [path for path, _ in train + test]
    if len(names) < 2:
        raise InputError(f"{folder} must hold a folder of images for each class, and has only {listing(names)}.")
    form, ids = choose_format(files, image_size), {name: index for index, name in enumerate(names)}
    x_train, x_test = (ImageFiles([path for path, _ in part], form) for part in (train, test))
    y_train, y_test = (np.array([ids[name] for _, name in part], int) for part in (train, test))
    listed = "\n".join(f"{path.relative_to(folder).as_posix()} {zlib.crc32(path.read_bytes())}" for path in files)
    return SampleSet(x_train, y_train, x_test, y_test, class_names=names, contents=digest(text_bytes(listed)))


def _labelled_files(folder: Path) -> list[tuple[Path, str]]:
    """In a fixed shuffle, or a sample's index would give its class away."""
    classes = [path for path in visible(folder.iterdir(), folder) if path.is_dir()]
    files = [(path, parent.name) for parent in classes for path in find_images(parent)]
    return [files[index] for index in np.random.default_rng(0).permutation(len(files))]
