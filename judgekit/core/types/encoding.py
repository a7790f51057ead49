"""Bytes to text."""

import logging

from judgekit.core.errors import DataError

SAMPLE_BYTES = 16 * 2**20
# Left to choose among all the encodings that it knows, a detector misreads short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)


def detect_encoding(data: bytes, name: str) -> str:
    """The codec for a file that starts with `data`, with a notice if it is not UTF-8."""
    import chardet

    encoding = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=SAMPLE_BYTES, compat_names=False
    )["encoding"]
    if encoding is None and b"\0" in data:
        raise DataError(f"{name} holds binary data or damaged text. Save it as UTF-8 text.")
    # chardet names no encoding for text with control codes, such as a terminal's colours.
    if encoding in (None, "ascii", "utf-8", "utf-8-sig"):
        return "utf-8-sig"
    if encoding == "cp1252" and not data.decode(errors="ignore").isascii():
        # Some of it is UTF-8, so either reading would garble the rest.
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise undecodable(f"{name}, line {line}")
    logging.getLogger("judgekit").warning(
        "%s is not UTF-8, and is read as %s. If its letters look wrong, save it as UTF-8.",
        name,
        "Windows-1252" if encoding == "cp1252" else encoding.upper(),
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
