"""The JSON Schema of a spec file, with which editors complete and check one."""

import inspect
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import PydanticOmit, core_schema

from sweeps.experiment.scenarios.listing import CURRICULA
from sweeps.spec.features import SWITCHES
from sweeps.spec.kinds import KINDS, applies
from sweeps.spec.model import Spec
from sweeps.training.building.built_in import BUILT_IN


class _ForToml(GenerateJsonSchema):
    """TOML has neither null nor Python objects."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def is_instance_schema(self, schema: core_schema.IsInstanceSchema) -> JsonSchemaValue:
        raise PydanticOmit

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        rule = super().default_schema(schema)
        if rule.get("default") is None or isinstance(rule["default"], dict):
            rule.pop("default", None)
        return rule

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def spec_schema() -> dict[str, Any]:
    """It checks keys, types and ranges. Rules that span keys, or that need the data, are left to the sweep."""
    schema = Spec.model_json_schema(schema_generator=_ForToml)
    tables = schema["$defs"]
    for table in (schema, *tables.values()):
        for rule in (table, *table["properties"].values()):
            if "description" in rule:
                rule["description"] = " ".join(inspect.cleandoc(rule["description"]).split())

    schema["properties"]["kind"]["enum"] = list(KINDS)
    tables["OrderSpec"]["properties"]["curricula"]["items"]["enum"] = list(CURRICULA)
    tables["LearnerSpec"]["properties"]["type"]["examples"] = list(BUILT_IN)
    _also_allow(schema["properties"]["learners"]["items"], {"type": "string", "examples": list(BUILT_IN)})
    for key, switches in SWITCHES.items():
        _also_allow(tables["FeatureSpec"]["properties"][key], {"enum": [written for written, _ in switches]})

    rules = [_rule_of_kind(schema, kind) for kind in KINDS]
    return {"$schema": _ForToml.schema_dialect, **schema, "title": "ordersweep spec", "allOf": rules}


def inner_table(rule: dict[str, Any], tables: dict[str, Any]) -> dict[str, Any] | None:
    """The schema of the table, or of each table in the list, that a key holds. `tables` are the schema's `$defs`."""
    rule = rule.get("items", rule)
    references = [each["$ref"] for each in rule.get("anyOf", [rule]) if "$ref" in each]
    return tables[references[0].rpartition("/")[2]] if references else None


def _also_allow(rule: dict[str, Any], other: dict[str, Any]) -> None:
    own = {key: rule.pop(key) for key in list(rule) if key not in ("description", "default")}
    rule["anyOf"] = [*own.get("anyOf", [own]), other]


def _rule_of_kind(schema: dict[str, Any], kind: str) -> dict[str, Any]:
    """Forbids the keys that do not apply to the kind."""
    forbidden: dict[str, Any] = {}
    for name, rule in schema["properties"].items():
        if rule.get("type") != "array" and (table := inner_table(rule, schema["$defs"])):
            keys = table["properties"]
            if others := {key: False for key in keys if not applies(f"{name}.{key}", kind)}:
                forbidden[name] = {"properties": others}
        elif not applies(name, kind):
            forbidden[name] = False
    return {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": {"properties": forbidden}}
