"""The manual's examples run, and its reference pages miss no key, column or option."""

import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import dev
import sweeps
from sweeps.cli import main
from sweeps.spec import model
from sweeps.spec.kinds import KINDS
from sweeps.spec.section import Section
from sweeps.store.schemas import SCHEMAS
from tests.image_models import save_model, write_images
from tests.sweeps.experiment.test_domain_order import sites
from tests.sweeps.running import command, store, write_blobs

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def unmentioned(names, text):
    return [name for name in names if not re.search(rf"`\[*{re.escape(name)}\]*`", text)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("name", "number"),
    [*(("spec.md", number) for number in range(2)), ("learners.md", 0), ("search.md", 0), ("tuning.md", 0)],
)
def test_a_spec_runs(name, number):
    Path("my_model.py").write_text(blocks("learners.md", "python")[0])
    Path("spec.toml").write_text(blocks(name, "toml")[number])
    assert set(store("spec.toml", "out").trials["status"]) == {"ok"}


def test_the_dynamic_votes_win_the_stages_example():
    Path("spec.toml").write_text(blocks("spec.md", "toml")[2])
    assert store("spec.toml", "out").findings[2].startswith("learnpp-mt is better than learnpp")


def test_the_readme_shows_what_its_spec_prints():
    [spec], [shown] = blocks("../README.md", "toml"), blocks("../README.md", "text")
    Path("study.toml").write_text(spec)
    assert len(spec.splitlines()) <= 10
    for answer in store("study.toml", "out").findings[:3]:
        assert answer in " ".join(shown.replace("\n  - ", " ").split())


def test_the_quickstart_gives_the_readmes_numbers():
    [line] = dev.TASKS["quickstart"][1]
    subprocess.run([sys.executable, "-m", *line.split()], check=True)
    trials = sweeps.load("results/quickstart").trials.query("config == 'online-logistic'")
    errors = 100 * trials.groupby("order_source")["mean_error"].mean()
    assert f"from {errors['random']:.1f} % to {errors['curriculum']:.1f} %" in page("../README.md")
    assert Path("results/quickstart/report.html").exists()
    assert len(" ".join(sweeps.load("results/quickstart").findings[:3]).split()) <= 180


@pytest.mark.parametrize("number", range(7))
def test_a_recipe_runs(number):
    visits = sites().assign(date=lambda rows: pd.date_range("2024-01-01", periods=len(rows)))
    visits.to_csv("visits.csv", index=False)
    Path("train.py").write_text(blocks("own-training.md", "python")[0])
    spec = blocks("recipes.md", "toml")[number].replace("count = 20", "count = 2")
    for seed, name in enumerate(re.findall(r'"(\w+/[\w-]+)"', spec)):  # a folder of that name stands in for the hub
        pytest.importorskip("transformers", reason="needs the extra pretrained")

        save_model(Path(name), seed=seed)
        if not seed:
            write_images(Path("photos"))
    Path("spec.toml").write_text(spec)
    assert set(store("spec.toml", "out").trials["status"]) == {"ok"}


def test_the_recipe_takes_an_order_of_rows_home():
    pytest.importorskip("torch", reason="its sampler is torch's")
    sites().assign(date="2024-01-01").to_csv("visits.csv", index=False)
    Path("rows.toml").write_text(blocks("recipes.md", "toml")[3].replace("count = 50", "count = 5"))
    store("rows.toml", "results/rows")
    exec("".join(blocks("recipes.md", "python")), names := {})
    assert names["small"].index.tolist() == names["order"][:100]
    assert next(iter(names["loader"])).tolist() == names["in_order"].select_dtypes("number")[:32].to_numpy().tolist()


def test_the_network_example_runs():
    pytest.importorskip("torch", reason="networks need the extra torch")
    Path("spec.toml").write_text(blocks("networks.md", "toml")[0])
    assert set(store("spec.toml", "out").trials["status"]) == {"ok"}


def test_the_backbone_example_runs():
    pytest.importorskip("peft", reason="backbones need the extra pretrained")
    save_model(Path("facebook/dinov2-small"))  # a folder of that name stands in for the hub
    write_images(Path("photos"))
    Path("spec.toml").write_text(
        blocks("networks.md", "toml")[1].replace("count = 20", "count = 1").replace("112", "16")
    )
    assert store("spec.toml", "out").trials["status"].tolist() == ["ok"] * 3


def test_the_page_from_a_new_method_to_a_table_runs():
    pytest.importorskip("torch", reason="networks need the extra torch")
    [method] = blocks("experiment.md", "python")
    [spec] = blocks("experiment.md", "toml")
    assert max(len(method.splitlines()), len(spec.splitlines())) <= 25
    Path("weighted.py").write_text(method)
    Path("study.toml").write_text(spec.replace("replay = 100,", "replay = 20, params = { epochs = 1, hidden = 16 },"))
    write_blobs("beans.csv")
    quick = ["--executor=serial", "--no-tracking", "--no-report", "--set=orders.count=3", "--set=orders.reruns=2"]
    quick.append("--set=data.train_per_class=12")
    for _, *arguments in map(str.split, blocks("experiment.md", "sh")[0].splitlines()):
        assert command(*arguments, *quick * (arguments[0] == "run")).exit_code == 0
    table = pd.read_csv("table/table.csv", index_col=0)
    assert table.index.tolist() == ["ours", "ER", "DER++", "iCaRL"]
    assert table[["digits", "beans", "Mean rank"]].notna().all(axis=None)
    assert "DER++ &" in Path("table/table.tex").read_text("utf-8")
    results = sweeps.load("results/beans")
    assert (results.tuning["chosen"].sum(), set(results.logged["name"])) == (4, {"replay loss"})


def test_the_rollout_page_goes_from_sentences_and_a_model_to_a_plan():
    [loader], [spec] = blocks("rollout.md", "python"), blocks("rollout.md", "toml")
    assert len(loader.splitlines()) <= 5
    assert len(spec.splitlines()) <= 15
    random = np.random.default_rng(0)
    intents = [*(f"intent_{number}" for number in range(16)), *re.findall(r'"(\w*(?:efund|top_up)\w*)"', spec)]
    labels = np.repeat(intents, 20)
    texts = [f"about {label[::-1] if random.random() < 0.7 else 'it'} no {random.integers(10**4)}" for label in labels]
    frame = pd.DataFrame({"text": texts, "category": labels})
    frame[::2].to_csv("train.csv", index=False)
    frame[1::2].to_csv("test.csv", index=False)
    live = {"kind": "sample-order", "data": {"source": "train.csv", "classes": intents[:4]}, "features": {"ngrams": 64}}
    joblib.dump(sweeps.train(live | {"learners": ["online-logistic"]}, "random-0"), "model.joblib")
    Path("prod.py").write_text(loader)
    Path("rollout.toml").write_text(spec.replace("[orders]", "search.budget = 12\n[orders]\ncount = 4"))
    results = store("rollout.toml", "out")
    assert set(results.trials["status"]) == {"ok"}
    plan = [[results.classes[index] for index in step] for step in results.easiest_order()]
    assert plan[0] == intents[:4]
    assert ("request_refund" in plan[1], "Refund_not_showing_up" in plan[2]) == (True, True)
    assert "in a typical order" in " ".join(results.findings)


def test_the_named_tasks_run():
    model = """
def load_model(seed): return []
def fine_tune(model, name): model.append(name)
def evaluate(model, name): return 0.9 if name in model[-2:] else 0.5
"""
    Path("tasks.py").write_text(model + blocks("own-training.md", "py")[0])
    Path("spec.toml").write_text(blocks("own-training.md", "toml")[0])
    assert store("spec.toml", "out").trials["status"].tolist() == ["ok"] * 20


def test_the_step_function_does_what_the_run_function_does():
    Path("train.py").write_text("\n".join(blocks("own-training.md", "python")))
    Path("spec.toml").write_text(
        'kind = "class-order"\ndata.classes = 10\norders = { count = 1, increment = 4 }\n'
        'learners = [{ run = "train.run" }, { step = "train.step" }]'
    )
    by_run, by_step = store("spec.toml", "out").trials["avg_incremental_accuracy"]
    assert by_run == by_step > 0.3


def test_the_python_examples_run(capsys):
    for code in (blocks("learners.md", "python")[1], *blocks("results.md", "python")):
        exec(code, {})
    assert len(re.findall(r"^\[(\[\d, \d\](, )?){5}\]$", capsys.readouterr().out, re.MULTILINE)) == 2


def test_the_tutorial_runs(capsys):
    lines = "".join(blocks("tutorial.md", "sh")).splitlines()
    [make_data] = [line.split('"')[1] for line in lines if line.startswith("python -c")]
    subprocess.run([sys.executable, "-c", make_data], check=True)
    Path("study.toml").write_text(blocks("tutorial.md", "toml")[0])
    for arguments in (line.split()[1:] for line in lines if line.startswith("sweeps ")):
        quick = ["--executor=serial", "--no-tracking", "--set=orders.count=2"] * (arguments[0] == "run")
        done = command(*arguments, *quick)
        assert done.exit_code == 0
        assert "--dry-run" in arguments or len(done.stdout.split()) <= 250
        assert arguments[0] == "run" or blocks("tutorial.md", "text")[0].splitlines()[0] in done.stdout
    exec(blocks("tutorial.md", "python")[0], {})
    assert sorted(re.findall(r"'(\d)'", capsys.readouterr().out)) == list("0123456789")


def test_every_key_and_option_is_documented():
    sections = [each for each in vars(model).values() if isinstance(each, type) and issubclass(each, Section)]
    keys = [key for section in sections if section.__module__ == model.__name__ for key in section.model_fields]
    options = [name for each in main.commands.values() for param in each.params for name in param.opts if "-" in name]
    assert unmentioned([*keys, *KINDS, *options], page("spec.md") + page("learners.md") + page("search.md")) == []


def test_every_table_and_column_is_documented():
    assert (
        unmentioned([*SCHEMAS, *(name for table in SCHEMAS.values() for name in table.names)], page("results.md")) == []
    )


@pytest.mark.parametrize("file", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text("utf-8")):
        linked = file.parent / target if target else file
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
