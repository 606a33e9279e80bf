import io
import subprocess
import zipfile
from functools import cache
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.promises.checks")


@pytest.fixture
def services(server, monkeypatch):
    """The loopback server, standing in for each service that a command names without an address."""
    for name in ("OPENAI_BASE_URL", "VLLM_BASE_URL", "SGLANG_BASE_URL"):
        monkeypatch.setenv(name, server.url())
    for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, server.address)
    return server


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """Gives a folder with a release's code and manual, taken from git."""

    @cache
    def unpack(commit):
        paths = ("asyncbench", "providers", "prompts", "docs", "README.md")
        command = ["git", "-C", Path(__file__).parents[2], "archive", "--format=zip", commit, *paths]
        archive = subprocess.run(command, capture_output=True)
        if archive.returncode:
            pytest.skip(f"this checkout lacks the commit {commit}")
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder := tmp_path_factory.mktemp("released"))
        return folder

    return unpack
