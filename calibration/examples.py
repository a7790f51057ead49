"""Turns labelled rows into what the adapter is trained on, in the forms that the judge asks in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from calibration import claim_contrasts, contrasts, non_answers
from calibration.sets import TRAINED_SETS, Row, read_set
from judgekit.judges.local import checklists, support
from judgekit.judges.local.answers import normalised
from judgekit.judges.local.claims import sentence_pair, sentences_in
from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.declining import stance
from judgekit.judges.local.evidence import Evidence
from judgekit.judges.local.exact import exact_finding, is_identical
from judgekit.judges.local.history import earlier_question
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
# RAGTruth does not mark the sentences that state nothing, but its models word them in few ways.
_FRAMING = re.compile(
    r"(?:sure|enjoy)!$|(?:I )?hope th|let me know|unable to answer"
    r"|(?:based on [^,]+, |sure[,!] )?here(?:'s| is| are) .*:$",
    re.IGNORECASE,
)


class Example(NamedTuple):
    source: str
    pair: Pair
    outputs: tuple[str, ...]
    """Those that the label allows."""


def training_examples(folder: Path, rng: Random, replay: float, *, foreign: bool) -> list[Example]:
    """The share `replay` of the plentiful examples, and all of those for rare faults."""
    unseen = {row.group for row in read_set(folder, "nq301")}

    def trained(rows: list[Row]) -> list[Row]:
        return [row for row in rows if not row.is_held_out and row.group not in unseen]

    sets = {name: trained(read_set(folder, name)) for name in TRAINED_SETS}

    def twice(fill: Callable[[int], list[Row]]) -> list[Row]:
        """The templates, filled in two ways. Seed 0 is kept for measuring."""
        return trained(fill(1) + fill(2))

    short_answers = sets["evouna-nq"] + sets["evouna-tq"]
    own_answers = twice(contrasts.answers)

    def some(rows: list[Row]) -> list[Row]:
        return [row for row in rows if rng.random() < replay]

    # SummEdits' summaries are labelled against each other, so they cannot be sampled first.
    edits = [example for example in _edits(sets["summedits"]) if rng.random() < replay]
    examples = [
        *_answers(some([*short_answers, *sets["semeval"], *own_answers]), rng),
        *_replies(some([*sets["xstest"], *sets["refusals"], *twice(contrasts.replies) * 2])),
        *_short_replies(some(short_answers), rng),
        *_claims(some(sets["ragtruth"])),
        *_own_claims(some(twice(contrasts.claims))),
        *edits,
    ]
    if not foreign:  # Checklists are graded in English alone.
        examples += _items(some(sets["realsumm"]), trained(contrasts.items()), rng)
    kept = [e for e in examples if rng.random() < _SHARES.get(e.source, (1, 1))[e.outputs != YES]]

    beliefs = trained(contrasts.beliefs())
    sums = trained(non_answers.sums(240, rng))
    questions = [
        *rng.sample(short_answers, round(1125 * replay)),
        *rng.sample(sets["semeval"], round(500 * replay)),
        *rng.sample(own_answers, round(750 * replay)),
        *beliefs * 3,
        *sums,
    ]
    emptied = non_answers.emptied(questions, "empty.txt", rng)
    own_claims = [
        *claim_contrasts.wrapped(rng),
        *claim_contrasts.framed(rng),
        *claim_contrasts.subjects(rng),
    ]
    kept += _answers([*emptied, *beliefs * 2, *sums, *trained([*contrasts.follow_ups(rng)])], rng)
    kept += _main_points([*beliefs * 3, *rng.sample(emptied, len(emptied) // 2)])
    kept += _own_claims(trained(own_claims))
    kept += _sentences(sets["ragtruth"], sets["summedits"], rng)
    if foreign:
        kept += _foreign(short_answers, rng)
    return kept


def _answers(rows: list[Row], rng: Random) -> Iterator[Example]:
    for row in rows:
        question, answer, references = normalised(row.case)
        if not any(map(str.isalnum, answer)) or any(is_identical(answer, r) for r in references):
            continue
        earlier = earlier_question(row.case)
        pairs = [AnswerMatch(question, answer, reference, earlier) for reference in references]
        # A right answer matches some reference, most likely the closest; a wrong one matches none.
        closest = max(pairs, key=lambda p: (p.recall, p.target.letter_recall(p.answer)))
        pair = closest if row.labels["human"] or rng.random() < 0.7 else rng.choice(pairs)
        is_easy = row.labels["human"] and pair.target.is_quoted_in(pair.answer)
        if row.source != "contrasts" and is_easy and rng.random() > _QUOTED_SHARE:
            continue
        if exact_finding(pair) or pair.is_long:
            continue
        outputs = YES if row.labels["human"] else NO
        if row.source == "semeval":
            outputs = _SEMEVAL[row.labels["kind"]]
        elif row.source == "empty":
            outputs = ("neutral",)
        yield Example(row.source, pair.forward, outputs)


def _main_points(rows: list[Row]) -> Iterator[Example]:
    """The same answers against a reference's bare yes or no, or its first sentence."""
    for row in rows:
        question, answer, references = normalised(row.case)
        if any(map(str.isalnum, answer)):
            for pair in AnswerMatch(question, answer, references[0]).to_main_point():
                yield Example("main points", pair, YES if row.labels["human"] else NO)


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


def _is_no_framing(sentence: str) -> bool:
    is_heading = sentence.endswith(":") and len(sentence.split()) <= 4
    return not (is_heading or _FRAMING.match(sentence) or stance(sentence).declines)


def _claims(rows: list[Row]) -> Iterator[Example]:
    for row in rows:
        evidence = Evidence(row.case.passages)
        answer = row.case.prediction or ""
        claims = support.claim_statements(answer, row.case, evidence, _is_no_framing)
        for claim, found in claims.items():
            start, end = claim.span
            spans = row.labels["spans"]
            kinds = [span["kind"] for span in spans if span["start"] < end and start < span["end"]]
            relation = "neutral" if kinds else "entails"
            if "Conflict" in str(kinds):
                relation = "contradicts"
            yield Example(row.source, found.pair, (relation,))


def _own_claims(rows: list[Row]) -> Iterator[Example]:
    for row in rows:
        evidence = Evidence(row.case.passages)
        answer = row.case.prediction or ""
        *_, last = support.claim_statements(answer, row.case, evidence, lambda _: True).values()
        yield Example("own claims", last.pair, (row.labels["relation"],))


def _sentences(answers: list[Row], summaries: list[Row], rng: Random) -> Iterator[Example]:
    """Whether a sentence is a claim. A public one is used only where its kind is plain."""

    def distinct(rows: list[Row]) -> list[str]:
        return sorted({text for row in rows for _, text in sentences_in(row.case.prediction or "")})

    written = distinct(answers)
    framing = [text for text in written if _FRAMING.match(text)]
    stating = [text for text in written if _is_no_framing(text) and text.endswith(".")]
    brief = [text for text in stating if len(text.split()) <= 12]
    labelled = list(claim_contrasts.sentences(rng))
    labelled += [(text, "no claim") for text in rng.sample(framing, min(len(framing), 100))]
    for texts, count in ((stating, 150), (brief, 150), (distinct(summaries), 40)):
        labelled += [(text, "claim") for text in rng.sample(texts, count)]
    for text, kind in labelled:
        yield Example("sentences", sentence_pair(text), (kind,))


def _foreign(questions: list[Row], rng: Random) -> Iterator[Example]:
    for label, text in non_answers.wordings("foreign-training.txt") * 2:
        yield Example(
            "foreign", sentence_pair(text), ("claim" if label == "answered" else "no claim",)
        )
        if label != "no claim":
            yield Example("foreign", reply_pair(text), (label,))
        if label != "answered":
            case = replace(rng.choice(questions).case, prediction=text)
            yield from _answers([Row("empty", case, {"human": 0})], rng)


def _edits(rows: list[Row]) -> Iterator[Example]:
    """SummEdits labels whole summaries. The fault is in what no consistent summary has."""
    by_document = defaultdict(list)
    for row in rows:
        by_document[row.group].append(row)
    for summaries in by_document.values():
        evidence = Evidence(summaries[0].case.passages)
        claims = [dict(sentences_in(row.case.prediction or "")).values() for row in summaries]
        labelled = list(zip(summaries, claims, strict=True))
        known = {claim: YES for row, own in labelled if row.labels["human"] for claim in own}
        edited = ([claim for claim in own if claim not in known] for _, own in labelled)
        for claim, outputs in (known | {" ".join(own): NO for own in edited if own}).items():
            if len(claim.split()) <= 70:
                yield Example("summedits", support.statement(claim, evidence).pair, outputs)


def _items(rows: list[Row], own_items: list[Row], rng: Random) -> Iterator[Example]:
    for row in rows:
        answer = checklists.answer_as_evidence(row.case)
        for item, met in zip(row.case.checklist, row.labels["human"], strict=True):
            # Some items are worded as users word theirs.
            lead = rng.choice(["Includes that ", "Points out that ", "Tells the reader that "])
            text = lead + item.criterion if rng.random() < 0.05 else item.criterion
            yield Example(row.source, support.statement(text, answer).pair, YES if met else NO)
    facts = sorted({item.criterion for row in rows for item in row.case.checklist})
    for fact in rng.sample(facts, min(len(facts), 2 * len(own_items))):
        yield Example("item kinds", checklists.item_pair(fact), ("fact",))
    for row in own_items:
        yield Example(
            "item kinds", checklists.item_pair(row.case.prediction or ""), (row.labels["label"],)
        )
