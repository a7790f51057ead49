"""The judges that need no key: fitted heads over word features and an entailment model."""

from judgekit.judges.local.judge import LexicalJudge, LocalJudge

__all__ = ["LexicalJudge", "LocalJudge"]
