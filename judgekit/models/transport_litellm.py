"""The general route: litellm translates for each provider. This is its only importer."""

import json
import os
import re
import sys
import uuid
import warnings
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from judgekit.core.errors import UsageError
from judgekit.core.types import Json
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.listing import RECOMMENDED
from judgekit.models.network import ca_bundle, proxy_for
from judgekit.models.requests import Route
from judgekit.models.spec import ModelSpec
from judgekit.models.variables import holds_secret, provider_variables

# These have ways to sign in other than a key variable, so the first call has to tell.
_OWN_CREDENTIALS = ("azure", "bedrock", "sagemaker", "vertex_ai")
# These need no key. Bedrock sends any that it is given in place of the request's signature.
_CLOUDS = ("bedrock", "sagemaker", "vertex_ai")
_BEARER_VARIABLES = ("AWS_BEARER_TOKEN_BEDROCK", "BEDROCK_MANTLE_API_KEY")
_PREFIXES = re.compile(r"^(litellm\.\w+: |\w+(Error|Exception)( -|:) )+")


@cache
def _litellm() -> Any:
    # Without these, it fetches a price list and a list of headers, and loads any .env file.
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


class LitellmTransport:
    threaded = True

    def __init__(self, spec: ModelSpec, timeout: float) -> None:
        # Retries stack, so litellm's and the SDK's are off. Our own deadline comes first.
        self._arguments: Json = {
            "model": spec.model,
            "num_retries": 0,
            "max_retries": 0,
            "timeout": timeout + 5,
        }
        self._provider = provider_of(spec)
        key = spec.api_key()
        if spec.api_base:
            self._arguments["api_base"] = spec.api_base
        if key:
            self._arguments["api_key"] = key
        elif spec.api_base and signs_in_to_cloud(spec):
            _refuse_bearer_token(spec, self._provider)
        elif spec.api_base:
            # Given no key, litellm would send the provider's own to this endpoint.
            self._arguments["api_key"] = "none"
        if spec.headers:
            self._arguments["extra_headers"] = dict(spec.headers)
        _follow_environment(spec, self._provider)
        # Its own slips with pydantic would fail the call where warnings are errors, as in pytest.
        warnings.filterwarnings("ignore", module=r"(pydantic|litellm)(\.|$)")
        self._chat = _chat_arguments(spec)
        _check_requirements(spec, self._provider, has_key="api_key" in self._arguments)

    async def send(self, route: Route, payload: Json) -> Json:
        # It writes into what it is given, a key among the headers for one.
        arguments = deepcopy(self._arguments)
        if route == "embeddings":
            return await _call(_litellm().aembedding, arguments | payload)
        arguments.update(deepcopy(self._chat))
        arguments.update(payload)
        if _goes_to_responses(arguments, self._provider):
            return await _call_responses(arguments)
        return await _call(_litellm().acompletion, arguments)

    async def close(self) -> None:
        """Does nothing: litellm pools its connections itself, for the life of the event loop."""


async def _call(function: Any, arguments: Json) -> Json:
    try:
        response = await function(**arguments)
    except Exception as error:  # Its errors share no base class, and some are not its own.
        raise _fault(error) from error
    data: Json = response.model_dump(warnings=False)
    return data | {"_cost": response._hidden_params.get("response_cost")}


def _goes_to_responses(arguments: Json, provider: str) -> bool:
    """Whether litellm will use the Responses API. That turns on the request, as on the model."""
    route, _ = _litellm().main.responses_api_bridge_check(
        model=arguments["model"].removeprefix(f"{provider}/"),
        custom_llm_provider=provider,
        api_base=arguments.get("api_base"),
        tools=arguments.get("tools"),
        web_search_options=arguments.get("web_search_options"),
        reasoning_effort=arguments.get("reasoning_effort"),
        reasoning_summary=arguments.get("reasoning_summary") or arguments.get("reasoningSummary"),
    )
    return bool(route.get("mode") == "responses")


async def _call_responses(arguments: Json) -> Json:
    """A call through the Responses API, which keeps each one for 30 days unless told not to."""
    litellm = _litellm()
    if "store" not in arguments.get("extra_body", {}):
        arguments.setdefault("store", False)
        # litellm would refuse it for the providers whose chat route has no such setting.
        arguments["allowed_openai_params"] = [*arguments.get("allowed_openai_params", ()), "store"]
    # On this route litellm reports the name that was asked for. Only its log has the served one.
    arguments["litellm_call_id"] = str(uuid.uuid4())
    log, arguments = litellm.utils.function_setup(
        "acompletion", litellm.utils.Rules(), datetime.now(), **arguments
    )
    response = await _call(litellm.acompletion, arguments | {"litellm_logging_obj": log})
    with suppress(LookupError, TypeError, ValueError):  # A streamed reply is logged otherwise.
        response["model"] = json.loads(log.model_call_details["original_response"])["model"]
    return response


def _chat_arguments(spec: ModelSpec) -> Json:
    params = spec.parsed_params()
    provider, _, name = spec.model.partition("/")
    if spec.self_hosted:  # As they are: litellm refuses settings for a model that it does not know.
        return {"extra_body": params} if params else {}
    if provider not in ("ollama", "ollama_chat"):
        return params
    # About a model that its table lacks, litellm asks localhost, wherever the server is.
    free = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "mode": "chat"}
    for route in ("ollama", "ollama_chat"):
        _litellm().model_cost.setdefault(f"{route}/{name}", free | {"litellm_provider": route})
    # The other route flattens the chat, and does not say when a reply was cut off.
    # Unless told not to, Ollama cuts a long prompt from the front, where the rubric is.
    body = {"truncate": params.pop("truncate", False), **params.pop("extra_body", {})}
    return params | {"model": f"ollama_chat/{name}", "extra_body": body}


def _follow_environment(spec: ModelSpec, provider: str) -> None:
    """Restate, in the variables that litellm reads, what it would miss in the others.

    Raises UsageError if a proxy could read a key, also on the way to a URL that a variable names.
    """
    if bundle := ca_bundle():
        os.environ.setdefault("SSL_VERIFY", bundle)
    has_secret = bool(spec.api_key() or spec.headers)
    urls = [spec.api_base] if spec.api_base else []
    if not spec.api_base or signs_in_to_cloud(spec):
        for name, value in provider_variables(provider).items():
            has_secret = has_secret or holds_secret(name, value)
            if not spec.api_base and name.endswith(("_API_BASE", "_BASE_URL", "_ENDPOINT")):
                urls.append(value)
    for url in urls:
        proxies = getproxies()
        if proxy_for(url, has_secret=has_secret) is None and proxies.keys() - {"no"}:
            host = urlsplit(url).hostname or ""
            if not proxy_bypass(host):
                os.environ["no_proxy"] = f"{proxies.get('no', '')},{host}".lstrip(",")


def signs_in_to_cloud(spec: ModelSpec) -> bool:
    """Whether it is reached with AWS's or Google's credentials, even at a named endpoint."""
    provider, slash, _ = spec.model.partition("/")
    return bool(slash) and provider.startswith(_CLOUDS)


def _refuse_bearer_token(spec: ModelSpec, provider: str) -> None:
    """Raise if litellm would send a provider's own key to an endpoint that the user names."""
    for name in provider_variables(provider):
        if name in _BEARER_VARIABLES:
            raise UsageError(
                f"{name} is set, and would be sent to {spec.host}. If that is meant, add "
                f"--api-key-env {name}. To sign the requests instead, unset it."
            )


def for_anthropic(request: Json, headers: dict[str, str]) -> Json:
    """A request in Anthropic's own format. Any header that it needs is added to `headers`."""
    litellm = _litellm()
    settings = deepcopy(request)
    model, messages = settings.pop("model"), settings.pop("messages")
    params = litellm.get_optional_params(model=model, custom_llm_provider="anthropic", **settings)
    params.pop("json_mode", None)  # A note of litellm's to itself.
    body: Json = litellm.AnthropicConfig().transform_request(model, messages, params, {}, headers)
    if schema := body.pop("output_format", None):
        body["output_config"] = {**body.get("output_config", {}), "format": schema}
    return body


def set_in_code() -> list[str]:
    """The keys and the address that the user's program has given to litellm, if it uses that."""
    settings = getattr(sys.modules.get("litellm"), "__dict__", {})
    return [
        f"{name}={value}"
        for name, value in list(settings.items())
        if name.endswith(("_key", "api_base")) and isinstance(value, str)
    ]


def names_a_provider(model: str) -> bool:
    return model.partition("/")[0] in _litellm().provider_list


def provider_of(spec: ModelSpec) -> str:
    try:
        return str(_litellm().get_llm_provider(spec.model)[1])
    except Exception as error:
        raise UsageError(
            f"litellm knows no model {spec.model!r}. Put its provider first, as in "
            f"{RECOMMENDED[0]}. Your own server is openai/NAME@URL, with http:// or https://, "
            "and your own function is module:name."
        ) from error


def _check_requirements(spec: ModelSpec, provider: str, *, has_key: bool) -> None:
    """Raise UsageError if a key or a library that the provider needs is missing."""
    if provider.startswith("vertex_ai") and not (find_spec("google") and find_spec("google.auth")):
        raise UsageError(
            f"{spec.model} needs Google's library to sign in. Install it with "
            "pip install 'litellm[google]', and run again."
        )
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
    """The error as a fault, from the provider's own response if any: litellm rewrites those."""
    answered = None
    cause: BaseException | None = error
    while cause is not None:
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if "ImportError" in kinds:
            return Fault(FaultKind.FATAL, f"a library that it needs is not installed: {cause}")
        # litellm reports a refused connection as an HTTP 500.
        if "ClientConnectorError" in kinds:
            return Fault(FaultKind.UNREACHABLE, f"cannot connect: {cause}")
        if "ClientHttpProxyError" in kinds:
            status = getattr(cause, "status", None)
            return Fault(FaultKind.UNREACHABLE, f"cannot connect: the proxy answered HTTP {status}")
        if "HTTPStatusError" in kinds:
            answered = getattr(cause, "response", None)
        cause = cause.__cause__ or cause.__context__
    if answered is not None:
        return Fault.from_response(answered.status_code, answered.text, answered.headers)
    detail = _PREFIXES.sub("", str(getattr(error, "message", error))).partition("\nTraceback")[0]
    headers = getattr(error, "litellm_response_headers", None) or {}
    return Fault.from_response(
        getattr(error, "status_code", None) or 500,
        detail,
        {name.lower(): value for name, value in headers.items()},
    )
