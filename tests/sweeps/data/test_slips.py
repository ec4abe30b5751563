"""Tables with a slip or a habit of their makers. Each is read rightly, or refused with advice that is followed here."""

import json
import re
import tomllib

import numpy as np
import pytest

from sweeps.data import split_rows
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec
from tests.sweeps.data.samples import FRAME, X, Y, assert_is_the_table, labels_of

CSV = FRAME.to_csv(index=False)


def test_negatives_in_brackets_are_numbers(load_text):
    text = FRAME.assign(width=[f"({-x})" if x < 0 else x for x in X[:, 0] - 1]).to_csv(index=False)
    np.testing.assert_allclose(load_text(text).numbers[:, 0], X[:, 0] - 1)


def test_numbers_in_another_dress_are_not_taken_for_categories(load_text):
    with pytest.raises(InputError, match="is not a number"):
        load_text(FRAME.assign(width=[f"<{at}.5" for at in range(12)]).to_csv(index=False))


def test_infinity_is_missing_as_the_file_writes_it(load_text):
    dataset = load_text(CSV.replace(str(X[3, 0]), "Infinity"), missing_values=["Infinity"])
    assert np.argwhere(np.isnan(dataset.numbers)).tolist() == [[3, 0]]


def test_a_label_before_a_score_is_a_question(load_text):
    text = FRAME.assign(score=[7, 8, 9, 8] * 3).to_csv(index=False, header=False)
    with pytest.raises(InputError, match=r"Set data.label = 2 or data.label = 3"):
        load_text(text)
    assert labels_of(load_text(text, label=2)) == Y


def test_long_group_ids_stay_apart(load_text, load):
    rows = FRAME.assign(visit=[2**64 + at // 2 for at in range(12)]).to_dict("records")
    dataset = load_text("\n".join(map(json.dumps, rows)), "rows.jsonl", label="animal", group="visit")
    assert dataset.groups.tolist() == [at // 2 for at in range(12)]
    with pytest.raises(InputError, match="too large to be exact"):
        load(FRAME.assign(visit=2.0**64 + np.arange(12)), label="animal", group="visit")


def test_a_misspelt_label_or_domain_is_named(load_text):
    with pytest.raises(InputError, match=r"'Bee' \(2 rows\) and 'bee' \(2 rows\)"):
        load_text(CSV.replace("bee", "Bee", 2))
    assert len(load_text(CSV.replace("bee", "Bee", 2), classes=["ant", "Bee", "bee", "cat"]).classes) == 4
    assert load_text(CSV.replace("ant", "a").replace("bee", "A")).classes == ("A", "a", "cat")
    text = FRAME.assign(site=["East", *["east"] * 5, *["west"] * 6]).to_csv(index=False)
    with pytest.raises(InputError, match=r"'East' \(1 row\) and 'east' \(5 rows\).*Make them alike"):
        load_text(text, label="animal", domain="site")
    assert load_text(text.replace("East", "east"), label="animal", domain="site").domains.names == ["east", "west"]


def test_a_category_in_another_letter_case_is_the_same(load):
    clean = FRAME.assign(sex=["male", "female"] * 6)
    typed = FRAME.assign(sex=["Male", "FEMALE", *["male", "female"] * 5])
    assert load(typed, label="animal").fingerprint == load(clean, label="animal").fingerprint
    assert load(typed, label="animal", text_columns=["sex"]).categories.max() == 3


def test_a_marker_among_numbered_labels_is_no_class(load_text):
    text = FRAME.assign(animal=[1, 2, "?"] * 4).to_csv(index=False)
    with pytest.raises(InputError, match="line 4, column 'animal': the label is missing"):
        load_text(text)
    assert load_text(text, missing="drop").classes == ("1", "2")


def test_a_file_is_not_both_trained_and_tested_on_by_a_slip(load_text, load):
    load_text(CSV, "train.csv")
    load_text(CSV, "test.csv")
    with pytest.raises(InputError, match="includes the test file"):
        load("*.csv", test="test.csv")
    with pytest.raises(InputError, match=r"2 times. Name it once"):
        load(["train.csv", "t*.csv"])


def test_a_repeated_header_is_named(load_text):
    lines = CSV.splitlines()
    with pytest.raises(InputError, match=r"line 6 repeats the header. Delete that line"):
        load_text("\n".join([*lines[:5], lines[0], *lines[5:]]))
    assert_is_the_table(load_text("\n".join(lines)))


def test_classes_that_only_the_test_file_has_can_be_left_out(load_text, load, tmp_path):
    (tmp_path / "test.csv").write_text(CSV + "1,2,dog\n1,2,eel\n1,3,eel\n")
    spec = DataSpec(source="data.csv", test="test.csv")
    with pytest.raises(InputError) as refused:
        split_rows(load_text(CSV, test="test.csv"), spec, 0)
    keys = tomllib.loads(re.search(r"classes = \[.*\]", str(refused.value))[0])
    assert [len(rows) for rows in split_rows(load("data.csv", test="test.csv", **keys), spec, 0)] == [12, 12]


def test_subjects_in_a_file_of_their_own_can_be_pasted_in(load, tmp_path):
    subjects = np.repeat([3, 8], 6)
    np.savetxt(tmp_path / "X.txt", X)
    np.savetxt(tmp_path / "subject.txt", subjects, "%d")
    (tmp_path / "y.txt").write_text("\n".join(Y))
    with pytest.raises(InputError, match=r"as a last column, and set data.domain = (-?\d)") as refused:
        load("X.txt", label_file="y.txt", domain="subject.txt")
    np.savetxt(tmp_path / "X.txt", np.column_stack([X, subjects]))
    dataset = load("X.txt", label_file="y.txt", domain=int(str(refused.value).split()[-1].rstrip(".")))
    assert_is_the_table(dataset)
    assert dataset.domains.names == ["3", "8"]


def test_raw_records_can_be_converted(load_text, load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"numpy.fromfile") as refused:
        load_text(bytes([0, 200, 255, 1, 130, 7] * 6), "records.bin")
    records = np.fromfile("records.bin", np.uint8).reshape(-1, 3)
    exec(re.search("`(.+)`", str(refused.value))[1], {"numpy": np, "X": records[:, 1:], "y": records[:, 0]})
    assert load("data.npz").y.tolist() == [0, 1] * 6


def test_weights_of_arff_rows_are_named(load_text):
    text = "@relation r\n@attribute x numeric\n@attribute c {a,b}\n@data\n1,a\n2,b,{0.5}\n"
    with pytest.raises(InputError, match="line 6: the row ends with a weight"):
        load_text(text, "rows.arff")
    assert load_text(text.replace(",{0.5}", ""), "rows.arff").y.tolist() == [0, 1]
