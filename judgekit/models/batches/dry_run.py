"""A dry run that knows which replies a batch has paid for already."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from judgekit.core.options import CallOptions
from judgekit.core.types import Usage
from judgekit.models.endpoint import DryRunEndpoint
from judgekit.models.replies import Reply
from judgekit.models.requests import Request
from judgekit.models.scheduler import Scheduler
from judgekit.models.spec import ModelSpec

T = TypeVar("T")


class BatchDryRunEndpoint(DryRunEndpoint):
    """Counts the keys in `paid_for` as cached, since collecting them spends nothing more."""

    def __init__(
        self, spec: ModelSpec, options: CallOptions, scheduler: Scheduler, paid_for: set[str]
    ) -> None:
        super().__init__(spec, options, scheduler)
        self._paid_for = paid_for

    async def call(
        self, request: Request, read: Callable[[Reply], T], key: str
    ) -> tuple[None, Reply]:
        _, reply = await super().call(request, read, key)
        if key in self._paid_for:
            reply = replace(reply, usage=Usage(cached=1))
        return None, reply
