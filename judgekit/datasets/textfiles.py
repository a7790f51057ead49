"""Opening a text file in whatever encoding it was saved."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from judgekit.datasets import limits
from judgekit.errors import DataError
from judgekit.types.encoding import detect_encoding


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self._encoding = detect_encoding(iter(partial(file.read, 2**20), b""), str(path))
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from error

    def lines(self) -> Iterator[str]:
        """Each line with its own ending, whichever kind that is."""
        with self.path.open(encoding=self._encoding, newline="") as file:
            for number, line in enumerate(
                iter(partial(file.readline, limits.LINE_CHARACTERS), ""), 1
            ):
                if len(line) >= limits.LINE_CHARACTERS:
                    raise DataError(
                        f"{self.path}, line {number}: over {limits.LINE_CHARACTERS:,} characters."
                    )
                yield line

    def read(self) -> str:
        return self.path.read_text(encoding=self._encoding)
