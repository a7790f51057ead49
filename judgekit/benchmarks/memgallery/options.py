"""Mem-Gallery's settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from judgekit.options import BenchmarkOptions, Count


@dataclass(frozen=True, kw_only=True)
class MemGalleryOptions(BenchmarkOptions):
    SELECTING = ("scenario", "subtask")
    GRADING = ("refusal_judge",)

    memory: Annotated[
        str | object, "full, fifo, bm25, dense, notes, or your own class as module:Name."
    ] = "full"
    images: Annotated[
        Literal["captions", "pixels", "captions-only"],
        "How recalled pictures are shown. captions-only also captions the question's picture.",
    ] = "captions"
    top_k: Annotated[Count, "Rounds to recall, and the k of recall@k."] = 10
    context_tokens: Annotated[
        Count | None, "Drop the lowest-ranked or oldest recalled rounds beyond about this size."
    ] = None
    max_images: Annotated[
        Count, "Recalled pictures to send as pixels; the rest go as captions."
    ] = 20
    embedder: Annotated[
        str | None, "A litellm embedding model for the dense memory, in place of MiniLM."
    ] = None
    note_model: Annotated[
        str | object | None, "Who writes the notes memory, if not the tested model."
    ] = None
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
    scenario: Annotated[tuple[str, ...], "Run only this scenario, named as its file is."] = ()
    subtask: Annotated[tuple[str, ...], "Run only this subtask, such as VS."] = ()
