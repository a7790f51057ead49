"""What a judge is given.

Each field of a row is declared here, once. Its column's aliases, its keywords in Python and in
pytest, its place in a prompt, a report, a results file and a label sheet all follow from that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, NamedTuple, get_args

from judgekit.core.types.image import Image
from judgekit.core.types.json import digest
from judgekit.core.types.message import Citation, Message
from judgekit.core.types.verdict import Cause

GRADE_INPUT = "grade:"
SLICE_INPUT = "slice:"
"""These open the names, in a case's `extra`, of the columns that an aligned judge reads."""
PART_FIELDS = ("passages", "checklist")
"""A rubric with `parts` reads these item by item. Any other takes them as given, in `extra`."""


class CaseField(NamedTuple):
    keyword: str
    """Its name in `score`, which takes one value for each row."""
    kind: Literal["name", "answer", "text", "texts", "paragraphs", "chat", "images", "checklist"]
    """How a cell is read. `paragraphs` is one text, which may be given as a list."""
    aliases: str = ""
    """Other names of its column, with spaces between them."""
    heading: str | None = None
    """What reports call it, if they show it."""
    always_shown: bool = False
    """Whether every language model sees it, even if the rubric's template does not place it."""
    column: str = ""
    """Its name in files and in flags, if that is not its name in `Case`."""
    attribute: str = ""


class ChecklistItem(NamedTuple):
    criterion: str
    points: float = 1
    """What meeting it earns. Negative points mark a fault."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """One exchange of a conversation that is judged turn by turn."""

    question: str
    prediction: str | None = None
    reference: str | None = None
    answer_a: str | None = None
    answer_b: str | None = None
    supplied: bool = False
    """The answer was given to the model, not written by it, so this turn is not judged."""
    supplied_winner: str | None = None
    """The side, `a` or `b`, that the overall judge is told won a supplied turn."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    """One frozen input. Human labels are kept apart from it, so no template can see them."""

    id: Annotated[str, CaseField("ids", "name", "row_id case_id sample_id example_id uid")] = ""
    question: Annotated[
        str | None,
        CaseField(
            "questions",
            "text",
            "questions input inputs user_input prompt query instruction",
            "Question",
        ),
    ] = None
    prediction: Annotated[
        str | None,
        CaseField(
            "preds",
            "answer",
            "predictions pred output actual_output model_output response model_response completion "
            "answer model_answer system_answer student_answer generated_answer hypothesis "
            "candidate actual outputs responses generation generated_text",
            "Answer",
        ),
    ] = None
    answer_a: Annotated[
        str | None,
        CaseField(
            "a", "answer", "a output_a response_a prediction_a output_1 answer_1", "Answer a"
        ),
    ] = None
    answer_b: Annotated[
        str | None,
        CaseField(
            "b", "answer", "b output_b response_b prediction_b output_2 answer_2", "Answer b"
        ),
    ] = None
    references: Annotated[
        tuple[str, ...],
        CaseField(
            "refs",
            "texts",
            "references ref refs expected expected_output expected_answer expected_response gold "
            "gold_answer target ground_truth ideal reference_answer correct_answer desired_answer "
            "original_answer golden golden_answer golden_answers gold_answers ground_truths "
            "ground_truth_answer targets",
            "Reference",
            column="reference",
        ),
    ] = ()
    """Acceptable answers: matching any one of them is enough."""
    ability: Annotated[str | None, CaseField("abilities", "text")] = None
    focus_points: Annotated[
        tuple[str, ...], CaseField("focus_points", "texts", always_shown=True)
    ] = ()
    context: Annotated[
        str | None, CaseField("contexts", "paragraphs", "contexts", always_shown=True)
    ] = None
    """Background for the judge alone, such as a description of the image."""
    history: Annotated[
        tuple[Message, ...],
        CaseField("histories", "chat", "chat_history messages", always_shown=True),
    ] = ()
    images: Annotated[
        tuple[Image, ...], CaseField("images", "images", "image image_path", always_shown=True)
    ] = ()
    passages: Annotated[
        tuple[str, ...],
        CaseField(
            "passages",
            "texts",
            "retrieved_contexts retrieval_context documents",
            always_shown=True,
        ),
    ] = ()
    """The texts that the answer was written from."""
    checklist: Annotated[tuple[ChecklistItem, ...], CaseField("checklists", "checklist")] = ()
    steps: int = 0
    """How many messages at the end of the history came after the question, such as tool calls."""
    reply: Message | None = None
    """The answer's own message, if it holds more than the prediction: citations or tool calls."""
    turns: tuple[Turn, ...] = ()
    extra: Mapping[str, object] = field(default_factory=dict)
    """Further JSON values: those that the rubric asks for, or all for the user's own judge."""

    @property
    def reference(self) -> str | None:
        """The acceptable answers as one text, a line each."""
        return "\n".join(self.references) or None

    @property
    def citations(self) -> tuple[Citation, ...]:
        """The sources that the answer cites."""
        return self.reply.citations if self.reply else ()

    @property
    def messages(self) -> tuple[Message, ...]:
        """The whole conversation in order, with the question and the answer in their places."""
        before = len(self.history) - self.steps
        messages = list(self.history[:before])
        asked = [self.question] if self.question else []
        if asked or self.images:
            messages.append(Message.of("user", *asked, *self.images))
        messages += self.history[before:]
        if self.reply:
            messages.append(self.reply)
        elif self.prediction is not None:
            messages.append(Message.of("assistant", self.prediction))
        return tuple(messages)

    @property
    def all_images(self) -> tuple[Image, ...]:
        return (*(image for message in self.history for image in message.images), *self.images)

    @property
    def fingerprint(self) -> str:
        """A hash of everything that a judge can see. The id is left out."""
        content = {each.attribute: getattr(self, each.attribute) for each in CASE_FIELDS.values()}
        for name in self.extra.keys() & PART_FIELDS:
            del content[name]  # It is hashed as it was given.
        content |= {
            "steps": self.steps,
            "citations": self.citations,
            "history": [message.identity for message in self.history],
            "images": [image.digest for image in self.images],
            "turns": [[getattr(turn, name) for name in Turn.__slots__] for turn in self.turns],
            "extra": dict(self.extra),
        }
        # Empty fields are dropped, so that adding a field does not make recordings stale.
        return digest({name: value for name, value in content.items() if value})

    def texts(self) -> dict[str, str]:
        """By column, the texts that reports show. A conversation's turns are numbered in each."""

        def text(column: str) -> str:
            if self.turns and column in Turn.__slots__:
                said = enumerate((getattr(turn, column) for turn in self.turns), 1)
                return "\n".join(f"{number}. {each}" for number, each in said if each is not None)
            value = getattr(self, FIELDS[column].attribute) or ""
            return value if isinstance(value, str) else "\n".join(map(str, value))

        return {column: text(column) for column in HEADINGS}

    def swapped(self) -> "Case":
        """The same comparison with the two answers in each other's place."""
        other = {"a": "b", "b": "a"}
        turns = tuple(
            replace(
                turn,
                answer_a=turn.answer_b,
                answer_b=turn.answer_a,
                supplied_winner=other.get(turn.supplied_winner or ""),
            )
            for turn in self.turns
        )
        return replace(self, answer_a=self.answer_b, answer_b=self.answer_a, turns=turns)


def _declared(attribute: str, annotation: Any) -> CaseField:
    declaration: CaseField = get_args(annotation)[-1]
    return declaration._replace(column=declaration.column or attribute, attribute=attribute)


_DECLARED = [
    *(
        _declared(each.name, each.type)
        for each in fields(Case)
        if hasattr(each.type, "__metadata__")
    ),
    # These describe a row, and no judge sees them.
    CaseField("groups", "name", "group_id cluster", column="group"),
    CaseField("systems", "name", "model", column="system"),
]
FIELDS = {each.column: each for each in _DECLARED}
"""Every field of a row, by the name of its column."""
CASE_FIELDS = {column: each for column, each in FIELDS.items() if each.kind != "name"}
"""Those that a judge may see."""
ANSWER_FIELDS = tuple(column for column, each in FIELDS.items() if each.kind == "answer")
HEADINGS = {column: each.heading for column, each in FIELDS.items() if each.heading}


@dataclass(frozen=True, slots=True, kw_only=True)
class FailedCase(Case):
    """A row with no answer, or with one that cannot be shown. No judge is asked about it."""

    error: str
    cause: Cause = Cause.UPSTREAM

    @property
    def fingerprint(self) -> str:
        return digest(self.error, self.cause)
