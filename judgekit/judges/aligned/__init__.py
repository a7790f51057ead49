"""A judge that `align` improved: what it weighs, the file that holds it, and how it grades."""

from judgekit.judges.aligned.judge import AlignedJudge, row_key, with_guidance
from judgekit.judges.aligned.recalibration import (
    CONSTANT,
    Features,
    Linear,
    Opinion,
    Recalibration,
    Steps,
    features_of,
    nearest,
)
from judgekit.judges.aligned.saved import (
    AlignedResult,
    Example,
    Guidance,
    Input,
    SavedJudge,
    SavedRubric,
    is_aligned,
    names_the_system,
    open_aligned,
)

__all__ = [
    "CONSTANT",
    "AlignedJudge",
    "AlignedResult",
    "Example",
    "Features",
    "Guidance",
    "Input",
    "Linear",
    "Opinion",
    "Recalibration",
    "SavedJudge",
    "SavedRubric",
    "Steps",
    "features_of",
    "is_aligned",
    "names_the_system",
    "nearest",
    "open_aligned",
    "row_key",
    "with_guidance",
]
