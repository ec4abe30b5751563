"""The manual's examples print what it shows, its generated pages are current, and its links lead somewhere."""

import ast
import importlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import dev
import sweeps
from docs import write_reference
from sweeps.store.schemas import SCHEMAS
from tests.image_models import save_model, write_images
from tests.manual import PAGES, ROOT, blocks, follow, save_files, text_of
from tests.sweeps.running import store

FIGURE = r"\d+\.\d+"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "cache"))


def assert_is_printed(shown, printed):
    """A line of three dots stands for lines that the page leaves out. A table's rule may have any length."""
    rest = " ".join(printed.replace("─", "").split())
    for part in shown.replace("─", "").split("\n...\n"):
        words = " ".join(part.split())
        assert words in rest
        rest = rest.partition(words)[2]


@pytest.mark.parametrize(
    ("page", "n_outputs"),
    [
        ("../README.md", 1),
        ("start/tutorial.md", 3),
        ("guides/does-order-matter.md", 5),
        ("guides/expensive-tasks.md", 1),
        ("reference/learners.md", 1),
        ("reference/own-training.md", 1),
        ("reference/results.md", 1),
        ("methods/bounds.md", 1),
        ("methods/ensembles.md", 1),
        ("methods/linear-learners.md", 1),
    ],
)
def test_a_page_shows_what_its_examples_print(page, n_outputs):
    outputs = list(follow(page))
    assert len(outputs) == n_outputs
    for shown, printed in outputs:
        assert_is_printed(shown, printed)


def test_the_rollout_guide_ends_with_a_plan_within_its_constraints():
    [(shown, printed)] = follow("guides/rollout.md")
    assert_is_printed(shown, printed)
    step = pd.read_csv("results/rollout/orders/tickets.csv", index_col="label")["step"]
    assert step.value_counts().tolist() == [4] * 4
    assert step["refund missing"] < step["refund late"]
    assert step["transfer failed"] == step["transfer blocked"]


def test_the_guide_to_a_papers_table_gives_its_figures():
    pytest.importorskip("torch", reason="networks need the extra torch")
    [(shown, printed)] = follow("guides/paper-table.md")
    expected = [float(each) for each in re.findall(FIGURE, shown)]
    found = [float(each) for each in re.findall(FIGURE, printed)[: len(expected)]]
    assert found == pytest.approx(expected, abs=1)  # processors round differently
    assert "DER++ &" in Path("table/table.tex").read_text("utf-8")
    results = sweeps.load("results/blobs")
    assert (results.tuning["chosen"].sum(), set(results.logged["name"])) == (4, {"replay loss"})


def test_the_quickstart_gives_the_readmes_numbers():
    [line] = dev.TASKS["quickstart"][1]
    subprocess.run([sys.executable, "-m", *line.split()], check=True)
    trials = sweeps.load("results/quickstart").trials.query("config == 'online-logistic'")
    errors = 100 * trials.groupby("order_source")["mean_error"].mean()
    assert f"from {errors['random']:.1f} % to {errors['curriculum']:.1f} %" in text_of("../README.md")
    assert Path("results/quickstart/report.html").exists()
    pdfs = [file.read_bytes() for file in Path("results/quickstart/figures").glob("*.pdf")]
    assert {(b"/CIDFontType2" in pdf, b"/Type3" in pdf) for pdf in pdfs} == {(True, False)}
    assert len(" ".join(sweeps.load("results/quickstart").findings[:3]).split()) <= 180


def run_spec(page, name):
    save_files(page)
    results = store(name, "out")
    assert set(results.trials["status"]) == {"ok"}
    return results


def test_the_learners_example_runs_each_point_of_its_grid():
    accuracies = run_spec("reference/learners.md", "learners.toml").summary["avg_incremental_accuracy"]
    assert (len(accuracies), accuracies.min() > 0.5) == (3, True)


def test_the_search_example_finds_a_good_and_a_bad_order():
    trials = run_spec("methods/search.md", "search.toml").trials
    errors = trials.groupby("order_id")["final_error"].mean()
    assert errors["searched"] < errors.filter(like="random").mean() < errors["searched-worst"]


def test_the_tuning_example_chooses_for_each_point_of_its_grid():
    assert run_spec("methods/tuning.md", "tuning.toml").tuning["chosen"].sum() == 2


def test_the_bounds_example_scores_every_subset_in_each_setting():
    assert len(run_spec("methods/bounds.md", "bounds.toml").subsets) == 4 * (2**10 - 11)


def test_replay_beats_fine_tuning_in_the_network_example():
    pytest.importorskip("torch", reason="networks need the extra torch")
    accuracies = run_spec("reference/networks.md", "methods.toml").summary["final_accuracy"]
    assert accuracies["network"] < 0.5 < 0.9 < accuracies.drop("network").min()


@pytest.mark.parametrize(
    ("page", "name", "n_configs"),
    [("reference/features.md", "photos.toml", 1), ("reference/networks.md", "backbone.toml", 3)],
)
def test_an_example_with_a_pretrained_model_runs(page, name, n_configs):
    pytest.importorskip("peft", reason="pretrained models need the extra pretrained")
    save_model(Path("facebook/dinov2-small"))  # a folder of that name stands in for the hub
    write_images(Path("photos"))
    save_files(page)
    spec = tomllib.loads(Path(name).read_text("utf-8"))
    spec["orders"] = spec.get("orders", {}) | {"count": 1}
    spec["features"]["resize"] = 16
    assert store(spec, "out").trials["status"].tolist() == ["ok"] * n_configs


def test_the_generated_pages_are_current():
    for name, text in write_reference.pages().items():
        assert text == (write_reference.FOLDER / name).read_text("utf-8"), "run python3 dev.py docs"


def test_the_names_that_examples_import_are_public():
    sources = [block for page in PAGES for language, block in blocks(page) if language == "python"]
    sources = [source for source in sources if "import" in source]
    sources += [file.read_text("utf-8") for file in ROOT.glob("examples/*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    imports = [(node.module, each.name) for node in nodes if isinstance(node, ast.ImportFrom) for each in node.names]
    ours = [(module, name) for module, name in imports if module.partition(".")[0] in write_reference.PACKAGES]
    assert ("learners.networks", "Batch") in ours
    for module, name in ours:
        assert module in write_reference.PACKAGES
        assert name in importlib.import_module(module).__all__


def test_every_table_and_column_is_documented():
    names = [*SCHEMAS, *(name.removesuffix("_by_part") for table in SCHEMAS.values() for name in table.names)]
    page = text_of("reference/results.md").replace("_by_part`", "`")
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_release_has_one_number():
    assert f"\nversion: {sweeps.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert re.findall(r"^## (.*)", text_of("../CHANGELOG.md"), re.MULTILINE)[0] == sweeps.__version__


@pytest.mark.parametrize("file", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda file: str(file.relative_to(ROOT)))
def test_links_lead_somewhere(file):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text("utf-8")):
        linked = file.parent / target if target else file
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
