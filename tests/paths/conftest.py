import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.harness import Finished

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def installed(tmp_path_factory, worker_id):
    """The scripts' folder of a fresh environment that holds the built wheel, and no extra."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "wheel"
    scripts = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
            subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
            # Compiling every module of every dependency would take most of the time.
            install = [scripts / "python", "-m", "pip", "install", "-q", "--no-compile"]
            subprocess.run([*install, *folder.glob("*.whl")], check=True)
            (folder / "ready").touch()
    return scripts


@pytest.fixture
def shell(installed, server, monkeypatch):
    """Runs one of that environment's programs in an empty folder, with each service's variable set to the server."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.address)

    def call(program, *arguments):
        finished = subprocess.run([installed / program, *map(str, arguments)], capture_output=True, encoding="utf-8")
        assert "Traceback" not in finished.stderr, finished.stderr
        return Finished(finished.returncode, finished.stdout, finished.stderr)

    return call
