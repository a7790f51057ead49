"""Which model to call, where and how."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from judgekit.core.errors import UsageError
from judgekit.core.types import Json, to_json
from judgekit.models.listing import RECOMMENDED, listing

ENDPOINT_KEY_VARIABLE = "JUDGEKIT_API_KEY"
_SELF_HOSTED = ("openai/", "hosted_vllm/")
# What a provider's own settings may not hold, and what to use instead. A key would be stored with
# the run, and the spending cap has to know the token limit.
_NOT_PARAMS = {
    "temperature": "--temperature or --model-temperature",
    **dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"),
        "--max-tokens or --model-max-tokens",
    ),
    "n": "--repeats",
    "api_key": "--api-key-env or --model-key-env",
    "aws_secret_access_key": "the variable AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "the variable AWS_SESSION_TOKEN",
    "aws_web_identity_token": "the variable AWS_WEB_IDENTITY_TOKEN",
    "azure_ad_token": "the variable AZURE_AD_TOKEN",
    "azure_password": "the variable AZURE_PASSWORD",
    "client_secret": "the variable AZURE_CLIENT_SECRET",
    "vertex_credentials": "the variable VERTEXAI_CREDENTIALS",
    **dict.fromkeys(("headers", "extra_headers"), "--header"),
    **dict.fromkeys(("model", "api_base", "base_url"), "the model's name, as in openai/NAME@URL"),
    **dict.fromkeys(("messages", "stream", "response_format", "tools", "tool_choice"), ""),
}


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """What can change a model's reply, and how it is reached. It names a key's variable only."""

    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    """None asks for 0, and lets a model that refuses it use its own."""
    max_tokens: int | None = None
    image_side: int = 2048
    """Larger pictures are scaled down to this many pixels on the long side."""
    params: str = ""
    """The provider's own settings, as a JSON object, so that a spec can be hashed."""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """For its host. A value may be a secret, so none is in a fingerprint."""

    @classmethod
    def parse(
        cls,
        name: str,
        *,
        api_base: str | None = None,
        api_key_env: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        image_side: int = 2048,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> "ModelSpec":
        """Read a litellm model name, or `NAME@URL`. A URL in the name wins over `api_base`.

        >>> ModelSpec.parse("openai/llama@v2@http://127.0.0.1:8080/v1/").name
        'openai/llama@v2@http://127.0.0.1:8080/v1'
        """
        model, *url = re.split(r"@(?=https?://)", name.strip(), maxsplit=1)
        if not model:
            raise UsageError(f"The model's name is empty. Give one such as {RECOMMENDED[0]}.")
        endpoint = url[0] if url else api_base
        if endpoint and "/" not in model:
            model = f"openai/{model}"
        if api_key_env is not None and "=" in api_key_env.strip("="):
            pairs = dict(pair.strip().rpartition("=")[::2] for pair in api_key_env.split(","))
            api_key_env = next((pairs[n] for n in (name.strip(), model) if n in pairs), None)
        if api_key_env is not None and not api_key_env.isidentifier():
            raise UsageError("Give the name of the variable that holds the key, not the key.")
        if taken := next((name for name in params or () if name in _NOT_PARAMS), None):
            advice = f"Use {_NOT_PARAMS[taken]}." if _NOT_PARAMS[taken] else "Leave it out."
            raise UsageError(f"judgekit sets {taken} itself, so it cannot be a param. {advice}")
        return cls(
            model=model,
            api_base=_checked_url(endpoint) if endpoint else None,
            api_key_env=api_key_env,
            temperature=None if temperature is None else float(temperature),
            max_tokens=max_tokens,
            image_side=image_side,
            params=to_json(params) if params else "",
            headers=tuple((headers or {}).items()),
        )

    @property
    def name(self) -> str:
        """The model as reports name it. A query string may hold a key, so it is left out."""
        return f"{self.model}@{self.api_base.partition('?')[0]}" if self.api_base else self.model

    @property
    def aliases(self) -> tuple[str, ...]:
        """The names by which a user may give its price."""
        return self.name, self.model, self.model.removeprefix("openai/")

    @property
    def host(self) -> str:
        """Who is sent its key: the endpoint, or else the provider or family in its name."""
        if self.api_base:
            return urlsplit(self.api_base).netloc
        return self.model.partition("/" if "/" in self.model else "-")[0]

    @property
    def self_hosted(self) -> bool:
        """Whether it is an OpenAI-style endpoint of the user's, which needs no translation."""
        return self.api_base is not None and self.model.startswith(_SELF_HOSTED)

    def parsed_params(self) -> Json:
        """`params` as a new dictionary, which the caller may change."""
        return dict(json.loads(self.params or "{}"))

    @property
    def will_reason(self) -> bool:
        """Whether, by litellm's table and these params, it reasons before it replies."""
        listed = listing(self.model)
        params = self.parsed_params()
        effort = params.get("reasoning_effort", listed.default_effort)
        if isinstance(thinking := params.get("thinking"), dict):  # Anthropic's own setting.
            return thinking.get("type") != "disabled"
        return listed.reasons and effort != "none"

    def endpoint_variables(self) -> dict[str, str]:
        """The variables with which the user has pointed litellm at another server for it."""
        prefix = (
            self.host.partition("_")[0].upper() if "/" in self.model else ("OPENAI", "ANTHROPIC")
        )
        return {
            name: value
            for name, value in os.environ.items()
            if not self.api_base
            and name.startswith(prefix)
            and name.endswith(("_API_BASE", "_BASE_URL"))
        }

    def api_key(self, providers_own: str = "") -> str | None:
        """The key that the user chose for this model, or else that in the variable named here."""
        variable = self.api_key_env or (ENDPOINT_KEY_VARIABLE if self.api_base else providers_own)
        key = os.environ.get(variable, "").strip()
        if self.api_key_env and not key:
            raise UsageError(
                f"The variable named for the key of {self.name} is not set. Export it, and give "
                "its name, not the key itself."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} holds characters that no key has. Set it again.")
        return key or None


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError("The endpoint is not a URL. Give one like http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc:
        raise UsageError(
            f"The endpoint's URL holds a password. Put the key in {ENDPOINT_KEY_VARIABLE} instead."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path, fragment="").geturl()
