"""A run's description: whatever its user has written there, and below that our own lines."""

import re
from collections.abc import Mapping, Sequence

from sweeps.tracking.records import LONGEST_VALUE

NOTE = "mlflow.note.content"
_OURS = "mlflow.ordersweep.note"  # the lines of the description that we wrote


def users_note(tags: Mapping[str, str]) -> str:
    """The lines of a run's description that we did not write."""
    lines = tags.get(NOTE, "").splitlines()
    ours = set(tags.get(_OURS, "").splitlines())
    if _OURS not in tags and tags.get("role") == "sweep":  # it was logged before that tag was
        ours = {line for line in lines if line.startswith("- ") and line.endswith(".")}
    return "\n".join(line for line in lines if line not in ours).strip()


def note_tags(of_user: str, sentences: Sequence[str]) -> dict[str, str]:
    """Only our part is cut to MLflow's limit."""
    ours = _as_list(sentences)[: max(0, LONGEST_VALUE - len(of_user) - 2)]
    return {NOTE: f"{of_user}\n\n{ours}".strip(), _OURS: ours}


def _as_list(sentences: Sequence[str]) -> str:
    """In Markdown, in which users' labels stay text. MLflow would show some backslashes.

    >>> print(_as_list(["Teach <b> and *x* last."]))
    - Teach &#60;b&#62; and &#42;x&#42; last.
    """
    lines = (
        re.sub(r"[\\`*_\[\]<>&|~#$]", lambda sign: f"&#{ord(sign[0])};", " ".join(sentence.split()))
        for sentence in sentences
    )
    return "\n".join(f"- {line}" for line in lines)
