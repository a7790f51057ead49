"""Imitations of OpenAI's and Anthropic's batch services, from their documented shapes."""

import asyncio
import json
import random
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from tests.support.provider import Call, Provider, anthropic_reply, grade

ROWS = [{"prediction": f"row-{n}.", "reference": "x"} for n in range(40)]
GRADES = [n % 6 for n in range(40)]
QUICK = {"FIRST_POLL": 0.01, "TICK": 0.01, "GRACE": 0.05}
PRELUDE = f"""
import signal, judgekit.models.batches.queue as queue
vars(queue).update({QUICK})
signal.signal(signal.SIGINT, signal.default_int_handler)
"""
_NO_REPLY = ("failed", "expired", "cancelled")


def by_number(call):
    if "response_a" in call.text:
        return grade("a")
    return grade(int(found[1]) % 6 if (found := re.search(r"row-(\d+)", call.text)) else 4)


def values():
    return [json.loads(line)["value"] for line in Path("out.jsonl").read_text().splitlines()]


def pending(cli):
    return cli("batches", "--json").json["batches"]


def result_line(id_, fate, ending="stop"):
    """A line of OpenAI's results. `fate` is a reply's text, `failed`, `expired` or `cancelled`."""
    if fate in ("expired", "cancelled"):
        return {"custom_id": id_, "response": None, "error": {"code": f"batch_{fate}"}}
    choice = {"message": {"role": "assistant", "content": fate}, "finish_reason": ending}
    body = {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}
    response = {"status_code": 200, "body": body}
    if fate == "failed":
        response = {"status_code": 500, "body": {"error": {"message": "Oops."}}}
    return {"custom_id": id_, "response": response, "error": None}


@dataclass
class Batch:
    id: str
    requests: dict
    fields: dict = field(default_factory=dict)
    state: str = "running"
    polls: int = 0
    deleted: bool = False


class BatchProvider(Provider):
    """`answer` maps a call to a reply's text. A test steers it through these attributes:

    - `fates`: by a text in a prompt, `failed`, `expired`, `missing` or the reply of a batch's line;
    - `holding`: no batch ends while it is true;
    - `room`: the most requests that may be queued at once;
    - `trouble`: by step (`upload`, `before create`, `after create`, `poll`, `results`, `delete`,
      `list`), a list of what goes wrong there in turn: `hang`, `drop` or a status;
    - `slow_to_cancel`: a batch is `cancelling` until the test changes its state;
    - `results_expired`: no batch's results can be had.

    `stored` names all that it still has of anybody's rows.
    """

    def __init__(self, answer):
        self.answer, self.batches, self.reached = answer, {}, []
        self.fates, self.trouble, self.holding, self.room = {}, {}, False, float("inf")
        self.slow_to_cancel = self.results_expired = False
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

    def batch(self, request):
        batch = self.batches.get(request.match_info["id"])
        if batch is None or batch.deleted:
            raise web.HTTPNotFound
        return batch

    async def poll(self, request):
        await self.step("poll", request)
        batch = self.batch(request)
        batch.polls += 1
        if batch.state == "running" and batch.polls > 1 and not self.holding:
            batch.state = "ended"
        return web.json_response(self.shown(batch))

    async def cancel(self, request):
        batch = self.batch(request)
        batch.state = "cancelling" if self.slow_to_cancel else "cancelled"
        return web.json_response(self.shown(batch))

    async def listing(self, request):
        """In pages of two, newest first."""
        await self.step("list", request)
        ids = [batch.id for batch in reversed(self.batches.values()) if not batch.deleted]
        after = request.query.get("after") or request.query.get("after_id")
        ids = ids[ids.index(after) + 1 :] if after else ids
        page = [self.shown(self.batches[id_]) for id_ in ids[:2]]
        return web.json_response({"data": page, "has_more": len(ids) > 2})


class OpenAIBatches(BatchProvider):
    """With `takes_expiry` false, it is a copy of the service that refuses the fields for that."""

    def add_routes(self, router):
        self.files, self.forms, self.deleted, self.takes_expiry = {}, {}, set(), True
        router.add_get("/v1/files", self.list_files)
        router.add_delete("/v1/files/{id}", self.delete)
        router.add_post("/v1/files", self.upload)
        router.add_get("/v1/files/{id}/content", self.results)
        router.add_post("/v1/batches", self.create)
        router.add_get("/v1/batches", self.listing)
        router.add_get("/v1/batches/{id}", self.poll)
        router.add_post("/v1/batches/{id}/cancel", self.cancel)

    def live(self, call):
        return self.answer(call)

    @property
    def stored(self):
        made = [file for batch in self.batches.values() for file in self.outputs(batch).values()]
        return [file for file in (*self.files, *made) if file not in self.deleted]

    def outputs(self, batch):
        if batch.state not in ("ended", "cancelled"):
            return {}
        return {"output_file_id": f"{batch.id}.output", "error_file_id": f"{batch.id}.errors"}

    async def list_files(self, request):
        files = [{"id": id_, "filename": form["file"].filename} for id_, form in self.forms.items()]
        return web.json_response({"data": [f for f in files if f["id"] not in self.deleted]})

    async def delete(self, request):
        await self.step("delete", request)
        if (id_ := request.match_info["id"]) not in self.stored:
            raise web.HTTPNotFound
        self.deleted.add(id_)
        return web.json_response({"id": id_, "deleted": True})

    async def upload(self, request):
        form = await request.post()
        with form["file"].file as file:
            lines = [json.loads(line) for line in file]
        if "expires_after[seconds]" in form and not self.takes_expiry:
            raise web.HTTPUnprocessableEntity(text="Extra inputs are not permitted")
        assert form["purpose"] == "batch"
        assert {(line["method"], line["url"]) for line in lines} == {
            ("POST", "/v1/chat/completions")
        }
        self.files[id_ := f"file-{len(self.files)}"] = {n["custom_id"]: n["body"] for n in lines}
        assert len(self.files[id_]) == len(lines) <= 50_000
        self.forms[id_] = form
        await self.step("upload", request)
        return web.json_response({"id": id_})

    async def create(self, request):
        body = await request.json()
        await self.step("before create", request)
        if "output_expires_after" in body and not self.takes_expiry:
            raise web.HTTPBadRequest(text="Extra inputs are not permitted")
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
        shown |= self.outputs(batch)
        code = {"full": "token_limit_exceeded", "invalid": "invalid_request"}.get(batch.state)
        return shown | {"errors": code and {"data": [{"code": code, "message": f"It is {code}."}]}}

    async def results(self, request):
        await self.step("results", request)
        if self.results_expired or request.match_info["id"] not in self.stored:
            raise web.HTTPNotFound
        id_, _, kind = request.match_info["id"].partition(".")
        lines = [
            json.dumps(result_line(key, fate))
            for key, fate in self.outcomes(self.batches[id_])
            if (fate in _NO_REPLY) == (kind == "errors")
        ]
        return web.Response(text="\n".join(lines))


class AnthropicBatches(BatchProvider):
    def add_routes(self, router):
        router.add_post("/v1/messages/batches", self.create)
        router.add_get("/v1/messages/batches", self.listing)
        router.add_get("/v1/messages/batches/{id}", self.poll)
        router.add_get("/v1/messages/batches/{id}/results", self.results)
        router.add_post("/v1/messages/batches/{id}/cancel", self.cancel)
        router.add_delete("/v1/messages/batches/{id}", self.delete)

    @property
    def stored(self):
        return [batch.id for batch in self.batches.values() if not batch.deleted]

    async def delete(self, request):
        await self.step("delete", request)
        batch = self.batch(request)
        if batch.state not in ("ended", "cancelled"):
            raise web.HTTPBadRequest(text="The batch has not ended.")
        batch.deleted = True
        return web.json_response({"id": batch.id, "type": "message_batch_deleted"})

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
        batch = self.add(requests, headers=request.headers)
        await self.step("after create", request)
        return web.json_response(self.shown(batch))

    def shown(self, batch):
        kind = {"ended": "succeeded", "cancelled": "canceled"}.get(batch.state, "processing")
        status = {"running": "in_progress", "cancelling": "canceling"}.get(batch.state, "ended")
        return {
            "id": batch.id,
            "processing_status": status,
            "archived_at": "2026-01-30T00:00:00Z" if self.results_expired else None,
            "request_counts": {kind: len(batch.requests)},
        }

    async def results(self, request):
        await self.step("results", request)
        error = {"type": "error", "error": {"type": "api_error", "message": "Oops."}}
        failures = {
            "failed": {"type": "errored", "error": error},
            "expired": {"type": "expired"},
            "cancelled": {"type": "canceled"},
        }
        lines = []
        for key, fate in self.outcomes(self.batch(request)):
            success = {"type": "succeeded", "message": anthropic_reply(fate).body}
            lines.append(json.dumps({"custom_id": key, "result": failures.get(fate, success)}))
        return web.Response(text="\n".join(lines))
