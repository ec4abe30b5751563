"""Pydantic's findings as one message in the spec's own terms."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError


def explain(error: ValidationError, values: dict[str, Any]) -> str:
    """Name the first bad key, its value and what is allowed."""
    problems = [(_key(problem["loc"], values, problem["type"] == "missing"), problem) for problem in error.errors()]
    # A value that fits no member of a union is reported once for each; the deepest report is the telling one.
    key = max((key for key, _ in problems if key.startswith(problems[0][0])), key=len)
    found = [problem for problem_key, problem in problems if problem_key == key]
    first = found[0]
    if first["type"] == "missing":
        return f"The spec needs the key {'data.source' if key == 'data' else key}."
    if first["type"] == "value_error":
        return f"{key or 'The spec'}: {first['msg'].removeprefix('Value error, ').rstrip('.?')}" + (
            "?" if first["msg"].endswith("?") else "."
        )
    if key == "learners" and isinstance(first["input"], dict):
        return "learners: write each learner under [[learners]], with double brackets."
    allowed = dict.fromkeys(
        "a table of keys" if problem["type"] == "model_type" else problem["msg"].removeprefix("Input should be ")
        for problem in found
    )
    return f"{key} = {first['input']!r:.80} is not allowed. Expected: {', or '.join(allowed).replace('a valid ', '')}."


def _key(location: Sequence[str | int], values: Any, missing: bool) -> str:
    """The part of a location that the user wrote, without the names of union members."""
    parts = []
    for part in location:
        in_list = isinstance(values, list) and isinstance(part, int)
        if in_list or (isinstance(values, dict) and part in values):
            parts.append(str(part))
            values = values[part]
    return ".".join([*parts, str(location[-1])] if missing else parts)
