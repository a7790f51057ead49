"""Straight to an OpenAI-style endpoint, where a client's CPU is what limits throughput."""

import asyncio
import io
import json
import ssl
from pathlib import Path

import aiohttp
from yarl import URL

from judgekit.errors import UsageError
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.network import ca_bundle, proxy_for
from judgekit.models.requests import MAX_RESPONSE_BYTES, Route
from judgekit.models.spec import ModelSpec
from judgekit.types import Json, to_json


class DirectTransport:
    def __init__(self, spec: ModelSpec, concurrency: int) -> None:
        self._model = spec.model.partition("/")[2]
        base = URL(spec.api_base or "")
        self._urls = {
            route: (base / route).with_query(base.query)
            for route in ("chat/completions", "embeddings")
        }
        self._params = json.loads(spec.params or "{}")
        key = spec.api_key()
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._headers |= {name.title(): value for name, value in spec.headers}
        # aiohttp's own proxy lookup runs again for every request, and also sends .netrc logins.
        self._proxy = proxy_for(str(base), has_secret=bool(key or spec.headers))
        self._ssl = _trusted(base)
        # Spacing costs turns of the loop, and matters only as bursts grow.
        self._few_at_a_time = asyncio.Semaphore(max(2, 2**17 // concurrency**2))
        self._client: aiohttp.ClientSession | None = None

    async def send(self, route: Route, payload: Json) -> Json:
        if self._client is None:
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._ssl),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
        request = to_json({"model": self._model, **self._params, **payload}).encode()
        try:
            async with self._client.post(
                self._urls[route],
                # aiohttp wants a large body as a stream, so that it cannot block the loop.
                data=request if len(request) < 2**20 else io.BytesIO(request),
                # Not the session's headers, which aiohttp also sends to a proxy.
                headers=self._headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                body = await _read(response)
        except aiohttp.ClientHttpProxyError as error:
            message = f"cannot connect: the proxy answered HTTP {error.status}"
            raise Fault(FaultKind.UNREACHABLE, message) from error
        except aiohttp.ClientConnectorError as error:
            raise Fault(FaultKind.UNREACHABLE, f"cannot connect: {error.os_error}") from error
        except (aiohttp.ClientError, OSError) as error:
            cause = type(error).__name__
            raise Fault(FaultKind.TRANSIENT, f"the connection was lost ({cause})") from error
        if response.status != 200:
            raise Fault.from_response(response.status, _text(body), response.headers)
        # Replies that are all handled in one turn of the loop hold back all of the next requests,
        # which then return together again. A few at a time lets requests leave in between.
        async with self._few_at_a_time:
            await asyncio.sleep(0)
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise Fault(FaultKind.TRANSIENT, f"the response is not a JSON object: {_text(body)}")
        if parsed.get("error") and not parsed.get("choices"):  # Some proxies send errors as 200.
            code = isinstance(parsed["error"], dict) and parsed["error"].get("code")
            status = code if isinstance(code, int) and 400 <= code < 600 else 502
            raise Fault.from_response(status, _text(body), response.headers)
        parsed.pop("_cost", None)
        return parsed

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()
            self._client = None


async def _read(response: aiohttp.ClientResponse) -> bytearray:
    body = bytearray()
    while not response.content.at_eof():
        body += await response.content.readany()
        if len(body) > MAX_RESPONSE_BYTES:
            raise Fault(FaultKind.TOO_LONG, f"the response is over {MAX_RESPONSE_BYTES:,} bytes")
    return body


def _text(body: bytearray) -> str:
    return body.decode(errors="replace")


def _trusted(base: URL) -> ssl.SSLContext | bool:
    """The system's certificates, and the user's own bundle if there is one."""
    if base.scheme != "https" or not (bundle := ca_bundle()):
        return True
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(*((None, bundle) if Path(bundle).is_dir() else (bundle,)))
    except OSError as error:
        raise UsageError(f"The certificate bundle {bundle} cannot be read: {error}.") from error
    return context
