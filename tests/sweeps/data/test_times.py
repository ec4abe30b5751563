"""However times are written, rows come in their order, or the run asks."""

import pytest

from sweeps.errors import InputError


def sorted_rows(load_text, times):
    """The times are saved from the last to the first."""
    lines = [f"{time};{at};{'ab'[at % 2]}" for at, time in enumerate(times)]
    return load_text("\n".join(["when;x;label", *lines[::-1]]), time="when").numbers.ravel().tolist()


@pytest.mark.parametrize(
    "times",
    [
        ["9.2021", "10.2021", "12.2021", "1.2022"],
        ["2021.8", "2021.9", "2021.10", "2022.1"],
        ["30112021", "28122021", "13012022", "02022022"],
        ["20211130", "20211228", "20220113", "20220202"],
        ["2/13/2021 1:05 PM", "2/13/2021 11:30 PM", "2/14/2021 9:00 AM", "2/14/2021 12:15 PM"],
        ["25.03.21", "14.04.21", "30.12.21", "17.01.22"],
        ["2021-05-01 09:00", "2021-05-01 09:00:30", "2021-05-01 10:00", "2021-05-02"],
        ["0.5", "1.25", "10", "200.75"],
    ],
)
def test_rows_come_in_the_order_of_time(load_text, times):
    assert sorted_rows(load_text, times) == [0, 1, 2, 3]


def test_dates_with_two_orders_are_a_question(load_text):
    with pytest.raises(InputError, match="year first"):
        sorted_rows(load_text, ["01/02/2021", "02/01/2021", "03/01/2021", "01/04/2021"])
    with pytest.raises(InputError, match="January or October"):
        sorted_rows(load_text, ["2021.8", "2021.9", "2021.1", "2021.11"])
