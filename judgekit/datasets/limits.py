"""The largest inputs that are read. Each is far above real use, and stops a runaway file early."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from judgekit.core.errors import DataError

CELL_CHARACTERS = 10_000_000
LINE_CHARACTERS = 100_000_000
JSON_FILE_BYTES = 1_000_000_000
NESTING = 64
COLUMNS = 16_384
WORKBOOK_BYTES = 1_000_000_000
IMAGE_BYTES = 100_000_000
IMAGE_PIXELS = 80_000_000
MISSING_SAMPLES = 200_000

# A small file can stand for a great deal of data, by compression or by naming one attachment many
# times. These limits grow with the file's size on disk, so that a real large file is still read.


class Growing(NamedTuple):
    """A limit that is `base` for an empty file, and `per_byte` more for each byte on disk."""

    unit: str
    base: int
    per_byte: int


UNPACKED_VALUES = Growing("JSON values", 2_000_000, 30)
UNPACKED_LOG = Growing("bytes", 500_000_000, 1_000)
UNPACKED_WORKBOOK = Growing("bytes", 50_000_000, 100)
REPEATED_TEXT = Growing("characters of attachments and shared texts", 50_000_000, 50)


class Allowance:
    """Counts what one reading of a file expands to, and refuses the file once that is too much."""

    def __init__(self, limit: Growing, path: Path | None) -> None:
        self._limit = limit
        self._path = path
        self._used = 0

    def use(self, amount: int) -> None:
        self._used += amount
        if self._path is None or self._used <= self._limit.base:
            return
        size = self._path.stat().st_size
        most = self._limit.base + self._limit.per_byte * size
        if self._used > most:
            raise DataError(
                f"{self._path} expands to over {most:,} {self._limit.unit}, which is the limit "
                f"for a file of {size:,} bytes. If the data is real, save it written out in "
                "full and uncompressed, as JSON Lines."
            )

    def use_json(self, pieces: Iterable[str]) -> None:
        """Counts the values in JSON text without parsing it, which is what would fill memory."""
        in_text = False
        backslash = ""
        for piece in pieces:
            # With the escapes gone, every quote opens or closes a text.
            unescaped = (backslash + piece).replace("\\\\", "").replace('\\"', "")
            backslash = "\\" if unescaped.endswith("\\") else ""
            parts = unescaped.split('"')
            outside = "".join(parts[1::2] if in_text else parts[::2])
            if len(parts) % 2 == 0:
                in_text = not in_text
            self.use(outside.count(",") + outside.count("{") + outside.count("["))
