"""`sweeps run` as on a laptop, where it starts Ray itself."""

import os
import signal
import subprocess
from pathlib import Path

import psutil

import sweeps
from tests.cluster.nodes import SWEEPS, Project, default_signals
from tests.servers import kill_tree, wait_until
from tests.sweeps.running import assert_same_rows, store

PROBE_SWITCH = "ray_bootstrap_config.yaml"
QUIETING = ("RAY_", "MLFLOW_", "DO_NOT_TRACK")


def assert_quiet(started, home):
    [dashboard] = [each for each in started if "dashboard.py" in " ".join(each.cmdline())]
    [raylet] = [each for each in started if each.name() == "raylet"]
    for process in (dashboard, raylet):
        assert process.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
        assert process.environ()["HOME"] != str(home)
        assert Path(process.environ()["HOME"], PROBE_SWITCH).is_file()
    assert "--node_ip_address=127.0.0.1" in raylet.cmdline()


def test_it_talks_to_loopback_only_and_resumes_after_ctrl_c(tmp_path):
    project, home = Project(tmp_path, count=40, seconds=0.1), tmp_path / "home"
    home.mkdir()
    (home / PROBE_SWITCH).write_text("provider: {type: local}\n")  # so that even a faulty sweep probes nothing
    variables = {name: value for name, value in os.environ.items() if not name.startswith(QUIETING)}
    options = {"cwd": tmp_path, "env": variables | {"HOME": str(home)}, "text": True}
    command = [*SWEEPS, "run", project.spec, "--out", project.out, "--max-cpus", "2"]

    driver = psutil.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=default_signals, **options
    )
    try:
        with project.held():
            project.await_trials(11)
            started = driver.children(recursive=True)
            assert_quiet(started, home)
            os.killpg(driver.pid, signal.SIGINT)
            log = driver.communicate(timeout=60)[1]
    finally:
        kill_tree(driver)
    assert driver.returncode == 130, log
    assert log.endswith("Interrupted. Finished trials are kept, and the same command resumes.\n")
    wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in started), 20)
    assert {note["home"] for note in project.notes()} == {str(home)}
    n_kept = len(sweeps.load(project.out).trials)
    assert 0 < n_kept < 40

    done = subprocess.run(command, capture_output=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    assert f"{n_kept} stored, {40 - n_kept} to run" in done.stderr
    assert f"sqlite:///{tmp_path}/mlflow.db" in done.stdout
    assert "runs?workflowType=machine_learning" in done.stdout
    assert_same_rows(sweeps.load(project.out), store(project.spec, tmp_path / "serial"))
