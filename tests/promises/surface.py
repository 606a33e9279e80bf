"""All that a user's program may rely on, a line each. Add new lines to surface.txt with: make docs"""

import dataclasses
import inspect
from pathlib import Path
from types import FunctionType
from typing import get_args

import asyncbench
from asyncbench.config.validation import flag
from asyncbench.core.items import Notice
from asyncbench.core.printable import Printable, Tabular
from tests.cli_reference import COMMANDS, choices, flags

FILE = Path(__file__).with_name("surface.txt")


def parameters(function, *, shown=True):
    if not shown:
        bare = FunctionType(function.__code__, {}, argdefs=function.__defaults__, closure=function.__closure__)
        bare.__kwdefaults__, function = function.__kwdefaults__, bare
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) else place
        yield where, parameter.replace(annotation=parameter.empty)


def python_lines():
    for name in asyncbench.__all__:
        value = getattr(asyncbench, name)
        if inspect.isfunction(value):
            yield f"python {name} is {'awaited' if inspect.iscoroutinefunction(value) else 'called'}"
            own = parameters(value, shown=False)  # Its other keywords are the flags.
            yield from (f"python {name} takes {where}: {parameter}" for where, parameter in own)
        else:
            yield f"python {name} is a class"
    for kind in (asyncbench.Verdict, asyncbench.Request):
        yield from (f"python {kind.__name__} has {field.name}" for field in dataclasses.fields(kind))


def flag_lines():
    """The flags are the Python keywords and the keys of a study file too."""
    for name, command in COMMANDS.items():
        yield from (f"cli {name} takes {where}: {p}" for where, p in parameters(command) if where != "keyword")
        for parameter in flags(command):
            default = "required" if parameter.default is parameter.empty else repr(parameter.default)
            yield f"cli {name} {flag(parameter.name)} = {default}"
            kind = get_args(parameter.annotation)[0]
            yield from (f"cli {name} {flag(parameter.name)} may be {choice}" for choice in choices(kind))


def json_lines():
    for model in (*Printable.__subclasses__(), *Tabular.__subclasses__()):
        yield from (f"json {model.__name__} has {key}" for key in model.model_fields)
    yield from (f"json Notice has {field.name}" for field in dataclasses.fields(Notice))
    for name, rows in (("providers", asyncbench.list_providers()), ("benchmarks", asyncbench.list_benchmarks())):
        yield from (f"json {name} has {key}" for key in rows[0])
        yield from (f"json {name} lists {row['name']}" for row in rows)


def current():
    return {*python_lines(), *flag_lines(), *json_lines()}


def promised():
    return set(FILE.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(promised() | current())), encoding="utf-8")
