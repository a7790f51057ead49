"""The batch services of OpenAI and Anthropic, behind one interface."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from io import BytesIO
from typing import ClassVar, Literal, NamedTuple

from aiohttp import FormData

from judgekit.models.batches.pending import PendingBatch
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.http import HttpClient
from judgekit.models.services import Service
from judgekit.types import Json, to_json

_ROUTE = "/v1/chat/completions"
_CLOCKS_MAY_DIFFER = 86_400


class BatchStatus(NamedTuple):
    state: Literal["running", "cancelling", "ended", "cancelled", "queue full", "refused"]
    finished: int
    detail: Json

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "cancelling")


class BatchService(ABC):
    """Each method makes its requests once, and raises `Fault` if one fails."""

    MOST_LINES: ClassVar[int]
    MOST_BYTES: ClassVar[int]
    _PATH: ClassVar[str]
    _AFTER: ClassVar[str]
    tags: ClassVar[bool]
    """Whether a batch can be told from others before its results are in."""

    def __init__(self, service: Service) -> None:
        self.service, self.http = service, HttpClient(service)

    @staticmethod
    def of(service: Service) -> "BatchService":
        return (AnthropicBatches if service.kind == "anthropic" else OpenAIBatches)(service)

    async def latest(self) -> list[str]:
        """The ids of the account's newest batches."""
        page = await self.http.json("GET", self._PATH, query={"limit": 100})
        return [batch["id"] for batch in page.get("data") or ()]

    async def cancel(self, id_: str) -> None:
        await self.http.json("POST", f"{self._PATH}/{id_}/cancel")

    async def _listed(self) -> AsyncIterator[Json]:
        query: Json = {"limit": 100}
        while True:
            page = await self.http.json("GET", self._PATH, query=query)
            for batch in page.get("data") or ():
                yield batch
            if not (page.get("has_more") and page.get("data")):
                return
            query[self._AFTER] = page["data"][-1]["id"]

    async def _lines(self, path: str) -> Iterator[Json]:
        content = await self.http.request("GET", path, limit=math.inf)
        try:
            return iter([json.loads(line) for line in content.splitlines() if line.strip()])
        except ValueError:
            raise Fault(FaultKind.TRANSIENT, "the results arrived damaged") from None

    @abstractmethod
    def line(self, key: str, payload: Json) -> bytes:
        """One request, from its payload in OpenAI's format."""

    @abstractmethod
    async def stage(self, lines: Sequence[bytes]) -> bytes | str:
        """All that comes before `create`. It costs nothing, and may be repeated."""

    @abstractmethod
    async def create(self, staged: bytes | str, tag: str) -> str:
        """The step that is paid for. Returns the batch's id."""

    @abstractmethod
    async def find(self, pending: PendingBatch) -> list[str]:
        """The ids of the batches that may be this one."""

    @abstractmethod
    async def status(self, id_: str) -> BatchStatus: ...

    @abstractmethod
    async def results(self, id_: str, status: BatchStatus) -> dict[str, Json | None]:
        """By key, each line's response in OpenAI's format; None if it failed or expired."""


class OpenAIBatches(BatchService):
    MOST_LINES, MOST_BYTES, _PATH, _AFTER, tags = 50_000, 190_000_000, "batches", "after", True

    def line(self, key: str, payload: Json) -> bytes:
        body = self.service.fields | payload
        return to_json({"custom_id": key, "method": "POST", "url": _ROUTE, "body": body}).encode()

    async def stage(self, lines: Sequence[bytes]) -> str:
        form = FormData({"purpose": "batch"})
        content = BytesIO(b"\n".join([*lines, b""]))
        form.add_field("file", content, filename="judgekit.jsonl", content_type="application/jsonl")
        return str((await self.http.json("POST", "files", form))["id"])

    async def create(self, staged: bytes | str, tag: str) -> str:
        request = {"input_file_id": staged, "endpoint": _ROUTE, "completion_window": "24h"}
        body = to_json(request | {"metadata": {"judgekit": tag}}).encode()
        return str((await self.http.json("POST", self._PATH, body))["id"])

    async def find(self, pending: PendingBatch) -> list[str]:
        async for batch in self._listed():
            # A server that copies the service may drop the metadata, and still keeps the file's id.
            tag, file = (batch.get("metadata") or {}).get("judgekit"), batch.get("input_file_id")
            if tag == pending.tag or (file and file == pending.file):
                return [batch["id"]]
            if (
                0 < (batch.get("created_at") or 0) < pending.created - _CLOCKS_MAY_DIFFER
                and batch["id"] in pending.earlier
            ):
                break
        return []

    async def status(self, id_: str) -> BatchStatus:
        batch = await self.http.json("GET", f"{self._PATH}/{id_}")
        counts = batch.get("request_counts") or {}
        finished = (counts.get("completed") or 0) + (counts.get("failed") or 0)
        match batch.get("status"):
            case "completed" | "expired":
                return BatchStatus("ended", finished, batch)
            case "cancelling" | "cancelled" as state:
                return BatchStatus(state, finished, batch)
            case "failed":
                errors = (batch.get("errors") or {}).get("data") or []
                if any(error.get("code") == "token_limit_exceeded" for error in errors):
                    return BatchStatus("queue full", 0, batch)
                said = "; ".join(str(error.get("message")) for error in errors[:3])
                return BatchStatus("refused", 0, batch | {"said": said})
        return BatchStatus("running", finished, batch)

    async def results(self, id_: str, status: BatchStatus) -> dict[str, Json | None]:
        found: dict[str, Json | None] = {}
        if file := status.detail.get("output_file_id"):
            for line in await self._lines(f"files/{file}/content"):
                response = line.get("response") or {}
                answered = response.get("status_code") == 200 and not line.get("error")
                found[line.get("custom_id", "")] = response.get("body") if answered else None
        return found


class AnthropicBatches(BatchService):
    MOST_LINES, MOST_BYTES, _PATH = 100_000, 245_000_000, "messages/batches"
    _AFTER, tags = "after_id", False

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._betas: dict[str, str] = {}

    def line(self, key: str, payload: Json) -> bytes:
        from judgekit.models.transport_litellm import for_anthropic

        params = for_anthropic(self.service.fields | payload, self._betas)
        return to_json({"custom_id": key, "params": params}).encode()

    async def stage(self, lines: Sequence[bytes]) -> bytes:
        return b'{"requests": [%b]}' % b",".join(lines)

    async def create(self, staged: bytes | str, tag: str) -> str:
        return str((await self.http.json("POST", self._PATH, staged, headers=self._betas))["id"])

    async def find(self, pending: PendingBatch) -> list[str]:
        found, seen = [], 0
        async for batch in self._listed():
            if batch["id"] in pending.earlier:
                if (seen := seen + 1) == len(pending.earlier):
                    break
            elif sum(batch.get("request_counts", {}).values()) == pending.size:
                found.append(batch["id"])
        return found

    async def status(self, id_: str) -> BatchStatus:
        batch = await self.http.json("GET", f"{self._PATH}/{id_}")
        counts = batch.get("request_counts") or {}
        finished = sum(counts.values()) - counts.get("processing", 0)
        if batch.get("processing_status") == "ended":
            return BatchStatus("cancelled" if counts.get("canceled") else "ended", finished, batch)
        cancelling = batch.get("processing_status") == "canceling"
        return BatchStatus("cancelling" if cancelling else "running", finished, batch)

    async def results(self, id_: str, status: BatchStatus) -> dict[str, Json | None]:
        # Not its `results_url`: the key goes to the address that the user named, and no other.
        lines = await self._lines(f"{self._PATH}/{id_}/results")
        return {line.get("custom_id", ""): _as_completion(line.get("result")) for line in lines}


def _as_completion(result: Json | None) -> Json | None:
    if not (message := (result or {}).get("message")):
        return None
    blocks, usage = message.get("content") or [], message.get("usage") or {}
    calls = [to_json(block.get("input")) for block in blocks if block.get("type") == "tool_use"]
    text = "".join(block["text"] for block in blocks if block.get("type") == "text")
    endings = {"max_tokens": "length", "refusal": "content_filter"}
    cached, stored = (usage.get(f"cache_{use}_input_tokens") or 0 for use in ("read", "creation"))
    choice = {
        "message": {"content": next(iter(calls), text)},
        "finish_reason": endings.get(message.get("stop_reason"), "stop"),
    }
    counts = {
        "prompt_tokens": (usage.get("input_tokens") or 0) + cached + stored,
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": stored},
    }
    return {"choices": [choice], "usage": counts}
