"""An OpenAI-style server on loopback that costs as little CPU as it can. It judges nothing.

It fills in whatever JSON schema or tool a request offers, and otherwise replies with fixed text.
`GET /v1/requests` gives the number of requests so far.
"""

import asyncio
import json
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

TEXT = "The answer agrees with the reference.\nGRADE: C"


@contextmanager
def fake_provider(latency: float = 0) -> Iterator[str]:
    """Runs the server in a process of its own, and yields its base URL."""
    with subprocess.Popen(
        [sys.executable, __file__, str(latency)], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


def request_count(url: str) -> int:
    with urllib.request.urlopen(f"{url}/requests") as response:
        return int(response.read())


def _example(schema: dict[str, Any], whole: dict[str, Any] | None = None) -> Any:
    """Every list has three items, such as three claims."""
    whole = whole or schema
    if "$ref" in schema:
        return _example(whole["$defs"][schema["$ref"].rpartition("/")[2]], whole)
    if "enum" in schema:
        return schema["enum"][-1]
    if "properties" in schema:
        return {name: _example(field, whole) for name, field in schema["properties"].items()}
    if "items" in schema:
        return [_example(schema["items"], whole)] * 3
    by_type = {"integer": 1, "number": 1, "boolean": True, "object": {}}
    return by_type.get(schema.get("type", ""), "The answer agrees with the reference.")


def _completion(request: dict[str, Any], size: int) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": TEXT}
    if tools := request.get("tools"):
        tool = tools[0]["function"]
        function = {"name": tool["name"], "arguments": json.dumps(_example(tool["parameters"]))}
        calls = [{"id": "call_0", "type": "function", "function": function}]
        message |= {"content": None, "tool_calls": calls}
    elif wanted := request.get("response_format", {}).get("json_schema"):
        message["content"] = json.dumps(_example(wanted["schema"]))
    elif request.get("response_format"):  # The schema is in the system message.
        text = request["messages"][0]["content"]
        schema = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
        message["content"] = json.dumps(_example(schema))
    usage = {"prompt_tokens": size // 4, "completion_tokens": 20, "total_tokens": size // 4 + 20}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    header = {"id": "fake", "object": "chat.completion", "created": 0, "model": request["model"]}
    return header | {"choices": choices, "usage": usage}


class _Connection(asyncio.Protocol):
    requests = 0

    def __init__(self, latency: float) -> None:
        self._latency, self._buffer = latency, bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if (split := self._buffer.find(b"\r\n\r\n")) < 0:
            return
        head = self._buffer[:split].lower()
        size = int(head.partition(b"content-length:")[2].partition(b"\r\n")[0] or 0)
        if len(self._buffer) < split + 4 + size:
            return
        body, self._buffer = self._buffer[split + 4 :], bytearray()
        if head.startswith(b"get"):
            self._send(_Connection.requests)
            return
        _Connection.requests += 1
        due = asyncio.get_running_loop().time() + self._latency
        asyncio.get_running_loop().call_at(due, self._send, _completion(json.loads(body), size))

    def _send(self, value: object) -> None:
        body = json.dumps(value).encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        self._transport.write(f"{head}\r\n\r\n".encode() + body)


async def _serve(latency: float) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(latency), "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
