"""Models' names for a reader, who needs an address only to tell two of them apart."""

import re
from collections import defaultdict
from collections.abc import Iterable

_ADDRESSED = re.compile(
    r"""(?P<setting>--[\w-]+ |[="'])?"""
    r"""(?<![\w./:+-])(?P<name>[\w./:+-]+)@(?P<address>https?://[^\s,;)"'`]*[\w/])"""
)


class ShortNames:
    """Leaves out the address of each model that the given texts name at one address only.

    >>> short = ShortNames(["a@http://one/v1 beats b@http://one/v1 and b@http://two/v1."])
    >>> short("a@http://one/v1 beats b@http://two/v1. Use --judge a@http://one/v1.")
    'a beats b@http://two/v1. Use --judge a@http://one/v1.'
    """

    def __init__(self, texts: Iterable[str]) -> None:
        texts = list(texts)
        found: dict[str, set[str]] = defaultdict(set)
        for text in texts:
            if "@http" in text:
                for match in _ADDRESSED.finditer(text):
                    found[match["name"]].add(match["address"])
        self.addresses: dict[str, str] = {}
        """By name, those that are left out."""
        for name, addresses in found.items():
            # The same model may also be there with no address, at its provider's own.
            if len(addresses) == 1 and name not in texts:
                self.addresses[name] = addresses.pop()

    def __call__(self, text: str) -> str:
        return _ADDRESSED.sub(self._shorten, text) if "@http" in text else text

    def _shorten(self, match: re.Match[str]) -> str:
        # A setting is there to be copied, so it stays whole.
        if match["setting"] or self.addresses.get(match["name"]) != match["address"]:
            return match[0]
        return match["name"]
