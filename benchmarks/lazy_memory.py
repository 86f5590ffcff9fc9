"""Peak memory of whole commands on a data set, and on one ten times as large. Linux only; needs the `timm` extra."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks import harness

ROOT = Path(__file__).parents[1]
COUNTS, SIDE = (2_000, 20_000), 128
TINY_NETWORK = "test_resnet"  # With random weights, since only memory is measured.


class Noise(torch.utils.data.Dataset):
    """Images that are made as they are asked for. Those of the odd class are brighter."""

    def __init__(self, count: int) -> None:
        self.targets = np.arange(count) % 2

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        label = self.targets[index]
        return np.random.default_rng(index).integers(200 + 50 * label, size=(SIDE, SIDE, 3), dtype=np.uint8), label


def main() -> None:
    options = harness.arguments(__doc__, rounds=1)
    paths = os.pathsep.join([str(ROOT), str(ROOT / "src")])
    environment = os.environ | {"OMP_NUM_THREADS": str(options.threads), "PYTHONPATH": paths}
    gigabytes: dict[str, dict[int, float]] = {}
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            _write_data(Path(scratch), count)
            for name, command in _commands(Path(scratch), options.overrides).items():
                peak = harness.measure_python(command, environment)[1]
                gigabytes.setdefault(name, {})[count] = peak
                print(f"{name}, {count:,} images: {peak:.2f} GB", flush=True)
    ratios = {name: peaks[COUNTS[1]] / peaks[COUNTS[0]] for name, peaks in gigabytes.items()}
    print(json.dumps(ratios, indent=2))
    harness.save("lazy_memory", options, {"side": SIDE, "peak_gigabytes": gigabytes, "ratios": ratios})


def _commands(folder: Path, overrides: list[str]) -> dict[str, list[str]]:
    train = ["-m", "umauc_lightning.train", f"--config-dir={folder}", "backbone=linear", "method=umauc_adamw"]
    train += ["epochs=1", "progress=false", f"output_dir={folder}/runs", *overrides]
    files = ["dataset=image_folder", f"dataset.root={folder}/photos", f"dataset.image_size={SIDE}"]
    files.append("dataset.positives=[class1]")
    fit = ["fit", f"{folder}/photos", f"--order={folder}/order.txt", "--most-positive=first", f"--out={folder}/model"]
    frozen = [f"--backbone=timm:{TINY_NETWORK}", f"--weights={folder}/weights.pt", f"--image-size={SIDE}"]
    return {
        "arrays": [*train, f"dataset.file={folder}/images.npz"],
        "a folder": [*train, *files],
        "a Dataset": [*train, "dataset=noise"],
        "umauc fit on a folder, with a backbone": [*harness.UMAUC, *fit, *frozen],
    }


def _write_data(folder: Path, count: int) -> None:
    import timm

    images, classes = (np.array(part) for part in zip(*(Noise(count)[index] for index in range(count)), strict=True))
    cut = count * 3 // 4
    np.savez(
        folder / "images.npz", x_train=images[:cut], y_train=classes[:cut], x_test=images[cut:], y_test=classes[cut:]
    )
    for index, (pixels, label) in enumerate(zip(images, classes, strict=True)):
        (parent := folder / "photos" / f"class{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(parent / f"{index}.jpg")
    (folder / "order.txt").write_text("class1\nclass0\n")
    torch.save(timm.create_model(TINY_NETWORK).state_dict(), folder / "weights.pt")
    sizes = {"train": cut, "test": count - cut}
    parts = {part: {"_target_": "benchmarks.lazy_memory.Noise", "count": size} for part, size in sizes.items()}
    (folder / "dataset").mkdir()
    config = {"_target_": "umauc_lightning.simulation.datasets.from_datasets"} | parts
    (folder / "dataset" / "noise.yaml").write_text(json.dumps(config))


if __name__ == "__main__":
    main()
