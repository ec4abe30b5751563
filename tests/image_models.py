"""Tiny image models with random weights, and images for them."""

import json

import numpy as np
from PIL import Image

MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]
LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
PATCHES = LAYERS | {"image_size": 16, "patch_size": 4}


def save_model(folder, name="Dinov2Model", seed=0, **settings):
    import torch
    import transformers

    torch.manual_seed(seed)
    kind = getattr(transformers, name)
    (model := kind(kind.config_class(**(settings or PATCHES))).eval()).save_pretrained(folder)
    processing = {"image_processor_type": "ViTImageProcessor", "size": 16, "resample": 3}
    (folder / "preprocessor_config.json").write_text(
        json.dumps(processing | {"image_mean": MEAN, "image_std": DEVIATION})
    )
    return model


def write_images(folder, count=6):
    """Three classes that differ in colour alone, and so in no grey pixel that matters."""
    random, images = np.random.default_rng(0), []
    for channel, label in enumerate(("0-red", "1-green", "2-blue")):
        (folder / label).mkdir(parents=True)
        for number in range(count):
            images.append(random.integers(60, size=(12, 20, 3), dtype=np.uint8))
            images[-1][..., channel] += (56, 29, 150)[channel]
            Image.fromarray(images[-1]).save(folder / label / f"{number}.png")
    return np.array(images)
