"""Mem-Gallery's report: scores by subtask, published results and transcripts."""

from collections.abc import Sequence

from judgekit.benchmarks.memgallery.data import SUBTASKS
from judgekit.benchmarks.memgallery.scores import METRICS, UPSTREAM, all_figures, read_rows
from judgekit.benchmarks.memories.report import (
    TERMS,
    answer_blocks,
    conclusion_of,
    has_generated_answers,
    paper_columns,
    setting_note,
    shared_details,
    subtask_plot,
    subtask_table,
    sweep,
    warnings_about,
)
from judgekit.benchmarks.memories.scores import RecallRow, by_k
from judgekit.benchmarks.memories.spending import spending_blocks
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.reports import Block, Cell, Heading, Note, Table, Tile, Tiles

_LABELS = {"f1": "F1", "judge": "Judge", "em": "EM", "exact": "Exact", "bleu1": "BLEU-1"}
_BY_SUBTASK = (*_LABELS, "f1_corrected", "judge_upstream", "recall", "context_recall")
_PUBLISHED: list[list[Cell]] = [
    ["MuRAG", 0.6966, 0.8229],
    ["UniversalRAG", 0.6827, 0.8016],
    ["A-Mem", 0.6228, 0.7431],
    ["Full memory, text", 0.3625, None],
    ["Full memory, multimodal", 0.3354, None],
]


def findings(run: Run) -> Findings:
    everything = read_rows(run)
    arms = by_k(everything)
    k, rows = next(iter(arms.items()))
    metrics = all_figures(rows)
    swept, sweep_blocks = sweep(arms)
    present = dict.fromkeys(row.subtask for row in rows if row.answered)
    subtasks = {
        code: all_figures([row for row in rows if row.subtask == code])
        for code in dict.fromkeys([*SUBTASKS, *present])
        if code in present
    }
    known = {name: figure for name, figure in metrics.items() if figure.value is not None}
    labels = _LABELS | {"recall": f"Recall@{k}"}
    others = [name for name in METRICS if name in known and name not in _LABELS]
    details = shared_details(everything, subtasks, _BY_SUBTASK)
    shown = "pixels" if run.options["images"] == "pixels" else "captions"
    blocks: list[Block | None] = [
        setting_note(rows, f"{run.options['memory']}, with pictures as {shown}", "scenario"),
        *warnings_about(run, everything),
        Tiles([Tile.of(label, known[name]) for name, label in labels.items() if name in known]),
        *sweep_blocks,
        Heading("By subtask"),
        subtask_table(subtasks, metrics, {n: _LABELS[n] for n in ("f1", "bleu1", "em", "judge")}),
        Note("; ".join(f"{c}: {SUBTASKS[c].lower()}" for c in subtasks if c in SUBTASKS), "legend"),
        subtask_plot("Answers", subtasks, {name: labels[name] for name in ("f1", "judge")}),
        subtask_plot(
            "Retrieval",
            subtasks,
            {"recall": labels["recall"], "context_recall": "Reached the model"},
        ),
        Heading("Retrieval, refusal and stricter measures"),
        Table(
            ["Metric", "Value", "n", "Meaning"],
            [[name, known[name], known[name].n, METRICS[name].format(k=k)] for name in others],
        ),
        Note(_refusal_note(run, rows), "muted"),
        *spending_blocks(details["spent"]),
        Heading("Against the paper"),
        Table(
            ["Metric", "Ours", "By upstream's rule", "How it differs"],
            [[n, known[n], metrics[f"{n}_upstream"], r] for n, r in UPSTREAM.items() if n in known],
        ),
        Table(
            ["Memory", "F1", "Judge"],
            _PUBLISHED,
            "Published, with Qwen2.5-VL-7B answering",
            digits=4,
        ),
        Note(
            "These rows are a third party's transcription of Bei et al. (arXiv 2601.03515), not "
            "checked against the paper. Its prompts and judge differ from ours, so they are "
            "context only.",
            "muted",
        ),
        *answer_blocks(run, rows),
    ]
    columns = paper_columns(subtasks, metrics, labels)
    named = {SUBTASKS.get(code, code): figures for code, figures in subtasks.items()}
    return Findings(
        metrics | swept,
        [block for block in blocks if block],
        details,
        columns,
        conclusion_of(metrics, named),
        {**TERMS, **{code: f"{name}." for code, name in SUBTASKS.items()}},
    )


def _refusal_note(run: Run, rows: Sequence[RecallRow]) -> str:
    reader = run.options["refusal_judge"] or "their wording, with no model"
    text = f"Refusals are recognised by {reader}."
    if has_generated_answers(rows) and run.options["refusal_hint"] == "unanswerable":
        text += (
            " As upstream, only the unanswerable questions were told that they may be declined, "
            "which flatters both rates. For a fair test, use --refusal-hint all."
        )
    return text
