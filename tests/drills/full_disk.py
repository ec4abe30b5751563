"""Fill a disk under a sweep, free it, and rerun: `full_disk FOLDER`, on an empty file system of 16 to 64 MB."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import sweeps
from tests.cluster.nodes import SWEEPS
from tests.sweeps.running import assert_plain_reads_are_exact, assert_same_rows, store

SPEC = 'kind = "sample-order"\ndata.source = "digits"\norders.count = 300\nlearners = ["online-logistic"]'
SPARE_KB = (0, 8, 100, 900, 1500)  # from no room for the manifest to none for the report


def main(disk):
    if shutil.disk_usage(disk).total > 64 * 2**20:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        spec, out, ballast = Path(scratch, "spec.toml"), disk / "out", disk / "ballast"
        spec.write_text(SPEC)
        expected = store(spec, Path(scratch, "undisturbed"))
        command = [*SWEEPS, "run", spec, "--out", out, "--executor", "serial", "--no-tracking"]
        for spare in SPARE_KB:
            ballast.write_bytes(bytes(shutil.disk_usage(disk).free - spare * 1024))
            stopped = subprocess.run(command, capture_output=True, text=True)
            assert stopped.returncode in (1, 2), stopped.stderr
            assert "No space left on device" in stopped.stderr
            assert "Traceback" not in stopped.stderr
            ballast.unlink()
            subprocess.run(command, capture_output=True, check=True)
            assert_same_rows(sweeps.load(out), expected)
            assert_plain_reads_are_exact(sweeps.load(out))
            shutil.rmtree(out)
            print(f"With {spare} kB free: {stopped.stderr.splitlines()[-1]}")
    print("Each rerun gave the rows of an undisturbed sweep.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
