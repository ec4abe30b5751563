import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from sweeps.data import limits
from sweeps.errors import InputError
from sweeps.features.extraction import class_mean_images
from sweeps.spec.features import FeatureSpec
from tests.sweeps.running import extracted_features


@pytest.fixture
def save(tmp_path):
    def save_image(path, image, **options):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / path, **options)

    return save_image


@pytest.fixture
def folder(save, tmp_path):
    """Four dark images and four white ones, in many sizes and modes, among stray files."""
    save("set/dark/a_1.PNG", Image.new("L", (8, 12), 51))
    save("set/dark/a_2.bmp", Image.new("RGB", (20, 9), (51, 51, 51)))
    save("set/dark/b_1.png", Image.fromarray(np.full((8, 8), 51 * 257, np.uint16)))
    save("set/dark/more/b_2.jpg", Image.new("L", (600, 300), 51))
    save("set/light/a_3.png", Image.new("RGBA", (8, 8), (0, 0, 0, 0)))
    save("set/light/a_4.gif", Image.new("L", (8, 8), 255))
    save("set/light/c_1.tif", Image.new("1", (8, 8), 1))
    save("set/light/c_2.pgm", Image.new("I", (8, 8), 65535))
    save("set/.cache/x.png", Image.new("L", (8, 8)))
    for stray in (".DS_Store", "dark/Thumbs.db", "dark/._a_1.PNG"):
        (tmp_path / "set" / stray).write_bytes(b"\0")
    return "set"


def test_a_folder_of_mixed_images(load, folder):
    dataset = load(folder, group_pattern="(.*)_")
    assert (dataset.classes, dataset.y.tolist()) == (("dark", "light"), [0] * 4 + [1] * 4)
    assert dataset.groups.tolist() == [0, 0, 1, 1, 0, 0, 2, 2]
    assert all(part in " ".join(dataset.notes) for part in ("skipped 4 stray files", "Shrank 1 image"))
    extracted = extracted_features(dataset, FeatureSpec())
    assert extracted.steps == {"divide": 255, "resize": [32, 32], "scale": "none"}
    np.testing.assert_allclose(
        extracted.numbers / extracted.divisor, np.repeat([0.2, 1], 4)[:, None] * np.ones(1024), atol=1e-6
    )
    np.testing.assert_allclose(class_mean_images(dataset, np.arange(8)), np.ones((2, 8, 8)) * [[[0.2]], [[1]]], 1e-6)


def test_colours_can_be_kept(load, folder):
    dataset = load(folder, color=True)
    assert extracted_features(dataset, FeatureSpec(resize=[4, 5])).numbers.shape == (8, 60)
    assert class_mean_images(dataset, np.arange(8)).shape == (2, 8, 8)


def test_photographs_are_turned_upright(load, save):
    exif = Image.Exif()
    exif[0x0112] = 6
    save("set/a/1.jpg", Image.new("L", (8, 4)), exif=exif)
    save("set/b/1.jpg", Image.new("L", (4, 8)))
    assert load("set").image_shape == (8, 4)


def test_a_test_folder(load, save, folder):
    save("held/light/z.png", Image.new("L", (8, 8)))
    dataset = load(folder, test="held")
    assert (dataset.y[-1], dataset.file_index[-2:].tolist()) == (1, [0, -1])


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"label": 1}, "data.label does not apply"), ({"group_pattern": "a_"}, "does not match the name of .*b_1.png")],
)
def test_bad_keys(load, folder, keys, message):
    with pytest.raises(InputError, match=message):
        load(folder, **keys)


def test_a_broken_image_is_named(load, folder, tmp_path):
    path = tmp_path / "set/dark/more/b_2.jpg"
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(InputError, match=r"b_2\.jpg is truncated"):
        load(folder)


def test_a_huge_image_is_refused(load, folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_PIXELS", 100_000)
    with pytest.raises(InputError, match=r"b_2\.jpg is too large"):
        load(folder)


def test_arrays_of_colour_images(load):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), np.uint8)
    y = [0, 1, 0, 1]
    grey = load((pixels, y), color=False)
    assert (grey.image_shape, grey.pixel_range) == ((5, 6), 255)
    np.testing.assert_allclose(grey.numbers[0], np.ravel(Image.fromarray(pixels[0]).convert("L")), atol=0.51)
    channels_first = load((pixels.transpose(0, 3, 1, 2), y), color=True)
    np.testing.assert_array_equal(channels_first.numbers.reshape(pixels.shape), pixels)


@pytest.mark.parametrize(
    ("lowest", "highest", "divisor"),
    [(0, 1.0000001, 1), (-0.08, 1.1, 1), (-20, 280, 255), (0, 255.4, 255), (-3, 240, 255), (0, 16, 16), (-0.4, 2.8, 1)],
)
def test_pixels_that_overshoot_their_range_a_little_keep_it(lowest, highest, divisor, load):
    pixels = np.linspace(lowest, highest, 6 * 16).reshape(6, 16)
    assert load((pixels, np.arange(6) % 2), image_shape=[4, 4]).pixel_range == divisor


def test_float_files_that_overshoot_a_little_keep_their_white(tmp_path, load):
    for label, values in {"a": (-0.03, 0.5), "b": (0.5, 1.04)}.items():
        (tmp_path / "images" / label).mkdir(parents=True)
        Image.fromarray(np.array([values], np.float32)).save(tmp_path / "images" / label / "0.tif")
    np.testing.assert_allclose(np.ravel(load("images").images) / 255, [-0.03, 0.5, 0.5, 1.04], atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", ["png", "tif", "jpg"])
def test_an_image_is_turned_upright_whatever_its_other_tags(orientation, ending, tmp_path, load):
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(4, 6), dtype=np.uint8))
    sound = Image.Exif()
    sound[0x0112] = orientation
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"96")
    odd = b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 2, 0x0112, 3, 1, orientation) + resolution_as_text + bytes(4)
    for label, exif in {"a": sound, "b": sound if ending == "tif" else odd}.items():
        (tmp_path / "images" / label).mkdir(parents=True)
        picture.save(tmp_path / "images" / label / f"0.{ending}", exif=exif)
    with (tmp_path / "images" / "a" / f"0.{ending}").open("rb") as file:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    for image in load("images").images:
        np.testing.assert_array_equal(image, expected)


def test_all_images_that_cannot_be_read_are_named_at_once(tmp_path, load):
    for label in "ab":
        (tmp_path / "images" / label).mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / "images" / label / "sound.png")
        (tmp_path / "images" / label / "broken.png").write_text("no image")
    with pytest.raises(InputError, match=r"2 images cannot be read: .*a/broken.png.*b/broken.png"):
        load("images")
