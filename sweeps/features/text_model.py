"""A frozen text model. Models differ in pooling, length and prefixes, which sentence-transformers reads."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from learners.pretrained.files import CONFIG, Fetch, ModelError, ModelFiles

_MODULES = "modules.json"  # without it, the features are the mean over tokens
_SETTINGS = ("sentence_bert_config.json", "config_sentence_transformers.json")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_TOKENIZER = "tokenizer.json"
_OLDER_TOKENIZERS = ("vocab.txt", "vocab.json", "merges.txt", "sentencepiece.bpe.model", "spiece.model")
_LETTERS_PER_TOKEN = 100  # more than any tokenizer has, so that a long text is cut before it is tokenized
_TOKENS_PER_BATCH = 1024  # on a CPU, where larger batches leave its cache


class TextModel(ModelFiles):
    packages = (*ModelFiles.packages, "sentence_transformers")

    @classmethod
    def _other_files(cls, name: str, fetch: Fetch) -> list[Path]:
        tokenizer = [found] if (found := fetch(_TOKENIZER)) else list(filter(None, map(fetch, _OLDER_TOKENIZERS)))
        if not tokenizer:
            raise ModelError(f"the data is text, and {name} has no {_TOKENIZER}.")
        wanted = [_MODULES, *_SETTINGS, *_TOKENIZER_SETTINGS]
        for folder in _module_folders(name, fetch(_MODULES)):
            wanted += [f"{folder}/{CONFIG}", f"{folder}/model.safetensors"]
        return [*tokenizer, *filter(None, map(fetch, wanted))]

    def _load(self, folder: str, device: str) -> Any:
        from sentence_transformers import SentenceTransformer

        options = {"use_safetensors": True, "dtype": "float32"}
        return SentenceTransformer(folder, device=device, trust_remote_code=False, model_kwargs=options)

    def features(self, texts: Sequence[str], device: str = "cpu") -> np.ndarray:
        """A row of float32 for each text, of which the model reads as many tokens as it takes.

        Texts of one number of tokens share a batch, so no time goes into padding.
        """
        model = self.load(device)
        most_tokens = model.max_seq_length
        starts = np.array([text[: _LETTERS_PER_TOKEN * most_tokens] for text in texts], object)
        tokens = model.tokenizer(starts.tolist(), truncation=True, max_length=most_tokens)["input_ids"]
        lengths = np.array(list(map(len, tokens)))
        blocks = []
        for length in np.unique(lengths):
            batch = max(1, _TOKENS_PER_BATCH // max(1, length)) if device == "cpu" else len(texts)
            blocks.append(model.encode(starts[lengths == length].tolist(), batch_size=batch, show_progress_bar=False))
        return np.concatenate(blocks)[np.argsort(np.argsort(lengths, kind="stable"))].astype(np.float32)

    def width(self) -> int:
        """The number of features, from a made-up text. Refuses a model that cannot give any."""
        try:
            first, second = (self.load_anew().encode(["a few words"], show_progress_bar=False) for _ in range(2))
        except Exception as error:
            reason = " ".join(str(error).split())[:300]
            raise ModelError(f"{self.name} cannot be run on text, without remote code: {reason}") from error
        if not np.allclose(first, second, atol=1e-4):
            raise ModelError(f"{self.name} lacks some weights, so its features differ each time.")
        return int(first.shape[1])


def _module_folders(name: str, file: Path | None) -> list[str]:
    """The library would import whichever classes the file names."""
    try:
        modules = [(str(each["type"]), str(each["path"])) for each in json.loads(file.read_bytes())] if file else []
    except (ValueError, LookupError, TypeError):
        raise ModelError(f"the file {_MODULES} of {name} is damaged.") from None
    for kind, folder in modules:
        if not (kind.startswith("sentence_transformers.") and re.fullmatch(r"\w*", folder)):
            raise ModelError(f"{name} has a module of its own, {kind!r}, which is not loaded.")
    return [folder for _, folder in modules if folder]
