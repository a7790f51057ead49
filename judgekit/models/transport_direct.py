"""Straight to an OpenAI-style endpoint, where a client's CPU is what limits throughput."""

import asyncio

import pydantic_core

from judgekit.core.types import Json, to_json
from judgekit.models.http import HttpClient, as_object
from judgekit.models.requests import Route
from judgekit.models.services import Service


class DirectTransport:
    threaded = False

    def __init__(self, service: Service, concurrency: int) -> None:
        self._http = HttpClient(service.url, service.headers())
        self._fields = service.fields
        # Spacing costs turns of the loop, and matters only as bursts grow.
        at_a_time = max(2, 2**17 // concurrency**2)
        self._spacing = asyncio.Semaphore(at_a_time) if at_a_time < concurrency / 2 else None

    async def send(self, route: Route, payload: Json) -> Json:
        body = await self._http.request("POST", route, _encoded(self._fields | payload))
        # Replies that are all handled in one turn of the loop hold back all of the next requests,
        # which then return together again. A few at a time lets requests leave in between.
        if self._spacing:
            async with self._spacing:
                await asyncio.sleep(0)
        parsed = as_object(body)
        parsed.pop("_cost", None)
        return parsed

    async def close(self) -> None:
        await self._http.close()


def _encoded(request: Json) -> bytes:
    try:
        return pydantic_core.to_json(request)  # Several times quicker on a long prompt.
    except ValueError:  # Half of a surrogate pair.
        return to_json(request).encode()
