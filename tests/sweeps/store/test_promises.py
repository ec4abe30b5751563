"""What a results folder promises on a disk, on one without flock, on S3 and on GCS."""

import errno
import fcntl
import json
import shlex
import threading
import time

import pyarrow as pa
import pytest

import sweeps
from sweeps.store import lock, retries, writer
from sweeps.store.batches import BatchStore
from sweeps.store.folder import Folder
from tests.object_stores import SECRET, gcs_bucket, s3_bucket
from tests.proxy import LOST, UPLOADS, Fault
from tests.sweeps.running import assert_same_rows, command, spec_of, store, write_blobs
from tests.sweeps.tracking.samples import client

pytestmark = pytest.mark.xdist_group("stores")
OBJECT_STORES = ["s3", "gcs"]
LEASED = ["no flock", *OBJECT_STORES]


def on(*places):
    return pytest.mark.parametrize("place", places, indirect=True)


def spec(count):
    return spec_of("sample-order", ["nearest-mean"], orders={"count": count}, scoring={"every": 20})


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_bucket(tmp_path_factory.mktemp("s3")) as bucket:
        yield bucket


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    with gcs_bucket(tmp_path_factory.mktemp("gcs")) as bucket:
        yield bucket


@pytest.fixture
def place(request, tmp_path, monkeypatch):
    """Gives the location of a name. On an object store, it has the `proxy`."""

    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    def location(name="out"):
        return bucket(f"{tmp_path.name}/{name}") if bucket else str(tmp_path / name)

    monkeypatch.setattr(lock, "_SECONDS_BETWEEN_BEATS", 0.2)
    monkeypatch.setattr(lock, "_SECONDS_FOR_RIVALS", 0.05)
    if request.param == "no flock":
        monkeypatch.setattr(fcntl, "flock", no_flock)
    bucket = request.getfixturevalue(request.param) if request.param in OBJECT_STORES else None
    location.proxy = bucket and bucket.proxy
    yield location
    if bucket:
        bucket.proxy.mend()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return store(spec(4), tmp_path_factory.mktemp("undisturbed"))


@on("disk", *OBJECT_STORES)
def test_a_failed_write_leaves_the_good_file(place):
    def write_half():
        with folder.writing("a") as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    (folder := Folder.at(place()).outlasting(0)).write("a", b"good")
    with pytest.raises(OSError, match="No space"):
        write_half()
    if place.proxy:
        place.proxy.inject(Fault(403, UPLOADS))
        with pytest.raises(OSError, match=r"ACCESS_DENIED|PERMISSION_DENIED"):
            folder.outlasting(300).write("a", b"new")  # a refusal is not waited out
    assert (folder.read("a"), folder.names()) == (b"good", {"a"})


@pytest.mark.parametrize(
    ("place", "share"),
    [
        *((name, 0.02) for name in ("disk", "no flock", "s3")),
        ("gcs", 0.003),  # Arrow pauses for a second after each of its errors
        pytest.param("gcs", 0.02, marks=pytest.mark.slow),
    ],
    indirect=["place"],
)
def test_a_sweep_is_widened_and_compacted_through_errors_and_delays(place, share, undisturbed):
    if place.proxy:
        place.proxy.inject(Fault(0.05, share=0.03), Fault(503, share=share), Fault(LOST, share=share))
    first = store(spec(2), place()).trials
    assert_same_rows(results := store(spec(4), place()), undisturbed)
    assert set(first["seconds"]) < set(results.trials["seconds"])
    assert len((Folder.at(place()) / "curves").entries()) == 1
    assert not place.proxy or place.proxy.mend() > 5


def at_first_commit(monkeypatch, action):
    commit, actions = BatchStore.commit, [action]

    def act_and_commit(*arguments, **options):
        while actions:
            actions.pop()()
        commit(*arguments, **options)

    monkeypatch.setattr(BatchStore, "commit", act_and_commit)


@pytest.mark.parametrize(("place", "seconds"), [("s3", 10), ("gcs", 3)], indirect=["place"])
def test_an_outage_is_waited_out(place, seconds, undisturbed, monkeypatch):
    """It lasts longer than Arrow's own client tries."""
    at_first_commit(monkeypatch, lambda: place.proxy.inject(Fault(503, UPLOADS, seconds=seconds)))
    assert_same_rows(store(spec(4), place()), undisturbed)


@on("gcs")
def test_too_long_an_outage_stops_the_sweep_and_loses_no_stored_trial(place, undisturbed, monkeypatch):
    first = store(spec(2), place()).trials
    monkeypatch.setattr(retries, "OUTAGE_SECONDS", 0.5)
    monkeypatch.setattr(lock, "_SECONDS_OF_SILENCE", 0.2)
    at_first_commit(monkeypatch, lambda: place.proxy.inject(Fault(503, UPLOADS)))
    with pytest.raises(sweeps.RunError, match="Stored trials are safe"):
        store(spec(4), place())
    place.proxy.mend()
    assert sweeps.load(place()).trials.equals(first)
    assert_same_rows(store(spec(4), place()), undisturbed)


def test_finished_trials_wait_in_bounded_memory(monkeypatch):
    def finish_trials():
        for _ in range(20):
            rows.add({"trials": pa.table({"a": range(100)})})
            n_taken.append(1)

    monkeypatch.setattr(writer, "_BYTES_UNWRITTEN", 1600)
    is_mended, n_taken, written = threading.Event(), [], []
    with writer.Writer(lambda chunks: is_mended.wait() and written.extend(chunks["trials"])) as rows:
        (driver := threading.Thread(target=finish_trials)).start()
        driver.join(0.5)
        n_held = len(n_taken)
        is_mended.set()
        driver.join()
    assert (n_held <= 4, len(written)) == (True, 20)


@on("disk", *LEASED)
def test_a_live_driver_keeps_the_folder_and_a_dead_one_does_not(place, monkeypatch):
    (folder := Folder.at(place())).create()
    with lock.locked(folder), pytest.raises(sweeps.InputError, match="Another sweep is running"):
        store(spec(1), place())
    monkeypatch.setattr(lock, "_SECONDS_OF_SILENCE", 0.2)
    folder.write(".lock", json.dumps({"holder": "a driver that was killed", "beat": "its last"}).encode())
    assert len(store(spec(1), place()).trials) == 1


@on(*LEASED)
def test_only_another_holders_name_ends_a_lease(place, monkeypatch):
    (folder := Folder.at(place())).create()
    monkeypatch.setattr(lock, "_SECONDS_BETWEEN_BEATS", 0.005)
    with lock.locked(folder) as check:
        for _ in range(40):  # amid its own heartbeats
            check()
            time.sleep(0.002)
    monkeypatch.setattr(lock, "_SECONDS_BETWEEN_BEATS", 60)
    with lock.locked(folder) as check:
        folder.delete(".lock")
        check()
        folder.write(".lock", json.dumps({"holder": "its successor"}).encode())
        with pytest.raises(sweeps.RunError, match="taken over"):
            check()
    assert b"its successor" in folder.read(".lock")


@on("disk", "gcs")
def test_folders_merged_by_copying_count_no_trial_twice(place, undisturbed, tmp_path):
    store(spec(3), place())
    store(spec(4), other := tmp_path / "other")
    for file in (path for path in other.rglob("*") if path.is_file() and path.name != ".lock"):
        Folder.at(place()).write(file.relative_to(other).as_posix(), file.read_bytes())
    assert_same_rows(sweeps.load(place()), undisturbed)
    assert_same_rows(store(spec(4), place()), undisturbed)
    assert (
        sum(batch.rows["trials"] for batch in BatchStore(Folder.at(place()), undisturbed.tables).survey().batches) == 4
    )


@on(*OBJECT_STORES)
@pytest.mark.slow
def test_the_printed_command_reaches_the_store_and_holds_no_credential(place, tmp_path, monkeypatch):
    Folder.at(place("data")).write("animals.csv", write_blobs(tmp_path / "animals.csv").read_bytes())
    keys = 'kind = "sample-order"\norders.count = 2\nlearners = ["nearest-mean"]\n'
    (tmp_path / "spec.toml").write_text(f'{keys}data.source = "{place("data/animals.csv")}"')
    (database := tmp_path / "mlflow.db").write_text("This is no database.")
    run = command("run", tmp_path / "spec.toml", "--out", place(), "--tracking-uri", f"sqlite:///{database}")
    assert run.exit_code == 0, run.output

    database.unlink()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ann")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    tracked = command(*shlex.split(run.stderr.partition("catch up later with: sweeps ")[2].splitlines()[0]))
    assert tracked.exit_code == 0, tracked.output
    runs, folder = client(f"sqlite:///{database}").search_runs(["1"]), Folder.at(place())
    assert {run.data.tags["results"] for run in runs} == {folder.location}
    files = [folder.read(name).decode() for name in ("sweep.json", "summary.json", "report.html")]
    assert SECRET not in "".join([run.output, tracked.output, repr(runs), *files])


def test_a_missing_bucket_is_refused_without_the_credentials(s3):
    result = command("run", "quickstart", "--out", s3("sweep").replace("@bucket", "@no-such-bucket"), "--no-tracking")
    assert result.exit_code == 2
    assert "s3://no-such-bucket/sweep" in result.stderr
    assert SECRET not in result.output
