import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from PIL import Image
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, umauc
from umauc_lightning import load
from umauc_lightning.readers.image_files import ImageFormat, read_images

ORDER = ["--order=order.txt", "--most-positive=first"]


@pytest.fixture
def bags(images):
    """Digits and the name of each one's group, where `many` has the most odd ones."""
    Path("order.txt").write_text("many\nsome\nfew\n")
    rng = np.random.default_rng(0)
    place = rng.choice(3, len(images.y_train), p=[0.6, 0.33, 0.07])
    return images.x_train[..., 0], np.array(["many", "some", "few"])[np.where(images.y_train % 2, place, 2 - place)]


def write_folders(root, pictures, names):
    for index, (picture, name) in enumerate(zip(pictures, names, strict=True)):
        Path(root, name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(Path(root, name, f"{index:04d}.png"))


def test_image_folders_from_fit_to_export(bags, images):
    write_folders("photos", *bags)
    Path("photos/many/.DS_Store").touch()
    result = umauc("fit", "photos", *ORDER, "--epochs=12")
    assert "there is a signal" in result.text
    write_folders("audit", images.x_test[..., 0], np.where(images.y_test % 2, "odd", "even"))
    assert umauc("evaluate", "model", "audit", "--positive=odd").code == 0
    expected = roc_auc_score(images.y_test % 2, load("model").decision_function(images.x_test))
    assert json.loads(Path("evaluation/evaluation.json").read_text())["auc"] == pytest.approx(expected, abs=1e-4)
    assert expected > 0.9
    assert umauc("predict", "model", "audit").code == 0
    assert pd.read_csv("scores.csv")["file"][0].startswith("even/")
    assert "uint8, N×8×8×1" in umauc("export", "model").text


@pytest.mark.parametrize("shape", [(-1, 64), (-1, 8, 8)])
def test_arrays_in_one_file_or_one_for_each_group(bags, images, shape):
    rows, names = bags[0].reshape(shape), bags[1]
    np.savez("all.npz", x=rows, group=names)
    for name in set(names):
        np.savez(f"{name}.npz", rows[names == name])
    np.savez("new.npz", x=images.x_test.reshape(shape), key=np.arange(len(images.x_test)) + 7)
    for files in (["all.npz"], ["many.npz", "some.npz", "few.npz"]):
        result = umauc("fit", *files, *ORDER, "--epochs=8", "--method=umauc", "--overwrite")
        assert result.code == 0, result.text
        assert umauc("predict", "model", "new.npz", "--id=key").code == 0
        assert pd.read_csv("scores.csv")["key"][0] == 7
        assert roc_auc_score(images.y_test % 2, pd.read_csv("scores.csv")["score"]) > 0.85


@pytest.mark.parametrize("name", ["torchvision:shufflenet_v2_x0_5", "timm:test_resnet"])
def test_a_pretrained_backbone_is_saved_within_the_model(bags, name):
    library, _, model = name.partition(":")
    torch.manual_seed(0)
    network = (timm.create_model if library == "timm" else torchvision.models.get_model)(model)
    torch.save(network.state_dict(), "weights.pt")
    write_folders("photos", bags[0][:150], bags[1][:150])
    flags = [f"--backbone={name}", "--weights=weights.pt", "--image-size=32", "--epochs=2", "--method=umauc"]
    result = umauc("fit", "photos", *ORDER, *flags)
    assert result.code == 0, result.text
    Path("weights.pt").unlink()
    assert umauc("predict", "model", "photos").code == 0
    # The percentiles come from features computed once, and the scores from the whole saved network.
    np.testing.assert_allclose(np.sort(pd.read_csv("scores.csv")["percentile"]), np.linspace(0, 100, 150), atol=2)


def test_photos_are_read_upright_and_sixteen_bits_are_scaled():
    picture = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save("turned.png", exif=turned)
    Image.fromarray(picture.astype(np.uint16) * 257).save("deep.png")
    for found in read_images([Path("turned.png"), Path("deep.png")], ImageFormat(4, 6, 1)):
        np.testing.assert_array_equal(found[..., 0], picture)


def test_bad_images_and_arrays_are_named(bags, monkeypatch):
    write_folders("photos", bags[0][:60], bags[1][:60])
    assert_refused(umauc("fit", "photos", *ORDER, "--image-size=5000"), "1024")
    assert_refused(umauc("fit", "photos", *ORDER, "--backbone=timm:nothing"), "no model called")
    Path("photos/few/broken.jpg").write_text("not a picture")
    assert_refused(umauc("fit", "photos", *ORDER), "broken.jpg")
    np.savez("objects.npz", x=bags[0], group=bags[1].astype(object))
    assert_refused(umauc("fit", "objects.npz", *ORDER), "plain arrays")
    monkeypatch.setattr("umauc_lightning.readers.image_files.MOST_IMAGE_PIXELS", 63)
    assert_refused(umauc("fit", "photos", *ORDER), "limit of 63 pixels")
