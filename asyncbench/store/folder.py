"""The files of a run's or a study's folder."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import orjson
from filelock import FileLock, Timeout
from platformdirs import user_state_path
from pydantic import BaseModel

from asyncbench.core.errors import SetupError, WriteError
from asyncbench.core.files import replaced
from asyncbench.core.item_columns import Items
from asyncbench.core.progress import tracked
from asyncbench.store.index import Index, read_index, write_index
from asyncbench.store.item_lines import items_of, lines_of
from asyncbench.store.journal import Journal
from asyncbench.store.ledger import Ledger, Prices
from asyncbench.store.manifest import FORMAT, Manifest, StudyManifest
from asyncbench.store.older_formats import upgraded, upgraded_items
from asyncbench.store.reading import read_ledger

RUNS = Path("runs")
RUN_FILES = ("manifest.json", "items.jsonl", "journal.jsonl", "run.log", "study.json")
_REMEDY = "The command that began the run writes it again, and buys nothing twice."
_Model = TypeVar("_Model", bound=BaseModel)


class DamagedError(SetupError):
    """A manifest is gone or can't be read, though the journal beside it may be whole."""


@dataclass(frozen=True)
class _Folder:
    path: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system frees the lock when its holder dies."""
        lock = FileLock(self.path / ".lock", thread_local=False)
        is_new = not self.path.exists()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)  # `status` holds it for a moment.
        except Timeout:
            raise SetupError(f"Another process is running {self.path}. Wait for it, or stop it first.") from None
        except OSError as error:
            raise SetupError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from None
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):  # A run that was refused leaves no folder behind.
                if is_new and all(file.name == ".lock" for file in self.path.iterdir()):
                    (self.path / ".lock").unlink(missing_ok=True)
                    self.path.rmdir()

    def is_running(self) -> bool:
        if not (self.path / ".lock").exists():
            return False
        try:
            with FileLock(self.path / ".lock", timeout=0):
                return False
        except OSError as error:
            return isinstance(error, Timeout)

    def _read(self, name: str, model: type[_Model]) -> _Model:
        file = self.path / name
        try:
            stored = orjson.loads(file.read_bytes())
            if stored["format"] > FORMAT:
                raise SetupError(
                    f"{self.path} is in run format {stored['format']}, and this asyncbench reads up to "
                    f"format {FORMAT}. Upgrade asyncbench to open it."
                )
            return model.model_validate(upgraded(stored) if stored["format"] == 1 and model is Manifest else stored)
        except (FileNotFoundError, NotADirectoryError):
            raise SetupError(f"There is no run at {self.path}. `asyncbench status` lists the runs.") from None
        except (OSError, ValueError, LookupError, TypeError):
            raise DamagedError(f"{file} is damaged, or is not asyncbench's. {_REMEDY}") from None

    def _replace(self, name: str, lines: Iterable[bytes]) -> None:
        try:
            with replaced(self.path / name) as draft, draft.open("wb") as file:
                file.writelines(lines)
        except OSError as error:
            held = "Check its permissions, and that no program has it open"
            remedy = held if isinstance(error, PermissionError) else "Free some space"
            raise WriteError(f"Cannot write {self.path / name}: {error.strerror}. {remedy}, and try again.") from None


class RunFolder(_Folder):
    def exists(self) -> bool:
        return (self.path / "manifest.json").exists()

    @property
    def study(self) -> "StudyFolder | None":
        study = StudyFolder(self.path.resolve().parent)
        return study if study.exists() else None

    def check_is_free(self) -> None:
        for name in ("items.jsonl", "journal.jsonl", "study.json"):
            if (self.path / name).exists():
                raise DamagedError(f"{self.path} holds a {name} but no run's manifest. Choose another --out.")

    def read_manifest(self) -> Manifest:
        return self._read("manifest.json", Manifest)

    def write_manifest(self, manifest: Manifest) -> None:
        self._replace("manifest.json", [manifest.model_dump_json(indent=2).encode(), b"\n"])

    def read_items(self, manifest: Manifest) -> Items:
        file = self.path / "items.jsonl"
        try:
            size_bytes = file.stat().st_size
            if (index := read_index(file, Items.types())) and index.size_bytes == size_bytes:
                return upgraded_items(Items.from_batches(index.batches), manifest)
            with file.open("rb") as lines:
                items = Items(items_of(tracked(lines, "Reading the items")))
                if not self.is_running():  # Else the file may be replaced before it is hashed.
                    self._index_items(items)
        except (OSError, ValueError, TypeError, LookupError):
            raise SetupError(f"{file} is missing, cut short or damaged. {_REMEDY}") from None
        return upgraded_items(items, manifest)

    def write_items(self, items: Items) -> None:
        self._replace("items.jsonl", tracked(lines_of(items), "Saving the items", len(items)))
        self._index_items(items)

    def read_ledger(self, manifest: Manifest) -> Ledger:
        prices = Prices(manifest.options.get("price"), manifest.options.get("gpu_price"))
        ledger = read_ledger(self.path / "journal.jsonl", _rescue_file(manifest), prices)
        ledger.expect_lines(manifest.journal_lines)
        return ledger

    def open_journal(self, manifest: Manifest) -> Journal:
        return Journal(self.path / "journal.jsonl", rescue=_rescue_file(manifest))

    def log(self, message: str) -> None:
        with suppress(OSError), (self.path / "run.log").open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}\n")

    def _index_items(self, items: Items) -> None:
        if items.is_packed:
            file = self.path / "items.jsonl"
            write_index(file, Items.types(), Index(file.stat().st_size, items.to_batches()))


class StudyFolder(_Folder):
    def exists(self) -> bool:
        return (self.path / "study.json").exists()

    def read_manifest(self) -> StudyManifest:
        return self._read("study.json", StudyManifest)

    def write_manifest(self, manifest: StudyManifest) -> None:
        self._replace("study.json", [manifest.model_dump_json(indent=2).encode(), b"\n"])

    def runs(self) -> list[RunFolder]:
        return [RunFolder(self.path / name) for name in self.read_manifest().runs]


def runs_in(parent: Path) -> list[RunFolder]:
    return [RunFolder(manifest.parent) for manifest in sorted(parent.glob("*/manifest.json"))]


def _rescue_file(manifest: Manifest) -> Path:
    """For records that the run's own disk would not take."""
    return user_state_path("asyncbench", appauthor=False) / f"rescued-{manifest.id}.jsonl"
