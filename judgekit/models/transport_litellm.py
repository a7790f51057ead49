"""The general route: litellm translates for each provider. This is its only importer."""

import os
import re
from functools import cache
from typing import Any

from judgekit.errors import UsageError
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.requests import Route
from judgekit.models.spec import ModelSpec
from judgekit.types import Json

# These have ways to sign in other than a key variable, so the first call has to tell.
_OWN_CREDENTIALS = ("azure", "bedrock", "sagemaker", "vertex_ai")
_PREFIXES = re.compile(r"^(litellm\.\w+: |\w+(Error|Exception)( -|:) )+")


@cache
def _litellm() -> Any:
    # Without these, the import fetches a price list and loads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


class LitellmTransport:
    def __init__(self, spec: ModelSpec, timeout: float) -> None:
        # Retries stack, so litellm's and the SDK's are off. Our own deadline comes first.
        self._arguments: Json = {
            "model": spec.model,
            "num_retries": 0,
            "max_retries": 0,
            "timeout": timeout + 5,
        }
        key = spec.api_key()
        if spec.api_base:
            # Given no key, litellm would send the provider's own to this endpoint.
            self._arguments |= {"api_base": spec.api_base, "api_key": key or "none"}
        elif key:
            self._arguments["api_key"] = key
        _check(spec, has_key="api_key" in self._arguments)

    async def send(self, route: Route, payload: Json) -> Json:
        call = _litellm().aembedding if route == "embeddings" else _litellm().acompletion
        try:
            response = await call(**self._arguments, **payload)
        except Exception as error:  # Its errors share no base class, and some are not its own.
            raise _fault(error) from error
        data: Json = response.model_dump(warnings=False)
        return data | {"_cost": response._hidden_params.get("response_cost")}

    async def close(self) -> None:
        """litellm pools its connections itself, for the life of the event loop."""


def provider_of(spec: ModelSpec) -> str:
    try:
        return str(_litellm().get_llm_provider(spec.model)[1])
    except Exception as error:
        raise UsageError(
            f"litellm knows no model {spec.model!r}. Put its provider first, as in "
            "anthropic/claude-sonnet-4-5, or name your own server as openai/NAME@URL."
        ) from error


def _check(spec: ModelSpec, *, has_key: bool) -> None:
    provider = provider_of(spec)
    if has_key or provider.startswith(_OWN_CREDENTIALS):
        return
    found = _litellm().validate_environment(spec.model)
    missing = [name for name in found["missing_keys"] if name.endswith("_API_KEY")]
    if provider == "openai" and not (os.environ.get("OPENAI_API_KEY") or _litellm().api_key):
        missing = ["OPENAI_API_KEY"]  # An empty variable passes litellm's own check.
    elif found["keys_in_environment"]:
        return
    if missing:
        raise UsageError(f"{spec.model} needs a key. Set {' or '.join(missing)} and run again.")


def _fault(error: Exception) -> Fault:
    detail = _PREFIXES.sub("", str(getattr(error, "message", error)))
    detail = detail.partition("\nTraceback")[0]
    cause: BaseException | None = error
    while cause is not None:
        # litellm reports a refused connection as an HTTP 500.
        if type(cause).__name__ in ("ClientConnectorError", "ClientConnectorDNSError"):
            return Fault(FaultKind.UNREACHABLE, f"cannot connect: {cause}")
        if body := getattr(cause, "code", None):
            detail += "" if str(body) in detail else f" ({body})"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, _litellm().ContextWindowExceededError):
        return Fault(FaultKind.TOO_LONG, detail)
    headers = getattr(error, "litellm_response_headers", None) or {}
    return Fault.from_status(
        getattr(error, "status_code", None) or 500,
        detail,
        {name.lower(): value for name, value in headers.items()},
    )
