"""Real Ray clusters on this machine, and sweeps whose trials tell where they ran."""

import json
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from sweeps.execution.environment import environment, loopback_variables, ray_scratch
from tests.servers import free_port, kill_tree, wait_until
from tests.sweeps.running import write_blobs

SWEEPS = [sys.executable, "-m", "sweeps"]
# It leaves a note of each trial, and can be made slow, deadly or endless.
WITNESS = """
import ctypes, json, os, time, uuid
from pathlib import Path

import sweeps
from sklearn.naive_bayes import GaussianNB


class Witness:
    def __init__(self, notes, seconds=0.0, fate=None, cursed=()):
        self.notes, self.seconds, self.fate, self.cursed = notes, seconds, fate, cursed

    def partial_fit(self, X, y, classes):
        if not hasattr(self, "model"):
            self.model = GaussianNB()
            self.testify(sorted(set(y.tolist())))
        self.model.partial_fit(X, y, classes)

    def predict(self, X):
        return self.model.predict(X)

    def testify(self, first_classes):
        if "RAY_JOB_ID" not in os.environ:  # a serial run, for comparison
            return
        import ray

        note = {"node": ray.get_runtime_context().get_node_id(), "pid": os.getpid(), "home": str(Path.home())}
        draft = Path(self.notes, uuid.uuid4().hex)
        draft.write_text(json.dumps(note | {"package": sweeps.__file__}))
        draft.rename(draft.with_suffix(".json"))
        time.sleep(self.seconds)
        while Path(self.notes, "hold").exists() and len(list(Path(self.notes).glob("*.json"))) > 10:
            time.sleep(0.1)
        if first_classes == self.cursed:
            {"crash": os.abort, "sleep": lambda: time.sleep(600), "deaf": self.ignore_signals}[self.fate]()

    def ignore_signals(self):
        import signal

        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        ctypes.PyDLL(None).sleep(600)  # as compiled code would, it holds the interpreter's lock
"""
ORDER_TABLES = {
    "sample-order": "orders.count = {count}",
    "class-order": "orders.count = {count}",
    "stages": "stages = {{ counts = [[9, 9, 0, 0, 0], [0, 0, 9, 9, 9]], trials = {count} }}",
}


class Project:
    """A user's folder with data, a learner and a spec; the learner's notes go beside it."""

    def __init__(self, parent, kind="class-order", count=24, more="", **params):
        self.folder, self.notes_folder, self.out = parent / "project", parent / "notes", parent / "out"
        self.spec = self.folder / "spec.toml"
        self.folder.mkdir(parents=True)
        self.notes_folder.mkdir()
        write_blobs(self.folder / "animals.csv")
        (self.folder / "witness.py").write_text(WITNESS)
        lines = [f'kind = "{kind}"', 'data.source = "animals.csv"', more]
        if kind in ORDER_TABLES:
            lines += [ORDER_TABLES[kind].format(count=count), "[[learners]]", 'type = "witness.Witness"']
            params |= {"notes": str(self.notes_folder)}
            lines += ['batch_size = "step"', *(f"params.{key} = {json.dumps(value)}" for key, value in params.items())]
        self.spec.write_text("\n".join(lines))

    def notes(self):
        return [json.loads(path.read_text()) for path in self.notes_folder.glob("*.json")]

    @contextmanager
    def held(self):
        """Meanwhile, every trial after the tenth waits, so that the sweep is sure to be midway."""
        (self.notes_folder / "hold").touch()
        yield
        (self.notes_folder / "hold").unlink()

    def await_trials(self, count):
        wait_until(lambda: len(self.notes()) >= count)


def default_signals():
    """For `preexec_fn`: a shell's background jobs, and nohup, ignore these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def kill_node(cluster, node):
    """As a lost machine goes: all at once, and with no goodbye."""
    kill_tree(psutil.Process(node.all_processes["raylet"][0].process.pid))
    cluster.remove_node(node, allow_graceful=False)


@contextmanager
def head(**options):
    """A cluster of one node. As under `sweeps run`, it neither probes for a cloud nor reports usage."""
    # A job finds its cluster through a file in RAY_TMPDIR, which a second cluster would overwrite.
    with (
        loopback_variables() as variables,
        ray_scratch() as scratch,
        environment(variables | {"PATH": _path_with_this_python(), "RAY_TMPDIR": scratch}),
    ):
        import ray.cluster_utils

        from sweeps.execution.ray_private import head_on_loopback

        options["dashboard_agent_listen_port"] = free_port()  # two clusters may run at once
        with head_on_loopback():
            cluster = ray.cluster_utils.Cluster(initialize_head=True, head_node_args=options)
            try:
                yield cluster
            finally:
                cluster.shutdown()


def _path_with_this_python():
    return f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
