"""What the page may ask of the server about labels."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from judgekit.core.options import ReviewOptions
from judgekit.core.types import Json
from judgekit.results.seen import NAMELESS, SeenRows
from judgekit.review_page.files import ReviewedFile
from judgekit.review_page.labeller import Labeller, Rater, Response, check_name


class RaterRequest(BaseModel):
    """What every request of the page says."""

    model_config = ConfigDict(extra="forbid")

    file: int = Field(0, ge=0)
    against: int | None = Field(None, ge=0)
    rater: str = ""


class LabelRequest(RaterRequest):
    action: Literal[
        "next", "answer", "note", "undo", "skipped", "settle", "rename", "remark", "correct"
    ] = "next"
    more: bool = False
    row: str = ""
    metric: str = ""
    label: int | float | str | list[int] | None = None
    note: str = ""
    skipped: bool = False
    question: str = ""
    same: bool = False
    former_name: str = ""


class Labelling:
    """The labellers of all the files, and what each rater has seen of them."""

    def __init__(self, files: list[ReviewedFile], options: ReviewOptions) -> None:
        if options.rater is not None:
            check_name(options.rater)
        self.labellers = [Labeller(file, options) for file in files]
        self._seen: dict[str, SeenRows] = {}

    def seen_by(self, name: str) -> SeenRows:
        key = name.strip().casefold() or NAMELESS
        if key not in self._seen:
            self._seen[key] = SeenRows(key)
        return self._seen[key]

    def note_naming(self, name: str) -> None:
        """Someone who browsed with no name has now given one."""
        self.seen_by(name).add(self.seen_by(NAMELESS).names)

    def act(self, asked: LabelRequest) -> Json:
        """Does what the rater asks, and returns their next task if they are labelling."""
        labeller = self.labellers[asked.file]
        rater = Rater(asked.rater.strip(), self.seen_by(asked.rater).names)
        response = Response(asked.row, asked.metric, asked.label, asked.note, asked.skipped)
        match asked.action:
            case "remark" | "correct":
                labeller.remark(rater, response, corrects=asked.action == "correct")
                return {}
            case "note":
                labeller.note(rater, response)
                return {}
            case "rename":
                check_name(rater.name)
                if asked.former_name == NAMELESS:
                    self.note_naming(rater.name)
                return {}
            case "answer":
                labeller.answer(rater, response)
            case "undo":
                labeller.undo(rater)
            case "skipped":
                labeller.return_to_skipped(rater)
            case "settle":
                labeller.settle(asked.metric, asked.question, same=asked.same)
        return labeller.next_task(rater, more=asked.more)
