"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
import shutil
import site
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from judgekit.errors import UsageError

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yields the `ray` module. A connection that the user's program made is used and left open."""
    address = address or os.environ.get("RAY_ADDRESS")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:
        # Despite its name, this keeps Ray to the loopback address on every system.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield ray
        return
    # Ray announces a dead worker on standard output, which is for results.
    with redirect_stdout(sys.stderr):
        try:
            if address:
                _require_listening(address)
                ray.init(address, **_QUIET)
            else:
                with unreported(Path(_stand_in_home().name)):
                    ray.init("local", include_dashboard=False, **_QUIET)
        except (OSError, ValueError, RuntimeError) as error:
            raise UsageError(f"Cannot use Ray at {address or 'this machine'}: {error}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


@contextmanager
def unreported(home: Path) -> Iterator[None]:
    """Start Ray's processes in here, and they make no request beyond the cluster.

    Even with usage statistics off, its head asks the clouds' metadata services where it is
    running, unless the home folder holds a cluster file, and may report that statistics are off.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with suppress(OSError):  # The user's own token, if there is one, stays in force.
        (home / ".ray").mkdir(mode=0o700, exist_ok=True)
        shutil.copy(Path.home() / ".ray" / "auth_token", home / ".ray")
    settings = {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "JUDGEKIT_REAL_HOME": str(Path.home()),
        "RAY_USAGE_STATS_REPORT_URL": "off",
    }
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@cache
def _stand_in_home() -> TemporaryDirectory[str]:
    """One for the life of the process: Ray remembers the token that it made there."""
    return TemporaryDirectory(prefix="judgekit-ray-")


def _require_listening(address: str) -> None:
    """Ray itself would retry for minutes."""
    if address not in ("auto", "local"):
        place = urlsplit(address if "://" in address else f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError("an address is HOST:PORT, ray://HOST:PORT or auto.")
        socket.create_connection((place.hostname, place.port), timeout=10).close()
