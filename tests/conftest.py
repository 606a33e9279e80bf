import gc
import os
import signal
from pathlib import Path

import pytest

from asyncbench.cli import execute
from asyncbench.config.providers import find_provider, provider_files
from tests.harness import KEY, KEY_VARIABLES, Finished, write_photos
from tests.hub_server import HubServer
from tests.server import Server

PROVIDERS = list(map(find_provider, provider_files()))


def pytest_addoption(parser):
    parser.addoption("--all-rows", action="store_true", help="ask about every row of UniPercept-Bench's real files")


def pytest_configure(config):
    gc.set_threshold(20_000, 20, 50)  # As the command line does.
    if config.getoption("numprocesses", None):  # Each worker has one core, on which more threads would only spin.
        os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # Under nohup, the runs that tests hang up on would inherit SIG_IGN. A handler is not inherited.
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_collection_finish():
    gc.freeze()  # The trainer collects garbage twice a tuning, and a look at all that is imported takes half a second.


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's real data, which is not ours to ship."""
    folder = os.environ.get("ASYNCBENCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("ASYNCBENCH_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty folder to work in, with made-up keys, and no address but a closed loopback port."""
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / ".user"))
    for provider in PROVIDERS:
        for name in provider.key_variables:
            monkeypatch.delenv(name, raising=False)
        if provider.base_url_variable:
            monkeypatch.setenv(provider.base_url_variable, "http://127.0.0.1:9")
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, KEY)
    return tmp_path


@pytest.fixture
def server(home):
    with Server() as running:
        yield running


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HubServer(tmp_path / "hf") as running:
        running.patch(monkeypatch)
        yield running


@pytest.fixture
def photos(home):
    return write_photos(home, 40)


@pytest.fixture
def cli(home, capsys):
    def call(*arguments):
        capsys.readouterr()
        code = execute([str(argument) for argument in arguments])
        return Finished(code, *capsys.readouterr())

    return call
