"""How the environment says that an endpoint is to be reached: its proxy and its certificates."""

import os
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from judgekit.core.errors import UsageError


def proxy_for(url: str, *, has_secret: bool) -> str | None:
    """The proxy for a URL, if any. Raises UsageError if that proxy could read a secret."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or not getproxies().keys() - {"no"}:
        return None
    # urllib knows ports in NO_PROXY. requests knows its ranges, and ALL_PROXY.
    from requests.utils import get_environ_proxies, select_proxy

    if proxy_bypass(parts.netloc) or not (proxy := select_proxy(url, get_environ_proxies(url))):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise UsageError(
            f"The proxy for {parts.netloc} is not an HTTP proxy, the only kind that judgekit can "
            f"use. Name one in {parts.scheme.upper()}_PROXY, or add {parts.hostname} to NO_PROXY."
        )
    if has_secret and parts.scheme == "http":
        raise UsageError(
            f"A proxy is set for http://{parts.netloc}, and could read the key or headers sent "
            f"there. Use https://, or add {parts.hostname} to NO_PROXY."
        )
    return proxy


def ca_bundle() -> str | None:
    """The certificates that the user has told other HTTP clients to trust."""
    return os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or None
