import os
import subprocess
import sys

LATE_IMPORT = """
from threadpoolctl import threadpool_info
from sweeps.execution.threads import limited_threads

with limited_threads(1):
    n_early = len(threadpool_info())
import sklearn.neighbors
with limited_threads(1):
    print(len(threadpool_info()) > n_early, {pool["num_threads"] for pool in threadpool_info()})
"""


def test_the_limit_reaches_a_library_that_is_loaded_between_two_batches():
    variables = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_THREADING_LAYER": "workqueue"}
    done = subprocess.run([sys.executable, "-c", LATE_IMPORT], env=variables, capture_output=True, text=True)
    assert done.stdout == "True {1}\n", done.stderr
