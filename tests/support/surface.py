"""What a user's program can depend on, as plain data.

tests/released/surface.json has what these functions give for 0.1.0, as far as its manual names it.
"""

import dataclasses
import inspect
import json
import typing
from pathlib import Path

import click
from click.testing import CliRunner

import zynqlm
from zynqlm.cli import main

RELEASED = Path(__file__).parents[1] / "released"
MODEL = RELEASED / "model.gguf"
BUNDLE = RELEASED.parent / "export" / "pinned" / "bundle"

_SIM = ["--sim", BUNDLE]
# Each runs in an empty folder.
REPORTS = {
    "inspect a GGUF": ["inspect", MODEL],
    "inspect a bundle": ["inspect", BUNDLE],
    "export": ["export", MODEL, "-o", "out"],
    "golden": ["golden", MODEL, "--ids", "5,6", "-o", "out"],
    "vectors": ["vectors", MODEL, "--kernel", "mlp", "--ids", "5", "-o", "out"],
    "firmware": ["firmware", "--board", "kv260", "-o", "out"],
    "load": ["load", BUNDLE, "--sd", "out"],
    "info": ["info", *_SIM],
    "prompt": ["prompt", *_SIM, "Hi", "--max-tokens", "2", "--temperature", "0", "--logprobs", "1"],
    "tokenize": ["tokenize", *_SIM, "Hi"],
    "trace": ["trace", *_SIM, "--raw", "Hi"],
    "trace to a file": ["trace", *_SIM, "--ids", "5", "-o", "out"],
    "selftest": ["selftest", *_SIM],
    "verify": ["verify", MODEL, "--sim", "exported", "--ids", "5,6"],
    "bench": ["bench", BUNDLE, "--position", "3", "--prompt-tokens", "2"],
}


def commands():
    """For each command, its arguments in order, and each flag's count of values and choices."""
    context = click.Context(main)
    found = {}
    for name in main.list_commands(context):
        parameters = main.get_command(context, name).params
        options = [each for each in parameters if isinstance(each, click.Option)]
        found[name] = {
            "arguments": [each.nargs for each in parameters if each not in options],
            "required": sum(each.required for each in parameters),
            "flags": {
                flag: ["no value"] if each.is_flag else ["a value", *_choices(each)]
                for each in options
                for flag in (*each.opts, *each.secondary_opts)
            },
        }
    return found


def _choices(option):
    return map(str, getattr(option.type, "choices", ()))


def python_names():
    """Each public function's and method's parameters, and each class's attributes and bases."""
    found = {}
    for name in zynqlm.__all__:
        thing = getattr(zynqlm, name)
        is_error = inspect.isclass(thing) and issubclass(thing, Exception)
        if is_error:
            found[name] = [base.__name__ for base in thing.__mro__]
        elif typing.is_typeddict(thing):
            found[name] = list(thing.__annotations__)
        else:
            found[name] = _parameters(thing)
        if inspect.isclass(thing) and not issubclass(thing, Exception | dict):
            fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
            for member in {*dir(thing), *(field.name for field in fields)} - set(dir(tuple)):
                if not member.startswith("_"):
                    value = getattr(thing, member, None)
                    found[f"{name}.{member}"] = _parameters(value) if callable(value) else []
    return dict(sorted(found.items()))


def _parameters(function):
    """As `0 text`, `max_tokens=` or `**`: the place if it has one, and = if it may be left out."""
    described = []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        positional = f"{place} " if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        optional = "" if each.default is each.empty else "="
        described.append(
            "**" if each.kind == each.VAR_KEYWORD else positional + each.name + optional
        )
    return described


def report(name):
    """The paths in a command's JSON, each with its value's type."""
    if name == "verify":
        zynqlm.export(MODEL, "exported")
    arguments = [*map(str, REPORTS[name]), "--json"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return sorted(set(fields(json.loads(result.stdout))))


def fields(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
    yield path
