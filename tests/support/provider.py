"""A scripted, OpenAI-style provider on loopback. It proves plumbing, never a prompt's quality."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Status:
    """An HTTP error in OpenAI's shape, or any response if `body` is given."""

    code: int
    message: str = "scripted error"
    headers: dict = field(default_factory=dict)
    body: dict | list | None = None


@dataclass
class Choice:
    """A reply with more than text. `body` replaces the whole response."""

    content: str | None = None
    finish_reason: str = "stop"
    logprobs: list | None = None
    delay: float = 0
    body: dict | None = None


DROP = object()
HANG = object()


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    port: int = 0
    """The client's, which tells its connections apart."""

    @property
    def messages(self):
        return self.body.get("messages", [])

    @property
    def parts(self):
        contents = [message["content"] or "" for message in self.messages]
        lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
        return [part for parts in lists for part in parts]

    @property
    def text(self):
        """The text of every message, in order."""
        return "\n".join(part["text"] for part in self.parts if part["type"] == "text")

    @property
    def images(self):
        return [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")


def grade(value, reason="Scripted."):
    """A well-formed reply: a score for a number, a label for a word."""
    return json.dumps({"reason": reason, "label" if isinstance(value, str) else "score": value})


def anthropic_reply(text, **usage):
    body = {"id": "m", "type": "message", "role": "assistant", "model": "m"}
    body |= {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    return Status(200, body=body | {"usage": {"input_tokens": 100, "output_tokens": 20} | usage})


def responses_reply(text, model="m"):
    """As OpenAI's Responses API gives it."""
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    body = {
        "id": "r",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "completed",
        "output": [message | {"content": content}],
        "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120},
    }
    return Status(200, body=body)


def gemini_reply(text):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return Status(200, body={"candidates": [candidate], "usageMetadata": usage})


def ollama_reply(text, ending="stop", read=100):
    body = {"model": "m", "message": {"role": "assistant", "content": text}, "done": True}
    body |= {"done_reason": ending, "prompt_eval_count": read, "eval_count": 20}
    return Status(200, body=body)


class Provider:
    """Answers by a script, which is one of:

    - a reply: text, `Choice`, `Status`, `DROP` or `HANG`;
    - a list of scripts, used in turn, the last one for ever;
    - a dict from a text in the prompt to a script (the first key found wins);
    - a function, sync or async, from a `Call` to a script.

    For `/embeddings`, the script gives a `Choice` with a `body`.
    """

    def __init__(self, script, host="127.0.0.1", tls=None):
        self.script, self.calls = script, []
        self.active = self.peak = 0
        self._turns = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(host, tls), self._loop).result()
        self.root = self.url.removesuffix("/v1")
        self.model = self.named("scripted")

    def named(self, name):
        return f"openai/{name}@{self.url}"

    def stop(self):
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self, host, tls):
        app = web.Application(client_max_size=2**30)
        self.add_routes(app.router)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, host, 0, backlog=1024, ssl_context=tls).start()
        return f"http{'s' * bool(tls)}://{host}:{self._runner.addresses[0][1]}/v1"

    def add_routes(self, router):
        """For a provider that offers more than replies."""

    async def _handle(self, request):
        port = request.transport.get_extra_info("peername")[1]
        call = Call(request.path, request.headers, await request.json(), port)
        self.calls.append(call)
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            return await self._respond(request, call, await self._resolve(self.script, call))
        finally:
            self.active -= 1

    async def _resolve(self, script, call):
        if callable(script):
            found = script(call)
            return await self._resolve(await found if inspect.isawaitable(found) else found, call)
        if isinstance(script, dict):
            return await self._resolve(next(v for k, v in script.items() if k in call.text), call)
        if isinstance(script, list):
            turn = self._turns[id(script)] = self._turns.get(id(script), -1) + 1
            return await self._resolve(script[min(turn, len(script) - 1)], call)
        return script

    async def _respond(self, request, call, reply):
        if reply is HANG:
            await asyncio.sleep(600)
        if reply is DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(reply, Status):
            error = {"error": {"message": reply.message, "type": "error", "code": None}}
            return web.json_response(reply.body or error, status=reply.code, headers=reply.headers)
        reply = reply if isinstance(reply, Choice) else Choice(reply)
        await asyncio.sleep(reply.delay)
        message = {"role": "assistant", "content": reply.content}
        if tools := call.body.get("tools"):
            function = {"name": tools[0]["function"]["name"], "arguments": reply.content}
            calls = [{"id": "call_0", "type": "function", "function": function}]
            message |= {"content": None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        if reply.logprobs:
            choice["logprobs"] = {"content": reply.logprobs}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        body = {"id": "scripted", "object": "chat.completion", "created": 0, "usage": usage}
        body |= {"model": call.body["model"], "choices": [choice]}
        return web.json_response(body | (reply.body or {}))
