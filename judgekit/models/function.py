"""The user's own function as the model under test."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from judgekit.errors import JudgekitError, excerpt
from judgekit.models.faults import known_secrets, redact
from judgekit.models.replies import CallFailed, Reply
from judgekit.models.runtime import Runtime
from judgekit.models.wire import chat_messages
from judgekit.types import Json, Message, Usage, digest

ChatFunction = Callable[[list[Json]], str | Awaitable[str]]
"""Takes OpenAI-style messages, with pictures as data URLs, and returns the next one's text."""


class FunctionModel:
    """Its replies are cached for one run only: nothing tells when the function has changed."""

    sees = True

    def __init__(self, function: ChatFunction, runtime: Runtime, *, image_side: int = 2048):
        self._function, self._runtime, self._image_side = function, runtime, image_side
        self.name = self.fingerprint = function_name(function)

    async def complete(self, messages: Sequence[Message], *, repeat: int = 0) -> Reply:
        runtime = self._runtime
        key = digest(runtime.run_id, self.fingerprint, [m.identity for m in messages], repeat)
        async with runtime.slot(key, self.name) as slot:
            if slot.entry:
                return Reply.from_cache(slot.entry)
            async with runtime.own_code:
                reply = await self._call(messages)
            if runtime.run_id and not runtime.settings.dry_run:
                slot.keep(reply.to_cache())
            return reply

    async def _call(self, messages: Sequence[Message]) -> Reply:
        # What the function spends is its own affair, and unknown to us.
        usage, runtime = Usage(calls=1, cost=None), self._runtime
        if runtime.settings.dry_run:
            runtime.first_prompt = runtime.first_prompt or tuple(messages)
            return Reply("(not yet written)", usage)
        await runtime.gate.check()
        chat = chat_messages(messages, self._image_side)
        try:
            loop = asyncio.get_running_loop()
            text: object = await loop.run_in_executor(runtime.threads, self._function, chat)
            if inspect.isawaitable(text):
                text = await text
        except JudgekitError:
            raise
        except Exception as error:
            raise CallFailed(describe(error, self.name), usage) from error
        if not isinstance(text, str):
            raise CallFailed(f"{self.name} returned {excerpt(text)}, not text", usage)
        return Reply(text, usage)


def function_name(function: Any) -> str:
    """Its own `name` if it has one, and otherwise where it is defined."""
    owner = function if hasattr(function, "__qualname__") else type(function)
    name = getattr(function, "name", None)
    return name if isinstance(name, str) else f"{owner.__module__}:{owner.__qualname__}"


def describe(error: BaseException, source: str) -> str:
    """An error from the user's own code, as a row's cause. It may quote a key, so none is left."""
    return redact(f"{source} raised {type(error).__name__}: {error}", known_secrets())[:400]
