"""Reading a judge's reply: every convention that judges use, and no guessing."""

from judgekit.judges.reading.reader import Reading, read_reply
from judgekit.judges.reading.weights import weighted_value

__all__ = ["Reading", "read_reply", "weighted_value"]
