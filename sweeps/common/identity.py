"""Ids and random streams, both derived from settings alone: never from a worker, a clock or a place in the plan."""

import hashlib
import json

import numpy as np


def digest(*settings: object) -> str:
    """A 20-character id of JSON-able settings, whatever the order of their keys."""
    text = json.dumps(settings, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def random_stream(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    """The generator for one purpose, such as the rows of order number 7."""
    return np.random.default_rng(int(digest(seed, purpose, *map(int, numbers)), 16))


def learner_seed(seed: int, number: int) -> int:
    """A learner's seed. It is the same for every order, so that the spread over orders holds none over seeds."""
    return int(digest(seed, "learner", number), 16) % 2**31
