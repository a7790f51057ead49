"""The batch services of OpenAI and Anthropic, behind one interface."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import ClassVar, Literal, NamedTuple

from aiohttp import FormData

from judgekit.core.types import Json, to_json
from judgekit.models.batches.lines import ROUTE, LineResult, failure, read_result, request_line
from judgekit.models.batches.pending import RESULTS_LAST, PendingBatch
from judgekit.models.faults import Fault, FaultKind, known_secrets, redact, secrets_sent
from judgekit.models.http import HttpClient, as_object
from judgekit.models.services import Service

LINES_A_SECOND = 50
"""The slowest download of results that is waited for."""
_CLOCKS_MAY_DIFFER = 86_400
_INPUT_LASTS = 3 * 86_400  # A batch has one day in which to run.
_NOT_THERE = (404, 410)


class Gone(Exception):
    """The provider does not have the batch or the results that were asked for."""


class BatchStatus(NamedTuple):
    state: Literal["running", "cancelling", "ended", "cancelled", "queue full", "refused"]
    finished: int
    detail: Json
    reason: str = "the results have no line for it"
    """Why a line that gives no reason of its own has no reply."""

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "cancelling")


class BatchService(ABC):
    """Each method raises `Fault` if a request fails. None repeats a request that did."""

    MOST_LINES: ClassVar[int]
    MOST_BYTES: ClassVar[int]
    _PATH: ClassVar[str]
    _AFTER: ClassVar[str]
    tags: ClassVar[bool]
    """Whether a batch can be told from others before its results are in."""

    def __init__(self, service: Service) -> None:
        self.service = service

    @staticmethod
    def of(service: Service) -> "BatchService":
        return (AnthropicBatches if service.kind == "anthropic" else OpenAIBatches)(service)

    @cached_property
    def http(self) -> HttpClient:
        """The client, made on first use, since replies that are on the disk need no key."""
        return HttpClient(self.service.url, self.service.headers())

    async def aclose(self) -> None:
        if "http" in vars(self):
            await self.http.close()

    def quote(self, said: object) -> str:
        """The provider's words as they may be shown: short, on one line and with no secret."""
        headers = self.service.headers()
        headers.pop("Anthropic-Version", None)
        secrets = secrets_sent(self.service.url, headers.values())
        return " ".join(redact(str(said), known_secrets(*secrets)).split())[:400].rstrip(".")

    async def check(self) -> None:
        """Ask for the list of batches, and see that it has the shape which judgekit knows."""
        content = await self.http.request("GET", self._PATH, query={"limit": 1})
        if not content.lstrip().startswith(b"{"):
            raise Fault(FaultKind.FATAL, "its list of batches has another shape")
        as_object(content)

    async def latest(self) -> list[str]:
        """The ids of the account's newest batches."""
        page = await self.http.json("GET", self._PATH, query={"limit": 100})
        return [batch["id"] for batch in page.get("data") or ()]

    async def cancel(self, id_: str) -> None:
        await self.http.json("POST", f"{self._PATH}/{id_}/cancel")

    async def _all_batches(self) -> AsyncIterator[Json]:
        query: Json = {"limit": 100}
        while True:
            page = await self.http.json("GET", self._PATH, query=query)
            for batch in page.get("data") or ():
                yield batch
            if not (page.get("has_more") and page.get("data")):
                return
            query[self._AFTER] = page["data"][-1]["id"]

    async def _get(self, path: str) -> bytearray:
        try:
            return await self.http.request("GET", path, limit=math.inf)
        except Fault as fault:
            if fault.status in _NOT_THERE:
                raise Gone(self.quote(fault)) from None
            raise

    async def _lines(self, path: str) -> list[Json]:
        content = await self._get(path)
        try:
            return [json.loads(line) for line in content.splitlines() if line.strip()]
        except ValueError:
            raise Fault(FaultKind.TRANSIENT, "the results arrived damaged") from None

    async def _delete(self, path: str) -> None:
        try:
            answer = await self.http.json("DELETE", path)
        except Fault as fault:
            if fault.status in (202, 204, *_NOT_THERE):
                return
            raise
        if answer.get("deleted") is False:
            raise Fault(FaultKind.TRANSIENT, f"it did not delete {path}")

    @abstractmethod
    def line(self, id_: str, payload: Json) -> bytes:
        """One request, from its payload in OpenAI's format."""

    @abstractmethod
    async def stage(self, lines: Sequence[bytes], tag: str) -> bytes | str:
        """All that comes before `create`. It costs nothing."""

    @abstractmethod
    async def create(self, staged: bytes | str, tag: str) -> str:
        """The step that is paid for. Returns the batch's id."""

    @abstractmethod
    async def find(self, pending: PendingBatch) -> list[str]:
        """The ids of the batches that may be this one."""

    @abstractmethod
    async def status(self, id_: str) -> BatchStatus:
        """Raises `Gone` for a batch that the provider does not know."""

    @abstractmethod
    async def results(self, id_: str, status: BatchStatus) -> dict[str, LineResult]:
        """Each line's result, by its id. Raises `Gone` if they have expired or were deleted."""

    @abstractmethod
    async def delete(self, pending: PendingBatch, status: BatchStatus | None) -> None:
        """Delete as much of a batch as its status allows. It has none if it is not there."""


class OpenAIBatches(BatchService):
    MOST_LINES = 50_000
    MOST_BYTES = 190_000_000
    _PATH = "batches"
    _AFTER = "after"
    tags = True

    def line(self, id_: str, payload: Json) -> bytes:
        return request_line(id_, self.service.fields | payload)

    async def stage(self, lines: Sequence[bytes], tag: str) -> str:
        content = b"\n".join([*lines, b""])
        name = _file_name(tag)

        async def upload(expiry: Json) -> Json:
            form = FormData({"purpose": "batch", **expiry})
            file = BytesIO(content)
            form.add_field("file", file, filename=name, content_type="application/jsonl")
            return await self.http.json("POST", "files", form)

        expiry = {
            "expires_after[anchor]": "created_at",
            "expires_after[seconds]": str(_INPUT_LASTS),
        }
        return await _with_expiry(upload, expiry)

    async def create(self, staged: bytes | str, tag: str) -> str:
        request = {
            "input_file_id": staged,
            "endpoint": ROUTE,
            "completion_window": "24h",
            "metadata": {"judgekit": tag},
        }

        async def submit(expiry: Json) -> Json:
            return await self.http.json("POST", self._PATH, to_json(request | expiry).encode())

        expiry = {"output_expires_after": {"anchor": "created_at", "seconds": RESULTS_LAST}}
        return await _with_expiry(submit, expiry)

    async def find(self, pending: PendingBatch) -> list[str]:
        async for batch in self._all_batches():
            # A server that copies the service may drop the metadata, and still keeps the file's id.
            tag, file = (batch.get("metadata") or {}).get("judgekit"), batch.get("input_file_id")
            if tag == pending.tag or (file and file == pending.file):
                return [batch["id"]]
            is_older = 0 < (batch.get("created_at") or 0) < pending.created - _CLOCKS_MAY_DIFFER
            if is_older and batch["id"] in pending.earlier:
                break
        return []

    async def status(self, id_: str) -> BatchStatus:
        batch = as_object(await self._get(f"{self._PATH}/{id_}"))
        counts = batch.get("request_counts") or {}
        finished = (counts.get("completed") or 0) + (counts.get("failed") or 0)
        match str(batch.get("status")).lower():
            case "completed":
                return BatchStatus("ended", finished, batch)
            case "expired":
                return BatchStatus("ended", finished, batch, "the batch expired")
            case "cancelling" | "cancelled" as state:
                return BatchStatus(state, finished, batch)
            case "failed":
                return _failed(batch, finished)
            case "validating" | "queued" | "pending" | "in_progress" | "running" | "finalizing":
                return BatchStatus("running", finished, batch)
        raise Fault(FaultKind.FATAL, f"the batch {id_} has an unknown state, {batch.get('status')}")

    async def results(self, id_: str, status: BatchStatus) -> dict[str, LineResult]:
        lines = []
        if errors := status.detail.get("error_file_id"):
            with suppress(Gone):  # Only the reasons are lost, which must not cost the replies.
                lines += await self._lines(f"files/{errors}/content")
        if output := status.detail.get("output_file_id"):
            lines += await self._lines(f"files/{output}/content")
        elif (status.detail.get("request_counts") or {}).get("completed"):
            raise Gone("it names no file of results")
        return {line.get("custom_id", ""): read_result(line) for line in lines}

    async def delete(self, pending: PendingBatch, status: BatchStatus | None) -> None:
        files = [pending.file] if pending.file else await self._uploads(pending.tag)
        if status and status.is_over:
            files += filter(None, map(status.detail.get, ("output_file_id", "error_file_id")))
        faults = []
        for file in files:
            try:
                await self._delete(f"files/{file}")
            except Fault as fault:  # The other files may still go.
                faults.append(fault)
        if faults:
            raise faults[0]

    async def _uploads(self, tag: str) -> list[str]:
        """The ids of the files of this batch, for an upload whose reply never came."""
        try:
            page = await self.http.json("GET", "files", query={"purpose": "batch"})
        except Fault as fault:
            if fault.status in (404, 405, 501):
                return []
            raise
        files = page.get("data") or ()
        return [file["id"] for file in files if file.get("filename") == _file_name(tag)]


def _file_name(tag: str) -> str:
    return f"judgekit-{tag}.jsonl"


def is_queue_full(fault: Fault) -> bool:
    return fault.kind in (FaultKind.RATE_LIMIT, FaultKind.TOO_LONG) or "token_limit" in str(fault)


async def _with_expiry(send: Callable[[Json], Awaitable[Json]], expiry: Json) -> str:
    """Returns the id of what is made. A server that copies OpenAI's may refuse the expiry."""
    try:
        made = await send(expiry)
    except Fault as fault:
        if fault.kind is not FaultKind.REJECTED or is_queue_full(fault):
            raise
        made = await send({})
    return str(made["id"])


def _failed(batch: Json, finished: int) -> BatchStatus:
    errors = (batch.get("errors") or {}).get("data") or []
    if any(error.get("code") == "token_limit_exceeded" for error in errors):
        return BatchStatus("queue full", 0, batch)
    reason = "; ".join(str(error.get("message")) for error in errors[:3]) or "it gave no reason"
    if batch.get("output_file_id") or batch.get("error_file_id"):  # It failed halfway.
        return BatchStatus("ended", finished, batch, reason)
    return BatchStatus("refused", 0, batch, reason)


class AnthropicBatches(BatchService):
    MOST_LINES = 100_000
    MOST_BYTES = 245_000_000
    _PATH = "messages/batches"
    _AFTER = "after_id"
    tags = False

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._betas: dict[str, str] = {}

    def line(self, id_: str, payload: Json) -> bytes:
        from judgekit.models.transport_litellm import for_anthropic

        params = for_anthropic(self.service.fields | payload, self._betas)
        return to_json({"custom_id": id_, "params": params}).encode()

    async def stage(self, lines: Sequence[bytes], tag: str) -> bytes:
        return b'{"requests": [%b]}' % b",".join(lines)

    async def create(self, staged: bytes | str, tag: str) -> str:
        return str((await self.http.json("POST", self._PATH, staged, headers=self._betas))["id"])

    async def find(self, pending: PendingBatch) -> list[str]:
        found = []
        seen = 0
        async for batch in self._all_batches():
            if batch["id"] in pending.earlier:
                seen += 1
                if seen == len(pending.earlier):
                    break
            elif sum(batch.get("request_counts", {}).values()) == pending.size:
                found.append(batch["id"])
        return found

    async def status(self, id_: str) -> BatchStatus:
        batch = as_object(await self._get(f"{self._PATH}/{id_}"))
        counts = batch.get("request_counts") or {}
        finished = sum(counts.values()) - counts.get("processing", 0)
        if batch.get("processing_status") == "ended":
            return BatchStatus("cancelled" if counts.get("canceled") else "ended", finished, batch)
        cancelling = batch.get("processing_status") == "canceling"
        return BatchStatus("cancelling" if cancelling else "running", finished, batch)

    async def results(self, id_: str, status: BatchStatus) -> dict[str, LineResult]:
        if archived := status.detail.get("archived_at"):
            raise Gone(f"they expired at {archived}")
        # Not its `results_url`: the key goes to the address that the user named, and no other.
        lines = await self._lines(f"{self._PATH}/{id_}/results")
        return {line.get("custom_id", ""): _from_anthropic(line) for line in lines}

    async def delete(self, pending: PendingBatch, status: BatchStatus | None) -> None:
        if status and status.is_over:
            await self._delete(f"{self._PATH}/{pending.ids[0]}")


def _from_anthropic(line: Json) -> LineResult:
    result = line.get("result") or {}
    if not (message := result.get("message")):
        error = result.get("error") or {}
        return failure(error.get("error") or error or f"the request {result.get('type')}")
    blocks, usage = message.get("content") or [], message.get("usage") or {}
    calls = [to_json(block.get("input")) for block in blocks if block.get("type") == "tool_use"]
    text = "".join(block["text"] for block in blocks if block.get("type") == "text")
    endings = {
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "refusal": "content_filter",
    }
    cached = usage.get("cache_read_input_tokens") or 0
    stored = usage.get("cache_creation_input_tokens") or 0
    choice = {
        "message": {"content": calls[0] if calls else text},
        "finish_reason": endings.get(message.get("stop_reason"), "stop"),
    }
    counts = {
        "prompt_tokens": (usage.get("input_tokens") or 0) + cached + stored,
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": stored},
    }
    return {"model": message.get("model"), "choices": [choice], "usage": counts}
