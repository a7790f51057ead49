"""Requests to one service over aiohttp, with its key, its proxy and its errors as faults."""

import io
import json
import ssl
from pathlib import Path
from typing import Any

import aiohttp
import certifi
from yarl import URL

from judgekit.core.errors import UsageError
from judgekit.core.types import Json
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.network import ca_bundle, proxy_for
from judgekit.models.requests import MAX_RESPONSE_BYTES


class HttpClient:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._base = URL(url)
        self._urls = {"": self._base}
        self.headers = headers
        self._json_headers = {"Content-Type": "application/json"} | self.headers
        # aiohttp's own proxy lookup runs again for every request, and also sends .netrc logins.
        self._proxy = proxy_for(url, has_secret=bool(self.headers))
        # Loading certificates takes time, which a plain connection need not spend.
        encrypted = self._base.scheme == "https" or (self._proxy or "").startswith("https://")
        self._ssl: ssl.SSLContext | bool = _ssl_context() if encrypted else True
        self._client: aiohttp.ClientSession | None = None

    async def request(
        self,
        method: str,
        path: str,
        body: bytes | aiohttp.FormData | None = None,
        *,
        query: Json | None = None,
        headers: dict[str, str] | None = None,
        limit: float = MAX_RESPONSE_BYTES,
    ) -> bytearray:
        """Exactly one request. Raises `Fault` unless it succeeds."""
        if self._client is None:
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._ssl),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
        if path not in self._urls:
            self._urls[path] = (self._base / path).with_query(self._base.query)
        own = self._json_headers if isinstance(body, bytes) else self.headers
        try:
            async with self._client.request(
                method,
                self._urls[path].update_query(query) if query else self._urls[path],
                # aiohttp wants a large body as a stream, so that it cannot block the loop.
                data=io.BytesIO(body) if isinstance(body, bytes) and len(body) > 2**20 else body,
                # Not the session's headers, which aiohttp also sends to a proxy.
                headers=headers | own if headers else own,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                content = await _read(response, limit)
        except aiohttp.ClientHttpProxyError as error:
            message = f"cannot connect: the proxy answered HTTP {error.status}"
            raise Fault(FaultKind.UNREACHABLE, message) from error
        except aiohttp.ClientConnectorError as error:
            raise Fault(FaultKind.UNREACHABLE, f"cannot connect: {error.os_error}") from error
        except (aiohttp.ClientError, OSError) as error:
            cause = type(error).__name__
            raise Fault(FaultKind.TRANSIENT, f"the connection was lost ({cause})") from error
        if response.status not in (200, 201):
            raise Fault.from_response(response.status, _text(content), response.headers)
        return content

    async def json(self, method: str, path: str, body: Any = None, **more: Any) -> Json:
        return as_object(await self.request(method, path, body, **more))

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None


def as_object(body: bytearray) -> Json:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise Fault(FaultKind.TRANSIENT, f"the response is not a JSON object: {_text(body)}")
    if parsed.get("error") and not parsed.get("choices"):  # Some proxies send errors as 200.
        code = isinstance(parsed["error"], dict) and parsed["error"].get("code")
        status = code if isinstance(code, int) and 400 <= code < 600 else 502
        raise Fault.from_response(status, _text(body), {})
    return parsed


async def _read(response: aiohttp.ClientResponse, limit: float) -> bytearray:
    body = bytearray()
    while not response.content.at_eof():
        body += await response.content.readany()
        if len(body) > limit:
            raise Fault(FaultKind.TOO_LONG, f"the response is over {limit:,} bytes")
    return body


def _text(body: bytearray) -> str:
    return body.decode(errors="replace")


def _ssl_context() -> ssl.SSLContext:
    """The system's certificates, certifi's, and the user's own bundle if there is one.

    Some Pythons, such as python.org's for macOS, find none on the system.
    """
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    if not (bundle := ca_bundle()):
        return context
    try:
        if Path(bundle).is_dir():
            context.load_verify_locations(capath=bundle)
        else:
            context.load_verify_locations(bundle)
    except OSError as error:
        raise UsageError(f"The certificate bundle {bundle} cannot be read: {error}.") from error
    return context
