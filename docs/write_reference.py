"""Write the reference pages that come from the code: the spec's keys, the commands and the Python API.

They are committed as plain Markdown, so that they can be read without building the site. A test keeps them current.
"""

import inspect
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import griffe

from sweeps.cli import main
from sweeps.driver.spec_schema import inner_table, spec_schema
from sweeps.spec.kinds import KINDS, applies

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "docs" / "reference"
PACKAGES = ("sweeps", "learners", "learners.networks", "bounds")

_TYPE_NAMES = {"string": "text", "integer": "whole number", "number": "number", "object": "table"}
_FURTHER_READING = {
    "data": "[Data](data.md)",
    "features": "[Features](features.md)",
    "search": "[The search](../methods/search.md)",
    "learners": "[Learners](learners.md)",
    "bounds": "[Bounds](../methods/bounds.md)",
    "tracking": "[MLflow](mlflow.md)",
}
# Estimators, and these classes, also have methods that only the sweep and the training loop call.
_PUBLIC_MEMBERS = {"Backbone": {"find"}, "Network": {"features", "weights", "frozen", "squared_gradients"}}
_ESTIMATOR_METHODS = {"fit", "partial_fit", "decision_function", "predict_proba", "predict"}
_HOOKS = {"loss", "rows_to_learn", "end_task", "scores"}


def pages() -> dict[str, str]:
    """Each file's name and text."""
    return {
        "spec.md": _page("Spec keys", "the spec's model", _spec_blocks()),
        "commands.md": _page("Commands", "the commands' parser", _command_blocks()),
        "python.md": _page("Python API", "the docstrings", _api_blocks()),
        "spec.schema.json": json.dumps(spec_schema(), indent=2) + "\n",
    }


def _page(title: str, source: str, blocks: Iterator[str]) -> str:
    note = f"<!-- `python3 dev.py docs` writes this page from {source}. -->"
    return "\n\n".join([f"# {title}", note, *filter(None, blocks)]) + "\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _spec_blocks() -> Iterator[str]:
    schema = spec_schema()
    yield (
        "A spec is a TOML file, or from Python a dict. `sweeps presets NAME` prints one to start from. "
        "Your editor can complete and check it with the [JSON Schema](spec.schema.json), which "
        "[`sweeps schema`](commands.md#sweeps-schema) prints."
    )
    yield "## Top level"
    yield from _table_blocks(schema, schema["$defs"], "")


def _table_blocks(table: dict[str, Any], tables: dict[str, Any], prefix: str) -> Iterator[str]:
    names = {prefix + key: rule for key, rule in table["properties"].items()}
    kinds_of_table = [kind for kind in KINDS if any(kind in _kinds(name) for name in names)]
    yield table["description"]
    if len(kinds_of_table) < len(KINDS):
        yield f"**Kinds:** {', '.join(kinds_of_table)}."
    if page := _FURTHER_READING.get(prefix.removesuffix(".")):
        yield f"See also: {page}."
    for name, rule in names.items():
        inner = inner_table(rule, tables)
        if inner and not prefix:
            yield f"## `[[{name}]]`" if rule.get("type") == "array" else f"## `[{name}]`"
        else:
            yield f"### `{name}`"
            yield _key_facts(name, rule, kinds_of_table, is_required=name in table.get("required", ()))
            yield rule["description"]
        if inner:
            yield from _table_blocks(inner, tables, f"{name}.")


def _kinds(name: str) -> list[str]:
    return [kind for kind in KINDS if applies(name, kind)]


def _key_facts(name: str, rule: dict[str, Any], kinds_of_table: list[str], *, is_required: bool) -> str:
    facts = [f"**Type:** {_either(_type_names(rule))}."]
    if is_required:
        facts.append("**Required.**")
    elif rule.get("default", []) != []:
        facts.append(f"**Default:** `{json.dumps(rule['default'])}`.")
    if _kinds(name) != kinds_of_table:
        facts.append(f"**Kinds:** {', '.join(_kinds(name))}.")
    return " ".join(facts)


def _type_names(rule: dict[str, Any]) -> list[str]:
    if "anyOf" in rule:
        return list(dict.fromkeys(name for each in rule["anyOf"] for name in _type_names(each)))
    if "enum" in rule or "const" in rule:
        return [f"`{json.dumps(value)}`" for value in rule.get("enum", [rule.get("const")])]
    if rule.get("type") == "boolean":
        return ["`true`", "`false`"]
    if rule.get("type") == "array":
        items = _type_names(rule["items"])
        are_all_named = all(item.startswith("`") for item in items)
        return [f"list of {_either(items)}" if are_all_named else "list"]
    name = _TYPE_NAMES[rule.get("type", "object")]
    return [f"{name} from {rule['minimum']:,} to {rule['maximum']:,}" if "maximum" in rule else name]


def _either(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def _command_blocks() -> Iterator[str]:
    yield inspect.cleandoc(main.help or "").partition("\n\n")[2]
    for name, command in main.commands.items():
        context = click.Context(command, info_name=name)
        yield f"## `sweeps {name}`"
        yield f"```text\nsweeps {name} {' '.join(command.collect_usage_pieces(context))}\n```"
        yield inspect.cleandoc(command.help or "")
        records = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
        yield "\n".join(f"- `{usage}`: {_one_line(text)}" for usage, text in filter(None, records))


def _api_blocks() -> Iterator[str]:
    yield "These names are public. The modules below them are not. The estimators follow scikit-learn's conventions."
    loader = griffe.GriffeLoader(search_paths=[ROOT], docstring_parser="numpy", docstring_options={"warnings": False})
    for package in dict.fromkeys(name.partition(".")[0] for name in PACKAGES):
        loader.load(package)
    exported: dict[str, tuple[str, Any]] = {}  # by the path of its definition: its public name, and itself
    for package in PACKAGES:
        module = loader.modules_collection[package]
        for name in module.exports:
            definition = module[name].final_target
            exported[definition.path] = f"{package}.{name}", definition
    for package in PACKAGES:
        yield f"## `{package}`"
        own = [each for each in exported.values() if each[0].rpartition(".")[0] == package]
        for name, definition in sorted(own, key=lambda each: (each[1].is_class, each[0])):
            yield f"### `{name}`"
            if definition.is_class:
                yield from _class_blocks(definition, exported)
            else:
                yield f"```python\n{_signature(definition)}\n```"
                yield from _docstring_blocks(definition, {})


def _class_blocks(definition: Any, exported: dict[str, tuple[str, Any]]) -> Iterator[str]:
    public_base = next((exported[base.path][0] for base in definition.mro() if base.path in exported), None)
    defaults = {name: each.value for name, each in definition.all_members.items() if each.is_attribute}
    defaults |= {each.name: each.default for each in definition.parameters}
    if public_base:  # a method against forgetting, whose module names its paper and our departures
        yield definition.module.docstring.value
    yield from _docstring_blocks(definition, defaults)
    if public_base:
        yield f"It also has the parameters and methods of `{public_base}`."
        return
    for name, member in definition.all_members.items():
        if member.docstring and _is_public(name, definition):
            yield f"#### `{definition.name}.{_signature(member) if member.is_function else name}`"
            yield from _docstring_blocks(member, {})


def _is_public(name: str, owner: Any) -> bool:
    if name.startswith("_"):
        return False
    if "partial_fit" in owner.all_members:
        return name in _ESTIMATOR_METHODS | _HOOKS or name.endswith("_")
    return name in _PUBLIC_MEMBERS.get(owner.name, owner.all_members)


def _signature(function: Any) -> str:
    parts: list[str] = []
    for each in function.parameters:
        if each.kind is griffe.ParameterKind.keyword_only and "*" not in parts:
            parts.append("*")
        if each.name not in ("self", "cls"):
            parts.append(each.name if each.default is None else f"{each.name}={each.default}")
    return f"{function.name}({', '.join(parts)})"


def _docstring_blocks(definition: Any, defaults: dict[str, Any]) -> Iterator[str]:
    for section in definition.docstring.parsed:
        kind = section.kind.value
        if kind == "text":
            yield section.value
        elif kind == "examples":
            yield from (f"```pycon\n{text.replace('  # doctest: +SKIP', '')}\n```" for _, text in section.value)
        elif kind == "returns":
            yield f"**Returns:** {_one_line(section.value[0].description)}"
        else:
            yield f"**{kind.capitalize()}:**"
            yield "\n".join(_entry(each, defaults if kind == "parameters" else {}) for each in section.value)


def _entry(entry: Any, defaults: dict[str, Any]) -> str:
    name = str(getattr(entry, "name", entry.annotation))
    if name in defaults:
        name += f"={defaults[name]}"
    return textwrap.fill(f"- `{name}`: {_one_line(entry.description)}", 120, subsequent_indent="  ")


if __name__ == "__main__":
    for file_name, page_text in pages().items():
        (FOLDER / file_name).write_text(page_text, encoding="utf-8")
