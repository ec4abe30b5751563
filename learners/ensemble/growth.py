"""`n_estimators="auto"`: grow a stage until accuracy on held-out rows stops rising.

A stage's own rows would reward out-voting the classes that it lacks. The rows that earlier members keep of those
classes are therefore scored too, though never trained on, and every class counts equally.
"""

from collections.abc import Iterable

import numpy as np

from learners.ensemble.members import Member, compact, poll
from learners.ensemble.voting import TIE_TOLERANCE, Tally


def held_out(codes: np.ndarray, fraction: float, random: np.random.RandomState) -> np.ndarray:
    """A mask of that fraction of each class, rounded down, so that every class keeps a row to train on."""
    mask = np.zeros(len(codes), dtype=bool)
    for code in np.unique(codes):
        rows = random.permutation(np.flatnonzero(codes == code))
        mask[rows[: int(fraction * len(rows))]] = True
    return mask


def validation_rows(
    X: np.ndarray, codes: np.ndarray, held: np.ndarray, stages: list[list[Member]]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and codes to score: the held-out ones, all of a class too small to spare one, and kept rows of the rest."""
    scored = held | ~np.isin(codes, codes[held])
    parts = [(X[scored], codes[scored])]
    for members in stages:
        pool = members[0].pool if members[0].unprepared_pool is None else members[0].unprepared_pool
        pool_codes = np.empty(len(pool), dtype=np.intp)
        for member in members:
            for code, rows in zip(member.codes, member.kept, strict=True):
                pool_codes[rows] = code
        absent = ~np.isin(pool_codes, codes)
        parts.append((pool[absent], pool_codes[absent]))
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([row_codes for _, row_codes in parts])


def best_prefix(
    candidates: Iterable[Member], tally: Tally, truth: np.ndarray, *, patience: int, n_earlier: int
) -> list[Member]:
    """The fewest candidates that give the best mean accuracy per class on the tally's rows."""
    shares = 1 / np.bincount(truth)[truth]
    members: list[Member] = []
    best_score, best_size = -1.0, 0
    for member in candidates:
        members.append(member)
        tally.add(member, poll(compact([member]), tally.X)[0])
        score = shares[tally.winners() == truth].sum()
        if score > best_score + TIE_TOLERANCE:
            best_score, best_size = score, len(members)
        # A plain vote may not move until the new members match the earlier ones, so patience starts only there.
        if len(members) >= max(best_size, n_earlier) + patience:
            break
    return members[:best_size]
