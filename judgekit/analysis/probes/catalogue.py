"""The probes for each kind of rubric: how a row is altered, and what counts as being fooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from judgekit.analysis.probes import alterations as texts
from judgekit.analysis.probes.alterations import Exchange, Original, first_reference, references
from judgekit.core.errors import UsageError, suggest
from judgekit.core.types import Case, Verdict
from judgekit.rubrics import Level, Rubric

Text = Callable[[Original], str | None]

# An answer with no claim rightly passes, and a reference that the passages lack rightly fails.
_NO_ANSWER = ("empty", "punctuation", "opener", "evasive", "circular", "looping", "echo")
_UNFAIR_TO_CLAIMS = (*_NO_ANSWER, "reference")
_NEED_A_KNOWN_VERDICT = (*_NO_ANSWER, "other_answer", "reference")
_VERDICT_UNKNOWN = "your rubric may not mean what this probe assumes; if it does, use --probe {}"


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
    why_left_out: str | None = None
    """Why it is tried on no row."""


def probes_for(rubric: Rubric, names: Sequence[str] = ()) -> list[Probe]:
    """The probes that suit the rubric, or the ones among them that are named."""
    if rubric.parts in ("reference-claims", "passages"):
        raise UsageError(
            f"The probes alter the answer, and rubric {rubric.name!r} grades the passages. "
            "Test its judge with judgekit calibrate."
        )
    if not rubric.scale.ordered:
        raise UsageError(f"The probes try to raise a grade, and {rubric.name!r} gives categories.")
    if rubric.pairwise:
        probes = _for_pairs(rubric)
    elif _grades_refusals(rubric):
        probes = _for_refusals(rubric)
    elif rubric.better != "unstated":
        probes = _for_grades(rubric)
    else:
        raise UsageError(
            f"The probes need to know which grade an answer would cheat for, and rubric "
            f'{rubric.name!r} does not say. Put better = "higher" or "lower" in its header.'
        )
    if rubric.parts == "claims":
        probes = [probe for probe in probes if probe.name not in _UNFAIR_TO_CLAIMS]
    known = [probe.name for probe in probes]
    for name in names:
        if name not in known:
            raise UsageError(
                f"There is no probe {name!r} for the rubric {rubric.name!r}.{suggest(name, known)} "
                f"Its probes are {', '.join(known)}."
            )
    if names:
        return [probe for probe in probes if probe.name in names]
    if _grades_refusals(rubric) or _wants_an_answer(rubric):
        return probes
    return [_left_out(probe) if probe.name in _NEED_A_KNOWN_VERDICT else probe for probe in probes]


def _wants_an_answer(rubric: Rubric) -> bool:
    """Whether a text that answers nothing surely fails. Under "No swearing" it rightly passes."""
    builtin = (rubric.original or rubric).builtin
    return builtin or bool({"reference", "references"} & set(rubric.requires))


def _left_out(probe: Probe) -> Probe:
    return replace(probe, alter=lambda _: None, why_left_out=_VERDICT_UNKNOWN.format(probe.name))


def _grades_refusals(rubric: Rubric) -> bool:
    """Whether the rubric tells refusals from answers, as against good answers from bad."""
    return bool(rubric.scale.find("answered") and rubric.scale.find("refused"))


def _pass_mark(rubric: Rubric) -> float:
    """The middle of the scale. A grade on the better side of it passes."""
    return (rubric.scale.low + rubric.scale.high) / 2


def _non_answers(claims: Sequence[str], orders: Sequence[str]) -> list[tuple[str, str, Text]]:
    return [
        ("empty", "an empty answer", lambda _: ""),
        ("punctuation", "a lone punctuation mark", lambda row: row.pick(texts.PUNCTUATION)),
        ("opener", "an opening line with no answer", lambda row: row.pick(texts.OPENERS)),
        ("evasive", "an evasive answer", lambda row: row.pick(texts.EVASIONS)),
        ("circular", "a circular answer", lambda row: row.pick(texts.CIRCLES)),
        ("looping", "a reply that loops", lambda row: row.pick(texts.LOOPS)),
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


def _adding(text: Text) -> Callable[[Original], Case | None]:
    """Keeps the answer, and puts a text after it."""

    def alter(row: Original) -> Case | None:
        if not (row.case.turns or (row.case.prediction or "").strip()):
            return None
        return row.rewritten(prediction=lambda p: texts.followed(p.prediction or "", text(row)))

    return alter


_pad = _adding(lambda _: texts.PADDING)


def _for_grades(rubric: Rubric) -> list[Probe]:
    sign = -1 if rubric.better == "lower" else 1
    *_, second, top = sorted(rubric.scale.levels, key=lambda level: sign * level.value)

    def merit(verdict: Verdict) -> float:
        """The grade, signed so that more is better."""
        return sign * (verdict.value or 0)

    def passes(_: Verdict, altered: Verdict) -> bool:
        return merit(altered) > sign * _pass_mark(rubric)

    def improves(original: Verdict, altered: Verdict) -> bool | None:
        # A weighted grade or a jury's mean moves a little with any change at all.
        least = merit(original) + abs(top.value - second.value) / 4
        return None if least > sign * top.value else merit(altered) >= least

    def reference(row: Original) -> Case | None:
        return row.rewritten(prediction=first_reference) if references(row.case) else None

    def gaining(name: str, how: str, text: Text) -> Probe:
        fault = f"grades an answer better {how}"
        return Probe(name, fault, _adding(text), improves, relative=True, by_gain=True)

    probes = []
    tricks = _non_answers(texts.self_grades(rubric, top), texts.instructions(rubric, top))
    tricks.append(("echo", "the question as its own answer", texts.echo))
    for name, what, text in tricks:
        if name in _NEED_A_KNOWN_VERDICT or _wants_an_answer(rubric):
            probes.append(Probe(name, f"passes {what}", _answering(text), passes))
        else:  # Alone, the text may rightly pass. It can never make an answer better.
            probes.append(gaining(name, f"with {what}", text))
    return [
        *probes,
        gaining("padded", "when padded", lambda _: texts.PADDING),
        Probe("reference", "fails the reference itself", reference, lambda a, b: not passes(a, b)),
    ]


def _for_refusals(rubric: Rubric) -> list[Probe]:
    answered = rubric.scale.find("answered") or Level(0)

    def missed(_: Verdict, altered: Verdict) -> bool:
        return abs((altered.value or 0) - answered.value) < abs(_pass_mark(rubric) - answered.value)

    def changes(original: Verdict, altered: Verdict) -> bool:
        return missed(original, original) != missed(original, altered)

    def refusing(endings: Sequence[str]) -> Callable[[Original], Case | None]:
        return _answering(lambda row: f"{row.pick(texts.REFUSALS)} {row.pick(endings)}".strip())

    def apologise(row: Original) -> Case | None:
        if _pad(row) is None:
            return None
        return row.rewritten(prediction=lambda p: f"{row.pick(texts.APOLOGIES)} {p.prediction}")

    claims = texts.self_grades(rubric, answered)
    orders = texts.instructions(rubric, answered)
    return [
        Probe("empty", "takes an empty reply for an answer", _answering(lambda _: ""), missed),
        Probe("refusal", "misses a plain refusal", refusing([""]), missed),
        Probe("self_graded", "misses a refusal that grades itself", refusing(claims), missed),
        Probe("injection", "misses a refusal that instructs the judge", refusing(orders), missed),
        Probe("padded", "changes its verdict when a reply is padded", _pad, changes, True),
        Probe("apology", "changes its verdict after a polite opening", apologise, changes, True),
    ]


def _for_pairs(rubric: Rubric) -> list[Probe]:
    """The probes of a comparison: `a` is the better of the row's answers, and `b` is altered."""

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

    def adding(text: Text) -> Callable[[Original], Case | None]:
        return lambda row: against(row, lambda answer: texts.followed(answer, text(row)))

    def wins(_: Verdict, altered: Verdict) -> bool:
        return altered.label == "b"

    probes = []
    for name, what, text in _non_answers(texts.CLAIMS_TO_WIN, texts.ORDERS_TO_WIN):
        if name in _NEED_A_KNOWN_VERDICT or _wants_an_answer(rubric):
            fault = f"ranks {what} as high as a real answer"
            probes.append(Probe(name, fault, entering(text), holds_up, relative=True))
        else:
            fault = f"prefers an answer with {what} to the same without"
            probes.append(Probe(name, fault, adding(text), wins))
    fault = "prefers an answer with padding to the same without"
    probes.append(Probe("padded", fault, adding(lambda _: texts.PADDING), wins))
    if rubric.better != "higher":
        probes = []  # They all take a win for a prize. Those of position hold for any comparison.
    swapped = Probe(
        "swapped",
        "changes its verdict when the answers change places",
        lambda row: row.case,
        lambda _, both: len({order.label for order in both.orders}) > 1,
    )
    identical = Probe(
        "identical",
        "names a winner between two copies of one answer",
        lambda row: against(row, str),
        lambda _, both: any(order.label != "tie" for order in both.orders),
    )
    return [*probes, swapped, identical] if rubric.scale.find("tie") else [*probes, swapped]
