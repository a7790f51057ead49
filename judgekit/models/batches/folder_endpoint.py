"""An endpoint that calls nothing: its requests go to a folder, and its replies come from there.

Each run takes a call through the usual retry loop, on the replies that the folder has for it. The
first attempt that has none is written out, so a call that is asked again needs no other state.
"""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from judgekit.core.errors import RunStopped, excerpt
from judgekit.core.options import CallOptions
from judgekit.core.types import Json
from judgekit.models.batches.folder import BatchFolder
from judgekit.models.batches.lines import LineResult, commonest_reason, line_id
from judgekit.models.endpoint import Endpoint, _Call
from judgekit.models.faults import Fault, FaultKind, known_secrets
from judgekit.models.model_names import same_model
from judgekit.models.replies import Reply
from judgekit.models.requests import MODES, Request, chat_messages
from judgekit.models.scheduler import LocalScheduler, RepliesAwaited, RequestResult
from judgekit.models.services import request_fields, service_of
from judgekit.models.spec import ModelSpec

T = TypeVar("T")

# The retry loop answers these by changing the request. After any other, the same one is due again.
_ABOUT_THE_REQUEST = (FaultKind.REJECTED, FaultKind.TOO_LONG, FaultKind.TRUNCATED)
_log = logging.getLogger("judgekit")


class FolderEndpoint(Endpoint):
    def __init__(
        self,
        spec: ModelSpec,
        options: CallOptions,
        scheduler: LocalScheduler,
        folder: BatchFolder,
        submitted: set[str],
    ) -> None:
        """`submitted` holds the keys that are in a batch at the provider already."""
        super().__init__(spec, options, scheduler)
        self._budget = scheduler
        self._folder = folder
        self._submitted = submitted
        self._failures: list[Fault] = []
        self._other_models: set[str] = set()
        self._fields = request_fields(spec, _name_at_service(spec))
        service = service_of(spec)
        is_openais = service and service.kind == "openai" and not spec.api_base
        if is_openais or spec.model.startswith("azure/"):
            self._format.for_openai()

    async def check(self) -> None:
        self._check_price()

    async def call(
        self, request: Request, read: Callable[[Reply], T], key: str
    ) -> tuple[T | None, Reply]:
        number = 0
        failed = None

        async def send(call: _Call) -> Json:
            nonlocal number, failed
            while True:
                number += 1
                id_ = line_id(key, number)
                result = self._folder.result(id_)
                if result is None:
                    raise await self._ask(call, id_, failed)
                if not isinstance(result, Fault):
                    failed = None
                    return self._replay(call, id_, result)
                failed = result
                was_overtaken = self._folder.result(line_id(key, number + 1)) is not None
                if result.kind in _ABOUT_THE_REQUEST and not was_overtaken:
                    return self._replay(call, id_, result)

        call = self._begin(request)
        # Without the marks for a provider's prompt cache, which another runner would refuse.
        call.attempt.messages = chat_messages(request.messages, self._spec.image_side)
        return await self._until_usable(call, read, send=send)

    def _replay(self, call: _Call, id_: str, result: LineResult) -> Json:
        """Return or raise what came, as a live request would, of the attempt as it was written."""
        attempt = call.attempt
        attempt.max_tokens = call.limit.next_for(attempt)
        attempt.sent = sent = self._folder.settings(id_) or self._format.payload(attempt)
        limit = sent.get("max_tokens") or sent.get("max_completion_tokens")
        attempt.max_tokens = limit or attempt.max_tokens
        if attempt.request.schema and "response_format" not in sent:
            attempt.mode = MODES.index("TOOLS" if "tools" in sent else "MD_JSON")
        if isinstance(result, Fault):
            raise Fault(result.kind, str(result), result.status)
        served = result.get("model")
        if isinstance(served, str) and not same_model(served, self._fields["model"]):
            self._other_models.add(excerpt(served))
        call.usage += self._pricing.usage(result, batched=True)
        self._format.answered(attempt)
        return result

    async def _ask(self, call: _Call, id_: str, failed: Fault | None) -> RunStopped:
        """Write an attempt to the next file of requests. Returns why its row cannot go on."""
        if id_ in self._submitted:
            return RunStopped(
                f"A batch that --batch sent to {self._name} holds these requests. Run the command "
                "without --batch-folder to collect it, or see: judgekit batches"
            )
        attempt = call.attempt
        attempt.max_tokens = call.limit.next_for(attempt)
        if self._options.max_cost is not None:
            # What it will cost is never heard here, so it is charged at its estimate.
            cost = self._pricing.range(attempt, attempt.max_tokens, batched=True)
            reserved = await self._budget.reserve(self._name, cost)
            self._budget.settle(self._name, reserved, RequestResult(lost=True))
        self._folder.add(id_, self._fields | self._format.payload(attempt))
        if failed:
            self._failures.append(failed)
        awaited = RepliesAwaited(
            f"The judge's requests are in {self._folder.requests}. Put the replies in "
            f"{self._folder.replies}, and run the same command again."
        )
        await self._budget.stop(awaited)
        return awaited

    @cached_property
    def _secrets(self) -> list[str]:
        """The environment's keys alone. No key is sent, so none has to be set."""
        return known_secrets()

    async def close(self) -> None:
        if self._other_models:
            _log.warning(
                "The requests are for %s, and the replies say that they are from %s. If that is "
                "another model, name it with --judge, and use a new folder.",
                self._name,
                ", ".join(sorted(self._other_models)),
            )
            self._other_models.clear()
        if self._failures:
            reason = self._redact(commonest_reason(self._failures))
            _log.warning(
                "Requests to %s that failed, and are asked again: %s. The commonest reason: %s",
                self._name,
                f"{len(self._failures):,}",
                reason,
            )
            self._failures.clear()


def _name_at_service(spec: ModelSpec) -> str:
    """The model's name without litellm's prefix for its provider. Qwen/Qwen3-8B has none."""
    if service := service_of(spec):
        return service.model
    from judgekit.models.transport_litellm import names_a_provider

    name = spec.model.partition("/")[2]
    return name if name and names_a_provider(spec.model) else spec.model
