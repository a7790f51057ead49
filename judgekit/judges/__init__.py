"""Judges: language models, the local classifier, rules, and judges that wrap judges."""

from judgekit.judges.factory import (
    JudgeChoice,
    build_judge,
    is_function,
    is_llm,
    refuse_shared_key,
    with_own_code,
)
from judgekit.judges.protocol import Judge, judge_name, revision, sees

__all__ = [
    "Judge",
    "JudgeChoice",
    "build_judge",
    "is_function",
    "is_llm",
    "judge_name",
    "refuse_shared_key",
    "revision",
    "sees",
    "with_own_code",
]
