"""The plain records that every layer shares. Only the standard library is imported."""

from judgekit.types.case import Case, Message, Turn
from judgekit.types.figure import Figure, Interval
from judgekit.types.image import Image
from judgekit.types.json import Json, digest, revised, to_json
from judgekit.types.verdict import Usage, Verdict

__all__ = [
    "Case",
    "Figure",
    "Image",
    "Interval",
    "Json",
    "Message",
    "Turn",
    "Usage",
    "Verdict",
    "digest",
    "revised",
    "to_json",
]
