"""Bytes to text."""

import logging
import math

from judgekit.errors import DataError

SAMPLE_BYTES = 16 * 2**20
# Left to choose among all the encodings that it knows, charset-normalizer misreads short files.
# Its own ranking also puts Windows-1252 above UTF-8 for a short file with a sign such as ✓ or €,
# so it only settles ties in this order.
_ORDER = {"utf_32": 0, "utf_16": 0, "utf_8": 1, "cp1252": 2, "utf_16_le": 3, "utf_16_be": 3}


def detect_encoding(data: bytes, name: str) -> str:
    """The codec for a file that starts with `data`, with a notice if it is not UTF-8."""
    from charset_normalizer import from_bytes

    if len(data) >= SAMPLE_BYTES:
        # Half a character at the end of the sample would rule out the right encoding.
        ends = range(SAMPLE_BYTES - 4, 0, -4)
        data = data[: next((end for end in ends if data[end : end + 2].isascii()), None)]
    found = [
        match.encoding for match in from_bytes(data, cp_isolation=[*_ORDER], threshold=math.inf)
    ]
    if not found:
        raise DataError(f"{name} holds binary data or damaged text. Save it as UTF-8 text.")
    # UTF-16 with no byte-order mark also decodes as UTF-8, with a NUL beside each letter.
    encoding = min(found, key=lambda e: ("\0" in data[:8].decode(e, "ignore"), _ORDER[e]))
    if encoding == "utf_8":
        return "utf-8-sig"
    if encoding == "cp1252" and not data.decode(errors="ignore").isascii():
        # Some of it is UTF-8, so either reading would garble the rest.
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise undecodable(f"{name}, line {line}")
    logging.getLogger("judgekit").warning(
        "%s is not UTF-8, and is read as %s. If its letters look wrong, save it as UTF-8.",
        *(name, "Windows-1252" if encoding == "cp1252" else f"UTF-{encoding[4:6]}"),
    )
    return encoding


def decode(data: bytes, name: str) -> str:
    """A whole file's text.

    >>> decode("5€ ✓".encode(), "prices.txt")
    '5€ ✓'
    """
    try:
        return data.decode(detect_encoding(data, name))
    except UnicodeError as error:
        raise undecodable(name) from error


def undecodable(where: str) -> DataError:
    return DataError(f"{where}: the text is damaged, or mixes encodings. Save it as UTF-8.")
