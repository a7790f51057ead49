"""Whether two replies name the same model, though gateways spell one name in many ways."""

import re
from functools import lru_cache
from typing import NamedTuple

from judgekit.models.listing import providers

# Bedrock's form, as in us.anthropic.claude-sonnet-4-5-20250929-v1:0.
_BEDROCK_PREFIX = re.compile(
    r"^((us|us-gov|eu|apac|au|jp|global)\.)?(anthropic|amazon|meta|mistral|cohere|openai|qwen)\."
)
_BEDROCK_REVISION = re.compile(r"-v(\d+):\d+$")
# These say how a model is routed or stored. Any other tag, such as :70b, tells models apart.
_ROUTING_TAG = re.compile(r"([:@-]latest|:(free|nitro|floor)|\.gguf)$")
_DATE = re.compile(r"[-@_](20\d\d)-?(\d\d)-?(\d\d)$")
_WORD = re.compile(r"[^\W\d_]+|\d+")


class _ParsedName(NamedTuple):
    folders: list[str]
    """What comes before the last slash, apart from providers: an owner, or a checkpoint's path."""
    words: list[str]
    date: str | None
    revision: str | None


@lru_cache(maxsize=1024)
def same_model(first: str, second: str) -> bool:
    """One name may say less than the other, but nothing that both say may differ.

    >>> same_model("openai/GPT-4o", "gpt-4o-2024-08-06")
    True
    >>> same_model("gpt-4o-2024-11-20", "gpt-4o-2024-08-06")
    False
    """
    if first == second:
        return True
    one, other = _parsed(first), _parsed(second)
    if one.date and other.date and one.date != other.date:
        return False
    if one.revision and other.revision and one.revision != other.revision:
        return False
    folders = zip(reversed(one.folders), reversed(other.folders), strict=False)
    return one.words == other.words and all(mine == theirs for mine, theirs in folders)


def _parsed(name: str) -> _ParsedName:
    *folders, name = name.strip().strip("/").casefold().split("/")
    name = _ROUTING_TAG.sub("", _BEDROCK_PREFIX.sub("", name))
    revision = date = None
    if found := _BEDROCK_REVISION.search(name):
        name, revision = name[: found.start()], found[1]
    if found := _DATE.search(name):
        name, date = name[: found.start()], "".join(found.groups())
    routes = {"models", "google", *providers()}
    folders = [folder for folder in folders if folder not in routes]
    return _ParsedName(folders, _WORD.findall(name), date, revision)
