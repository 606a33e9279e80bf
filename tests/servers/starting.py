"""Starting other people's servers on a loopback port, with the real small model."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from huggingface_hub import snapshot_download

from tests.local.tiny import REAL_MODEL


def copy_model(folder, **preprocessing):
    """The model's files, with other settings for its image processor."""
    shutil.copytree(snapshot_download(REAL_MODEL, ignore_patterns=["onnx/*"]), folder)
    config = folder / "preprocessor_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | preprocessing), encoding="utf-8")
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, ready_url, log: Path, **options):
    """Runs the command, and waits until the address answers. A server that ends first shows its own log."""
    with log.open("wb") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    try:
        while True:
            assert process.poll() is None, log.read_text(encoding="utf-8", errors="replace")
            with suppress(OSError), build_opener(ProxyHandler({})).open(ready_url, timeout=5):
                break
            time.sleep(0.2)
        yield
    finally:
        process.terminate()  # Ollama then stops the process that holds its model.
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()
