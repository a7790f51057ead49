"""Reading what is left of a damaged cache, page by page.

SQLite gives up at the first bad page, and cannot reach the good ones below it. Python's sqlite3
has no `.recover`, so this reads the file format itself, as far as a WITHOUT ROWID table of three
texts needs it.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_PAGE = 4096
"""SQLite's default, which the cache never changes. The header that states it may be damaged."""
_HEADER_BYTES = {0x02: 12, 0x0A: 8}
"""By the type of page: interior and leaf. Both hold rows."""
_MOST_LOCAL, _LEAST_LOCAL = ((_PAGE - 12) * share // 255 - 23 for share in (64, 32))


def readable_rows(path: Path) -> Iterator[tuple[str, str, str]]:
    """The key, model and entry of every row that is still whole."""
    with path.open("rb") as file:
        for number in range(2, path.stat().st_size // _PAGE + 1):
            page = _page(file, number)
            if (header := _HEADER_BYTES.get(page[0])) is None:
                continue
            for pointer in range(header, min(header + 2 * int.from_bytes(page[3:5]), _PAGE), 2):
                # On an interior page, a cell begins with the number of its child.
                cell = int.from_bytes(page[pointer : pointer + 2]) + header - 8
                with suppress(ValueError, IndexError):
                    key, model, entry = _texts(_record(file, page, cell))
                    json.loads(entry)
                    yield key, model, entry


def _page(file: BinaryIO, number: int) -> bytes:
    file.seek((number - 1) * _PAGE)
    return file.read(_PAGE)


def _record(file: BinaryIO, page: bytes, at: int) -> bytes:
    """A cell's bytes. A long one goes on in a chain of overflow pages."""
    size, at = _varint(page, at)
    if size <= _MOST_LOCAL:
        return page[at : at + size]
    local = _LEAST_LOCAL + (size - _LEAST_LOCAL) % (_PAGE - 4)
    end = at + (local if local <= _MOST_LOCAL else _LEAST_LOCAL)
    record, following, seen = bytearray(page[at:end]), int.from_bytes(page[end : end + 4]), {0}
    while len(record) < size and following not in seen:
        seen.add(following)
        overflow = _page(file, following)
        record += overflow[4:]
        following = int.from_bytes(overflow[:4])
    return bytes(record[:size])


def _texts(record: bytes) -> Iterator[str]:
    header, at = _varint(record, 0)
    start = header
    while at < header:
        kind, at = _varint(record, at)
        end = start + (kind - 13) // 2
        if kind < 13 or kind % 2 == 0 or end > len(record):
            raise ValueError("not a whole text")
        yield record[start:end].decode()
        start = end


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts here, and where the next thing does."""
    value = 0
    while data[at] & 0x80:
        value, at = value << 7 | data[at] & 0x7F, at + 1
    return value << 7 | data[at], at + 1
