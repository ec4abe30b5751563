"""Results and data on a real S3 server."""

import json
import sys

import pytest

import sweeps
from sweeps.store import lock
from sweeps.store.folder import Folder
from tests.servers import free_port, serving
from tests.sweeps.running import assert_same_rows, command, spec_of, store, write_blobs
from tests.sweeps.tracking.samples import client

pytestmark = pytest.mark.xdist_group("s3")
SECRET = "hunter2"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """Gives the URI of a path in a bucket, with the credentials in it."""
    pytest.importorskip("moto.server")
    port = free_port()
    server = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with pytest.MonkeyPatch.context() as patch, serving(server, port, tmp_path_factory.mktemp("s3"), ready_path="/"):
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        options = f"scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
        Folder.at(f"s3://ann:{SECRET}@bucket?{options}&allow_bucket_creation=true").system.create_dir("bucket")
        yield lambda path, bucket="bucket": f"s3://ann:{SECRET}@{bucket}/{path}?{options}"


def test_run_resume_report_track_and_load(s3, tmp_path):
    data = write_blobs(tmp_path / "animals.csv")
    Folder.at(s3("data")).write("animals.csv", data.read_bytes())
    spec, source = tmp_path / "spec.toml", s3("data/animals.csv")
    spec.write_text(f'kind = "sample-order"\norders.count = 2\nlearners = ["nearest-mean"]\ndata.source = "{source}"')
    store(spec, s3("sweep"))
    more = ["--set", "orders.count=4", "--executor", "serial", "--no-tracking"]
    resumed = command("run", spec, "--out", s3("sweep"), *more)
    assert "2 stored, 2 to run" in resumed.stderr
    local = spec_of("sample-order", ["nearest-mean"], {"source": data}, orders={"count": 4})
    assert_same_rows(sweeps.load(s3("sweep")), store(local, tmp_path / "local"))

    folder, uri = Folder.at(s3("sweep")), f"sqlite:///{tmp_path}/mlflow.db"
    folder.delete("report.html")
    reported, tracked = command("report", s3("sweep")), command("track", s3("sweep"), "--tracking-uri", uri)
    assert "Report:  s3://bucket/sweep/report.html" in reported.stdout
    runs = client(uri).search_runs(["1"])
    assert {run.data.tags["results"] for run in runs} == {"s3://bucket/sweep"}
    files = [folder.read(name).decode() for name in ("sweep.json", "summary.json", "report.html")]
    assert SECRET not in "".join([resumed.output, reported.output, tracked.output, repr(runs), *files])
    assert len((folder / "curves").entries()) == 1


def test_a_live_driver_keeps_the_folder_and_a_dead_one_does_not(s3, monkeypatch):
    spec, folder = spec_of("sample-order", ["nearest-mean"], orders={"count": 1}), Folder.at(s3("contested"))
    with lock.locked(folder), pytest.raises(sweeps.InputError, match="Another sweep is running"):
        store(spec, s3("contested"))
    monkeypatch.setattr(lock, "_SECONDS_OF_SILENCE", 1)
    folder.write(".lock", json.dumps({"holder": "a driver that was killed", "beat": "its last"}).encode())
    assert len(store(spec, s3("contested")).trials) == 1
    assert not folder.has(".lock")


def test_a_driver_that_lost_the_folder_writes_no_more(s3):
    folder = Folder.at(s3("taken"))
    with lock.locked(folder) as check:
        check()
        folder.write(".lock", json.dumps({"holder": "its successor"}).encode())
        with pytest.raises(sweeps.RunError, match="taken over"):
            check()


def test_a_missing_bucket_is_refused_without_the_credentials(s3):
    result = command("run", "quickstart", "--out", s3("sweep", "no-such-bucket"), "--no-tracking")
    assert result.exit_code == 2
    assert "s3://no-such-bucket/sweep" in result.stderr
    assert SECRET not in result.output
