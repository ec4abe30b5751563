"""Columns of sentences, and their hashed n-grams."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import sweeps
from sweeps.data import load_dataset
from sweeps.errors import InputError
from sweeps.features.ngrams import hashed_ngrams
from sweeps.spec.data import DataSpec
from sweeps.spec.features import FeatureSpec
from tests.sweeps.running import extracted_features, store

TOPICS = {
    "card": "card swallowed machine plastic expired",
    "refund": "refund money back returned purchase",
    "pin": "pin blocked forgot code unlock",
}


def tickets(n_rows=90, seed=0):
    random = np.random.default_rng(seed)
    labels = np.resize(list(TOPICS), n_rows)
    texts = [f"My {' '.join(random.choice(TOPICS[label].split(), 3))}, day {at}?" for at, label in enumerate(labels)]
    return pd.DataFrame({"message": texts, "intent": labels})


def spec_of(source, features=None, **data):
    tables = {"data": {"source": source, **data}, "features": features or {}, "orders": {"count": 1}}
    return {"kind": "class-order", "learners": ["nearest-mean"], **tables}


@pytest.mark.parametrize("seed", range(10))
def test_the_ngrams_equal_those_of_whole_texts(seed):
    random = np.random.default_rng(seed)
    texts = ["".join(random.choice(list("abÄßжλ  \n.1"), random.integers(40))) for _ in range(20)]
    plain = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=64).transform(texts).toarray()
    np.testing.assert_allclose(hashed_ngrams(texts, 64), plain, atol=1e-6)


def test_empty_long_and_chinese_texts_have_features():
    empty, long, card, same_card, refund = hashed_ngrams(
        ["", "word " * 10**5, "我的卡丢了", "卡丢了怎么办", "申请退款"], 2048
    )
    assert not empty.any()
    assert not hashed_ngrams(["", " "], 8).any()
    assert np.linalg.norm(long) == pytest.approx(1)
    assert card @ same_card > 0.4 > abs(card @ refund)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda frame, name: frame.to_csv(name)),
        ("a.csv", lambda frame, name: frame.to_csv(name, index=False, sep=";", lineterminator="\r\n")),
        ("a.tsv", lambda frame, name: frame.to_csv(name, index=False, header=False, sep="\t")),
        ("a.parquet", lambda frame, name: frame.astype("category").to_parquet(name)),
        ("a.jsonl", lambda frame, name: frame.to_json(name, orient="records", lines=True)),
    ],
)
def test_every_reader_gives_the_same_texts(tmp_path, load, name, save):
    frame = tickets()
    frame.loc[:4, "message"] = ['He said "no"; twice,\nthen left', "", "NA", "1,5", "Моя карта не работает"]
    save(frame, tmp_path / name)
    dataset = load(name)
    assert dataset.texts.tolist() == [" ".join(text.split()) for text in frame["message"]]
    assert dataset.fingerprint == load_dataset(DataSpec(source=(list(frame["message"]), frame["intent"]))).fingerprint


@pytest.mark.parametrize("separator", ",;\t")
def test_sentences_of_one_pattern_are_not_split_at_their_spaces(load_text, separator):
    frame = tickets().assign(message=[f"order {at} of 90 has failed" for at in range(90)])
    assert load_text(frame.to_csv(index=False, sep=separator)).texts.tolist() == frame["message"].tolist()


def test_a_model_learns_from_strings_and_answers_them():
    frame = tickets()
    model = sweeps.train(spec_of((frame["message"].tolist(), frame["intent"].tolist())), "random-0")
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(["I FORGOT the code", "want my money back"]).tolist() == ["pin", "refund"]
    assert model.predict(frame["message"]).tolist() == frame["intent"].tolist()
    with pytest.raises(InputError, match="Put it in a list"):
        model.predict("one text")


def test_beside_numbers_and_categories_only_the_numbers_are_scaled():
    frame = tickets().assign(amount=np.sqrt(np.arange(90)), site=["a", "b"] * 45, subject="Help")
    keys = {"label": "intent", "text": ["subject", "message"]}
    extracted = extracted_features(load_dataset(DataSpec(source=frame, **keys)), FeatureSpec(ngrams=32))
    X, _ = extracted.fit_transform(np.arange(90), np.arange(0))
    assert (X[:, 0].mean(), X[:, 0].std()) == pytest.approx((0, 1), abs=0.01)
    np.testing.assert_allclose(X[:, 1:33], hashed_ngrams(frame["message"] + " Help", 32))
    assert X[:2, 33:].tolist() == [[1, 0], [0, 1]]
    model = sweeps.train(spec_of(frame, {"ngrams": 32}, **keys), "random-0")
    np.testing.assert_allclose(model.features(frame[::-1].drop(columns="intent"))[::-1, 1:], X[:, 1:])


@pytest.mark.parametrize("n_distinct", [90, 60])
def test_sentences_that_are_left_out_are_named_with_the_key(n_distinct):
    frame = tickets(n_distinct).iloc[np.resize(np.arange(n_distinct), 90)]
    dataset = load_dataset(DataSpec(source=frame.assign(amount=np.sqrt(np.arange(90))), label="intent"))
    assert dataset.texts is None
    assert dataset.warnings == [
        "Left out column 'message', which holds sentences. To learn from them, list it in data.text."
    ]


def test_a_few_long_names_stay_categories():
    frame = tickets().assign(message=[f"the branch in town {at % 9}" for at in range(90)])
    assert load_dataset(DataSpec(source=frame)).categories.shape == (90, 1)


def test_texts_that_differ_in_case_alone_stay_on_one_side(tmp_path):
    frame = tickets(30)
    frame = pd.concat([frame, frame.assign(message=frame["message"].str.upper() + " ")])
    split = store(spec_of(frame), tmp_path).split
    assert not set(split.train % 30) & set(split.test % 30)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of(tickets(), text="intent"), "which is the label"),
        (spec_of(tickets(), text="mesage"), "Did you mean 'message'"),
        (spec_of(tickets(), text="message", drop="message"), "so does data.drop"),
        (spec_of(tickets(), {"hog": True}), "needs images"),
        (spec_of("digits", {"ngrams": 64}), "features.ngrams needs text"),
        (spec_of(tickets(), {"ngrams": 10**9}), "too large"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        store(spec, tmp_path / "out")
    assert not (tmp_path / "out").exists()
