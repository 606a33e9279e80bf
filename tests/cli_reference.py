"""Writes docs/cli.md from the commands themselves: python -m tests.cli_reference"""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

from asyncbench.cli.commands import app
from asyncbench.config.validation import flag

FILE = Path(__file__).parent.parent / "docs/cli.md"
INTRODUCTION = """`make docs` writes this page from the code. A flag that names no command is one of `run`'s, and other
commands take it where it applies: `asyncbench COMMAND --help` lists them. `--version` prints the version,
`--install-completion` sets up your shell, and `NO_COLOR` is honoured."""
COMMANDS = {name: app[name].default_command for name in app if not name.startswith("-")}


def flags(command):
    return [p for p in inspect.signature(command).parameters.values() if p.kind is p.KEYWORD_ONLY]


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def usage(name, command):
    words = [name]
    for parameter in inspect.signature(command).parameters.values():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            word = parameter.name.upper() + ("..." if parameter.kind is parameter.VAR_POSITIONAL else "")
            words.append(word if parameter.default is parameter.empty else f"[{word}]")
    return " ".join(words)


def entry(parameter, takers):
    kind, about = get_args(parameter.annotation)
    values = f" One of {', '.join(f'`{value}`' for value in choices(kind))}." if choices(kind) else ""
    default = f" Default: `{parameter.default}`." if about.show_default else ""
    used_by = "" if "run" in takers else f" ({', '.join(takers)})"
    return f"- `{flag(parameter.name)}`{used_by}: {about.help}{values}{default}"


def reference():
    """Each flag is described once, as the first command that takes it does."""
    first, takers = {}, {}
    for name, command in COMMANDS.items():
        for parameter in flags(command):
            first.setdefault(parameter.name, parameter)
            takers.setdefault(parameter.name, []).append(name)
    sections = {}
    for name, parameter in first.items():
        group = get_args(parameter.annotation)[1].group[0]
        sections.setdefault((group.sort_key, group.name), []).append(entry(parameter, takers[name]))

    lines = ["# Command line", "", INTRODUCTION, ""]
    lines += [f"- `{usage(name, command)}`: {inspect.getdoc(command)}" for name, command in COMMANDS.items()]
    for (_, title), entries in sorted(sections.items()):
        lines += ["", f"## {title}", "", *entries]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    FILE.write_text(reference(), encoding="utf-8")
