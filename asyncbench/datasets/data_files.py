"""Finding a published benchmark's files, on disk or on the Hugging Face Hub."""

import os
from pathlib import Path

from asyncbench.core.errors import SetupError
from asyncbench.datasets.repository import hub_repository, is_hub_address

_MAX_DEPTH = 5


def data_path(location: str | None, *, title: str, origin: str) -> Path:
    if location is None:
        raise SetupError(f"{title} needs its files: give their folder with --data. {origin}")
    path = _downloaded(location) if is_hub_address(location) else Path(location).expanduser()
    if not path.exists():
        raise SetupError(f"--data {location} is not there. Give the folder of {title}'s files. {origin}")
    # The Hub's cache links each file to a nameless blob, so only folders are resolved.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def json_files(data: Path) -> dict[str, Path]:
    """By name in lower case. Of files with one name, the nearest to the top."""
    if not data.is_dir():
        return {data.name.lower(): data}
    found: list[Path] = []
    for parent, folders, files in os.walk(data, followlinks=True):
        deep = len(Path(parent).parts) - len(data.parts) >= _MAX_DEPTH
        folders[:] = [name for name in folders if not deep and name[0] != "." and name not in ("image", "images")]
        found += (Path(parent, name) for name in files if name.lower().endswith((".json", ".jsonl")))
    return {path.name.lower(): path for path in sorted(found, key=lambda p: (len(p.parts), p), reverse=True)}


def _downloaded(address: str) -> Path:
    repository, inner = hub_repository(address, flag="--data")
    repository.fetch(name for name in repository.names if f"{name}/".startswith(f"{inner}/".lstrip("/")))
    return repository.root / inner
