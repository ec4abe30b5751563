"""`sweeps compare`: its numbers against plain pandas, its marks, its notes and its three files."""

import html
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps import InputError
from tests.sweeps.running import blobs, command, spec_of, store

ODD = '=1+1 <b>&"50%_$x$\\'
LDA = {"type": "streaming-lda", "name": "lda"}
TWIN = {"type": "streaming-lda", "name": "twin", "params": {"ridge": 2e-3}}
PLAIN = {"type": "online-logistic", "name": "plain", "params": {"learning_rate": 5.0}}
SCORE = "avg_incremental_accuracy"
FORMAT_1 = Path(__file__).parents[2] / "release" / "format_1"


def sweep(folder, name, learners, data_seed=0, **changes):
    data = {"source": blobs(sizes=[120] * 5, seed=data_seed)}
    tables = {"name": name, "orders": {"count": 12, "reruns": 3}, "scoring": {"every": "step"}}
    return store(spec_of("class-order", learners, data, **tables | changes), folder)


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    return [sweep(folder / name, name, [LDA, TWIN, PLAIN], seed) for seed, name in enumerate(("first", "second"))]


def test_the_cells_and_ranks_equal_plain_pandas(two):
    table = sweeps.compare(two)
    trials = pd.concat(each.trials.assign(dataset=each.spec["name"]) for each in two)
    expected = trials.groupby(["config", "dataset"])[SCORE].agg(["mean", "std", "min", "count"])
    np.testing.assert_allclose(table[["mean", "std", "worst", "n_orders"]].sort_index(), expected)
    ranks = expected["mean"].unstack().round(12).rank(ascending=False).mean(axis=1)
    assert table["mean_rank"].groupby("method").first().to_dict() == ranks.to_dict()
    assert table.attrs == {"measure": SCORE, "notes": []}


def test_the_final_accuracy_stands_beside_the_average_unless_one_measure_is_named(two, tmp_path):
    both, final = sweeps.compare(two, tmp_path), sweeps.compare(two, measure="final_accuracy")
    for column in ("mean", "std", "worst", "mark"):
        assert both[f"final_{column}"].tolist() == final[column].tolist()
    assert "final_mean" not in final
    table = pd.read_csv(tmp_path / "table.csv", index_col=0)
    assert table["first, final"].to_dict() == pytest.approx(two[0].summary["final_accuracy"].to_dict())
    latex = (tmp_path / "table.tex").read_text()
    assert "Method & first, average & first, final & second, average & second, final & Mean rank" in latex
    assert latex in html.unescape((tmp_path / "report.html").read_text())


def test_the_worst_of_a_loss_is_its_highest(two):
    table = sweeps.compare(two, measure="forgetting")
    assert table.loc[("plain", "first"), "worst"] == two[0].trials.query("config == 'plain'")["forgetting"].max()
    assert table.loc[("plain", "first"), "mean_rank"] == 3


def test_only_leads_that_hold_are_marked(two, tmp_path):
    def marks(results, **options):
        return sweeps.compare(results, **options)["mark"].groupby("method").agg(set).to_dict()

    assert marks(two) == {"lda": {""}, "twin": {""}, "plain": {"behind"}}
    assert marks(two, reference="plain") == {"lda": {"ahead"}, "twin": {"ahead"}, "plain": {""}}
    assert marks(two, reference="twin") == {"lda": {""}, "twin": {""}, "plain": {"behind"}}
    assert marks(sweep(tmp_path, "pair", [LDA, PLAIN])) == {"lda": {"best"}, "plain": {"behind"}}


def test_a_table_without_marks_says_so(two, tmp_path):
    twins = sweep(tmp_path, "twins", [LDA, TWIN])
    for results, says_so in ((twins, True), (two[0], False)):
        sweeps.compare(results, tmp_path / "table")
        assert ("No method is shown to differ from the best" in (tmp_path / "table/table.tex").read_text()) == says_so


def test_a_lead_has_the_interval_of_its_own_sweep_and_allows_for_the_whole_table(two):
    own = two[0].comparisons.set_index(["first", "second", "measure"]).loc["lda", "plain", SCORE]
    cell = sweeps.compare(two, reference="plain").loc["lda", "first"]
    assert cell[["lead", "low", "high"]].tolist() == pytest.approx(own[["lead", "low", "high"]].tolist())
    assert cell["p"] / 4 == pytest.approx(own["p"] / 3, rel=1e-6, abs=0)


def test_methods_from_separate_sweeps_share_a_column_as_if_they_had_run_together(two, tmp_path):
    apart = [sweep(tmp_path / "a", "first", [LDA, TWIN]), sweep(tmp_path / "b", "first", [LDA, PLAIN])]
    pd.testing.assert_frame_equal(sweeps.compare([*apart, apart[0]]), sweeps.compare(two[:1]))


def test_one_name_under_two_settings_is_two_methods(tmp_path):
    results = [sweep(tmp_path / "a", "data", [LDA]), sweep(tmp_path / "b", "data", [TWIN | {"name": "lda"}])]
    assert sweeps.compare(results).index.tolist() == [("lda", "data"), ("lda (b)", "data")]


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"seed": 1}, "are not comparable, so each has a column: on the same data, they differ in the seed"),
        ({"features": {"fit": "all"}}, "they differ in the features"),
        ({"data_seed": 1, "orders": {"count": 12, "increment": 2}}, "they differ in orders.increment"),
        ({"data_seed": 1, "kind": "sample-order"}, "they differ in the kind"),
        (
            {"data_seed": 1, "learners": [TWIN | {"name": "lda"}]},
            "lda has other settings in other than in first: ridge",
        ),
        ({"learners": [PLAIN | {"name": "more", "replay": 5}], "orders": {"count": 5}}, "have 5 to 12 orders"),
    ],
)
def test_it_says_where_sweeps_are_not_comparable(two, tmp_path, changes, note):
    changes = {"learners": [LDA, TWIN, PLAIN]} | changes
    kind = changes.pop("kind", "class-order")
    if kind == "class-order":
        other = sweep(tmp_path / "other", "other", **changes)
    else:
        other = store(spec_of(kind, [LDA], name="other", orders={"count": 3}), tmp_path / "other")
    table = sweeps.compare([two[0], other])
    assert any(note in each for each in table.attrs["notes"])
    assert table.attrs["measure"] == (SCORE if kind == "class-order" else "final_accuracy")


@pytest.fixture(scope="module")
def written(two, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    odd = sweep(folder / "odd", ODD, [LDA, PLAIN | {"name": ODD}], 2)
    done = command("compare", two[0].location, odd.location, "--out", folder / "table", "--reference", ODD)
    assert done.exit_code == 0
    return folder / "table", done


def test_a_missing_cell_stays_empty_and_names_stay_text(written):
    folder, done = written
    table = pd.read_csv(folder / "table.csv", encoding="utf-8-sig").set_index("Method")
    assert table.index.tolist() == ["lda", "twin", "plain", f"'{ODD}"]
    assert table[f"'{ODD}"].isna().tolist() == [False, True, True, False]
    assert table["Mean rank"].isna().all()
    assert "No dataset has a result of every method" in done.stderr
    assert ODD in done.stdout
    page = (folder / "report.html").read_text()
    assert (page.count("<figure"), "<b>" in page, "nan" in page.partition("<body>")[2].partition("<figure")[0]) == (
        1,
        False,
        False,
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles(written, tmp_path):
    shutil.copy(written[0] / "table.tex", tmp_path)
    packages = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}"
    (tmp_path / "paper.tex").write_text(packages + r"\begin{document}\input{table}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_folders_of_the_first_format_are_compared_and_said_to_lack_parts():
    table = sweeps.compare([FORMAT_1 / name for name in ("class-order", "sample-order", "stages")])
    assert table.index.get_level_values("dataset").nunique() >= 3
    assert any("may not hold for new ones" in note for note in table.attrs["notes"])


def test_bad_input_is_refused_and_nothing_is_lost(two, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "table.csv").write_text("mine")
    first = two[0].location
    for arguments, message in (
        ((first, "--out", tmp_path / "mine"), "table.csv"),
        ((first, "--out", first), "holds a sweep"),
        ((tmp_path / "none", "--out", tmp_path / "new"), "holds no sweep"),
        ((FORMAT_1 / "bounds", "--out", tmp_path / "new"), "no learners to compare"),
        ((first, "--out", tmp_path / "new", "--reference", "ldaa"), "Did you mean 'lda'"),
        ((first, "--out", tmp_path / "new", "--measure", "prequential_error"), "no measure"),
    ):
        done = command("compare", *arguments)
        assert (done.exit_code, message in done.stderr) == (2, True)
    assert [file.name for file in tmp_path.rglob("*")] == ["mine", "table.csv"]
    with pytest.raises(InputError, match="no sweeps"):
        sweeps.compare([])


def test_an_earlier_comparison_is_replaced(two, tmp_path):
    sweeps.compare(two[:1], tmp_path)
    sweeps.compare(two, tmp_path)
    assert "second" in (tmp_path / "table.tex").read_text()


def test_one_name_for_two_types_of_learner_is_an_error(two, tmp_path):
    from learners import StreamingLDA

    other = sweep(tmp_path / "other", "third", [{"type": "nearest-mean", "name": "lda"}], 2)
    with pytest.raises(InputError, match=r"'lda' stands for StreamingLDA in .* and for NearestClassMean in"):
        sweeps.compare([two[0], other])
    for number, spelling in enumerate((StreamingLDA, StreamingLDA(), "learners.StreamingLDA")):
        same = sweep(tmp_path / str(number), "third", [{"type": spelling, "name": "lda"}], 2)
        assert len(sweeps.compare([two[0], same]).loc["lda"]) == 2
