"""Straight to an OpenAI-style endpoint, where a client's CPU is what limits throughput."""

import asyncio
import io
import json
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from judgekit.models.faults import Fault, FaultKind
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
        self._headers = {"Content-Type": "application/json"}
        if key := spec.api_key():
            self._headers["Authorization"] = f"Bearer {key}"
        # aiohttp's own proxy lookup runs again for every request, and also sends .netrc logins.
        host = base.host or ""
        direct = host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host)
        self._proxy = None if direct else getproxies().get(base.scheme)
        # Spacing costs turns of the loop, and matters only as bursts grow.
        self._few_at_a_time = asyncio.Semaphore(max(2, 2**17 // concurrency**2))
        self._client: aiohttp.ClientSession | None = None

    async def send(self, route: Route, payload: Json) -> Json:
        if self._client is None:
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(),
            )
        request = to_json({"model": self._model, **payload}).encode()
        try:
            async with self._client.post(
                self._urls[route],
                # aiohttp wants a large body as a stream, so that it cannot block the loop.
                data=request if len(request) < 2**20 else io.BytesIO(request),
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                body = await _read(response)
        except aiohttp.ClientConnectorError as error:
            raise Fault(FaultKind.UNREACHABLE, f"cannot connect: {error.os_error}") from error
        except (aiohttp.ClientError, OSError) as error:
            cause = type(error).__name__
            raise Fault(FaultKind.TRANSIENT, f"the connection was lost ({cause})") from error
        if response.status != 200:
            raise Fault.from_status(response.status, _detail(body), response.headers)
        # Replies that are all handled in one turn of the loop hold back all of the next requests,
        # which then return together again. A few at a time lets requests leave in between.
        async with self._few_at_a_time:
            await asyncio.sleep(0)
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise Fault(FaultKind.TRANSIENT, f"the response is not a JSON object: {_detail(body)}")
        if parsed.get("error") and not parsed.get("choices"):  # Some proxies send errors as 200.
            code = isinstance(parsed["error"], dict) and parsed["error"].get("code")
            status = code if isinstance(code, int) and 400 <= code < 600 else 502
            raise Fault.from_status(status, _detail(body), response.headers)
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


def _detail(body: bytearray) -> str:
    try:
        error = json.loads(body)["error"]
        if isinstance(error, str):
            return error
        codes = [str(error[key]) for key in ("code", "type", "param") if error.get(key)]
        return f"{error['message']} ({', '.join(codes)})" if codes else str(error["message"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return body[:2000].decode(errors="replace")
