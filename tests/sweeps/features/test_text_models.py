"""`features.network` for text, on a tiny model with random weights."""

import json
import string
from pathlib import Path

import numpy as np
import pytest

import sweeps
from sweeps.data import load_dataset
from sweeps.errors import InputError
from sweeps.features import text_embedding
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from tests.sweeps.features.test_text import spec_of, tickets
from tests.sweeps.running import extracted_features, store

library = pytest.importorskip("sentence_transformers", reason="text models need the extra pretrained")
transformers = pytest.importorskip("transformers", reason="text models need the extra pretrained")
pytestmark = pytest.mark.xdist_group("pretrained")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """It pools by the first token, which only its own files tell."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORDERSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    transformers.BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained("bert")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=48, initializer_range=1.0, **sizes)
    transformers.BertModel(config).save_pretrained("bert")
    library.SentenceTransformer("bert").save("model", create_model_card=False)
    Path("model/1_Pooling/config.json").write_text(
        '{"word_embedding_dimension": 8, "pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}'
    )
    return library.SentenceTransformer("model")


def features_of(frame):
    return extracted_features(load_dataset(DataSpec(source=frame)), FeatureSpec(network="model")).numbers


def test_the_features_equal_the_librarys_own(model):
    frame = tickets()
    frame.loc[:2, "message"] = ["", "long " * 10**5, "我的卡丢了"]
    np.testing.assert_allclose(features_of(frame), model.encode(frame["message"].tolist()), atol=1e-4)


def test_each_text_is_computed_once(monkeypatch):
    sizes, embed = [], text_embedding._embed
    monkeypatch.setattr(text_embedding, "_embed", lambda *args: (sizes.append(len(args[-1])), embed(*args))[1])
    first = features_of(tickets()[:60])
    np.testing.assert_array_equal(features_of(tickets())[:60], first)
    assert sizes == [60, 30]


def test_a_model_predicts_strings_and_a_grid_compares_both_features(model, tmp_path):
    trained = sweeps.train(spec_of(tickets(), {"network": "model"}), "random-0")
    np.testing.assert_allclose(trained.features(["my pin", "a"]), model.encode(["my pin", "a"]), atol=1e-4)
    trials = store(spec_of(tickets(), {"grid": {"network": [False, "model"]}}), tmp_path / "out").trials
    assert trials["status"].tolist() == ["ok", "ok"]
    assert sorted(min(json.loads(features)) for features in trials["features"]) == ["network", "ngrams"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("model/model.safetensors").rename("model/pytorch_model.bin"), "can run code"),
        (lambda: Path("model/modules.json").write_text('[{"type": "mine.Module", "path": ""}]'), "of its own"),
        (lambda: Path("model/modules.json").write_text("{"), "damaged"),
        (lambda: Path("model/tokenizer.json").unlink(), "the data is text"),
    ],
)
def test_a_model_that_cannot_serve_is_refused(spoil, message):
    spoil()
    with pytest.raises(InputError, match=message):
        features_of(tickets())
