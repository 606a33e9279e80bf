"""A provider's key, which a command may renew while the run goes on."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

from asyncbench.config.providers import Provider, user_folder
from asyncbench.core.errors import SetupError
from asyncbench.core.text import printable

_COMMAND_TIMEOUT_S = 60


class Key:
    """All of a run's requests share one, so the command runs once for all that were refused together."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.value = provider.key
        self.used = [self.value] if self.value else []
        """Every value that it has had. Any of them may be echoed."""
        self.command_has_worked = False
        self._renewal: tuple[str | None, asyncio.Task[None]] | None = None
        if self.value is None and provider.key_required and not provider.key_command:
            raise SetupError(
                f"No key for {provider.name}. Set {' or '.join(provider.key_variables)} in the environment. "
                "To try asyncbench with no key, use --provider transformers."
            )
        if self.value and not _is_sendable(self.value):
            raise SetupError(f"{provider.key_variables[0]} holds characters that no key has. Copy the key again.")

    async def renewed(self, refused: str | None) -> bool:
        """Whether there is another key to try. Raises SetupError if the command fails."""
        if self._provider.key_command and self.value == refused:
            if self._renewal is None or self._renewal[0] != refused:
                self._renewal = refused, asyncio.create_task(self._renew())
            await asyncio.shield(self._renewal[1])  # One request's timeout must not cancel it for the others.
        return self.value != refused

    async def _renew(self) -> None:
        try:
            self.value = await asyncio.to_thread(_printed_key, self._provider)
        except SetupError:
            self._renewal = None
            raise
        self.used.append(self.value)
        self.command_has_worked = True


def _printed_key(provider: Provider) -> str:
    program, *arguments = provider.key_command
    program = program.replace("{python}", sys.executable)  # The one on PATH may lack what is installed beside us.
    # Never the working directory: `python -c` imports from there, and it may hold someone else's files.
    folder = user_folder() if user_folder().is_dir() else Path.home()
    if Path(program).name == program:
        found = shutil.which(program)  # On Windows, this finds gcloud.cmd and az.cmd.
    else:
        found = shutil.which(folder / Path(program).expanduser())
    subject = f"The key_command of {provider.name}, {program},"
    if found is None:
        raise SetupError(f"{subject} was not found. Install it, or give its whole path.")
    try:
        finished = subprocess.run(
            [found, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_TIMEOUT_S,
            encoding="utf-8-sig",
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise SetupError(f"{subject} took over {_COMMAND_TIMEOUT_S} s. Run it yourself to see why.") from None
    except OSError as error:
        raise SetupError(f"{subject} could not be run: {error.strerror}.") from None
    if finished.returncode:
        said = printable(" ".join(finished.stderr.split())[-400:]) or "it gave no reason"
        raise SetupError(f"{subject} failed with exit code {finished.returncode}: {said}")
    key = finished.stdout.strip()
    if not key or not _is_sendable(key):
        raise SetupError(f"{subject} must print a key on one line, and nothing else.")
    return key


def _is_sendable(key: str) -> bool:
    return key.isascii() and key.isprintable()
