"""The JSON Schema accepts the specs that a sweep accepts, and refuses mistakes."""

import json
import tomllib

import jsonschema
import pytest

from sweeps.errors import InputError
from sweeps.spec import presets
from sweeps.spec.loading import load_spec
from tests.manual import PAGES, ROOT, blocks
from tests.sweeps.running import command

SPEC = {"kind": "class-order", "data": {"source": "digits"}, "learners": ["nearest-mean"]}


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(command("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def changed(line):
    return SPEC | {key: SPEC[key] | new if key == "data" else new for key, new in tomllib.loads(line).items()}


def test_every_preset_and_example_passes(validator):
    texts = [presets.text(name) for name in presets.names()]
    texts += [file.read_text("utf-8") for file in ROOT.glob("examples/*.toml")]
    for text in texts:
        validator.validate(tomllib.loads(text))


def test_every_spec_of_the_manual_passes(validator):
    specs = [tomllib.loads(block) for page in PAGES for language, block in blocks(page) if language == "toml"]
    assert len(specs) > 20
    for spec in specs:
        whole = spec if "kind" in spec else SPEC | spec
        validator.validate(whole)
        load_spec(whole)


@pytest.mark.parametrize(
    "line",
    [
        'data = { drop = "date", columns = 3, classes = ["a", 2], missing_values = -999, separator = "tab" }',
        'data = { source = ["a.csv", "b.csv"], test = "c.csv", image_shape = 8 }',
        "features = { hog = true, pca = false, divide = false, resize = [8, 6] }",
        "features = { hog.cell = 4, pca = 0, grid.hog.orientations = [9, 17] }",
        'learners = [{ type = "er", depends_on = "a", grid.module_params.depth = [2], tune.alpha = [1] }]',
        "bounds.k = 3",
        'orders = { count = "all", fixed = ["seed-1993", [1, 0]], early_stop = {} }',
    ],
)
def test_a_short_form_passes_both(validator, line):
    validator.validate(changed(line))
    assert load_spec(changed(line)).spec.kind == "class-order"


@pytest.mark.parametrize(
    "line",
    [
        "orders.cuont = 3",
        "seeed = 1",
        'data.lable = "y"',
        "features.hog.cells = 4",
        'learners = [{ type = "er", replays = 3 }]',
        'kind = "class_order"',
        'orders.count = "many"',
        "orders.repeats = 0",
        "features.pca = true",
        "scoring.prequential = true",
        "stages.trials = 3",
    ],
)
def test_a_mistake_fails_both(validator, line):
    assert not validator.is_valid(changed(line))
    with pytest.raises(InputError):
        load_spec(changed(line))


def test_every_key_is_described(validator):
    tables = validator.schema["$defs"].values()
    assert [key for table in tables for key, rule in table["properties"].items() if "description" not in rule] == []
