"""What an id cannot notice: new versions of libraries, and whatever `--rerun` is for."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.common import version
from tests.release.test_format_1 import FIXTURES
from tests.sweeps.running import command, spec_of, store, write_blobs


class Moody:
    def partial_fit(self, X, y):
        pass

    def predict(self, X):
        return np.full(len(X), int(os.environ["ANSWER"]))


def spec(count, learner=Moody):
    return spec_of("sample-order", [{"type": learner}], orders={"count": count}, scoring={"every": "step"})


def versions(folder, package):
    return json.loads((folder / "sweep.json").read_text())["versions"][package]


def pretend(monkeypatch, **changed):
    monkeypatch.undo()
    real = version.version
    monkeypatch.setattr(version, "version", lambda package: changed.get(package) or real(package))


def test_rerun_sets_everything_aside_for_good(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSWER", "1")
    stale = store(spec(3), tmp_path).trials["final_error"][0]
    store(spec(2), tmp_path)
    monkeypatch.setenv("ANSWER", "2")
    fresh = sweeps.run(spec(2), tmp_path, executor="serial", tracking=False, rerun=True).trials["final_error"][0]
    assert fresh != stale
    assert pd.read_parquet(tmp_path / "set-aside" / "trials")["final_error"].tolist() == [stale] * 3
    for count in (1, 3):
        assert store(spec(count), tmp_path).trials["final_error"].tolist() == [fresh] * count


def test_rerun_forgets_the_preparatory_work_and_a_dry_run_changes_nothing(tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    arguments = (
        "run",
        tmp_path / "stages.toml",
        "--out",
        tmp_path / "stages",
        "--executor=serial",
        "--no-tracking",
        "--rerun",
    )
    assert "0 already stored" in command(*arguments, "--dry-run").stdout
    assert not (tmp_path / "stages" / "set-aside").exists()
    written = []
    for _ in range(2):
        assert "0 stored, 6 to run" in command(*arguments).stderr
        written.append({file.stat().st_mtime_ns for file in tmp_path.glob("stages/.ordersweep-cache/*")})
    assert min(written[1]) > max(written[0])


def test_old_versions_stay_on_record_and_a_mix_is_named(tmp_path, monkeypatch, caplog):
    pretend(monkeypatch, numba="1.0", ray="1.0")
    store(spec(2, "nearest-mean"), tmp_path)
    pretend(monkeypatch, numba="2.0", ray="2.0")
    store(spec(2, "nearest-mean"), tmp_path)
    assert (versions(tmp_path, "numba"), "several" in caplog.text) == ("1.0", False)
    for count in (3, 1, 3):  # through compacting, setting aside and coming back
        store(spec(count, "nearest-mean"), tmp_path)
        assert versions(tmp_path, "numba") == ("1.0" if count == 1 else "1.0 and 2.0")
    assert "several versions: numba 1.0 and 2.0. --rerun" in caplog.text
    assert command("report", tmp_path).exit_code == 0
    assert "several versions</a> of numba." in (tmp_path / "report.html").read_text("utf-8")
    sweeps.run(spec(3, "nearest-mean"), tmp_path, executor="serial", tracking=False, rerun=True)
    assert versions(tmp_path, "numba") == "2.0"


def test_our_own_release_is_recorded_and_is_no_reason_to_run_again(tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as earlier:
        earlier.setattr("sweeps.driver.describing.__version__", "0.1.0")
        store(spec(2, "nearest-mean"), tmp_path)
    store(spec(3, "nearest-mean"), tmp_path)
    assert (versions(tmp_path, "ordersweep"), "several" in caplog.text) == (f"0.1.0 and {sweeps.__version__}", False)


@pytest.mark.parametrize("moment", ["sweeps.driver.sweep.load_dataset", "sweeps.driver.sweep.execute"])
def test_the_advice_after_an_interrupted_rerun_leads_to_the_new_numbers(tmp_path, monkeypatch, moment):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_blobs(tmp_path / "animals.csv")
    (tmp_path / "spec.toml").write_text(
        f"""kind = "sample-order"
        data.source = "animals.csv"
        orders.count = 1
        scoring.every = "step"
        learners = ["{__name__}.Moody"]"""
    )
    monkeypatch.setenv("ANSWER", "1")
    stale = store(tmp_path / "spec.toml", tmp_path / "out").trials["final_error"][0]
    monkeypatch.setenv("ANSWER", "2")
    arguments = ["run", tmp_path / "spec.toml", "--out", tmp_path / "out", "--executor=serial", "--no-tracking"]
    with monkeypatch.context() as patch:
        patch.setattr(moment, interrupt)
        advice = command(*arguments, "--rerun").stderr.splitlines()[-1]
    command(*arguments, *([] if "without --rerun" in advice else ["--rerun"]))
    assert ("without --rerun" in advice) == moment.endswith("execute")
    assert sweeps.load(tmp_path / "out").trials["final_error"][0] != stale


def test_a_changed_spec_is_named_as_the_cause_and_each_setting_that_is_set_aside_stays_apart(tmp_path, caplog):
    def run(ridge, every=5, count=3):
        learner = {"type": "streaming-lda", "params": {"ridge": ridge}}
        caplog.clear()
        return store(spec_of("sample-order", [learner], orders={"count": count}, scoring={"every": every}), tmp_path)

    first = run(1).trials["mean_error"].tolist()
    second = run(500).trials["mean_error"].tolist()
    assert "3 finished trials must run again, since the spec has changed in the learner streaming-lda." in caplog.text
    run(500, every=7, count=2)
    assert "2 finished trials must run again, since the spec has changed in scoring.every." in caplog.text
    errors = sweeps.load(tmp_path / "set-aside").trials.groupby("config")["mean_error"].agg(list)
    assert errors.to_dict() == {"streaming-lda (1)": first, "streaming-lda (2)": second}
    run(500)
    assert "must run again" not in caplog.text
