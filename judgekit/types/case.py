"""What a judge is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from judgekit.types.image import Image
from judgekit.types.json import digest


@dataclass(frozen=True, slots=True)
class Message:
    """One chat message: text and pictures, in order."""

    role: str
    parts: tuple[str | Image, ...]

    @classmethod
    def of(cls, role: str, *parts: str | Image) -> "Message":
        return cls(role, parts)

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(part for part in self.parts if isinstance(part, Image))

    @property
    def identity(self) -> list[object]:
        """The message as JSON for hashing, with each picture as its digest."""
        return [self.role, *(p if isinstance(p, str) else [p.digest] for p in self.parts)]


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

    id: str = ""
    question: str | None = None
    prediction: str | None = None
    references: tuple[str, ...] = ()
    """Acceptable answers: matching any one of them is enough."""
    answer_a: str | None = None
    answer_b: str | None = None
    ability: str | None = None
    focus_points: tuple[str, ...] = ()
    context: str | None = None
    """Background for the judge alone, such as a passage or a description of the image."""
    history: tuple[Message, ...] = ()
    images: tuple[Image, ...] = ()
    turns: tuple[Turn, ...] = ()
    extra: Mapping[str, object] = field(default_factory=dict)
    """Further JSON values that the rubric asks for by name."""

    @property
    def reference(self) -> str | None:
        """The acceptable answers as one text, a line each."""
        return "\n".join(self.references) or None

    @property
    def all_images(self) -> tuple[Image, ...]:
        return (*(image for message in self.history for image in message.images), *self.images)

    @property
    def fingerprint(self) -> str:
        """A hash of everything that a judge can see. The id is left out."""
        content = {
            "question": self.question,
            "prediction": self.prediction,
            "references": self.references,
            "answer_a": self.answer_a,
            "answer_b": self.answer_b,
            "ability": self.ability,
            "focus_points": self.focus_points,
            "context": self.context,
            "history": [message.identity for message in self.history],
            "images": [image.digest for image in self.images],
            "turns": [[getattr(turn, name) for name in Turn.__slots__] for turn in self.turns],
            "extra": dict(self.extra),
        }
        # Empty fields are dropped, so that adding a field does not make recordings stale.
        return digest({name: value for name, value in content.items() if value})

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
