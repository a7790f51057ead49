"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
import shutil
import site
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from judgekit.core.errors import UsageError

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str | None, check_host: Callable[[str], None]) -> Iterator[Any]:
    """Yields the `ray` module. A connection that the user's program made is used and left open.

    `check_host` is given the address's host before anything is sent there, and may raise.
    """
    address = address or os.environ.get("RAY_ADDRESS")
    place = _host_and_port(address) if address else None
    if place:
        check_host(place[0])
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
            if place:  # If nothing listens there, Ray itself would retry for minutes.
                socket.create_connection(place, timeout=10).close()
            if address:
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
    """A home folder for Ray that lasts as long as the process: Ray remembers its token there."""
    return TemporaryDirectory(prefix="judgekit-ray-")


def _host_and_port(address: str) -> tuple[str, int] | None:
    """None for the addresses that leave it to Ray to find a cluster."""
    if address in ("auto", "local"):
        return None
    with suppress(ValueError):
        place = urlsplit(address if "://" in address else f"//{address}")
        if place.hostname and place.port:
            return place.hostname, place.port
    raise UsageError(
        f"Cannot use Ray at {address}: an address is HOST:PORT, ray://HOST:PORT or auto."
    )
