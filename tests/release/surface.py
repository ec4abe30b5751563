"""All that a program can be written against, as a flat list of facts."""

import inspect

import bounds
import learners
import sweeps
from sweeps.cli import main
from sweeps.results import Results
from sweeps.spec.model import Spec
from sweeps.store.schemas import SCHEMAS

RETURNED = {
    "bounds.Curriculum": bounds.curricula.Curriculum,
    "bounds.OrderDistribution": bounds.distribution.OrderDistribution,
    "bounds.SubsetErrors": bounds.labelled.SubsetErrors,
    "sweeps.Results": Results,
}


def surface():
    return [*names(), *options(), *spec_keys(), *columns()]


def names():
    exported = {
        f"{package.__name__}.{name}": getattr(package, name)
        for package in (bounds, learners, sweeps)
        for name in package.__all__
    }
    for name, value in (exported | RETURNED).items():
        yield name
        if name in exported and value not in RETURNED.values():
            yield from parameters(name, value)
        for owner in getattr(value, "__mro__", ()):
            if owner.__module__.partition(".")[0] in ("bounds", "learners", "sweeps"):
                for member in sorted({*vars(owner), *getattr(owner, "__dataclass_fields__", ())}):
                    if not member.startswith(("_", "set_")):
                        yield f"{name}.{member}"
                        yield from parameters(f"{name}.{member}", getattr(value, member, None))


def parameters(name, value):
    if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
        for position, each in enumerate(inspect.signature(value).parameters.values()):
            place = "by name" if each.kind is each.KEYWORD_ONLY else f"at {position}"
            yield f"{name}({each.replace(annotation=each.empty)}) {place}"


def options():
    for name, command in main.commands.items():
        yield from (f"sweeps {name} {option}" for each in command.params for option in each.opts)


def spec_keys():
    schema = Spec.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        for key, rule in section["properties"].items():
            yield f"{section['title']}.{key}"
            if "default" in rule and "$ref" not in rule:
                yield f"{section['title']}.{key} = {rule['default']!r}"


def columns():
    return (f"{table}.{field.name}: {field.type}" for table, schema in SCHEMAS.items() for field in schema)
