"""Who is contacted, and who sees the key."""

import json
import os
import socketserver
import ssl
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme

import judgekit
from tests.support.provider import Status, anthropic_reply, gemini_reply, grade, ollama_reply

KEY = "sk-secret-0123456789"
# Loopback too, but unlike 127.0.0.1 it is reached through a proxy if one is set.
HOST = "127.0.0.2"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason=f"listens on {HOST}")
# Notes every address that the process looks up or connects to, and lets only loopback through.
WATCH = """
import atexit, json, sys
seen = set()
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        seen.add(f"{address[0]}:{address[1]}")
        if address[0] != "127.0.0.1":
            raise OSError("refused by the test")
sys.addaudithook(watch)
atexit.register(lambda: open("seen.json", "w").write(json.dumps(sorted(seen))))
from judgekit.cli import main
main()
"""


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """judgekit restates some of these for litellm, so the whole environment is put back."""
    before = dict(os.environ)
    for name in before:
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name == "SSL_VERIFY":
            del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def proxy():
    """A proxy that notes what it is sent, and turns it down."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            server.heard.append(self.request.recv(65536).decode())
            self.request.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


# litellm remembers each host's proxy, so each case has a host of its own.
@pytest.mark.parametrize(
    ("variable", "host"), [("HTTPS_PROXY", "127.0.0.3"), ("ALL_PROXY", "127.0.0.4")]
)
def test_proxy_is_used_and_never_sees_the_key(score, proxy, variable, host):
    os.environ.update({variable: proxy.url, "JUDGEKIT_API_KEY": KEY})

    with pytest.raises(judgekit.ProviderError, match="proxy answered HTTP 403"):
        score(f"openai/m@https://{host}:9/v1", headers={"X-Token": "gateway-token"})

    assert proxy.heard[0].startswith(f"CONNECT {host}:9 ")
    assert KEY not in str(proxy.heard)
    assert "gateway-token" not in str(proxy.heard)


def test_key_is_not_sent_in_clear_text_through_a_proxy(score, proxy):
    os.environ.update(HTTP_PROXY=proxy.url, JUDGEKIT_API_KEY=KEY)

    with pytest.raises(judgekit.UsageError, match="NO_PROXY"):
        score(f"openai/m@http://{HOST}:9/v1")
    assert not proxy.heard


def test_nor_is_a_providers_own_key_on_its_way_to_a_url_in_a_variable(score, proxy):
    os.environ.update(HTTP_PROXY=proxy.url, GROQ_API_KEY=KEY, GROQ_API_BASE=f"http://{HOST}:9/v1")

    with pytest.raises(judgekit.UsageError, match="NO_PROXY"):
        score("groq/m")
    assert not proxy.heard


@linux_only
@pytest.mark.parametrize("exempt", ["{address}", "127.0.0.0/8", HOST])
def test_no_proxy_takes_ports_and_ranges(provider, score, proxy, exempt):
    server = provider(grade(4), host=HOST)
    address = urlsplit(server.url).netloc
    os.environ.update(HTTP_PROXY=proxy.url, NO_PROXY=exempt.format(address=address))

    assert (score(server).values, proxy.heard) == ([4], [])


def test_own_certificate_bundle_is_trusted(provider, cli, jsonl, transport):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    command = ["score", jsonl([{"prediction": "a", "reference": "b"}]), "--transport", transport]

    untrusted = cli(*command, "--judge", provider(grade(1), tls=tls).model)
    os.environ["REQUESTS_CA_BUNDLE"] = str(Path("ca.pem").resolve())
    trusted = cli(*command, "--judge", provider(grade(1), tls=tls).model)

    assert (untrusted.status, trusted.status) == (3, 0)
    assert "certificate" in untrusted.stderr


def test_certifis_roots_are_trusted_where_the_system_lacks_them(provider, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("roots.pem")
    monkeypatch.setattr("certifi.where", lambda: "roots.pem")

    assert judgekit.score(["a"], ["b"], judge=provider(grade(1), tls=tls).model).values == [1]


def test_key_at_the_end_of_a_long_error_is_not_left_in_part(provider, score):
    os.environ["JUDGEKIT_API_KEY"] = KEY

    with pytest.raises(judgekit.ProviderError) as caught:
        score(provider(Status(401, "x" * 378 + KEY)))

    assert KEY[:7] not in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "reply", "flags"),
    [
        ("openai/m", grade(1), []),
        ("openai/m", grade(1), ["--transport", "litellm"]),
        ("anthropic/claude-sonnet-5-5", anthropic_reply(grade(1)), []),
        ("gemini/gemini-3.5-flash", gemini_reply(grade(1)), []),
        ("ollama/unlisted", ollama_reply(grade(1)), []),
    ],
    ids=["direct", "litellm", "anthropic", "gemini", "ollama"],
)
def test_run_contacts_nothing_but_the_judge(provider, jsonl, model, reply, flags):
    server = provider(reply)
    rows = jsonl([{"prediction": "a", "reference": "b"}])
    command = ["score", rows, "--judge", f"{model}@{server.root}", "--report", "r.html", *flags]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LITELLM_")}

    done = subprocess.run([sys.executable, "-c", WATCH, *command], env=environment)

    seen = json.loads(Path("seen.json").read_text())
    assert (done.returncode, seen) == (0, [urlsplit(server.url).netloc])
