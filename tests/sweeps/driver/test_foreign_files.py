"""Nothing is deleted or overwritten unless it is provably ours."""

import shutil

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import sweeps
from sweeps.store.folder import Folder
from tests.sweeps.running import command, store, write_blobs

THEIRS = pa.table({"patient": [1, 2], "dose": [0.5, 0.7]})
OUR_NAME = "part-0123456789abcdef.parquet"


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    file = write_blobs(tmp_path_factory.mktemp("spec") / "animals.csv").with_name("spec.toml")
    file.write_text('kind = "sample-order"\ndata.source = "animals.csv"\norders.count = 2\nlearners = ["nearest-mean"]')
    return file


@pytest.fixture(scope="module")
def original(spec):
    return sweeps.run(spec, spec.with_name("out"), executor="serial", tracking=False).location


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def plant(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(THEIRS, file) if file.suffix == ".parquet" else file.write_text('{"mine": true}')


def run(spec, out, *options):
    return command("run", spec, "--out", out, "--executor=serial", "--no-tracking", *options)


def assert_refused(spec, out, name):
    before = contents(out)
    for options in ([], ["--dry-run"]):
        result = run(spec, out, *options)
        assert result.exit_code == 2
        assert f"{out}/{name}" in result.stderr
        assert contents(out) == before


def test_a_dataset_that_arrow_wrote_is_not_taken_for_ours(spec, tmp_path):
    pyarrow.dataset.write_dataset(THEIRS, tmp_path / "trials", format="parquet")
    assert_refused(spec, tmp_path, "trials/part-0.parquet")


NEVER_OURS = [
    f"trials/{OUR_NAME}",
    f"curves/{OUR_NAME}",
    "curves/part-0.parquet",
    "set-aside/trials/part-0.parquet",
    "report.html",
    "summary.json",
    "sweep.json",
    "class_images.parquet",
    ".lock",
]


@pytest.mark.parametrize("name", [*NEVER_OURS, "trials", "trials/notes.txt", "tables/means.csv", "figures/a.png"])
def test_a_new_folder_with_one_of_our_names_is_refused(spec, tmp_path, name):
    plant(tmp_path / name)
    assert_refused(spec, tmp_path, name.partition("/")[0])


@pytest.mark.parametrize("name", NEVER_OURS)
def test_a_foreign_file_in_a_finished_sweep_is_refused(spec, finished, name):
    plant(finished / name)
    assert_refused(spec, finished, name)


def test_other_files_stay_through_a_sweep_and_its_widening(spec, finished):
    names = ["notes.txt", ".parts/a.npz", ".a.0123abcd.tmp", "trials/notes.txt", "figures/mine.png", "tables/mine.csv"]
    for name in names:
        plant(finished / name)
    assert run(spec, finished, "--set=orders.count=3").exit_code == 0
    assert {(finished / name).read_text() for name in names} == {'{"mine": true}'}


def test_a_report_that_grows_does_not_replace_the_users_table(spec, finished):
    plant(theirs := finished / "tables/comparisons.csv")
    result = run(spec, finished, '--set=learners=["nearest-mean", "streaming-lda"]')
    assert (result.exit_code, theirs.read_text()) == (2, '{"mine": true}')
    assert f"{theirs} is in the way" in result.stderr
    assert len(sweeps.load(finished).trials) == 4


def test_a_report_that_was_cut_short_is_still_ours(spec, finished, monkeypatch):
    write = Folder.write

    def until_the_summary(folder, name, content):
        if name == "summary.json":
            raise KeyboardInterrupt
        write(folder, name, content)

    (finished / "summary.json").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", until_the_summary)
        assert command("report", finished).exit_code == 130
    assert run(spec, finished).exit_code == 0


@pytest.mark.parametrize("pattern", ["trials/*", "curves/*", "summary.json"])
def test_a_damaged_file_is_moved_aside(spec, finished, pattern):
    [file] = finished.glob(pattern)
    file.write_bytes(remains := file.read_bytes()[:100])
    assert run(spec, finished).exit_code == 0
    kept = [each.read_bytes() for each in (finished / "set-aside/damaged").iterdir()]
    assert remains in kept
    assert len(kept) == (1 if pattern == "summary.json" else 4)  # with the rest of its batch


def test_a_sweep_that_lost_its_manifest_is_known_by_its_footers(spec, finished):
    seconds = sweeps.load(finished).trials["seconds"]
    (finished / "sweep.json").unlink()
    assert store(spec, finished).trials["seconds"].equals(seconds)
