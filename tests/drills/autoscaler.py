"""A sweep under Ray's real autoscaler, from zero workers. Its "machines" are processes; it needs port 6379."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import yaml

import sweeps
from sweeps.execution.environment import loopback_variables
from tests.cluster.nodes import SWEEPS, Project
from tests.servers import kill_tree, wait_until
from tests.sweeps.running import assert_same_rows, store

PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider"
SWITCHES = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check", "launch_multiple")
COMMAND_LISTS = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")


def configuration(head_id):
    provider = {"type": "external", "module": f"{PROVIDER}.FakeMultiNodeProvider", "head_node_id": head_id}
    worker = {"CPU": 1, "object_store_memory": 200 * 2**20}
    return {
        "cluster_name": "drill",
        "max_workers": 2,
        "idle_timeout_minutes": 0.2,
        "provider": provider | dict.fromkeys(SWITCHES, True),
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": 2},
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{name}_commands": [] for name in COMMAND_LISTS},
    }


def main():
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

    with tempfile.TemporaryDirectory() as scratch, loopback_variables() as variables:
        project, file, log = (
            Project(Path(scratch), count=100, seconds=0.3),
            Path(scratch, "c.yaml"),
            Path(scratch, "log"),
        )
        file.write_text(yaml.safe_dump(configuration(FAKE_HEAD_NODE_ID)))
        scaling = dict.fromkeys(["RAY_FAKE_CLUSTER", "RAY_enable_autoscaler_v2", "AUTOSCALER_UPDATE_INTERVAL_S"], "1")
        scaling |= dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], FAKE_HEAD_NODE_ID)
        start = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--num-cpus=0"]
        with log.open("w") as output:
            cluster = psutil.Popen(
                [*start, "--include-dashboard=false", f"--autoscaling-config={file}"],
                env=os.environ | variables | scaling | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
            )

        def n_workers():
            return sum(process.name() == "raylet" for process in cluster.children(recursive=True)) - 1

        try:
            wait_until(lambda: "Ray runtime started" in log.read_text())
            assert n_workers() == 0
            options = ["--out", project.out, "--address", "127.0.0.1:6379", "--no-tracking"]
            command = [*SWEEPS, "run", project.spec, *options]
            subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True, timeout=300)
        finally:
            kill_tree(cluster)
        assert len({note["node"] for note in project.notes()}) == 2
        assert_same_rows(sweeps.load(project.out), store(project.spec, Path(scratch, "serial")))
    print("The cluster grew from 0 to 2 workers, and the sweep has the rows of a serial run.")


if __name__ == "__main__":
    main()
