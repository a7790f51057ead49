"""A real llama.cpp server on loopback, with a model too small to prove more than the protocol."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.gguf_files import gguf_files

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@contextmanager
def llama_server(model, log, context=8192):
    """Yields the model's name for judgekit."""
    program = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        missing("llama-server is not on PATH, and LLAMA_SERVER does not name it")
    weights, projector = gguf_files(model, Path.home() / ".cache" / "judgekit-tests")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    arguments = ["-m", weights, "--host", "127.0.0.1", "--port", port, "-c", context, "-np", 1]
    # One thread: llama.cpp's threads spin, and crawl when they share cores with the tests.
    arguments += ["-t", 1, *(["--mmproj", projector] if projector else [])]
    with log.open("wb") as output:
        process = subprocess.Popen([program, *map(str, arguments)], stdout=output, stderr=output)
    try:
        _wait_for(f"http://127.0.0.1:{port}/health", process, log)
        yield f"openai/tiny@http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def missing(reason):
    """Skip for want of a program, except in CI, which installs every one."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _wait_for(url, process, log):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(url, timeout=5).close()
            return
        except OSError:
            time.sleep(0.3)
    pytest.fail(f"llama-server did not start:\n{log.read_text()[-2000:]}")
