import base64
import io
import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, umauc
from umauc_lightning import UmAUCRanker, load
from umauc_lightning.model import images as image_stores
from umauc_lightning.tables.image_files import ImageFormat, read_images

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


def test_image_folders_from_fit_to_predict(bags, images):
    write_folders("photos", *bags)
    Path("photos/many/.DS_Store").touch()
    result = umauc("fit", "photos", *ORDER, "--epochs=6", "--method=umauc_plus")
    assert "there is a signal" in result.text
    write_folders("audit", images.x_test[..., 0], np.where(images.y_test % 2, "odd", "even"))
    assert umauc("evaluate", "model", "audit", "--positive=odd").code == 0
    expected = roc_auc_score(images.y_test % 2, load("model").decision_function(images.x_test))
    assert json.loads(Path("evaluation/evaluation.json").read_text())["auc"] == pytest.approx(expected, abs=1e-4)
    assert expected > 0.9
    assert umauc("predict", "model", "audit").code == 0
    assert pd.read_csv("scores.csv")["file"][0].startswith("even/")


def test_arrays_in_one_file_or_one_for_each_group(bags, images):
    shape = (-1, 64)
    rows, names = bags[0].reshape(shape), bags[1]
    np.savez("all.npz", x=rows, group=names)
    for name in set(names):
        np.savez(f"{name}.npz", rows[names == name])
    np.savez("new.npz", x=images.x_test.reshape(shape), key=np.arange(len(images.x_test)) + 7)
    for files in (["all.npz"], ["many.npz", "some.npz", "few.npz"]):
        result = umauc("fit", *files, *ORDER, "--epochs=3", "--overwrite")
        assert result.code == 0, result.text
        assert umauc("predict", "model", "new.npz", "--id=key").code == 0
        assert pd.read_csv("scores.csv")["key"][0] == 7
        assert roc_auc_score(images.y_test % 2, pd.read_csv("scores.csv")["score"]) > 0.85


@pytest.mark.parametrize(
    ("name", "method"),
    [("torchvision:shufflenet_v2_x0_5", "auto"), pytest.param("timm:test_resnet", "umauc", marks=pytest.mark.release)],
)
def test_a_pretrained_backbone_is_saved_within_the_model(bags, name, method):
    library, _, model = name.partition(":")
    torch.manual_seed(0)
    network = (
        import_module("timm").create_model(model)
        if library == "timm"
        else import_module("torchvision.models").get_model(model)
    )
    torch.save(network.state_dict(), "weights.pt")
    write_folders("photos", bags[0][:150], bags[1][:150])
    flags = [f"--backbone={name}", "--weights=weights.pt", "--image-size=32", "--epochs=2", f"--method={method}"]
    result = umauc("fit", "photos", *ORDER, *flags)
    assert result.code == 0, result.text
    Path("weights.pt").unlink()
    assert umauc("predict", "model", "photos").code == 0
    # The percentiles come from features computed once, and the scores from the whole saved network.
    np.testing.assert_allclose(np.sort(pd.read_csv("scores.csv")["percentile"]), np.linspace(0, 100, 150), atol=2)


def test_an_array_of_images_learns_from_labels_too(bags, images):
    np.savez("all.npz", x=bags[0][:90], group=bags[1][:90])
    assert "Images: 8×8" in umauc("fit", "all.npz", *ORDER, "--epochs=1", "--method=umauc").text
    rank = pd.Series(bags[1][:500]).map({"many": 3, "some": 2, "few": 1})
    labels = np.where(rank.index < 100, images.y_train[:500] % 2, np.nan)
    ranker = UmAUCRanker(epochs=4, random_state=0).fit(bags[0][:500], rank, labels=labels)
    assert (ranker.summary_["verdict"], ranker.summary_["test"]) == ("signal", "labels")
    assert roc_auc_score(images.y_test % 2, ranker.predict_proba(images.x_test[..., 0])[:, 1]) > 0.75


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
    assert_refused(umauc("fit", "photos", *ORDER, "--backbone=torchvision:nothing"), "nothing")
    Path("photos/few/broken.jpg").write_text("not a picture")
    assert_refused(umauc("fit", "photos", *ORDER), "broken.jpg")
    np.savez("objects.npz", x=bags[0], group=bags[1].astype(object))
    assert_refused(umauc("fit", "objects.npz", *ORDER), "plain arrays")
    monkeypatch.setattr("umauc_lightning.tables.image_files.MOST_IMAGE_PIXELS", 63)
    assert_refused(umauc("fit", "photos", *ORDER), "limit of 63 pixels")


@pytest.mark.release
def test_photographs_pass_in_a_stream_and_arrays_get_the_preprocessing_of_files(bags, monkeypatch):
    torch.manual_seed(0)
    torch.save(
        {"state_dict": import_module("timm").create_model("test_resnet", num_classes=2).state_dict(), "epoch": 3},
        "weights.pt",
    )
    pictures, rate = bags[0][:100] * 15, pd.Series(bags[1][:100]).map({"many": 3, "some": 2, "few": 1})
    write_folders("photos", pictures, ["<all>"] * 100)
    files, taken = sorted(Path("photos/<all>").iterdir()), []
    monkeypatch.setattr(
        image_stores, "read_images", lambda paths, form: taken.append(len(paths)) or read_images(paths, form)
    )
    options = {"backbone": "timm:test_resnet", "backbone_weights": "weights.pt", "epochs": 1, "random_state": 0}
    options["show_examples"] = True
    from_files, from_arrays = (UmAUCRanker(**options, image_size=32).fit(x, rate) for x in (files, pictures))
    assert max(taken) <= 32
    scores = from_files.decision_function(files)
    np.testing.assert_allclose(from_arrays.decision_function(pictures), scores, atol=1e-4)
    assert from_arrays.model_.encoder.encode(np.zeros((2, 50, 70, 3), np.uint8)).shape == (2, 32, 32, 3)
    with pytest.raises(ValueError, match="looks like one colour image"):
        from_arrays.decision_function(np.zeros((50, 70, 3), np.uint8))
    from_files.save("model")
    assert umauc("predict", "model", files[0]).code == 0
    assert pd.read_csv("scores.csv").score.item() == pytest.approx(scores[0], abs=1e-4)
    highest, lowest = (from_files.summary_["images"][end][0] for end in ("highest", "lowest"))
    assert [highest["name"], lowest["name"]] == [
        f"<all>/{files[row].name}" for row in (scores.argmax(), scores.argmin())
    ]
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(highest["thumbnail"]))), float)
    assert np.abs(shown - from_files.model_.encoder.encode([files[scores.argmax()]])[0].numpy()).mean() < 5
    from_files.report("report.html")
    page = Path("report.html").read_text()
    assert "<code>timm:test_resnet</code>" in page
    assert page.count("data:image/jpeg") == page.count("&lt;all&gt;/") == 16
