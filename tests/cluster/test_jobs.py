"""The real `ray job submit`, on a head and a worker node."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import sweeps
from sweeps.execution.environment import ray_scratch
from tests.cluster.nodes import Project, head
from tests.servers import free_port
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import assert_same_rows, store
from tests.sweeps.tracking.samples import client

pytestmark = pytest.mark.xdist_group("jobs")
CLONE = Path(sweeps.__file__).parents[1]


@pytest.fixture(scope="module")
def ray_job():
    with (
        ray_scratch() as own_disk,
        head(num_cpus=1, include_dashboard=True, dashboard_host="127.0.0.1", dashboard_port=free_port()) as cluster,
    ):
        # In the head's folder, this node would unpack each upload anew, and so delete the job's current folder.
        cluster.add_node(num_cpus=1, temp_dir=own_disk)

        def call(verb, *arguments, cwd):
            command = ["ray", "job", verb, "--address", f"http://{cluster.webui_url}", *map(str, arguments)]
            done = subprocess.run(
                command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300
            )
            return done.returncode, done.stdout

        yield call


def submit(ray_job, project, *options, arguments=("--no-tracking", "--no-report"), cwd=None, spec="spec.toml"):
    entry = ["python", "-m", "sweeps", "run", spec, "--out", project.out, *arguments]
    status, streamed = ray_job("submit", "--working-dir", ".", *options, "--", *entry, cwd=cwd or project.folder)
    job = re.search(r"Job '(\S+)' submitted", streamed)
    assert job, streamed
    return status, ray_job("logs", job[1], cwd=project.folder)[1]  # Ray 2.37 may not stream the last lines


def assert_ran_on_both_nodes_as_if_serial(project, status, log):
    assert status == 0, log
    assert "Tasks ran on 2 nodes." in log
    results = sweeps.load(project.out)
    assert set(results.trials["status"]) == {"ok"}
    assert_same_rows(results, store(project.spec, project.out.with_name("serial")))


def test_sample_order_from_a_users_folder_with_the_default_mlflow_store(ray_job, tmp_path):
    project = Project(tmp_path, "sample-order", seconds=0.1)
    status, log = submit(ray_job, project, arguments=())
    assert_ran_on_both_nodes_as_if_serial(project, status, log)
    assert len({note["node"] for note in project.notes()}) == 2
    assert "Trials: 24/24" in log
    assert "\x1b" not in log[log.index("Trials:") : log.index("Report:")]
    mlflow = client(f"sqlite:///{tmp_path}/mlflow.db")
    assert mlflow.search_runs([mlflow.get_experiment_by_name("ordersweep").experiment_id], "tags.role = 'sweep'")


def test_class_order_with_the_packages_shipped_is_stopped_and_resumed(ray_job, tmp_path):
    project = Project(tmp_path, "class-order", count=40, seconds=0.1)
    (project.folder / "learners.py").write_text("raise SystemExit('not the learners of ordersweep')")
    packages = {"py_modules": [str(CLONE / name) for name in ("learners", "bounds", "sweeps")]}
    shipped = "--runtime-env-json", json.dumps(packages)
    with project.held():
        assert submit(ray_job, project, *shipped, "--no-wait", "--submission-id", "to-stop")[0] == 0
        project.await_trials(11)
        ray_job("stop", "to-stop", cwd=tmp_path)
    kept = sweeps.load(project.out).trials
    assert 0 < len(kept) < 40

    status, log = submit(ray_job, project, *shipped)
    assert_ran_on_both_nodes_as_if_serial(project, status, log)
    assert f"{len(kept)} stored" in log
    assert all("runtime_resources" in note["package"] for note in project.notes())


@pytest.mark.slow
def test_stages_from_a_clone(ray_job, tmp_path):
    project = Project(tmp_path, "stages", count=8, seconds=0.1)
    assert_ran_on_both_nodes_as_if_serial(project, *submit(ray_job, project, cwd=CLONE, spec=project.spec))


@pytest.mark.slow
def test_bounds(ray_job, tmp_path):
    project = Project(tmp_path, "bounds", more="bounds = { k = [1, 3], block_rows = 5 }")
    assert_ran_on_both_nodes_as_if_serial(project, *submit(ray_job, project))


def test_data_that_the_upload_left_out_fails_the_job_and_says_why(ray_job, tmp_path):
    project = Project(tmp_path)
    (project.folder / ".gitignore").write_text("*.csv\n")
    status, log = submit(ray_job, project)
    assert status == 1
    assert "animals.csv" in log
    assert "Ray leaves whatever .gitignore or .rayignore lists out" in log
    assert not project.out.exists()


OWN_TRAINING = """
import numpy as np

def run(tasks, seed):
    random = np.random.default_rng([seed, *np.concatenate(tasks)])
    return random.multinomial(20, np.ones(4) / 4, size=(len(tasks), 4))
"""
SEARCHED = "curricula = ['searched'] }\nsearch.budget = 8\nscoring.every = 'step'"
SORTS = {
    "tasks": (
        "class-order",
        "data.source = 'animals.csv'\nlearners = ['online-logistic']\n"
        "scoring.task_aware = true\n"
        f"orders = {{ tasks = [['ant', 'bee'], ['cat', 'dog', 'eel']], count = 'all', {SEARCHED}",
    ),
    "domains": (
        "domain-order",
        "data = { source = 'sites.csv', domain = 'site' }\nlearners = ['online-logistic']\n"
        f"orders = {{ count = 4, {SEARCHED}",
    ),
    "stream": (
        "sample-order",
        "data = { source = 'animals.csv', time = 'x0', test = 0 }\nlearners = ['online-logistic']\n"
        "orders = { count = 4, fixed = ['as-given'] }\nscoring.prequential = true",
    ),
    "own-training": (
        "class-order",
        f"data.classes = 4\nlearners = [{{ run = 'train.run' }}]\norders = {{ count = 4, {SEARCHED}",
    ),
    "network": ("bounds", "data.source = 'images'\nfeatures.network = 'model'"),
}


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.slow
def test_each_protocol_runs_as_a_job(sort, ray_job, tmp_path, monkeypatch):
    project, (kind, keys) = Project(tmp_path), SORTS[sort]
    project.spec.write_text(f"kind = '{kind}'\n{keys}")
    sites().to_csv(project.folder / "sites.csv", index=False)
    (project.folder / "train.py").write_text(OWN_TRAINING)
    if sort == "network":
        from tests.sweeps.features.test_pretrained import save_model, write_images

        save_model(project.folder / "model")
        write_images(project.folder / "images")
    cache = json.dumps({"env_vars": {"ORDERSWEEP_CACHE": str(tmp_path / "job-cache")}})
    status, log = submit(ray_job, project, "--runtime-env-json", cache)
    assert status == 0, log
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "serial-cache"))
    assert_same_rows(sweeps.load(project.out), store(project.spec, tmp_path / "serial"))
