"""Experience replay on a pretrained DINOv2, as a researcher would write it with torch and peft."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import cross_entropy, interpolate

MODEL = "facebook/dinov2-small"
SIDE = 98
CLASSES_PER_TASK = 20
MINIBATCH = 16
BUFFER = 2000
HEAD_RATE = 3e-3
BACKBONE_RATES = {"lora": 3e-4, "last-block": 3e-5}
_MEANS = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
_DEVIATIONS = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def plain_loop(folder: Path, order: Sequence[str], train: str) -> float:
    """The final accuracy. Each task gets one epoch, and the classes so far are scored after it."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModel

    torch.manual_seed(0)
    random.seed(0)
    X, y = _images(folder / "train", order)
    X_test, y_test = _images(folder / "test", order)
    backbone = AutoModel.from_pretrained(MODEL).requires_grad_(False)
    if train == "lora":
        names = [name for name, _ in backbone.named_modules() if name.endswith(("query", "value", "q_proj", "v_proj"))]
        backbone = get_peft_model(backbone, LoraConfig(r=8, lora_alpha=8, target_modules=names))
    else:
        backbone.encoder.layer[-1].requires_grad_(True)
    head = torch.nn.Linear(384, len(order))
    trained = [weight for weight in backbone.parameters() if weight.requires_grad]
    groups = [{"params": head.parameters()}, {"params": trained, "lr": BACKBONE_RATES[train]}]
    optimizer = torch.optim.Adam(groups, HEAD_RATE, fused=True)

    def scores(images: torch.Tensor, n_taught: int) -> torch.Tensor:
        resized = interpolate(images / 255, SIDE, mode="bicubic", antialias=True).clamp(0, 1)
        return head(backbone(pixel_values=(resized - _MEANS) / _DEVIATIONS).pooler_output)[:, :n_taught]

    kept: list[int] = []
    n_met = 0
    for n_taught in range(CLASSES_PER_TASK, len(order) + 1, CLASSES_PER_TASK):
        rows = torch.nonzero((y < n_taught) & (y >= n_taught - CLASSES_PER_TASK)).flatten()
        backbone.train()
        for batch in rows[torch.randperm(len(rows))].split(MINIBATCH):
            both = batch.tolist() + (random.choices(kept, k=MINIBATCH) if kept else [])
            optimizer.zero_grad()
            cross_entropy(scores(X[both], n_taught), y[both]).backward()
            optimizer.step()
            for row in batch.tolist():
                if n_met < BUFFER:
                    kept.append(row)
                elif (place := random.randint(0, n_met)) < BUFFER:
                    kept[place] = row
                n_met += 1
        backbone.eval()
        with torch.no_grad():
            is_taught = y_test < n_taught
            answers = torch.cat([scores(block, n_taught).argmax(1) for block in X_test[is_taught].split(64)])
            accuracy = (answers == y_test[is_taught]).float().mean().item()
    return accuracy


def _images(folder: Path, order: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
    """A class's label is its place in the order."""
    files = [(file, label) for label, name in enumerate(order) for file in sorted((folder / name).iterdir())]
    pixels = np.array([Image.open(file).convert("RGB") for file, _ in files])
    return torch.tensor(pixels).permute(0, 3, 1, 2).contiguous(), torch.tensor([label for _, label in files])
