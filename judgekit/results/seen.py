"""What each rater has been shown, which decides whether a label of theirs is blind."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from judgekit.core.resources import cache_dir
from judgekit.core.types import digest

NAMELESS = "human"
"""Stands for whoever has given no name."""


class SeenRows:
    """The rows whose verdicts or labels a rater has seen, in any file and under any server.

    They are kept in the user's cache folder, so that browsing leaves nothing beside the results.
    """

    def __init__(self, rater: str) -> None:
        self._path: Path = cache_dir() / "review" / f"seen-{digest(rater.casefold())[:16]}.txt"
        self._names: set[str] = set()
        self._position = 0

    @property
    def names(self) -> set[str]:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._position)
            self._names.update(file.read().decode().split())
            self._position = file.tell()
        return self._names

    def add(self, names: Iterable[str]) -> None:
        if not (new := set(names) - self.names):
            return
        self._names |= new
        with suppress(OSError):  # Then this server still knows.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write("".join(f"{name}\n" for name in new))
