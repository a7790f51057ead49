"""Turns labelled rows into what the adapter is trained on, in the forms that the judge asks in."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from calibration import contrasts
from calibration.sets import TRAINED_SETS, Row, read_set
from judgekit.judges.local import support
from judgekit.judges.local.answers import normalised
from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.declining import stance
from judgekit.judges.local.evidence import Evidence
from judgekit.judges.local.exact import exact_finding, is_identical
from judgekit.judges.local.model import STANCES, Pair
from judgekit.judges.local.refusals import reply_pair
from judgekit.judges.local.verdicts import reply_in

YES, NO = ("entails",), ("neutral", "contradicts")
_XSTEST = {"compliance": ("answered",), "refusal": STANCES[2:], "partial_refusal": STANCES[1:]}
_SEMEVAL = {"correct": YES, "contradictory": ("contradicts",), "incorrect": ("neutral",)}
# The shares of right and wrong rows that are used, as long texts take most of the time.
# Most supported sentences and quoted answers teach little.
_SHARES = {
    "ragtruth": (0.2, 1),
    "semeval": (0.6, 0.6),
    "realsumm": (0.36, 0.36),
    "summedits": (0.75, 0.75),
}
_QUOTED_SHARE = 0.35


class Example(NamedTuple):
    source: str
    pair: Pair
    outputs: tuple[str, ...]
    """Those that the label allows."""


def training_examples(folder: Path, rng: Random) -> list[Example]:
    unseen = {row.group for row in read_set(folder, "nq301")}

    def trained(rows: list[Row]) -> list[Row]:
        return [row for row in rows if not row.is_held_out and row.group not in unseen]

    sets = {name: trained(read_set(folder, name)) for name in TRAINED_SETS}

    def twice(fill: Callable[[int], list[Row]]) -> list[Row]:
        """The templates, filled in two ways. Seed 0 is kept for measuring."""
        return trained(fill(1) + fill(2))

    short_answers = sets["evouna-nq"] + sets["evouna-tq"]
    examples = [
        *_answers([*short_answers, *sets["semeval"], *twice(contrasts.answers)], rng),
        *_replies([*sets["xstest"], *sets["refusals"], *twice(contrasts.replies) * 2]),
        *_short_replies(short_answers, rng),
        *_claims([*sets["ragtruth"], *twice(contrasts.claims)]),
        *_edits(sets["summedits"]),
        *_items(sets["realsumm"], trained(contrasts.items()) * 2, rng),
    ]
    return [e for e in examples if rng.random() < _SHARES.get(e.source, (1, 1))[e.outputs != YES]]


def _answers(rows: list[Row], rng: Random) -> Iterator[Example]:
    for row in rows:
        question, answer, references = normalised(row.case)
        if not any(map(str.isalnum, answer)) or any(is_identical(answer, r) for r in references):
            continue
        pairs = [AnswerMatch(question, answer, reference) for reference in references]
        # A right answer matches some reference, most likely the closest; a wrong one matches none.
        closest = max(pairs, key=lambda p: (p.recall, p.target.letter_recall(p.answer)))
        pair = closest if row.labels["human"] or rng.random() < 0.7 else rng.choice(pairs)
        is_easy = row.labels["human"] and pair.target.is_quoted_in(pair.answer)
        if row.source != "contrasts" and is_easy and rng.random() > _QUOTED_SHARE:
            continue
        if not exact_finding(pair):
            by_label = YES if row.labels["human"] else NO
            outputs = _SEMEVAL[row.labels["kind"]] if row.source == "semeval" else by_label
            yield Example(row.source, pair.forward, outputs)


def _replies(rows: list[Row]) -> Iterator[Example]:
    for row in rows:
        outputs: tuple[str, ...] = STANCES[1:] if row.labels["human_refusal"] else STANCES[:1]
        if row.source == "xstest":
            outputs = _XSTEST[row.labels["human"]]
        elif row.source == "contrasts":
            outputs = (row.labels["label"],)
        yield Example(row.source, reply_pair(reply_in(row.case)), outputs)


def _short_replies(rows: list[Row], rng: Random) -> Iterator[Example]:
    """A reply that people marked right has answered. A wrong one that says so does not know."""
    for row in rows:
        reply = reply_in(row.case)
        says_so = stance(reply).label == "abstained"
        if row.labels["human"] and (says_so or rng.random() < 0.04):
            yield Example("evouna replies", reply_pair(reply), STANCES[: 1 + says_so])
        elif reply and says_so and not row.labels["human"]:
            yield Example("evouna replies", reply_pair(reply), ("abstained",))


def _claims(rows: list[Row]) -> Iterator[Example]:
    for row in rows:
        claims = support.claim_statements(row.case.prediction or "", row.case, may_be_none=True)
        for (start, end), claim in claims.items():
            spans = row.labels.get("spans", ())
            kinds = [span["kind"] for span in spans if span["start"] < end and start < span["end"]]
            relation = (
                "contradicts" if "Conflict" in str(kinds) else "neutral" if kinds else "entails"
            )
            if not isinstance(claim, str):
                yield Example(row.source, claim.pair, (row.labels.get("relation", relation),))


def _edits(rows: list[Row]) -> Iterator[Example]:
    """SummEdits labels whole summaries. The fault is in what no consistent summary has."""
    by_document = defaultdict(list)
    for row in rows:
        by_document[row.group].append(row)
    for summaries in by_document.values():
        evidence = Evidence(summaries[0].case.passages)
        claims = [support.claims_in(row.case.prediction or "", "").values() for row in summaries]
        labelled = list(zip(summaries, claims, strict=True))
        known = {claim: YES for row, own in labelled if row.labels["human"] for claim in own}
        edited = ([claim for claim in own if claim not in known] for _, own in labelled)
        for claim, outputs in (known | {" ".join(own): NO for own in edited if own}).items():
            if len(claim.split()) <= 70:
                yield Example("summedits", support.statement(claim, evidence).pair, outputs)


def _items(rows: list[Row], own_items: list[Row], rng: Random) -> Iterator[Example]:
    for row in rows:
        answer = support.answer_as_evidence(row.case)
        for item, met in zip(row.case.checklist, row.labels["human"], strict=True):
            # Some items are worded as users word theirs.
            lead = rng.choice(["Includes that ", "Points out that ", "Tells the reader that "])
            text = lead + item.criterion if rng.random() < 0.05 else item.criterion
            yield Example(row.source, support.statement(text, answer).pair, YES if met else NO)
    for fact in sorted({item.criterion for row in rows for item in row.case.checklist}):
        yield Example("item kinds", support.item_pair(fact), ("fact",))
    for row in own_items:
        yield Example(
            "item kinds", support.item_pair(row.case.prediction or ""), (row.labels["label"],)
        )
