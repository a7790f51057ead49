"""Telling how a text file was saved."""

import codecs
from collections.abc import Iterable
from itertools import chain

from judgekit.errors import DataError

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def detect_encoding(chunks: Iterable[bytes], name: str) -> str:
    """The codec that decodes the whole file: a Unicode form, or else Windows-1252.

    A file that is partly UTF-8 is refused, since either reading would garble some of it.
    """
    rest = iter(chunks)
    head = next(rest, b"")
    encoding = next((codec for mark, codec in _MARKS if head.startswith(mark)), _unmarked(head))
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    line, damaged_line, has_unicode, fits_1252 = 1, 0, False, True
    try:
        for chunk in chain([head], rest, [None]):
            text = decoder.decode(chunk or b"", final=chunk is None)
            if text.count("\0") > max(8, len(text) / 100):
                raise DataError(f"{name} holds binary data, not text. Save it as UTF-8 text.")
            if not text.isascii():
                try:
                    text.encode()
                    has_unicode = True
                except UnicodeEncodeError as error:
                    damaged_line = damaged_line or line + text.count("\n", 0, error.start)
                    has_unicode |= not text.encode(errors="ignore").isascii()
                    fits_1252 &= "\ufffd" not in (chunk or b"").decode("cp1252", "replace")
            line += text.count("\n")
    except UnicodeDecodeError:
        damaged_line = line
    if not damaged_line:
        return encoding
    if encoding == "utf-8" and fits_1252 and not has_unicode:
        return "cp1252"
    raise DataError(
        f"{name}, line {damaged_line}: the text is damaged, or mixes encodings. Save it as UTF-8."
    )


def _unmarked(head: bytes) -> str:
    sample = head[:400]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 8 and min(even, odd) <= len(sample) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"
