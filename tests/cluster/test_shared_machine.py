"""What Slurm and a shared machine do to a sweep."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import sweeps
from sweeps.common import machine
from sweeps.execution.executors import Executors
from sweeps.execution.options import Execution
from tests.cluster.nodes import SWEEPS, Project, default_signals
from tests.servers import kill_tree
from tests.sweeps.running import write_blobs

CLONE = Path(sweeps.__file__).parents[1]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_hang_up_on_one_cpu_with_a_long_tmpdir(tmp_path):
    def confine():
        default_signals()
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

    project, scratch = Project(tmp_path, count=40), tmp_path / ("scratch-of-a-job" * 6)
    scratch.mkdir()
    variables = os.environ | {"TMPDIR": str(scratch), "SLURM_MEM_PER_NODE": "4096"}
    command = [*SWEEPS, "run", project.spec, "--out", project.out, "--no-tracking"]
    driver = psutil.Popen(command, env=variables, preexec_fn=confine, start_new_session=True)
    try:
        with project.held():
            project.await_trials(11)
            [raylet] = [each.cmdline() for each in driver.children(recursive=True) if each.name() == "raylet"]
            os.killpg(driver.pid, signal.SIGHUP)
            assert driver.wait(60) == 130
    finally:
        kill_tree(driver)
    options = dict(each.lstrip("-").split("=", 1) for each in raylet if "=" in each)
    assert "CPU,1," in options["static_resource_list"]
    assert int(options["object_store_memory"]) < 2**31
    assert len(sweeps.load(project.out).trials) > 0
    assert (Path(options["temp_dir"]).exists(), list(scratch.iterdir())) == (False, [])


def test_memory_is_that_of_the_job(tmp_path, monkeypatch):
    for file, text in (
        ("job/memory.max", "700"),
        ("job/step/memory.max", "max"),
        ("memory/a/memory.limit_in_bytes", "9"),
    ):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(f"{text}\n")
    assert machine.cgroup_limits("0::/job/step\n", tmp_path) == [700]
    assert machine.cgroup_limits("5:cpu,cpuacct:/job\n4:memory:/a/b\n", tmp_path) == [9]
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert (machine.usable_cpus(), machine.usable_memory()) == (1, 100 * 2**20)


def test_a_read_only_install_and_home_and_output_that_nobody_reads(tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    (home := tmp_path / "home").mkdir()
    write_blobs(tmp_path / "animals.csv")
    (tmp_path / "spec.toml").write_text('kind = "bounds"\ndata.source = "animals.csv"')
    frozen = (
        'for each in "$CLONE"/{learners,bounds,sweeps} "$HOME"; do mount --bind -o ro "$each" "$each"; done; exec "$@"'
    )
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "CLONE": str(CLONE), "PYTHONPATH": str(CLONE)}
    command = ["unshare", "--mount", "bash", "-ec", frozen, "-", *SWEEPS, "run", "spec.toml", "--no-tracking"]
    closed, pipe = os.pipe()
    os.close(closed)
    with os.fdopen(pipe) as unread:
        assert subprocess.run(command, cwd=tmp_path, env=variables, stdout=unread, stderr=unread).returncode == 0
    assert (tmp_path / "results/spec/report.html").exists()


@pytest.mark.slow
def test_a_start_that_times_out_names_the_cure_and_leaves_no_process(tmp_path, monkeypatch):
    from ray._private import node, services

    (stuck := tmp_path / "raylet").write_text("#!/bin/sh\nexec sleep 60\n")
    stuck.chmod(0o755)
    monkeypatch.setattr(services, "RAYLET_EXECUTABLE", str(stuck))
    hasty = SimpleNamespace(**vars(time) | {"monotonic": lambda: time.monotonic() * 1e6})
    monkeypatch.setattr(node, "time", hasty)
    before = set(psutil.Process().children(recursive=True))
    with (
        pytest.raises(sweeps.RunError, match=r"Ray did not start: .*timed out.*--executor serial"),
        Executors(Execution("ray")) as executors,
    ):
        executors.start_ray().result()
    left = set(psutil.Process().children(recursive=True)) - before
    assert [each.name() for each in left if each.name() in ("sleep", "gcs_server")] == []


WITHOUT_ALARMS = """
import signal, time
del signal.SIGALRM, signal.setitimer
from sweeps.execution.tasks import Task, run_batch

class Sleep(Task):
    def run(self, items, checkpoint):
        return [time.sleep(seconds) for seconds in items]

for seconds in (0, 60):
    print(run_batch(Sleep(), [seconds], 0.5, own_process=True).n_failed, flush=True)
"""


def test_a_time_limit_needs_no_alarm_signal():
    done = subprocess.run([sys.executable, "-c", WITHOUT_ALARMS], capture_output=True, text=True, timeout=50)
    assert (done.stdout, done.returncode) == ("0\n", 1)
