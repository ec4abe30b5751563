"""The example of a language model, with a tiny one of random weights."""

import shutil
import string
from pathlib import Path

import pytest

import sweeps
from tests.sweeps.running import command

transformers = pytest.importorskip("transformers", reason="the example needs the extra pretrained")
EXAMPLES = Path(sweeps.__file__).parents[1] / "examples"


def test_a_language_model_is_fine_tuned_in_several_orders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in EXAMPLES.glob("fine_tune_language_model.*"):
        shutil.copy(file, tmp_path)
    vocabulary = {letter: number for number, letter in enumerate(string.printable)}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained("tiny")
    config = transformers.GPT2Config(vocab_size=128, n_positions=64, n_embd=16, n_layer=1, n_head=1)
    transformers.GPT2LMHeadModel(config).save_pretrained("tiny")

    settings = {"model": "tiny", "updates": 4, "learning_rate": 0.02}
    options = [f"--set=learners.0.params.{key}={value}" for key, value in settings.items()]
    options += ["--set=orders.max_runs=4", "--executor=serial", "--no-tracking", "--out=out"]
    outcome = command("run", "fine_tune_language_model.toml", *options)
    assert outcome.exit_code == 0, outcome.output
    assert "best guess" in outcome.output
    results = sweeps.load("out")
    assert results.trials["status"].tolist() == ["ok"] * 4
    losses = results["domain_scores"].groupby("step")["score"].mean()
    assert losses[5] < losses[1]
    assert not list(Path("results/checkpoints").iterdir())
