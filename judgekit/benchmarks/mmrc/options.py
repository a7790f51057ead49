"""MMRC's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from judgekit.options import BenchmarkOptions


@dataclass(frozen=True, kw_only=True)
class MMRCOptions(BenchmarkOptions):
    SELECTING = ("ability", "column", "skip_missing_images")
    GRADING = ("refusal_judge",)

    replay: Annotated[
        Literal["recorded", "generated"],
        "Send the recorded assistant turns, or have the tested model write its own.",
    ] = "recorded"
    images: Annotated[Literal["pixels", "captions"], "What the model gets of a picture."] = "pixels"
    notes: Annotated[
        Literal["off", "on", "both"], "NOTE-TAKING. both asks each question with and without."
    ] = "off"
    note_model: Annotated[
        str | Callable[..., Any] | None, "Who takes the notes, if not the tested model."
    ] = None
    refusal_judge: Annotated[
        str | None, "Who tells refusals from answers, if not the free lexical judge."
    ] = None
    ability: Annotated[tuple[str, ...], "Ask only questions of this ability, such as IU."] = ()
    column: Annotated[tuple[str, ...], "FIELD=KEY: the key that holds a field in the data."] = ()
    skip_missing_images: Annotated[
        bool, "Leave out conversations that lack a picture, and go on."
    ] = False
