"""Jobs, the executors that run them, and the store that keeps their records."""

from judgekit.runs.execution import Job, execute, run_sync
from judgekit.runs.store import Record, RunStore

__all__ = ["Job", "Record", "RunStore", "execute", "run_sync"]
