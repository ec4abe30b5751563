"""What every kind's report opens with: each number against plain pandas, and its place on a screen."""

import itertools
import re
from contextlib import nullcontext

import pandas as pd
import pytest
from matplotlib.text import Text

import sweeps
from sweeps.analysis import style
from sweeps.analysis.study.aims import MEASURE_NAMES
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import blobs, spec_of

pytestmark = pytest.mark.xdist_group("first screen")
BEST, OTHER = "streaming-lda", "online-logistic"
AVERAGE = "avg_incremental_accuracy"
LONG = [f"{name}: a class with a name that is all of sixty letters long $&>" for name in ("ant", "bee", "cat", "dog")]
SPECS = {
    "class-order": spec_of(
        "class-order", [BEST, OTHER], {"source": blobs(LONG)}, orders={"count": 20}, scoring={"every": "step"}
    ),
    "sample-order": spec_of("sample-order", [BEST, OTHER], orders={"count": 20}, scoring={"every": 10}),
    "domain-order": spec_of(
        "domain-order", [BEST, OTHER], {"source": sites(), "domain": "site"}, orders={"count": "all"}
    ),
    "bounds": spec_of("bounds"),
    "stages": spec_of("stages", [BEST, OTHER], stages={"counts": [[9, 9, 9, 0, 0], [3, 3, 3, 9, 9]], "trials": 6}),
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    top = tmp_path_factory.mktemp("kinds")
    return {kind: sweeps.run(spec, top / kind, executor="serial", tracking=False) for kind, spec in SPECS.items()}


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    yield page
    page.close()


def opened(page, results):
    """The answers, and the table's rows."""
    page.goto(f"file://{results.location}/report.html")
    rows = page.locator("#answers tbody tr").all()
    answers = []
    for tag, text in page.eval_on_selector_all("#answers dl > *", "all => all.map(e => [e.tagName, e.innerText])"):
        answers += [[]] if tag == "DT" else []
        answers[-1] += [text] if tag == "DD" else []
    return ["\n".join(lines) for lines in answers], [row.locator("td").all_inner_texts() for row in rows]


def read(results, table):
    frame = pd.read_parquet(f"{results.location}/{table}")
    return frame.assign(final_accuracy=1 - frame["final_error"]) if "final_error" in frame else frame


def assert_shows(text, *expected):
    """The text holds these numbers and no other, to the digits that it shows."""
    shown = re.findall(r"-?\d+\.?\d*", text.replace("95% interval", "").replace("1-NN", ""))
    assert len(shown) == len(expected), text
    for digits, value in zip(shown, expected, strict=True):
        assert float(digits) == pytest.approx(value, abs=0.501 * 10 ** -len(digits.partition(".")[2])), text


def assert_table(rows, trials, measures, ddof=1):
    assert {row[0] for row in rows} == set(trials["config"])
    for config, *cells in rows:
        own = 100 * trials[trials["config"] == config][measures]
        for cell, measure in zip(cells, measures, strict=True):
            assert_shows(cell, own[measure].mean(), own[measure].std(ddof=ddof))


def assert_lead(answer, scores, results):
    """`scores` has a column for each learner, and higher is better."""
    first, second = scores.mean().sort_values(ascending=False).index
    leads = scores[first] - scores[second]
    losses = [(leads < 0).sum(), len(leads)] if (leads < 0).any() else []
    lead = [leads.mean(), *100 * results.comparisons.loc[0, ["low", "high"]]]
    assert answer.index(first) < answer.index(second)
    numbers = [len(leads), *lead] if answer.startswith("Neither") else [*lead, *losses]
    assert_shows(answer.partition(", but")[0], *numbers)


def assert_spreads(answer, scores, finals):
    """A line for each learner, with the one first whose final model can change."""
    other, best = answer.split("\n")
    assert best.startswith(f"Every order gives {BEST} the same model")
    assert_shows(best, scores[BEST].min(), scores[BEST].max())
    shown = finals if "changes the final model" in other else scores
    assert_shows(other, len(scores), shown[OTHER].min(), shown[OTHER].max())


def by_order(trials, measure):
    return 100 * trials.pivot(index="order_id", columns="config", values=measure)


@pytest.mark.parametrize(
    ("kind", "ddof", "averages"),
    [("class-order", 1, [AVERAGE]), ("domain-order", 0, ["avg_accuracy_all_domains", AVERAGE])],
)
def test_the_numbers_of_orders_in_steps(swept, page, kind, ddof, averages):
    results = swept[kind]
    (how_much, which_order, which_learner), rows = opened(page, results)
    trials = read(results, "trials")
    scores = by_order(trials, averages[0])
    assert_spreads(how_much, scores, by_order(trials, "final_accuracy"))
    for config, verdict in results.verdicts.iterrows():
        [line] = [line for line in which_order.split("\n") if config in line]
        if config == BEST and kind == "class-order":
            assert line.startswith(f"For {config}, any order gives the same model")
        elif verdict.recommended:
            assert_shows(re.search(r"it gains.*?\)", line)[0], *100 * verdict[["gain", "gain_low", "gain_high"]])
        else:
            assert line.startswith("None")
    assert_lead(which_learner, scores, results)
    assert_table(rows, trials, [*averages, "final_accuracy", "forgetting"], ddof)


def test_the_numbers_of_sample_orders(swept, page):
    (how_much, which_order, which_learner), rows = opened(page, swept["sample-order"])
    trials = read(swept["sample-order"], "trials")
    errors = by_order(trials, "mean_error")
    assert_spreads(how_much, errors, by_order(trials, "final_accuracy"))
    assert_shows(which_order)
    assert_lead(which_learner, -errors, swept["sample-order"])
    assert_table(rows, trials, ["mean_error", "final_accuracy"])


def test_the_numbers_of_stages(swept, page):
    (how_good, new_classes, which_learner), rows = opened(page, swept["stages"])
    trials = read(swept["stages"], "trials")
    final = by_order(trials, "final_accuracy")
    assert_shows(how_good, 2, *sorted(final[[BEST, OTHER]].mean()), 6, final["ceiling"].mean())
    new = read(swept["stages"], "class_scores").query("step == 2 and label in ['dog', 'eel']").merge(trials)
    assert_shows(new_classes, *sorted(100 * new.groupby("config")["accuracy"].mean()[[BEST, OTHER]], reverse=True))
    assert_lead(which_learner, final[[BEST, OTHER]], swept["stages"])
    assert_table(rows, trials, ["final_accuracy", AVERAGE, "forgetting"])


def test_the_numbers_of_bounds(swept, page):
    (how_much, which_order, how_hard), [row] = opened(page, swept["bounds"])
    orders = read(swept["bounds"], "curricula").drop_duplicates("method").set_index("method")
    whole = read(swept["bounds"], "subsets").query("n_classes == 5").iloc[0]
    totals, bounds = 100 * orders["total"][["optimal", "worst"]] / 4, 100 * whole[["lower", "upper"]]
    n_rows = read(swept["bounds"], "sample_bounds")["n_rows"].max()
    assert_shows(how_much, *totals)
    assert " -> ".join([f"({', '.join(orders['initial']['optimal'])})", *orders["added"]["optimal"]]) in which_order
    assert_shows(how_hard, 5, n_rows, *bounds)
    assert_shows(" ".join(row), 1, n_rows, *bounds, *totals)


@pytest.mark.parametrize("kind", SPECS)
def test_the_answers_and_the_top_of_the_table_need_no_scrolling(swept, page, kind):
    answers, _ = opened(page, swept[kind])
    assert len(answers) == 3
    row = page.locator("#answers tbody tr").first.bounding_box()
    assert row["y"] + row["height"] <= 768


@pytest.mark.parametrize("kind", SPECS)
def test_a_telephone_shows_figures_large_enough_and_the_page_does_not_scroll_sideways(swept, page, kind):
    page.set_viewport_size({"width": 390, "height": 800})
    opened(page, swept[kind])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for scale in page.eval_on_selector_all("img", "all => all.map(image => image.width / image.naturalWidth)"):
        assert scale * style.FONT_POINTS * 130 / 72 >= 9  # the pixels of a letter
    page.eval_on_selector_all("details", "all => all.forEach(each => { each.open = true })")
    assert all(page.eval_on_selector_all(".scroll", "all => all.map(table => table.scrollWidth <= table.clientWidth)"))


@pytest.mark.parametrize("kind", SPECS)
def test_each_measure_is_explained_once_and_no_later_than_its_first_use(swept, page, kind):
    opened(page, swept[kind])
    sections = [section.lower() for section in page.locator("main > section").all_text_contents()[:-3]]
    used = [name for name in MEASURE_NAMES.values() if any(name in section for section in sections)]
    assert used or kind == "bounds"
    for name in used:
        assert f"{name} is " in next(section for section in sections if name in section) or name == "final error"
    explanations = page.locator(".terms").all_inner_texts()
    assert " ".join(explanations).count("is a percentage point") <= 1


@pytest.mark.parametrize("layout", [nullcontext, style.narrow])
@pytest.mark.parametrize("kind", SPECS)
def test_no_labels_collide_or_are_small_and_every_figure_of_several_lines_has_a_legend(swept, kind, layout):
    for plot in swept[kind]._analysis.plots:
        with layout():
            figure = swept[kind].figure(plot.name)
        assert min(text.get_fontsize() for text in figure.findobj(Text)) >= style.FONT_POINTS
        if any(len({str(line.get_color()) for line in panel.lines}) > 1 for panel in figure.axes):
            assert figure.legends or any(panel.get_legend() for panel in figure.axes), plot.name
        ticks = [tick for panel in figure.axes for axis in (panel.xaxis, panel.yaxis) for tick in axis._update_ticks()]
        texts = [tick.label1 for tick in ticks] + [
            text for panel in figure.axes for text in (panel.title, *panel.texts)
        ]
        texts += [text for legend in figure.legends for text in legend.findobj(Text)]
        boxes = [
            (text, text.get_window_extent().padded(-1)) for text in texts if text.get_visible() and text.get_text()
        ]
        assert not [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)], (
            plot.name
        )
