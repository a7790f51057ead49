"""Which model to call, where and how, and what litellm's table says about it."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from judgekit.errors import UsageError

ENDPOINT_KEY_VARIABLE = "JUDGEKIT_API_KEY"
_SELF_HOSTED = ("openai/", "hosted_vllm/")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """Everything that can change a model's reply. It names a key's variable, never a key."""

    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    """None asks for 0, and lets a model that refuses it use its own."""
    max_tokens: int | None = None
    image_side: int = 2048
    """Larger pictures are scaled down to this many pixels on the long side."""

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
    ) -> "ModelSpec":
        """Read a litellm model name, or `NAME@URL`. A URL in the name wins over `api_base`.

        >>> ModelSpec.parse("openai/llama@v2@http://127.0.0.1:8080/v1/").name
        'openai/llama@v2@http://127.0.0.1:8080/v1'
        """
        model, *url = re.split(r"@(?=https?://)", name.strip(), maxsplit=1)
        if not model:
            raise UsageError("The model's name is empty. Give a litellm name, such as gpt-5.")
        endpoint = url[0] if url else api_base
        if endpoint and "/" not in model:
            model = f"openai/{model}"
        if api_key_env is not None and "=" in api_key_env.strip("="):
            pairs = dict(pair.strip().rpartition("=")[::2] for pair in api_key_env.split(","))
            api_key_env = next((pairs[n] for n in (name.strip(), model) if n in pairs), None)
        if api_key_env is not None and not api_key_env.isidentifier():
            raise UsageError("Give the name of the variable that holds the key, not the key.")
        return cls(
            model=model,
            api_base=_endpoint(endpoint) if endpoint else None,
            api_key_env=api_key_env,
            temperature=None if temperature is None else float(temperature),
            max_tokens=max_tokens,
            image_side=image_side,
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

    def api_key(self) -> str | None:
        """The key that the user chose for this model. None leaves a provider to find its own."""
        variable = self.api_key_env or (ENDPOINT_KEY_VARIABLE if self.api_base else "")
        key = os.environ.get(variable, "").strip()
        if self.api_key_env and not key:
            raise UsageError(
                f"The variable named for the key of {self.name} is not set. Export it, and give "
                "its name, not the key itself."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} holds characters that no key has. Set it again.")
        return key or None


def _endpoint(url: str) -> str:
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


class Price(NamedTuple):
    """Dollars per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


class Listing(NamedTuple):
    price: Price | None = None
    sees: bool | None = None
    reasons: bool = False
    max_output_tokens: int | None = None


@cache
def listing(model: str) -> Listing:
    """The table's entry for a model; every fact is unknown for one that it lacks."""
    provider, _, name = model.partition("/")
    table = _table()
    if model in table:
        return table[model][1]
    listed_under, entry = table.get(name, ("", Listing()))
    return entry if listed_under.startswith(provider) else Listing()


@cache
def _table() -> dict[str, tuple[str, Listing]]:
    """Read as a file, because importing litellm takes seconds."""
    spec = find_spec("litellm")
    try:
        folder = Path(spec.origin if spec and spec.origin else "").parent
        entries = json.loads((folder / "model_prices_and_context_window_backup.json").read_bytes())
    except (OSError, ValueError):
        return {}
    table = {}
    for name, entry in entries.items():
        rates = entry.get("input_cost_per_token"), entry.get("output_cost_per_token", 0)
        priced = all(isinstance(rate, int | float) for rate in rates)
        limit = entry.get("max_output_tokens")
        provider = str(entry.get("litellm_provider", ""))
        table[name] = (
            provider,
            Listing(
                price=Price(rates[0] * 1e6, rates[1] * 1e6) if priced else None,
                sees=bool(entry.get("supports_vision")),
                reasons=bool(entry.get("supports_reasoning")),
                max_output_tokens=limit if isinstance(limit, int) else None,
            ),
        )
    return table
