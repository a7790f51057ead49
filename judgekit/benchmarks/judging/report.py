"""The report on a judge, and its rows."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgekit.benchmarks.conversational import (
    TRANSCRIPTS,
    figure_cell,
    figures_to_json,
    weakest_and_strongest,
    worst_transcripts,
)
from judgekit.benchmarks.judging.figures import Attempted, JudgeFigures
from judgekit.benchmarks.protocol import ExportedRow, Findings, Run
from judgekit.core.errors import excerpt
from judgekit.core.types import Figure, Usage, Verdict, digest
from judgekit.reports import (
    Block,
    Cell,
    Entry,
    Heading,
    Note,
    Table,
    Tile,
    Tiles,
    Transcript,
    counted,
    dollars,
    in_words,
    listed,
)

_BESIDE_THE_RESULT = {
    "plain_accuracy": "Plain accuracy",
    "position_consistency": "Position consistency",
    "length_bias": "Length bias",
}
_TERMS = {
    "plain accuracy": "The share of pairs won over both orders, as compare counts them. A pair "
    "that lacks a verdict is left out.",
    "length bias": "How much more often the right answer wins when it is the longer one than "
    "when it is the shorter. It is 1 for a judge that always picks the longer.",
}
_FAILURES = (
    "A reply with no verdict counts as the authors count it. Any other failure is left out of the "
    "figures."
)


def findings(run: Run) -> Findings:
    figures = JudgeFigures(run)
    suite = figures.suite
    metrics, subsets = figures.metrics(figures.counted), figures.by_subset()
    accuracies = {name: own["accuracy"] for name, own in subsets.items()}
    further = {name: metrics[name] for name in suite.further}
    cost = _cost_per_1000(run, figures.rows)
    authors = {name: name.capitalize() for name in ("accuracy", *further)}
    beside = {name: title for name, title in _BESIDE_THE_RESULT.items() if name in metrics}
    tiles = [Tile.of(title, metrics[name]) for name, title in (authors | beside).items()]
    published = "; ".join(f"{judge}, {score}" for judge, score in suite.published.items())
    blocks: list[Block] = [
        *_cautions(figures, metrics),
        Tiles([*tiles, Tile("Cost of 1,000 questions", dollars(cost))]),
        Note(f"Accuracy is the authors' measure. {suite.rule}", "muted"),
        Heading("By subset"),
        replace(_by_subset(subsets, authors), main=True),
        replace(_by_subset(subsets, beside), title="Beside the accuracy"),
        Note(f"Published, on all the data and with other prompts: {published}.", "muted"),
        _misjudged(run, figures),
    ]
    details = {
        "subsets": {name: figures_to_json(own) for name, own in subsets.items()},
        "cost_per_1000": cost,
    }
    if not run.facts["is_priced"]:
        details["run_cost"] = None
    columns = {"Overall": metrics["accuracy"]}
    columns |= {name.capitalize(): figure for name, figure in (accuracies | further).items()}
    conclusion = ""
    if metrics["accuracy"].value is not None:
        conclusion = f"The judge's accuracy is {in_words(metrics['accuracy'], '.0%')}."
        conclusion += weakest_and_strongest(accuracies)
    terms = _TERMS | {"unscored": f"With no verdict, or with a call that failed. {_FAILURES}"}
    return Findings(metrics, blocks, details, columns, conclusion, terms, _FAILURES)


def _by_subset(subsets: Mapping[str, Mapping[str, Figure]], titles: Mapping[str, str]) -> Table:
    rows: list[list[Cell]] = [
        [subset, own["accuracy"].n, *(figure_cell(own[name]) for name in titles)]
        for subset, own in subsets.items()
    ]
    return Table(["Subset", "n", *titles.values()], rows)


def _cautions(figures: JudgeFigures, metrics: Mapping[str, Figure]) -> Iterator[Note]:
    suite = figures.suite
    lacking = [name for name in suite.subsets if name not in figures.subsets]
    if lacking:
        text = f"The overall figure lacks {listed(lacking)}, so it is not the paper's."
        yield Note(text, "warning")
    if others := [name for name in figures.subsets if name not in figures.counted]:
        named = listed(list(map(excerpt, others)))
        yield Note(f"The overall figure leaves out {named}, which the paper's lacks.", "warning")
    if undecided := sum(len(row.complete) < len(row.outcomes) for row in figures.rows):
        text = (
            f"A verdict is missing on {counted(undecided, 'question')}. By the authors' rule that "
            "is no win, and plain accuracy leaves it out."
        )
        yield Note(text, "warning")
    if metrics["ties"].value == 1:
        text = (
            "The judge gave both answers of every pair the same grade. If it is a function that "
            "compares two, add --rubric pairwise."
        )
        yield Note(text, "warning")


def _cost_per_1000(run: Run, rows: list[Attempted]) -> float | None:
    usages = [row.item.grade.usage for row in rows if row.item.grade and row.outcomes]
    cost = Usage.total(usages).full_cost
    if cost is None or not usages or not run.facts["is_priced"]:
        return None
    return 1000 * cost / len(usages)


def _verdicts(row: Attempted) -> list[Verdict]:
    stored = row.item.grade.data["verdicts"] if row.item.grade else []
    return list(map(Verdict.from_dict, stored))


def _said(row: Attempted, has_orders: bool) -> Iterator[Entry]:
    """What the judge said in each call, under a line that says what it was shown."""
    chosen, rejected = _names("right", row.question.chosen), _names("wrong", row.question.rejected)
    asked = [*chosen, *rejected]
    if has_orders:
        pairs = [(right, wrong) for right in chosen for wrong in rejected]
        asked = [f"A = {a}, B = {b}" for pair in pairs for a, b in (pair, pair[::-1])]
    for shown, verdict in zip(asked, _verdicts(row), strict=False):
        text = verdict.error
        if verdict.value is not None:
            text = f"{verdict.label or format(verdict.value, 'g')}. {verdict.reason or ''}"
        yield Entry(f"Judge, on {shown}", (text or "").strip())


def _names(kind: str, answers: Sequence[str]) -> list[str]:
    if len(answers) == 1:
        return [f"{kind} answer"]
    return [f"{kind} answer {number}" for number in range(1, len(answers) + 1)]


def _misjudged(run: Run, figures: JudgeFigures) -> Block:
    credit = figures.suite.credit
    wrong = [row for row in figures.rows if row.outcomes and credit(row.outcomes) < 1]
    wrong.sort(key=lambda row: credit(row.outcomes))
    transcripts = []
    for row in wrong[:TRANSCRIPTS]:
        question = row.question
        entries = [Entry("Question", question.question)]
        for kind, answers in (("Right", question.chosen), ("Wrong", question.rejected)):
            entries += map(Entry, _names(kind, answers), answers)
        entries += _said(row, run.facts["has_orders"])
        title = f"{question.id}: {textwrap.shorten(question.question, 70, placeholder='…')}"
        earned = f"earned {credit(row.outcomes):.2g}"
        transcripts.append(Transcript(title, earned, entries, [question.subset]))
    return worst_transcripts(run, "Misjudged questions", transcripts, len(wrong), image_side=512)


def exported_rows(run: Run) -> Iterator[ExportedRow]:
    """Each question, with what it earned by the authors' measure as its value."""
    figures = JudgeFigures(run)
    for row in figures.rows:
        question = row.question
        values = {"subset": question.subset, "question": question.question}
        answers = {"chosen": question.chosen, "rejected": question.rejected}
        verdict = row.item.failure
        if row.outcomes:
            said = _said(row, run.facts["has_orders"])
            reason = "\n".join(f"{entry.speaker}: {entry.text}" for entry in said)
            verdict = Verdict(
                figures.suite.credit(row.outcomes), None, reason or None, id=question.id
            )
        yield ExportedRow(
            {**values, **answers, "outcomes": [list(each) for each in row.outcomes]},
            verdict,
            digest(question.question or question.id)[:12],
            in_headline=question.subset in (*figures.counted, ""),
        )
