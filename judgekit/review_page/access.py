"""Where the page is served, and the token that opens it. Both outlast a restart."""

import hmac
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from judgekit.core.errors import UsageError
from judgekit.core.resources import cache_dir
from judgekit.core.types import digest

_FIRST_PORT, _PORTS = 20_000, 10_000


def token_for(results: Path) -> str:
    """Nobody can work it out without the secret, which only this user can read."""
    return hmac.new(_secret(), os.fsencode(results.resolve()), "sha256").hexdigest()[:40]


def _secret() -> bytes:
    path, fresh = cache_dir() / "review" / "secret", secrets.token_bytes(32)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(fresh)
    with suppress(OSError):
        if len(kept := path.read_bytes()) == len(fresh):
            return kept
    return fresh


def listen(results: Path, port: int) -> socket.socket:
    """On the port that was asked for; or else on the file's usual one, if that is free."""
    if not port:
        usual = _FIRST_PORT + int(digest(str(results.resolve())), 16) % _PORTS
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", usual))
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used ({error.strerror}). Choose another --port."
        ) from None
