"""LoCoMo's figures and report. Every interval is clustered by conversation."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from judgekit.benchmarks.conversational import figure_cell
from judgekit.benchmarks.locomo.data import ADVERSARIAL, CATEGORIES
from judgekit.benchmarks.memories.report import (
    TERMS,
    Figures,
    answer_blocks,
    conclusion_of,
    paper_columns,
    setting_note,
    shared_details,
    subtask_plot,
    subtask_table,
    sweep,
    warnings_about,
)
from judgekit.benchmarks.memories.scores import RETRIEVAL, RecallRow, by_k, mean_figure, recall_rows
from judgekit.benchmarks.memories.spending import spending_blocks
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.core.types import Figure
from judgekit.reports import Block, Cell, Heading, Note, Table, Tile, Tiles, counted

RUBRIC = "semantic"
_METRICS = {
    "f1": "The official score, over every category that was run",
    "f1_answerable": "The same without the adversarial questions",
    "judge": "Answers that the judge accepts, without the adversarial questions",
    **{name: text.replace("rounds", "messages") for name, text in RETRIEVAL.items()},
    "recall_upstream": "Recall by the authors' rule: evidence as it is written, and 1 without any",
}
_TERMS = {
    **TERMS,
    "single-hop": "The answer is in one message.",
    "multi-hop": "The answer has to be put together from several messages.",
    "temporal": "About dates and the order of events.",
    "open-domain": "It also takes general knowledge.",
    "adversarial": "The chat does not hold the answer, so the model should say so.",
}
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
    everything = read_rows(run)
    arms = by_k(everything)
    k, rows = next(iter(arms.items()))
    metrics = _figures(rows)
    swept, sweep_blocks = sweep(arms)
    labels = dict(zip(_MAIN, ("F1", "Judge", f"Recall@{k}"), strict=True))
    categories = {
        name: _figures(chosen)
        for name in CATEGORIES.values()
        if (chosen := [row for row in rows if row.subtask == name and row.answered])
    }
    known = {name: figure for name, figure in metrics.items() if figure.value is not None}
    wrong = set(run.facts.get("wrong_keys", ()))
    sound = [row for row in rows if row.item.id not in wrong]
    clean = _figures(sound) if "wrong_keys" in run.facts else {}
    details = shared_details(everything, categories, (*_MAIN, "context_recall"))
    measures: list[list[Cell]] = [
        [name, figure, figure.n, _METRICS[name].format(k=k)] for name, figure in known.items()
    ]
    blocks: list[Block | None] = [
        setting_note(rows, run.options["memory"], "conversation"),
        *warnings_about(run, everything),
        Tiles([Tile.of(label, known[name]) for name, label in labels.items() if name in known]),
        *sweep_blocks,
        Heading("By category"),
        subtask_table(categories, metrics, labels),
        subtask_plot("Scores", categories, labels),
        *_key_blocks(known, clean, len(rows) - len(sound)),
        Heading("Every measure"),
        Table(["Metric", "Value", "n", "Meaning"], measures),
        Note(
            "The judge is asked whether an answer means what the key does. Vendors' figures come "
            "from a judge that accepts any answer on the topic, so the two are not comparable.",
            "muted",
        )
        if "judge" in known
        else None,
        *spending_blocks(details["spent"]),
        *answer_blocks(run, rows),
    ]
    columns = paper_columns(categories, metrics, labels)
    metrics |= {f"{name}_clean": figure for name, figure in clean.items()}
    details["wrong_keys"] = len(rows) - len(sound) if clean else None
    named = {f"{name} questions": figures for name, figures in categories.items()}
    shown = [block for block in blocks if block]
    return Findings(metrics | swept, shown, details, columns, conclusion_of(metrics, named), _TERMS)


def _figures(rows: Sequence[RecallRow]) -> dict[str, Figure]:
    return {name: mean_figure(rows, name) for name in _METRICS}


def _key_blocks(known: Figures, clean: Figures, wrong: int) -> Iterator[Block]:
    if not clean:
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
