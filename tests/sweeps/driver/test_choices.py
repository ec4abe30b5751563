"""All trials of a configuration run with one tuned setting and one searched order, however often it is resumed."""

import shutil
from pathlib import Path

import pytest
from sklearn.neighbors import KNeighborsClassifier

from sweeps import RunError
from sweeps.driver.running import launching
from sweeps.execution.options import Execution
from sweeps.spec.loading import load_spec
from tests.sweeps.running import store
from tests.sweeps.selection.test_tuning import FEW, chosen, kind_spec


class Flaky(KNeighborsClassifier):
    """Each file in `faults` fails one fit with the number of neighbours that its name starts with."""

    def __init__(self, n_neighbors=1, faults=""):
        super().__init__(n_neighbors)
        self.faults = faults

    def fit(self, X, y):
        for file in Path(self.faults).glob(f"{self.n_neighbors}-*"):
            file.unlink()
            raise MemoryError("for a moment")
        return super().fit(X, y)


@pytest.fixture
def faults(tmp_path):
    (tmp_path / "faults").mkdir()
    return tmp_path / "faults"


def flaky_spec(kind, faults, **keys):
    return kind_spec(kind, [{"type": Flaky, "params": {"faults": str(faults)}, **keys}])


@pytest.mark.parametrize("kind", ["class-order", "stages"])
def test_a_tuned_setting_is_kept_though_tuning_would_now_choose_another(kind, faults, tmp_path):
    spec = flaky_spec(kind, faults, tune={"n_neighbors": [15]})
    for number in range(9):
        (faults / f"15-{number}").touch()
    first = store(spec, tmp_path / "out")
    assert {each["n_neighbors"] for each in chosen(first)} == {1}
    assert any("n_neighbors = 15 failed in tuning" in each and "for a moment" in each for each in first.findings)

    shutil.rmtree(faults)
    shutil.rmtree(tmp_path / "out" / ".ordersweep-cache")
    if kind == "stages":
        spec["stages"] = spec["stages"] | {"references": True}
    else:
        spec["orders"] = FEW | {"count": 6}
    wider = store(spec, tmp_path / "out")
    assert len(wider.trials) == (6 if kind == "class-order" else 3 * 2)
    assert wider.trials.groupby("config")["params"].nunique().max() == 1
    assert {each["n_neighbors"] for each in chosen(wider)} == {1}

    with launching([load_spec(spec)], tmp_path / "out", Execution("serial"), None, tracking=False) as [launch]:
        anew = launch.run(rerun=True, report=False).stored
    assert set(anew.frame("tuning").query("chosen")["setting"]) == {'{"n_neighbors": 15}'}


def test_where_every_setting_fails_nothing_is_chosen_until_the_next_run(faults, tmp_path):
    spec = flaky_spec("class-order", faults, tune={"n_neighbors": [15]})
    for name in ("1-a", "1-b", "15-a", "15-b"):
        (faults / name).touch()
    assert store(spec, tmp_path / "out").trials["message"].str.contains("Tuning has no setting").all()
    assert chosen(store(spec, tmp_path / "out")) == [{"n_neighbors": 15}]


@pytest.mark.parametrize("kind", ["class-order", "sample-order"])
def test_a_searched_order_is_kept_though_the_search_would_now_find_another(kind, faults, tmp_path):
    curricula = {"curricula" if kind == "class-order" else "sample_curricula": ["searched"]}
    spec = flaky_spec(kind, faults) | {"orders": FEW | curricula, "search": {"budget": 4}}
    for number in range(3):
        (faults / f"1-{number}").touch()
    first = store(spec, tmp_path / "out").trials
    shutil.rmtree(tmp_path / "out" / ".ordersweep-cache")
    spec["orders"]["repeats"] = 2
    wider, undisturbed = (store(spec, tmp_path / name).trials for name in ("out", "undisturbed"))

    def errors(trials):
        """This learner ignores the shuffle within a step, and its seed."""
        return set(trials.query("order_id == 'searched'")["mean_error"].round(9))

    assert len(wider) > len(first)
    assert errors(wider) == errors(first) != errors(undisturbed)


def test_a_damaged_choice_stops_the_sweep(faults, tmp_path):
    spec = flaky_spec("class-order", faults, tune={"n_neighbors": [15]})
    store(spec, tmp_path / "out")
    [file] = (tmp_path / "out" / "choices").iterdir()
    file.write_text("{")
    with pytest.raises(RunError, match="is damaged"):
        store(spec | {"orders": FEW | {"count": 4}}, tmp_path / "out")
