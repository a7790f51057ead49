"""Imitations of OpenAI's and Anthropic's batch services, from their documented shapes."""

import asyncio
import json
import random
import re
import time
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.provider import Call, Provider, anthropic_reply


@dataclass
class Batch:
    id: str
    requests: dict
    fields: dict = field(default_factory=dict)
    state: str = "running"
    polls: int = 0


class BatchProvider(Provider):
    """`answer` maps a call to a reply's text. A test steers it through these attributes:

    - `fates`: by a text in a prompt, `failed`, `expired`, `missing` or the reply of a batch's line;
    - `holding`: no batch ends while it is true;
    - `room`: the most requests that may be queued at once;
    - `trouble`: by step (`upload`, `before create`, `after create`, `poll`, `results`), a list of
      what goes wrong there in turn: `hang`, `drop` or a status.
    """

    def __init__(self, answer):
        self.answer, self.batches, self.reached = answer, {}, []
        self.fates, self.trouble, self.holding, self.room = {}, {}, False, float("inf")
        super().__init__(self.live)

    @property
    def bought(self):
        """The id of every request that was accepted, as often as it was."""
        return [key for b in self.batches.values() if b.state != "full" for key in b.requests]

    async def step(self, name, request):
        self.reached.append(name)
        trouble = self.trouble[name].pop(0) if self.trouble.get(name) else None
        if trouble == "hang":
            await asyncio.sleep(600)
        if trouble == "drop":
            request.transport.abort()
        if trouble:
            raise type(
                "Trouble", (web.HTTPError,), {"status_code": 500 if trouble == "drop" else trouble}
            )

    def has_room(self, requests):
        queued = sum(len(b.requests) for b in self.batches.values() if b.state == "running")
        return queued + len(requests) <= self.room

    def add(self, requests, **fields):
        batch = Batch(f"batch_{len(self.batches)}", requests, fields)
        self.batches[batch.id] = batch
        return batch

    def outcomes(self, batch):
        """Each id with its fate, out of order. A cancelled batch had finished its first half."""
        found = []
        for place, (key, body) in enumerate(batch.requests.items()):
            call = Call("", {}, body)
            fate = next((f for text, f in self.fates.items() if text in call.text), None)
            cancelled = batch.state == "cancelled" and place >= len(batch.requests) / 2
            found.append((key, "cancelled" if cancelled else fate or self.answer(call)))
        random.Random(0).shuffle(found)
        return [each for each in found if each[1] != "missing"]

    async def poll(self, request):
        await self.step("poll", request)
        batch = self.batches[request.match_info["id"]]
        batch.polls += 1
        if batch.state == "running" and batch.polls > 1 and not self.holding:
            batch.state = "ended"
        return web.json_response(self.shown(batch))

    async def cancel(self, request):
        (batch := self.batches[request.match_info["id"]]).state = "cancelled"
        return web.json_response(self.shown(batch))

    async def listing(self, request):
        """In pages of two, newest first."""
        ids = list(reversed(self.batches))
        after = request.query.get("after") or request.query.get("after_id")
        ids = ids[ids.index(after) + 1 :] if after else ids
        page = [self.shown(self.batches[id_]) for id_ in ids[:2]]
        return web.json_response({"data": page, "has_more": len(ids) > 2})


class OpenAIBatches(BatchProvider):
    def add_routes(self, router):
        self.files = {}
        router.add_post("/v1/files", self.upload)
        router.add_get("/v1/files/{id}/content", self.results)
        router.add_post("/v1/batches", self.create)
        router.add_get("/v1/batches", self.listing)
        router.add_get("/v1/batches/{id}", self.poll)
        router.add_post("/v1/batches/{id}/cancel", self.cancel)

    def live(self, call):
        return self.answer(call)

    async def upload(self, request):
        form = await request.post()
        await self.step("upload", request)
        with form["file"].file as file:
            lines = [json.loads(line) for line in file]
        assert form["purpose"] == "batch"
        assert {(line["method"], line["url"]) for line in lines} == {
            ("POST", "/v1/chat/completions")
        }
        self.files[id_ := f"file-{len(self.files)}"] = {n["custom_id"]: n["body"] for n in lines}
        assert len(self.files[id_]) == len(lines) <= 50_000
        return web.json_response({"id": id_})

    async def create(self, request):
        body = await request.json()
        await self.step("before create", request)
        fits = self.has_room(requests := self.files[body["input_file_id"]])
        batch = self.add(requests, **body, created_at=int(time.time()))
        batch.state = "running" if fits else "full"
        await self.step("after create", request)
        return web.json_response(self.shown(batch) | {"status": "validating"})

    def shown(self, batch):
        names = {
            "running": "in_progress",
            "ended": "completed",
            "full": "failed",
            "invalid": "failed",
        }
        shown = batch.fields | {"id": batch.id, "status": names.get(batch.state, batch.state)}
        if batch.state in ("ended", "cancelled"):
            shown["output_file_id"] = batch.id
        code = {"full": "token_limit_exceeded", "invalid": "invalid_request"}.get(batch.state)
        return shown | {"errors": code and {"data": [{"code": code, "message": f"It is {code}."}]}}

    async def results(self, request):
        await self.step("results", request)
        lines = []
        for key, fate in self.outcomes(self.batches[request.match_info["id"]]):
            choice = {"message": {"role": "assistant", "content": fate}, "finish_reason": "stop"}
            body = {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}
            line = {"custom_id": key, "response": {"status_code": 200, "body": body}, "error": None}
            if fate in ("expired", "cancelled"):
                line |= {"response": None, "error": {"code": f"batch_{fate}"}}
            if fate == "failed":
                line["response"] = {"status_code": 500, "body": {"error": {"message": "Oops."}}}
            lines.append(json.dumps(line))
        return web.Response(text="\n".join(lines))


class AnthropicBatches(BatchProvider):
    def add_routes(self, router):
        router.add_post("/v1/messages/batches", self.create)
        router.add_get("/v1/messages/batches", self.listing)
        router.add_get("/v1/messages/batches/{id}", self.poll)
        router.add_get("/v1/messages/batches/{id}/results", self.results)
        router.add_post("/v1/messages/batches/{id}/cancel", self.cancel)

    def named(self, name):
        return f"anthropic/claude-haiku-4-5@{self.root}"

    def live(self, call):
        return anthropic_reply(self.answer(call))

    async def create(self, request):
        requests = {r["custom_id"]: r["params"] for r in (await request.json())["requests"]}
        await self.step("before create", request)
        assert request.headers["anthropic-version"] == "2023-06-01"
        assert all(re.fullmatch(r"[\w-]{1,64}", key) for key in requests)
        for params in requests.values():
            assert params.keys() <= {
                "model",
                "messages",
                "system",
                "max_tokens",
                "temperature",
                "output_config",
            }
            assert params["output_config"]["format"]["type"] == "json_schema"
        if not self.has_room(requests):
            error = {"type": "rate_limit_error", "message": "The queue is full."}
            return web.json_response({"type": "error", "error": error}, status=429)
        batch = self.add(requests)
        await self.step("after create", request)
        return web.json_response(self.shown(batch))

    def shown(self, batch):
        kind = {"running": "processing", "ended": "succeeded", "cancelled": "canceled"}[batch.state]
        status = "in_progress" if batch.state == "running" else "ended"
        return {
            "id": batch.id,
            "processing_status": status,
            "request_counts": {kind: len(batch.requests)},
        }

    async def results(self, request):
        await self.step("results", request)
        kinds = {"failed": "errored", "expired": "expired", "cancelled": "canceled"}
        lines = [
            {"custom_id": key, "result": {"type": kinds[fate]}}
            if fate in kinds
            else {
                "custom_id": key,
                "result": {"type": "succeeded", "message": anthropic_reply(fate).body},
            }
            for key, fate in self.outcomes(self.batches[request.match_info["id"]])
        ]
        return web.Response(text="\n".join(map(json.dumps, lines)))
