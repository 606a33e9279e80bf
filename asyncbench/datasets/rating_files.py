"""The tables that --truths names: reading each once, and finding the items that their rows are about."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path, PureWindowsPath

from asyncbench.config.options import LoadOptions
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item, Notice, first_key
from asyncbench.datasets.columns import open_table, row_images
from asyncbench.tables import IMAGE_SUFFIXES, SUFFIXES, Table, cell_text, quoted
from asyncbench.tasks.wording import Template

Fits = list[list[tuple[int, bool]]]
"""For each row: the place of each item that it is about, and whether it lists that pair the other way round."""
_COPY_MARK = re.compile(r"(?i)\s*(\(\d+\)|[ -]+copy( \d+)?)$")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")
"""What a survey or an export puts before text that a spreadsheet would run."""


def read_rating_files(options: LoadOptions) -> tuple[list[Table], list[Notice]]:
    """Without the files that are copies of another, or that a rater saved before their last."""
    named = [Path(name).expanduser() for name in options.truths]
    files = [file for path in named for file in _tables_at(path, named)]
    tables: dict[object, Table] = {}
    opened = (open_table(file, options, "rater") for file in files)
    for table in sorted((replace(table, rows=list(table.rows)) for table in opened), key=_revision):
        if len(sittings := survey_cells(table, "sitting")) == 1:
            tables[sittings.pop()] = table
        else:
            tables[table.find(options.rater_id_column or "rater") or rater_of_file(table), str(table.rows)] = table
    kept = sorted(tables.values(), key=lambda table: table.path)
    spare = sorted({str(file) for file in files} - {str(table.path) for table in kept})
    message = f"Left out, as another file holds the same rater's answers again or later: {', '.join(spare)}."
    return kept, [Notice(code="repeated_files", message=message)] if spare else []


def _tables_at(path: Path, named: list[Path]) -> list[Path]:
    """A subfolder beside the tables may hold latecomers, or raters who were set aside, so the user must say."""
    found = sorted(file for file in path.rglob("[!.~]*") if file.suffix.lower() in SUFFIXES)
    found = [file for file in found if "/." not in f"/{file.relative_to(path).as_posix()}"]
    if not (found or path.is_file()):
        raise SetupError(f"--truths {path} is neither a table nor a folder that holds one. Correct it.")
    own = [file for file in found if file.parent == path]
    if own and (unnamed := [file for file in found if not {file, file.parent} & set(named)]):
        raise SetupError(f"{unnamed[0].parent} holds tables too. Name it with another --truths, or move it elsewhere.")
    return own or found or [path]


def rater_of_file(table: Table) -> str:
    return _COPY_MARK.sub("", table.path.stem)


def rater_names(table: Table, column: str) -> list[str]:
    return [" ".join(_FORMULA_GUARD.sub("", text).split()) for text in table.texts(column)]


def survey_cells(table: Table, name: str) -> set[str]:
    """What a file that a survey saved has in one of the survey's own columns. Any other table gives nothing."""
    column = table.find("sitting") and table.find("revision") and table.find(name)
    return set(table.texts(column)) - {""} if column else set()


def _revision(table: Table) -> int:
    return max((int(re.sub(r"\D", "", text)[:9] or 0) for text in survey_cells(table, "revision")), default=0)


class ItemFinder:
    """A row names an image by any end of its path, in any letter case, with or without its suffix."""

    def __init__(self, items: Sequence[Item], root: Path, options: LoadOptions) -> None:
        self._items, self._root, self._options = items, root, options
        self._paired = items[0].task == "pair"
        self._places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, item in enumerate(items):
            self._places[tuple(ref.name for ref in item.images)].append(place)
        self._names = dict.fromkeys(name for names in self._places for name in names)
        self._by_file = cache(self._index_files)

    def image_columns(self, table: Table) -> list[str]:
        named = self._options.pair or self._options.image_column or []
        if not (named and all(map(table.find, named))):
            named = ["image_a", "image_b"] if self._paired else ["image"]
        return [table.require(name, "Name the column of images with --image-column.") for name in named]

    def items_of(self, table: Table) -> Fits:
        columns = self.image_columns(table)
        named = row_images(table, columns, self._root).refs
        sent = Template(self._options.prompt or "", self._items[0].fields).columns
        telling = [*sent, "question", "prompt", self._options.subset_column]
        shared = [name for name in telling if name and name in table.columns and name in self._items[0].fields]
        found, claims = [], dict[str, str]()
        for index, (row, refs) in enumerate(zip(table.rows, named, strict=True)):
            typed = [_FORMULA_GUARD.sub("", ref.name) for ref in refs]
            fits = [
                (place, turned)
                for names in self._fitting(typed, table.place(index, columns[0]), claims)
                for turned in ((False, True) if self._paired else (False,))
                for place in self._places.get(names[::-1] if turned else names, ())
                if all(cell_text(row[name]) == cell_text(self._items[place].fields[name]) for name in shared)
            ]
            if len({self._asked(place) for place, _ in fits}) > 1:
                key = _FORMULA_GUARD.sub("", cell_text(row.get("item")))
                if not (fits := [fit for fit in fits if key in (self._items[fit[0]].key, self._items[fit[0]].part_of)]):
                    raise SetupError(
                        f"{table.place(index, columns[0])}: the image was asked about with several texts. "
                        "Add the columns that the prompt uses, to say which text the row is about."
                    )
            found.append(fits)
        return found

    def _asked(self, place: int) -> str:
        """What tells apart the items that show one image. The parts of a rubric's row are alike in it."""
        item = self._items[place]
        return first_key(item.part_of) if item.part_of else item.prompt

    def _fitting(self, typed: list[str], place: str, claims: dict[str, str]) -> list[tuple[str, ...]]:
        """`claims` holds, for each image, the path from another machine that this table has used for it."""
        choices = []
        for name in (part for cell in typed for part in ([cell] if cell in self._names else cell.split(" + "))):
            end = "/" + _without_suffix(name).removeprefix("../" * name.count("../")).lstrip("/")
            near = [name] if name in self._names else self._by_file().get(end.rpartition("/")[2], [])
            if name.lower().endswith(IMAGE_SUFFIXES):
                near = [fit for fit in near if Path(fit.lower()).suffix == Path(name.lower()).suffix]
            fits = [fit for fit in near if fit == name or _without_suffix((self._root / fit).as_posix()).endswith(end)]
            # Path.exists raises where a name is too long.
            if not fits and PureWindowsPath(name).anchor and not os.path.exists(name):  # noqa: PTH110
                fits = [fit for fit in near if end.endswith(f"/{_without_suffix(fit)}")]
                if fits and (other := claims.setdefault(fits[0], name)).casefold() != name.casefold():
                    raise SetupError(f"{place}: {name!r} and {other!r} both fit {fits[0]!r}. Keep one of them.")
            if len(fits) > 1:
                raise SetupError(f"{place}: {quoted(name)} fits {fits[0]!r} and {fits[1]!r}. Write its whole path.")
            choices.append(fits)
        return list(product(*choices))

    def _index_files(self) -> dict[str, list[str]]:
        by_file = defaultdict(list)
        for name in self._names:
            by_file[_without_suffix(name).rpartition("/")[2]].append(name)
        return by_file


def _without_suffix(path: str) -> str:
    folded = cell_text(path).casefold()
    return folded.rpartition(".")[0] if folded.endswith(IMAGE_SUFFIXES) else folded
