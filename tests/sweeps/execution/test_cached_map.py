import time

import numpy as np
import pytest

from sweeps.errors import RunError
from sweeps.execution.cached_map import CachedMap, MapFunction, MapTask
from sweeps.spec.model import ResourceSpec
from tests.sweeps.running import serial_map


class Squares:
    def __init__(self, fault=None):
        self.fault, self.called = fault, []

    def __call__(self, item):
        self.called.append(item)
        if item == 2 and self.fault:
            raise self.fault
        return {"square": np.array(item**2)}


def computed(folder, items, key="squares", **options):
    """The items that had to be computed."""
    [results] = serial_map(folder, **options).compute("Squares", [(MapFunction(key, squares := Squares()), items)])
    assert [result["square"] for result in results] == [item**2 for item in items]
    return squares.called


def test_each_item_is_computed_once_for_a_key_and_versions(tmp_path):
    assert computed(tmp_path, [1, 2, 1]) == [1, 2]
    assert computed(tmp_path, [3, 2, 1]) == [3]
    assert computed(tmp_path, [1], key="other") == [1]
    assert computed(tmp_path, [1], versions={"numpy": "9"}) == [1]


def test_stored_results_need_no_back_end(tmp_path):
    computed(tmp_path, [3])
    offline = CachedMap(pytest.fail, ResourceSpec(), serial_map(tmp_path).folder)
    assert offline.compute("Squares", [(MapFunction("squares", pytest.fail), [3])]) == [[{"square": 9}]]


def test_functions_without_a_key_are_kept_apart_and_store_nothing(tmp_path):
    calls = [(MapFunction(None, lambda item, n=n: {"n": np.array(n)}), [0]) for n in (1, 2)]
    assert serial_map(tmp_path).compute("Numbers", calls) == [[{"n": 1}], [{"n": 2}]]
    assert not list(tmp_path.iterdir())


def test_an_interruption_keeps_what_is_finished(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        serial_map(tmp_path).compute("Squares", [(MapFunction("squares", Squares(KeyboardInterrupt)), range(4))])
    assert computed(tmp_path, range(4)) == [2, 3]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-30], lambda content: content.replace(b"1\0\0\0", b"2\0\0\0")],
    ids=["empty", "cut", "one bit"],
)
def test_a_damaged_result_is_moved_aside_and_computed_again(tmp_path, damage):
    computed(tmp_path, [7])  # whose square is the byte "1"
    [file] = tmp_path.glob("*/*.npz")
    file.write_bytes(remains := damage(file.read_bytes()))
    assert (computed(tmp_path, [7]), computed(tmp_path, [7])) == ([7], [])
    assert [each.read_bytes() for each in tmp_path.glob("set-aside/damaged/*")] == [remains]


def test_a_failure_is_a_value_that_stops_no_other_item_and_is_tried_again(tmp_path):
    calls = [(MapFunction("squares", Squares(KeyError(99))), range(4))]
    [[*_, failure, last]] = serial_map(tmp_path).attempt("Squares", calls)
    assert (failure.message, last) == ("KeyError: 99", {"square": 9})
    with pytest.raises(RunError, match="Squares failed: KeyError: 99"):
        serial_map(tmp_path).compute("Squares", calls)
    assert computed(tmp_path, range(4)) == [2]


def test_a_call_may_have_a_time_limit():
    [[failure]] = serial_map().attempt("Sleep", [(MapFunction(None, time.sleep), [60])], ResourceSpec(time_limit=0.01))
    assert "passed the time limit of 0.01 s" in failure.message


def test_only_the_first_round_of_a_search_times_an_item_alone():
    class Grouped(MapTask):
        key = None

        def width(self, item):
            return 8

        def run(self, items, checkpoint):
            sizes.append(len(items))
            return [{}] * len(items)

    sizes, cached_map = [], serial_map()
    for _ in range(2):
        cached_map.compute("Search", [(Grouped(), range(8))])
    assert sizes == [1, 7, 8]
