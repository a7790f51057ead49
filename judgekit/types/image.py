"""A picture, known by its content."""

import hashlib
from functools import cached_property
from pathlib import Path

from judgekit.errors import DataError


class Image:
    """A picture in a file or in memory. A file is read when needed, so many can be held at once."""

    def __init__(self, source: Path | bytes, name: str | None = None) -> None:
        self._source = source
        self.name = name or (str(source) if isinstance(source, Path) else "an image")

    def read(self) -> bytes:
        if isinstance(self._source, bytes):
            return self._source
        try:
            return self._source.read_bytes()
        except OSError as error:
            raise DataError(f"Cannot read the image {self.name}: {error.strerror}.") from error

    @cached_property
    def digest(self) -> str:
        """A hash of the bytes: what caches and runs know the picture by."""
        return hashlib.sha256(self.read()).hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[type["Image"], tuple[bytes, str]]:
        # Another machine has no such file.
        return Image, (self.read(), self.name)

    def __repr__(self) -> str:
        return f"Image({self.name!r})"
