"""LoCoMo's settings."""

import os
from dataclasses import dataclass
from typing import Annotated

from judgekit.benchmarks.memories.options import RecallOptions
from judgekit.core.declaring import Option


@dataclass(frozen=True, kw_only=True)
class LoCoMoOptions(RecallOptions):
    SELECTING = ("scenario", "subtask", "key_errors")

    key_errors: Annotated[
        str | os.PathLike[str] | None,
        Option("A list of wrong keys. The report adds figures without them.", "FILE"),
    ] = None
