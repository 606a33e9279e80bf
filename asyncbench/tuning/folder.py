"""A tuning's folder: what it was started with, its checkpoints, and its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from asyncbench.core.errors import SetupError
from asyncbench.core.files import replaced
from asyncbench.core.results import Tuned

_RECORD = "tuning.json"
_LOCK = ".lock"


class _Record(BaseModel):
    settings: dict[str, Any]
    result: Tuned | None = None


class TuningFolder:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self._settings = settings

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against a second tuning, and word the disk's errors for a user."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            names = [path.name for path in self.path.iterdir() if not path.name.startswith(".")]
            if names and _RECORD not in names:
                raise SetupError(f"{self.path} holds other files. Name an empty or a new folder with --out.")
            with FileLock(self.path / _LOCK, blocking=False):
                yield
        except Timeout:
            raise SetupError(f"Another process is tuning in {self.path}.") from None
        except OSError as error:
            raise SetupError(f"Cannot tune in {self.path}: {error}. Mend that, and run this again.") from error

    def begin(self) -> Tuned | None:
        """The result, if this very tuning has finished here."""
        earlier = self._read()
        # With nothing trained yet, there is nothing that new settings could be mixed with.
        if earlier is None or (earlier.result is None and self.last_checkpoint() is None):
            self._write(None)
            return None
        changes = [
            f"{name} was {earlier.settings.get(name)!r}, now {value!r}"
            for name, value in self._settings.items()
            if earlier.settings.get(name) != value
        ]
        if changes:
            raise SetupError(
                f"Cannot resume {self.path}: {'; '.join(changes)}. Restore that, or tune anew with another --out."
            )
        return earlier.result.model_copy(update={"model": str(self.path)}) if earlier.result else None

    def finish(self, result: Tuned) -> None:
        self._write(result)

    def last_checkpoint(self) -> Path | None:
        # The trainer writes its state last, so a checkpoint that was cut short lacks it, or has half of it.
        steps = {}
        for state in self.checkpoints.glob("checkpoint-*/trainer_state.json"):
            try:
                steps[orjson.loads(state.read_bytes())["global_step"]] = state.parent
            except orjson.JSONDecodeError:
                continue
        return steps[max(steps)] if steps else None

    def _read(self) -> _Record | None:
        try:
            return _Record.model_validate_json((self.path / _RECORD).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise SetupError(f"{self.path / _RECORD} is damaged. Tune anew with another --out.") from None

    def _write(self, result: Tuned | None) -> None:
        with replaced(self.path / _RECORD) as draft:
            draft.write_text(_Record(settings=self._settings, result=result).model_dump_json(indent=2), "utf-8")
