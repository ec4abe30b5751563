"""Bad input gets one line that names the cause, and exit status 2, before anything starts or is written."""

import subprocess
import sys

import pytest

from tests.sweeps.running import blobs, command, write_blobs

SPEC = """kind = "class-order"
[data]
source = "animals.csv"
[[learners]]
type = "online-logistic"
"""
BOUNDS = 'kind = "bounds"\n[data]\nsource = "animals.csv"\n'
STAGES = SPEC.replace("class-order", "stages")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_blobs(tmp_path / "animals.csv")
    return tmp_path


def refusal(folder, spec, *arguments):
    (folder / "spec.toml").write_text(spec, encoding="utf-8")
    before = set(folder.iterdir())
    result = command("run", "spec.toml", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert set(folder.iterdir()) == before
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("orders.cuont=5", "unknown key 'cuont'. Did you mean 'count'?"),
        ("Orders.count=5", "Did you mean 'orders'?"),
        ("orders.count=many", "orders.count = 'many' is not allowed"),
        ("orders.count=true", "orders.count = True is not allowed"),
        ("orders.count=0", "nothing to run"),
        ("orders.count=3000000", "the limit is 2,000,000"),
        ("orders.count", "write KEY=VALUE"),
        ("kind=class_order", "Did you mean 'class-order'?"),
        ("stages.trials=3", "stages.trials does not apply to the kind class-order, only to stages"),
        ("scoring.every=0", "scoring.every = 0 is not allowed"),
        ("data.source=animal.csv", "animal.csv"),
        ("data.test=0", "no rows to score on"),
        ("learners.0.params.learnig_rate=1", "no parameter 'learnig_rate'. Did you mean 'learning_rate'?"),
        ("learners.0.params.l2=-1", "'l2' parameter"),
        ("learners.0.grid.l2=[0, 0.0]", "have the same settings"),
        ("learners.0.type=online-logistik", "Did you mean 'online-logistic'?"),
        ("learners.0.type=sklearn.svm.Nothing", "Cannot import sklearn.svm.Nothing"),
        ("learners.0.type=sklearn.linear_model.Ridge", "is a regressor"),
        ("learners.1.type=nearest-mean", "a position in a list of 1"),
        ("orders.fixed=[['ant', 'bee', 'ant', 'dog', 'eel']]", "repeats the class 'ant'"),
        ("orders.fixed=[['ant', 'bee', 'cow', 'dog', 'eel']]", "'cow'"),
        ("orders.fixed=[['ant', 'bee']]", "leaves out the class 'cat'"),
        ("orders.initial_classes=6", "is 6, but the data has 5 classes"),
        ("orders.exhaustive=true", "needs a learner whose model ignores order"),
        ("features.pca=9", "pca"),
    ],
)
def test_a_wrong_key(folder, change, cause):
    assert cause in refusal(folder, SPEC, "--set", change)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "needs the key kind"),
        (SPEC.replace('"class-order"', "class-order"), "not valid TOML"),
        (SPEC.replace('"animals.csv"', "“animals.csv”"), "curly quotes"),
        (SPEC.replace("animals.csv", r"C:\Users\animals.csv"), "forward slashes"),
        (SPEC.replace("[[learners]]", "[learners]"), "double brackets"),
        (SPEC.partition("[[")[0], "needs a learner"),
        (SPEC.replace("class-order", "sample-order").replace("online-logistic", "learnpp"), "a whole stage at once"),
        (STAGES, "needs stages.counts"),
        (STAGES + "[stages]\ncounts = [[5, 5]]", "has 2 numbers, but the data has 5 classes"),
        (STAGES + "[stages]\ncounts = [[5, 20, 0, 0, 0]]\ntest_counts = [5, 5, 5, 5, 5]", "25 rows of the class 'bee'"),
        (BOUNDS + "[bounds]\nk = [1, 1]", "lists a value twice"),
    ],
)
def test_a_wrong_spec(folder, spec, cause):
    assert cause in refusal(folder, spec)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--address http://127.0.0.1:8265", "ray job submit"),
        ("--executor serial --address auto", "does not use"),
        ("--tracking-uri sqlite:///x.db --no-tracking", "contradict"),
        ("--out animals.csv/results", "is a file"),
        ("--max-cpus 1 --set resources.cpus=2", "less than one trial needs"),
    ],
)
def test_a_wrong_option(folder, arguments, cause):
    assert cause in refusal(folder, SPEC, *arguments.split())


def test_a_class_with_one_row(folder):
    write_blobs(folder / "animals.csv", sizes=[9, 9, 1, 9, 9])
    assert "'cat'" in refusal(folder, SPEC)


def test_all_subsets_of_forty_classes(folder):
    write_blobs(folder / "animals.csv", labels=list(range(40)), sizes=[5] * 40)
    message = refusal(folder, BOUNDS)
    assert "40 classes" in message
    assert "bounds.max_size = 2" in message


def test_a_job_may_not_write_into_its_upload(folder, monkeypatch):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    assert "Give --out an absolute folder" in refusal(folder, SPEC, "--out", "results")


def test_a_spec_saved_on_windows_reads_the_same(folder):
    (folder / "plain.toml").write_text(SPEC)
    (folder / "windows.toml").write_bytes(SPEC.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    plain, windows = (command("run", name, "--dry-run", "--out", "out") for name in ("plain.toml", "windows.toml"))
    assert plain.stdout.partition("\nTime:")[0] == windows.stdout.partition("\nTime:")[0]  # which is measured
    assert f"{len(blobs()[1])} rows, 4 features, 5 classes\nClasses: ant (30), bee (22)," in plain.stdout
    assert "Plan: 100 trials" in plain.stdout
    assert not (folder / "out").exists()


@pytest.mark.parametrize(("change", "unneeded"), [("orders.cuont=1", "numpy"), ("learners.0.params.l3=1", "ray")])
def test_a_refusal_waits_for_no_needless_import(folder, change, unneeded):
    (folder / "spec.toml").write_text(SPEC)
    arguments = [sys.executable, "-X", "importtime", "-m", "sweeps", "run", "spec.toml", "--set", change]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 2
    assert not {unneeded, "mlflow"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
