"""Colours, depths, lists and trees of images."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

import sweeps
from sweeps.data import load_dataset
from sweeps.data.readers.images import in_colour, to_grey
from sweeps.errors import InputError
from sweeps.features.setting import FeatureSetting
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from tests.sweeps.data.samples import PIXELS, labels_of, png, save_folders
from tests.sweeps.running import extracted_features, spec_of, store

CLASSES = ["fork", "mug", "spoon"]
COLOURED = np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype=np.uint8)
ARRAYS = COLOURED, [0, 1] * 3


def save_each(root, images, extension="png"):
    for at, pixels in enumerate(images):
        (root / "ab"[at >= len(images) / 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / "ab"[at >= len(images) / 2] / f"{at}.{extension}")


def test_colour_stays_and_grey_stays_grey(load, tmp_path):
    grey_as_rgb = np.stack([PIXELS[:6]] * 3, axis=-1)
    save_each(tmp_path / "coloured", [*COLOURED[:5], PIXELS[5]])
    save_each(tmp_path / "grey", grey_as_rgb)
    np.testing.assert_array_equal(load("coloured").images, [*COLOURED[:5], grey_as_rgb[5]])
    np.testing.assert_array_equal(load("grey").images, PIXELS[:6])
    assert (load(ARRAYS).image_shape, load((grey_as_rgb, ARRAYS[1])).image_shape) == ((8, 8, 3), (8, 8))
    assert load("coloured", color=False).image_shape == (8, 8)


def test_hog_takes_grey_also_beside_a_setting_in_colour():
    grid = FeatureSpec(grid={"hog": [False, True]})
    (_, pixels), (_, hog) = grid.settings()
    dataset = load_dataset(DataSpec(source=ARRAYS), grid)
    assert FeatureSetting.of(dataset, pixels).n_features == 8 * 8 * 3
    alone = load_dataset(DataSpec(source=ARRAYS), hog)
    np.testing.assert_allclose(alone.numbers, to_grey(COLOURED).reshape(6, -1), rtol=1e-6)
    np.testing.assert_allclose(*(extracted_features(each, hog).numbers for each in (dataset, alone)), atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("uint16", 0, 4095), ("int32", 0, 255), ("int32", -1023, 1023), ("float32", 0, 255), ("float32", 0, 1)],
)
def test_deep_images_show_their_picture(load, tmp_path, dtype, black, white):
    save_each(tmp_path / "scans", (black + PIXELS[:4] / 255 * (white - black)).astype(dtype), "tif")
    dataset = load("scans")
    np.testing.assert_allclose(dataset.images, PIXELS[:4], atol=1)
    with dataset.image_files[0].open() as stream:
        np.testing.assert_allclose(np.asarray(in_colour(stream, 8, dataset.tones))[..., 0], PIXELS[0], atol=2)


def save_list(folder, name, images="my photos"):
    save_folders(folder / images, CLASSES, 3)
    (folder / name).parent.mkdir(exist_ok=True)
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*.png"))
    (folder / name).write_text("".join(f"{path.as_posix()} {CLASSES.index(path.parent.name)}\n" for path in paths))


@pytest.mark.parametrize("images", ["photos", "my photos", "my own photos"])
def test_a_list_of_images_may_have_spaces_in_its_paths(load, tmp_path, images):
    save_list(tmp_path, "list.txt", images)
    dataset = load("list.txt")
    assert (dataset.y.tolist(), len(dataset.images), dataset.warnings) == ([0, 0, 0, 1, 1, 1, 2, 2, 2], 9, [])


def test_a_list_in_another_folder_is_told_where_to_go(load, tmp_path):
    save_list(tmp_path, "lists/list.txt")
    with pytest.raises(InputError) as refused:
        load("lists/list.txt")
    folder = re.search("These start at (.+), so move the table there", str(refused.value))[1]
    assert len(load(shutil.move(tmp_path / "lists/list.txt", folder)).images) == 9


def test_flat_test_images_are_told_to_move_into_folders(load, tmp_path):
    save_folders(tmp_path / "set/train", CLASSES)
    (flat := tmp_path / "set/val").mkdir()
    for name in CLASSES:
        (flat / f"{name}.png").write_bytes(png(PIXELS[0]))
    (flat / "labels.txt").write_text("".join(f"{name}.png\t{name}\n" for name in CLASSES))
    with pytest.raises(InputError, match="Move the other images into one sub-folder for each class"):
        load("set/train", test="set/val/labels.txt")
    assert "set: left out the validation part, which has no labels." in load("set").notes
    for name in CLASSES:
        (flat / name).mkdir()
        (flat / f"{name}.png").rename(flat / name / "0.png")
    assert (load("set/train", test="set/val").file_index < 0).sum() == 3


@pytest.fixture
def tree(tmp_path):
    for domain in ("clay", "steel", "wood"):
        save_folders(tmp_path / "tree" / domain, CLASSES)
    (tmp_path / "tree/README.txt").write_text("Three materials")
    return tmp_path / "tree"


def test_a_tree_of_domains_and_classes_is_a_question_with_two_answers(load, tree):
    with pytest.raises(InputError, match=r'data.label = 0. For the second, end data.source with "/\*/"'):
        load("tree")
    assert set(labels_of(load("tree", label=0))) == {"clay", "steel", "wood"}
    with pytest.raises(InputError, match="ends with a slash"):
        load("tree/*")
    dataset = load("tree/*/", domain_by_file=True)
    assert (list(dataset.classes), dataset.domains.names) == (CLASSES, ["clay", "steel", "wood"])


def test_domains_may_share_one_held_out_test_set(tree, tmp_path):
    save_folders(tmp_path / "glass", CLASSES, 4)
    data = {"source": f"{tree}/*/", "test": str(tmp_path / "glass"), "domain_by_file": True}
    orders = {"count": "all", "curricula": ["searched"]}
    spec = spec_of("domain-order", ["online-logistic"], data, orders=orders, scoring={"every": "step"})
    results = sweeps.run(spec, tmp_path / "out", executor="serial", tracking=False)
    assert (results.domains, set(results.trials["status"])) == (["clay", "steel", "wood"], {"ok"})
    scores = results["domain_scores"].merge(results.curves, on=["trial_id", "step"])
    assert set(scores["n_test"]) == {12}
    np.testing.assert_allclose(scores["accuracy"], 1 - scores["error_all"])
    assert results.trials["avg_incremental_accuracy"].notna().all()
    assert results.trials[["forgetting", "backward_transfer", "forward_transfer"]].isna().all(axis=None)
    assert "forgets" not in (tmp_path / "out/report.html").read_text()


def test_the_customary_order_permutes_the_numbers_that_other_frameworks_give_folders(tmp_path):
    names = [str(number) for number in range(11)]
    save_folders(tmp_path / "numbered", names)
    orders = {"count": 0, "fixed": ["seed-1993"]}
    spec = spec_of("class-order", ["nearest-mean"], {"source": str(tmp_path / "numbered")}, orders=orders)
    expected = [sorted(names)[at] for at in np.random.RandomState(1993).permutation(11)]
    assert list(store(spec, tmp_path / "out").trials["class_order"][0]) == expected
