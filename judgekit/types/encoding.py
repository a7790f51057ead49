"""Bytes to text."""

import logging

from judgekit.errors import DataError

SAMPLE_BYTES = 16 * 2**20
# Left to choose among all the encodings that it knows, a detector misreads short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_OTHER_CODE_PAGES = (
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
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
    if encoding == "cp1252":
        _refuse_garbled(data, name)
    logging.getLogger("judgekit").warning(
        "%s is not UTF-8, and is read as %s.",
        name,
        "Windows-1252" if encoding == "cp1252" else encoding.upper(),
    )
    return encoding


def _refuse_garbled(data: bytes, name: str) -> None:
    """Stops at text that Windows-1252 would garble, since nearly any bytes decode as that."""
    import chardet

    if not data.decode(errors="ignore").isascii():  # Some of it is UTF-8.
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise undecodable(f"{name}, line {line}")
    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        include_encodings=("cp1252", *_OTHER_CODE_PAGES),
        compat_names=False,
    )
    western = max((g["confidence"] for g in guesses if g["encoding"] == "cp1252"), default=0)
    # A few accents fit many code pages about equally, so only a clear lead counts.
    if guesses[0]["confidence"] > max(0.05, 2 * western):
        raise DataError(
            f"{name} seems to be in the encoding {guesses[0]['encoding']}, which judgekit does "
            "not read. Save it as UTF-8."
        )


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
