"""Reading a judge's reply: every convention that judges use, and no guessing."""

from judgekit.judges.reading.logprobs import weighted_value
from judgekit.judges.reading.reader import Reading, read_reply

__all__ = ["Reading", "read_reply", "weighted_value"]
