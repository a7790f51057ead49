"""Downloading a model from a hub on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from judgekit.models.scratch import clear_unfinished_writes, write_whole
from tests.support.processes import wait_until

COMMIT = "a" * 40
DOWNLOAD = f"""
from judgekit.models.hub import hub_files
print(*hub_files("own/model", "{COMMIT}", ["weights"], user="It", megabytes=1, instead="lexical"))
"""


@pytest.mark.slow
@pytest.mark.parametrize("status", [429, 503])
def test_busy_hub_is_asked_again(tmp_path, status):
    refusals = {"HEAD": 2, "GET": 1}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            refusals[self.command] -= self.path.endswith("weights")
            busy = refusals[self.command] >= 0
            self.send_response(status if busy else 200)
            for name, value in [("X-Repo-Commit", COMMIT), ("ETag", "1"), ("Content-Length", "5")]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else b"busy." if busy else b"whole")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", DOWNLOAD], env=os.environ | own, capture_output=True, text=True
        )
        hub.shutdown()

    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip()).read_text() == "whole"


def test_next_run_clears_a_killed_download_and_leaves_a_live_one(tmp_path):
    stalling, finished = threading.Event(), threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.rpartition("/")[2]
            self.send_response(200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", name)
            self.send_header("Content-Length", "5")
            self.end_headers()
            if self.command == "GET" and name == "large":
                stalling.set()
                finished.wait()
            elif self.command == "GET":
                self.wfile.write(b"whole")

        do_HEAD = do_GET

    def download(name):
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        code = DOWNLOAD.replace("weights", name)
        return subprocess.Popen([sys.executable, "-c", code], env=os.environ | own)

    def partial_files_after_a_run():
        assert download("small").wait() == 0
        return len(list(tmp_path.rglob("*.incomplete")))

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        stalled = download("large")
        try:
            wait_until(stalling.is_set)
            while_it_lives = partial_files_after_a_run()
        finally:
            stalled.kill()
            stalled.wait()
            finished.set()
        once_it_is_dead = partial_files_after_a_run()
        hub.shutdown()

    assert (while_it_lives, once_it_is_dead) == (1, 0)


def test_killed_write_of_a_built_graph_is_cleared_and_a_live_one_is_left(tmp_path):
    folder = tmp_path / "graphs"
    write_whole(folder / "finished.onnx", b"whole")
    stall = f"""
import pathlib, time
from judgekit.models.scratch import write_whole
pathlib.Path.replace = lambda *_: time.sleep(600)
write_whole(pathlib.Path({str(folder / "new.onnx")!r}), b"half")
"""

    def graphs_after_clearing():
        clear_unfinished_writes(folder)
        return sorted(path.name for path in folder.rglob("*.onnx"))

    with subprocess.Popen([sys.executable, "-c", stall]) as writer:
        try:
            wait_until(lambda: list(folder.rglob("new.onnx")))
            while_it_lives = graphs_after_clearing()
        finally:
            writer.kill()

    assert while_it_lives == ["finished.onnx", "new.onnx"]
    assert graphs_after_clearing() == ["finished.onnx"]
