"""One real server, started by the command that a sweep prints: its UI in a browser, and logging through it."""

import re
from types import SimpleNamespace

import pytest

import sweeps
from sweeps.driver.reporting import current_summary
from sweeps.errors import RunError
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.tracking import Tracker, resolve_uri
from tests.proxy import Fault, proxy_to
from tests.servers import free_port, serving
from tests.sweeps.tracking.samples import assert_mirrored, client, live_runs, sample

pytestmark = pytest.mark.xdist_group("mlflow server")
LEARNERS = ["streaming-lda", "nearest-mean"]


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    folder, elsewhere, port = tmp_path_factory.mktemp("sweep"), tmp_path_factory.mktemp("elsewhere"), free_port()
    data = {"source": "digits", "classes": [3, 8]}
    spec = {"name": "two learners", "kind": "sample-order", "data": data, "orders": {"count": 3}, "learners": LEARNERS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_PORT", str(port))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        tracker = Tracker(resolve_uri(None, folder / "Ann's store"))
        tracker.check()
        sweeps.run(spec, out=folder / "two learners", executor="serial", tracking=False)
        stored = Stored(Folder.at(folder / "two learners"))
        tracked = tracker.log(stored, current_summary(stored))
    with serving(tracked.ui_command, port, elsewhere, env={"PATH": "/usr/bin:/bin", "HOME": str(elsewhere)}) as server:
        yield SimpleNamespace(server=server, link=tracked.link, answers=current_summary(stored).answers.values())


@pytest.fixture
def page(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1500, "height": 900})
    page.set_default_timeout(90_000)
    # MLflow 3.15's UI asks its own server nothing while the browser finds no network.
    page.add_init_script("Object.defineProperty(navigator, 'onLine', {value: true})")
    yield page
    page.screenshot(path=tmp_path / "last.png")
    page.close()


def test_a_newcomer_compares_two_learners(ui, page, tmp_path):
    def link(name):
        return page.get_by_role("link", name=name, exact=True)

    page.goto(ui.link)
    page.get_by_role("columnheader", name="sensitivity").first.wait_for()
    for learner in LEARNERS:
        page.locator(".ag-row", has=link(f"{learner} [two learners]")).get_by_role("checkbox").check()
    page.screenshot(path=tmp_path / "table.png")
    page.get_by_role("button", name="Compare", exact=True).click()
    link("error").click()
    for learner in LEARNERS:
        page.get_by_text(f"{learner} [two learners] (error)").wait_for()
    curves = page.locator(".scatterlayer .js-line[d*='L']")
    curves.nth(1).wait_for(state="attached")
    shapes = {curve.get_attribute("d") for curve in curves.all()}
    assert len([shape for shape in shapes if shape.count("L") > 10]) == 2
    page.screenshot(path=tmp_path / "curves.png")

    page.goto(ui.link)
    link("two learners").click()
    page.get_by_role("listitem").filter(has_text=re.compile("streaming-lda.*%")).first.wait_for()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("report.html").first.click()
    report = page.frame_locator("iframe")
    report.locator("#table-summary").wait_for()
    assert report.locator("dd").all_inner_texts() == "\n".join(ui.answers).split("\n")
    assert report.locator("a").count() == 0  # none would work in this frame
    assert report.locator("img").first.evaluate("image => image.naturalWidth") > 0
    assert report.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
    page.screenshot(path=tmp_path / "report.png")
    report.locator("#table-means summary").click()
    assert report.locator("#table-means table").is_visible()


def test_a_server_that_goes_silent_midway_is_caught_up_later(ui, tmp_path, monkeypatch, capfd):
    server, uri = ui.server, ui.server.url.replace("://", "://ann:hunter2@")
    stored, summary = sample(tmp_path, experiment="through the server")
    read = Folder.read

    def freeze_and_read(folder, name):
        server.freeze()
        return read(folder, name)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "read", freeze_and_read)
        try:
            with pytest.raises(RunError, match=f"at {server.url}: it gave no answer for 10 s"):
                Tracker(uri).log(stored, summary)
        finally:
            server.thaw()

    files = {"report.html": b"", "figures/other.png": b""}
    stored, summary = sample(tmp_path, sweep_id=stored.manifest.sweep_id, experiment="through the server", files=files)
    tracked = Tracker(uri).log(stored, summary)
    assert (tracked.n_new_runs, tracked.ui_command) == (0, None)
    assert tracked.link.startswith(f"{server.url}/#/experiments/")
    assert capfd.readouterr() == ("", "")
    assert_mirrored(server.url, stored, summary)
    experiment = client(server.url).get_experiment_by_name("through the server")
    assert "hunter2" not in repr([experiment, *(run.to_dictionary() for run in live_runs(server.url, stored).values())])


def test_a_server_that_refuses_is_quoted(ui, tmp_path):
    with pytest.raises(RunError, match=r"/no-mlflow-here: .*404") as failure:
        Tracker(f"{ui.server.url}/no-mlflow-here").log(*sample(tmp_path))
    assert "\n" not in str(failure.value)


def test_a_server_that_asks_for_fewer_requests_gets_every_point_once(ui, tmp_path):
    stored, summary = sample(tmp_path, experiment="rate limit")
    busy = ["runs/create", "runs/log-batch", "runs/search", "mlflow-artifacts", "runs/update"]

    with proxy_to(ui.server.port, tmp_path) as proxy:
        proxy.inject(*(Fault(429, path=call, times=1) for call in busy))
        Tracker(f"http://127.0.0.1:{proxy.port}").log(stored, summary)
        assert proxy.mend() == len(busy)
    assert_mirrored(ui.server.url, stored, summary)
