"""report.html in a real browser."""

import shlex

import pytest

from sweeps.analysis.summary import Analysis, Column, Table
from sweeps.analysis.wording import step_list
from sweeps.reports.build import write_report
from tests.sweeps.reports.folders import AWKWARD, store, trial
from tests.sweeps.running import command


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a copy of the page that has no other file beside it, and fails on any request or console message."""
    page = browser.new_page()
    alone = tmp_path / "alone" / "report.html"
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_page(stored, analysis):
        write_report(stored, analysis)
        alone.parent.mkdir()
        alone.write_bytes(stored.folder.read("report.html"))
        page.goto(alone.as_uri())
        return page

    yield open_page
    page.close()
    assert [event for event in events if not event.startswith("data:")] == [alone.as_uri()]


def test_the_page_stands_alone_and_labels_stay_text(open_report, awkward_analysis, tmp_path):
    spec = {"data": {"classes": AWKWARD, "label": None}}
    rows = {"trials": [trial("lda", "draw-0")]}
    stored = store(tmp_path, rows, classes=AWKWARD, name="</title><b>x", spec=spec, warnings=["<b> is rare."])
    page = open_report(stored, awkward_analysis)

    assert page.title() == "</title><b>x: ordersweep report"
    sections = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert sections == ["answers", "question-1", "data", "spec", "versions"]
    assert page.locator("#answers dd, #question-1 li").all_inner_texts() == awkward_analysis.findings
    assert page.locator("#table-scores td:first-child").all_inner_texts() == AWKWARD
    assert page.locator("b, i, script, #incomplete").count() == 0
    assert page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)") == [520]
    page.set_viewport_size({"width": 260, "height": 800})
    assert page.eval_on_selector("img", "image => image.width <= 260")
    assert "<b> is rare." in page.inner_text("#data")
    assert "The label is the last column." in page.inner_text("#data")
    assert page.locator("#spec th").all_text_contents() == ["kind", "data.classes"]
    assert "0.1.0" in page.inner_text("#versions")
    for link in page.eval_on_selector_all("nav a", "all => all.map(link => link.getAttribute('href'))"):
        assert page.locator(link).count()
    files = page.locator("a:not([href^='#'])").all()
    assert len(files) == 3
    for link in files:
        with page.expect_download() as download:
            link.click()
        assert download.value.path().read_bytes() == (tmp_path / link.get_attribute("data-file")).read_bytes()


def test_labels_that_run_from_right_to_left_keep_their_places(open_report, tmp_path):
    labels = ["قطة", "كلب صغير", "فئة 3", "כלב"]
    answer = f"Use {step_list(labels, [2, 1, 1])}."
    page = open_report(store(tmp_path, {}, classes=labels), Analysis().under("Which?", answer))
    assert page.inner_text("#answers dd") == answer
    lefts = [label.bounding_box()["x"] for label in page.locator("#answers dd bdi").all()]
    assert page.locator("#answers dd bdi").all_inner_texts() == labels
    assert lefts == sorted(lefts)


@pytest.mark.parametrize(("label", "is_lacking"), [("Ελλάς", False), ("\U00030000", True)])
def test_letters_that_no_font_has_bring_a_word_on_fonts(open_report, tmp_path, label, is_lacking):
    page = open_report(store(tmp_path / "my results", {}, classes=["a", label]), Analysis())
    assert page.locator("#fonts").count() == is_lacking
    if is_lacking:
        assert command(*shlex.split(page.inner_text("#fonts code"))[1:]).exit_code == 0


def test_a_telephone_shows_every_row_and_every_number(open_report, tmp_path):
    columns = [Column(title="Method"), Column(title="a_sweep_with_a_long_name_" * 3, style="number")]
    rows = [[f"method {number}", "* 97.2 ± 0.6 (95.8)"] for number in range(30)]
    table = Table(name="t", title="T", columns=columns, rows=rows, in_terminal=True)
    page = open_report(store(tmp_path, {}), Analysis(tables=[table]))
    page.set_viewport_size({"width": 390, "height": 800})
    is_whole = "box => box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth"
    assert page.eval_on_selector("#table-t .scroll", is_whole)


def test_an_incomplete_sweep_says_so_and_groups_its_failures(open_report, tmp_path):
    messages = [f"odd {at}" for at in range(30)] + ["<b> at s3://key:secret@bucket/x"] * 40
    failed = [trial("svm", f"draw-{at}", status="failed", message=text) for at, text in enumerate(messages)]
    page = open_report(store(tmp_path, {"trials": [trial("lda", "draw-0"), *failed]}, n_planned=100), Analysis())

    assert "1 of 100 planned trials finished. 70 failed. 29 did not run." in page.inner_text("#incomplete")
    assert page.locator("#failed h3").first.inner_text() == "40 trials"
    assert page.locator("#failed pre").first.inner_text() == "<b> at s3://bucket/x"
    assert page.locator("#failed pre").count() == 20
    assert "11 more trials failed with 11 other messages" in page.inner_text("#failed")


def test_a_sweep_without_any_trial_has_a_page(open_report, tmp_path):
    page = open_report(store(tmp_path, {}, n_planned=3), Analysis())
    assert "0 of 3 planned trials" in page.inner_text("#incomplete")


def test_of_many_tables_the_minor_ones_open_on_a_click(open_report, awkward_table, tmp_path):
    minor = [awkward_table.model_copy(update={"name": f"minor{at}", "in_terminal": False}) for at in range(20)]
    analysis = Analysis(tables=[awkward_table])
    analysis.extend(Analysis(tables=minor).under("More?"))
    page = open_report(store(tmp_path, {}), analysis)
    assert page.locator("[id^=table-] table:visible").count() == 1
    page.click("#table-minor7 h3")
    assert page.locator("#table-minor7 table").is_visible()


def test_large_tables_scroll_and_the_page_does_not(open_report, tmp_path):
    columns = [Column(title=f"class {at}", style="percent") for at in range(100)]
    wide = Table(name="wide", title="Wide", columns=columns, rows=[[0.5] * 100] * 20, unfolded=True)
    long = Table(name="long", title="Long", columns=[Column(title="c")], rows=[["x" * 200]] * 600, unfolded=True)
    page = open_report(store(tmp_path, {}), Analysis(["y" * 300], [wide, long]).under("More?", "z" * 300))

    assert "first 500 of 600 rows" in page.inner_text("#table-long")
    for width in (1366, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
