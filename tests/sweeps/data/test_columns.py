import numpy as np
import pytest

from sweeps.errors import InputError

TABLE = "id,site,size,colour,kind\n" + "".join(
    f"{i + 1},s{i // 3},{[2.5, 'NA', 4, -999][i % 4]},{['red', 'None', ''][i % 3]},{'ab'[i % 2]}\n" for i in range(12)
)


def labelled(*labels):
    return "x,y\n" + "".join(f"{i / 2},{label}\n" for i, label in enumerate(labels))


def test_roles(load_text):
    dataset = load_text(TABLE, label="Kind", group="site", drop=[0], missing_values=[-999])
    np.testing.assert_array_equal(dataset.numbers[:4, 0], [2.5, np.nan, 4, np.nan])
    assert dataset.categories[:3].tolist() == [[1], [0], [-1]]
    assert dataset.groups.tolist() == [i // 3 for i in range(12)]
    assert dataset.n_features == 2
    notes = " ".join(dataset.notes)
    assert all(part in notes for part in ("header in line 1", "column 'kind'", "'colour' (2)", "Imputed 10 missing"))
    assert load_text(TABLE, columns=["size"]).n_features == 1


def test_rows_with_missing_values_can_be_dropped(load_text):
    dataset = load_text(TABLE + "13,s9,1,red,\n", missing="drop")
    assert (dataset.source_rows + 1).tolist() == [1, 4, 5, 7, 8, 11]
    assert "Dropped 7 rows with missing values." in dataset.notes


def test_number_columns_can_be_categories(load_text):
    assert load_text(TABLE, columns="size", text_columns="size").categories[:4, 0].tolist() == [1, -1, 2, 0]


def test_a_text_id_is_left_out(load_text):
    named = "name,x,y\n" + "".join(f"p{i},{i % 3},{i % 2}\n" for i in range(10))
    dataset = load_text(named, label="y")
    assert dataset.n_features == 1
    assert "column 'name' looks like an id, so it is left out" in dataset.warnings[0]
    assert load_text(named, text_columns="name").n_features == 2


@pytest.mark.parametrize("text", ["class,x,year\n1,2,2007\n2,3,2008\n", "A,1,2\nB,3,4\nA,5,2\n" * 2])
def test_a_doubtful_default_label_is_a_question(load_text, text):
    with pytest.raises(InputError, match=r"Set data.label = "):
        load_text(text)
    assert not load_text(text, label=-1).warnings


def test_two_spellings_of_a_code_get_a_warning(load_text):
    assert "'R', 'r'" in load_text(TABLE.replace("red", "R", 1).replace("red", "r"), drop="id").warnings[0]


def test_one_hot_labels(load_text):
    named = load_text("x,oak,elm\n5,TRUE,FALSE\n6,0,1.0\n", one_hot_labels=["oak", "elm"])
    assert (named.classes, named.y.tolist(), named.n_features) == (("elm", "oak"), [1, 0], 1)
    assert load_text("5,1,0\n6,0,1\n", one_hot_labels=2).classes == ("0", "1")
    with pytest.raises(InputError, match=r"data.one_hot_labels = 3"):
        load_text("5,1,0,0\n6,0,1,0\n7,0,0,1\n")
    for row, message in (("7,1,1", "line 3: 2 of"), ("7,0,0", "line 3: 0 of"), ("7,0,2", "line 3, column 2")):
        with pytest.raises(InputError, match=message):
            load_text(f"5,1,0\n6,0,1\n{row}\n", one_hot_labels=2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"label": "knid"}, "data.label: .* Did you mean 'kind'"),
        ({"label": 5}, "columns are 0 to 4"),
        ({"drop": ["color"]}, "data.drop: .* Did you mean 'colour'"),
        ({"drop": ["kind"]}, "which is the label"),
        ({"group": "kind"}, "which is the label"),
        ({"group": "colour"}, "line 4, column 'colour': the group is missing"),
        ({"columns": ["kind"]}, "no feature columns"),
        ({"classes": ["a", "c"]}, "data.classes: the data has no class 'c'"),
        ({"classes": ["a", "b", "a"]}, "repeats"),
        ({"group_pattern": "x"}, "image folder"),
        ({"image_shape": 3}, "need 9 number columns"),
    ],
)
def test_bad_roles(load_text, keys, message):
    with pytest.raises(InputError, match=message):
        load_text(TABLE, **keys)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["10", "9.0000", "-2", "0.50", "1e2"], ("-2", "0.5", "9", "10", "100")),
        (["1", "01", "2.0"], ("01", "1", "2")),
        (["10", "9", "other"], ("10", "9", "other")),
        (["None", "null", "NA", "nan"], ("NA", "None", "nan", "null")),
        (["9007199254740993", "9007199254740992"], ("9007199254740992", "9007199254740993")),
    ],
)
def test_the_labels_rule(load_text, labels, classes):
    assert load_text(labelled(*labels)).classes == classes


def test_numbers_match_across_files_and_the_spec(load_text, tmp_path):
    (tmp_path / "test.csv").write_text(labelled(6, 10, 2))
    dataset = load_text(labelled("6.0000", "10.0000", "2.0000"), test="test.csv", classes=[10.0, "6.00"])
    assert (dataset.classes, dataset.y.tolist(), dataset.warnings) == (("10", "6"), [1, 0, 1, 0], [])
    assert [dataset.class_index(label, "here") for label in (6, 6.0, "06", 10)] == [1, 1, 1, 0]
    with pytest.raises(InputError, match=r"orders\.fixed: the data has no class 2"):
        dataset.class_index(2, "orders.fixed")


def test_two_spellings_stay_two_classes(load_text):
    dataset = load_text(labelled("1", "01", "2"))
    assert "'01', '1'" in dataset.warnings[0]
    assert [dataset.class_index(label, "here") for label in ("01", "1", 1)] == [0, 1, 1]
    with pytest.raises(InputError, match="could be any"):
        dataset.class_index(1.0, "here")


def test_the_fingerprint_follows_values_labels_and_groups(load_text):
    changes = [("", ""), ("2.5", "2.6"), ("red", "None"), (",a\n", ",b\n"), ("s0", "s1")]
    prints = {load_text(TABLE.replace(old, new, 1), group="site").fingerprint for old, new in changes}
    assert len(prints) == len(changes)
    assert load_text(TABLE.replace("size", "mass"), group="site").fingerprint in prints
