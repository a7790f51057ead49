"""The texts inside a value that is made of dicts and lists, as JSON and TOML are."""

from collections.abc import Callable, Iterator
from typing import Any


def map_texts(change: Callable[[str], object], value: Any) -> Any:
    """A copy with each text changed. Keys stay as they are.

    >>> map_texts(str.upper, {"a": ["b", 1]})
    {'a': ['B', 1]}
    """
    if isinstance(value, dict):
        return {key: map_texts(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def texts_in(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a value, after the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for own_key, item in value.items():
            yield from texts_in(item, own_key)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, key)
