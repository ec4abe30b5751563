import bz2
import gzip
import lzma
import re
import unicodedata

import numpy as np
import pytest

from sweeps.errors import InputError

HEADER = "mass,height,kind\n"
BODY = "1200.5,-2,red oak\n3,0.25,érable\n4100,7.5,red oak\n5.5,8,érable\n6,1,red oak\n7,2,érable\n"
CLEAN = HEADER + BODY
NUMBERS = [[1200.5, -2], [3, 0.25], [4100, 7.5], [5.5, 8], [6, 1], [7, 2]]
QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

RESAVINGS = {
    "clean": CLEAN,
    "no header": BODY,
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": QUOTED.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": QUOTED,
    "quoted and padded": QUOTED.replace(",", " , "),
    "decimal commas": GERMAN,
    "decimal commas, no header": GERMAN.partition("\n")[2],
    "decimal commas, tabs": GERMAN.replace(";", "\t"),
    "decimal commas, quoted": QUOTED.replace(".", ","),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("4100", '"4,100"'),
    "thousands points": GERMAN.replace("1200", "1.200").replace("4100", "4.100"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "signs and exponents": CLEAN.replace("4100", "+4.1E3").replace("-2", "−2"),
    "title": "Trees, autumn\n\n" + CLEAN,
    "padded title": "Trees,,\n,,\nRows,6,\n" + CLEAN,
    "title, no header": "Trees\n" + BODY,
    "comment": "# made by a script, on Monday\n" + BODY,
    "NumPy's header": "# " + CLEAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data": HEADER + BODY.replace("\n", ",\n"),
    "numbered header": "0,1,kind\n" + BODY,
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
}


@pytest.mark.parametrize("saving", RESAVINGS)
def test_resavings_give_the_clean_result(load_text, saving):
    dataset = load_text(RESAVINGS[saving])
    assert dataset.numbers.tolist() == NUMBERS
    assert (dataset.classes, dataset.y.tolist()) == (("red oak", "érable"), [0, 1] * 3)
    assert dataset.fingerprint == load_text(CLEAN, "other.txt").fingerprint
    assert not dataset.warnings


@pytest.mark.parametrize(("name", "packer"), [("A.CSV.GZ", gzip), ("a.bz2", bz2), ("a.tsv.xz", lzma)])
def test_packed_files(load_text, name, packer):
    packed = packer.compress(CLEAN.encode())
    assert load_text(packed, name).numbers.tolist() == NUMBERS
    with pytest.raises(InputError, match="truncated"):
        load_text(packed[:-20], name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(load_text, encoding):
    with pytest.raises(InputError, match=r"data\.encoding"):
        load_text(CLEAN.encode(encoding))
    assert load_text(CLEAN.encode(encoding), encoding=encoding).classes == ("red oak", "érable")


@pytest.mark.parametrize(
    ("text", "key", "value", "first_row"),
    [
        ("a;b\n1,200;x\n2,500;y\n", "decimal", ",", [1.2]),
        ("a;b\n1,200;x\n2,500;y\n", "decimal", ".", [1200]),
        ("400,410,kind\n" + BODY, "header", True, NUMBERS[0]),
        ("400,410,pine\n" + BODY, "header", False, [400, 410]),
        ("0,1,2\n5,6,1\n7,8,0\n", "header", True, [5, 6]),
        ("a,b,c,d,e\n1,2\n" + BODY, "skip_rows", 2, NUMBERS[0]),
        ("1:2:a\n3:4:b\n", "separator", ":", [1, 2]),
    ],
)
def test_an_ambiguity_names_the_key_that_settles_it(load_text, text, key, value, first_row):
    with pytest.raises(InputError, match=rf"data\.{key}"):
        load_text(text)
    assert load_text(text, **{key: value}).numbers[0].tolist() == first_row


def test_a_first_row_with_gaps_is_data(load_text):
    dataset = load_text(",NA,érable\n" + BODY)
    assert len(dataset.y) == 7
    assert np.isnan(dataset.numbers[0]).all()


def test_spaces_in_labels_are_no_separator_beside_tabs(load_text):
    assert load_text("1\t2\tclass 1\n3\t4\tclass 2\n").classes == ("class 1", "class 2")


@pytest.mark.parametrize("header", ["", "sky,wind,play\n"])
def test_a_table_of_words_only(load_text, header):
    dataset = load_text(header + "sun,calm,yes\nrain,gale,no\nsun,gale,no\nrain,calm,yes\n")
    assert dataset.categories.tolist() == [[1, 0], [0, 1], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff\n ,\n", "is empty"),
        (HEADER, "no rows"),
        ("a\n1\n2\n", "only one column"),
        (CLEAN + "8,1", "line 8 .* has 2 fields.*truncated"),
        (CLEAN + '8,1,"red', "line 8: a quote"),
        (CLEAN + "8,1,red, oak\n", "line 8 .* needs quotes"),
        (bytes(range(256)) * 9, "binary"),
        (CLEAN.replace("érable", "red oak"), "only one class, 'red oak'"),
        (CLEAN.replace("7.5", "-Infinity"), "line 4, column 'height': the value is infinite"),
        (CLEAN.replace("7.5", "1e999"), "line 4, column 'height': the value is infinite"),
        (CLEAN.replace("7.5", "1e200"), "beyond the limit"),
        ("\n\n" + CLEAN.replace("7.5", "tall"), "line 6, column 'height': 'tall' is not a number"),
        (CLEAN + CLEAN, "line 8 repeats the header"),
        (HEADER + "kg,m,name\n" + BODY, "line 2, column 'mass': 'kg' is not a number"),
        (re.sub(r",(?=red|ér)", " %,", CLEAN), "line 2, column 'height': '-2 %' is not a number"),
        (GERMAN.replace("7,5", "7.5"), "different decimal marks"),
        (CLEAN + "8,1,\n", "line 8, column 'kind': the label is missing"),
        ("".join(f"a,{i / 7}\n" for i in range(30)), "look like measurements"),
    ],
)
def test_bad_files_are_refused_with_their_cause(load_text, content, message):
    with pytest.raises(InputError, match=message):
        load_text(content)


def test_numbers_are_read_to_the_last_bit(load_text):
    values = np.random.default_rng(0).normal(size=(300, 3)) * [1e-9, 1, 1e12]
    text = "".join(";".join([*map(repr, row), str(i % 2)]) + "\n" for i, row in enumerate(values.tolist()))
    for saving in (text, text.replace(".", ",")):
        np.testing.assert_array_equal(load_text(saving).numbers, values)


def test_a_test_file_is_matched_by_column_name(load_text, tmp_path):
    (tmp_path / "test.csv").write_text("Kind;Height;Mass\nred oak;1,5;2\n")
    dataset = load_text(CLEAN, test="test.csv")
    assert dataset.numbers[-1].tolist() == [2, 1.5]
    assert dataset.file_index.tolist() == [0] * 6 + [-1]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("mass,width,kind\n1,2,red oak\n", "lacks 'height' and it adds 'width'"),
        ("1,2,3,a\n4,5,6,a\n", "4 instead of 3"),
    ],
)
def test_a_test_file_with_other_columns_is_refused(load_text, tmp_path, test, message):
    (tmp_path / "test.csv").write_text(test)
    with pytest.raises(InputError, match=message):
        load_text(CLEAN, test="test.csv")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("u,v\noak,1.5,2\nelm,3.5,4\noak,5.5,6\n", {}),
        ("u,v\noak,1.5,2\nelm,3.5,4\noak,5.5,6\n", {"label": 0}),
        ("Trees\n\nu;v\n1,5;2;oak\n3,5;4;elm\n5,5;6;oak\n", {}),
        ("u v\n9 1.5 2\n8 3.5 4\n9 5.5 6\n", {"label": 0}),
        ("u,v\n1.5,2,9\n3.5,4,8\n5.5,6,9\n", {"label": -1}),
    ],
)
def test_a_header_may_lack_the_labels_name(text, keys, load_text):
    dataset = load_text(text, columns=["v"], **keys)
    assert (dataset.numbers.ravel().tolist(), dataset.y.tolist()) == ([2, 4, 6], [1, 0, 1])


def test_among_numbers_alone_the_label_says_which_column_has_no_name(load_text):
    with pytest.raises(InputError, match=r"lacks the label's name, set data\.label to 0 or -1"):
        load_text("u,v\n1.5,2,9\n3.5,4,8\n5.5,6,9\n")
