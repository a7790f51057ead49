"""Judges: language models, the local classifier, rules, and judges that wrap judges."""

from judgekit.judges.factory import (
    SAVED_OPTIONS,
    JudgeChoice,
    adapted_rubric,
    aligned_rubric,
    build_judge,
    has_own_judge,
    is_function,
    is_llm,
    recorded_grades,
    refuse_shared_key,
    spec_of,
    with_own_code,
)
from judgekit.judges.protocol import Judge, code_digest_of, judge_name, revision, sees

__all__ = [
    "SAVED_OPTIONS",
    "Judge",
    "JudgeChoice",
    "adapted_rubric",
    "aligned_rubric",
    "build_judge",
    "code_digest_of",
    "has_own_judge",
    "is_function",
    "is_llm",
    "judge_name",
    "recorded_grades",
    "refuse_shared_key",
    "revision",
    "sees",
    "spec_of",
    "with_own_code",
]
