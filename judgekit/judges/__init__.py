"""Judges: language models, the local classifier, rules, and judges that wrap judges."""

from judgekit.judges.choosing import JudgeChoice, JudgeOptions, build_judge
from judgekit.judges.protocol import Judge, judge_name, sees

__all__ = ["Judge", "JudgeChoice", "JudgeOptions", "build_judge", "judge_name", "sees"]
