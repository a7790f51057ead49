"""Downloading a model from a hub on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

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
