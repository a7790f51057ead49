"""Jobs, the executors that run them, and the store that keeps their records."""

from judgekit.execution.consent import (
    confirm_spending,
    may_need_consent,
    require_consent,
)
from judgekit.execution.execution import Job, execute, run_sync
from judgekit.execution.store import Record, RunStore
from judgekit.models.scheduler import ASK_ABOVE

__all__ = [
    "ASK_ABOVE",
    "Job",
    "Record",
    "RunStore",
    "confirm_spending",
    "execute",
    "may_need_consent",
    "require_consent",
    "run_sync",
]
