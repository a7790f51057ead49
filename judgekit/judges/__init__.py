"""Judges: language models, the local classifier, rules, and judges that wrap judges."""

from judgekit.judges.choosing import ESCALATE_BELOW, JudgeChoice, JudgeOptions, build_judge, is_llm
from judgekit.judges.protocol import Judge, judge_name, revision, sees

__all__ = [
    "ESCALATE_BELOW",
    "Judge",
    "JudgeChoice",
    "JudgeOptions",
    "build_judge",
    "is_llm",
    "judge_name",
    "revision",
    "sees",
]
