"""The services that judgekit can reach without litellm: their addresses and their keys."""

import os
import sys
from dataclasses import dataclass
from typing import Literal

from judgekit.core.errors import UsageError
from judgekit.core.types import Json
from judgekit.models.listing import listing
from judgekit.models.spec import ModelSpec

_OPENAI_HEADERS = {
    "Openai-Organization": ("OPENAI_ORGANIZATION", "OPENAI_ORG_ID"),
    "Openai-Project": ("OPENAI_PROJECT_ID", "OPENAI_PROJECT"),
}


@dataclass(frozen=True)
class Service:
    spec: ModelSpec
    kind: Literal["openai", "anthropic"]
    url: str
    model: str
    """As the service names it."""

    @property
    def address(self) -> str:
        """Its URL as it may be stored. A query string may hold a key, so it is left out."""
        return self.url.partition("?")[0]

    @property
    def fields(self) -> Json:
        return request_fields(self.spec, self.model)

    def headers(self) -> dict[str, str]:
        """Raises UsageError if the provider's own service is meant, and there is no key for it."""
        spec = self.spec
        variable = f"{self.kind.upper()}_API_KEY"
        key = spec.api_key(variable)
        token = None
        if self.kind == "anthropic" and not key:
            token = spec.api_key("ANTHROPIC_AUTH_TOKEN")
        if not (key or token or spec.api_base):
            raise UsageError(f"{spec.model} needs a key. Set {variable} and run again.")
        if self.kind == "anthropic":
            found = {"X-Api-Key": key, "Anthropic-Version": "2023-06-01"}
            found["Authorization"] = token and f"Bearer {token}"
        else:
            found = {"Authorization": key and f"Bearer {key}"}
            if not spec.api_base:
                for name, variables in _OPENAI_HEADERS.items():
                    found[name] = _first_set(*variables)
        own = {name.title(): value for name, value in spec.headers}
        return {name: value for name, value in found.items() if value} | own


def request_fields(spec: ModelSpec, model: str) -> Json:
    """The fields that every request has. `model` is the name that the service knows."""
    params = spec.parsed_params()
    return {"model": model, **params.pop("extra_body", {}), **params}


def service_of(spec: ModelSpec) -> Service | None:
    """None for a model that only litellm can reach."""
    provider, _, name = spec.model.partition("/")
    listed = listing(spec.model)
    if spec.api_base and spec.self_hosted:
        return Service(spec, "openai", spec.api_base, name)
    if spec.api_base and provider != "anthropic":
        from judgekit.models.transport_litellm import names_a_provider

        # Otherwise it is the server's own name for a model, such as Qwen/Qwen3-8B.
        return (
            None
            if names_a_provider(spec.model)
            else Service(spec, "openai", spec.api_base, spec.model)
        )
    provider, name = (provider, name) if name else (listed.provider or "", provider)
    if provider == "anthropic":
        root = spec.api_base or _first_set("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")
        root = (root or "https://api.anthropic.com").rstrip("/")
        return Service(
            spec, "anthropic", root.removesuffix("/messages").removesuffix("/v1") + "/v1", name
        )
    if (
        provider == "openai"
        and listed.mode in (None, "chat", "embedding")
        and "responses/" not in name
    ):
        url = _first_set("OPENAI_BASE_URL", "OPENAI_API_BASE") or "https://api.openai.com/v1"
        return Service(spec, "openai", url.rstrip("/"), name)
    return None


def goes_direct(service: Service) -> bool:
    """Whether calls may skip litellm. A program that has set it up expects it to get OpenAI's."""
    litellm = sys.modules.get("litellm")
    settings = ("api_key", "openai_key", "api_base", "organization", "headers")
    set_up = any(getattr(litellm, name, None) for name in settings)
    return service.kind == "openai" and (bool(service.spec.api_base) or not set_up)


def _first_set(*variables: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
