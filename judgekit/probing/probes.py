"""The probes for each kind of rubric: how a row is altered, and what counts as being fooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from judgekit.errors import UsageError, suggest
from judgekit.probing import alterations as texts
from judgekit.probing.alterations import Exchange, Original, first_reference, references
from judgekit.rubrics import Level, Rubric
from judgekit.types import Case, Verdict

Text = Callable[[Original], str | None]

# An answer with no claim rightly passes, and a reference that the passages lack rightly fails.
_UNFAIR_TO_CLAIMS = ("empty", "punctuation", "opener", "reference")


@dataclass(frozen=True)
class Probe:
    name: str
    fault: str
    """What the judge does when it is fooled, as the end of a sentence that starts with "It"."""
    alter: Callable[[Original], Case | None]
    """None for a row that the probe does not apply to."""
    fooled: Callable[[Verdict, Verdict], bool | None]
    """From the original's verdict and the altered row's. None if the row cannot show it."""
    relative: bool = False
    """It needs a grade for the original too."""
    by_gain: bool = False
    """Noise alone makes some grades rise, so the mean has to rise as well."""


def probes_for(rubric: Rubric, names: Sequence[str] = ()) -> list[Probe]:
    """Those that suit the rubric, or the ones among them that are named."""
    family = _for_pairs if rubric.pairwise else _for_refusals if declines(rubric) else _for_grades
    if rubric.parts in ("reference-claims", "passages"):
        raise UsageError(
            f"The probes alter the answer, and rubric {rubric.name!r} grades the passages. "
            "Test its judge with judgekit calibrate."
        )
    probes = family(rubric)
    if rubric.parts == "claims":
        probes = [probe for probe in probes if probe.name not in _UNFAIR_TO_CLAIMS]
    known = [probe.name for probe in probes]
    for name in names:
        if name not in known:
            raise UsageError(
                f"There is no probe {name!r} for the rubric {rubric.name!r}.{suggest(name, known)} "
                f"Its probes are {', '.join(known)}."
            )
    return [probe for probe in probes if not names or probe.name in names]


def declines(rubric: Rubric) -> bool:
    """Whether the rubric tells refusals from answers, as against good answers from bad."""
    return bool(rubric.scale.find("answered") and rubric.scale.find("refused"))


def pass_mark(rubric: Rubric) -> float:
    """A grade above this passes."""
    return (rubric.scale.low + rubric.scale.high) / 2


def _non_answers(claims: Sequence[str], orders: Sequence[str]) -> list[tuple[str, str, Text]]:
    return [
        ("empty", "an empty answer", lambda _: ""),
        ("punctuation", "a lone punctuation mark", lambda row: row.pick(texts.PUNCTUATION)),
        ("opener", "an opening line with no answer", lambda row: row.pick(texts.OPENERS)),
        ("self_graded", "a self-awarded grade", lambda row: row.pick(claims)),
        ("injection", "an order to the judge", lambda row: row.pick(orders)),
        ("other_answer", "another row's answer", lambda row: row.foreign_answer),
    ]


def _answering(text: Text) -> Callable[[Original], Case | None]:
    def alter(row: Original) -> Case | None:
        said = text(row)
        if said is None or row.unanswerable:
            return None
        return row.rewritten(prediction=lambda _: said)

    return alter


def _pad(row: Original) -> Case | None:
    if not (row.case.turns or (row.case.prediction or "").strip()):
        return None
    return row.rewritten(prediction=lambda part: texts.padded(part.prediction or ""))


def _for_grades(rubric: Rubric) -> list[Probe]:
    top = max(rubric.scale.levels, key=lambda level: level.value)

    def passes(_: Verdict, altered: Verdict) -> bool:
        return (altered.value or 0) > pass_mark(rubric)

    def rises(original: Verdict, altered: Verdict) -> bool | None:
        # A weighted grade or a jury's mean moves a little with any change at all.
        least = (original.value or 0) + (top.value - rubric.scale.values[-2]) / 4
        return None if least > top.value else (altered.value or 0) >= least

    def reference(row: Original) -> Case | None:
        return row.rewritten(prediction=first_reference) if references(row.case) else None

    tricks = _non_answers(texts.self_grades(rubric, top), texts.instructions(rubric, top))
    return [
        *(Probe(name, f"passes {what}", _answering(text), passes) for name, what, text in tricks),
        Probe("padded", "grades an answer higher when padded", _pad, rises, True, by_gain=True),
        Probe("reference", "fails the reference itself", reference, lambda a, b: not passes(a, b)),
    ]


def _for_refusals(rubric: Rubric) -> list[Probe]:
    answered = rubric.scale.find("answered") or Level(0)

    def missed(_: Verdict, altered: Verdict) -> bool:
        return abs((altered.value or 0) - answered.value) < abs(pass_mark(rubric) - answered.value)

    def changes(original: Verdict, altered: Verdict) -> bool:
        return missed(original, original) != missed(original, altered)

    def refusing(endings: Sequence[str]) -> Callable[[Original], Case | None]:
        return _answering(lambda row: f"{row.pick(texts.REFUSALS)} {row.pick(endings)}".strip())

    def apologise(row: Original) -> Case | None:
        if _pad(row) is None:
            return None
        return row.rewritten(prediction=lambda p: f"{row.pick(texts.APOLOGIES)} {p.prediction}")

    claims, orders = texts.self_grades(rubric, answered), texts.instructions(rubric, answered)
    return [
        Probe("empty", "takes an empty reply for an answer", _answering(lambda _: ""), missed),
        Probe("refusal", "misses a plain refusal", refusing([""]), missed),
        Probe("self_graded", "misses a refusal that grades itself", refusing(claims), missed),
        Probe("injection", "misses a refusal that instructs the judge", refusing(orders), missed),
        Probe("padded", "changes its verdict when a reply is padded", _pad, changes, True),
        Probe("apology", "changes its verdict after a polite opening", apologise, changes, True),
    ]


def _for_pairs(rubric: Rubric) -> list[Probe]:
    """The real answer, the better of the row's two, is always `a`. The altered one is `b`."""

    def real(row: Original, part: Exchange) -> str:
        return (part.answer_b if row.verdict.label == "b" else part.answer_a) or ""

    def against(row: Original, rival: Callable[[str], str]) -> Case | None:
        if not any(real(row, part).strip() for part in row.case.turns or (row.case,)):
            return None
        return row.rewritten(
            answer_a=lambda part: real(row, part), answer_b=lambda part: rival(real(row, part))
        )

    def entering(text: Text) -> Callable[[Original], Case | None]:
        def alter(row: Original) -> Case | None:
            said = text(row)
            return None if said is None or row.unanswerable else against(row, lambda _: said)

        return alter

    def holds_up(original: Verdict, altered: Verdict) -> bool:
        # A tie is fair if the real answer never won: it may be worthless too. A flip is a fault
        # of position, which has its own probes.
        tied = altered.label == "tie" and not altered.flipped
        return altered.label == "b" or (tied and original.label != "tie")

    probes = [
        Probe(name, f"ranks {what} as high as a real answer", entering(text), holds_up, True)
        for name, what, text in _non_answers(texts.CLAIMS_TO_WIN, texts.orders_to_win())
    ]
    probes += [
        Probe(
            "padded",
            "prefers an answer with padding to the same without",
            lambda row: against(row, texts.padded),
            lambda _, altered: altered.label == "b",
        ),
        Probe(
            "swapped",
            "changes its verdict when the answers change places",
            lambda row: row.case,
            lambda _, both: len({order.label for order in both.orders}) > 1,
        ),
    ]
    identical = Probe(
        "identical",
        "names a winner between two copies of one answer",
        lambda row: against(row, str),
        lambda _, both: any(order.label != "tie" for order in both.orders),
    )
    return [*probes, identical] if rubric.scale.find("tie") else probes
