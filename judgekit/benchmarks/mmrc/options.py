"""MMRC's settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from judgekit.benchmarks.memories.options import MemoryOptions

ARMS = {"off": ("plain",), "on": ("notes",), "both": ("plain", "notes")}
"""For each value of `notes`, the ways in which a question is asked. The first is the headline."""


@dataclass(frozen=True, kw_only=True)
class MMRCOptions(MemoryOptions):
    SELECTING = ("ability", "column", "skip_missing_images")
    GRADING = ("refusal_judge",)

    replay: Annotated[
        Literal["recorded", "generated"],
        "Send the recorded assistant turns, or have the tested model write its own.",
    ] = "recorded"
    images: Annotated[Literal["pixels", "captions"], "What the model gets of a picture."] = "pixels"
    notes: Annotated[
        Literal["off", "on", "both"], "on is --memory notes. both asks with and without."
    ] = "off"
    refusal_judge: Annotated[
        str | None, "Who tells refusals from answers, if not the free lexical judge."
    ] = None
    ability: Annotated[tuple[str, ...], "Ask only questions of this ability, such as IU."] = ()
    column: Annotated[tuple[str, ...], "FIELD=KEY: the key that holds a field in the data."] = ()
    skip_missing_images: Annotated[
        bool, "Leave out conversations that lack a picture, and go on."
    ] = False
