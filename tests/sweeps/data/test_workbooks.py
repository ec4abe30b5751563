"""Cells of a workbook that a CSV file could not hold."""

import openpyxl
import pytest

from sweeps.errors import InputError


@pytest.fixture
def load_sheet(tmp_path, load):
    def save_and_load(rows, merged=(), **keys):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for cells in merged:
            workbook.active.merge_cells(cells)
        workbook.save(tmp_path / "book.xlsx")
        return load("book.xlsx", **keys)

    return save_and_load


@pytest.mark.parametrize("keys", [{}, {"decimal": ","}])
def test_a_number_stays_that_number_beside_decimal_commas(load_sheet, keys):
    rows = [["dose", "mass", "kind"], [2.375, "1,5", "a"], [4.625, "2,25", "b"], [0.5, 3.125, "a"]]
    assert load_sheet(rows, **keys).numbers.tolist() == [[2.375, 1.5], [4.625, 2.25], [0.5, 3.125]]


def test_numbers_do_not_decide_what_a_comma_in_a_text_means(load_sheet):
    with pytest.raises(InputError, match="may mark decimals or thousands"):
        load_sheet([["dose", "mass", "kind"], [2.5, "1,250", "a"], [4.5, "2,250", "b"]])


def test_merged_cells_have_their_value_and_a_merged_title_is_a_title(load_sheet):
    rows = [["Trial 7"], ["dose", "x", "y2", "kind"], [5, 1, 2, "a"], [None, 3, None, None], [9, 4, 6, "b"]]
    dataset = load_sheet(rows, ["A1:D1", "A3:A4", "B4:C4", "D3:D4"])
    assert (dataset.numbers.tolist(), dataset.y.tolist()) == ([[5, 1, 2], [5, 3, 3], [9, 4, 6]], [0, 0, 1])


def test_a_formula_without_a_value_is_named(load_sheet):
    with pytest.raises(InputError, match="cell B3 holds a formula that was never calculated"):
        load_sheet([["x", "twice", "kind"], [1, 2, "a"], [2, "=2*A3", "b"]])
    assert load_sheet([["x", "twice", "kind"], [1, 2, "a"], [2, 4, "b"]]).numbers.tolist() == [[1, 2], [2, 4]]
