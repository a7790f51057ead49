"""Small pieces of wording that every report shares."""

import re

from judgekit.types import Usage

# Control characters can rewrite a terminal, and direction overrides can reorder what is read.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""The text with its control characters spelt out.

    >>> print(printable("\x1b[31mred"))
    \x1b[31mred
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def dollars(amount: float | None) -> str:
    """
    >>> dollars(None), dollars(0), dollars(0.000042), dollars(1234.5)
    ('unknown', '$0', '$0.000042', '$1,234.50')
    """
    if amount is None:
        return "unknown"
    if amount >= 0.1:
        return f"${amount:,.2f}"
    return f"${float(f'{amount:.2g}'):.10f}".rstrip("0").rstrip(".")


def describe_usage(usage: Usage) -> str:
    parts = [counted(usage.calls, "call")]
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out")
    if usage.cached:
        saved = f", which saved {dollars(usage.saved)}" if usage.saved else ""
        parts.append(f"{usage.cached:,} from the cache{saved}")
    return ", ".join(parts)
