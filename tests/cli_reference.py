"""Writes docs/cli.md from the commands themselves: python -m tests.cli_reference"""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

from asyncbench.cli.commands import app
from asyncbench.config.validation import flag

FILE = Path(__file__).parent.parent / "docs/cli.md"
COMMANDS = {name: app[name].default_command for name in app if not name.startswith("-")}


def flags(command):
    return [p for p in inspect.signature(command).parameters.values() if p.kind is p.KEYWORD_ONLY]


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def reference():
    lines = ["# Command line", "", "Made from the code by `make docs`.", "", "| Command | Does |", "|---|---|"]
    groups = {}
    for name, command in COMMANDS.items():
        usage = [name]
        for parameter in inspect.signature(command).parameters.values():
            if parameter.kind is not parameter.KEYWORD_ONLY:
                word = parameter.name.upper() + ("..." if parameter.kind is parameter.VAR_POSITIONAL else "")
                usage.append(word if parameter.default is parameter.empty else f"[{word}]")
        lines.append(f"| `{' '.join(usage)}` | {inspect.getdoc(command)} |")
        for parameter in flags(command):
            kind, about = get_args(parameter.annotation)
            text = about.help
            if values := choices(kind):
                text += f" One of {', '.join(f'`{value}`' for value in values)}."
            if about.show_default:
                text += f" Default: `{parameter.default}`."
            group = about.group[0]
            groups.setdefault((group.sort_key, group.name), {}).setdefault((parameter.name, text), []).append(name)
    lines += [
        "",
        "`--version` prints the version, and `--install-completion` sets up your shell. `NO_COLOR` is honoured.",
    ]
    for (_, title), rows in sorted(groups.items()):
        lines += ["", f"## {title}", "", "| Flag | Commands | Does |", "|---|---|---|"]
        for (name, text), commands in rows.items():
            used_by = "all" if len(commands) == len(COMMANDS) else ", ".join(commands)
            lines.append(f"| `{flag(name)}` | {used_by} | {text} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    FILE.write_text(reference(), encoding="utf-8")
