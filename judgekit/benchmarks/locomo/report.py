"""LoCoMo's figures and report. Every interval is clustered by conversation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from judgekit.benchmarks.conversational import figure_cell
from judgekit.benchmarks.locomo.data import ADVERSARIAL, CATEGORIES
from judgekit.benchmarks.memories.memory_run import spending_blocks
from judgekit.benchmarks.memories.report import Figures, RecallReport
from judgekit.benchmarks.memories.scores import RETRIEVAL, RecallRow, mean_figure, recall_rows
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.core.types import Figure
from judgekit.reports import Block, Cell, Heading, Note, Table, counted

RUBRIC = "semantic"
_METRICS = {
    "f1": "The official score, over every category that was run",
    "f1_answerable": "The same without the adversarial questions",
    "judge": "Answers that the judge accepts, without the adversarial questions",
    **{name: text.replace("rounds", "messages") for name, text in RETRIEVAL.items()},
    "recall_upstream": "Recall by the authors' rule: evidence as it is written, and 1 without any",
}
_TERMS = {
    "single-hop": "The answer is in one message.",
    "multi-hop": "The answer has to be put together from several messages.",
    "temporal": "About dates and the order of events.",
    "open-domain": "It also takes general knowledge.",
    "adversarial": "The chat does not hold the answer, so the model should say so.",
}
_LABELS = {"f1": "F1", "judge": "Judge"}
_MAIN = ("f1", "judge", "recall")


def read_rows(run: Run) -> list[RecallRow]:
    rows = recall_rows(run, RUBRIC)
    for row in rows:
        if row.answered and row.subtask != ADVERSARIAL:
            row.scores["f1_answerable"] = row.scores["f1"]
        if row.retrieved is not None:
            found = [entry in row.retrieved for entry in row.data["cited"]]
            row.scores["recall_upstream"] = fmean(found or [1])
    return rows


def findings(run: Run) -> Findings:
    report = RecallReport(run, read_rows(run), _figures, _LABELS, CATEGORIES.values())
    clean, wrong = {}, None
    if "wrong_keys" in run.facts:
        listed = set(run.facts["wrong_keys"])
        sound = [row for row in report.rows if row.item.id not in listed]
        clean, wrong = _figures(sound), len(report.rows) - len(sound)
    blocks: list[Block] = [
        *report.opening(run.options["memory"], "conversation"),
        Heading("By category"),
        report.subtask_table(*_MAIN),
        *report.subtask_plot("Scores", *_MAIN),
        *_key_blocks(report.known, clean, wrong),
        Heading("Every measure"),
        report.measures(_METRICS),
    ]
    if "judge" in report.known:
        caution = (
            "The judge is asked whether an answer means what the key does. Vendors' figures come "
            "from a judge that accepts any answer on the topic, so the two are not comparable."
        )
        blocks.append(Note(caution, "muted"))
    blocks += spending_blocks(report.spent)
    report.metrics |= {f"{name}_clean": figure for name, figure in clean.items()}
    names = {name: f"{name} questions" for name in CATEGORIES.values()}
    found = report.findings(blocks, names, (*_MAIN, "context_recall"), _TERMS)
    return replace(found, details=found.details | {"wrong_keys": wrong})


def _figures(rows: Sequence[RecallRow]) -> dict[str, Figure]:
    return {name: mean_figure(rows, name) for name in _METRICS}


def _key_blocks(known: Figures, clean: Figures, wrong: int | None) -> Iterator[Block]:
    if wrong is None:
        text = (
            "Some of LoCoMo's keys are known to be wrong. --key-errors leaves a list of them out."
        )
        yield Note(text, "muted")
        return
    rows: list[list[Cell]] = [
        [name, known[name], known[name].n, figure_cell(clean[name]), clean[name].n]
        for name in ("f1", "f1_answerable", "judge", "recall")
        if name in known
    ]
    yield Heading(f"With and without the {counted(wrong, 'wrong key')}")
    yield Table(["Metric", "All questions", "n", "Without them", "n"], rows)
