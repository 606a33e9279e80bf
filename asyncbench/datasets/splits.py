"""Which files of a data set in a Hub layout make up each split of each configuration. Only their names are seen."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from asyncbench.core.errors import SetupError
from asyncbench.datasets.repository import Repository
from asyncbench.tables import names_a_picture

Splits = dict[str, list[str]]

METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
SHARD = re.compile(r"(?P<stem>.+)-(?P<number>\d{5})-of-(?P<count>\d{5})[^/]*")

_TEXT_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
_NO_TABLES = ("config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")
_SPLIT_OF_WORD = {
    word: words[0]
    for words in (
        ("train", "training"),
        ("validation", "valid", "val", "dev"),
        ("test", "testing", "eval", "evaluation"),
    )
    for word in words
}
# The Hub's own conversion to Parquet. A large split is in parts, and one over 5 GB is cut short and named partial.
_CONVERTED = re.compile(r"((?P<configuration>[^/]+)/)?(?!data/)(?P<split>[^/]+?)(-part\d+)?/\d{4}\.parquet")
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def configurations_of_card(card: str, names: Collection[str]) -> dict[str, Splits]:
    """From the `configs` at the head of a README. One that is marked as the default is also under "default"."""
    import yaml

    head = re.match(r"\s*---\s*\n(.*?)\n---", card, re.DOTALL)
    found = {}
    try:
        for config in (yaml.safe_load(head[1]) if head else {}).get("configs") or ():
            folder = posixpath.normpath(config.get("data_dir") or ".")
            inside = [name for name in names if folder == "." or name.startswith(f"{folder}/")]
            found[name := str(config["config_name"])] = _declared_splits(config.get("data_files"), folder, inside)
            if config.get("default"):
                found["default"] = found[name]
    except (AttributeError, LookupError, TypeError, re.error, yaml.YAMLError):
        return {}  # The Hub shows no such card's data either, and the files' names may still tell.
    return {name: splits for name, splits in found.items() if splits}


def configurations_of_names(names: Iterable[str]) -> dict[str, Splits]:
    """By the Hub's conventions. A configuration is a folder that holds splits."""
    names = _data_files(names)
    metadata = {posixpath.dirname(name) for name in names if is_metadata(name)}
    found: dict[str, Splits] = defaultdict(lambda: defaultdict(list))
    for name in names:
        if is_metadata(name):
            continue
        if converted := _CONVERTED.fullmatch(name):
            found[converted["configuration"] or "default"][converted["split"]].append(name)
            continue
        home, file = posixpath.split(name)
        split = next(filter(None, map(split_named_in, reversed(home.split("/")))), "")
        if names_a_picture(name):
            while home and home not in metadata:
                home = posixpath.dirname(home)
        elif shard := SHARD.fullmatch(file):
            split = split if split and not split_named_in(shard["stem"]) else shard["stem"]
        else:
            split = split or split_named_in(file)
        parts = [part for part in home.split("/") if part not in ("", "data") and part.lower() not in _SPLIT_OF_WORD]
        found["/".join(parts) or "default"][split].append(name)
    # As on the Hub, files that name no split are the training split, unless others do name one.
    return {name: {s: splits[s] for s in splits if s} or {"train": splits[""]} for name, splits in found.items()}


def chosen_split(splits: Collection[str], wanted: str | None, title: str) -> str:
    """Where none is asked for: the only one, or the test split."""
    if wanted and wanted in splits:
        return wanted
    usual = _usual_name(wanted or "test")
    fits = [s for s in splits if _usual_name(s.removeprefix("partial-")) == usual or (not wanted and len(splits) == 1)]
    if len(fits) == 1 and fits[0].startswith("partial-"):
        raise SetupError(f"{title} holds only the first 5 GB of that split. To use that part, give --split {fits[0]}.")
    if len(fits) == 1:
        return fits[0]
    problem = f"has no split {wanted!r}" if wanted else "has several splits"
    raise SetupError(f"{title} {problem}. Give --split one of: {', '.join(sorted(splits)[:40])}.")


def refuse_missing_shards(repository: Repository, names: list[str]) -> None:
    def sets(files: Iterable[str]) -> list[tuple[str, int]]:
        return [(shard["stem"], int(shard["count"])) for file in files if (shard := SHARD.fullmatch(file))]

    present = Counter(sets(repository.names))
    for stem, count in sets(names):
        if present[stem, count] < count:
            raise SetupError(
                f"{repository.root / stem} has {present[stem, count]} of its {count} shards. "
                "Download the others, or name one shard's file to use that alone."
            )


def is_metadata(name: str) -> bool:
    return posixpath.basename(name) in METADATA_FILES


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """As in a card, * stays within a folder, and ** does not."""
    translated = (
        "".join(
            _GLOB_PARTS.get(part) or (part.replace("[!", "[^") if part[0] == "[" and part[1:] else re.escape(part))
            for part in re.findall(r"\*\*/?|\[[^]]+\]|.", re.sub(r"\*{3,}", "**", posixpath.normpath(pattern)))
        )
        for pattern in patterns
    )
    return sorted(filter(re.compile("|".join(translated)).fullmatch, names))


def _declared_splits(declared: Any, folder: str, names: list[str]) -> Splits:
    if not declared:
        splits: Splits = defaultdict(list)
        for found in configurations_of_names(names).values():
            for split, files in found.items():
                splits[split] += files
        return splits
    if isinstance(declared, dict):
        declared = [{"split": split, "path": path} for split, path in declared.items()]
    elif isinstance(declared, str) or isinstance(declared[0], str):
        declared = [{"split": "train", "path": declared}]
    splits = {}
    for entry in declared:
        patterns = [entry["path"]] if isinstance(entry["path"], str) else entry["path"]
        if files := _data_files(_matching(names, (f"{folder}/{pattern}" for pattern in patterns))):
            splits[str(entry["split"])] = files
    return splits


def _data_files(names: Iterable[str]) -> list[str]:
    """Those of the first kind that there is: Parquet, pictures with their metadata, other tables, or pictures."""
    names = sorted(name for name in names if not name.startswith(".") and "/." not in name)
    if parquet := [name for name in names if name.endswith(".parquet") and not is_metadata(name)]:
        return parquet
    pictures = list(filter(names_a_picture, names))
    metadata = list(filter(is_metadata, names))
    if pictures and metadata:
        homes = tuple(name.removesuffix(posixpath.basename(name)) for name in metadata)
        return metadata + [name for name in pictures if name.startswith(homes)]
    tables = [name for name in names if posixpath.basename(name) not in _NO_TABLES]
    for suffix in _TEXT_TABLES:
        if found := [name for name in tables if name.lower().endswith(suffix)]:
            return found
    return pictures or metadata


def split_named_in(name: str) -> str:
    return next(filter(None, map(_SPLIT_OF_WORD.get, re.split(r"[-._/ \d]", name.lower()))), "")


def _usual_name(split: str) -> str:
    return _SPLIT_OF_WORD.get(split.lower(), split.lower())
