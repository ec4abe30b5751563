"""Fine-tunes a causal language model on five kinds of text, one after the other.

    sweeps run examples/fine_tune_language_model.toml

It needs torch and transformers. The texts come with Python and scikit-learn: put your own in `read_texts`.
"""

import argparse
import html.entities
import inspect
import json
import shutil
import uuid
from functools import cache
from importlib.resources import files
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

BATCH = 4  # sequences
SCORED_SEQUENCES = 8


class State(NamedTuple):
    """The weights stay on disk, so the sweep's own checkpoint is only this."""

    path: Path
    taught: tuple[str, ...]


def read_texts() -> dict[str, str]:
    descriptions = sorted(files("sklearn.datasets.descr").iterdir(), key=lambda file: file.name)
    return {
        "manual": "\n".join(topics.values()),
        "code": inspect.getsource(argparse),
        "datasets": "\n".join(file.read_text("utf-8") for file in descriptions if file.name.endswith(".rst")),
        "numbers": (files("sklearn.datasets.data") / "breast_cancer.csv").read_text("utf-8"),
        "json": json.dumps(html.entities.name2codepoint | html.entities.html5),
    }


@cache
def sequences(model: str, length: int) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
    """Each text's sequences to train on, and those to score on."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    result = {}
    for name, text in read_texts().items():
        tokens = torch.tensor(tokenizer(text[:30_000], verbose=False)["input_ids"])
        rows = tokens[: len(tokens) // length * length].view(-1, length)
        rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
        result[name] = rows[SCORED_SEQUENCES:], rows[:SCORED_SEQUENCES]
    return result


def step(
    state: State | None,
    task: str,
    seed: int,
    model: str,
    checkpoints: str,
    length: int,
    updates: int,
    learning_rate: float,
) -> tuple[State, dict[str, float]]:
    """Train on one text, and return the loss on every text."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network: Any = AutoModelForCausalLM.from_pretrained(state.path if state else model)
    network.to(device).train()
    texts = sequences(model, length)
    taught = (*state.taught, task) if state else (task,)

    torch.manual_seed(seed + len(taught))
    optimizer = torch.optim.AdamW(network.parameters(), lr=learning_rate, fused=True)
    training_rows = texts[task][0]
    for _ in range(updates):
        batch = training_rows[torch.randint(len(training_rows), (BATCH,))].to(device)
        network(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    network.eval()
    scored = {name: rows.to(device) for name, (_, rows) in texts.items()}
    with torch.no_grad():
        losses = {name: network(rows, labels=rows).loss.item() for name, rows in scored.items()}

    # Each step gets a new folder, so the one that a resumed run starts from is never half overwritten.
    run_folder = state.path.parent if state else Path(checkpoints).absolute() / uuid.uuid4().hex
    path = run_folder / f"step-{len(taught)}"
    if len(taught) < len(texts):
        network.save_pretrained(path)
    else:
        shutil.rmtree(run_folder)  # only the scores are wanted
    return State(path, taught), losses
