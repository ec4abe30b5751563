"""An S3 and a GCS server, each with one bucket, behind a proxy that can fail."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass

from sweeps.execution.environment import environment
from sweeps.store.folder import Folder
from tests.proxy import Proxy, proxy_to
from tests.servers import free_port, serving

SECRET = "hunter2"


@dataclass(frozen=True)
class Bucket:
    start: str  # of its URI, with the credentials
    options: str
    proxy: Proxy

    def __call__(self, path):
        return f"{self.start}/{path}?scheme=http&endpoint_override=127.0.0.1:{self.proxy.port}{self.options}"


@contextmanager
def s3_bucket(folder):
    server = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port := free_port())]
    with (
        environment({"AWS_EC2_METADATA_DISABLED": "true"}),
        serving(server, port, folder, ready_path="/"),
        proxy_to(port, folder) as proxy,
    ):
        bucket = Bucket(f"s3://ann:{SECRET}@bucket", "&region=us-east-1", proxy)
        Folder.at(bucket("") + "&allow_bucket_creation=true").system.create_dir("bucket")
        yield bucket


@contextmanager
def gcs_bucket(folder):
    server = [
        sys.executable,
        "-m",
        "gcp_storage_emulator",
        "start",
        "--host=127.0.0.1",
        f"--port={(port := free_port())}",
    ]
    with (
        serving([*server, "--in-memory", "--default-bucket=bucket"], port, folder, ready_path="/"),
        proxy_to(port, folder) as proxy,
    ):
        yield Bucket("gs://anonymous@bucket", "", proxy)
