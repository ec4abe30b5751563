"""Texts as hashed character n-grams (Weinberger et al. 2009), which need no download and no fitting."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

USUAL_WIDTH = 2048
_IDEOGRAPHS = "\u3400-\u9fff"
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^\s{_IDEOGRAPHS}]+")  # Chinese has no spaces, and each character has a meaning


def hashed_ngrams(texts: Sequence[str] | np.ndarray, width: int) -> np.ndarray:
    """The 3- to 5-grams within words, as a row of unit length for each text. That of an empty text is 0.

    An n-gram lies within one word, so each distinct word is hashed once, and a text is the sum of its words.
    """
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.preprocessing import normalize

    words = [_WORD.findall(unicodedata.normalize("NFKC", text)) for text in texts]
    codes, distinct = pd.factorize(np.array([word for own in words for word in own], object))
    if not len(distinct):
        return np.zeros((len(words), width), np.float32)
    counts = csr_matrix((np.ones(len(codes)), codes, np.cumsum([0, *map(len, words)])))
    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=width, norm=None)
    features: np.ndarray = normalize(counts @ hasher.transform(distinct)).astype(np.float32).toarray()
    return features
