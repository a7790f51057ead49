"""The two ways of reaching a model, behind one protocol."""

from typing import Literal, Protocol

from judgekit.models.settings import Settings
from judgekit.models.spec import ModelSpec
from judgekit.types import Json

Route = Literal["chat/completions", "embeddings"]
MAX_REPLY_BYTES = 32_000_000


class Transport(Protocol):
    async def send(self, route: Route, payload: Json) -> Json:
        """Make exactly one request, in OpenAI's format. Raise `Fault` if it brings no reply.

        A transport that knows what the request cost adds it to the response as `_cost`.
        """

    async def close(self) -> None: ...


def open_transport(spec: ModelSpec, settings: Settings) -> Transport:
    """The cheapest transport that can reach the model. Raises UsageError if its key is missing."""
    if spec.self_hosted and settings.transport == "auto":
        from judgekit.models.transport_direct import DirectTransport

        return DirectTransport(spec, settings.concurrency)
    from judgekit.models.transport_litellm import LitellmTransport

    return LitellmTransport(spec, settings.timeout)
