"""Mem-Gallery's settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from judgekit.benchmarks.memories.options import RecallOptions
from judgekit.core.options import Count


@dataclass(frozen=True, kw_only=True)
class MemGalleryOptions(RecallOptions):
    SELECTING = ("scenario", "subtask")
    GRADING = ("refusal_judge",)

    images: Annotated[
        Literal["auto", "captions", "pixels", "captions-only"],
        "How recalled pictures are shown. auto means pixels for a multimodal memory.",
    ] = "auto"
    max_images: Annotated[
        Count, "Recalled pictures to send as pixels; the rest go as captions."
    ] = 20
    image_tokens: Annotated[Count, "What a picture counts for in --context-tokens."] = 576
    captioner: Annotated[
        str | object | None, "Who captions a picture that has no caption, if not the tested model."
    ] = None
    refusal_hint: Annotated[
        Literal["unanswerable", "all", "none"],
        "Which questions are told that they may be answered 'Not mentioned.'",
    ] = "unanswerable"
    refusal_judge: Annotated[
        str | None, "Who tells refusals from answers, if not the free lexical judge."
    ] = None
